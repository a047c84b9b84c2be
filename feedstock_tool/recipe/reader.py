"""Reads a feedstock into its jobs."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from feedstock_tool.cuda.toolkits import TOOLKIT_KEY
from feedstock_tool.diagnostics import ToolError, UsageError
from feedstock_tool.files import read_text
from feedstock_tool.platforms import DEFAULT_PLATFORM, Target
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.forge_config import read_forge_config
from feedstock_tool.recipe.job_ids import with_ids
from feedstock_tool.recipe.limits import Tally, TooMuchWork
from feedstock_tool.recipe.matrices import Matrices, PlatformMatrix, ReadOptions
from feedstock_tool.recipe.meta_yaml import MetaYaml
from feedstock_tool.recipe.model import Job, Recipe, Rendered, Undefined
from feedstock_tool.recipe.recipe_yaml import RecipeYaml
from feedstock_tool.recipe.selectors import SelectedText
from feedstock_tool.recipe.variant_files import VariantFile
from feedstock_tool.recipe.variants import Variants
from feedstock_tool.yaml_nodes import parse_file

__all__ = ["ReadOptions", "format_of", "load_pinning", "read_recipe"]

Format = MetaYaml | RecipeYaml


def load_pinning(path: Path | None) -> VariantFile | None:
    try:
        pinning = VariantFile(path, read_text(path)) if path else None
        if pinning:
            pinning.on(Target(DEFAULT_PLATFORM, DEFAULT_PLATFORM), {})
        return pinning
    except ToolError as error:
        raise UsageError(error.message, error.location, error.help) from None


def read_recipe(feedstock: Feedstock, options: ReadOptions) -> Recipe:
    """Reads a feedstock into its jobs. Its faults are not raised, but become the recipe's `problems`."""
    return _Reader(RecipeFolder(feedstock), options).recipe()


def format_of(folder: RecipeFolder, text: str, environment: Mapping[str, str]) -> Format:
    return (RecipeYaml if folder.feedstock.is_v1 else MetaYaml)(folder, text, environment)


class _Reader:
    def __init__(self, folder: RecipeFolder, options: ReadOptions) -> None:
        self.folder = folder
        self.options = options
        self.text = ""
        self.config = parse_file(folder.feedstock.recipe, "")
        self.selected: list[SelectedText] = []
        self.variants: list[Variants] = []
        self.undefined: Mapping[str, Undefined] = {}
        self.problems: list[ToolError] = []
        self._signatures: set[Hashable] = set()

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
        self.text = self.folder.yaml_text(self.folder.feedstock.recipe)
        format = format_of(self.folder, self.text, self.options.environment)
        self.selected += filter(None, [format.selected])
        self.undefined = format.undefined
        self.config = read_forge_config(self.folder)
        matrices = Matrices(self.folder, self.text, format.mentioned, self.config)
        if matrices.variant_file:
            self.selected.append(matrices.variant_file.selected)
        skips_repeats = self.options.probe and not matrices.ci_files
        seen: set[Hashable] = set()
        tally = Tally()
        for matrix in matrices.in_force(self.options):
            self.variants.append(replace(matrix.variants, platform=matrix.target.platform))
            keys = format.candidate_keys(matrix.variants.values)
            for values in matrix.variants.combinations(keys, self.folder.feedstock.recipe):
                if skips_repeats and self._is_repeat(format, matrix, keys, values):
                    continue
                if rendered := self._rendered(format, matrix, values):
                    tally.count(rendered.native)
                    if (identity := (matrix.target.platform, *rendered.variant.items())) not in seen:
                        seen.add(identity)
                        yield self._job(rendered, matrix, values)

    def _is_repeat(
        self, format: Format, matrix: PlatformMatrix, keys: set[str], values: dict[str, str]
    ) -> bool:
        """Whether checking this variant would show nothing new. Each platform that is built counts as new."""
        chosen = [(k, values[k]) for k in sorted(keys) if k in matrix.variants.nodes or k == TOOLKIT_KEY]
        signature = format.signature(matrix.target, values), *chosen
        platform = matrix.target.platform if matrix.is_enabled or "cuda" in self.text else None
        is_repeat = (platform, signature) in self._signatures
        if not matrix.is_enabled and not is_repeat and (None, signature) in self._signatures:
            # Another platform has shown this very text, so one Python shows all that this platform adds.
            without_python = platform, *(pair for pair in chosen if pair[0] != "python")
            is_repeat = without_python in self._signatures
            self._signatures.add(without_python)
        self._signatures |= {(platform, signature), (None, signature)}
        return is_repeat

    def _rendered(self, format: Format, matrix: PlatformMatrix, values: dict[str, str]) -> Rendered | None:
        try:
            return format.render(matrix.target, values, matrix.variants)
        except TooMuchWork:
            raise
        except ToolError as error:
            self.problems.append(error)
            return None

    def _job(self, rendered: Rendered, matrix: PlatformMatrix, values: dict[str, str]) -> Job:
        return Job(
            variant=rendered.variant,
            document=rendered.document,
            native=rendered.native,
            outputs=rendered.outputs,
            guessed=rendered.guessed,
            environment_names=rendered.environment_names,
            id="",  # given once all jobs are known
            folder=self.folder,
            platform=matrix.target.platform,
            is_enabled=matrix.is_enabled,
            values=values,
            variants=matrix.variants,
        )
