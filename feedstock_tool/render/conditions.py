"""Conditions as selectors, as tests in recipe.yaml, and as tests in a shell script."""

import re
from collections.abc import Callable
from typing import Literal

from feedstock_tool.convert.package import ALWAYS, Condition, Test
from feedstock_tool.cuda.pytorch import PYTORCH
from feedstock_tool.cuda.toolkits import CAPABILITY_KEY, TOOLKIT_KEY

VARIANT_KEYS: dict[Literal["cuda", "capability", "pytorch"], str] = {
    "cuda": TOOLKIT_KEY,
    "capability": CAPABILITY_KEY,
    "pytorch": PYTORCH,
}
_PLATFORM_PATTERNS = {"linux64": "linux-64", "x86_64": "*-64", "unix": "[lo]*"}
_NUMERIC = {"==": "-eq", "!=": "-ne", "<": "-lt", ">=": "-ge"}


def selector(condition: Condition) -> str:
    """What ends a line of meta.yaml that holds only under a condition."""
    return "" if condition == ALWAYS else f"  # [{_joined(condition, _in_selector, ' and ', ' or ')}]"


def v1_test(condition: Condition) -> str:
    return _joined(condition, _in_v1, " and ", " or ")


def shell_test(condition: Condition) -> str:
    return f"[[ {_joined(condition, _in_shell, ' && ', ' || ')} ]]"


def _joined(condition: Condition, spell: Callable[[Test], str], both: str, either: str) -> str:
    clauses = (both.join(map(spell, clause)) for clause in condition)
    return either.join(f"({text})" if both in text and len(condition) > 1 else text for text in clauses)


def _in_selector(test: Test) -> str:
    if test.axis == "platform":
        return test.value if test.operator == "==" else f"not {test.value}"
    if test.axis == "python":
        return f"py{test.operator}{test.value.replace('.', '')}"
    if test.value.endswith(".*"):
        negation = "not " if test.operator == "!=" else ""
        return f'{negation}{VARIANT_KEYS[test.axis]}.startswith("{test.value[:-1]}")'
    return f'{VARIANT_KEYS[test.axis]} {test.operator} "{test.value}"'


def _in_v1(test: Test) -> str:
    if test.axis == "cuda" and not re.fullmatch(r"[\w.]+", test.value):
        matching = f'match({TOOLKIT_KEY}, "{test.value}")'
        return f"not {matching}" if test.operator == "!=" else matching
    if test.axis == "python":
        versions = test.operator + test.value if test.operator in ("<", ">=") else f"{test.value}.*"
        matching = f'match(python, "{versions}")'
        return f"not {matching}" if test.operator == "!=" else matching
    if test.axis == "platform" and test.value == "linux64":
        return f'target_platform {test.operator} "linux-64"'
    return _in_selector(test)


def _in_shell(test: Test) -> str:
    if test.axis == "platform":
        pattern = f"{test.value}-*" if test.value in ("linux", "osx", "win") else f"*-{test.value}"
        return f'"${{target_platform:?}}" {test.operator} {_PLATFORM_PATTERNS.get(test.value, pattern)}'
    if test.axis == "python":
        return f'"${{PY_VER#*.}}" {_NUMERIC[test.operator]} {test.value.partition(".")[2]}'
    value = test.value if test.value.endswith(".*") else f'"{test.value}"'
    return f'"${{{VARIANT_KEYS[test.axis]}:?}}" {test.operator} {value}'
