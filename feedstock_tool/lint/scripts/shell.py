"""A bash script, parsed."""

import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from tree_sitter import Node

from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.scripts.script import Script
from feedstock_tool.shell.grammar import syntax_tree

_KEYWORD = re.compile(
    r"(?:^|;|&&|\|\||\b(?:then|else|do) )[ \t]*(if|elif|then|fi|do|done)(?=[\s;)]|$)", re.MULTILINE
)
_RESERVED = frozenset(["then", "else", "elif", "fi", "do", "done", "esac", "}", "]]", "in"])


class Command(NamedTuple):
    node: Node
    words: Sequence[str]  # as they are written, beginning with the command's name
    parts: Sequence[Node]  # the node of each word

    @property
    def name(self) -> str:
        return self.words[0].strip("\"'").rpartition("/")[2]


class _Parsed(NamedTuple):
    nodes: Mapping[str, Sequence[Node]]  # by their type in tree-sitter's grammar
    commands: Sequence[Command]


@lru_cache(maxsize=256)  # many recipes have the same commands
def _parsed(text: str) -> _Parsed:
    nodes: dict[str, list[Node]] = {}
    left = [syntax_tree(text)]
    while left:  # in the order of the text
        nodes.setdefault((node := left.pop()).type, []).append(node)
        left += reversed(node.named_children)
    commands = []
    for node in nodes.get("command", ()):
        if parts := [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]:
            commands.append(Command(node, [text[part.start_byte : part.end_byte] for part in parts], parts))
    return _Parsed(nodes, commands)


class ShellScript(Script):
    """Indexing it with a node gives that node's text."""

    def __getitem__(self, node: "Node | None") -> str:
        return self.text[node.start_byte : node.end_byte] if node else ""

    def at(self, node: Node) -> Location:
        return self.locate(node.start_byte, node.end_byte)

    def nodes(self, *types: str) -> Sequence[Node]:
        found = _parsed(self.text).nodes
        return (
            found.get(types[0], ()) if len(types) == 1 else [n for kind in types for n in found.get(kind, ())]
        )

    @property
    def commands(self) -> Sequence[Command]:
        return _parsed(self.text).commands

    @cached_property
    def _prose(self) -> bytearray:
        printing = (c.node for c in self.commands if c.name in ("echo", "printf", "sed", "awk", "perl"))
        return self._marked([*self.nodes("comment", "heredoc_body"), *printing])

    @cached_property
    def _quoted(self) -> bytearray:
        return self._marked(self.nodes("string", "raw_string"))

    def _marked(self, nodes: Sequence[Node]) -> bytearray:
        """A flag for each character of the text, which is set inside these nodes."""
        flags = bytearray(len(self.text) + 2)
        for node in nodes:
            flags[node.start_byte : node.end_byte] = b"\1" * (node.end_byte - node.start_byte)
        return flags

    def search(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """The matches in code, as opposed to comments, here-documents and text that is printed or edited."""
        return (found for found in pattern.finditer(self.text) if not self._prose[found.start()])

    def is_quoted(self, offset: int) -> bool:
        return bool(self._quoted[offset])

    def is_conditional(self, node: Node) -> bool:
        """Whether a command may be passed over, or its failure may be meant."""
        parent = node.parent
        while parent and parent.type in ("redirected_statement", "command", "concatenation", "string"):
            parent = parent.parent
        return parent is not None and parent.type != "program"

    def syntax_error(self) -> tuple[int, str] | None:
        """An offset and bash's own message.

        The parser differs from bash both ways, so in doubt bash has the last word.
        """
        programs = self.nodes("program")
        count = Counter(_KEYWORD.findall(self.text)) if "\n" in self.text else Counter()
        is_even = count["if"] == count["fi"] == count["then"] - count["elif"] and count["do"] == count["done"]
        has_stray_word = any(command.words[0] in _RESERVED for command in self.commands)
        is_sound = programs and not programs[0].has_error and is_even and not has_stray_word
        if is_sound or not (bash := shutil.which("bash")):
            return None
        command = [bash, "--norc", "-O", "extglob", "-n"]  # which reads the commands, and runs none
        process = subprocess.run(command, input=self.text.encode(), capture_output=True, env={})
        if not (found := re.search(r"line (\d+): (.*)", process.stderr.decode(errors="replace"))):
            return None
        lines = self.text.rstrip().split("\n")
        if any(re.fullmatch(r"exit( \S+)?", line) for line in lines[: int(found[1]) - 1]):
            return None  # bash never reads that far
        return sum(len(line) + 1 for line in lines[: min(int(found[1]), len(lines)) - 1]), found[2]
