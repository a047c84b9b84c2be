"""`.feedstock-tool/`: where a feedstock came from, and the converter's untouched output."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from feedstock_tool.convert.inputs.base import Input, Options
from feedstock_tool.convert.inputs.spec import SpecFile
from feedstock_tool.convert.package import Layout
from feedstock_tool.diagnostics import Location, ToolError, UsageError, shown
from feedstock_tool.files import read_text
from feedstock_tool.render.merge import Files, recipe_in
from feedstock_tool.render.recipe_merge import in_source
from feedstock_tool.settings import AXES, Matrix, checked_maintainers
from feedstock_tool.upstream.releases import PREFIX

FORMAT = 1
CONDA_FORGE = "conda-forge"
ORIGIN = ".feedstock-tool/origin.json"
UNTOUCHED = ".feedstock-tool/untouched"


@dataclass(frozen=True)
class Choices:
    """What the user said on the command line, which holds for later renders until it is said otherwise."""

    options: Options
    maintainers: tuple[str, ...] = ()
    recipe_format: str = ""
    audience: str = ""  # what `--for` says

    def over(self, earlier: "Choices") -> "Choices":
        new, old = self.options, earlier.options
        options = Options(
            new.matrix.over(old.matrix), new.layout or old.layout, {**old.given, **new.given}, new.name
        )
        maintainers, audience = self.maintainers or earlier.maintainers, self.audience or earlier.audience
        if audience != CONDA_FORGE:
            return Choices(options, maintainers, self.recipe_format or earlier.recipe_format)
        self._check_for_conda_forge()
        options = Options(Matrix(platform=options.matrix.platform), None, options.given, new.name, True)
        return Choices(options, maintainers, "v1", audience)

    def _check_for_conda_forge(self) -> None:
        axes = (axis for axis in AXES if axis != "platform" and getattr(self.options.matrix, axis))
        others = [
            *(["layout"] if self.options.layout else []),
            *(["recipe-format v0"] if self.recipe_format == "v0" else []),
        ]
        if option := next(iter([*axes, *others]), None):
            message = f"--{option} has no effect on a recipe for conda-forge, which settles that itself"
            raise UsageError(message, help="leave it out, or render with --for channel")


class _Input(msgspec.Struct, omit_defaults=True):
    """What a feedstock was rendered from. Each kind of input has only some of these."""

    path: str = ""
    sha256: str = ""
    name: str = ""
    place: str = ""
    version: str = ""
    pname: str = ""  # the input's own name, where the package has another


class _Options(
    msgspec.Struct,
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
    rename={"recipe_format": "recipe-format", "audience": "for"},
):
    cuda: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()
    python: tuple[str, ...] = ()
    platform: tuple[str, ...] = ()
    pytorch: tuple[str, ...] = ()
    layout: Layout | None
    maintainers: tuple[str, ...]
    recipe_format: str = ""
    audience: str = ""
    set: dict[str, str]


class _Record(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The content of origin.json. It has one of the three inputs."""

    format: int
    spec: _Input | None = None
    project: _Input | None = None
    tree: _Input | None = None
    options: _Options

    def text(self) -> str:
        return json.dumps(msgspec.to_builtins(self), indent=2) + "\n"


def _stored(folder: Path) -> _Record | None:
    path = folder / ORIGIN
    if not path.exists():
        return None
    text = read_text(path)
    try:
        record = json.loads(text)
        if record["format"] > FORMAT:
            raise ToolError(
                "a newer feedstock-tool wrote this feedstock", Location(path), "upgrade feedstock-tool"
            )
        return msgspec.convert(record, _Record)
    except (ValueError, KeyError, TypeError, RecursionError, msgspec.ValidationError) as error:
        cause = f": {error}" if isinstance(error, msgspec.ValidationError) else ""
        location = Location.of_line(path, text, getattr(error, "lineno", 1))
        raise ToolError(
            f"the feedstock's origin file is damaged{cause}", location, "restore it from git"
        ) from None


def _if_sound(folder: Path) -> _Record | None:
    """For a look at feedstocks that are not being rendered. Rendering one reports its damaged origin."""
    with suppress(ToolError):
        return _stored(folder)
    return None


def origin_text(spec: Input, folder: Path, root: Path, choices: Choices, pname: str | None) -> str:
    kind, fields = spec.origin(folder, root)
    options = _Options(
        **{axis: getattr(choices.options.matrix, axis) for axis in AXES},
        layout=choices.options.layout,
        maintainers=choices.maintainers,
        recipe_format="v1" if choices.recipe_format == "v1" else "",
        audience=CONDA_FORGE if choices.audience == CONDA_FORGE else "",
        set=dict(sorted(choices.options.given.items())),
    )
    return _Record(format=FORMAT, options=options, **{kind: _Input(**fields, pname=pname or "")}).text()


def origin_in_v1(folder: Path) -> str:
    """The text of a feedstock's origin file, with recipe.yaml as its stored format."""
    record = _stored(folder)
    assert record
    record.options.recipe_format = "v1"
    return record.text()


def feedstock_of(output: Path, pname: str) -> Path | None:
    """The feedstock that a spec of this name was rendered into, which may have its project's name instead."""
    if (output / pname / ORIGIN).exists():
        return output / pname
    for folder in (path.parent.parent for path in sorted(output.glob(f"*/{ORIGIN}"))):
        record = _if_sound(folder)
        if record and any(own and own.pname == pname for own in (record.spec, record.project, record.tree)):
            return folder
    return None


def check_same_origin(folder: Path, given: Input) -> None:
    """Inputs of different kinds give unlike recipes, so none takes over another's feedstock."""
    if not (record := _stored(folder)):
        return
    project = record.project and record.project.name
    if not getattr(record, given.origin(folder, folder).kind) or project not in (None, given.project):
        earlier = f"{PREFIX}{project}" if project else "a project's own tree" if record.tree else "a spec"
        message = f"{shown(folder)} was rendered from {earlier}, and not from {shown(given.path)}"
        raise ToolError(message, Location(folder / ORIGIN), "move it away, or choose another folder with -o")


def has_another_version(folder: Path, given: Input) -> bool:
    """Whether a tree's own files or tags give another version than at the last render."""
    record = _stored(folder)
    return bool(
        record and record.tree and record.tree.version != given.origin(folder, folder).fields["version"]
    )


def project_of(folder: Path) -> str | None:
    """The project on the index that a feedstock came from."""
    record = _if_sound(folder)
    return record.project.name if record and record.project else None


def check_same_package(folder: Path, spec: Input, root: Path, base: Files, new: Files) -> None:
    """Another spec may render over a feedstock only if it has the same home page or the same source."""
    recorded = recorded_spec(folder)
    if recorded is None or not base:
        return
    if "/" in recorded.path and recorded.path == spec.origin(folder, root).fields["path"]:
        return
    before, now = _upstream_in(base), _upstream_in(new)
    if before and now and before.isdisjoint(now):
        earlier = shown(recorded.file) if recorded.file.is_file() else recorded.path
        message = (
            f"{shown(folder)} comes from {earlier}, and {shown(spec.path)} is another package of that name"
        )
        raise ToolError(
            message, Location(spec.path), "render it into another folder with -o, or move the feedstock away"
        )


def _upstream_in(files: Files) -> set[str]:
    """The home page, and the repository or folder of the main source."""
    text = recipe_in(files)
    entries = [*text.with_key("home", "homepage"), *in_source(text, "url", "git_url", "git", "path")[:1]]
    addresses = (text[entry.value].lower().partition("://")[2] or text[entry.value] for entry in entries)
    return {
        re.split(r"(\.git|/)?$|/(archive|releases|-)/|(?<=/)[^/]*\{\{ version", address)[0]
        for address in addresses
    }


class RecordedSpec(NamedTuple):
    path: str  # as origin.json has it
    file: Path  # where that leads from the feedstock; a spec from outside the repository is not there
    has_changed: bool


def recorded_spec(folder: Path) -> RecordedSpec | None:
    if not (record := _if_sound(folder)) or not record.spec:
        return None
    file = Path(os.path.relpath(folder.resolve() / record.spec.path))
    return RecordedSpec(
        record.spec.path, file, file.is_file() and record.spec.sha256 != SpecFile(file).digest()
    )


def stored_choices(folder: Path) -> Choices:
    if not (record := _stored(folder)):
        return Choices(Options())
    stored = record.options
    options = Options(Matrix.of({axis: getattr(stored, axis) for axis in AXES}), stored.layout, stored.set)
    return Choices(options, checked_maintainers(stored.maintainers), stored.recipe_format, stored.audience)


def untouched_files(folder: Path) -> dict[str, bytes]:
    base = folder / UNTOUCHED
    return {
        path.relative_to(base).as_posix(): path.read_bytes() for path in base.rglob("*") if path.is_file()
    }
