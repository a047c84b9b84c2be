"""Reasons about conditions: which exclude each other, which follow from others, and how to choose by them.

A platform's names are known to depend on each other, and so are the values of one key. Any other part
of a condition may be true or false on its own.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from feedstock_tool.recipe.v1_language import PLATFORM_NAMES, platform_names
from feedstock_tool.render.translation.template.code import FALSE, TRUE, Code, Precedence, compared

PLATFORMS = ("linux-64", "linux-aarch64", "linux-ppc64le", "osx-64", "osx-arm64", "win-64", "win-arm64")
WINDOWS = Code("win", kind="truth")
Guard = tuple[Code, ...]  # conditions that must all hold
_OPPOSITES = {"==": "!=", "!=": "==", "in": "not in", "not in": "in"}
_MOST_FREE_PARTS = 10


def negated(code: Code) -> Code:
    if code.is_literal:
        return FALSE if code.value else TRUE
    if code.operator == "not":
        return code.operands[0]
    if code.operator in _OPPOSITES:
        return compared(code.operands[0], _OPPOSITES[code.operator], code.operands[1])
    return Code(f"not {code.at(Precedence.FILTER)}", Precedence.NOT, "truth", "not", (code,))


def all_of(codes: Iterable[Code]) -> Code:
    return _combined(codes, "and", TRUE, Precedence.AND)


def any_of(codes: Iterable[Code]) -> Code:
    return _combined(codes, "or", FALSE, Precedence.OR)


def _combined(codes: Iterable[Code], operator: str, neutral: Code, precedence: Precedence) -> Code:
    parts = (part for code in codes for part in (code.operands if code.operator == operator else (code,)))
    kept = tuple(dict.fromkeys(part for part in parts if part != neutral))
    if negated(neutral) in kept[:1] or (negated(neutral) in kept and all(c.kind == "truth" for c in kept)):
        return negated(neutral)
    if len(kept) < 2:
        return kept[0] if kept else neutral
    text = f" {operator} ".join(part.at(Precedence.NOT) for part in kept)
    is_truth = all(part.kind == "truth" for part in kept)
    return Code(text, precedence, "truth" if is_truth else "unknown", operator, kept)


def excludes(guard: Guard, other: Guard) -> bool:
    return not _is_possible(all_of((*guard, *other)))


def implies(guard: Guard, other: Guard) -> bool:
    return set(other) <= set(guard) or excludes(guard, (negated(all_of(other)),))


def beyond(guard: Guard, given: Guard) -> Guard:
    """The conditions of a guard that say something more than `given` and the ones before them."""
    kept: Guard = ()
    for condition in guard:
        if not implies((*given, *kept), (condition,)):
            kept += (condition,)
    return kept


def chosen(branches: Sequence[tuple[Guard, Code]], otherwise: Code | None, given: Guard = ()) -> Code:
    """The value of the first branch that holds. With no `otherwise`, it is empty where none does."""
    for count, (_, value) in enumerate(branches, 1):
        if implies(given, (any_of(all_of(guard) for guard, _ in branches[:count]),)):
            branches, otherwise = branches[: count - 1], value
            break
    for guard, value in reversed(branches):
        condition = all_of(guard)
        if (value, otherwise) in ((TRUE, FALSE), (FALSE, TRUE)) and condition.kind == "truth":
            otherwise = condition if value == TRUE else negated(condition)
        elif value != otherwise and condition != FALSE:
            text = f"{value.at(Precedence.OR)} if {condition.at(Precedence.OR)}"
            kind = value.kind if otherwise is None or otherwise.kind == value.kind else "unknown"
            otherwise = Code(f"{text} else {otherwise.text}" if otherwise else text, Precedence.CHOICE, kind)
    return otherwise or Code('""', kind="text", operator="literal", value="")


@lru_cache(maxsize=4096)
def _is_possible(condition: Code) -> bool:
    free = list(dict.fromkeys(part for part in _parts(condition) if part.text not in PLATFORM_NAMES))
    if len(free) > _MOST_FREE_PARTS:
        return True
    for values in itertools.product((True, False), repeat=len(free)):
        true = list(itertools.compress(free, values))
        if not any(_contradict(*pair) for pair in itertools.combinations(true, 2)):
            for platform in PLATFORMS:
                names = {name for name, holds in platform_names(platform).items() if holds}
                if _holds(condition, names.union(part.text for part in true)):
                    return True
    return False


def _contradict(one: Code, other: Code) -> bool:
    """Whether two tests of one key's value, or of how it starts, cannot both hold."""
    is_alike = one.operator == other.operator and one.operator in ("==", "is startingwith")
    if not is_alike or one.operands[0] != other.operands[0]:
        return False
    first, second = sorted((str(code.operands[1].value) for code in (one, other)), key=len)
    are_literal = one.operands[1].is_literal and other.operands[1].is_literal
    return are_literal and (one.operator == "==" or not second.startswith(first))


def _parts(condition: Code) -> Iterator[Code]:
    if condition.operator in ("and", "or", "not"):
        for operand in condition.operands:
            yield from _parts(operand)
    elif not condition.is_literal:
        yield negated(condition) if condition.operator in ("!=", "not in") else condition


def _holds(condition: Code, true: set[str]) -> bool:
    if condition.operator in ("and", "or"):
        results = (_holds(operand, true) for operand in condition.operands)
        return all(results) if condition.operator == "and" else any(results)
    if condition.operator in ("not", "!=", "not in"):
        return not _holds(negated(condition), true)
    return bool(condition.value) if condition.is_literal else condition.text in true
