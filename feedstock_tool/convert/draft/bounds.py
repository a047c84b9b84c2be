"""The index's version ranges in conda's spelling."""

from collections.abc import Iterable

from packaging.specifiers import Specifier

from feedstock_tool.convert.package import Computed, Text
from feedstock_tool.project.conda import conda_clauses
from feedstock_tool.versions import is_package_spec


def as_constraint(clauses: Iterable[Specifier], own_version: str = "") -> Text:
    """Turns PEP 440 clauses into a conda constraint. A pin on `own_version` follows the recipe's version."""
    parts = conda_clauses(clauses)
    if parts == [f"=={own_version}"]:
        return "==", Computed("version")
    text = ",".join(parts)
    return (text,) if text and is_package_spec(f"x {text}") else ()


def both(first: Text, second: Text) -> Text:
    """The range that two constraints admit together.

    A pin or a build string in the first one stands alone.
    """
    match first, second:
        case [str(one)], [str(other)] if one[0] in "<>!" and " " not in one and "|" not in one:
            return (",".join(dict.fromkeys([*one.split(","), *other.split(",")])),)
    return first or second
