"""Moves a recipe's version range along with upstream's, one side at a time.

The sides are the lower bound, the upper bound, an exact pin and the excluded versions. A side follows
upstream if the recipe says there what upstream's old release said. Any other is the maintainer's choice, and
stays.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, Specifier, SpecifierSet
from packaging.utils import canonicalize_version

from feedstock_tool.project.conda import conda_clauses
from feedstock_tool.versions import admits_none, is_package_spec

_CLAUSE = re.compile(r"(==|[<>!~]=|[<>=]|) *(\d[\w.*+!]*)")
RANGE = re.compile(rf"{_CLAUSE.pattern}(?: *, *{_CLAUSE.pattern})*(?=$| )")
_SIDES = {">": "lower", ">=": "lower", "<": "upper", "<=": "upper", "!=": "excluded"}


class Clause(NamedTuple):
    operator: str
    version: str

    @property
    def side(self) -> str:
        return _SIDES.get(self.operator, "exact")

    @property
    def meaning(self) -> tuple[str, str]:
        """The bound in a normal form, in which `<2` equals `<2.0.0a0`, and `==1.4` equals `1.4.*`."""
        version = self.version.removesuffix("*").removesuffix(".")
        if self.operator == "<":
            version = re.sub(r"\.?(a|dev)0?$", "", version)
        return "" if self.side == "exact" else self.operator, canonicalize_version(version)

    def __str__(self) -> str:
        return self.operator + self.version


def clauses_in(text: str) -> list[Clause]:
    """Splits a version range into its clauses. `~=` becomes a lower and an upper bound."""
    clauses = []
    for clause in (Clause(*found) for found in _CLAUSE.findall(text)):
        try:
            clauses += (
                of_upstream(SpecifierSet([Specifier(str(clause))])) if clause.operator == "~=" else [clause]
            )
        except InvalidSpecifier:
            clauses.append(clause)
    return clauses


def of_upstream(specifiers: SpecifierSet) -> list[Clause]:
    return clauses_in(",".join(conda_clauses(specifiers)))


def _meanings(clauses: Sequence[Clause], side: str | None = None) -> set[tuple[str, str]]:
    return {clause.meaning for clause in clauses if side in (None, clause.side)}


def is_same(one: Sequence[Clause], other: Sequence[Clause]) -> bool:
    return _meanings(one) == _meanings(other)


def has_change(own: Sequence[Clause], old: Sequence[Clause], new: Sequence[Clause]) -> bool:
    """Whether a recipe's range has all that upstream added, and nothing that it took away."""
    was, now = _meanings(old), _meanings(new)
    return now - was <= _meanings(own) and not (was - now) & _meanings(own)


def moved(own: Sequence[Clause], old: Sequence[Clause], new: Sequence[Clause]) -> list[Clause]:
    """The recipe's range after upstream's went from `old` to `new`. It stays if no version would be left."""
    result = list(own)
    has_all = _meanings(old, "lower") | _meanings(old, "upper") | _meanings(old, "exact") <= _meanings(own)
    for side in ("lower", "exact", "upper", "excluded"):
        was, has = _meanings(old, side), _meanings(own, side)
        follows = was <= has if side == "excluded" else was == has
        if not follows or not (was or has_all) or (not was and side != "exact" and _is_own_pin(own, old)):
            continue
        gone = [clause for clause in result if clause.meaning in was - _meanings(new)]
        added = [clause for clause in new if clause.side == side and clause.meaning not in has]
        if len(gone) == len(added) == 1:
            result[result.index(gone[0])] = _in_style_of(gone[0], added[0])
        else:
            kept = [clause for clause in result if clause not in gone]
            result = [*added, *kept] if side == "lower" else [*kept, *added]
    text = ",".join(map(str, result))
    is_sound = not text or (is_package_spec(f"x {text}") and not admits_none(text))
    return result if is_sound else list(own)


def _is_own_pin(own: Sequence[Clause], old: Sequence[Clause]) -> bool:
    return bool(_meanings(own, "exact") - _meanings(old))


def _in_style_of(written: Clause, new: Clause) -> Clause:
    if new.side == "exact" and "*" not in new.version + written.version:
        return new._replace(operator=written.operator)
    ending = re.search(r"(\.0)?a0$", written.version)
    is_plain = new.operator == "<" and re.fullmatch(r"[\d.]+", new.version)
    return new._replace(version=new.version + ending[0]) if ending and is_plain else new
