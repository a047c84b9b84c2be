"""tree-sitter's grammar of bash."""

import re
from dataclasses import dataclass

import tree_sitter
import tree_sitter_bash

_PARSER = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


@dataclass(frozen=True)
class Span:
    start: int
    end: int

    def holds(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end


def syntax_tree(text: str) -> tree_sitter.Node:
    """Parses bash. Each non-ASCII character becomes `_`, so that the tree's byte offsets index the text."""
    return _PARSER.parse(re.sub(r"[^\x01-\x7f]", "_", text).encode() + b"\n").root_node
