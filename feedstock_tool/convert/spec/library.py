"""The specs that were given together, each of which can look up the others as dependencies."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from feedstock_tool.convert.spec.files import Siblings, attribute_name, tree_of
from feedstock_tool.convert.spec.standins.machine import Machine
from feedstock_tool.convert.spec.standins.nixpkgs import Nixpkgs
from feedstock_tool.convert.spec.standins.values import PythonPackage
from feedstock_tool.convert.target import Target, described, space_of
from feedstock_tool.convert.worlds import World
from feedstock_tool.cuda.toolkits import NO_CUDA, Toolkits
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.names import Names, is_package_name
from feedstock_tool.nix.evaluator import Evaluator, read_source, time_limit
from feedstock_tool.nix.lib.versions import parse_name
from feedstock_tool.nix.values import as_text
from feedstock_tool.settings import Matrix


class Specs:
    """`folders` are those that the specs were found in."""

    def __init__(
        self, paths: Sequence[Path], folders: Sequence[Path], defaults: Matrix, toolkits: Toolkits
    ) -> None:
        self._paths, self._defaults, self._toolkits = paths, defaults, toolkits
        self._folders = [Path(os.path.abspath(folder)) for folder in folders]  # noqa: PTH100 (links stay)
        self.siblings = Siblings({attribute_name(spec): spec for spec in paths}, self._folders)
        self._evaluators: dict[Path, Evaluator] = {}
        self._package_names: dict[tuple[Path, frozenset[tuple[str, str]]], str] = {}

    def package_names(self, names: Names) -> dict[str, str]:
        """Each package's name, by the names under which other specs and projects may ask for it."""
        found: dict[str, str] = {}
        for spec in self._paths:
            with suppress(ToolError):  # converting it will report the fault
                source, origin = read_source(spec)
                # Most specs spell their name out once, which spares evaluating them all beforehand.
                written = re.findall(r'\bpname\s*=\s*(?:"([\w.+-]+)";)?', source.text)
                is_plain = len(written) == 1 and written[0]
                if name := names.own_name(written[0]) if is_plain else self.name_of(spec, names, {}):
                    known_as = attribute_name(spec, origin)
                    self.siblings.add(spec, name, known_as)
                    found[canonicalize_name(name)] = name
                    found |= (
                        {known_as: name} if canonicalize_name(name) == canonicalize_name(known_as) else {}
                    )
        return found

    def name_of(self, spec: Path, names: Names, given: Mapping[str, str]) -> str:
        """The package's name, if it can be had without converting the spec."""
        key = spec, frozenset(given.items())
        if key not in self._package_names:
            space = space_of(self._defaults, None)
            world = World(space, described(space) & ~space.where("cuda", [NO_CUDA]), [])
            self._package_names[key] = ""
            with suppress(ToolError, KeyError, RecursionError), time_limit():  # converting it reports these
                target = Target.of(world, None, self._defaults, self._toolkits, given, ())
                package = self.nixpkgs(spec, target, names, given).call_spec(spec)
                if isinstance(package, PythonPackage):
                    pname = package.attrs.get("pname") or parse_name(package.attrs["name"])["name"]
                    name = names.own_name(as_text(pname))
                    self._package_names[key] = name if is_package_name(name) else ""
        return self._package_names[key]

    def nixpkgs(self, spec: Path, target: Target, names: Names, given: Mapping[str, str]) -> Nixpkgs:
        if spec not in self._evaluators:  # only the last is kept, or a batch would hold every syntax tree
            self._evaluators = {spec: Evaluator(tree_of(spec, self._folders))}
        evaluator = self._evaluators[spec]
        nixpkgs = Nixpkgs(
            evaluator, Machine(target), names, given, lambda name: self.siblings.find(name, spec)
        )
        evaluator.restart(lambda: nixpkgs.package("pkgs"))
        return nixpkgs
