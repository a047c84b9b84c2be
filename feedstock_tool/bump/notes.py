"""What a person must check after a bump."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from feedstock_tool.bump import patches
from feedstock_tool.bump.choice import PassedOver
from feedstock_tool.bump.draft import Draft, Move, pins_exactly
from feedstock_tool.bump.fetching import archive_of
from feedstock_tool.bump.index_files import pythons_with_wheels
from feedstock_tool.bump.releases import Upstream
from feedstock_tool.bump.subject import find_version, version_pattern
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.names import Names, canonical
from feedstock_tool.recipe.spans import RecipeText
from feedstock_tool.upstream.archives import Tree, archive_tree, without_root
from feedstock_tool.upstream.git_remotes import without_credentials
from feedstock_tool.upstream.project import Project, read_project


def from_recipe(draft: Draft, text: RecipeText, upstream: Upstream) -> Iterator[str]:
    subject, main = draft.subject, draft.main
    if main and main.file:
        files = upstream.files_of(main.new.project)
        old, new = (
            pythons_with_wheels(files, version) for version in (subject.spelled, draft.release.version)
        )
        for change, pythons in (("added", new - old), ("dropped", old - new)):
            if pythons and old:
                yield f"upstream {change} wheels for Python {', '.join(sorted(pythons, key=Version))}"
    for name in dict.fromkeys(
        move.old.name for move in draft.moves if not move.is_moved and move.old.is_tree
    ):
        yield f"the source {without_credentials(name)} is pinned; this release may want another"
    for line in subject.unreached_numbers:
        yield f"line {line} sets a build number that no variant has, and stays as it is"
    mentions = re.finditer(version_pattern(subject.spelled), text.raw) if "." in subject.spelled else ()
    for line in dict.fromkeys(text.line_of(found.start()) for found in mentions):
        code = text[text.line(line)]
        is_edited = code != subject.text[subject.text.line(line)]
        written = text.raw[slice(*text.line(line))] if is_edited else code  # a comment counts beside an edit
        if find_version(subject.spelled, written) and draft.release.version not in written:
            yield f"line {line} still says {subject.spelled}: {written.strip()}"
    for setter in text.setters:
        is_commit = re.fullmatch(r"""\s*["']?[0-9a-f]{40}["']?\s*""", text[setter.value])
        if is_commit and text[setter.value] in subject.text.code and not re.search("sha1|hash", setter.name):
            yield f"the variable {setter.name} names the same commit as before"


def from_sources(
    draft: Draft, downloads: dict[tuple[str, ...], Path], upstream: Upstream, folder: Path
) -> list[str]:
    """Looks into the old and the new source. A failure here is one more thing to check, and no more."""
    notes: list[str] = []
    trees: dict[tuple[str, ...], Move] = {}
    for move in draft.moves:
        if move.is_moved and move.new.is_tree:
            trees.setdefault(move.new.address, move)
    for address, move in trees.items():
        is_main = draft.main is not None and address == draft.main.new.address
        lists = dict.fromkeys(
            tuple(m.new.node["patches"].texts) for m in draft.moves if m.new.address == address
        )
        if not is_main and not any(lists):
            continue
        try:
            path = downloads.get(address) or archive_of(move.new, draft.release.version, upstream, folder)
            with archive_tree(path) as whole:
                tree = without_root(whole)
                for names in filter(None, lists):
                    notes += patches.failing(_patch_files(draft, names), tree)
                if is_main:
                    notes += _changes(draft, move, tree, upstream, folder)
        except (ToolError, PassedOver) as error:
            notes.append(f"patches and dependencies are not fully checked: {error}")
    return list(dict.fromkeys(notes))


def _patch_files(draft: Draft, names: Sequence[str]) -> dict[str, bytes]:
    folder = draft.subject.sweep.folder
    return {name: (folder.path / name).read_bytes() for name in names if folder.has(name)}


def _changes(draft: Draft, move: Move, tree: Tree, upstream: Upstream, folder: Path) -> Iterator[str]:
    new = read_project(tree)
    with archive_tree(archive_of(move.old, draft.subject.spelled, upstream, folder)) as whole:
        old_tree = without_root(whole)
        old = read_project(old_tree)
    for name in dict.fromkeys(
        n for output in draft.subject.outputs for n in output.node["about"]["license_file"].texts
    ):
        if name in old_tree and name not in tree:
            yield f"the licence file {name} is gone from the source"
    if old.license != new.license and old.license and new.license:
        yield f"the licence is now {new.license} (was {old.license})"
    if old.requires_python != new.requires_python:
        yield f"upstream needs Python {new.requires_python or '*'} (was {old.requires_python or '*'})"
    yield from _dependency_changes(draft, old, new, upstream.names)


def _dependency_changes(draft: Draft, old: Project, new: Project, names: Names) -> Iterator[str]:
    """Those of an extra count only where the recipe has the package."""
    in_recipe = [
        r
        for rendered in filter(None, draft.rendered)
        for o in rendered.outputs
        for r in o.required("run", "host")
    ]
    for verb, texts_before, texts_now in (
        ("needs", old.requires, new.requires),
        ("builds with", old.build_requires, new.build_requires),
    ):
        before, now = _declared(texts_before), _declared(texts_now)
        for name in sorted(before.keys() | now.keys()):
            conda_names = names.aliases(names.in_place_of(name, at_run_time=True) or names.of_project(name))
            own = next(
                (r.text for r in in_recipe if r.name in conda_names or canonical(r.name) == name), None
            )
            was, is_now = (_bounds(side.get(name, ()), with_extras=own is not None) for side in (before, now))
            recipe = f"; the recipe has `{own}`" if own else ""
            if own and is_now == f"=={draft.version}" and pins_exactly(own, draft.version):
                continue
            if was != is_now and is_now:
                yield f"upstream {verb} {name} {is_now} ({f'was {was}' if was else 'new'}){recipe}"
            elif was != is_now and own:
                yield f"upstream no longer {verb} {name}{recipe}"


def _declared(texts: Sequence[str]) -> dict[str, list[Requirement]]:
    found: dict[str, list[Requirement]] = {}
    for text in texts:
        with suppress(InvalidRequirement):
            requirement = Requirement(text)
            found.setdefault(canonical(requirement.name), []).append(requirement)
    return found


def _bounds(requirements: Sequence[Requirement], with_extras: bool) -> str:
    kept = [r for r in requirements if "extra" not in str(r.marker)] or (requirements if with_extras else [])
    return " or ".join(sorted({str(requirement.specifier) or "of any version" for requirement in kept}))
