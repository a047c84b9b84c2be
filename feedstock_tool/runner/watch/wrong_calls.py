"""Finds the compiler calls that would make a package wrong."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from feedstock_tool.cuda.capabilities import Capability, architecture_of
from feedstock_tool.cuda.device_code import DeviceCode, named_code, spelled, targets_in_name
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.commands.diagnosis import shortened
from feedstock_tool.runner.findings import Finding, fault, warning
from feedstock_tool.runner.solve.solver import specs_of
from feedstock_tool.runner.verify.device_code import OPTIONAL_KEY, bounds_driver, claimed_cards
from feedstock_tool.runner.watch.abi import libraries_by_abi
from feedstock_tool.runner.watch.cmake_cache import without_cuda
from feedstock_tool.runner.watch.preparing import host_environment
from feedstock_tool.runner.watch.record import CompilerCall

_WITHOUT_OWN_CODE = 8  # CUDA files, after which a build has surely not been told the capability
# Instructions that some x86 processors in use lack.
_EXTENSION = re.compile(r"-m(avx\w*|fma|bmi2?|f16c|amx\S*|arch=(?!nocona$|core2$|x86-64(-v2)?$|armv8-a$)\S+)")
_NAMES_ITS_MODULE = re.compile(r"-D(\w*EXTENSION_NAME=\w+|\w+_EXPORTS)")


class Judge:
    """Judges a job's calls in the order in which they start."""

    def __init__(self, job: Job, scratch: Path) -> None:
        self._job = job
        self._scratch = scratch
        self._without_own_code: int | None = 0  # None once a file had machine code for the job's cards
        self._folders: set[str] = set()
        self._abis: dict[Path, dict[bool, str]] = {}

    def findings(self, call: CompilerCall) -> Iterator[Finding]:
        if call.sources and not call.is_probe:
            yield from self._processor(call)
            yield from self._targets(call)
            yield from self._abi(call)
            if call.folder not in self._folders:
                self._folders.add(call.folder)
                yield from without_cuda(self._job, Path(call.folder), self._scratch)

    def _processor(self, call: CompilerCall) -> Iterator[Finding]:
        """Only the last of each option counts. `-mtune`, and x86's `-mcpu`, give code that runs anywhere."""
        last = {flag.partition("=")[0]: flag for flag in call.processor}
        native = ["-march=native"] if self._job.platform == "linux-64" else ["-march=native", "-mcpu=native"]
        for flag in (flag for flag in last.values() if flag in native):
            yield fault(
                f"{call.source} is compiled with {flag}, so it could crash on other processors",
                "turn the source's own switch for that off, such as -DGGML_NATIVE=OFF, or remove the flag",
                "native-code",
                flag.lstrip("-"),
            )

    def _targets(self, call: CompilerCall) -> Iterator[Finding]:
        help = "pass the capability to the compiler, in place of the targets that the source chooses"
        if call.targets == ["native"]:
            message = f"{call.source} is compiled for the builder's own card, with -arch=native"
            yield fault(message, help, "native-code", "arch=native")
        code = named_code(call.targets)
        # The package's own files are judged later. These patterns name those, and no sources.
        if not code or not self._cards or self._job.document["extra"][OPTIONAL_KEY]:
            return
        compiled = [part for part in code if not part.is_ptx]
        if self._can_run(compiled):
            self._without_own_code = None
        elif not _is_picked_at_run_time(call, code):
            own = " or ".join(card.card for card in self._cards[:3])
            message = f"{call.source} is compiled for {spelled(code)}"
            # A recipe may add PTX for its capability to every call. Only the source's own PTX is a choice.
            chosen = [
                p for p in code if not compiled or DeviceCode(p.capability) in code or self._may_use_ptx
            ]
            if not self._can_run(chosen):
                message = f"{call.source} is compiled for {spelled(chosen)}, which cannot run on {own}"
                yield fault(message, help, "wrong-targets", spelled(chosen).replace(", ", "+"))
            elif compiled and not self._may_use_ptx and self._without_own_code is not None:
                self._without_own_code += 1
                if self._without_own_code == _WITHOUT_OWN_CODE:
                    message += f", and no file before it has machine code for {own} either"
                    yield fault(message, help, "wrong-targets", spelled(code).replace(", ", "+"))

    def _can_run(self, code: Sequence[DeviceCode]) -> bool:
        return any(part.runs_on(card) for part in code for card in self._cards)

    @cached_property
    def _requirements(self) -> list[str]:
        return [spec for output in self._job.outputs for spec in specs_of(output, "run", "run_constrained")]

    @cached_property
    def _may_use_ptx(self) -> bool:
        return bounds_driver(self._requirements)

    @cached_property
    def _cards(self) -> list[Capability]:
        """The cards of which one must run each file: that of the job's capability, or any that it claims."""
        if capability := Capability.parse(self._job.capability or ""):
            return [Capability(capability.major, capability.minor)]
        claims = (claimed_cards(specs_of(output, "run", "run_constrained")) for output in self._job.outputs)
        return sorted({card for cards in claims for card in cards or ()})

    def _abi(self, call: CompilerCall) -> Iterator[Finding]:
        if call.cxx11_abi is None or not (host := host_environment(self._scratch)):
            return
        if host not in self._abis:
            named = [
                requirement.name for output in self._job.outputs for requirement in output.required("host")
            ]
            self._abis[host] = libraries_by_abi(host, named)
        libraries = self._abis[host]
        if libraries and call.cxx11_abi not in libraries:
            own, theirs = int(call.cxx11_abi), int(not call.cxx11_abi)
            yield fault(
                f"{call.source} is compiled with _GLIBCXX_USE_CXX11_ABI={own}, "
                f"and {libraries[not call.cxx11_abi]} in `host` with {theirs}",
                f"compile with -D_GLIBCXX_USE_CXX11_ABI={theirs}",
                "cxx-abi",
            )


def _is_picked_at_run_time(call: CompilerCall, code: Sequence[DeviceCode]) -> bool:
    """Whether a file is meant for some cards only, so that a library can choose it where it fits.

    Such a file, or its module, is named for its target. Or it has machine code only in the forms for one
    architecture, such as sm_90a.
    """
    places = (shortened(place).rpartition("/job/")[2] for place in (*call.sources, call.output))
    names = " ".join([*places, *filter(_NAMES_ITS_MODULE.fullmatch, call.flags)]).lower()
    compiled = [part.capability for part in code if not part.is_ptx] or [part.capability for part in code]
    cards = {Capability(target.major, target.minor) for target in compiled}
    generations = "|".join(architecture_of(card.card).lower() for card in cards)
    return (
        all(target.suffix for target in compiled)
        or not cards.isdisjoint(targets_in_name(names))
        or re.search(rf"(?<![a-z])({generations})(?![a-z])", names) is not None
    )


def extensions_everywhere(job: Job, calls: Sequence[CompilerCall]) -> Iterator[Finding]:
    """Warns of instructions that every file uses, since then no file can choose by the processor."""
    flags = [
        {flag.partition("=")[0]: flag for flag in call.processor}.values()
        for call in calls
        if call.sources and not call.is_probe
    ]
    everywhere = (flag for flag in (flags[0] if flags else ()) if all(flag in others for others in flags))
    found = [flag for flag in everywhere if _EXTENSION.fullmatch(flag) and "native" not in flag]
    required = (requirement.name for output in job.outputs for requirement in output.required())
    if found and not any(re.search("microarch|archspec", name) for name in required):
        message = (
            f"every file is compiled with {' '.join(found)}, and no requirement keeps it off older processors"
        )
        yield warning(message, "native-code")
