"""A job's sources: downloaded once for all jobs, or given with `--source`."""

import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from feedstock_tool.diagnostics import ToolError, UsageError, did_you_mean
from feedstock_tool.files import digest_of
from feedstock_tool.recipe.model import SOURCE_KIND, Job
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.downloads import mirrored
from feedstock_tool.upstream.fetcher import Fetcher
from feedstock_tool.upstream.git_remotes import fetch_revision, run_git
from feedstock_tool.yaml_nodes import Node

_ENDING = re.compile(r"(\.(?:tar\.)?[^.]+)?$")
_PLACING_KEYS = ("patches", "folder", "target_directory", "no_hoist")


def source_cache() -> Path:
    return cache_folder("sources") / "src_cache"


def source_names(job: Job) -> dict[str, int]:
    """Maps each name that `--source` accepts to the index of a job's source.

    The first source goes by the names of the feedstock and its packages, and any source by its folder.
    """
    names = dict.fromkeys(
        [job.feedstock.name, *(output.name for output in job.outputs)] if job.sources else (), 0
    )
    folders = {
        source["folder"].text.strip("/"): number
        for number, source in enumerate(job.sources)
        if source["folder"]
    }
    return {folder.rpartition("/")[2]: number for folder, number in folders.items()} | folders | names


def check_given(jobs: Iterable[Job], given: Mapping[str, Path]) -> None:
    known = {name for job in jobs for name in source_names(job)}
    for name in given:
        if name not in known:
            help = did_you_mean(name, known, f"the sources are: {', '.join(sorted(known)) or 'none'}")
            raise UsageError(f"--source {name}: no job has a source of that name", help=help)


def given_for(job: Job, given: Mapping[str, Path]) -> dict[int, Path]:
    """The paths that `--source` gave for a job, by the index of the source that each replaces."""
    return {number: given[name].absolute() for name, number in source_names(job).items() if name in given}


def replacements(job: Job, given: Mapping[int, Path]) -> dict[int, Path]:
    """What `--source` gave for a job, apart from copies of the very archives that its recipe names."""

    def is_own(source: Node, path: Path) -> bool:
        algorithm = next((name for name in ("sha256", "sha512", "sha1", "md5") if source[name]), "")
        return (
            bool(algorithm)
            and path.is_file()
            and digest_of(path, algorithm) == source[algorithm].text.lower()
        )

    return {number: path for number, path in given.items() if not is_own(job.sources[number], path)}


def prefetch(
    job: Job, cache: Path, mirrors: Mapping[str, str] | None = None, given: Iterable[int] = ()
) -> dict[int, Path]:
    """Downloads each source that has a URL and a sha256. Returns the paths, by the source's index.

    A file's name in the cache holds the start of its sha256.
    """
    found, fetcher = {}, Fetcher(mirrors or {})
    for number, source in enumerate(job.sources):
        sha256 = source["sha256"].text.lower()
        urls = [url for url in source["url"].texts if url.startswith("http")]
        if number in given or not urls or not re.fullmatch(r"[0-9a-f]{64}", sha256):
            continue
        target = found[number] = cache / with_hash(Path(source["fn"].text or urls[0]).name, sha256)
        try:
            cache.mkdir(parents=True, exist_ok=True)
            if not target.exists():
                _place(fetcher.checked_file(urls, sha256), target)
        except ToolError as error:
            error.location = source["sha256"].location
            raise
    return found


def with_hash(name: str, digest: str) -> str:
    return _ENDING.sub(lambda ending: f"_{digest[:10]}{ending[0]}", name, count=1)


def _place(download: Path, target: Path) -> None:
    """Hard-links a download under the name that the build tools want. Both paths lie in the cache."""
    with suppress(FileExistsError):  # another job was faster
        target.hardlink_to(download)


def are_all_at_the_top(job: Job) -> bool:
    """Whether no output has sources of its own."""
    return len(job.sources) == len(job.native["source"].items)


def replaced_sources(
    job: Job, local: Mapping[int, Path], given: Mapping[int, Path]
) -> list[dict[str, object]]:
    """The job's sources in its recipe's own keys. `local` were fetched, and `given` replace theirs."""
    sources = []
    for number, source in enumerate(s for s in job.native["source"].items if s.mapping):
        entry = {key: _value(node) for key, node in source.mapping.items() if node}
        is_checkout = number in local and local[number].is_dir()
        if path := local[number] if is_checkout else given.get(number):
            entry = {key: entry[key] for key in _PLACING_KEYS if key in entry}
            entry |= (
                {"path": str(path)} if path.is_dir() else {"url": path.as_uri(), "sha256": digest_of(path)}
            )
            is_own_copy = number == 0 and path.is_dir() and job.document["extra"][SOURCE_KIND]
            if job.feedstock.is_v1 and (is_checkout or is_own_copy):
                # It holds only the files that count, and git may track ignored ones.
                entry["use_gitignore"] = False
        elif number in local:
            # rattler-build names the file for the address as it is written, and pip reads a wheel's name.
            entry["url"] = [local[number].as_uri().replace("%2B", "+"), *source["url"].texts]
        elif source["path"]:
            entry["path"] = str((job.feedstock.recipe_folder / source["path"].text).resolve())
        sources.append(entry)
    return sources


def _value(node: Node) -> object:
    return (
        node.texts
        if isinstance(node.value, list)
        else {"true": True, "false": False}.get(node.text, node.text)
    )


def unpack_main(job: Job, local: Mapping[int, Path], mirrors: Mapping[str, str], target: Path) -> None:
    """Unpacks a job's first source into `target`, and applies its patches."""
    source, folder = job.sources[0], job.feedstock.recipe_folder.absolute()
    path = local.get(0) or (folder / source["path"].text if source["path"] else None)
    if path is None:
        target.mkdir()
        address, revision = mirrored(source["git_url"].text, mirrors), source["git_rev"].text or "HEAD"
        fetch_revision(address, revision, target)
        run_git(target, f"check out {revision}", "checkout", "--quiet", "FETCH_HEAD")
    elif path.is_dir():
        shutil.copytree(path, target, symlinks=True)
    else:
        unpacked = target.with_name("unpacked")
        if path.suffix in (".zip", ".whl"):
            shutil.unpack_archive(path, unpacked, "zip")
        else:
            shutil.unpack_archive(path, unpacked, "tar", filter="data")
        first, *others = unpacked.iterdir()
        (unpacked if others or first.is_file() else first).rename(target)
    for name in source["patches"].texts:
        command = ["patch", "-sp1", "-i", str(folder / name)]
        process = subprocess.run(
            command, cwd=target, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if process.returncode:
            raise ToolError(f"cannot set the source up: {(process.stderr or process.stdout).strip()}")
