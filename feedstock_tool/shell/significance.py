"""A script without its comments and its layout, so that two scripts that do the same can be told."""

import re
from collections.abc import Iterator

import tree_sitter

from feedstock_tool.shell.grammar import syntax_tree

# In these, each space and each `#` is data.
_LITERAL = ("heredoc_redirect", "string", "raw_string", "ansi_c_string", "translated_string", "expansion")
_MISREAD = re.compile(r"\\[ \t]|\S\\\n#")  # the grammar takes these for layout, and bash does not


def significant_text(script: str) -> str:
    """A script that does not parse is given back as it is, since nothing in it is known to be a comment."""
    root = syntax_tree(script)
    if root.has_error or _MISREAD.search(script) or any(_ends_early(n, script) for n in _tokens(root)):
        return script
    parts, gap, position = [], "", 0
    for node in _tokens(root):
        start, end = node.start_byte, node.end_byte
        gap += script[position:start]
        is_comment = node.type == "comment" and not script[start - 1 : start].strip()
        if not is_comment or (start == 0 and script.startswith("#!")):
            parts += [_layout(gap), script[start:end]]
            gap = ""
        position = end
    return "".join([*parts, _layout(gap + script[position:])]).strip()


def _ends_early(node: tree_sitter.Node, script: str) -> bool:
    """Whether the grammar has ended a here-document at a line that holds more than its delimiter."""
    ends = [child for child in node.children if child.type == "heredoc_end"]
    indent = "\t" if any(child.type == "<<-" for child in node.children) else ""
    return any(
        not script[: end.start_byte].rstrip(indent).endswith("\n")
        or script[end.end_byte : end.end_byte + 1].strip("\n")
        for end in ends
    )


def _tokens(root: tree_sitter.Node) -> Iterator[tree_sitter.Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in _LITERAL or not node.children:
            yield node
        else:
            pending += reversed(node.children)


def _layout(gap: str) -> str:
    """What stands between two tokens. After a backslash, an empty line ends the command."""
    if gap.strip(" \t\n"):
        return re.sub(r"[ \t]+", " ", gap)
    return "\n" if "\n" in gap else " " if gap else ""
