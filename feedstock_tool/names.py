"""What conda-forge calls the packages of nixpkgs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from feedstock_tool.files import read_table


@dataclass(frozen=True)
class CudaComponent:
    """A member of `cudaPackages`, with its conda package for each section."""

    build: str = ""
    host: str = ""
    run: str = ""
    also: tuple[str, ...] = ()
    compiler: bool = False
    prefix: bool = False
    since: str = ""

    @property
    def names(self) -> frozenset[str]:
        return frozenset(filter(None, (self.build, self.host, self.run, *self.also)))


@dataclass(frozen=True)
class Names:
    renamed: Mapping[str, str]
    cuda: Mapping[str, CudaComponent]
    cuda_builds: Mapping[str, str]
    dropped: Mapping[str, str]
    tools: frozenset[str]
    compiled_against: frozenset[str]
    foreign: frozenset[str]
    build_backends: frozenset[str]

    def conda_name(self, nix_name: str) -> str:
        return self.renamed.get(nix_name, nix_name.lower())

    def knows(self, nix_name: str) -> bool:
        return any(nix_name in table for table in (self.renamed, self.cuda, self.dropped, self.tools))

    def component(self, conda_name: str) -> CudaComponent | None:
        return next((c for c in self.cuda.values() if conda_name in c.names and not c.compiler), None)

    def aliases(self, conda_name: str) -> frozenset[str]:
        """Every conda name of the same library: cuDNN has three."""
        return component.names if (component := self.component(conda_name)) else frozenset([conda_name])

    def in_place_of(self, name: str, at_run_time: bool) -> str | None:
        """conda-forge's name, for one of nixpkgs or PyPI that it does not have."""
        if name in self.foreign:
            return self.renamed[name]
        if in_set := re.fullmatch(r"(?:python\d*|cuda)packages\w*\.(.+)", name):
            name = in_set[1]
            if name not in self.cuda:
                return self.conda_name(name)
        component = self.cuda.get(name) if "_" in name or in_set else None
        if name.startswith("nvidia-") and (wheel := re.fullmatch(r"nvidia-([a-z-]+)-cu1\d", name)):
            short = wheel[1].replace("runtime", "cudart").replace("-", "_")
            component = next(filter(None, map(self.cuda.get, (short, f"lib{short}", f"cuda_{short}"))), None)
        if component is None:
            return None
        if at_run_time:
            return component.run or component.host
        return "compiler('cuda')" if component.compiler else component.host or component.build


@cache
def builtin_names() -> Names:
    table = read_table("names")
    return Names(
        renamed=table["renamed"],
        cuda={
            name: CudaComponent(**{**entry, "also": tuple(entry.get("also", ()))})
            for name, entry in table["cuda"].items()
        },
        cuda_builds=table["cuda-builds"],
        dropped=table["dropped"],
        tools=frozenset(table["tools"]),
        compiled_against=frozenset(table["compiled-against"]),
        foreign=frozenset(table["foreign"]),
        build_backends=frozenset(table["build-backends"]),
    )


def is_package_name(text: str) -> bool:
    return re.fullmatch(r"[a-z0-9_][a-z0-9_.+-]{0,127}", text) is not None
