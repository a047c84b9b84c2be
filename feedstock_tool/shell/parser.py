"""Reads a bash fragment into statements whose parts know their place in the text."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from tree_sitter import Node

from feedstock_tool.shell.grammar import Span, syntax_tree

_BARE = re.compile(r"[\w.,:=/+*@%-]+")
_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion")


class Quoting(Enum):
    BARE = auto()
    DOUBLE = auto()  # also a here-document that expands, and arithmetic
    SINGLE = auto()
    SEALED = auto()  # nothing can be expanded here: a quoted here-document, `$'…'` or a comment


@dataclass(frozen=True)
class Word(Span):
    literal: str | None  # its value, if it holds no expansion


@dataclass(frozen=True)
class Assignment(Span):
    name: str
    value: Span
    runs_command: bool


@dataclass(frozen=True)
class Command(Span):
    """A command, spanning its name and arguments. `whole` also spans its assignments and redirections."""

    words: tuple[Word, ...]
    whole: Span

    @property
    def name(self) -> str:
        return self.words[0].literal or ""


@dataclass(frozen=True)
class Variable(Span):
    """A use of a variable. The span is all of `$x` or `${x}`, but only the name in `${x%.so}` or `$((x))`."""

    name: str
    is_whole: bool


@dataclass(frozen=True)
class Statement(Span):
    """A top-level statement. If it is not `understood`, parsing failed, and it spans the rest of the text."""

    comments: tuple[str, ...]
    understood: bool
    commands: tuple[Command, ...]
    assignments: tuple[Assignment, ...]
    variables: tuple[Variable, ...]
    lint_codes: frozenset[str]  # what shellcheck would say of code that is kept as its author wrote it


class Script:
    def __init__(self, text: str) -> None:
        self.text = text
        self._root = syntax_tree(text)

    def __getitem__(self, span: Span) -> str:
        return self.text[span.start : span.end]

    def statements(self) -> Iterator[Statement]:
        comments: list[str] = []
        last_row = -1
        for node in self._root.named_children if not self._root.is_error else [self._root]:
            if node.type == "comment":
                if node.start_point[0] != last_row:
                    comments.append(self[_span(node)])
                continue
            following = node.next_sibling
            understood = not node.has_error and not (following and following.is_missing)
            end = following.end_byte if following and following.type == "&" else node.end_byte
            yield self._statement(node, end if understood else len(self.text), tuple(comments), understood)
            if not understood:
                return
            comments, last_row = [], node.end_point[0]

    def quoting_at(self, offset: int) -> Quoting:
        node = self._root.descendant_for_byte_range(offset, offset + 1)
        while node is not None:
            if node.type == "raw_string":
                return Quoting.SINGLE
            if node.type in ("ansi_c_string", "comment"):
                return Quoting.SEALED
            if node.type == "heredoc_body" and node.parent:
                opening = next(child for child in node.parent.children if child.type == "heredoc_start")
                return Quoting.SEALED if re.search(r"['\"\\]", self[_span(opening)]) else Quoting.DOUBLE
            if node.type in ("string", "arithmetic_expansion"):
                return Quoting.DOUBLE
            if node.type == "command_substitution" and node.start_byte < offset:
                break
            node = node.parent
        return Quoting.BARE

    def _statement(self, top: Node, end: int, comments: tuple[str, ...], understood: bool) -> Statement:
        nodes = list(_walk(top))
        return Statement(
            top.start_byte,
            len(self.text[:end].rstrip()),
            comments,
            understood,
            tuple(self._command(n) for n in nodes if n.type == "command" and n.child_by_field_name("name")),
            tuple(self._assignment(n) for n in nodes if n.type == "variable_assignment"),
            tuple(filter(None, map(self._variable, nodes))),
            frozenset(filter(None, map(self._lint_code, nodes))),
        )

    def _command(self, node: Node) -> Command:
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        words = tuple(self._word(part) for part in parts)
        parent = node.parent
        whole = _span(parent if parent and parent.type == "redirected_statement" else node)
        # The grammar takes `a=1 b=2` and the command on the next line for one command.
        if re.search(r"(?<!\\)\n\s*\Z", self.text[node.start_byte : words[0].start]):
            whole = Span(words[0].start, whole.end)
        return Command(words[0].start, words[-1].end, words, whole)

    def _word(self, node: Node) -> Word:
        literal = None
        if _BARE.fullmatch(text := self[_span(node)]):
            literal = text
        elif not any(n.type in (*_EXPANSIONS, "ansi_c_string", "process_substitution") for n in _walk(node)):
            try:
                literal = "".join(shlex.split(text))
            except ValueError:
                literal = None
        return Word(node.start_byte, node.end_byte, literal)

    def _assignment(self, node: Node) -> Assignment:
        value = node.child_by_field_name("value")
        return Assignment(
            node.start_byte,
            node.end_byte,
            self[_span(node.children[0])].partition("[")[0],
            _span(value) if value else Span(node.end_byte, node.end_byte),
            any(n.type == "command_substitution" for n in _walk(node)),
        )

    def _variable(self, node: Node) -> Variable | None:
        parent = node.parent
        if node.type != "variable_name" or parent is None:
            return None
        name = self[_span(node)]
        if parent.type in ("simple_expansion", "expansion"):
            # Inside quotes, the grammar may count the space before `$x` as part of it.
            start = self.text.index("$", parent.start_byte)
            if self.text[start : parent.end_byte] in (f"${name}", f"${{{name}}}"):
                return Variable(start, parent.end_byte, name, True)
        if parent.type in ("variable_assignment", "declaration_command", "for_statement", "unset_command"):
            return None
        return Variable(node.start_byte, node.end_byte, name, False)

    def _lint_code(self, node: Node) -> str | None:
        if node.type == "raw_string" and re.search(r"\$[\w({]|`.+`", self[_span(node)]):
            return "SC2016"
        if node.type == "command_substitution" and self.text[node.start_byte] == "`":
            return "SC2006"
        if node.type == "command_substitution" and self.is_split(node.start_byte):
            return "SC2046"
        return None

    def is_split(self, offset: int) -> bool:
        """Whether the shell splits the result of the expansion that starts here into words."""
        dollar = self._root.descendant_for_byte_range(offset, offset + 1)
        holder = dollar.parent.parent if dollar and dollar.parent else None
        if holder and holder.type == "concatenation":
            holder = holder.parent
        return holder is not None and holder.type in ("command", "file_redirect")


@lru_cache(maxsize=256)
def parsed(text: str) -> tuple[Script, tuple[Statement, ...]]:
    script = Script(text)
    return script, tuple(script.statements())


def _span(node: Node) -> Span:
    return Span(node.start_byte, node.end_byte)


def _walk(top: Node) -> Iterator[Node]:
    stack = [top]
    while stack:
        node = stack.pop()
        yield node
        stack += reversed(node.named_children)
