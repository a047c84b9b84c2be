"""Conditions in a recipe that never hold, or always do."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from feedstock_tool.lint.rule import Context, Fault, Severity, rule
from feedstock_tool.lint.rules.shell_conditions import meant_value
from feedstock_tool.platforms import ALL_SELECTOR_NAMES, SELECTOR_NAMES, Target
from feedstock_tool.pythons import RELEASED_OR_NEAR
from feedstock_tool.recipe.model import Recipe
from feedstock_tool.recipe.selectors import SelectedText, parse_selector, selector_names
from feedstock_tool.yaml_nodes import Node

_COMPARISON = re.compile(r"""\b([a-z_]\w*) *(?:[=!]= *(["'])([^"'\n]*)\2|[=!]= *(\d+)\b(?!\.))""")
_BOTH = re.compile(r'(?<!and )\b(\w+) *(==|!=) *"([^"\n]*)" (and|or) \1 *\2 *"([^"\n]*)"')
_DEEPER = re.compile(r"\n( *)- [^\s|>#][^:#\n]*(?:#.*)?\n\1 +(- )")


@lru_cache(maxsize=2048)
def _holds_on(selector: str) -> frozenset[tuple[str, str]] | None:
    """The platforms and Pythons on which a selector holds. None if it reads anything else."""
    with suppress(SyntaxError, ValueError, RecursionError):
        names = {node.id for node in ast.walk(parse_selector(selector)) if isinstance(node, ast.Name)}
        if names and names <= ALL_SELECTOR_NAMES | {"py"}:
            text = SelectedText(Path(), f"x  # [{selector}]")
            cases = [
                (platform, python)
                for platform in SELECTOR_NAMES
                for python in (RELEASED_OR_NEAR if "py" in names else ["3.12"])
            ]
            held = frozenset(
                (platform, python if "py" in names else "")
                for platform, python in cases
                if not text.choices(selector_names(Target(platform, platform), {"python": python}, {}))
            )
            return None if text.faults else held
    return None


@rule(
    Severity.WARNING,
    bad="""
requirements:
  run:
    - numpy  # [linux and osx]
""",
    good="""
requirements:
  run:
    - numpy  # [linux or osx]
""",
)
def constant_condition(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A selector or condition never holds, or always does.

    It joins platforms or Pythons with the wrong one of `and` and `or`, compares a variant key with a near
    miss of one of its values, or tests a key whose "false" is in quotes.
    """
    for text in recipe.selected:
        for selector in (s for s in text.selectors if " and " in s.text or " or " in s.text):
            held = _holds_on(selector.text)
            if held is not None and len(held) in (
                0,
                len(SELECTOR_NAMES) * (len(RELEASED_OR_NEAR) if re.search(r"\bpy\b", selector.text) else 1),
            ):
                message = f"this selector {'always' if held else 'never'} holds"
                yield Fault(text.location(selector), message, "check its `and`, `or` and `not`")
    for found in _BOTH.finditer(recipe.text) if '" and ' in recipe.text or '" or ' in recipe.text else ():
        if (found[2] == "!=") == (found[4] == "or") and found[3] != found[5]:
            message = f"this condition {'always' if found[4] == 'or' else 'never'} holds"
            yield Fault(recipe.span(*found.span()), message, "check its `and` and `or`")
    for found in _COMPARISON.finditer(recipe.text) if "==" in recipe.text or "!=" in recipe.text else ():
        location = recipe.span(*found.span())
        if location.excerpt.lstrip().startswith("#") or "[[" in location.excerpt:
            continue
        values = _values_of(found[1], recipe)
        if found[3] and found[3] not in values and (meant := meant_value(found[3], values)):
            yield Fault(location, f"`{found[1]}` is never `{found[3]}`", f"did you mean `{meant}`?")
        elif found[4] and _is_text(
            found[1], recipe, is_in_selector="#" in location.excerpt[: location.column]
        ):
            yield Fault(location, f"`{found[1]}` is text, and never equals a number", f'write `"{found[4]}"`')
    yield from _texts_as_conditions(recipe) if recipe.feedstock.is_v1 else ()


def _texts_as_conditions(recipe: Recipe) -> Iterator[Fault]:
    """To rattler-build, a variant's "false" in quotes is a text like any other, and so is true."""
    keys = {
        key
        for variants in recipe.variants
        for key in variants.nodes
        if any(
            str(v).lower() == "false" and variants.typed(key, v) == v for v in variants.values.get(key, ())
        )
    }
    text = recipe.written
    for key in sorted(keys - {setter.name for setter in text.setters}) if keys else ():
        bare = (
            rf"(?m)(?:\bif:?|\bskip:|\band|\bor|\bnot) +\(?({re.escape(key)})(?= *(?:$|\)|and\b|or\b|else\b))"
        )
        conditions = [
            text.lines_of(e) if e.key == "skip" else text.line(e.line) for e in text.with_key("if", "skip")
        ]
        for found in text.search(bare, *conditions, *(tag.span for tag in text.tags)):
            message = f"the values of `{key}` are texts, so each counts as true"
            help = "compare it with a text, or take the quotes off its values"
            yield Fault(recipe.span(*found.span(1)), message, help)


def _values_of(key: str, recipe: Recipe) -> list[str]:
    if key in ("target_platform", "build_platform", "host_platform"):
        return [*SELECTOR_NAMES, "noarch", "emscripten-wasm32", "win-arm64"]
    return sorted({value for variants in recipe.variants for value in variants.values.get(key, ())})


def _is_text(name: str, recipe: Recipe, is_in_selector: bool) -> bool:
    """Selectors get whole numbers for variant values, and Jinja gets text."""
    if recipe.feedstock.is_v1 or is_in_selector:
        return False
    values = [recipe.written[setter.value] for setter in recipe.written.setters if setter.name == name]
    return all(
        re.fullmatch(r"""["'][^"']*["']|[\w.]+\.split\(.*\)\[\d\]""", value) for value in values
    ) and bool(values)


@rule(
    Severity.WARNING,
    bad="""
source:
  path: ..
  patches:  # [osx]
    - a.patch  # [osx]
    - b.patch
""",
    good="""
source:
  path: ..
  patches:
    - a.patch  # [osx]
    - b.patch
""",
)
def orphaned_item(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A list item is not where it seems to be, so YAML joins it to the value above.

    It is indented further than the item before it, or its key has a selector that it lacks.
    """
    for found in _DEEPER.finditer(recipe.text):
        location = recipe.span(*found.span(2))
        if any(entry.line == location.line and entry.is_item for entry in recipe.written.entries):
            yield Fault(location, "this item becomes a part of the one above", "indent both alike")
    if recipe.feedstock.is_v1 or not re.search(r"\w: +# *\[", recipe.text):
        return
    text = recipe.written
    selectors = {selector.line: selector.text for selector in recipe.selected[0].selectors}
    for key in (entry for entry in text.entries if entry.key and entry.line in selectors):
        held = _holds_on(selectors[key.line])
        has_twin = sum(
            other.path == key.path and abs(other.line - key.line) == 1 for other in text.with_key(key.key)
        )
        for item in (entry for entry in text.below(key) if entry.line > key.line and not has_twin):
            own = _holds_on(selectors[item.line]) if item.line in selectors else None
            is_wider = item.line not in selectors or (
                held is not None and own is not None and {p for p, _ in own} - {p for p, _ in held}
            )
            if is_wider and any(key.line not in _lines_of(job.native) for job in recipe.jobs):
                yield Fault(
                    recipe.line(item.line),
                    f"this line stays where `{key.key}` is left out",
                    "give both the same selector",
                )
                break


def _lines_of(document: Node) -> set[int]:
    return {node.key_location.line for node in document.walk()}
