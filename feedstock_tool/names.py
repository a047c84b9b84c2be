"""What conda-forge calls the packages of nixpkgs."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from feedstock_tool.files import read_table

RUN_TIME_NVCC = "cuda-nvcc"  # which brings a host compiler and the headers, unlike `cuda-nvcc-tools`


class CudaComponent(NamedTuple):
    """A member of `cudaPackages`, with its conda package for each section."""

    build: str = ""
    host: str = ""
    run: str = ""
    also: tuple[str, ...] = ()
    compiler: bool = False
    prefix: bool = False
    wheel: bool = False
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

    system: Mapping[str, str] = field(default_factory=dict)
    compilers: Mapping[str, str] = field(default_factory=dict)
    native: frozenset[str] = frozenset()
    pinned: frozenset[str] = frozenset()
    split_libraries: Mapping[str, list[str]] = field(default_factory=dict)
    extras: frozenset[str] = frozenset()
    pure_backends: frozenset[str] = frozenset()
    version_variables: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)
    programs: Mapping[str, str] = field(default_factory=dict)
    spellings: Mapping[str, frozenset[str]] = field(default_factory=dict)  # conda's names, by `canonical`
    converted: Mapping[str, str] = field(default_factory=dict)  # the packages made here, by their specs

    def own_name(self, pname: str) -> str:
        """A package keeps its name, unless conda-forge means something else by it."""
        name = pname.lower()
        is_taken = name in self.foreign or name in common_packages()
        return self.renamed.get(name, name) if is_taken else name

    def name_for_project(self, project: str) -> str:
        """The name of the package that is made from a project on the index."""
        return self.converted.get(project) or self.own_name(self.spelled(project))

    def conda_name(self, nix_name: str) -> str:
        """A name may come with its set, as in `pkgs.lz4`. Members of `pkgs` are no Python packages."""
        holder, _, name = nix_name.rpartition(".")
        if holder != "pkgs" and name in self.converted:
            return self.converted[name]
        for key in (nix_name, name):
            if key in self.renamed and (holder != "pkgs" or key == nix_name):
                return self.renamed[key]
            if key in self.system:
                return self.system[key]
        return self.spelled(name.lower())

    def of_project(self, pypi_name: str) -> str:
        name = normal_name(pypi_name)
        return self.converted.get(name) or self.renamed.get(name) or self.spelled(name)

    def spelled(self, name: str) -> str:
        """conda's names keep their `-`, `_` and `.`, which nixpkgs and PyPI make alike."""
        known = self.spellings.get(normal_name(name), frozenset())
        return name if name in known or not known else min(known)

    def is_guess(self, conda_name: str) -> bool:
        is_listed = conda_name in self._mapped or conda_name in self.spellings.get(
            normal_name(conda_name), ()
        )
        return not is_listed and not conda_name.startswith("__")

    @cached_property
    def _mapped(self) -> frozenset[str]:
        tables = (table.values() for table in (self.renamed, self.system, self.converted))
        return frozenset().union(*tables, *(component.names for component in self.cuda.values()))

    def with_spellings(self, conda_names: Iterable[str]) -> "Names":
        found: dict[str, frozenset[str]] = {}
        for name in conda_names:
            found[normal_name(name)] = found.get(normal_name(name), frozenset()) | {name}
        return replace(self, spellings={**self.spellings, **found}) if found else self

    def main_program(self, nix_name: str) -> str:
        return self.programs.get(nix_name, nix_name.removeprefix("cuda_"))

    def knows(self, nix_name: str) -> bool:
        tables = (self.renamed, self.system, self.compilers, self.cuda, self.dropped, self.tools)
        return any(nix_name in table for table in tables)

    def component(self, conda_name: str) -> CudaComponent | None:
        return next(
            (c for c in self.cuda.values() if conda_name in c.names and not (c.compiler or c.wheel)), None
        )

    def aliases(self, conda_name: str) -> frozenset[str]:
        """Every conda name of the same library: cuDNN has three."""
        return component.names if (component := self.component(conda_name)) else frozenset([conda_name])

    def wheel_component(self, project: str) -> CudaComponent | None:
        """The part of CUDA that a wheel such as `nvidia-cublas-cu12` or `nvidia-cuda-runtime` holds."""
        wheel = project.startswith("nvidia-") and re.fullmatch(r"nvidia-([a-z-]+?)(-cu1\d)?", project)
        wheel = wheel or re.fullmatch(r"(cutensor)(-cu1\d)", project)
        if not wheel or project in read_table("names")["nvidia-python"]:
            return None
        short = wheel[1].replace("runtime", "cudart").replace("-", "_")
        return next(filter(None, map(self.cuda.get, (short, f"lib{short}", f"cuda_{short}"))), None)

    def project_for(self, conda_name: str, origin: str = "") -> str | None:
        """The project on the index that could stand in for a conda package.

        `origin` is a likely name for it.
        """
        is_other_software = (
            conda_name in {"python", "cuda-version", "cuda-arch", *self.tools, *self.pinned}
            or conda_name in self.system.values()
            or any(conda_name in c.names and not c.wheel for c in self.cuda.values())
            or re.match(r"_|python[-_]abi|lib.*-dev(el)?$|lib(gcc|gomp|stdcxx|zlib)$", conda_name)
            or re.search(r"_(linux|osx|win)-\w+$", conda_name)  # a compiler, or a part of one
        )
        if is_other_software:
            return None
        candidates = (origin, *(name for name, renamed in self.renamed.items() if renamed == conda_name))
        return normal_name(
            next((n for n in candidates if n and self.of_project(n) == conda_name), conda_name)
        )

    def in_place_of(self, name: str, at_run_time: bool) -> str | None:
        """conda-forge's name, for one of nixpkgs or PyPI that it does not have."""
        if name in self.foreign:
            return self.renamed[name]
        if in_set := re.fullmatch(r"(?:python\d*|cuda)packages\w*\.(.+)", name):
            name = in_set[1]
            if name not in self.cuda:
                return self.conda_name(name)
        component = self.cuda.get(name) if "_" in name or in_set else None
        component = self.wheel_component(name) or component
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
        system=table["system"],
        compilers=table["compilers"],
        pinned=frozenset(table["pinned"]),
        split_libraries=table["split-libraries"],
        extras=frozenset(table["extras"]),
        pure_backends=frozenset(table["pure-backends"]),
        native=frozenset(table["native"]),
        version_variables=table["version-variables"],
        values=table["values"],
        programs=table["programs"],
    )


@cache
def common_packages() -> frozenset[str]:
    return frozenset(read_table("conda_forge")["names"].split())


def names_for_specs(own: Mapping[str, str]) -> Names:
    """The built-in tables and conda-forge's common packages, under a user's own map. An empty name drops."""
    names = builtin_names().with_spellings(common_packages())
    dropped = {name: "the settings map it to nothing" for name, conda_name in own.items() if not conda_name}

    def others(table: Mapping[str, Any]) -> dict[str, Any]:
        return {name: entry for name, entry in table.items() if name not in own}

    return replace(
        names,
        renamed=others(names.renamed) | {name: new for name, new in own.items() if new},
        cuda=others(names.cuda),
        compilers=others(names.compilers),
        dropped=others(names.dropped) | dropped,
    )


@lru_cache(maxsize=4096)
def is_package_name(text: str) -> bool:
    return re.fullmatch(r"[a-z0-9_][a-z0-9_.+-]{0,127}", text) is not None


def normal_name(name: str) -> str:
    from packaging.utils import canonicalize_name  # whose import would be a twenty-fifth of a `lint`

    return canonicalize_name(name)
