"""The converter's entry: from a spec's file and the user's options to a `Package`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from feedstock_tool.convert.derivation import Unbuilt, read_package
from feedstock_tool.convert.fold import fold
from feedstock_tool.convert.intervals import settle_versions
from feedstock_tool.convert.package import Layout, Package
from feedstock_tool.convert.package_rules import narrowed, with_rules_met
from feedstock_tool.convert.reading import Reading
from feedstock_tool.convert.specs import Siblings, attribute_name, tree_of
from feedstock_tool.convert.standins.machine import Machine
from feedstock_tool.convert.standins.nixpkgs import Nixpkgs
from feedstock_tool.convert.standins.values import PythonPackage
from feedstock_tool.convert.worlds import Space, World, explore
from feedstock_tool.cuda.toolkits import NO_CUDA
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.names import Names
from feedstock_tool.nix.evaluator import Evaluator, read_source
from feedstock_tool.nix.source import LimitExceeded
from feedstock_tool.nix.values import as_text
from feedstock_tool.platforms import NIX_SYSTEMS
from feedstock_tool.policy import Policy
from feedstock_tool.settings import DEFAULT_MATRIX, Matrix, checked_axis

# Selectors are worked out for these too, so that they stay right when the matrix is widened.
_PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.15")
# Evaluated too, to see what carries a capability even where the spec leaves out all that were asked for.
_PROBES = ("8.0", "9.0")


@dataclass(frozen=True)
class Options:
    """What the user chose for one spec. The matrix holds only the axes that were named."""

    matrix: Matrix = field(default_factory=Matrix)
    layout: Layout | None = None
    given: Mapping[str, str] = field(default_factory=dict)  # the values of `--set`


class Converter:
    """Converts specs that were given together, each of which can answer for the others."""

    def __init__(self, specs: Sequence[Path], names: Names, policy: Policy, defaults: Matrix) -> None:
        self._policy = policy
        self._defaults = defaults.over(DEFAULT_MATRIX)
        self._siblings = Siblings({attribute_name(spec): spec for spec in specs})
        self._evaluators: dict[Path, Evaluator] = {}
        # A package that is converted here keeps its own name in the recipes that depend on it.
        own = {attribute_name(spec) for spec in specs}
        self._names = replace(
            names, renamed={old: new for old, new in names.renamed.items() if old not in own}
        )
        for spec in specs if len(specs) > 1 else ():
            if name := self.name_of(spec, Options()):
                self._siblings.add(spec, name, attribute_name(spec, read_source(spec)[1]))

    def name_of(self, spec: Path, options: Options) -> str | None:
        """The package's name, if it can be had without converting it."""
        space = _space(self._defaults, None)
        world = World(space, _described(space) & ~space.where("toolkit", [NO_CUDA]), [])
        try:
            package = self._nixpkgs(spec, world, options, self._defaults).call_spec(spec)
            return as_text(package.member("pname")).lower() if isinstance(package, PythonPackage) else None
        except (ToolError, KeyError):
            return None  # converting it will report the fault

    def convert(self, spec: Path, options: Options) -> tuple[Package, set[str]]:
        """The package, and the names in `options.given` that it depends on."""
        name = self.name_of(spec, options) or ""
        matrix, notes = narrowed(options.matrix, self._defaults, self._policy.for_package(name))
        used: set[str] = set()
        if options.layout is Layout.FAT:  # first find which capabilities the spec keeps
            separate = self._folded(spec, replace(options, layout=Layout.PER_CAPABILITY), matrix, used)
            matrix = replace(matrix, capabilities=separate.matrix.capabilities or matrix.capabilities)
        package = with_rules_met(self._folded(spec, options, matrix, used), self._policy.for_package(name))
        return replace(package, notes=(*notes, *package.notes)), used

    def _folded(self, spec: Path, options: Options, matrix: Matrix, used: set[str]) -> Package:
        space = _space(matrix, options.layout)

        def evaluate(world: World) -> Reading | Unbuilt:
            nixpkgs = self._nixpkgs(spec, world, options, matrix)
            outcome = read_package(nixpkgs, spec)
            used.update(nixpkgs.used)
            return outcome

        try:
            outcomes = list(explore(space, _described(space), evaluate))
        except RecursionError:
            raise ToolError(
                "the spec's values are nested too deeply", Location(spec), "look for a cycle"
            ) from None
        except LimitExceeded as error:
            error.location = error.location or Location(spec)
            raise
        return fold(space, settle_versions(outcomes, self._names), matrix, options.layout, Location(spec))

    def _nixpkgs(self, spec: Path, world: World, options: Options, matrix: Matrix) -> Nixpkgs:
        if spec not in self._evaluators:
            self._evaluators[spec] = Evaluator(tree_of(spec))
        machine = Machine(world, options.layout, matrix.capabilities)
        evaluator = self._evaluators[spec]
        nixpkgs = Nixpkgs(
            evaluator, machine, self._names, options.given, lambda n: self._siblings.find(n, spec)
        )
        evaluator.restart(lambda: nixpkgs.package("pkgs"))
        return nixpkgs


def _space(matrix: Matrix, layout: Layout | None) -> Space:
    return Space(
        {
            "python": checked_axis("python", {*_PYTHONS, *matrix.python}),
            "platform": (*NIX_SYSTEMS, "win-64"),
            "toolkit": (NO_CUDA, *(toolkit for toolkit in matrix.cuda if toolkit != NO_CUDA)),
            "capability": matrix.capabilities[:1]
            if layout is Layout.FAT
            else tuple(dict.fromkeys([*matrix.capabilities, *_PROBES])),
        }
    )


def _described(space: Space) -> int:
    return space.where("platform", NIX_SYSTEMS)
