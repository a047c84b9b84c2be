"""Downloads a draft's sources, and looks into the old and the new ones."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from feedstock_tool.archives import Tree, archive_tree, without_root
from feedstock_tool.bump import fetching
from feedstock_tool.bump.draft import Draft, Move
from feedstock_tool.bump.patches import Fit, fits
from feedstock_tool.bump.releases import PassedOver, Upstream
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.project.model import Project
from feedstock_tool.project.readers import read_project
from feedstock_tool.recipe.model import PROJECT_FOLDER
from feedstock_tool.versions import is_same

Address = tuple[str, ...]


@dataclass
class Inspection:
    digests: dict[Address, fetching.Digests] = field(default_factory=dict)
    declared: tuple[Project, Project] | None = None  # by the old and the new main source
    has_new_kernels: bool = False
    patches: dict[str, set[Fit]] = field(default_factory=dict)  # how each fits, in all variants
    notes: list[str] = field(default_factory=list)

    def other_version(self, draft: Draft) -> str:
        """The version that the new source declares, if it contradicts the tag and the old one did not."""
        if self.declared is None or not draft.release.tag:
            return ""
        old, new = (project.version for project in self.declared)
        is_reliable = is_same(old, draft.subject.spelled)
        return new if is_reliable and not is_same(new.partition("+")[0], draft.release.version) else ""


def inspected(draft: Draft, old_commit: str, upstream: Upstream, downloads: Executor) -> Inspection:
    """Downloads a draft's new sources, tries its patches, and reads what upstream declares.

    Failing to get a file whose hash the recipe needs is an error. Any other failure becomes a note.
    """
    moves = {move.new.address: move for move in reversed(draft.moves) if move.is_moved}
    work = {
        address: downloads.submit(_download, draft, move, upstream)
        for address, move in reversed(moves.items())
    }
    result, files = Inspection(), {}
    folder = draft.subject.sweep.rendered[0].document["extra"][PROJECT_FOLDER].text
    for address, download in work.items():
        if found := download.result():
            files[address], result.digests[address] = found
    for address, move in reversed(moves.items()):
        is_main = draft.main is not None and address == draft.main.new.address
        lists = dict.fromkeys(
            tuple(m.new.node["patches"].texts) for m in draft.moves if m.new.address == address
        )
        if not move.new.is_tree or not (is_main or any(lists)):
            continue
        try:
            commit = draft.release.commit if _is_of_release(draft, move) else ""
            path = files.get(address) or fetching.archive_of(
                move.new, draft.release.version, commit, upstream
            )
            with archive_tree(path) as whole, ExitStack() as stack:
                tree, old = without_root(whole), None
                try:
                    own_commit = old_commit if _is_of_release(draft, move) or is_main else ""
                    archive = fetching.archive_of(move.old, draft.subject.spelled, own_commit, upstream)
                    old = without_root(stack.enter_context(archive_tree(archive)))
                except (ToolError, PassedOver) as error:
                    result.notes.append(f"patches and dependencies are not fully checked: {error}")
                for names in filter(None, lists):
                    contents = _patch_files(draft, names)
                    result.notes += (
                        f"the patch {n} is not in the feedstock, and is not checked"
                        for n in names
                        if n not in contents
                    )
                    for name, fit in fits(contents, old, tree).items():
                        result.patches.setdefault(name, set()).add(fit)
                if is_main and old is not None:
                    result.declared = read_project(old, folder), read_project(tree, folder)
                    result.has_new_kernels = _has_kernels(tree) and not _has_kernels(old)
                    result.notes += _lost_licenses(draft, old, tree)
        except (ToolError, PassedOver) as error:
            result.notes.append(f"patches and dependencies are not fully checked: {error}")
    return result


def _has_kernels(tree: Tree) -> bool:
    return any(name.endswith(".cu") for name in tree)


def _is_of_release(draft: Draft, move: Move) -> bool:
    return bool(draft.release.tag and draft.main and move.old.project == draft.main.old.project)


def _download(draft: Draft, move: Move, upstream: Upstream) -> tuple[Path, fetching.Digests] | None:
    try:
        if not move.new.is_git:
            return fetching.download(move.new, move.file, upstream)
        if not _is_of_release(draft, move):
            fetching.check_tag(move.new, upstream)
        return None
    except ToolError as error:
        error.location = move.old.address_node.location
        raise


def _patch_files(draft: Draft, names: tuple[str, ...]) -> Mapping[str, bytes]:
    folder = draft.subject.sweep.folder
    return {name: (folder.path / name).read_bytes() for name in names if folder.has(name)}


def _lost_licenses(draft: Draft, old: Tree, new: Tree) -> Iterator[str]:
    for name in dict.fromkeys(
        name for output in draft.outputs for name in output.node["about"]["license_file"].texts
    ):
        if name in old and name not in new:
            yield f"the licence file {name} is gone from the source"
