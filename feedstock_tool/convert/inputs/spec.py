"""A Nix file as an input."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from feedstock_tool.convert.build_systems import OPTIONS
from feedstock_tool.convert.facts import Facts
from feedstock_tool.convert.inputs.base import Origin, Situation
from feedstock_tool.convert.package import Package
from feedstock_tool.convert.reading import Reading, Unbuilt
from feedstock_tool.convert.spec.evaluation import read_spec
from feedstock_tool.convert.spec.files import argument_names, attribute_name
from feedstock_tool.convert.spec.library import Specs
from feedstock_tool.files import is_within, relative_path
from feedstock_tool.names import Names
from feedstock_tool.nix.evaluator import read_source

_CUDA_SET = re.compile(r"cudaPackages((?:_\d+)*)")


@dataclass(frozen=True)
class SpecFile:
    path: Path
    project = ""
    is_repacked = False

    def own_names(self, specs: Specs, names: Names, given: Mapping[str, str]) -> tuple[str, str]:
        return specs.name_of(self.path, names, given), attribute_name(self.path)

    def pinned_toolkits(self) -> list[str]:
        """Those of a spec that takes `cudaPackages_12_6`, and not `cudaPackages` too."""
        if "cudaPackages_" not in read_source(self.path)[0].text:  # which spares parsing most specs
            return []
        taken = [found[1] for found in map(_CUDA_SET.fullmatch, argument_names(self.path)) if found]
        return [] if "" in taken else [digits.strip("_").replace("_", ".") for digits in taken]

    def read(self, situation: Situation) -> Reading | Unbuilt:
        nixpkgs = situation.specs.nixpkgs(self.path, situation.target, situation.names, situation.given)
        reading = read_spec(nixpkgs, self.path, situation.facts, OPTIONS)
        situation.used.update(nixpkgs.used)
        return reading

    def settled(self, package: Package, facts: Facts) -> Facts:
        return facts

    def origin(self, feedstock: Path, root: Path) -> Origin:
        """A spec from outside the repository is recorded by its path in nixpkgs, or by its name."""
        spec = self.path
        path = relative_path(spec, feedstock) if is_within(spec, root) else read_source(spec)[1] or spec.name
        return Origin("spec", {"path": path, "sha256": self.digest()})

    def digest(self) -> str:
        """The same whichever line ends git gave the file."""
        return hashlib.sha256(self.path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
