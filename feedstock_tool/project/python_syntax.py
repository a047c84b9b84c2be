"""What the readers of a project's Python files share."""

import ast


def last_name(node: ast.AST) -> str:
    """The name in `name` or in `anything.name`; nothing for any other node."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""
