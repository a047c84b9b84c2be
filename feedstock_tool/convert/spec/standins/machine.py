"""`stdenv`, `python` and the CUDA settings: the parts of nixpkgs whose values a world decides."""

from collections.abc import Callable
from functools import cached_property

from feedstock_tool.convert.package import Layout
from feedstock_tool.convert.spec.standins.values import CapabilityText, PythonText, SpecialPath
from feedstock_tool.convert.target import Target
from feedstock_tool.cuda.capabilities import Capability, architecture_of
from feedstock_tool.nix.lib.registry import curried
from feedstock_tool.nix.lib.strings import replace_strings
from feedstock_tool.nix.lib.versions import compare_versions
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import Lazy, as_str, as_text
from feedstock_tool.platforms import NIX_SYSTEMS, processor

Members = dict[str, Callable[[], Lazy]]

# Each of Nix's platform predicates, with a part of the names of the systems that it holds for.
PREDICATES = {
    **dict.fromkeys(["isLinux", "isGnu", "isElf"], "linux"),
    **dict.fromkeys(["isDarwin", "isMacOS", "isMacho"], "darwin"),
    **dict.fromkeys(["isx86_64", "isx86"], "x86_64"),
    **dict.fromkeys(["isAarch64", "isAarch"], "aarch64"),
    **dict.fromkeys(["isPower", "isPower64"], "powerpc64"),
    **dict.fromkeys(["isUnix", "is64bit", "isLittleEndian", "hasSharedLibraries"], "-"),
    **dict.fromkeys(
        [
            *("is32bit", "isAarch32", "isAndroid", "isBigEndian", "isBSD", "isCygwin", "isFreeBSD", "isi686"),
            *("isiOS", "isLoongArch64", "isMinGW", "isMips", "isMusl", "isNetBSD", "isOpenBSD", "isRiscV"),
            *("isRiscV64", "isS390x", "isStatic", "isSunOS", "isWasm", "isWindows", "isx86_32", "useLLVM"),
        ],
        "none",
    ),
}


class Machine:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.world = target.world
        self.read_capabilities = False

    def system(self, question: Callable[[str], str]) -> Str:
        return Str.of(self.world.ask("platform", lambda platform: question(NIX_SYSTEMS[platform])))

    def system_has(self, part: str) -> bool:
        return self.world.ask("platform", lambda platform: part in NIX_SYSTEMS[platform])

    @cached_property
    def platform(self) -> Members:
        def predicate(part: str) -> Callable[[], Lazy]:
            return lambda: self.system_has(part)

        return {
            **{name: predicate(part) for name, part in PREDICATES.items()},
            "system": lambda: self.system(lambda system: system),
            "extensions": lambda: {"sharedLibrary": Str.of(".so" if self.system_has("linux") else ".dylib")},
            "parsed": lambda: {
                "cpu": {"name": self.system(lambda system: system.partition("-")[0])},
                "kernel": {"name": self.system(lambda s: s.split("-")[1])},
            },
            "uname": lambda: {"processor": self.system(processor)},
        }

    @cached_property
    def python(self) -> Members:
        def version(prefix: str = "") -> Callable[[], Lazy]:
            return lambda: Str.of(prefix + (python := self.world.ask("python", str)), PythonText(python))

        return {
            **self.python_tests,
            "pythonVersion": version(),
            "version": version(),
            "libPrefix": version(prefix="python"),
            "executable": lambda: Str.of("python"),
            "implementation": lambda: Str.of("cpython"),
            "sitePackages": lambda: Str.of("lib/python/site-packages", SpecialPath.SITE_PACKAGES),
            "interpreter": lambda: Str.of("python", SpecialPath.INTERPRETER),
        }

    @cached_property
    def python_tests(self) -> Members:
        def at_least(floor: Lazy) -> bool:
            text = as_text(floor)
            return self.world.ask("python", lambda python: compare_versions(python, text) >= 0)

        def is_version(digits: str) -> Callable[[], Lazy]:
            return lambda: self.world.ask("python", lambda python: python.replace(".", "").startswith(digits))

        return {
            "pythonAtLeast": lambda: curried(at_least),
            "pythonOlder": lambda: curried(lambda ceiling: not at_least(ceiling)),
            **{f"isPy3{minor}": is_version(f"3{minor}") for minor in range(3, 20)},
            **dict.fromkeys(["isPy3", "isPy3k"], lambda: True),
            **dict.fromkeys(["isPy2", "isPy27", "isPyPy"], lambda: False),
        }

    def toolkit_version(self, question: Callable[[str], str] = str) -> Str:
        return Str.of(self.world.ask("cuda", lambda toolkit: question(self.target.real_toolkit(toolkit))))

    def toolkit_at_least(self, floor: str) -> bool:
        return self.world.ask(
            "cuda", lambda toolkit: compare_versions(self.target.real_toolkit(toolkit), floor) >= 0
        )

    def capabilities(self) -> list[Lazy]:
        self.read_capabilities = True
        listed, is_fixed = self.target.capabilities(), self.target.layout is Layout.FAT
        length = len(listed) if self.target.forge_capabilities else 0
        return [Str.of(c, None if is_fixed else CapabilityText(c, length)) for c in listed]

    def toolkit(self) -> Members:
        return {
            **dict.fromkeys(["cudaMajorMinorVersion", "cudaVersion"], self.toolkit_version),
            "cudaMajorMinorPatchVersion": lambda: self.toolkit_version(lambda version: f"{version}.0"),
            "cudaNamePrefix": lambda: self.toolkit_version(lambda version: f"cuda{version}"),
            "cudaMajorVersion": lambda: self.toolkit_version(lambda version: version.partition(".")[0]),
            "cudaAtLeast": lambda: curried(lambda floor: self.toolkit_at_least(as_text(floor))),
            "cudaOlder": lambda: curried(lambda ceiling: not self.toolkit_at_least(as_text(ceiling))),
        }

    def _has(self, holds: Callable[[Capability], bool]) -> bool:
        """Whether any capability of the build passes a test.

        If no wanted capability does, the list is not read, so the question alone makes no variants.
        """

        def is_of_kind(name: str) -> bool:
            return (parsed := Capability.parse(name)) is not None and holds(parsed)

        if not any(map(is_of_kind, self.target.wanted_capabilities)):
            return False
        return any(is_of_kind(as_text(capability)) for capability in self.capabilities())

    def _architecture_names(self) -> list[Lazy]:
        names = (architecture_of(as_text(capability)) for capability in self.capabilities())
        return [Str.of(name) for name in dict.fromkeys(names)]

    def backend(self) -> Members:
        """What `cudaPackages.backendStdenv` has beyond `stdenv`."""
        return {
            "cudaCapabilities": self.capabilities,
            "cudaForwardCompat": lambda: False,
            "hasJetsonCudaCapability": lambda: self._has(lambda capability: capability.is_jetson),
            "hasArchitectureSpecificCudaCapability": lambda: self._has(lambda c: c.suffix == "a"),
            "hasFamilySpecificCudaCapability": lambda: self._has(lambda c: c.suffix == "f"),
            "hostNixSystem": lambda: self.system(lambda system: system),
            "hostRedistSystem": lambda: self.system(
                lambda s: "linux-sbsa" if "aarch64" in s else "linux-x86_64"
            ),
        }

    def flags(self) -> Members:
        def without_dots(text: Lazy) -> Str:
            return replace_strings([Str.of(".")], [Str.of("")], text)

        def each(*around: str) -> list[Lazy]:
            return [Str.join(map(Str.of, around), without_dots(c)) for c in self.capabilities()]

        def joined(separator: str, items: list[Lazy]) -> Str:
            return Str.join(map(as_str, items), Str.of(separator))

        gencode = ("-gencode=arch=compute_", ",code=sm_", "")
        return {
            "cudaCapabilities": self.capabilities,
            **dict.fromkeys(["cudaForwardCompat", "enableForwardCompat"], lambda: False),
            "isJetsonBuild": lambda: self._has(lambda capability: capability.is_jetson),
            "archNames": self._architecture_names,
            **dict.fromkeys(["dropDots", "dropDot"], lambda: curried(without_dots)),
            **dict.fromkeys(["realArches", "realArchs", "arches", "archs"], lambda: each("sm_", "")),
            **dict.fromkeys(["virtualArches", "virtualArchs"], lambda: each("compute_", "")),
            "gencode": lambda: each(*gencode),
            "gencodeString": lambda: joined(" ", each(*gencode)),
            "cmakeCudaArchitectures": lambda: each("", ""),
            "cmakeCudaArchitecturesString": lambda: joined(";", each("", "")),
        }
