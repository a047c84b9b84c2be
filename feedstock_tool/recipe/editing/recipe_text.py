"""Where the variables, keys, hashes and list items of a recipe stand in its text.

What differs between the two formats is in one subclass for each.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

from jinja2 import Environment

from feedstock_tool.recipe.editing.jinja_tags import Tag, Token, tags_in
from feedstock_tool.recipe.editing.outline import Entry, outline
from feedstock_tool.recipe.editing.text import BOM, Edit, Span, Text

# conda-build takes these out before Jinja sees the text.
_COMMENT_LINE_OR_SELECTOR = re.compile(r"^[ \t]*#.*|(?<=\s)#\s*\[[^\n]{0,2000}\][ \t]*$", re.MULTILINE)
_COMMENT = re.compile(r"(?<=\s)#.*")
_HEX = r"(?<![0-9A-Za-z])[0-9a-fA-F]{32,128}(?![0-9A-Za-z])"
_HASH_LENGTHS = (32, 40, 56, 64, 96, 128)


class Setter(NamedTuple):
    """A Jinja `set`, or an entry of `context`."""

    name: str
    value: Span  # with its quotes
    is_jinja: bool  # the whole value is an expression


class RecipeText(Text, ABC):
    """A recipe's text, with the places of its parts. `text[span]` gives that part of `code`."""

    lexer: ClassVar[Environment]

    @property
    @abstractmethod
    def setters(self) -> list[Setter]:
        """Each place where the recipe sets a variable."""

    @abstractmethod
    def adding_variable(self, name: str, value: str) -> Edit | None:
        """An edit that sets a variable to some text, or None where the recipe has no place for one."""

    @abstractmethod
    def item_lines(self, text: str, platform: str = "", python: str = "") -> list[str]:
        """The lines of a list item. Its condition may be a platform's name, or a range such as `<3.11`."""

    @cached_property
    def _flat(self) -> str:
        """`raw` at the same offsets, with only `\\n` as a line end."""
        flat = self.raw.replace("\r\n", " \n").replace("\r", "\n").replace(BOM, " ")
        return _COMMENT_LINE_OR_SELECTOR.sub(lambda comment: " " * len(comment[0]), flat)

    @cached_property
    def _all_tags(self) -> list[Tag]:
        return list(tags_in(self._flat, self.lexer))

    @cached_property
    def _skeleton(self) -> str:
        """`_flat` with letters in place of each expression, and spaces in place of other tags."""
        return _masked(
            self._flat, ((tag.span, "x" if tag.kind == "variable" else " ") for tag in self._all_tags)
        )

    @cached_property
    def _comments(self) -> list[tuple[Span, str]]:
        spans = [Span(*found.span()) for found in _COMMENT.finditer(self._skeleton)]
        return [
            (span, " ") for span in (*spans, *(tag.span for tag in self._all_tags if tag.kind == "comment"))
        ]

    @cached_property
    def code(self) -> str:
        """`raw`, with spaces in place of comments and selectors."""
        return _masked(self._flat, self._comments)

    @cached_property
    def tags(self) -> list[Tag]:
        """The Jinja statements and expressions outside comments."""
        return [tag for tag in self._all_tags if self.code[tag.span.start] != " "]

    @cached_property
    def entries(self) -> list[Entry]:
        return list(outline(_masked(self._skeleton, self._comments), self.code, self.lines))

    def __getitem__(self, span: Span) -> str:
        return self.code[span.start : span.end]

    def search(self, pattern: str, *within: Span) -> Iterator[re.Match[str]]:
        compiled = re.compile(pattern)
        return (found for span in dict.fromkeys(within) for found in compiled.finditer(self.code, *span))

    def comment_on(self, line: int) -> str:
        """The comment or selector at the end of a line, with the spaces before it."""
        return self.written(self.line(line))[len(self[self.line(line)].rstrip()) :]

    def has_comment_above(self, line: int) -> bool:
        return line > 1 and self.written(self.line(line - 1)).lstrip().startswith("#")

    def with_key(self, *keys: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.key in keys]

    def item_on(self, line: int) -> Entry | None:
        """The list item that has a line to itself."""
        found = [entry for entry in self.entries if entry.line == line]
        is_alone = len(found) == 1 and found[0].is_item and self[self.line(line)].lstrip().startswith("-")
        return found[0] if is_alone else None

    def parent_of(self, entry: Entry) -> Entry | None:
        path = entry.path if entry.is_item else entry.path[:-1]
        above = [
            other for other in self.entries if other.key and other.path == path and other.line <= entry.line
        ]
        return above[-1] if above else None

    def below(self, parent: Entry) -> list[Entry]:
        """The entries under a key, at any depth."""
        found = []
        for entry in self.entries[self.entries.index(parent) + 1 :]:
            if entry.column + entry.is_item <= parent.column and entry.line > parent.line:
                is_in_list = self[self.line(entry.line)].startswith(" " * parent.column + "- ")
                if not is_in_list:
                    break
            found.append(entry)
        return found

    def lines_of(self, key: Entry) -> Span:
        """The whole lines of a key and of all that stands under it."""
        return self.whole_lines(key.line, max(entry.line for entry in (key, *self.below(key))))

    def section(self, name: str) -> Entry | None:
        return next((entry for entry in self.with_key(name) if len(entry.path) == 1), None)

    def removing_items(self, items: Sequence[Entry]) -> list[Edit]:
        """Edits that take list items out, with each key or `if` that would be left with nothing under it."""
        gone = list(items)
        for entry in gone:
            if entry.key == "then":
                siblings = [
                    e
                    for e in self.entries
                    if e.key and (e.path[:-1], e.column) == (entry.path[:-1], entry.column)
                ]
                place = siblings.index(entry)
                if [sibling.key for sibling in siblings[place + 1 : place + 2]] == ["else"]:
                    return []
                gone.append(siblings[place - 1])
            elif (key := self.parent_of(entry)) and key not in gone and set(self.below(key)) <= set(gone):
                gone.append(key)
        return [self.removing(entry.line, entry.line) for entry in gone]

    def literal(self, variable: str) -> Span | None:
        """The value that a variable is first given, without its quotes, if that is written out."""
        setter = next((setter for setter in self.setters if setter.name == variable), None)
        found = setter and re.fullmatch(r"""(["']?)([\w.+!-]+)\1""", self[setter.value])
        if not setter or not found or (setter.is_jinja and not found[1] and not found[2][0].isdecimal()):
            return None
        return Span(setter.value.start + found.start(2), setter.value.start + found.end(2))

    def replacing_version(self, span: Span, version: str) -> Edit:
        """An edit of a version's literal, which adds quotes where it would be read as a number."""
        is_bare = self.code[span.start - 1] in " =("
        in_jinja = any(setter.is_jinja and setter.value.holds(span) for setter in self.setters)
        loses_a_zero = re.fullmatch(r"\d+\.\d*0", version)  # 1.10 would become 1.1
        return Edit(span, f'"{version}"' if is_bare and (in_jinja or loses_a_zero) else version)

    @cached_property
    def hashes(self) -> list[Span]:
        """Each literal that looks like a hash or a commit."""
        return [
            Span(*found.span()) for found in self.search(_HEX, self.whole) if len(found[0]) in _HASH_LENGTHS
        ]

    def setters_behind(self, span: Span) -> list[Setter]:
        """The setters of the variables that a span reads, directly or through other variables."""
        found: list[Setter] = []
        pending = [span]
        for place in pending:
            names = {token.text for token in self._names if place.holds(token.span)}
            new = [setter for setter in self.setters if setter.name in names and setter not in found]
            found += new
            pending += (setter.value for setter in new)
        return found

    @cached_property
    def _names(self) -> list[Token]:
        return [token for tag in self.tags for token in tag.tokens if token.kind == "name"]

    def with_variables(self, spans: Sequence[Span]) -> list[Span]:
        """Some spans, and the values of the variables that they read."""
        return [*spans, *(setter.value for span in spans for setter in self.setters_behind(span))]


class MetaYamlText(RecipeText):
    lexer = Environment(keep_trailing_newline=True)

    @cached_property
    def setters(self) -> list[Setter]:
        found: list[Setter] = []
        for tokens in (tag.tokens for tag in self.tags if tag.kind == "block"):
            words = [token.text for token in tokens]
            if words[:1] == ["set"] and "=" in words[:-1]:
                equals = words.index("=")
                value = Span(tokens[equals + 1].span.start, tokens[-1].span.end)
                found += (
                    Setter(token.text, value, True) for token in tokens[1:equals] if token.kind == "name"
                )
        return found

    def adding_variable(self, name: str, value: str) -> Edit | None:
        version = self.literal("version")
        return self.inserting(
            self.line_of(version.start) if version else 0, [f'{{% set {name} = "{value}" %}}']
        )

    def item_lines(self, text: str, platform: str = "", python: str = "") -> list[str]:
        condition = " and ".join(filter(None, [platform, python and f"py{python.replace('.', '')}"]))
        return [f"- {text}" + (f"  # [{condition}]" if condition else "")]


class RecipeYamlText(RecipeText):
    # Only expressions count in this format. A script's `${#array}` begins no comment.
    lexer = Environment(
        "\0%",
        "%\0",
        "${{",
        "}}",
        comment_start_string="\0#",
        comment_end_string="#\0",
        keep_trailing_newline=True,
    )

    @cached_property
    def setters(self) -> list[Setter]:
        found = []
        for entry in (e for e in self.entries if e.key and len(e.path) == 2 and e.path[0] == "context"):
            start = self.code.index(":", self.line(entry.line).start + entry.column) + 1
            written = self.code[start : self.lines_of(entry).end]
            value = Span(start + len(written) - len(written.lstrip()), start + len(written.rstrip()))
            found.append(Setter(entry.key, value, False))
        return found

    def adding_variable(self, name: str, value: str) -> Edit | None:
        context = self.section("context")
        first = next(iter(self.below(context)), None) if context else None
        if not context or not first or first.line == context.line:
            return None
        return self.inserting(context.line, [f'{" " * first.column}{name}: "{value}"'])

    def item_lines(self, text: str, platform: str = "", python: str = "") -> list[str]:
        condition = " and ".join(filter(None, [platform, python and f'match(python, "{python}")']))
        return [f"- if: {condition}", f"  then: {text}"] if condition else [f"- {text}"]


def recipe_text(name: str, content: bytes) -> RecipeText:
    """A file's editable text, in the format that its name or path says. Variant files count as meta.yaml."""
    return (RecipeYamlText if name.endswith("recipe.yaml") else MetaYamlText).of(content)


def _masked(text: str, masks: Iterable[tuple[Span, str]]) -> str:
    """The text with a filler in place of each character of some spans, except for line ends."""
    characters = list(text)
    for (start, end), filler in masks:
        characters[start:end] = (c if c == "\n" else filler for c in text[start:end])
    return "".join(characters)
