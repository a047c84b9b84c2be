"""A job's sources: downloaded once for all jobs, or given with `--source`."""

import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from filelock import FileLock

from feedstock_tool.diagnostics import ToolError, UsageError, did_you_mean, shown
from feedstock_tool.files import digest_of
from feedstock_tool.recipe.model import Job
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.downloads import Downloader, Unavailable, mirrored
from feedstock_tool.upstream.index import download, pypi_file


def source_cache() -> Path:
    return cache_folder("sources") / "src_cache"


def source_names(job: Job) -> dict[str, int]:
    """The first source goes by the feedstock's name and its packages', and any source by its folder."""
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
    for name, path in given.items():
        if name not in known:
            help = did_you_mean(name, known, f"the sources are: {', '.join(sorted(known)) or 'none'}")
            raise UsageError(f"--source {name}: no job has a source of that name", help=help)
        if not path.exists():
            raise UsageError(f"--source {name}: {shown(path)} does not exist", help="check the path")


def given_for(job: Job, given: Mapping[str, Path]) -> dict[int, Path]:
    """By the source's place in the recipe."""
    return {number: given[name].absolute() for name, number in source_names(job).items() if name in given}


def prefetch(
    job: Job, cache: Path, mirrors: Mapping[str, str] | None = None, given: Iterable[int] = ()
) -> dict[int, Path]:
    """Each source that has an address and a sha256, under the name by which conda-build looks for it."""
    found = {}
    for number, source in enumerate(job.sources):
        sha256, urls = (
            source["sha256"].text.lower(),
            [url for url in source["url"].texts if url.startswith("http")],
        )
        if number in given or not urls or not re.fullmatch(r"[0-9a-f]{64}", sha256):
            continue
        name = Path(source["fn"].text or urls[0]).name
        target = found[number] = cache / re.sub(r"(\.(?:tar\.)?[^.]+)?$", rf"_{sha256[:10]}\1", name, count=1)
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(cache_folder("locks") / sha256):
                if not target.exists():
                    _fetch(urls, sha256, target, mirrors or {})
        except ToolError as error:
            error.location = source["sha256"].location
            raise
    return found


def _fetch(urls: list[str], sha256: str, target: Path, mirrors: Mapping[str, str]) -> None:
    """Mirrors of PyPI serve the index, but not the `/packages/source/…` addresses that recipes hold."""
    if on_index := next(filter(None, map(pypi_file, urls)), None):
        download(*on_index, sha256, target)
    unchecked = target.with_name(f".{target.name}.unchecked")
    for url in () if target.exists() else urls:
        try:
            Downloader().save(mirrored(url, mirrors), unchecked)
        except Unavailable:
            if url == urls[-1]:
                raise
            continue
        if (found := digest_of(unchecked)) != sha256:
            unchecked.unlink()
            help = "check that the version and the hash belong together"
            raise ToolError(f"the download has the sha256 {found}, not the recipe's", help=help)
        unchecked.replace(target)
        return


def replaced_sources(job: Job, local: Mapping[int, Path], is_given: Iterable[int]) -> list[dict[str, object]]:
    """The job's sources in its recipe's own keys, with local files and trees in place of some."""
    is_v1 = job.feedstock.is_v1
    sources = []
    for number, source in enumerate(s for s in job.native["source"].items if s.mapping):
        entry: dict[str, object] = {
            key: node.texts if isinstance(node.value, list) else node.text
            for key, node in source.mapping.items()
            if node
        }
        entry |= {key: value == "true" for key, value in entry.items() if value in ("true", "false")}
        if number in is_given:
            path = local[number]
            entry = {
                key: value for key, value in entry.items() if key in ("patches", "folder", "target_directory")
            }
            entry |= (
                {"path": str(path)} if path.is_dir() else {"url": path.as_uri(), "sha256": digest_of(path)}
            )
        elif number in local and is_v1:
            entry["url"] = [local[number].as_uri(), *source["url"].texts]
        elif source["path"]:
            entry["path"] = str((job.feedstock.recipe_folder / source["path"].text).resolve())
        sources.append(entry)
    return sources


def unpack_main(job: Job, local: Mapping[int, Path], mirrors: Mapping[str, str], target: Path) -> None:
    """The first source, with its patches."""
    source, folder = job.sources[0], job.feedstock.recipe_folder.absolute()
    path = local.get(0) or (folder / source["path"].text if source["path"] else None)
    commands: list[list[object]] = []
    if path is None:
        target.mkdir()
        address, revision = mirrored(source["git_url"].text, mirrors), source["git_rev"].text or "HEAD"
        commands = [
            ["git", "init", "-q"],
            ["git", "fetch", "-q", "--depth=1", "--", address, revision],
            ["git", "checkout", "-q", "FETCH_HEAD"],
        ]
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
    for command in (*commands, *(["patch", "-sp1", "-i", folder / name] for name in source["patches"].texts)):
        process = subprocess.run(
            list(map(str, command)), cwd=target, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if process.returncode:
            raise ToolError(f"cannot set the source up: {(process.stderr or process.stdout).strip()}")
