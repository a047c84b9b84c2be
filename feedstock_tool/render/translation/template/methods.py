"""Python's string methods and Jinja's filters, in terms of the few filters that recipe.yaml has."""

import re
import string
from collections.abc import Mapping, Sequence
from dataclasses import replace

from feedstock_tool.render.translation.template.code import (
    EMPTY,
    Code,
    Kind,
    Precedence,
    compared,
    filtered,
    joined,
    list_of,
    literal,
    tested,
)
from feedstock_tool.render.translation.template.conditions import any_of, chosen

_FILTERS: Mapping[str, Kind] = {
    **dict.fromkeys(["first", "last", "max", "min"], "unknown"),
    **dict.fromkeys(["join", "lower", "trim", "upper"], "text"),
    **dict.fromkeys(["abs", "int", "length"], "number"),
    **dict.fromkeys(["list", "sort"], "list"),
}
_OTHER_NAMES = {"count": "length", "strip": "trim"}


class NoEqual(Exception):
    """Names something that recipe.yaml's Jinja cannot express."""


def whole(code: Code) -> Code:
    """What `split` gives must become a list before it is counted, or read from its end.

    Otherwise rattler-build before 0.69 fails, or silently gives nothing.
    """
    return filtered(code, "list", kind="list") if code.operator == "split" else code


def item_of(subject: Code, index: Code) -> Code:
    number = index.value if isinstance(index.value, int) else None
    if subject.operator == "list" and number is not None and abs(number) < len(subject.operands):
        return subject.operands[number]
    if subject.operator == "split" and number in (0, -1):
        return filtered(subject, "last" if number else "first")
    kind: Kind = "text" if subject.kind == "text" or subject.operator == "split" else "unknown"
    subject = subject if number is not None and number >= 0 else whole(subject)
    return Code(f"{subject.at(Precedence.ATOM)}[{index.text}]", kind=kind)


def slice_of(subject: Code, start: Code | None, stop: Code | None, step: Code | None = None) -> Code:
    is_head = not start and not step and stop and isinstance(stop.value, int) and stop.value >= 0
    bounds = ":".join(bound.text if bound else "" for bound in (start, stop, step)).removesuffix(
        ":" if not step else ""
    )
    return Code(
        f"{(subject if is_head else whole(subject)).at(Precedence.ATOM)}[{bounds}]", kind=subject.kind
    )


def through_filter(subject: Code, name: str, arguments: Sequence[Code]) -> Code:
    name = _OTHER_NAMES.get(name, name)
    match name, arguments:
        case "string", []:
            return as_text(subject)
        case "format", _:
            return with_percent_fields(subject, arguments)
        case "capitalize" | "replace", _:
            return through_method(as_text(subject), name, arguments)
        case "int", [_, *_]:
            raise NoEqual("`int` with arguments")
        case "length", []:
            subject = whole(subject)
    if name not in _FILTERS:
        raise NoEqual(f"the filter `{name}`")
    return filtered(subject, name, *arguments, kind=_FILTERS[name])


def as_text(code: Code) -> Code:
    if code.kind in ("number", "truth"):
        return Code(f'{code.at(Precedence.FILTER)} ~ ""', Precedence.JOIN, "text")
    return code


def through_method(subject: Code, name: str, arguments: Sequence[Code]) -> Code:
    match name, arguments:
        case "split", [] | [_] if isinstance(subject.value, str) and all(a.is_literal for a in arguments):
            return list_of(map(literal, subject.value.split(str(arguments[0].value) if arguments else None)))
        case "split", _:
            return filtered(subject, "split", *arguments, kind="list")
        case ("lower" | "upper", []) | ("replace", [_, _]) | ("strip", [] | [_]):
            return filtered(subject, _OTHER_NAMES.get(name, name), *arguments)
        case "replace", [old, new, count]:
            return filtered(filtered(subject, "split", old, count), "join", new)
        case "join", [items]:
            return filtered(items, "join", subject)
        case "startswith" | "endswith", [ends]:
            test = "startingwith" if name == "startswith" else "endingwith"
            return any_of(
                tested(subject, test, e) for e in (ends.operands if ends.operator == "list" else [ends])
            )
        case "capitalize", []:
            head, rest = item_of(subject, literal(0)), slice_of(subject, literal(1), None)
            return joined([filtered(head, "upper"), filtered(rest, "lower")])
        case "removeprefix", [Code(value=str(prefix))]:
            rest = slice_of(subject, literal(len(prefix)), None)
            return chosen([((tested(subject, "startingwith", literal(prefix)),), rest)], subject)
        case "removesuffix", [Code(value=str(suffix))]:
            rest = slice_of(subject, None, literal(-len(suffix)))
            return chosen([((tested(subject, "endingwith", literal(suffix)),), rest)], subject)
        case "partition", [separator]:
            pieces = filtered(subject, "split", separator, kind="list")
            rest = filtered(slice_of(pieces, literal(1), None), "join", separator)
            return list_of([item_of(pieces, literal(0)), _if_found(subject, separator), rest])
        case "rpartition", [separator]:
            head, last = _split_at_last(subject, separator)
            return list_of([head, _if_found(subject, separator), last])
        case "rsplit", [separator, Code(value=1)]:
            return list_of(_split_at_last(subject, separator))
        case "items", [] if subject.kind == "mapping" and subject.operands:
            return list_of(subject.operands)
        case "get", [key, default]:
            return filtered(item_of(subject, key), "default", default, kind=default.kind)
    raise NoEqual(f"the method `{name}` with these arguments" if arguments else f"the method `{name}`")


def _if_found(subject: Code, separator: Code) -> Code:
    return chosen([((compared(separator, "in", subject),), separator)], EMPTY)


def _split_at_last(subject: Code, separator: Code) -> tuple[Code, Code]:
    pieces = filtered(subject, "split", separator, kind="list")
    return filtered(slice_of(pieces, None, literal(-1)), "join", separator), item_of(pieces, literal(-1))


def with_fields(pattern: Code, arguments: Sequence[Code], named: Mapping[str, Code]) -> Code:
    """What `str.format` gives."""
    if not isinstance(pattern.value, str):
        raise NoEqual("`format` on a text that is not written out")
    values = {**{str(number): value for number, value in enumerate(arguments)}, **named}
    parts: list[str | Code] = []
    for number, (text, field, form, conversion) in enumerate(string.Formatter().parse(pattern.value)):
        parts.append(text)
        if field is not None:
            if form or conversion or (field or str(number)) not in values:
                raise NoEqual("`format` with such a field")
            parts.append(values[field or str(number)])
    return replace(joined(parts), kind="text")


def with_percent_fields(pattern: Code, arguments: Sequence[Code]) -> Code:
    pieces = re.split("%[sd]", str(pattern.value))
    if not pattern.is_literal or len(pieces) != len(arguments) + 1 or "%" in "".join(pieces):
        raise NoEqual("`%` with such fields")
    return joined(part for pair in zip(pieces, [*arguments, EMPTY], strict=True) for part in pair)
