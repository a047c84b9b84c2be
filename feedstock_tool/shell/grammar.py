"""tree-sitter's grammar of bash."""

import re

import tree_sitter
import tree_sitter_bash

BASH = tree_sitter.Language(tree_sitter_bash.language())
_PARSER = tree_sitter.Parser(BASH)


def syntax_tree(text: str) -> tree_sitter.Node:
    """Parsed with one byte for each character, so that the tree's offsets are the text's."""
    return _PARSER.parse(re.sub(r"[^\x01-\x7f]", "_", text).encode() + b"\n").root_node
