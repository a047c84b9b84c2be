"""Reads ELF binaries. A file that is damaged, or is none, has nothing to tell."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile


@dataclass(frozen=True)
class Linking:
    """What a binary asks of the dynamic loader."""

    machine: str = ""
    needed: tuple[str, ...] = ()
    is_program: bool = False
    has_own_search: bool = False  # with DT_RUNPATH, the search path of the program that loads it is not used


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
        )
    return Linking()


def symbol_names(path: Path) -> bytes:
    """The names of the symbols that a shared library defines or uses, each after a null byte."""
    with suppress(ELFError, OSError), path.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".dynstr")
        return bytes(table.data()) if table else b""
    return b""
