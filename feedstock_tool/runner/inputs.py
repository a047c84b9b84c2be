"""A digest of all that a job's build can read, so that the job is built again exactly when that changes."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from feedstock_tool.cuda.toolkits import CAPABILITY_KEY, TOOLKIT_KEY
from feedstock_tool.files import digest_of
from feedstock_tool.recipe.model import Job
from feedstock_tool.recipe.selectors import SelectedText
from feedstock_tool.recipe.tags import jinja_tags, words_in
from feedstock_tool.recipe.variant_files import V1_VARIANT_FILE, VARIANT_FILE
from feedstock_tool.runner.named_files import files_named
from feedstock_tool.runner.own_trees import working_tree_of
from feedstock_tool.upstream.working_trees import WorkingTree

VARIANT_FILES = (VARIANT_FILE, V1_VARIANT_FILE)
_READS_VARIABLE = re.compile(r"""\b(?:environ\[|environ\.get\(|env\.\w+\()\s*["'](\w+)""")
_OF_NO_EFFECT = {"CPU_COUNT", "HOME", "MAX_JOBS", "PYPI_URL"}
_UNREAD = (".git", "__pycache__", ".feedstock-tool", ".ci_support", ".venv")
_AXES = ("python", "numpy", CAPABILITY_KEY, TOOLKIT_KEY)


def inputs_of(
    job: Job, sources: Mapping[int, Path], channels: Sequence[str], output: Path
) -> dict[str, object]:
    """What a job reads, by its kind. Only its own variant counts, so a wider matrix rebuilds nothing."""
    folder = job.feedstock.recipe_folder
    local = {n: folder / source["path"].text for n, source in enumerate(job.sources) if source["path"]}
    local.update(sources)
    patches = [folder / name for source in job.sources for name in source["patches"].texts]
    spelled_out = _variables_spelled_out(job)
    trees = Trees(output, working := working_tree_of(job))
    named = files_named(job, [folder, output, *patches, *local.values()])
    return {
        "platform": job.platform,
        "variant": dict(job.variant),
        "channels": list(channels),
        "named variables": {name: os.environ.get(name) for name in spelled_out - _OF_NO_EFFECT},
        "patches": [trees.digests(patch) for patch in patches],
        "requirements": [requirement.text for made in job.outputs for requirement in made.required()],
        "recipe": trees.digests(folder, VARIANT_FILES),
        "local sources": {number: trees.digests(path) for number, path in local.items()},
        "variables": {
            name: os.environ[name]
            for name in _variables_in_templates(job) - spelled_out - _OF_NO_EFFECT
            if name in os.environ
        },
        "variant files": variant_settings(job),
        "narrowed to": job.narrowed_to,
        "named files": {os.path.relpath(path, folder.resolve()): trees.digests(path) for path in named},
        "linked folders": trees.behind_links(),
        "uncommitted changes": working and bool(working.changes()),  # which a package's stamp tells
    }


def inputs_digest(inputs: Mapping[str, object]) -> str:
    """Empty kinds are left out, so that a new kind builds only those jobs again that have it."""
    return digest({kind: found for kind, found in inputs.items() if found})


def first_inputs_digest(inputs: Mapping[str, object]) -> str:
    """The digest in a record of format 1, which listed the first eight kinds without their names."""
    kinds = list(inputs.items())
    return digest(
        [*(found for _, found in kinds[:8]), *({kind: found} for kind, found in kinds[8:] if found)]
    )


def sources_digest(sources: Mapping[int, Path], output: Path) -> str:
    """A digest of the trees and archives that were given in place of a job's sources."""
    return digest({number: Trees(output).digests(path) for number, path in sources.items()})


def digest(parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def variables_read(job: Job) -> set[str]:
    """The environment variables that are among a job's inputs."""
    return (_variables_spelled_out(job) | _variables_in_templates(job)) - _OF_NO_EFFECT


def _texts(job: Job) -> dict[str, str]:
    return {name: job.folder.text(name) or "" for name in (job.feedstock.recipe.name, *VARIANT_FILES)}


def _variables_spelled_out(job: Job) -> set[str]:
    """The environment variables that the recipe reads explicitly. They count even while unset."""
    names = {name for text in _texts(job).values() for name in _READS_VARIABLE.findall(text)}
    for node in (job.document, *(output.node for output in job.outputs)):
        names.update(node["build"]["script_env"].texts)
    return names


def _variables_in_templates(job: Job) -> set[str]:
    """The environment variables that a recipe's templates and selectors may read.

    conda-build offers each variable under its bare name, so any word may be one.
    """
    names = set(job.environment_names)
    for name, text in _texts(job).items():
        selectors = SelectedText(job.folder.path / name, text).selectors
        names |= words_in(*jinja_tags(text), *(selector.text for selector in selectors))
    # In a script, `${{ PYTHON }}` and the like are the build's own variables. A shell sets `_` anew.
    return names - {"_", "PREFIX", "BUILD_PREFIX", "PYTHON", "SRC_DIR", "RECIPE_DIR"}


def variant_settings(job: Job) -> dict[str, object]:
    """What the variant files do to a job beyond choosing its variant."""
    variants = job.variants
    needed = {requirement.name for output in job.outputs for requirement in output.required("run")}
    pins = {name: pin for name, pin in variants.run_pins.items() if name in needed}
    if pins.get("python") == {"min_pin": "x.x", "max_pin": "x.x"}:  # which conda-build does anyway
        del pins["python"]
    # conda-build exports every key to the scripts, where a program of the source may read it.
    in_matrix = {*job.variant, *_AXES, *(key for group in variants.zipped for key in group)}
    exported = {
        key: job.values[key]
        for key, nodes in variants.nodes.items()
        if key not in in_matrix
        and not key.endswith(("_compiler", "_stdlib"))
        and nodes[0].location.path.parent == job.folder.path
    }
    settings = {"pin_run_as_build": pins, **variants.directives, **exported}
    return {key: value for key, value in settings.items() if value}


class Trees:
    """Digests files and folders. The local channel may lie inside one, and is no part of it."""

    def __init__(self, output: Path, working: WorkingTree | None = None) -> None:
        self._working = working
        self._output = output.resolve()
        self._read: list[Path] = []
        self._links: list[Path] = []

    def digests(self, top: Path, left_out: Collection[str] = ()) -> list[tuple[str, str]]:
        self._read.append(top.resolve())
        if self._working and top.resolve() == self._working.folder:
            paths = ((name, top / name) for name in self._working.names)
            return [(name, str(p.readlink()) if p.is_symlink() else _with_mode(p)) for name, p in paths]
        return [("", _file_digest(top))] if top.is_file() else list(self._walk(top, left_out))

    def behind_links(self) -> list[list[tuple[str, str]]]:
        """The folders that links in the trees lead to, unless they were read anyway."""
        found = []
        for target in (link.resolve() for link in self._links):  # a list that grows as they are read
            if not _is_in_any(target, self._read):
                found.append(self.digests(target))
        return found

    def _walk(self, top: Path, left_out: Collection[str]) -> Iterator[tuple[str, str]]:
        for parent, subfolders, names in os.walk(top):
            subfolders[:] = sorted(
                n for n in subfolders if n not in _UNREAD and Path(parent, n).resolve() != self._output
            )
            links = [path for name in subfolders if (path := Path(parent, name)).is_symlink()]
            self._links += links
            yield from ((link.relative_to(top).as_posix(), str(link.readlink())) for link in links)
            for path in (Path(parent, name) for name in sorted(names)):
                if (name := path.relative_to(top).as_posix()) not in left_out and path.is_file():
                    yield name, _with_mode(path)


def _with_mode(path: Path) -> str:
    return _file_digest(path) + ("x" if os.access(path, os.X_OK) else "")


def _is_in_any(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _file_digest(path: Path) -> str:
    status = path.stat()
    return _digest_once(path.absolute(), status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=200_000)
def _digest_once(path: Path, *_state: int) -> str:
    """A file's digest, cached since each job of a matrix asks for the same source tree several times."""
    return digest_of(path)
