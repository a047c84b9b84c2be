"""A spec's patches: files beside it, downloads, and templates."""

import hashlib
import re
from pathlib import Path

from feedstock_tool.convert.facts import Download, PatchDownload
from feedstock_tool.convert.package import Item, Patch, Slot
from feedstock_tool.convert.spec.diffs import Selection, normalised, selected
from feedstock_tool.convert.spec.fetchers import address, checksum_of
from feedstock_tool.convert.spec.inputs import require_packages_in
from feedstock_tool.convert.spec.reader import Reader, Result, Spec
from feedstock_tool.convert.spec.standins.values import Fetched, Recorded, Stored
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.nix.operators import interpolated, to_string
from feedstock_tool.nix.source import Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import Attrs, Value, as_attrs, as_int, as_list, as_text, force, required

_BY_HAND = "save it in recipe/, and list it under `patches`"


def read_patches(spec: Spec, source_root: str) -> Result:
    reader = Reader(spec)
    _read_list(reader)
    if source_root:
        with reader.attempt(Slot.PATCHES, "patches"):
            flags = [as_text(flag) for flag, _ in reader.words("patchFlags", Slot.PATCHES)]
            level = next((int(flag[2]) for flag in flags if re.fullmatch(r"-p\d", flag)), 1)
            _move(reader.items.get(Slot.PATCHES, []), source_root, level)
    if "prePatch" in spec.attrs and reader.so_far(Slot.PATCHES):
        reader.note("warning", "prePatch", "conda applies the patches before it", spec.where("prePatch"))
    return reader.result()


def _read_list(reader: Reader) -> None:
    is_off = reader.flag("dontPatch")
    if (is_off or "patchPhase" in reader.attrs) and reader.take("patches"):
        reason = "the spec sets `dontPatch`" if is_off else "the spec's `patchPhase` takes their place"
        reader.note("dropped", "patches", reason, reader.where("patches"))
        return
    for flag, location in reader.words("patchFlags", Slot.PATCHES):
        if re.fullmatch(r"-p\d|--binary", as_text(flag)):
            reader.note("dropped", f"patchFlags {as_text(flag)}", "the build tool works it out", location)
        else:
            reader.leave_open(
                Slot.PATCHES, f"conda cannot patch with {as_text(flag)}", "mend the patches", location
            )
    for patch, location in reader.entries("patches", Slot.PATCHES):
        with reader.attempt(Slot.PATCHES, "patches", location):
            _read_patch(reader, patch, location)


def _move(items: list[Item], folder: str, level: int) -> None:
    """Prefixes the patches' paths with `folder`: Nix patches in `sourceRoot`, and conda at the top."""
    for index, item in enumerate(items):
        if isinstance(item, Patch):
            text = _selected(
                item.content.decode("utf-8", "surrogateescape"), Selection(strip=level, prefix=f"{folder}/")
            )
            items[index] = _patch(item.name, text)


def _read_patch(reader: Reader, patch: Value, location: Location) -> None:
    if isinstance(patch, Path) and patch.suffix in (".bz2", ".gz", ".lzma", ".xz"):
        raise Unknowable(f"{patch.name} is compressed", help=f"unpack it, {_BY_HAND}")
    if isinstance(patch, Path):
        if (content := _beside(reader, patch, location)) is not None:
            reader.add(Slot.PATCHES, Patch(patch.name, content))
    elif isinstance(patch, Fetched):
        _read_download(reader, patch, location)
    elif isinstance(patch, Recorded) and patch.function == "replaceVars":
        _read_template(reader, patch.attrs, location)
    else:
        raise Unknowable("this patch is made while Nix builds", help=_BY_HAND)


def _beside(reader: Reader, path: Path, location: Location) -> bytes | None:
    reader.spec.check_within(path, location)
    if path.is_file():
        return path.read_bytes()
    help = "put it there and render again, or add it to recipe/ and list it under `patches`"
    reader.leave_open(Slot.PATCHES, f"the patch {path.name} is not beside the spec", help, location)
    return None


def _patch(name: str, text: str) -> Patch:
    return Patch(name, text.encode("utf-8", "surrogateescape"))


def _selected(text: str, selection: Selection) -> str:
    try:
        return selected(text, selection)
    except ToolError as error:
        raise Unknowable(error.message, help=_BY_HAND) from None


def _read_download(reader: Reader, fetched: Fetched, location: Location) -> None:
    attrs = fetched.attrs
    url = address(attrs).known
    if option := next((name for name in ("postFetch", "decode", "hunks") if name in attrs), None):
        raise Unknowable(f"the patch {url} is changed by `{option}`", help=_BY_HAND)
    wanted = PatchDownload(Download(url, checksum_of(attrs)), fetched.function != "fetchurl")
    reader.questions.append(wanted)
    if (text := reader.spec.facts.patches.get(wanted.key)) is None:
        problem = reader.spec.facts.wrong.get(wanted.key)
        message = f"the patch {url}: {problem}" if problem else f"the patch {url} has to be downloaded"
        reader.leave_open(Slot.PATCHES, message, _BY_HAND, location)
        return
    text = _selected(text, _selection(attrs))
    label = (
        as_text(attrs["name"]) if "name" in attrs else url.partition("?")[0].rstrip("/").rpartition("/")[2]
    )
    stem = re.sub(r"[^\w.+-]+", "-", re.sub(r"\.(patch|diff)$", "", label), flags=re.ASCII).strip(".-")
    reader.add(Slot.PATCHES, patch := _patch(f"{stem[:60] or 'upstream'}.patch", text))
    algorithm, digest = wanted.file.checksum or ("sha256", "")
    found = hashlib.new(algorithm, normalised(text).encode("utf-8", "surrogateescape")).hexdigest()
    if not digest or (wanted.is_normalised and found != digest):
        reader.note(
            "warning",
            f"patches/{patch.name}",
            "the spec's hash does not confirm this download; read it",
            location,
        )


def _selection(attrs: Attrs) -> Selection:
    def patterns(name: str) -> tuple[str, ...]:
        return tuple(map(as_text, as_list(attrs.get(name, []))))

    relative, prefix = (force(attrs.get(name)) for name in ("relative", "extraPrefix"))
    return Selection(
        relative=as_text(relative).strip("/") if relative else "",
        strip=as_int(attrs.get("stripLen", 0)),
        prefix=as_text(prefix) if prefix else None,
        includes=patterns("includes"),
        excludes=patterns("excludes"),
        revert=force(attrs.get("revert")) is True,
    )


def _read_template(reader: Reader, attrs: Attrs, location: Location) -> None:
    file = force(required(attrs, "src"))
    name = interpolated(file).text.rpartition("/")[2]
    given = as_attrs(attrs["replacements"])
    values = {key: to_string(value) for key, value in given.items() if force(value) is not None}
    paths = [key for key, value in values.items() if any(piece.meaning for piece in value.pieces)]
    is_plain = not any(isinstance(p.meaning, Stored) for value in values.values() for p in value.pieces)
    needed = require_packages_in(reader, Str.join(values.values()), location)
    if values and len(paths) == len(values) and not (is_plain and "version" in values):
        reader.note(
            "dropped", f"the patch {name}", f"it writes Nix's paths into the source{needed}", location
        )
    elif is_plain and isinstance(file, Path):
        if (content := _beside(reader, file, location)) is not None:
            for key, value in values.items():
                content = content.replace(f"@{key}@".encode(), value.known.encode())
            reader.add(Slot.PATCHES, Patch(name, content))
            reader.note(
                "warning", f"patches/{name}", "it was filled in, and will not follow a new version", location
            )
    else:
        plain = next((key for key in values if key not in paths), "…")
        message = f"the patch {name} is a template, and `@{plain}@` is not a path in Nix's store"
        reader.leave_open(Slot.PATCHES, message, "fill it in, and keep the parts that conda needs", location)
