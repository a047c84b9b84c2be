"""Reads ELF binaries. A file that is damaged, or is none, has nothing to tell."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

_WEAK_VERSION = 2  # the flag of a symbol version that the loader does without


@dataclass(frozen=True)
class Linking:
    """What a binary asks of the dynamic loader."""

    machine: str = ""
    needed: tuple[str, ...] = ()
    is_program: bool = False
    has_own_search: bool = False  # with DT_RUNPATH, the search path of the program that loads it is not used
    versions: tuple[str, ...] = ()  # of the symbols that it needs, such as GLIBC_2.17


def linking_of(file: IO[bytes]) -> Linking:
    with suppress(ELFError):
        binary = ELFFile(file)
        segments = list(binary.iter_segments())
        dynamic = (segment for segment in segments if isinstance(segment, DynamicSegment))
        tags = [tag for segment in dynamic for tag in segment.iter_tags()]
        return Linking(
            binary["e_machine"],
            tuple(vars(tag)["needed"] for tag in tags if tag["d_tag"] == "DT_NEEDED"),
            any(segment["p_type"] == "PT_INTERP" for segment in segments),
            any(tag["d_tag"] == "DT_RUNPATH" for tag in tags),
            _needed_versions(binary),
        )
    return Linking()


def _needed_versions(binary: ELFFile) -> tuple[str, ...]:
    with suppress(ELFError):  # the loader needs no sections, so a binary may have lost their table
        if isinstance(section := binary.get_section_by_name(".gnu.version_r"), GNUVerNeedSection):
            entries = (entry for _, listed in section.iter_versions() for entry in listed)
            return tuple(entry.name for entry in entries if not entry["vna_flags"] & _WEAK_VERSION)
    return ()


def symbol_names(path: Path) -> bytes:
    """The names of the symbols that a shared library defines or uses, each after a null byte."""
    with suppress(ELFError, OSError), path.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".dynstr")
        return bytes(table.data()) if table else b""
    return b""
