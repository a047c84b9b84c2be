"""Answers a question about a Python environment: in_environment.py QUESTION ANSWERS.

The environment's own Python runs this file, since only that can parse and find its modules. So it imports
nothing of feedstock-tool, and keeps to what Python 3.7 has.
"""

from __future__ import annotations

import ast
import importlib
import importlib.machinery
import importlib.util
import json
import signal
import sys
import warnings
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any

_SECONDS_TO_LOAD = 120


@lru_cache(maxsize=None)  # noqa: UP033
def lacking(name: str) -> str:
    """The part of a dotted name that cannot be found, or nothing. No code of the module runs.

    Below a package with code of its own anything may exist, so only namespaces are entered.
    """
    top, *parts = name.split(".")
    if top in sys.modules or top in getattr(sys, "stdlib_module_names", ()):
        return ""
    found, spec = top, importlib.util.find_spec(top)
    for part in parts:
        if spec is None or spec.has_location or not spec.submodule_search_locations:
            break
        found += "." + part
        spec = importlib.machinery.PathFinder.find_spec(part, list(spec.submodule_search_locations))
    return "" if spec else found


def imports_of(module: str, path: str) -> list[dict[str, Any]]:
    """Each module that a file imports. One is `sure` if its statement stands in no block."""
    try:
        tree = ast.parse(Path(path).read_bytes())
    except (SyntaxError, ValueError, RecursionError, OSError):
        return []
    package = module.split(".") if path.endswith("/__init__.py") else module.split(".")[:-1]
    found, statements = [], set(tree.body)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported: list[tuple[str, list[str]]] = [(alias.name, []) for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package):
            base = package[: len(package) - node.level + 1] if node.level else []
            imported = [(".".join([*base, *filter(None, [node.module])]), [a.name for a in node.names])]
        else:
            continue
        for name, names in imported:
            is_sure = node in statements
            missing = lacking(name) if is_sure else ""
            found.append(
                {"module": name, "names": names, "line": node.lineno, "sure": is_sure, "lacking": missing}
            )
    return found


def load(module: str, attribute: str) -> dict[str, str]:
    """Imports a module and gets a function from it. Gives what went wrong."""
    signal.alarm(_SECONDS_TO_LOAD)
    try:
        found = reduce(getattr, filter(None, attribute.split(".")), importlib.import_module(module))
        if attribute and not callable(found):
            raise TypeError(f"'{attribute}' is not callable")
    except BaseException as error:
        causes = error, error.__context__  # a package may tell of a missing module in its own words
        lacks = next((cause.name for cause in causes if isinstance(cause, ModuleNotFoundError)), "")
        return {"error": type(error).__name__, "message": str(error), "lacking": lacks or ""}
    return {}


def main(question: str, answers: str) -> None:
    del sys.path[0], sys.argv[1:]
    warnings.simplefilter("ignore")
    asked = json.loads(Path(question).read_bytes())
    function: Any = load if asked["function"] == "load" else imports_of
    with Path(answers).open("a", buffering=1, encoding="utf-8") as file:
        for arguments in asked["arguments"]:
            file.write(json.dumps(function(*arguments)) + "\n")
    signal.alarm(10)  # for the threads that an import has left


if __name__ == "__main__":
    main(*sys.argv[1:])
