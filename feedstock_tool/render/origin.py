"""`.feedstock-tool/`: where a feedstock came from, and the converter's untouched output."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from feedstock_tool.convert.inputs.base import Input, Options
from feedstock_tool.convert.inputs.spec import SpecFile
from feedstock_tool.convert.package import Layout
from feedstock_tool.diagnostics import Location, ToolError, UsageError, shown
from feedstock_tool.files import digest_of, read_text
from feedstock_tool.render.merge import Files, recipe_in
from feedstock_tool.render.recipe_merge import in_source
from feedstock_tool.settings import AXES, Matrix, checked_axis, checked_maintainers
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


def origin_text(spec: Input, folder: Path, root: Path, choices: Choices, pname: str | None) -> str:
    kind, source = spec.origin(folder, root)
    options = choices.options
    record = {
        "format": FORMAT,
        kind: source | ({"pname": pname} if pname else {}),
        "options": {
            **{axis: values for axis, values in vars(options.matrix).items() if values},
            "layout": options.layout,
            "maintainers": choices.maintainers,
            **({"recipe-format": "v1"} if choices.recipe_format == "v1" else {}),
            **({"for": CONDA_FORGE} if choices.audience == CONDA_FORGE else {}),
            "set": dict(sorted(options.given.items())),
        },
    }
    return json.dumps(record, indent=2) + "\n"


def origin_in_v1(folder: Path) -> str:
    """The text of a feedstock's origin file, with recipe.yaml as its stored format."""
    stored_choices(folder)  # refuses a damaged file
    record = json.loads(read_text(folder / ORIGIN))
    given = record["options"].pop("set")
    record["options"] |= {"recipe-format": "v1", "set": given}
    return json.dumps(record, indent=2) + "\n"


def feedstock_of(output: Path, pname: str) -> Path | None:
    """The feedstock that a spec of this name was rendered into, which may have its project's name instead."""
    if (output / pname / ORIGIN).exists():
        return output / pname
    for path in sorted(output.glob(f"*/{ORIGIN}")):
        if f'"pname": {json.dumps(pname)}'.encode() in path.read_bytes():
            return path.parent.parent
    return None


def check_same_origin(folder: Path, given: Input) -> None:
    """Inputs of different kinds give unlike recipes, so none takes over another's feedstock."""
    project, kind = project_of(folder), given.origin(folder, folder).kind
    record = json.loads(read_text(folder / ORIGIN)) if (folder / ORIGIN).exists() else {kind: {}}
    if kind not in record or project not in (None, given.project):
        earlier = (
            f"{PREFIX}{project}" if project else "a project's own tree" if "tree" in record else "a spec"
        )
        message = f"{shown(folder)} was rendered from {earlier}, and not from {shown(given.path)}"
        raise ToolError(message, Location(folder / ORIGIN), "move it away, or choose another folder with -o")


def has_another_version(folder: Path, given: Input) -> bool:
    """Whether a tree's own files or tags give another version than at the last render."""
    kind, fields = given.origin(folder, folder)
    return bool(json.loads(read_text(folder / ORIGIN))[kind].get("version") != fields.get("version"))


def project_of(folder: Path) -> str | None:
    """The project on the index that a feedstock came from."""
    with suppress(OSError, ValueError, KeyError, TypeError):  # rendering it reports a damaged origin
        return str(json.loads((folder / ORIGIN).read_bytes())["project"]["name"])
    return None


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
    with suppress(OSError, ValueError, KeyError, TypeError):  # rendering the spec reports a damaged origin
        recorded = json.loads((folder / ORIGIN).read_bytes())["spec"]
        spec = Path(os.path.relpath(folder.resolve() / recorded["path"]))
        has_changed = spec.is_file() and recorded["sha256"] not in (SpecFile(spec).digest(), digest_of(spec))
        return RecordedSpec(recorded["path"], spec, has_changed)
    return None


def stored_choices(folder: Path) -> Choices:
    path = folder / ORIGIN
    if not path.exists():
        return Choices(Options())
    text = read_text(path)
    try:
        record = json.loads(text)
        if record["format"] > FORMAT:
            raise ToolError(
                "a newer feedstock-tool wrote this feedstock", Location(path), "upgrade feedstock-tool"
            )
        stored = record["options"]
        matrix = Matrix.of({axis: checked_axis(axis, stored.get(axis, ())) for axis in AXES})
        given = {name: str(value) for name, value in stored["set"].items()}
        layout = Layout(stored["layout"]) if stored["layout"] else None
        return Choices(
            Options(matrix, layout, given),
            checked_maintainers(stored["maintainers"]),
            str(stored.get("recipe-format", "")),
            str(stored.get("for", "")),
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        location = Location.of_line(path, text, getattr(error, "lineno", 1))
        raise ToolError("the feedstock's origin file is damaged", location, "restore it from git") from None


def untouched_files(folder: Path) -> dict[str, bytes]:
    base = folder / UNTOUCHED
    return {
        path.relative_to(base).as_posix(): path.read_bytes() for path in base.rglob("*") if path.is_file()
    }
