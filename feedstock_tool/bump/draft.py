"""A recipe at a new release, before anything is downloaded: its text, and the files whose hashes it lacks."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from feedstock_tool.bump import addresses
from feedstock_tool.bump.hashes import LIST_VARIANTS, Use, trace
from feedstock_tool.bump.index_files import counterpart
from feedstock_tool.bump.origins.git_tags import is_commit
from feedstock_tool.bump.releases import PassedOver, Release, Upstream
from feedstock_tool.bump.sources import Source, sources_of
from feedstock_tool.bump.subject import Subject, version_pattern
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.editing.text import Edit, Span
from feedstock_tool.recipe.model import Output, Rendered, Requirement, is_static
from feedstock_tool.upstream.index import IndexFile
from feedstock_tool.versions import is_exactly, is_older, version_range

_BY_HAND = "make it follow the version, or edit this recipe by hand"


@dataclass(frozen=True)
class Move:
    """One source of a recipe, at the old and at the new version."""

    use: Use
    old: Source
    new: Source
    file: IndexFile | None = None

    @property
    def is_moved(self) -> bool:
        return self.old.address != self.new.address


@dataclass(frozen=True)
class Draft:
    subject: Subject
    release: Release
    text: RecipeText
    rendered: Sequence[Rendered | None]
    moves: Sequence[Move]
    notes: Sequence[str]
    obstacle: ToolError | None = None  # why its text cannot be finished, so that only a conversion can serve

    @property
    def version(self) -> str:
        return self.subject.version_in(next(filter(None, self.rendered)))

    @property
    def outputs(self) -> list[Output]:
        """The outputs of all its variants."""
        return [output for rendered in filter(None, self.rendered) for output in rendered.outputs]

    @property
    def main(self) -> Move | None:
        main = self.subject.main
        return next((move for move in self.moves if main and move.old.address == main.address), None)


def drafted(subject: Subject, release: Release, partners: Collection[str], upstream: Upstream) -> Draft:
    """Drafts the recipe at a release. Raises `PassedOver` if the release lacks a file that it needs.

    `partners` names the packages that are bumped together with this one.
    """
    text = subject.with_version(release.version)
    uses = trace(subject, text)
    lines = enumerate(zip(subject.text.lines, text.lines, strict=True), 1)
    set_lines = {number for number, (old, new) in lines if subject.text[old] != text[new]}
    edits = [
        *_literal_sources(subject, text, uses, release),
        *_literal_pins(subject, text, release, partners),
    ]
    text = text.edited(edit for edit in edits if text.line_of(edit.span.start) not in set_lines)
    draft = _read(subject, release, text, uses)
    _check(draft)
    if stale := stale_pin(draft.outputs, partners, subject):
        raise ToolError(f"this pin would stay at {subject.version}", stale.node.location, _BY_HAND)
    return _with_index_files(draft, upstream)


def hindered(subject: Subject, release: Release, obstacle: ToolError) -> Draft:
    """A draft that has only the new version."""
    text = subject.with_version(release.version)
    return Draft(subject, release, text, subject.sweep.render(text.plain), (), (), obstacle)


def stale_pin(outputs: Iterable[Output], partners: Collection[str], subject: Subject) -> Requirement | None:
    """A pin that holds a partner at the feedstock's old version."""
    return next(_pins(outputs, set(partners) - subject.packages, subject.version), None)


def _read(subject: Subject, release: Release, text: RecipeText, uses: Sequence[Use]) -> Draft:
    rendered = subject.sweep.render(text.plain)
    moves = []
    for use in uses:
        old, new = sources_of(subject.sweep.rendered[use.view]), sources_of(rendered[use.view])
        if len(old) != len(new):
            location = subject.sweep.rendered[use.view].document["source"].key_location
            raise ToolError(f"the recipe has other sources at {release.version}", location, "edit it by hand")
        moves.append(Move(use, old[use.index], new[use.index]))
    return Draft(subject, release, text, rendered, moves, ())


def _literal_sources(
    subject: Subject, text: RecipeText, uses: Sequence[Use], release: Release
) -> Iterator[Edit]:
    """Edits for a version or commit that is written out in a URL of the main source's project."""
    if (main := subject.main) is None:
        return
    revision = main.place.revision if main.place else ""
    commits = [c for c in (revision, main.node["expected_commit"].text) if is_commit(c) and release.commit]
    for use in uses:
        for source in sources_of(subject.sweep.rendered[use.view])[use.index : use.index + 1]:
            if source.project == main.project:
                yield from addresses.version_edits(text, source, subject.spelled, release.version)
                for commit in commits:
                    yield from addresses.piece_edits(text, source, commit, release.commit[: len(commit)])


def _literal_pins(
    subject: Subject, text: RecipeText, release: Release, partners: Collection[str]
) -> Iterator[Edit]:
    lines = [text.line(pin.node.location.line) for pin in _pins(subject.outputs, partners, subject.version)]
    for found in text.search(version_pattern(subject.version), *text.with_variables(lines)):
        yield Edit(Span(*found.span()), release.version)


def _pins(outputs: Iterable[Output], names: Collection[str], version: str) -> Iterator[Requirement]:
    requirements = (requirement for output in outputs for requirement in output.required())
    return (r for r in requirements if r.name in names and pins_exactly(r.text, version))


def pins_exactly(requirement: str, version: str) -> bool:
    """Whether a requirement admits only this release. `=1.4.0` and `1.4.0.*` count as exact too."""
    versions = version_range(requirement) if version in requirement and is_static(requirement) else None
    return versions is not None and (versions == f"{version}.*" or is_exactly([versions], version))


def _check(draft: Draft) -> None:
    subject, release, main = draft.subject, draft.release, draft.main
    if not is_older(subject.version, draft.version):
        raise PassedOver(f"conda would not rank {draft.version} above {subject.version}")
    for move in draft.moves:
        if move.is_moved:
            _check_hashable(move)
            _check_asset(move, main, release)
    if main:
        _check_main(draft, main)


def _check_hashable(move: Move) -> None:
    if not (is_static("".join(move.new.address)) or move.new.on_index):
        location = move.old.address_node.location
        raise ToolError("only a build could tell this address", location, "write it out in the recipe")
    if content := next((key for key in move.new.node.mapping if key.startswith("content_")), None):
        raise ToolError(
            f"`{content}` cannot be computed here", move.old.node[content].location, "use `sha256`"
        )
    if unknown := [key for key, literal in move.use.literals.items() if literal is None]:
        location = move.old.node[unknown[0]].location
        help = f"write it there; if it is looked up by a variant's value, {LIST_VARIANTS}"
        raise ToolError(f"this {unknown[0]} is no hash in the recipe's own text", location, help)


def _check_asset(move: Move, main: Move | None, release: Release) -> None:
    place = move.new.place
    if place is None or main is None or release.assets is None:
        return
    is_own = move.old.project == main.old.project and place.revision == release.tag
    if is_own and place.asset and place.asset not in release.assets:
        raise PassedOver(f"it has no file {place.asset}")


def _check_main(draft: Draft, main: Move) -> None:
    """Checks that the main source moves in every variant, and to the release's own tag."""
    release = draft.release
    moving = {move.use.view for move in draft.moves if move.is_moved and move.old.is_tree == main.old.is_tree}
    first = (move for move in draft.moves if move.use.index == main.use.index and move.use.view not in moving)
    if still := (next(first, None) if main.is_moved else main):
        raise ToolError(
            "this source would stay at the old version", still.old.address_node.location, _BY_HAND
        )
    asked = main.new.place.revision if main.new.place and release.tag else release.tag
    if asked != release.tag and not (is_commit(asked) and release.commit.startswith(asked)):
        raise PassedOver(f"its tag is {release.tag}, and the recipe would ask for {asked}")


def _with_index_files(draft: Draft, upstream: Upstream) -> Draft:
    files: list[IndexFile | None] = []
    edits: list[Edit] = []
    renamed: dict[str, str] = {}
    for move in draft.moves:
        file = None
        if move.is_moved and move.new.on_index and (listed := upstream.files_of(move.new.project)):
            name = move.new.on_index[1]
            file = counterpart(listed, name, draft.release.version)
            if file.name != name:
                renamed[name] = file.name
                edits += addresses.renaming_edits(draft.text, move.new, name, file.name)
        files.append(file)
    if renamed:
        draft = _read(
            draft.subject, draft.release, draft.text.edited(edits), [move.use for move in draft.moves]
        )
    for move, file in zip(draft.moves, files, strict=True):
        if file and (move.new.on_index or ("", ""))[1] != file.name:
            message = f"the file is now called {file.name}, and this address cannot be made to say so"
            raise ToolError(message, move.old.address_node.location, "change it by hand")
    notes = [f"the file is called {new}, not {old}" for old, new in list(renamed.items())[:1]]
    moves = [replace(move, file=file) for move, file in zip(draft.moves, files, strict=True)]
    return replace(draft, moves=moves, notes=notes)
