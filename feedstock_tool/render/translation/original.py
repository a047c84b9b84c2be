"""The meta.yaml that is to be translated, rendered in each variant in which the proof will compare it."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from feedstock_tool.cuda.toolkits import NO_CUDA, TOOLKIT_KEY
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.platforms import CUDA_PLATFORMS, DEFAULT_PLATFORM, Target
from feedstock_tool.pythons import RELEASED_OR_NEAR
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.forge_config import enabled_platforms, read_forge_config
from feedstock_tool.recipe.limits import TooMuchWork
from feedstock_tool.recipe.matrices import TELLS_PYTHONS_APART, Matrices, ReadOptions
from feedstock_tool.recipe.meta_yaml import MetaYaml
from feedstock_tool.recipe.model import Rendered
from feedstock_tool.recipe.sweep import OTHER_VALUES, View, named_values
from feedstock_tool.recipe.tags import words_in
from feedstock_tool.recipe.variant_files import EmptyZip, VariantFile, builtin_pinning
from feedstock_tool.render.translation.differences import CRAN_KEY
from feedstock_tool.render.translation.template.conditions import PLATFORMS

MAX_VIEWS = 5000
VIEWS_PER_READER = 25  # a reader's limits are meant for one feedstock's jobs, and the proof has many more
_BUILDERS = {"linux": "linux-64", "osx": "osx-64", "win": "win-64"}
_CUDA_PLATFORMS = (*CUDA_PLATFORMS, "linux-ppc64le", "win-64")
_SET = re.compile(r"\{%[-+]?\s*set\s+([\w, ]+)")
_TOOLKITS = (NO_CUDA, "11.8", "12.9", "13.0")


def cran_address() -> str:
    return builtin_pinning(DEFAULT_PLATFORM, False, ("3.12",)).values[CRAN_KEY][0]


class Original:
    def __init__(self, feedstock: Feedstock, pinning: VariantFile | None) -> None:
        self.folder = RecipeFolder(feedstock)
        self.text = self.folder.yaml_text(feedstock.recipe)
        self.forge_config = read_forge_config(self.folder)
        self.options = ReadOptions(pythons=("3.12", "3.13"), pinning=pinning)
        format = MetaYaml(self.folder, self.text, {})
        self.selected, self.mentioned = format.selected, format.mentioned
        self.matrices = Matrices(self.folder, self.text, self.mentioned, self.forge_config)
        self.variants: list[tuple[View, Rendered | None]] = []  # None where the recipe skips it
        self._render(list(itertools.islice(self._views(format), MAX_VIEWS + 1)))

    def _render(self, views: list[View]) -> None:
        """A variant that the feedstock does not build, and that cannot be read, has no meaning to keep."""
        if len(views) > MAX_VIEWS:
            message = f"the proof would need more than the limit of {MAX_VIEWS:,} variants"
            raise ToolError(message, Location(self.selected.path), "tie keys with zip_keys")
        lacking: list[set[str]] = []
        for start in range(0, len(views), VIEWS_PER_READER):
            format = MetaYaml(self.folder, self.text, {})
            for view in views[start : start + VIEWS_PER_READER]:
                try:
                    format.undefined.clear()
                    self.variants.append((view, format.render(view.target, view.values, view.variants)))
                    lacking.append(set(format.undefined))
                except ToolError as error:
                    if view.is_built or isinstance(error, TooMuchWork):
                        raise
            if fault := next(iter(format.selected.faults.values()), None):
                raise fault
        # A name that no variant has is taken for a key of the pinning. One that only some lack fails those.
        known = words_in(*_SET.findall(self.text)) | self.key_values.keys()
        self.undefined = set().union(*lacking) - known
        pairs = zip(self.variants, lacking, strict=True)
        self.variants = [pair for pair, names in pairs if pair[0].is_built or names <= self.undefined]
        if not self.built:
            message = "the recipe is skipped in every variant, so nothing could be proved"
            raise ToolError(message, Location(self.selected.path), "list a variant that it builds")

    def _views(self, format: MetaYaml) -> Iterator[View]:
        """The listed variants of every platform, then other Pythons and the values that conditions name."""
        pythons = RELEASED_OR_NEAR if self.mentioned & {*TELLS_PYTHONS_APART, "py2k", "py3k"} else ()
        others = [("python", f"{python}.* *_cpython") for python in pythons]
        others += ((TOOLKIT_KEY, toolkit) for toolkit in _TOOLKITS if TOOLKIT_KEY in self.mentioned)
        others += named_values(self.text, self.mentioned)
        listed, distinct = [], {}
        for view in self._listed(format):
            listed.append(view)
            distinct[view.target, format.signature(view.target, view.values)] = view
            yield view
        seen = set()
        for (key, value), view in itertools.product(dict.fromkeys(others), distinct.values()):
            values = {**view.values, key: value}
            is_needless = value in OTHER_VALUES and any(
                len(v.variants.values.get(key, ())) > 1 for v in listed
            )
            is_possible = key != TOOLKIT_KEY or view.target.platform in _CUDA_PLATFORMS
            signature = (view.target, key, value, format.signature(view.target, values))
            if is_possible and not is_needless and signature not in seen:
                seen.add(signature)
                yield View(view.target, values, view.variants, is_built=False)

    def _listed(self, format: MetaYaml) -> Iterator[View]:
        enabled = enabled_platforms(self.forge_config)
        generated = list(self.matrices.in_force(self.options)) if self.matrices.ci_files else []
        matrices = list(generated)
        for platform in dict.fromkeys([*enabled, *PLATFORMS]):
            try:
                matrix = next(self.matrices.listed(replace(self.options, platforms=(platform,))))
            except EmptyZip:
                continue  # the variant file was not written for this platform
            matrices.append(matrix._replace(is_enabled=platform in enabled and not generated))
        for target, is_built, variants in matrices:
            keys = format.candidate_keys(variants.values) | (self.mentioned & variants.values.keys())
            builders = [target.platform, _BUILDERS.get(target.platform.partition("-")[0], target.platform)]
            for builder in dict.fromkeys([target.built_on, *(builders if self.may_cross_compile else ())]):
                for values in variants.combinations(keys, self.selected.path):
                    is_own = is_built and builder == target.built_on
                    yield View(
                        Target(target.platform, builder),
                        {CRAN_KEY: cran_address(), **values},
                        variants,
                        is_own,
                    )

    @property
    def may_cross_compile(self) -> bool:
        return "build_platform" in self.mentioned or bool(self.forge_config["build_platform"])

    @cached_property
    def built(self) -> list[tuple[View, Rendered]]:
        return [(view, rendered) for view, rendered in self.variants if rendered]

    @cached_property
    def key_values(self) -> dict[str, set[object]]:
        """The listed values of each variant key, as rattler-build types them."""
        values: dict[str, set[object]] = {}
        for variants in {id(view.variants): view.variants for view, _ in self.variants}.values():
            for key, listed in variants.values.items():
                values.setdefault(key, set()).update(variants.typed(key, value) for value in listed)
        return values

    @cached_property
    def own_keys(self) -> set[str]:
        """The keys that the recipe's own variant file gives."""
        file = self.matrices.variant_file
        targets = {view.target for view, _ in self.built}
        return {key for target in targets for key in file.on(target, {}).values} if file else set()

    def texts_at(self, line: int) -> set[str]:
        """What the value on a line renders to, in any variant."""
        return self._texts.get(line, set())

    @cached_property
    def _texts(self) -> dict[int, set[str]]:
        texts: dict[int, set[str]] = {}
        for document in {id(rendered.document): rendered.document for _, rendered in self.built}.values():
            for node in document.walk():
                if node.text:
                    texts.setdefault((node.key or node).location.line, set()).add(node.text)
        return texts
