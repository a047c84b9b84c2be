"""The converter's entry point: turns an input into a `Package`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from feedstock_tool.convert.build_systems.base import Build
from feedstock_tool.convert.draft.drafting import draft_of
from feedstock_tool.convert.facts import Facts
from feedstock_tool.convert.fold.conda_forge import for_conda_forge, forge_matrix
from feedstock_tool.convert.fold.folding import fold
from feedstock_tool.convert.fold.intervals import Outcome, settle_versions
from feedstock_tool.convert.fold.package_rules import narrowed, with_rules_met
from feedstock_tool.convert.inputs.base import Input, Options, Situation
from feedstock_tool.convert.package import Layout, Note, Package
from feedstock_tool.convert.reading import Draft, Unbuilt
from feedstock_tool.convert.spec.library import Specs
from feedstock_tool.convert.target import Target, described, space_of
from feedstock_tool.convert.worlds import Space, World, explore
from feedstock_tool.cuda.toolkits import Toolkits
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.names import Names
from feedstock_tool.nix.evaluator import time_limit
from feedstock_tool.nix.source import LimitExceeded
from feedstock_tool.policy import Policy
from feedstock_tool.settings import DEFAULT_MATRIX, Matrix


class Converter:
    """Converts inputs that were given together. `folders` are those that the specs were found in."""

    def __init__(
        self,
        specs: Sequence[Path],
        names: Names,
        policy: Policy,
        defaults: Matrix,
        toolkits: Toolkits,
        folders: Sequence[Path] = (),
    ) -> None:
        self._policy = policy
        self.defaults = defaults.over(DEFAULT_MATRIX)
        self.toolkits = toolkits
        self.specs = Specs(specs, folders, self.defaults, toolkits)
        # A package that is converted here has the same name in the recipes that depend on it.
        self.names = replace(names, converted={**names.converted, **self.specs.package_names(names)})
        self._spelled: tuple[object, Names] = None, self.names

    def name_of(self, input: Input, options: Options) -> str:
        """The package's name, if it can be had without converting it."""
        return options.name or input.own_names(self.specs, self.names, options.given)[0]

    def names_of(self, input: Input, options: Options) -> list[str]:
        """What a user may call an input."""
        return list(filter(None, input.own_names(self.specs, self.names, options.given)))

    def convert(self, input: Input, options: Options, facts: Facts | None = None) -> tuple[Package, set[str]]:
        """The package, and the names in `options.given` that its reading depends on."""
        facts = facts or Facts()
        rules = self._policy.for_package(self.name_of(input, options))
        defaults, pinning = self._with_pinned_toolkit(input, options)
        if options.for_conda_forge:
            defaults, pinning = forge_matrix().over(Matrix(platform=DEFAULT_MATRIX.platform)), []
        wanted = replace(options.matrix, cuda=()) if input.is_repacked else options.matrix
        matrix, notes = narrowed(wanted, defaults, rules, self.toolkits)
        notes = [] if input.is_repacked else notes
        used: set[str] = set()
        if (
            options.layout is Layout.FAT or options.for_conda_forge
        ):  # first find the capabilities that it keeps
            apart = replace(options, layout=options.layout and Layout.PER_CAPABILITY, for_conda_forge=False)
            separate = self._folded(input, apart, matrix, facts, used)
            matrix = replace(matrix, capabilities=separate.matrix.capabilities or matrix.capabilities)
        package = self._folded(input, options, matrix, facts, used)
        package = with_rules_met(package, rules, self.names.renamed.get(package.name, package.name))
        if options.for_conda_forge:
            package = for_conda_forge(package, rules, facts, Location(input.path))
        return replace(package, notes=(*pinning, *notes, *package.notes)), used

    def _with_pinned_toolkit(self, input: Input, options: Options) -> tuple[Matrix, list[Note]]:
        """An input that asks for its own toolkit gets that in place of the default ones."""
        if not (versions := input.pinned_toolkits()):
            return self.defaults, []
        usable = [toolkit for toolkit in self.toolkits if not toolkit.startswith("11.")]
        fitting = [
            t for t in usable if any(t == version or t.startswith(f"{version}.") for version in versions)
        ]
        chosen = tuple(t for t in fitting if t in self.defaults.cuda) or tuple(fitting[-1:])
        if chosen and set(options.matrix.cuda or chosen) <= set(fitting):
            return replace(self.defaults, cuda=chosen), []
        reason = f"the spec pins CUDA {' and '.join(versions)}, and the recipe uses the matrix's instead"
        return self.defaults, [Note("warning", "cudaPackages", reason, Location(input.path))]

    def outcomes(
        self,
        input: Input,
        options: Options,
        matrix: Matrix,
        facts: Facts,
        space: Space,
        cells: int,
        used: set[str],
    ) -> list[Outcome]:
        """Reads the input in each world of `cells`, giving a draft or the reason why it is not built."""
        if self._spelled[0] is not facts.channel:  # a channel has tens of thousands of names
            there = (name for name, is_there in facts.channel.items() if is_there)
            self._spelled = facts.channel, self.names.with_spellings(there)
        name, names = self.name_of(input, options), self._spelled[1]

        offered = forge_matrix().capabilities if options.for_conda_forge else ()

        def evaluate(world: World) -> Draft | Unbuilt:
            target = Target.of(world, options.layout, matrix, self.toolkits, options.given, offered)
            reading = input.read(
                Situation(name, target, matrix, options.given, facts, names, self.specs, used)
            )
            if isinstance(reading, Unbuilt):
                return reading
            return draft_of(Build(replace(reading, name=options.name or reading.name), facts, names, target))

        try:
            with time_limit():
                return settle_versions(list(explore(space, cells, evaluate)), names)
        except RecursionError:
            raise ToolError(
                "the spec's values are nested too deeply", Location(input.path), "look for a cycle"
            ) from None
        except LimitExceeded as error:
            error.location = error.location or Location(input.path)
            raise

    def _folded(
        self, input: Input, options: Options, matrix: Matrix, facts: Facts, used: set[str]
    ) -> Package:
        layout = Layout.FAT if options.for_conda_forge else options.layout
        space = space_of(matrix, layout)
        outcomes = self.outcomes(input, options, matrix, facts, space, described(space), used)
        return fold(space, outcomes, matrix, self.toolkits, layout, Location(input.path))
