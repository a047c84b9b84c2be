"""Fetchers as conda sources, and the spec's patches."""

import re
from collections.abc import Callable
from pathlib import Path

from feedstock_tool.convert import hashes
from feedstock_tool.convert.package import Hole, Patch, Requirement, Slot, Source, Text
from feedstock_tool.convert.reading import Reader
from feedstock_tool.convert.requirements import require_packages_in
from feedstock_tool.convert.standins.values import Fetched, Recorded
from feedstock_tool.convert.texts import as_template
from feedstock_tool.diagnostics import Location
from feedstock_tool.files import is_within
from feedstock_tool.nix.operators import interpolated, to_string
from feedstock_tool.nix.source import NixError, Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import (
    Attrs,
    Foreign,
    Value,
    as_attrs,
    as_list,
    as_text,
    force,
    position_of,
    required,
)

SECOND_SOURCES = "_sources"
_FORGES = {
    "fetchFromGitHub": "github.com",
    "fetchFromGitLab": "gitlab.com",
    "fetchFromBitbucket": "bitbucket.org",
    "fetchFromCodeberg": "codeberg.org",
    "fetchFromGitea": "",
}
_ARCHIVE = re.compile(r"\.(tar|tgz|tbz2|txz|zip|whl|tar\.\w+)$")
_MANYLINUX = re.compile(r"manylinux_(\d+)_(\d+)_")
_WRITE_IT = "write the source here"


def read_source(reader: Reader) -> None:
    with reader.attempt(Slot.SOURCE, "src"):
        value = reader.main_source = reader.take("src")
        here = reader.where("src")
        if isinstance(value, Fetched):
            _add(reader, Slot.SOURCE, value, "", here)
        elif isinstance(value, Path):
            if not value.exists():
                raise Unknowable(f"{value.name} is not beside the spec", help="put it there and render again")
            _check_within(reader, value, here)
            reader.add(Slot.SOURCE, Source(path=value))
        elif isinstance(value, Foreign):
            raise value.refusal("the source")
        else:
            raise Unknowable("the spec gives no source that conda can fetch", help=_WRITE_IT)


def second_source(reader: Reader, fetched: Fetched, location: Location) -> str:
    """Adds a fetched tree or file to the sources, and gives its path in the work folder."""
    if fetched not in reader.source_folders:
        url = "" if "repo" in fetched.attrs or "pname" in fetched.attrs else _address(fetched.attrs).text
        label = as_text(fetched.attrs.get("repo") or fetched.attrs.get("pname") or Str.of(url)).rstrip("/")
        name = re.sub(r"[^\w-]+", "-", label.rpartition("/")[2].removesuffix(".git")).strip("-") or "source"
        taken = {path.split("/")[1] for path in reader.source_folders.values()}
        name = next(n for n in (name, *(f"{name}-{i}" for i in range(2, len(taken) + 2))) if n not in taken)
        folder = f"{SECOND_SOURCES}/{name}"
        if fetched.function == "fetchPypi" or (fetched.function == "fetchurl" and _ARCHIVE.search(url)):
            raise Unknowable("it uses a downloaded archive, which conda would unpack", help=_WRITE_IT)
        _add(reader, Slot.MORE_SOURCES, fetched, folder, location)
        is_file = fetched.function == "fetchurl"
        reader.source_folders[fetched] = f"{folder}/{url.rpartition('/')[2]}" if is_file else folder
    return reader.source_folders[fetched]


def _add(reader: Reader, slot: Slot, fetched: Fetched, folder: str, location: Location) -> None:
    attrs = fetched.attrs

    def text(string: Str) -> Text:
        template = as_template(string, reader.version)
        return template if folder else _following(template, reader.version.text)

    for hook in ("postFetch", "sparseCheckout", "rootDir", "stripRoot"):
        if force(attrs.get(hook)) not in (None, True, []):
            message = f"the fetcher's `{hook}` changes the tree, and conda fetches it as it is"
            reader.leave_open(slot, message, "make the same change in build.sh, if it is needed", location)
    if fetched.function in _FORGES or fetched.function in ("fetchgit", "fetchGit"):
        revision = interpolated(attrs["tag"] if force(attrs.get("tag")) else required(attrs, "rev"))
        if revision.text.startswith("refs/tags/"):
            revision = Str.join([Str(revision.pieces[:1]).slice(len("refs/tags/")), Str(revision.pieces[1:])])
        reader.add(slot, Source(git_url=_repository(fetched), git_rev=text(revision), folder=folder))
        return
    if fetched.function == "fetchPypi":
        url = _pypi_url(attrs, text)
    elif fetched.function in ("fetchurl", "fetchzip"):
        url = _unmirrored(text(_address(attrs)))
    else:
        raise Unknowable(f"conda has nothing like `{fetched.function}`", help=_WRITE_IT)
    checksum = None
    if fetched.function == "fetchzip":
        message = "the spec's hash is of the unpacked tree, so the archive's own sha256 is unknown"
        reader.leave_open(slot, message, "download the archive, and add its `sha256`", location)
    elif (checksum := _checksum(attrs)) is None:
        reader.leave_open(slot, "the spec gives no real hash", "add the file's `sha256`", location)
    if checksum and Hole("version") in url and reader.version_owner and not folder:
        advice = f"the hashes fit one version of {reader.version_owner.attribute}; check that it is this one"
        reader.note("warning", "src", advice, location)
    reader.add(slot, Source(url=url, checksum=checksum, folder=folder))
    if isinstance(url[-1], str) and (glibc := _MANYLINUX.search(url[-1])):
        reader.add(Slot.RUN, Requirement("__glibc", (f">={glibc[1]}.{glibc[2]}",)))


def _following(template: Text, version: str) -> Text:
    """Where the main source spells the version out, it still has to follow the recipe's."""
    if Hole("version") in template or "." not in version:
        return template
    spelled = re.compile(rf"(?<![\d.])({re.escape(version)})(?!\.?\d)")
    parts = (
        piece for part in template for piece in (spelled.split(part) if isinstance(part, str) else [part])
    )
    return tuple(Hole("version") if part == version else part for part in parts if part)


def _repository(fetched: Fetched) -> str:
    attrs = fetched.attrs
    if fetched.function not in _FORGES:
        return as_text(required(attrs, "url"))
    host = attrs.get("domain") or attrs.get("githubBase") or Str.of(_FORGES[fetched.function])
    parts = (host, attrs.get("group"), required(attrs, "owner"), required(attrs, "repo"))
    return "https://" + "/".join(as_text(part) for part in parts if force(part)) + ".git"


def _address(attrs: Attrs) -> Str:
    urls = as_list(attrs["urls"]) if "urls" in attrs else []
    return interpolated(urls[0] if urls else required(attrs, "url"))


def _unmirrored(url: Text) -> Text:
    if not url or not isinstance(url[0], str) or not url[0].startswith("mirror://"):
        return url or ("",)
    if not url[0].startswith("mirror://pypi/"):
        raise Unknowable("the address is one of nixpkgs' `mirror://` lists", help=_WRITE_IT)
    return (Hole("pypi"), "/packages/source/" + url[0].removeprefix("mirror://pypi/"), *url[1:])


def _pypi_url(attrs: Attrs, text: Callable[[Str], Text]) -> Text:
    def option(name: str, default: str) -> str:
        return as_text(attrs[name]) if name in attrs else default

    name, version = as_text(required(attrs, "pname")), text(to_string(required(attrs, "version")))
    if option("format", "") == "wheel":
        kind = option("dist", "py2.py3")
        ending = f"-{option('python', 'py2.py3')}-{option('abi', 'none')}-{option('platform', 'any')}.whl"
    else:
        kind, ending = "source", "." + option("extension", "tar.gz")
    return (Hole("pypi"), f"/packages/{kind}/{name[:1]}/{name}/{name}-", *version, ending)


def _checksum(attrs: Attrs) -> tuple[str, str] | None:
    name = next((name for name in ("hash", "sha256", "sha512", "sha1") if name in attrs), None)
    if name is None or not as_text(attrs[name]):
        return None
    checksum = hashes.to_hex(as_text(attrs[name]), name)
    if checksum is None:
        help = "give it as sha256-<base64>, in hex, or in Nix's base32"
        raise NixError("this is not a valid hash", position_of(attrs[name]), help)
    return checksum if checksum[1].strip("0") else None


def _check_within(reader: Reader, path: Path, location: Location) -> None:
    if not is_within(path, reader.root):
        error = NixError(f"{path} is outside the spec's tree", help="move it beside the spec")
        error.location = location
        raise error


def read_patches(reader: Reader) -> None:
    for patch, location in reader.entries("patches", Slot.PATCHES):
        with reader.attempt(Slot.PATCHES, "patches", location):
            _read_patch(reader, patch, location)


def _read_patch(reader: Reader, patch: Value, location: Location) -> None:
    if isinstance(patch, Path) and patch.is_file():
        _check_within(reader, patch, location)
        reader.add(Slot.PATCHES, Patch(patch))
    elif isinstance(patch, Path):
        help = "put it there and render again, or add it to recipe/ and list it under `patches`"
        reader.leave_open(Slot.PATCHES, f"the patch {patch.name} is not beside the spec", help, location)
    elif isinstance(patch, Fetched):
        message = f"the patch {_address(patch.attrs).known} has to be downloaded"
        reader.leave_open(Slot.PATCHES, message, "save it in recipe/, and list it under `patches`", location)
    elif isinstance(patch, Recorded) and patch.function == "replaceVars":
        name = interpolated(required(patch.attrs, "src")).text.rpartition("/")[2]
        values = {key: to_string(value) for key, value in as_attrs(patch.attrs["replacements"]).items()}
        plain = [key for key, value in values.items() if not any(p.meaning for p in value.pieces)]
        needed = require_packages_in(reader, Str.join(values.values()), location)
        if plain:
            message = f"the patch {name} is a template, and `@{plain[0]}@` is not a path in Nix's store"
            reader.leave_open(
                Slot.PATCHES, message, "fill it in, and keep the parts that conda needs", location
            )
        else:
            reader.note(
                "dropped", f"the patch {name}", f"it writes Nix's paths into the source{needed}", location
            )
    else:
        raise Unknowable("this patch is made while Nix builds", help="save it in recipe/, and list it here")
