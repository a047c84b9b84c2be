"""Nix's paths as shell expansions, for a place where the build needs them."""

import re
from enum import Enum, auto
from pathlib import Path
from typing import TypeGuard

from feedstock_tool.convert.package import Computed, Field, File, Requirement, Slot
from feedstock_tool.convert.part import Sign
from feedstock_tool.convert.spec.inputs import require, require_at_run_time
from feedstock_tool.convert.spec.reader import Reader
from feedstock_tool.convert.spec.sources import second_source
from feedstock_tool.convert.spec.standins.values import Fetched, Recorded, Reference, SpecialPath, Stored
from feedstock_tool.convert.spec.texts import TargetList, has_capability, meanings
from feedstock_tool.convert.target import CAPABILITY_VARIABLE, forge_targets_in_shell
from feedstock_tool.diagnostics import Location
from feedstock_tool.nix.lib.packages import OwnOutput
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.source import Unknowable
from feedstock_tool.nix.strings import Placeholder, Str
from feedstock_tool.nix.values import as_text, required
from feedstock_tool.shell.quoting import escaped

SEARCH_PATHS = frozenset(["LD_LIBRARY_PATH", "PATH", "PYTHONPATH"])
_COPY_IT = "put it in recipe/, and read it from ${RECIPE_DIR}"
_SITE_PACKAGES = "/lib/python/site-packages"


class PathUse(Enum):
    BUILD = auto()
    RUN = auto()  # it is written into the package, where conda replaces the prefix on installation


def is_driver(meaning: object) -> bool:
    return meaning is SpecialPath.DRIVER or (
        isinstance(meaning, Reference) and meaning.attribute in ("cuda_compat", "addDriverRunpath")
    )


def is_input_file(meaning: object) -> TypeGuard[Recorded | Path]:
    """Whether a path is that of a download, a file beside the spec, or a file that the spec writes."""
    return isinstance(meaning, Fetched | Path) or (
        isinstance(meaning, Recorded) and meaning.function == "writeText"
    )


def in_own_prefix(rest: str) -> tuple[str, int]:
    """The shell expansion for `$out`, and how many characters of the text after it, `rest`, it replaces."""
    return ("${SP_DIR}", len(_SITE_PACKAGES)) if rest.startswith(_SITE_PACKAGES) else ("${PREFIX}", 0)


class Paths:
    """Translates Nix's paths for one script, the build's or the test's, and adds what they require."""

    def __init__(self, reader: Reader, testing: bool = False) -> None:
        self.reader = reader
        self.testing = testing
        self.script = Slot.TEST_SCRIPT if testing else Slot.SCRIPT
        self.tools = Slot.TEST_REQUIRES if testing else Slot.BUILD
        self.libraries = Slot.TEST_REQUIRES if testing else Slot.HOST
        self.python = "python" if testing else '"${PYTHON}"'
        self.enters_prefix = False  # whether the script has left the source for `$out`

    def use_helper(self, name: str) -> None:
        self.reader.add(Slot.TEST_HELPERS if self.testing else Slot.HELPERS, name)

    def word(self, string: Str, location: Location) -> str:
        """A Nix string as one double-quoted word."""
        if has_capability(string):
            self.reader.signs |= Sign.CARRIES_CAPABILITY
        parts = []
        offset = 0
        for meaning in meanings(string, self.reader.spec.version):
            if meaning.start >= offset:
                expansion, taken = self.expansion(meaning.value, string.text[meaning.end :], location)
                parts += [escaped(string.text[offset : meaning.start]), expansion]
                offset = meaning.end + taken
        return '"' + "".join(parts) + escaped(string.text[offset:]) + '"'

    def expansion(
        self, meaning: object, rest: str, location: Location, use: PathUse | None = None
    ) -> tuple[str, int]:
        """The shell text for one piece of a Nix string, to go inside double quotes.

        Also returns how many characters of `rest`, the text after that piece, it replaces.
        """
        if isinstance(meaning, Computed):
            name = {"version": "PKG_VERSION", "python": "PY_VER"}.get(meaning.subject, CAPABILITY_VARIABLE)
            if meaning.subject == "capability":
                self.reader.add(Slot.VARIABLES, Field(name, (Computed("capability"),)))
            return ("${" + name + ("" if meaning.dot == "." else f"//./{meaning.dot}") + "}"), 0
        if isinstance(meaning, TargetList):
            if meaning.pattern is None:
                raise Unknowable("it uses the capabilities, and not as a plain list", help="use ${CUDAARCHS}")
            return forge_targets_in_shell(meaning.pattern, meaning.separator), 0
        if isinstance(meaning, OwnOutput):
            return in_own_prefix(rest)
        if meaning is SpecialPath.SITE_PACKAGES:
            return "lib/python${PY_VER}/site-packages", 0
        if meaning is SpecialPath.INTERPRETER:
            return self.python.strip('"'), 0
        if isinstance(meaning, Placeholder):
            raise meaning.refusal()
        if is_driver(meaning):
            raise Unknowable(
                "it names the GPU driver's folder on NixOS", help="link against the driver's stub"
            )
        if is_input_file(meaning):
            if use is PathUse.RUN:
                raise Unknowable(
                    "it writes a source's path into the package", help="install the files that it needs"
                )
            return self._source(meaning, location), 0
        assert isinstance(meaning, Recorded | Reference), meaning
        if use is PathUse.RUN and not self.testing:
            require_at_run_time(self.reader, meaning, rest, location)
            component = self.reader.names.cuda.get(getattr(meaning, "attribute", ""))
            if component and component.host and not component.prefix and rest.startswith("/include"):
                require(self.reader, Slot.HOST, meaning, location)
                self.use_helper("cuda_target")
                return "${cuda_target}", 0
            return in_own_prefix(rest)
        return self._package(meaning, rest, location)

    def _source(self, source: Recorded | Path, location: Location) -> str:
        if self.testing:
            raise Unknowable(
                "it reads a source, which tests don't have", help="list it in `test.source_files`"
            )
        if source == self.reader.spec.source:
            return "${SRC_DIR}"
        if isinstance(source, Fetched):
            return "${SRC_DIR}/" + escaped(second_source(self.reader, source, location))
        file = self._file(source, location)
        if any(
            isinstance(i, File) and i.name == file.name and i != file for i in self.reader.so_far(Slot.FILES)
        ):
            raise Unknowable(f"it reads a second file named {file.name}", help=_COPY_IT)
        self.reader.add(Slot.FILES, file)
        return "${RECIPE_DIR}/files/" + escaped(file.name)

    def _file(self, source: Recorded | Path, location: Location) -> File:
        if isinstance(source, Recorded):
            text = to_string(required(source.attrs, "text"))
            if "destination" in source.attrs or any(
                isinstance(piece.meaning, Stored) for piece in text.pieces
            ):
                raise Unknowable("it reads a file that holds Nix's paths", help=_COPY_IT)
            return File(
                re.sub(r"[^\w.+-]|^\.|^$", "_", as_text(required(source.attrs, "name"))), text.known.encode()
            )
        self.reader.spec.check_within(source, location)
        if not source.is_file():
            raise Unknowable(f"it reads {source.name}, which is no file beside the spec", help=_COPY_IT)
        return File(source.name, source.read_bytes())

    def _package(self, package: Recorded | Reference, rest: str, location: Location) -> tuple[str, int]:
        name = package.attribute if isinstance(package, Reference) else ""
        if package.name == "stdenv.cc":
            if not self.testing:
                self.reader.signs |= Sign.COMPILES
            for program, variable in (("c++", "CXX"), ("g++", "CXX"), ("cc", "CC"), ("gcc", "CC")):
                if rest.startswith(f"/bin/{program}"):
                    return f"${{{variable}}}", len(f"/bin/{program}")
            if re.match(r"/bin(?![\w/])", rest):
                return "${BUILD_PREFIX}", 0
            raise Unknowable("it names a part of Nix's compiler", help="use ${CC}, ${CXX} or their flags")
        component = self.reader.names.cuda.get(name)
        if component:
            is_tool = not component.host or (component.compiler and rest.startswith("/bin"))
        else:
            in_host = Requirement(self.reader.names.conda_name(name)) in self.reader.so_far(Slot.HOST)
            is_tool = rest.startswith("/bin") and name != "python" and not in_host
        require(self.reader, self.tools if is_tool else self.libraries, package, location)
        if is_tool and not self.testing:
            return "${BUILD_PREFIX}", 0
        if component and component.wheel:
            return "${SP_DIR}", 0
        if component and not component.prefix and not is_tool:
            self.use_helper("cuda_target")
            return "${cuda_target}", 0
        return in_own_prefix(rest)
