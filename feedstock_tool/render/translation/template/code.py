"""Expressions in recipe.yaml's Jinja, and text that has such expressions in it."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import Literal

Kind = Literal["text", "number", "truth", "list", "mapping", "unknown"]
_STRING_OR_NAME = re.compile(r'"(?:\\.|[^"\\])*"|(?<![\w.])(?<!\| )([A-Za-z_]\w*)\b(?!=(?!=))')
_KINDS: dict[type, Kind] = {bool: "truth", int: "number", str: "text"}


class Precedence(IntEnum):
    CHOICE = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARISON = auto()
    SUM = auto()
    JOIN = auto()
    PRODUCT = auto()
    FILTER = auto()
    ATOM = auto()


@dataclass(frozen=True)
class Code:
    text: str
    precedence: Precedence = Precedence.ATOM
    kind: Kind = "unknown"
    operator: str = ""  # `literal`, `list`, `mapping`, `not`, or the operator between its operands
    operands: "tuple[Code, ...]" = ()
    value: str | int | float | None = None  # of a literal

    def at(self, precedence: int) -> str:
        """The text as an operand that must bind at least this tightly."""
        return self.text if self.precedence >= precedence else f"({self.text})"

    @property
    def is_literal(self) -> bool:
        return self.operator == "literal"

    @property
    def names(self) -> set[str]:
        return set(filter(None, _STRING_OR_NAME.findall(self.text)))

    def with_names(self, values: "Mapping[str, Code]") -> "Code":
        """The same expression with others in place of some of its variables."""
        if self.text in values:
            return values[self.text]
        if self.names.isdisjoint(values):
            return self

        def replacement(found: re.Match[str]) -> str:
            return values[found[1]].at(Precedence.ATOM) if found[1] in values else found[0]

        operands = tuple(operand.with_names(values) for operand in self.operands)
        return replace(self, text=_STRING_OR_NAME.sub(replacement, self.text), operands=operands)


Text = tuple[str | Code, ...]


def literal(value: str | float | None) -> Code:
    text = "none" if value is None else json.dumps(value, ensure_ascii=False)
    return Code(text, kind=_KINDS.get(type(value), "unknown"), operator="literal", value=value)


TRUE, FALSE, EMPTY = literal(True), literal(False), literal("")


def list_of(items: Iterable[Code]) -> Code:
    operands = tuple(items)
    return Code(f"[{', '.join(item.text for item in operands)}]", Precedence.ATOM, "list", "list", operands)


def mapping_of(pairs: Sequence[tuple[Code, Code]]) -> Code:
    """No space follows a colon, since YAML would take that for a key of its own."""
    text = ", ".join(f"{key.text}:{value.text}" for key, value in pairs)
    return Code(f"{{{text} }}", Precedence.ATOM, "mapping", "mapping", tuple(map(list_of, pairs)))


def called(
    function: str, *arguments: Code, kind: Kind = "text", options: Mapping[str, Code] | None = None
) -> Code:
    listed = [argument.text for argument in arguments]
    listed += (f"{name}={value.text}" for name, value in (options or {}).items())
    return Code(f"{function}({', '.join(listed)})", kind=kind)


def filtered(subject: Code, name: str, *arguments: Code, kind: Kind = "text") -> Code:
    call = called(name, *arguments).text if arguments else name
    return Code(f"{subject.at(Precedence.FILTER)} | {call}", Precedence.FILTER, kind, name, (subject,))


def tested(subject: Code, name: str, *arguments: Code) -> Code:
    call = called(name, *arguments).text if arguments else name
    text = f"{subject.at(Precedence.FILTER)} is {call}"
    return Code(text, Precedence.COMPARISON, "truth", f"is {name}", (subject, *arguments))


def compared(left: Code, operator: str, right: Code) -> Code:
    text = f"{left.at(Precedence.SUM)} {operator} {right.at(Precedence.SUM)}"
    return Code(text, Precedence.COMPARISON, "truth", operator, (left, right))


def calculated(left: Code, operator: str, right: Code) -> Code:
    precedence = Precedence.SUM if operator in "+-" else Precedence.PRODUCT
    kind: Kind = "list" if "list" in (left.kind, right.kind) else "number"
    if operator == "+" and left.kind == right.kind == "unknown":
        kind = "unknown"
    first = left.operands if left.operator == operator == "+" else (left,)
    text = f"{left.at(precedence)} {operator} {right.at(precedence + 1)}"
    return Code(text, precedence, kind, operator, (*first, right))


def joined(parts: Iterable[str | Code]) -> Code:
    """The expression whose value is these parts, one after another."""
    merged = text_of(parts)
    codes = tuple(literal(part) if isinstance(part, str) else part for part in merged)
    if len(codes) < 2:
        return codes[0] if codes else EMPTY
    return Code(" ~ ".join(code.at(Precedence.FILTER) for code in codes), Precedence.JOIN, "text", "~", codes)


def text_of(parts: Iterable[str | Code]) -> Text:
    """The parts with literals written out, and neighbouring pieces of plain text merged."""
    merged: list[str | Code] = []
    for part in parts:
        pieces = part.operands if isinstance(part, Code) and part.operator == "~" else (part,)
        for piece in (str(p.value) if isinstance(p, Code) and p.is_literal else p for p in pieces):
            if isinstance(piece, str) and merged and isinstance(merged[-1], str):
                merged[-1] += piece
            elif piece:
                merged.append(piece)
    return tuple(merged)


def plain(text: Text) -> str | None:
    """The text, if it has no expression."""
    return None if any(isinstance(part, Code) for part in text) else shape(text)


HOLE = "\ue000"


def shape(text: Text) -> str:
    """The text with one `HOLE` for each expression, for patterns to work on."""
    return "".join(part if isinstance(part, str) else HOLE for part in text)


def reshaped(text: Text, new_shape: str) -> Text:
    """Text of another shape, whose holes are filled with the first expressions of this one."""
    codes = (part for part in text if isinstance(part, Code))
    return text_of(next(codes) if piece == HOLE else piece for piece in re.split(f"({HOLE})", new_shape))


def names_in(text: Text) -> set[str]:
    return {name for part in text if isinstance(part, Code) for name in part.names}
