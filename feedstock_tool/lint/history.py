"""A feedstock as it was at an earlier commit."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import git

from feedstock_tool.diagnostics import UsageError, shown
from feedstock_tool.files import MAX_FILE_BYTES
from feedstock_tool.recipe.discovery import FORGE_CONFIG, Feedstock, feedstock_at
from feedstock_tool.recipe.model import Recipe
from feedstock_tool.recipe.reader import ReadOptions, read_recipe
from feedstock_tool.recipe.variant_files import VariantFile


@contextmanager
def _branch_point(root: Path, ref: str) -> Iterator[tuple[git.Repo, git.Commit]]:
    """The commit at which HEAD branched off `ref`."""
    try:
        repository = git.Repo(root, search_parent_directories=True)
    except git.InvalidGitRepositoryError:
        raise UsageError(
            f"{shown(root)} is not in a git repository", help="leave out --changed-since"
        ) from None
    with repository:
        try:
            commit = repository.commit(ref)
            base = next(iter(repository.merge_base(commit, repository.head.commit)), commit)
        except (git.BadName, git.GitCommandError, ValueError, IndexError):
            help = "give a branch, tag or commit; a shallow clone has to fetch it first"
            raise UsageError(f"git does not know `{ref}`", help=help) from None
        yield repository, base


def has_changed(recipe: Recipe, options: ReadOptions, ref: str) -> bool:
    """Whether a recipe has changed in what decides its packages. It was read with `options`."""
    return _has_other_files(recipe, ref) or _has_other_pins(recipe, options, ref)


def _has_other_pins(recipe: Recipe, options: ReadOptions, ref: str) -> bool:
    if options.pinning is None:
        return False
    path = options.pinning.path.resolve()
    with _branch_point(recipe.feedstock.root.resolve(), ref) as (repository, base):
        top = Path(repository.working_dir).resolve()
        if not path.is_relative_to(top):
            return False
        texts = [blob.data_stream.read() for blob in _blobs(base.tree, path.relative_to(top))]
    if texts == [path.read_bytes()]:
        return False
    pinning = VariantFile(path, texts[0].decode("utf-8-sig", errors="replace")) if texts else None
    earlier = read_recipe(recipe.feedstock, replace(options, pinning=pinning))
    return [job.variant for job in earlier.jobs] != [job.variant for job in recipe.jobs]


def _has_other_files(recipe: Recipe, ref: str) -> bool:
    """The recipe's folder, its variants and its local sources."""
    folder, root = recipe.feedstock.recipe_folder.resolve(), recipe.feedstock.root.resolve()
    local = {
        (folder / source["path"].text).resolve()
        for job in recipe.jobs
        for source in job.sources
        if source["path"]
    }
    with _branch_point(root, ref) as (repository, base):
        top = Path(repository.working_dir).resolve()
        paths = [
            f":(literal){path}"
            for path in (folder, root / ".ci_support", root / FORGE_CONFIG, *local)
            if path.is_relative_to(top)
        ]
        new = repository.git.ls_files("--others", "--exclude-standard", "--", *paths)
        return bool(new or repository.git.diff("--name-only", base.hexsha, "--", *paths))


@contextmanager
def as_it_was(feedstock: Feedstock, ref: str) -> Iterator[Feedstock | None]:
    """A copy from where HEAD branched off `ref`, or None if the feedstock is newer than that."""
    root = feedstock.root.resolve()
    with _branch_point(root, ref) as (repository, base), tempfile.TemporaryDirectory() as scratch:
        top = Path(repository.working_dir).resolve()
        copy = Path(scratch, feedstock.name)
        copy.mkdir()
        for part in (feedstock.recipe_folder.resolve(), root / ".ci_support", root / FORGE_CONFIG):
            for blob in _blobs(base.tree, part.relative_to(top)):
                path = copy / (top / blob.path).relative_to(root)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(blob.data_stream.read() if blob.size <= MAX_FILE_BYTES else b"")
        yield feedstock_at(copy)


def _blobs(tree: git.Tree, path: Path) -> list[git.Blob]:
    try:
        found = tree / path.as_posix() if path.parts else tree
    except KeyError:
        return []
    items = found.traverse() if isinstance(found, git.Tree) else [found]
    return [item for item in items if isinstance(item, git.Blob) and ".." not in Path(item.path).parts]
