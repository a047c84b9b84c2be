"""The check of a merge: in every variant, its result is the fresh render plus the maintainer's changes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.recipe_text import RecipeText, recipe_text
from feedstock_tool.recipe.matrices import ReadOptions
from feedstock_tool.recipe.meaning import SKIPPED, UNREADABLE, Fact, Meaning, meanings
from feedstock_tool.render.text_merge import side_of
from feedstock_tool.versions import package_name

_MOVING_WITH_A_RELEASE = ("version", "build")  # variables that the merge sets by rules of its own
_Key = tuple[tuple[str, ...], str]  # the keys above a fact, and what it is known by there


def fault_of_merge(
    recipe: Path, base: Mapping[str, bytes], new: Mapping[str, bytes], merged: Mapping[str, bytes | None]
) -> str:
    """What the merged files have lost or made up, or nothing.

    Where they hold a clash, each fact must be right on one of its two sides.
    """
    edited = Feedstock(recipe)
    sides = [edited.with_pending({name: files.get(name) for name in merged}) for files in (base, new)]
    choices = [
        {name: content and side_of(content, side) for name, content in merged.items()} for side in (1, 2)
    ]
    results = map(edited.with_pending, choices if choices[0] != choices[1] else choices[:1])
    faults = [dict(_faults([sides[0], edited, sides[1], result])) for result in results]
    return next((fault for key, fault in faults[0].items() if key in faults[-1]), "")


def _faults(drafts: Sequence[Feedstock]) -> Iterator[tuple[object, str]]:
    """The drafts are the base, the edited feedstock, the fresh render and the merge, in that order."""
    texts = [recipe_text(draft.recipe.name, draft.content(draft.recipe)) for draft in drafts]
    variables = [_variables(text) for text in texts]
    for name in sorted({*variables[0], *variables[2]}.difference(_MOVING_WITH_A_RELEASE)):
        if not _is_merged(*(Counter([own[name]] if name in own else []) for own in variables)):
            yield name, f"the variable {name} would be {variables[-1].get(name, 'unset')}"
    # With the merge's variables in all four, a line of one side may read a variable that the other changed.
    aligned = [
        draft.with_pending({draft.name_of(draft.recipe): _with_variables(text, variables[-1]).content})
        for draft, text in zip(drafts, texts, strict=True)
    ]
    versions = [own.get("version") for own in variables]
    rendered = meanings(aligned, ReadOptions())
    if (
        _is_noarch(rendered[3])
        and not _is_noarch(rendered[1])
        and _varies(rendered[3])
        and not _varies(rendered[2])
    ):
        yield "noarch", "the package would become noarch, while some of its requirements have conditions"
    for variant in zip(*rendered, strict=True):
        if any(facts and facts[0].keys == (UNREADABLE,) for facts in variant[:3]):
            continue
        if any(facts and facts[0].keys == (SKIPPED,) for facts in variant):
            variant = tuple([fact for fact in facts if fact.keys == (SKIPPED,)] for facts in variant)
        yield from _faults_in(variant, versions)


def _is_noarch(meaning: Meaning) -> bool:
    return any(fact.keys == ("build", "noarch") for facts in meaning for fact in facts)


def _varies(meaning: Meaning) -> bool:
    lists = (tuple(fact.text for fact in facts if fact.keys == ("requirements", "run")) for facts in meaning)
    return len(set(filter(None, lists))) > 1


def _faults_in(variant: Sequence[list[Fact]], versions: Sequence[str | None]) -> Iterator[tuple[object, str]]:
    outputs = set.intersection(*({f.keys[1] for f in facts if _is_of_output(f)} for facts in variant))
    sides = [_by_key(facts, outputs) for facts in variant]
    removed = {keys for keys, _ in sides[0]} - {keys for keys, _ in sides[1]}
    for key in dict.fromkeys(key for side in sides for key in side):
        base, edited, new, merged = (side.get(key, Counter()) for side in sides)
        if _is_merged(base, edited, new, merged) or _is_of_the_release(key[0], versions):
            continue
        if key[0] in removed and not merged:  # the maintainer has taken that whole part out
            continue
        where = "/".join(key[0]).strip("()").replace(")/", " ")
        lost = next(iter((edited if base == new else new) - merged), None)
        if key[0] == (SKIPPED,):
            yield key, "other variants would be skipped"
        elif lost is None:
            yield key, f"{where} would hold a stray `{next(iter(merged), '')}`"
        else:
            yield key, f"{where} would lack `{lost}`"


def _is_merged(base: Counter[str], edited: Counter[str], new: Counter[str], merged: Counter[str]) -> bool:
    """What only one side has changed is as that side has it. What both have changed is as either has it."""
    if base in (edited, new):
        return merged == (new if base == edited else edited)
    return merged.keys() <= edited.keys() | new.keys() and bool(merged or not edited or not new)


def _is_of_the_release(keys: tuple[str, ...], versions: Sequence[str | None]) -> bool:
    """Whether a fact follows the higher version, whichever side that is on. `check_pairing` covers these."""
    if len(set(versions)) == 1:
        return False
    if keys[0] == "source":
        return "patches" not in keys or versions[-1] != versions[2]
    return keys[-2:] in (("build", "number"), ("build", "string"))


def _is_of_output(fact: Fact) -> bool:
    return fact.keys[0] == "outputs" and len(fact.keys) > 1


def _by_key(facts: list[Fact], outputs: set[str]) -> dict[_Key, Counter[str]]:
    """A requirement is known by its package. An output's name counts only if no side has changed it."""
    found: dict[_Key, Counter[str]] = {}
    for fact in facts:
        keys = fact.keys
        if _is_of_output(fact) and keys[1] not in outputs:
            keys = (keys[0], *keys[2:])
        is_requirement = any(re.fullmatch(r"requirements|requires|run_exports", key) for key in keys)
        name = package_name(fact.text) if is_requirement else fact.text
        found.setdefault((keys, name), Counter())[fact.text] += 1
    return found


def _variables(text: RecipeText) -> dict[str, str]:
    spans = {setter.name: text.literal(setter.name) for setter in text.setters}
    return {name: text[span] for name, span in spans.items() if span}


def _with_variables(text: RecipeText, values: Mapping[str, str]) -> RecipeText:
    spans = ((text.literal(name), value) for name, value in values.items())
    return text.edited(
        text.replacing_version(span, value) for span, value in spans if span and text[span] != value
    )
