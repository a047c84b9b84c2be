"""Fetchers as conda sources."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from feedstock_tool.convert.facts import REPOSITORY, Download, Release
from feedstock_tool.convert.package import Computed, Requirement, Slot, Source, Text
from feedstock_tool.convert.spec.fetchers import (
    address,
    archive_address,
    checksum_of,
    is_git,
    repository,
    revision,
)
from feedstock_tool.convert.spec.reader import Reader, Result, Spec
from feedstock_tool.convert.spec.standins.values import Fetched
from feedstock_tool.convert.spec.texts import as_template, following
from feedstock_tool.diagnostics import Location
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.source import Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import Attrs, Foreign, Value, as_text, force, required
from feedstock_tool.shell.parser import parsed
from feedstock_tool.upstream.index import pypi_file
from feedstock_tool.versions import is_same

SECOND_SOURCES = "_sources"
_ARCHIVE = re.compile(r"\.(tar|tgz|tbz2|txz|zip|whl|tar\.\w+)$")
_MANYLINUX = re.compile(r"manylinux_(\d+)_(\d+)_")
_CHANGES_TREE = ("postFetch", "extraPostFetch", "sparseCheckout", "rootDir")
_AFTER_FETCHING = ("sed", "substituteInPlace", "rm")
_NEEDS_GIT = (
    "fetchSubmodules",
    "leaveDotGit",
    "deepClone",
    "fetchLFS",
    "fetchTags",
    "forceFetchGit",
    "private",
)
_WRITE_IT = "write the source here"
_CHECK_IT = "find out which is right; do not build until you know"


@dataclass(frozen=True)
class MainSourceResult:
    result: Result
    value: Value
    place: Download | Path | None  # from which its files can be read
    wheel: str  # the end of a wheel's name, which holds its tags
    format: str


def read_source(spec: Spec) -> MainSourceResult:
    reader = Reader(spec)
    value: Value = None
    place: Download | Path | None = None
    with reader.attempt(Slot.SOURCE, "src"):
        value, here = reader.take("src"), reader.where("src")
        if isinstance(value, Fetched):
            place = _add(reader, Slot.SOURCE, value, "", here)
        elif isinstance(value, Path):
            spec.check_within(value, here)
            if not value.exists():
                raise Unknowable(f"{value.name} is not beside the spec", help="put it there and render again")
            reader.add(Slot.SOURCE, Source(path=value))
            place = value
        elif isinstance(value, Foreign):
            raise value.refusal("the source")
        else:
            raise Unknowable("the spec gives no source that conda can fetch", help=_WRITE_IT)
    ends = (item.url[-1] for item in reader.so_far(Slot.SOURCE) if isinstance(item, Source) and item.url)
    wheel = next((end for end in ends if isinstance(end, str) and end.endswith(".whl")), "")
    format = _format(reader)
    with suppress(Unknowable):  # the address is unknown while the version is, but the kind of file is not
        if isinstance(value, Fetched) and to_string(value.attrs.get("format")).text == "wheel":
            format = "wheel"
    return MainSourceResult(reader.result(), value, place, wheel, "wheel" if wheel else format)


def _format(reader: Reader) -> str:
    """nixpkgs' `format`, which newer specs give as `pyproject`."""
    named, is_pyproject = reader.text("format"), reader.take("pyproject")
    if named in ("wheel", "other"):
        return named
    if is_pyproject is False:
        return "other"
    return "setuptools" if not is_pyproject and named in ("", "setuptools") else "pyproject"


def second_source(reader: Reader, fetched: Fetched, location: Location) -> str:
    """Adds a fetched tree or file to the sources, and gives its path in the work folder."""
    if fetched not in reader.source_folders:
        url = "" if "repo" in fetched.attrs or "pname" in fetched.attrs else address(fetched.attrs).text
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


def _add(reader: Reader, slot: Slot, fetched: Fetched, folder: str, location: Location) -> Download | None:
    """Adds a fetcher's source to the recipe. Returns the download that holds its files, if there is one."""

    def text(string: Str) -> Text:
        template = as_template(string, reader.spec.version)
        return template if folder else following(template, reader.spec.version.text)

    changes = _tree_changes(fetched)
    for hook in changes:
        if hook == "postFetch" and slot is Slot.SOURCE and steps_after_fetching(fetched):
            continue
        message = f"the fetcher's `{hook}` changes the tree, and conda fetches it as it is"
        reader.leave_open(slot, message, "make the same change in build.sh, if it is needed", location)
    add = _add_repository if is_git(fetched) else _add_file
    source, download = add(reader, slot, fetched, text, location)
    if download and changes:
        download = replace(download, checksum=None)
    if download and (problem := reader.spec.facts.wrong.get(download.key)):
        reader.leave_open(slot, f"{download.url.rpartition('/')[2]}: {problem}", _CHECK_IT, location)
    reader.add(slot, replace(source, folder=folder))
    return download


def _tree_changes(fetched: Fetched) -> list[str]:
    return [name for name in _CHANGES_TREE if to_string(fetched.attrs.get(name)).text]


def steps_after_fetching(fetched: Fetched) -> Str | None:
    """`postFetch` rewritten to run in SRC_DIR, or None unless it only edits or removes files of `$out`."""
    string = to_string(fetched.attrs.get("postFetch"))
    statements = parsed(string.text)[1]
    commands = [command for statement in statements for command in statement.commands]
    variables = [variable for statement in statements for variable in statement.variables]
    is_simple = all(command.name in _AFTER_FETCHING for command in commands) and all(
        statement.understood and any(v.name == "out" for v in statement.variables) for statement in statements
    )
    if not statements or not is_simple or any(v.name != "out" or not v.is_whole for v in variables):
        return None
    edges = [
        0,
        *(edge for variable in variables for edge in (variable.start, variable.end)),
        len(string.text),
    ]
    return Str.join(map(string.cut, edges[::2], edges[1::2]), Str.of("${SRC_DIR}"))


def _real_sha256(reader: Reader, download: Download, location: Location) -> str | None:
    reader.questions.append(download)
    sha256 = reader.spec.facts.sha256.get(download.key)
    if sha256 and download.checksum is None:
        reader.note(
            "warning", "sha256", "it is that of the download; the spec has no hash to check it by", location
        )
    return sha256


def _add_repository(
    reader: Reader, slot: Slot, fetched: Fetched, text: Callable[[Str], Text], location: Location
) -> tuple[Source, Download | None]:
    """The source for a git repository, and the download of its archive if its forge offers one.

    The archive is preferred, being smaller and having a hash, but it lacks submodules.
    """
    name, is_tag = revision(fetched)
    source = Source(
        git_url=repository(fetched),
        git_rev=text(name),
        has_large_files=force(fetched.attrs.get("fetchLFS")) is True,
    )
    if (archive := archive_address(fetched, name, is_tag)) is None:
        return source, Download(f"{REPOSITORY}{source.git_url}@{name.text}")
    if _tree_changes(fetched) or any(force(fetched.attrs.get(option)) for option in _NEEDS_GIT):
        return source, Download(archive.known)
    download = Download(archive.known, checksum_of(fetched.attrs), of_tree=True)
    if sha256 := _real_sha256(reader, download, location):
        source = Source(url=text(archive), checksum=("sha256", sha256))
    return source, download


def _add_file(
    reader: Reader, slot: Slot, fetched: Fetched, text: Callable[[Str], Text], location: Location
) -> tuple[Source, Download | None]:
    attrs = fetched.attrs
    if fetched.function not in ("fetchPypi", "fetchurl", "fetchzip"):
        raise Unknowable(f"conda has nothing like `{fetched.function}`", help=_WRITE_IT)
    of_tree = fetched.function == "fetchzip"
    checksum = checksum_of(attrs)
    written = _pypi_path(attrs) if fetched.function == "fetchPypi" else address(attrs)
    if slot is Slot.SOURCE and checksum and not of_tree:
        _check_borrowed_version(reader, written.text, checksum, location)
    url = text(written)
    if written.text.startswith("/packages/"):
        url = (Computed("pypi"), *url)
    download = Download(written.known, checksum, of_tree, force(attrs.get("stripRoot")) is False)
    if of_tree or checksum is None or checksum[0] != "sha256":
        if sha256 := _real_sha256(reader, download, location):
            checksum = "sha256", sha256
        else:
            why = "the spec's hash is of the unpacked tree" if of_tree else "the spec gives no sha256"
            checksum = None
            message = f"{why}, so the file's own sha256 is unknown"
            reader.leave_open(slot, message, "render with a network, or add its `sha256`", location)
    if glibc := _MANYLINUX.search(written.text.rpartition("/")[2]):
        reader.add(Slot.RUN, Requirement("__glibc", (f">={glibc[1]}.{glibc[2]}",)))
    return Source(url=url or ("",), checksum=checksum), download


def _check_borrowed_version(reader: Reader, url: str, checksum: tuple[str, str], location: Location) -> None:
    """Checks a version that is taken from another package against the one that the spec's hash fits.

    The index knows which version that is.
    """
    if (owner := reader.spec.version_owner) is None:
        return
    reader.questions.append(
        Release(f"{owner.path}.version", on_index[0] if (on_index := pypi_file(url)) else "", checksum[1])
    )
    found = reader.spec.facts.versions.get(checksum[1])
    if problem := reader.spec.facts.wrong.get(checksum[1]):
        reader.leave_open(Slot.SOURCE, problem, _CHECK_IT, location)
    elif found and not is_same(found, version := reader.spec.conda_version):
        message = f"the spec's hash is that of version {found}, and not of {version}"
        reader.leave_open(Slot.SOURCE, message, f"render with --set {owner.path}.version={found}", location)
    elif not found and reader.spec.version.text:
        advice = f"the hashes fit one version of {owner.attribute}; check that it is this one"
        reader.note("warning", "src", advice, location)


def _pypi_path(attrs: Attrs) -> Str:
    def option(name: str, default: str) -> str:
        return as_text(attrs[name]) if name in attrs else default

    name = as_text(required(attrs, "pname"))
    if option("format", "") == "wheel":
        kind = option("dist", "py2.py3")
        ending = f"-{option('python', 'py2.py3')}-{option('abi', 'none')}-{option('platform', 'any')}.whl"
    else:
        kind, ending = "source", "." + option("extension", "tar.gz")
    start = Str.of(f"/packages/{kind}/{name[:1]}/{name}/{name}-")
    return Str.join([start, to_string(required(attrs, "version")), Str.of(ending)])
