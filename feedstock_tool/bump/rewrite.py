"""Completes a draft with its hashes and build number, and reads the result again to check it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from feedstock_tool.bump import addresses, build_number
from feedstock_tool.bump.draft import Draft, Move
from feedstock_tool.bump.fetching import Digests
from feedstock_tool.bump.hashes import hash_literals
from feedstock_tool.bump.sources import Source, sources_of
from feedstock_tool.derive.readme import README, has_own_readme, readme
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.lint.engine import Linter
from feedstock_tool.lint.finding import Finding
from feedstock_tool.lint.rule import Severity
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.model import Rendered
from feedstock_tool.recipe.reader import ReadOptions, read_recipe
from feedstock_tool.recipe.spans import Edit, RecipeText

Fetched = Mapping[tuple[str, ...], Digests]  # by a source's address


def completed(draft: Draft, fetched: Fetched) -> tuple[RecipeText, list[str]]:
    """The recipe's final text, and notes for the maintainer."""
    subject = draft.subject
    text = draft.text.edited(_source_edits(draft, fetched))
    before = {(output.name, output.version) for output in subject.outputs}
    moved = {
        o.name for r in filter(None, draft.rendered) for o in r.outputs if (o.name, o.version) not in before
    }
    text, notes = build_number.reset(subject, text, moved)
    final = subject.sweep.render(text.plain)
    for move in draft.moves:
        source = sources_of(final[move.use.view])[move.use.index :][:1]
        if [_said(s) for s in source] != [_meant(move, fetched)]:
            node = next(iter(move.old.hashes.values()), move.old.address_node)
            message = f"this cannot be made right for {move.new.name} and for another file at once"
            raise ToolError(message, node.location, "give each file its own hash")
    names = {output.name for rendered in filter(None, final) for output in rendered.outputs}
    if names != subject.packages or list(map(_packages, final)) != list(map(_packages, draft.rendered)):
        raise ToolError(
            "the edit would change more than the version", subject.where(1), "edit this recipe by hand"
        )
    return text, notes


def _source_edits(draft: Draft, fetched: Fetched) -> Iterator[Edit]:
    literals = hash_literals(draft.text)
    for move in (move for move in draft.moves if move.is_moved and not move.new.is_git):
        digests = fetched[move.new.address]
        for algorithm, number in move.use.literals.items():
            if number is not None:
                yield Edit(literals[number], digests[algorithm])
        for path in addresses.STORAGE_PATH.findall(" ".join(move.new.urls)):
            yield from addresses.piece_edits(
                draft.text, move.new, path, addresses.storage_path(digests["blake2b"])
            )


def _said(source: Source) -> object:
    return source.address, {key: node.text.strip() for key, node in source.hashes.items()}


def _meant(move: Move, fetched: Fetched) -> object:
    if not move.is_moved:
        return _said(move.old)
    if move.new.is_git:
        return _said(move.new)
    digests = fetched[move.new.address]
    path = addresses.storage_path(digests["blake2b"])
    urls = tuple(addresses.STORAGE_PATH.sub(path, url) for url in move.new.urls)
    return urls, {key: digests[key] for key in move.old.hashes}


def _packages(rendered: Rendered | None) -> object:
    outputs = rendered.outputs if rendered else ()
    return [(o.name, o.version, [r.name if r.pin else r.text for r in o.required()]) for o in outputs]


def check_lint(edited: Sequence[Feedstock], linter: Linter) -> None:
    """`edited` holds a whole group, with drafts. No edit moves a line, so a finding keeps its place."""

    def errors(feedstocks: Sequence[Feedstock]) -> list[Finding]:
        return [finding for finding in linter.lint(feedstocks) if finding.severity is Severity.ERROR]

    def place(finding: Finding) -> tuple[str, Path, int]:
        return finding.rule, finding.location.path, finding.location.line

    if not (after := errors(edited)):
        return
    known = set(map(place, errors([replace(feedstock, draft=None) for feedstock in edited])))
    if new := next((finding for finding in after if place(finding) not in known), None):
        message = f"the bumped recipe would have a new lint error: {new.message} [{new.rule}]"
        raise ToolError(message, new.location, new.help)


def derived_files(feedstock: Feedstock) -> dict[Path, bytes]:
    if not has_own_readme(feedstock):
        return {}
    return {feedstock.root / README: readme(read_recipe(feedstock, ReadOptions()).checked()).encode()}
