"""Merges a recipe.

Its version, build number and sources move as one, so that no version gets another's hash.
"""

from collections.abc import Iterator

from feedstock_tool.recipe import build_number
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.outline import Entry
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.editing.text import Edit, Span
from feedstock_tool.recipe.sweep import Sweep
from feedstock_tool.render.text_merge import clash, merge
from feedstock_tool.versions import is_older, is_same, package_name

_REVISION_KEYS = ("sha256", "sha512", "sha1", "md5", "git_rev", "rev", "tag")
_ADDRESS_KEYS = ("url", "git_url", "git")

_Item = tuple[tuple[str, ...], str]  # the keys above a list, and one of its lines


def version_of(text: RecipeText) -> str:
    """The version where the converter puts it, or nothing if it is not written out there."""
    span = text.literal("version")
    return text[span] if span else ""


def in_source(text: RecipeText, *keys: str) -> list[Entry]:
    return [entry for entry in text.with_key(*keys) if entry.path[0] == "source"]


def merged_recipe(
    feedstock: Feedstock, edited: RecipeText, base: RecipeText, new: RecipeText, may_go_back: bool
) -> str:
    """The texts must have `\\n` line ends. The higher version wins, or with `may_go_back` the new one."""
    ours, theirs = version_of(edited), version_of(new)
    own_source = None
    if is_older(theirs, ours) and not may_go_back:
        new = new.edited([*_version_like(new, base), *_source_like(new, base)])
    elif is_older(ours, theirs) or is_older(theirs, ours):
        sweep = Sweep(feedstock, None)
        moved = {o.name for rendered in sweep.rendered for o in rendered.outputs if is_same(o.version, ours)}
        edited = build_number.reset(sweep, edited, moved or None)[0]
        edited = edited.edited(_version_like(edited, base))
        if _shape_of_source(edited) == _shape_of_source(base):
            edited = edited.edited(
                _revisions_like(edited, base)
            )  # those of a bump, which the spec has passed
        elif span := _source(edited):
            own_source, edited = edited.written(span), edited.edited(_source_like(edited, base))
    elif (
        not is_same(version_of(base), theirs) and in_source(edited, "sha256") and not in_source(new, "sha256")
    ):
        new = new.edited(_source_like(new, base))  # a bump has found the hash that the spec lacks
    edited, base = _with_changed_requirements(edited, base, new)
    trimmed = new.edited(_without_shared_items(new, base, edited))
    merged = type(new)(merge(edited.raw, base.raw, trimmed.raw, is_yaml=True))
    if "<<<<<<< edited" in merged.raw and trimmed.raw != new.raw:  # the spec's side of a clash must be whole
        merged = type(new)(merge(edited.raw, base.raw, new.raw, is_yaml=True))
    if own_source is None:
        return merged.raw
    span = _source(merged) or Span(len(merged.raw), len(merged.raw))
    return merged.edited([Edit(span, clash(own_source, merged.written(span)))]).raw


def _source(text: RecipeText) -> Span | None:
    key = text.section("source")
    return text.lines_of(key) if key else None


def _version_like(text: RecipeText, other: RecipeText) -> list[Edit]:
    span = text.literal("version")
    return [Edit(span, version_of(other))] if span and version_of(other) else []


def _source_like(text: RecipeText, other: RecipeText) -> list[Edit]:
    span, others = _source(text), _source(other)
    return [Edit(span, other.written(others))] if span and others else []


def _shape_of_source(text: RecipeText) -> tuple[list[str], list[str]]:
    addresses = [text[entry.value] for entry in in_source(text, *_ADDRESS_KEYS)]
    return addresses, [entry.key for entry in in_source(text, *_REVISION_KEYS)]


def _revisions_like(text: RecipeText, other: RecipeText) -> Iterator[Edit]:
    """A hash that the maintainer has moved into a variable stays, and so clashes with the newer one."""
    pairs = zip(in_source(text, *_REVISION_KEYS), in_source(other, *_REVISION_KEYS), strict=True)
    for own, others in pairs:
        if own.value in text.hashes:
            yield Edit(_with_quotes(text, own), other[_with_quotes(other, others)])


def _with_quotes(text: RecipeText, entry: Entry) -> Span:
    quoted = text.code[entry.value.start - 1] in "\"'"
    return Span(entry.value.start - quoted, entry.value.end + quoted)


def _with_changed_requirements(
    edited: RecipeText, base: RecipeText, new: RecipeText
) -> tuple[RecipeText, RecipeText]:
    """Changes or removes each requirement as the spec does, wherever the maintainer has moved its line."""
    own, before, fresh = (_requirements(text) for text in (edited, base, new))
    sections = {path for path, _ in fresh}
    edits: tuple[list[Edit], list[Edit]] = [], []
    for key in (key for key in own.keys() & before.keys() if key[0] in sections):
        lines = [
            [t.written(t.line(e.line)) for e in side.get(key, ())]
            for t, side in ((edited, own), (base, before), (new, fresh))
        ]
        if lines[0] == lines[1] != lines[2] and len(lines[0]) == 1 and len(lines[2]) <= 1:
            for text, (entry,), listed in ((edited, own[key], edits[0]), (base, before[key], edits[1])):
                listed.append(
                    Edit(text.line(entry.line), lines[2][0])
                    if lines[2]
                    else text.removing(entry.line, entry.line)
                )
    return edited.edited(edits[0]), base.edited(edits[1])


def _requirements(text: RecipeText) -> dict[tuple[tuple[str, ...], str], list[Entry]]:
    found: dict[tuple[tuple[str, ...], str], list[Entry]] = {}
    for entry in text.entries:
        if entry.is_item and entry.path[-2:-1] == ("requirements",) and text[entry.value][:1].isalnum():
            found.setdefault((entry.path, package_name(text[entry.value])), []).append(entry)
    return found


def _without_shared_items(new: RecipeText, base: RecipeText, edited: RecipeText) -> Iterator[Edit]:
    """Takes out of the spec's side each list item that it adds, if the maintainer or the bot has added it.

    A line that takes the place of one of the base's is no addition, and is left to the merge.
    """
    before, own, fresh = _items(base), _items(edited), _items(new)
    lists = {path for path, _ in before}
    replaced = {_name_of(item) for item in before if item not in own or item not in fresh}
    added = own.keys() - before.keys()
    # A bare name adds nothing to the same name with a bound.
    covered = added | {_name_of(item) for item in added if "#" not in item[1]}
    for item, entry in fresh.items():
        is_addition = item not in before and _name_of(item) not in replaced
        if is_addition and item in covered and entry.path in lists and entry.path[-1] not in ("then", "else"):
            yield new.removing(entry.line, entry.line)


def _items(text: RecipeText) -> dict[_Item, Entry]:
    lines = ((entry, text.written(text.line(entry.line))) for entry in text.entries if entry.is_item)
    return {(entry.path, line.strip()): entry for entry, line in lines}


def _name_of(item: _Item) -> _Item:
    """The item as it would stand without its bound."""
    return item[0], f"- {package_name(item[1][2:])}"
