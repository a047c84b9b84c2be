"""Completes a draft with its hashes and build number, and reads the result again to check it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from feedstock_tool.bump import addresses
from feedstock_tool.bump.draft import Draft, Move
from feedstock_tool.bump.fetching import Digests
from feedstock_tool.bump.outcome import Change, content_of
from feedstock_tool.bump.sources import Source, sources_of
from feedstock_tool.bump.subject import Subject
from feedstock_tool.derive.readme import README, has_own_readme, readme
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe import build_number
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.editing.text import Edit, Text
from feedstock_tool.recipe.proof import Claim, Difference, unclaimed
from feedstock_tool.recipe.reader import ReadOptions, read_recipe

_BY_HAND = "edit this recipe by hand"
Fetched = Mapping[tuple[str, ...], Digests]  # by a source's address


def with_hashes(draft: Draft, fetched: Fetched) -> RecipeText:
    subject = draft.subject
    text = draft.text.edited(_source_edits(draft, fetched))
    final = subject.sweep.render(text.plain)
    for move in draft.moves:
        source = sources_of(final[move.use.view])[move.use.index :][:1]
        if [_said(s) for s in source] != [_meant(move, fetched)]:
            node = next(iter(move.old.hashes.values()), move.old.address_node)
            message = f"this cannot be made right for {move.new.name} and for another file at once"
            raise ToolError(message, node.location, "give each file its own hash")
    names = {output.name for rendered in filter(None, final) for output in rendered.outputs}
    if names != subject.packages:
        raise ToolError("the edit would change more than the version", subject.where(1), _BY_HAND)

    def claim(difference: Difference) -> bool:
        is_of_source = all("source" in fact.keys for fact in difference.facts)
        commit = subject.main.place.revision if subject.main and subject.main.place else ""
        moved = [(subject.version, draft.release.version), (commit, draft.release.commit[: len(commit)])]
        return is_of_source or any(old and new and difference.replaces(old, new) for old, new in moved)

    _check(subject, subject.with_version(draft.release.version), text, claim)
    return text


def _check(subject: Subject, before: RecipeText, after: RecipeText, claim: Claim) -> None:
    old, new = (with_recipe(subject.feedstock, text) for text in (before, after))
    if before.raw != after.raw and (other := unclaimed(old, new, claim, subject.sweep.options)):
        raise ToolError(
            f"the edit would change more than it should: {other}", other.facts[0].location, _BY_HAND
        )


def check_build_number(subject: Subject, before: RecipeText, after: RecipeText) -> None:
    """A build number may show in a build string, a pin or a script, but may decide nothing."""

    def claim(difference: Difference) -> bool:
        shapes = {(fact.keys, re.sub(r"\d+", "0", fact.text)) for fact in difference.facts}
        return len(shapes) == 1 and (len(difference.facts) == 2 or difference.facts[0].keys[-1] == "number")

    _check(subject, before, after, claim)


def with_build_number(draft: Draft, text: RecipeText) -> tuple[RecipeText, list[str]]:
    """Resets the build number of each package whose version changed. Returns the text, and notes."""
    before = {(output.name, output.version) for output in draft.subject.outputs}
    after = {(output.name, output.version) for output in draft.outputs}
    result, notes = build_number.reset(draft.subject.sweep, text, {name for name, _ in after - before})
    check_build_number(draft.subject, text, result)
    return result, notes


def _source_edits(draft: Draft, fetched: Fetched) -> Iterator[Edit]:
    literals = draft.text.hashes
    for move in (move for move in draft.moves if move.is_moved and not move.new.is_git):
        digests = fetched[move.new.address]
        for algorithm, number in move.use.literals.items():
            if number is not None:
                yield Edit(literals[number], digests[algorithm])
        for path in addresses.STORAGE_PATH.findall(" ".join(move.new.urls)):
            yield from addresses.piece_edits(
                draft.text, move.new, path, addresses.storage_path(digests["blake2b"])
            )
        for found in filter(None, map(addresses.HASH_FRAGMENT.search, move.new.urls)):
            yield from addresses.piece_edits(draft.text, move.new, found[2], digests[found[1]])


def _said(source: Source) -> object:
    return source.address, {key: node.text.strip() for key, node in source.hashes.items()}


def _meant(move: Move, fetched: Fetched) -> object:
    if not move.is_moved:
        return _said(move.old)
    if move.new.is_git:
        return _said(move.new)
    digests = fetched[move.new.address]
    urls = tuple(addresses.of_file(url, digests) for url in move.new.urls)
    return urls, {key: digests[key] for key in move.old.hashes}


def with_recipe(feedstock: Feedstock, text: RecipeText) -> Feedstock:
    return feedstock.with_pending({feedstock.name_of(feedstock.recipe): text.content})


def edited(feedstock: Feedstock, text: RecipeText, removed: Sequence[Path] = ()) -> Feedstock:
    """The feedstock with a new recipe, without some files, and with its README written again."""
    contents = {feedstock.recipe: text.content, **dict.fromkeys(removed)}
    result = feedstock.with_pending({feedstock.name_of(path): content for path, content in contents.items()})
    if not has_own_readme(feedstock):
        return result
    old = Text.of((feedstock.root / README).read_bytes())
    return result.with_pending(
        {README: old.saved_alike(readme(read_recipe(result, ReadOptions()).checked())).content}
    )


def changes_of(feedstock: Feedstock) -> list[Change]:
    contents = ((feedstock.root / name, new) for name, new in feedstock.pending.items())
    return [Change(path, old, new) for path, new in contents if (old := content_of(path)) != new]
