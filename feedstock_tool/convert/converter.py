"""The converter's entry point: turns a spec, or a release on the index, into a `Package`."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from feedstock_tool.convert.build_systems import OPTIONS
from feedstock_tool.convert.build_systems.base import Build
from feedstock_tool.convert.draft.drafting import draft_of
from feedstock_tool.convert.facts import Facts
from feedstock_tool.convert.fold.folding import fold
from feedstock_tool.convert.fold.intervals import Outcome, settle_versions
from feedstock_tool.convert.fold.package_rules import narrowed, with_rules_met
from feedstock_tool.convert.index.reading import EXTRAS, WHEEL, read_release
from feedstock_tool.convert.package import Layout, Note, Package
from feedstock_tool.convert.reading import Draft, Unbuilt
from feedstock_tool.convert.spec.evaluation import read_spec
from feedstock_tool.convert.spec.files import Siblings, argument_names, attribute_name, tree_of
from feedstock_tool.convert.spec.standins.machine import Machine
from feedstock_tool.convert.spec.standins.nixpkgs import Nixpkgs
from feedstock_tool.convert.spec.standins.values import PythonPackage
from feedstock_tool.convert.target import Target
from feedstock_tool.convert.worlds import Space, World, explore
from feedstock_tool.cuda.toolkits import NO_CUDA, toolkits
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.names import Names, canonical, is_package_name
from feedstock_tool.nix.evaluator import Evaluator, read_source, time_limit
from feedstock_tool.nix.lib.versions import parse_name
from feedstock_tool.nix.source import LimitExceeded
from feedstock_tool.nix.values import as_text
from feedstock_tool.platforms import NIX_SYSTEMS
from feedstock_tool.policy import Policy
from feedstock_tool.settings import DEFAULT_MATRIX, Matrix, checked_axis
from feedstock_tool.upstream.releases import IndexRelease

CUDA_SUPPORT = "cudaSupport"  # `--set` can give it to every spec, since any source may have kernels
_CUDA_SET = re.compile(r"cudaPackages((?:_\d+)*)")
# Selectors are worked out for these too, so that they stay right when the matrix is widened.
_PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.15")
# These capabilities are evaluated too, to see what depends on the capability even when the spec
# leaves out all those that the user asked for.
_PROBES = ("8.0", "9.0")


Input: TypeAlias = Path | IndexRelease  # a path is that of a spec
PROJECT_SETTINGS = (CUDA_SUPPORT, EXTRAS, WHEEL)


def path_of(given: Input) -> Path:
    return given if isinstance(given, Path) else given.path


@dataclass(frozen=True)
class Options:
    """What the user chose for one spec. The matrix holds only the axes that were named."""

    matrix: Matrix = field(default_factory=Matrix)
    layout: Layout | None = None
    given: Mapping[str, str] = field(default_factory=dict)  # the values of `--set`
    name: str = ""  # the package's, where that is settled already


class Converter:
    """Converts specs that were given together, so that each can look up the others as dependencies."""

    def __init__(
        self,
        specs: Sequence[Path],
        names: Names,
        policy: Policy,
        defaults: Matrix,
        folders: Sequence[Path] = (),
    ) -> None:
        """`folders` are those that the specs were found in."""
        self._policy = policy
        self.defaults = defaults.over(DEFAULT_MATRIX)
        self._folders = [Path(os.path.abspath(folder)) for folder in folders]  # noqa: PTH100 (links stay)
        self.siblings = Siblings({attribute_name(spec): spec for spec in specs}, self._folders)
        self._evaluators: dict[Path, Evaluator] = {}
        self._package_names: dict[tuple[Path, frozenset[tuple[str, str]]], str | None] = {}
        self.names = names
        # A package that is converted here has the same name in the recipes that depend on it.
        converted = dict(names.converted)
        for spec in specs:
            with suppress(ToolError):  # converting it will report the fault
                source, origin = read_source(spec)
                # Most specs spell their name out once, which spares evaluating them all beforehand.
                written = re.findall(r'\bpname\s*=\s*(?:"([\w.+-]+)";)?', source.text)
                is_plain = len(written) == 1 and written[0]
                if not (name := names.own_name(written[0]) if is_plain else self.name_of(spec, Options())):
                    continue
                known_as = attribute_name(spec, origin)
                self.siblings.add(spec, name, known_as)
                converted |= {canonical(name): name} | (
                    {known_as: name} if canonical(name) == canonical(known_as) else {}
                )
        self.names = replace(names, converted=converted)

    def name_of(self, spec: Input, options: Options) -> str | None:
        """The package's name, if it can be had without converting it."""
        if options.name:
            return options.name
        if isinstance(spec, IndexRelease):
            return self.names.name_for_project(spec.project)
        key = spec, frozenset(options.given.items())
        if key not in self._package_names:
            space = _space(self.defaults, None)
            world = World(space, _described(space) & ~space.where("toolkit", [NO_CUDA]), [])
            self._package_names[key] = None
            # Converting it will report any fault.
            with suppress(ToolError, KeyError, RecursionError), time_limit():
                package = self._nixpkgs(spec, world, options, self.defaults, self.names).call_spec(spec)
                if isinstance(package, PythonPackage):
                    pname = package.attrs.get("pname") or parse_name(package.attrs["name"])["name"]
                    name = self.names.own_name(as_text(pname))
                    self._package_names[key] = name if is_package_name(name) else None
        return self._package_names[key]

    def convert(self, spec: Input, options: Options, facts: Facts | None = None) -> tuple[Package, set[str]]:
        """The package, and the names in `options.given` that it depends on."""
        facts = facts or Facts()
        rules = self._policy.for_package(self.name_of(spec, options) or "")
        defaults, pinning = self._with_pinned_toolkit(spec, options)
        is_repacked = isinstance(spec, IndexRelease) and not spec.sdist  # so no toolkit is chosen for it
        matrix, notes = narrowed(
            replace(options.matrix, cuda=()) if is_repacked else options.matrix, defaults, rules
        )
        notes = [] if is_repacked else notes
        used: set[str] = set()
        if options.layout is Layout.FAT:  # first find which capabilities the spec keeps
            separate = self._folded(spec, replace(options, layout=Layout.PER_CAPABILITY), matrix, facts, used)
            matrix = replace(matrix, capabilities=separate.matrix.capabilities or matrix.capabilities)
        package = self._folded(spec, options, matrix, facts, used)
        package = with_rules_met(package, rules, self.names.renamed.get(package.name, package.name))
        return replace(package, notes=(*pinning, *notes, *package.notes)), used

    def _with_pinned_toolkit(self, spec: Input, options: Options) -> tuple[Matrix, list[Note]]:
        """A spec that takes only `cudaPackages_12_6` gets that toolkit in place of the default ones."""
        if isinstance(spec, IndexRelease):
            return self.defaults, []
        taken = [found[1] for found in map(_CUDA_SET.fullmatch, _arguments_if_pinned(spec)) if found]
        if not taken or "" in taken:
            return self.defaults, []
        versions = [digits.strip("_").replace("_", ".") for digits in taken]
        usable = [toolkit for toolkit in toolkits() if not toolkit.startswith("11.")]
        fitting = [
            t for t in usable if any(t == version or t.startswith(f"{version}.") for version in versions)
        ]
        chosen = tuple(t for t in fitting if t in self.defaults.cuda) or tuple(fitting[-1:])
        if chosen and set(options.matrix.cuda or chosen) <= set(fitting):
            return replace(self.defaults, cuda=chosen), []
        reason = f"the spec pins CUDA {' and '.join(versions)}, and the recipe uses the matrix's instead"
        return self.defaults, [Note("warning", "cudaPackages", reason, Location(spec))]

    def outcomes(
        self,
        spec: Input,
        options: Options,
        matrix: Matrix,
        facts: Facts,
        space: Space,
        cells: int,
        used: set[str],
    ) -> list[Outcome]:
        """Evaluates the spec in each world of `cells`, giving a draft or the reason why it is not built."""
        names = self.names.with_spellings(name for name, is_there in facts.channel.items() if is_there)

        def evaluate(world: World) -> Draft | Unbuilt:
            target = _target(world, options, matrix)
            if isinstance(spec, IndexRelease):
                name = self.name_of(spec, options) or spec.project
                reading = read_release(spec, name, world, matrix, options.given, facts)
                used.update(options.given.keys() & PROJECT_SETTINGS)
            else:
                nixpkgs = self._nixpkgs(spec, world, options, matrix, names)
                reading = read_spec(nixpkgs, spec, facts, OPTIONS)
                used.update(nixpkgs.used, options.given.keys() & {CUDA_SUPPORT})
            if isinstance(reading, Unbuilt):
                return reading
            reading = replace(reading, name=options.name or reading.name)
            return draft_of(Build(reading, facts, names, target))

        try:
            with time_limit():
                return settle_versions(list(explore(space, cells, evaluate)), names)
        except RecursionError:
            raise ToolError(
                "the spec's values are nested too deeply", Location(path_of(spec)), "look for a cycle"
            ) from None
        except LimitExceeded as error:
            error.location = error.location or Location(path_of(spec))
            raise

    def _folded(self, spec: Input, options: Options, matrix: Matrix, facts: Facts, used: set[str]) -> Package:
        space = _space(matrix, options.layout)
        outcomes = self.outcomes(spec, options, matrix, facts, space, _described(space), used)
        return fold(space, outcomes, matrix, options.layout, Location(path_of(spec)))

    def _nixpkgs(self, spec: Path, world: World, options: Options, matrix: Matrix, names: Names) -> Nixpkgs:
        if spec not in self._evaluators:  # only the last is kept, or a batch would hold every syntax tree
            self._evaluators = {spec: Evaluator(tree_of(spec, self._folders))}
        machine = Machine(_target(world, options, matrix))
        evaluator = self._evaluators[spec]
        nixpkgs = Nixpkgs(
            evaluator, machine, names, options.given, lambda name: self.siblings.find(name, spec)
        )
        evaluator.restart(lambda: nixpkgs.package("pkgs"))
        return nixpkgs


def _arguments_if_pinned(spec: Path) -> list[str]:
    """The spec's arguments if it may pin a toolkit. Searching its text first spares parsing most specs."""
    return argument_names(spec) if "cudaPackages_" in read_source(spec)[0].text else []


def _target(world: World, options: Options, matrix: Matrix) -> Target:
    cuda_support = {"true": True, "false": False}.get(options.given.get(CUDA_SUPPORT, ""))
    return Target(world, options.layout, matrix.capabilities, cuda_support)


@lru_cache(maxsize=16)
def _space(matrix: Matrix, layout: Layout | None) -> Space:
    return Space(
        {
            "python": checked_axis(
                "python", {*_PYTHONS, *(python.removesuffix("t") for python in matrix.python)}
            ),
            "platform": (*NIX_SYSTEMS, "win-64"),
            "toolkit": (NO_CUDA, *(toolkit for toolkit in matrix.cuda if toolkit != NO_CUDA)),
            "capability": matrix.capabilities[:1]
            if layout is Layout.FAT
            else tuple(dict.fromkeys([*matrix.capabilities, *_PROBES])),
            **({"pytorch": matrix.pytorch} if matrix.pytorch else {}),
        }
    )


def _described(space: Space) -> int:
    return space.where("platform", NIX_SYSTEMS)
