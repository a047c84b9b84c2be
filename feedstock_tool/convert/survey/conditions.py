"""Conditions in build files, in a logic whose third value is "not known"."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

Truth: TypeAlias = bool | None
_LONGEST = 200  # tokens


def negated(truth: Truth) -> Truth:
    return None if truth is None else not truth


def all_of(truths: Iterable[Truth]) -> Truth:
    found = set(truths)
    return False if False in found else None if None in found else True


def any_of(truths: Iterable[Truth]) -> Truth:
    return negated(all_of(map(negated, truths)))


def evaluated(
    tokens: Sequence[str], atom: Callable[[list[str]], Truth], words: tuple[str, str, str]
) -> Truth:
    """Evaluates a condition. `words` are the language's or, and, and not; `atom` judges what is between."""
    either, both, opposite = words
    if not tokens or len(tokens) > _LONGEST:
        return None
    if len(parts := _split(tokens, either)) > 1:
        return any_of(evaluated(part, atom, words) for part in parts)
    if len(parts := _split(tokens, both)) > 1:
        return all_of(evaluated(part, atom, words) for part in parts)
    if tokens[0] == opposite:
        return negated(evaluated(tokens[1:], atom, words))
    if tokens[0] == "(" and tokens[-1] == ")":
        return evaluated(tokens[1:-1], atom, words)
    return atom(list(tokens))


def _split(tokens: Sequence[str], word: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if token == word and not depth:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts
