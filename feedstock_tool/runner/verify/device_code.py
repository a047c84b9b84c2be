"""Compares the device code in a package with the cards that it claims to run on."""

import mmap
import re
import subprocess
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path
from typing import Any

from feedstock_tool.cuda.capabilities import Capability, bounds_on, cards_range
from feedstock_tool.cuda.device_code import DeviceCode, listed_code, ptx_target, spelled, targets_in_name
from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE, CARD_PACKAGE, cards_for
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.findings import Finding, fault, warning
from feedstock_tool.upstream.channels import tool_program
from feedstock_tool.versions import admits, package_name, version_range

OPTIONAL_KEY = "optional-device-code"
_FATBIN = b"\x50\xed\x55\xba"
_ELF_FOR_CUDA = re.compile(rb"\x7fELF.{14}\xbe\x00", re.DOTALL)
_LATER_CARD = Capability(99, 0)

Files = Mapping[str, frozenset[DeviceCode]]


@dataclass(frozen=True)
class Verdict:
    code: frozenset[DeviceCode]
    findings: list[Finding]


def uses_cuda(job: Job) -> bool:
    """Whether the job is built with nvcc, so that its packages will have device code to verify."""
    return any(
        "cuda_compiler" in output.toolchain or any("nvcc" in r.name for r in output.required("build"))
        for output in job.outputs
    )


def cuobjdump_spec(job: Job) -> str:
    """The cuobjdump that suits a job's toolkit. Each major release drops old targets and adds new ones."""
    release = "12.9.*" if job.toolkit and int(job.toolkit.partition(".")[0]) < 13 else ">=13"
    return f"cuda-cuobjdump {release}"


def cuobjdump_for(job: Job, channels: Sequence[str]) -> Path:
    return tool_program("cuobjdump", cuobjdump_spec(job), channels)


def check_device_code(
    job: Job,
    index: Mapping[str, Any],
    names: Mapping[str, Path],
    channels: Sequence[str],
    stood_in: Collection[DeviceCode] = (),
) -> Verdict:
    """Checks a package's device code against the cards that it claims.

    `index` is the package's index.json, and `names` holds its regular files. `stood_in` is the code of a
    rehearsal's stand-ins, which counts for a job's only package even where the linker has left them out.
    """
    cuobjdump = cache(partial(cuobjdump_for, job, channels))
    files = {name: code for name, path in names.items() if (code := _device_code(path, cuobjdump))}
    if stood_in and not files and len(job.outputs) == 1:
        files = {"the package": frozenset(stood_in)}
    depends = [*index.get("depends", ()), *index.get("constrains", ())]
    findings = []
    cards = claimed_cards(depends)
    if cards is None and files and (capability := Capability.parse(job.capability or "")):
        cards = claimed_cards([f"{CAPABILITY_PACKAGE} {cards_range([capability])}"])
        findings.append(warning(f"it does not require {CAPABILITY_PACKAGE}, so any card can install it"))
    if files and not any(part.is_ptx for code in files.values() for part in code):
        without_ptx = (
            f"it holds no PTX, and does not say with {CAPABILITY_PACKAGE} which cards it runs on"
            if cards is None
            else "it holds no PTX, so an environment that is moved to a later card may compute wrong numbers"
        )
        findings.append(warning(without_ptx))
    if cards is not None:
        optional = job.document["extra"][OPTIONAL_KEY].texts
        if job.platform != "linux-aarch64":
            cards = [card for card in cards if not card.is_jetson] or cards
        findings += judge(files, cards, optional, bounds_driver(depends))
        if not files and len(job.outputs) == 1:
            findings.append(warning("it claims a capability, but holds no device code"))
    return Verdict(frozenset().union(*files.values()), findings)


def bounds_driver(depends: Sequence[str]) -> bool:
    """Whether some requirements ask for a driver that is new enough to compile the package's PTX."""
    return any(package_name(spec) == "__cuda" and version_range(spec) != "*" for spec in depends)


def claimed_cards(depends: Sequence[str]) -> list[Capability] | None:
    """The cards that a package's bounds on `cuda-arch` admit, or None if it has no such requirement.

    Without an upper bound, the list ends with a stand-in for future cards.
    """
    if not (ranges := bounds_on(CAPABILITY_PACKAGE, depends)):
        return None
    ranges += bounds_on(CARD_PACKAGE, depends)
    cards = sorted({*filter(None, map(Capability.parse, cards_for(depends))), _LATER_CARD})
    return [card for card in cards if all(admits(versions, card.card) for versions in ranges)]


def judge(
    files: Files, cards: Sequence[Capability], optional: Sequence[str], bounds_driver: bool
) -> Iterator[Finding]:
    """Finds the files whose device code a claimed card cannot run.

    A file that is listed as optional, or whose name has a capability, need not run on every card.
    """
    if not files:  # `without_device_code` looks at the job's packages together
        return
    everything = frozenset().union(*files.values())
    for name, code in {**files, "the package": everything}.items():
        named = targets_in_name(name)
        is_optional = name in files and any(fnmatchcase(name, pattern) for pattern in optional)
        users = [] if is_optional else [card for card in cards if card in named or not named]
        # Beside machine code for other cards, a card's own PTX shows that the build ignored the capability.
        # Such a file would run only with a driver as new as the toolkit.
        compiled = [part for part in code if not part.is_ptx]
        is_misbuilt = (
            compiled and not bounds_driver and not any(p.runs_on(c) for p in compiled for c in cards)
        )
        usable = compiled if is_misbuilt else code
        if stranded := [card for card in users if not any(part.runs_on(card) for part in usable)]:
            listed = ", ".join("later cards" if card == _LATER_CARD else card.card for card in stranded)
            message = f"{name} holds {spelled(usable)}, which cannot run on {listed}, as the package claims"
            help = (
                f"pass the capability to the compiler, or narrow the bounds of {CAPABILITY_PACKAGE}; "
                f"list a file that only some cards load under `extra.{OPTIONAL_KEY}`"
            )
            yield fault(message, help)
            return
    if extra := [part for part in everything if not any(part.runs_on(card) for card in cards)]:
        yield warning(f"it also holds {spelled(extra)}, which none of its cards can use")
    machine_code = [part for part in everything if not part.is_ptx]
    if not bounds_driver and any(not any(part.runs_on(card) for part in machine_code) for card in cards):
        yield warning(
            "some cards depend on its PTX, which needs a driver as new as the toolkit; bound `__cuda`"
        )


def _device_code(path: Path, cuobjdump: Callable[[], Path]) -> frozenset[DeviceCode]:
    with path.open("rb") as file:
        head = file.read(4096)
        if path.suffix == ".ptx":
            return ptx_target(head.decode("ascii", "replace"))
        if not head.startswith((b"\x7fELF", b"!<arch>", _FATBIN)):
            return frozenset()
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if not _ELF_FOR_CUDA.match(head) and content.find(_FATBIN) < 0:
                return frozenset()
    command = [str(cuobjdump()), "--all-fatbin", "--list-elf", "--list-ptx", str(path)]
    return listed_code(subprocess.run(command, capture_output=True, text=True, errors="replace").stdout)
