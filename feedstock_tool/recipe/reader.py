"""Reads a feedstock into its jobs."""

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from feedstock_tool.cuda.toolkits import TOOLKIT_KEY
from feedstock_tool.diagnostics import ToolError, UsageError
from feedstock_tool.files import read_text
from feedstock_tool.platforms import ALL_SELECTOR_NAMES, DEFAULT_PLATFORM, SELECTOR_NAMES, Target
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.forge_config import enabled_platforms, read_forge_config, target_of
from feedstock_tool.recipe.job_ids import with_ids
from feedstock_tool.recipe.limits import Tally, TooMuchWork
from feedstock_tool.recipe.meta_yaml import MetaYaml
from feedstock_tool.recipe.model import Job, Recipe, Undefined
from feedstock_tool.recipe.recipe_yaml import RecipeYaml
from feedstock_tool.recipe.sandbox import Sandbox
from feedstock_tool.recipe.selectors import SelectedText
from feedstock_tool.recipe.variant_files import (
    V1_VARIANT_FILE,
    VARIANT_FILE,
    EmptyZip,
    VariantFile,
    builtin_pinning,
    v1_variants,
    variants_in,
)
from feedstock_tool.recipe.variants import Variants
from feedstock_tool.yaml_nodes import parse_file

_CUDA_COMPILER = re.compile(r"""compiler\(\s*['"]cuda['"]""")
_TELLS_PLATFORMS_APART = ALL_SELECTOR_NAMES | {"target_platform", "host_platform", "build_platform", "SUBDIR"}
TELLS_PYTHONS_APART = frozenset(["py", "python", "is_python_min", "CONDA_PY", "PY_VER"])
_USUAL_PLATFORMS = ("linux-64", "linux-aarch64", "osx-64", "osx-arm64", "win-64")


@dataclass(frozen=True)
class ReadOptions:
    platforms: tuple[str, ...] = ()  # in place of those that the feedstock enables
    pythons: tuple[str, ...] = ("3.12",)  # for a feedstock that lists none
    environment: Mapping[str, str] = field(default_factory=dict)  # all that the recipe sees of one
    pinning: VariantFile | None = None  # in place of the built-in essentials
    # For checking: read every platform that the recipe tells apart, and each distinct result only once.
    probe: bool = False


def load_pinning(path: Path | None) -> VariantFile | None:
    try:
        pinning = VariantFile(path, read_text(path)) if path else None
        if pinning:
            pinning.on(Target(DEFAULT_PLATFORM, DEFAULT_PLATFORM), {})
        return pinning
    except ToolError as error:
        raise UsageError(error.message, error.location, error.help) from None


def read_recipe(feedstock: Feedstock, options: ReadOptions) -> Recipe:
    """Faults of the feedstock are not raised: they become the recipe's `problems`."""
    return Reader(RecipeFolder(feedstock), options).recipe()


def format_of(folder: RecipeFolder, text: str, environment: Mapping[str, str]) -> MetaYaml | RecipeYaml:
    return (RecipeYaml if folder.feedstock.is_v1 else MetaYaml)(folder, text, environment)


class Reader:
    def __init__(self, folder: RecipeFolder, options: ReadOptions) -> None:
        self.folder = folder
        self.options = options
        self.text = ""
        self.config = parse_file(folder.feedstock.recipe, "")
        self.selected: list[SelectedText] = []
        self.variants: list[Variants] = []
        self.undefined: Mapping[str, Undefined] = {}
        self.problems: list[ToolError] = []
        self.ci_files = sorted((folder.feedstock.root / ".ci_support").glob("*.yaml"))

    def recipe(self) -> Recipe:
        jobs: list[Job] = []
        try:
            jobs += self._jobs()
        except ToolError as error:
            self.problems.append(error)
            if isinstance(error, TooMuchWork):
                jobs.clear()  # checking them would hold up the refusal
        faults = [fault for text in self.selected for fault in text.faults.values()]
        problems = {(problem.location, problem.message): problem for problem in (*faults, *self.problems)}
        return Recipe(
            self.folder,
            self.text,
            with_ids(jobs),
            tuple(problems.values()),
            self.config,
            tuple(self.selected),
            tuple(self.variants),
            tuple(self.undefined.values()),
            knows_all_keys=self.options.pinning is not None,
        )

    def _jobs(self) -> Iterator[Job]:
        feedstock = self.folder.feedstock
        self.text = self.folder.yaml_text(feedstock.recipe)
        format = format_of(self.folder, self.text, self.options.environment)
        self.selected += filter(None, [format.selected])
        self.undefined = format.undefined
        self.config = read_forge_config(self.folder)
        seen: set[Hashable] = set()
        tally = Tally()
        for target, is_enabled, variants in self.matrices(format.mentioned):
            self.variants.append(replace(variants, platform=target.platform))
            keys = format.candidate_keys(variants.values)
            for values in variants.combinations(keys, feedstock.recipe):
                if self.options.probe and not self.ci_files:
                    chosen = [
                        (key, values[key])
                        for key in sorted(keys)
                        if key in variants.nodes or key == TOOLKIT_KEY
                    ]
                    on = target.platform if is_enabled or "cuda" in self.text else None
                    signature = format.signature(target, values), *chosen
                    is_repeat = (on, signature) in seen
                    seen |= {(on, signature), (None, signature)}
                    if is_repeat:
                        continue
                try:
                    rendered = format.render(target, values, variants)
                except TooMuchWork:
                    raise
                except ToolError as error:
                    self.problems.append(error)
                    continue
                if rendered:
                    tally.count(rendered.native)
                if rendered and (identity := (target.platform, *rendered.variant.items())) not in seen:
                    seen.add(identity)
                    parts = (
                        rendered.variant,
                        rendered.document,
                        rendered.native,
                        rendered.outputs,
                        rendered.guessed,
                    )
                    yield Job(*parts, "", self.folder, target.platform, is_enabled, values, variants)

    def matrices(self, mentioned: set[str]) -> Iterator[tuple[Target, bool, Variants]]:
        """The variants of each platform, or of each file of .ci_support, and whether they are built."""
        own = self._own_file(VARIANT_FILE)
        file = VariantFile(self.folder.path / VARIANT_FILE, own) if own is not None else None
        self.selected += [file.selected] if file else []
        v1_text = self._own_file(V1_VARIANT_FILE) if self.folder.feedstock.is_v1 else None
        mentioned = mentioned.union(re.findall(r"\w+", f"{own or ''} {v1_text or ''}"))
        with_cuda = _CUDA_COMPILER.search(self.text) is not None
        pythons = self.options.pythons
        if self.options.probe and not mentioned & TELLS_PYTHONS_APART:
            pythons = ReadOptions.pythons

        def variants_on(target: Target) -> Variants:
            environment = {"CF_CUDA_ENABLED": str(with_cuda), "BUILD_PLATFORM": target.built_on}
            environment |= self.options.environment
            variants = builtin_pinning(target.platform, with_cuda, pythons)
            if self.options.pinning:
                variants = self.options.pinning.on(target, environment)
            if file:
                variants = file.on(target, environment).over(variants)
            if v1_text is not None:
                document = parse_file(self.folder.path / V1_VARIANT_FILE, v1_text)
                variants = v1_variants(document, target, Sandbox(self.folder, is_v1=True)).over(variants)
            return variants

        for path in self.ci_files:
            generated = variants_in(parse_file(path, self.folder.yaml_text(path)))
            platform = generated.values.get("target_platform", ["-".join(path.stem.split("_")[:2])])[0]
            if platform in (self.options.platforms or SELECTOR_NAMES):
                target = target_of(platform, self.config)
                yield target, True, generated.over(variants_on(target), is_generated=True)
        if not self.ci_files:
            enabled = self.options.platforms or enabled_platforms(self.config)
            for platform in dict.fromkeys([*enabled, *self._probed_platforms(mentioned)]):
                target = target_of(platform, self.config)
                try:
                    yield target, platform in enabled, variants_on(target)
                except EmptyZip:
                    if platform in enabled:
                        raise

    def _probed_platforms(self, mentioned: set[str]) -> list[str]:
        """The usual platforms, and the rarer ones that the recipe names."""
        if not self.options.probe or not mentioned & _TELLS_PLATFORMS_APART:
            return []
        rare = mentioned.intersection(["ppc64le", "s390x", "riscv64"])
        return [*_USUAL_PLATFORMS, *(f"linux-{name}" for name in sorted(rare))]

    def _own_file(self, name: str) -> str | None:
        return self.folder.yaml_text(self.folder.path / name) if name in self.folder.names else None
