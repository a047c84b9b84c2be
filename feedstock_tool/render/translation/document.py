"""The new recipe as a tree, and its text with the old recipe's comments in their places."""

import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.render.translation.template.code import Code, Text, text_of
from feedstock_tool.render.translation.template.conditions import (
    Guard,
    all_of,
    excludes,
    implies,
    negated,
)
from feedstock_tool.render.translation.template.lines import Comment
from feedstock_tool.yaml_nodes import parse_yaml

_WIDTH = 100
_NOT_TEXT = re.compile(r"(?i)true|false|yes|no|on|off|[+-]?[\d_.]+(e[+-]?\d+)?|0[xob]\w+")
_JINJA_START = re.compile(r"\$\{\{|\{[%#]")


@dataclass(eq=False)
class Value:
    """A scalar, list or mapping of the new recipe, with the lines of the old one that it stands for."""

    content: "str | list[Value] | dict[str, Value]"
    line: int = 0
    last_line: int = 0
    style: str = ""  # `plain` for a number, a truth value or a condition; `"` to force quotes; `>` to fold
    above: list[str] = field(default_factory=list)
    beside: list[str] = field(default_factory=list)
    below: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.content) or self.style == '"'

    def walk(self) -> "Iterator[Value]":
        yield self
        if not isinstance(self.content, str):
            for child in self.content.values() if isinstance(self.content, dict) else self.content:
                yield from child.walk()


NOTHING = Value("")


def template_of(text: Text) -> str:
    """Plain text that looks like Jinja stays text."""
    return "".join(
        "${{ " + part.text + " }}" if isinstance(part, Code) else _JINJA_START.sub(r'${{ "\g<0>" }}', part)
        for part in text_of(text)
    )


def scalar(text: Text | str, line: int = 0, style: str = "") -> Value:
    return Value(template_of((text,) if isinstance(text, str) else text), line, style=style)


def mapping(entries: Mapping[str, Value], line: int = 0) -> Value:
    """A mapping without its empty entries."""
    return Value({key: value for key, value in entries.items() if value}, line)


def sequence(items: Iterable[tuple[Guard, Value]], line: int = 0) -> Value:
    """A list in which items with conditions stand under `if`, `then` and `else`."""
    return Value(_branched([(guard, value) for guard, value in items if value], ()), line)


def _branched(items: Sequence[tuple[Guard, Value]], given: Guard) -> list[Value]:
    """An item joins an earlier one of its condition if all between them exclude it, so the order holds."""
    groups: list[tuple[Guard, list[tuple[Guard, Value]]]] = []
    for guard, value in items:
        earlier = itertools.dropwhile(lambda g: g[0] != guard[:1] and excludes(g[0], guard), reversed(groups))  # noqa: B023
        if guard and (group := next(earlier, None)) and group[0] == guard[:1]:
            group[1].append((guard[1:], value))
        else:
            groups.append((guard[:1], [(guard[1:], value)]))
    result: list[Value] = []
    open_branch: tuple[Guard, dict[str, Value]] | None = None
    for guard, members in groups:
        while guard and members[0][0] and len({inner[:1] for inner, _ in members}) == 1:
            guard, members = (*guard, members[0][0][0]), [(inner[1:], value) for inner, value in members]
        inner = _branched(members, (*given, *guard)) if guard else [members[0][1]]
        is_single = len(inner) == 1 and not (isinstance(inner[0].content, dict) and "if" in inner[0].content)
        body = inner[0] if is_single else Value(inner)
        if not guard:
            result += inner
            open_branch = None
        elif open_branch and _is_rest(open_branch[0], guard, given):
            open_branch[1]["else"], open_branch = body, None
        else:
            open_branch = guard, {"if": Value(all_of(guard).text, style="plain"), "then": body}
            result.append(Value(open_branch[1], members[0][1].line))
    return result


def _is_rest(first: Guard, second: Guard, given: Guard) -> bool:
    return excludes((*given, *first), second) and implies((*given, negated(all_of(first))), second)


def place_comments(document: Value, comments: Iterable[Comment], source: Sequence[str]) -> None:
    """Puts each comment beside what its line became, or else above what the next line became."""
    values = [value for value in document.walk() if value.line and value is not document]
    for comment in sorted(dict.fromkeys(comments), key=lambda comment: comment.line):
        own = [value for value in values if value.line <= comment.line <= max(value.line, value.last_line)]
        later = min((v for v in values if v.line > comment.line), key=lambda v: v.line, default=None)
        earlier = max((v for v in values[::-1] if v.line < comment.line), key=lambda v: v.line, default=None)
        if own and comment.indent is None and not own[-1].last_line > own[-1].line:
            own[-1].beside.append(comment.text)
        elif own:
            own[0].above.append(comment.text)
        elif earlier and _ends_block(comment, source):
            earlier.below.append(comment.text)
        else:
            (later.above if later else document.below).append(comment.text)


def _ends_block(comment: Comment, source: Sequence[str]) -> bool:
    """Whether a comment is indented further than the line that follows it."""
    following = next((line for line in source[comment.line :] if line.strip()[:1] not in ("", "#")), "")
    return comment.indent is None or comment.indent > len(following) - len(following.lstrip())


def document_text(document: Value) -> str:
    assert isinstance(document.content, dict)
    sections = [document.above, *(_lines(f"{key}:", value, key) for key, value in document.content.items())]
    return "\n\n".join("\n".join(lines) for lines in (*sections, document.below) if lines) + "\n"


def _lines(head: str, value: Value, key: str = "") -> list[str]:
    """The lines of a key or a list item, where `head` is the key with its colon, or the dash."""
    beside = "".join(f"  {comment}" for comment in value.beside)
    if isinstance(value.content, str):
        first, *rest = _scalar_lines(value.content, value.style)
        return [*value.above, f"{head} {first}{beside}", *_indented(rest), *value.below]
    if isinstance(value.content, dict):
        body = [line for name, child in value.content.items() for line in _lines(f"{name}:", child)]
    else:
        gap = [""] if key == "outputs" else []
        body = [line for child in value.content for line in (*gap, *_lines("-", child))][len(gap) :]
    if head != "-":
        return [*value.above, head + beside, *_indented(body), *value.below]
    remarks = list(itertools.takewhile(lambda line: line.startswith("#"), body))
    first, *rest = body[len(remarks) :]
    return [*value.above, *remarks, f"- {first}{beside}", *_indented(rest), *value.below]


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else "" for line in lines]


def _scalar_lines(text: str, style: str) -> list[str]:
    """The most readable spelling that YAML reads back as this text."""
    body = text.rstrip("\n")
    ending = "" if text.endswith("\n") else "-"
    escaped = '"' + "".join(map(_escaped, text)) + '"'
    spellings = [["'" + text.replace("'", "''") + "'"]] if '"' in text or "\\" in text else []
    if "\n" in text:
        spellings = [[f"|{ending}", *body.split("\n")], [f"|2{ending}", *body.split("\n")]]
    elif style != '"' and (style == "plain" or not _NOT_TEXT.fullmatch(text)):
        spellings.insert(0, [text])
    if style == ">" and max(map(len, body.split("\n"))) > _WIDTH:
        paragraphs = (_wrapped(paragraph) for paragraph in body.split("\n"))
        spellings.insert(0, [f">{ending}", *[line for lines in paragraphs for line in ("", *lines)][1:]])
    return next(
        (lines for lines in spellings if _reads_as(lines) in (text, body + ("\n" if not ending else ""))),
        [escaped],
    )


def _wrapped(paragraph: str) -> list[str]:
    return textwrap.wrap(paragraph, _WIDTH - 10, break_long_words=False, break_on_hyphens=False)


def _escaped(character: str) -> str:
    if character in '"\\\n\t':
        return {"\n": "\\n", "\t": "\\t"}.get(character, f"\\{character}")
    return character if character.isprintable() else f"\\U{ord(character):08x}"


def _reads_as(lines: Sequence[str]) -> str | None:
    text = "\n".join([f"key: {lines[0]}", *_indented(lines[1:]), ""])
    try:
        value = parse_yaml(text, lambda *_: Location(Path()))["key"].value
    except ToolError:
        return None
    return value if isinstance(value, str) else None
