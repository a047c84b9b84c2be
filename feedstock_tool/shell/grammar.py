"""tree-sitter's grammar of bash."""

import re

import tree_sitter
import tree_sitter_bash

BASH = tree_sitter.Language(tree_sitter_bash.language())
_PARSER = tree_sitter.Parser(BASH)


def syntax_tree(text: str) -> tree_sitter.Node:
    """Parses bash. Each non-ASCII character becomes `_`, so that the tree's byte offsets index the text."""
    return _PARSER.parse(re.sub(r"[^\x01-\x7f]", "_", text).encode() + b"\n").root_node
