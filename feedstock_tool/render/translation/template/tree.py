"""The YAML of a template as a tree in which every value knows when it holds, and a key may be repeated."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.recipe.selectors import SelectedText
from feedstock_tool.render.translation.template.code import EMPTY, Code, Text, joined, plain, text_of
from feedstock_tool.render.translation.template.conditions import (
    Guard,
    all_of,
    any_of,
    beyond,
    chosen,
    excludes,
    implies,
    negated,
)
from feedstock_tool.render.translation.template.lines import Comment, Line, Loop, Template

_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class Part:
    """A scalar, a list or a mapping. Its guard holds the conditions of all that it stands in, too."""

    line: int
    guard: Guard = ()
    text: Text = ()
    items: "tuple[Part, ...]" = ()
    entries: "tuple[tuple[str, Part], ...]" = ()
    loops: tuple[Loop, ...] = ()
    style: str = ""  # YAML's: a quote, `|` or `>`; and `>` too for any other scalar of several lines
    last_line: int = 0
    rows: "tuple[Part, ...]" = ()  # the lines of a literal block, if they have conditions of their own

    def within(self, given: Guard, also: Guard = ()) -> "Part":
        """The part for a place where `given` holds already, and under the further conditions `also`."""
        holding = (*given, *also)
        return replace(
            self,
            guard=self.guard if self.loops else beyond((*also, *self.guard), given),
            items=tuple(item.within(given, also) for item in self.items if not excludes(item.guard, holding)),
            entries=tuple(
                (k, v.within(given, also)) for k, v in self.entries if not excludes(v.guard, holding)
            ),
            rows=tuple(row.within(given, also) for row in self.rows),
        )


@dataclass(frozen=True)
class Field:
    """All the values that one key can have. Those of a key that is not there are none."""

    parts: tuple[Part, ...] = ()

    def __getitem__(self, key: str) -> "Field":
        """Of two equal keys that both hold, the last wins."""
        found = [value for part in self.parts for name, value in part.entries if name == key]
        kept: list[Part] = []
        for index, value in enumerate(found):
            later = (other for other in found[index + 1 :] if not value.text or other.text != value.text)
            rivals = [other.guard for other in later if not excludes(value.guard, other.guard)]
            if not any(implies(value.guard, rival) for rival in rivals):
                unless = tuple(negated(all_of(beyond(rival, value.guard))) for rival in rivals)
                kept.append(value.within((), unless) if rivals else value)
        return Field(tuple(kept))

    def __or__(self, other: "Field") -> "Field":
        return self if self else other

    def __bool__(self) -> bool:
        return any(part.text or part.items or part.entries for part in self.parts)

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for part in self.parts for key, _ in part.entries))

    @property
    def line(self) -> int:
        return self.parts[0].line if self.parts else 0

    @property
    def items(self) -> list[Part]:
        """The entries of a list. Any other value counts as a list of one."""
        found = (item for part in self.parts for item in part.items or [part])
        return [item for item in found if item.text or item.entries or item.items]

    @property
    def scalars(self) -> list[Part]:
        return [item for item in self.items if item.text]

    def replacing(self, **fields: "Field") -> "Field":
        """A mapping with these values for some keys, and its own for the rest."""
        entries = [(key, part) for key in self.keys if key not in fields for part in self[key].parts]
        entries += ((key, part) for key, field in fields.items() for part in field.parts)
        return Field((Part(self.line, entries=tuple(entries)),))


ABSENT = Field()


def when_any(parts: Iterable[Part]) -> Code:
    """The condition under which at least one of these parts is there."""
    return any_of(all_of(part.guard) for part in parts)


def is_true(part: Part) -> bool:
    """Whether a value that is written out is one that conda-build takes for true."""
    return (plain(part.text) or "").lower() not in ("", "false", "no", "off")


def parse_template(template: Template, selected: SelectedText) -> Field:
    """Also adds the comments that end lines to those of the template."""
    try:
        parser = _Parser(template)
        document = parser.document()
    except MarkedYAMLError as error:
        number = template.lines[min(error.problem_mark.line, len(template.lines) - 1)].number
        location = Location.of_line(selected.path, "\n".join(selected.lines), number)
        message = f"with the lines of all its variants together, the recipe is no valid YAML: {error.problem}"
        raise ToolError(message, location, "give each variant a whole key or item of its own here") from None
    for row, line in enumerate(template.lines):
        starts = (found.start() for found in re.finditer(r"(?<=\s)#", line.text))
        if (start := next((s for s in starts if not parser.is_in_scalar(row, s)), None)) is not None:
            own = selected.lines[line.number - 1].split("#", line.text.count("#", 0, start) + 1)[-1]
            template.comments.append(Comment(line.number, f"#{own}".rstrip()))
    return Field((document,))


class _Parser:
    def __init__(self, template: Template) -> None:
        self.template = template
        self.lines = template.lines
        text = "".join(f"{line.text}\n" for line in self.lines)
        self._events: Iterator[Any] = YAML(typ="base", pure=True).parse(text)
        self._anchors: dict[str, Part] = {}
        self._scalars: list[tuple[tuple[int, int], tuple[int, int]]] = []

    def is_in_scalar(self, row: int, column: int) -> bool:
        return any(start <= (row, column) < end for start, end in self._scalars)

    def document(self) -> Part:
        next(self._events), next(self._events)
        return self._part(next(self._events), ())

    def _part(self, event: Any, outer: Guard, own: Line | None = None) -> Part:
        """`own` is the line of its key, whose conditions hold for the value."""
        line = own or self.lines[min(event.start_mark.line, len(self.lines) - 1)]
        guard = line.guard if line.loops else beyond((*outer, *line.guard), ())
        part = Part(line.number, guard, loops=line.loops)
        if isinstance(event, events.AliasEvent):
            return replace(self._anchors[event.anchor].within((), guard), line=line.number)
        if isinstance(event, events.ScalarEvent):
            part = self._scalar(event, part)
        elif isinstance(event, events.SequenceStartEvent):
            part = replace(part, items=tuple(self._items(guard)))
        else:
            part = replace(part, entries=tuple(self._entries(guard if own else outer)))
        if event.anchor:
            self._anchors[event.anchor] = part
        return part

    def _entries(self, outer: Guard) -> Iterator[tuple[str, Part]]:
        while not isinstance(key := next(self._events), events.MappingEndEvent):
            name = plain(self._part(key, outer).text) or ""
            value = self._part(next(self._events), outer, self.lines[key.start_mark.line])
            yield from value.entries if name == "<<" else [(name, value)]

    def _items(self, outer: Guard) -> list[Part]:
        """Where a mapping's first line is left out, its other lines belong to the mapping before it."""
        items: list[Part] = []
        while not isinstance(event := next(self._events), events.SequenceEndEvent):
            item = self._part(event, outer)
            strays = [(key, value) for key, value in item.entries if not implies(value.guard, item.guard)]
            unless: Guard = (negated(all_of(beyond(item.guard, outer))),)
            for index, earlier in reversed(list(enumerate(items))) if strays else ():
                given = (*earlier.guard, *unless)
                taken = [(k, v.within((), given)) for k, v in strays if not excludes(v.guard, given)]
                items[index] = replace(earlier, entries=(*earlier.entries, *taken))
                unless += (negated(all_of(beyond(earlier.guard, outer))),)
            items.append(item.within((), item.guard) if strays else item)
        return items

    def _scalar(self, event: Any, part: Part) -> Part:
        start, end, style = event.start_mark, event.end_mark, event.style or ""
        is_block = style in ("|", ">")
        self._scalars.append(
            ((start.line + 1, 0) if is_block else (start.line, start.column), (end.line, end.column))
        )
        if not style and event.value in _NULLS:
            return part
        rows = self.lines[start.line + is_block : end.line + bool(end.column)]
        rows = [row for row in rows if row.text.strip()][: None if end.column == 0 or not is_block else -1]
        part = replace(
            part,
            text=self.template.text(event.value),
            style=">" if len(rows) > 1 and not is_block else style,
            last_line=rows[-1].number if rows else 0,
        )
        if all(implies(part.guard, row.guard) for row in rows) or style in ("'", '"'):
            return part
        indent = len(rows[0].text) - len(rows[0].text.lstrip()) if is_block else start.column
        texts = [
            rows[0].text[indent:],
            *(row.text[indent:] if style == "|" else row.text.strip() for row in rows[1:]),
        ]
        own = [
            Part(row.number, beyond((*part.guard, *row.guard), ()), self.template.text(text))
            for row, text in zip(rows, texts, strict=True)
        ]
        return replace(
            part, text=_with_conditions(own, part.guard, style), rows=tuple(own) if style == "|" else ()
        )


def _with_conditions(rows: Sequence[Part], given: Guard, style: str) -> Text:
    """The text of a scalar whose lines have conditions of their own."""
    pieces = (joined([*row.text, "\n" if style == "|" else " "]) for row in rows)
    return text_of(
        chosen([(beyond(row.guard, given), p)], EMPTY) for row, p in zip(rows, pieces, strict=True)
    )
