"""Completes a draft with its hashes and build number, and reads the result again to check it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from feedstock_tool.bump import addresses
from feedstock_tool.bump.draft import Draft, Move
from feedstock_tool.bump.fetching import Digests
from feedstock_tool.bump.outcome import Change
from feedstock_tool.bump.sources import Source, sources_of
from feedstock_tool.derive.readme import README, has_own_readme, readme
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe import build_number
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.editing.text import Edit, Text
from feedstock_tool.recipe.model import Rendered
from feedstock_tool.recipe.reader import ReadOptions, read_recipe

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
    if names != subject.packages or list(map(_packages, final)) != list(map(_packages, draft.rendered)):
        raise ToolError(
            "the edit would change more than the version", subject.where(1), "edit this recipe by hand"
        )
    return text


def with_build_number(draft: Draft, text: RecipeText) -> tuple[RecipeText, list[str]]:
    """Resets the build number of each package whose version changed. Returns the text, and notes."""
    before = {(output.name, output.version) for output in draft.subject.outputs}
    after = {(output.name, output.version) for output in draft.outputs}
    return build_number.reset(draft.subject.sweep, text, {name for name, _ in after - before})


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


def _packages(rendered: Rendered | None) -> object:
    outputs = rendered.outputs if rendered else ()
    return [(o.name, o.version, [r.name if r.pin else r.text for r in o.required()]) for o in outputs]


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
    return [Change(path, old, new) for path, new in contents if (old := path.read_bytes()) != new]
