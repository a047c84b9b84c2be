"""Selectors in meta.yaml and conda_build_config.yaml, and conditions in recipe.yaml."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from feedstock_tool.cuda.toolkits import TOOLKIT_KEY
from feedstock_tool.diagnostics import Location, closest
from feedstock_tool.lint.rule import Context, Effect, Fault, Fix, Severity, replacing, rule
from feedstock_tool.platforms import ALL_SELECTOR_NAMES, Target
from feedstock_tool.recipe.model import Recipe
from feedstock_tool.recipe.selectors import SelectedText, Selector, parse_selector, selector_names

_BUILT_IN = frozenset(
    [*selector_names(Target("linux-64", "linux-64"), {}, {}), "int", "float", "len", "str", "list", "tuple"]
)
_DEFINED_FROM_THE_START = _BUILT_IN | {"python", "numpy", "perl", "lua", "r_base"}
_SYSTEMS = ("linux", "osx", "win", "unix", "linux32", "linux64", "win32", "win64")
_MEANT = {
    **dict.fromkeys(["darwin", "mac", "macos", "macosx"], "osx"),
    **dict.fromkeys(["osx64", "osx_64", "osx-64"], "osx and x86_64"),
    **dict.fromkeys(["osx_arm64", "osx-arm64", "osxarm64"], "osx and arm64"),
    **dict.fromkeys(["x64", "amd64"], "x86_64"),
    **{f"linux{joint}{bits}": f"linux{bits}" for joint in "_-" for bits in ("32", "64")},
    **{f"win{joint}{bits}": f"win{bits}" for joint in "_-" for bits in ("32", "64")},
    **{f"linux{joint}{machine}": machine for joint in "_-" for machine in ("aarch64", "ppc64le")},
    **{f"not_{system}": f"not {system}" for system in ("linux", "osx", "unix", "win")},
    "windows": "win",
}
_NO_BRACKET = re.compile(r"\s*[^#\s][^#]*# *([^\[]*\]|[({](?:not )?(?:linux|osx|win|unix)[)}\]])\s*$")
_PY_NUMBER = re.compile(r"2\d|3\d\d?|400")
_PY_COMPARISON = re.compile(
    r"""\bpy\s*(?:[<>=!]=|[<>])\s*(["']?[\d.]+["']?)|(["']?\b[\d.]+["']?)\s*(?:[<>=!]=|[<>])\s*py\b"""
)


def _selectors(recipe: Recipe) -> Iterator[tuple[SelectedText, Selector, ast.expr | None]]:
    for text in recipe.selected:
        for selector in text.selectors:
            tree = None
            with suppress(SyntaxError, ValueError, RecursionError):
                tree = parse_selector(selector.text)
            yield text, selector, tree


def _names_in(tree: ast.expr | None) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} if tree else set()


def _variant_keys(recipe: Recipe) -> set[str]:
    """Those of every platform, read or not."""
    in_files = (re.match(r"\w*", line) for line in (recipe.variant_file.lines if recipe.variant_file else ()))
    return {key for variants in recipe.variants for key in variants.values}.union(m[0] for m in in_files if m)


def _is_meant_as_selector(selector: Selector, tree: ast.expr | None, recipe: Recipe) -> bool:
    """Brackets outside a comment, or after other words in one, are a selector only if they read like one."""
    names = _names_in(tree)
    is_old_python = any(re.fullmatch(r"py\d+", name) for name in names)
    reads_like_one = bool(names) and (is_old_python or not names.isdisjoint(_BUILT_IN - {"list", "os", "z"}))
    return (
        selector.begins_comment
        or reads_like_one
        or (not isinstance(tree, ast.Tuple | ast.Name) and bool(names & _variant_keys(recipe)))
    )


def _is_prose(text: SelectedText, line: int) -> bool:
    indent = len(text.lines[line - 1]) + 1
    for content in reversed(text.lines[:line]):
        if content.strip() and (depth := len(content) - len(content.lstrip())) < indent:
            indent = depth
            if content.lstrip().startswith(("description:", "summary:")):
                return True
    return False


@rule(
    Severity.ERROR,
    bad="""
test:
  commands:
    - pip show tern[gpu]
""",
    good="""
test:
  commands:
    - "pip show tern[gpu]"
""",
)
def accidental_selector(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A list, a command or a comment is read as a selector.

    To conda-build, brackets that end a line, or stand in its comment, are a selector. The line then vanishes,
    or loses its end, without a word. In a summary or description, this is a warning.
    """
    for text, selector, tree in _selectors(recipe):
        if not _is_meant_as_selector(selector, tree, recipe):
            location = text.location(selector)
            line = location.excerpt
            is_comment = selector.in_comment and re.match(r"[^'\"#]*\s#", line)
            is_list = not selector.in_comment and re.fullmatch(r"\s*[\w-]+:\s+", line[: selector.column])
            fix, help = None, "quote the text; a `#` before the brackets has to go"
            if is_comment:
                fix, help = (
                    Fix(location, f"({selector.text})", Effect.CONDITION),
                    "use parentheses in the comment",
                )
            elif is_list:
                fix, help = _block_list(location, selector), "write a block list, with `-` before each item"
            severity = Severity.WARNING if _is_prose(text, selector.line) else Severity.ERROR
            yield Fault(location, f"conda-build reads `[{selector.text}]` as a selector", help, fix, severity)


def _block_list(location: Location, selector: Selector) -> Fix | None:
    items = [item.strip() for item in selector.text.removesuffix(",").split(",")]
    if not all(re.fullmatch(r"""[\w.*/ -]+|"[^"\\]*"|'[^']*'""", item) for item in items):
        return None
    line = location.excerpt
    indent = " " * (len(line) - len(line.lstrip()) + 2)
    return Fix(
        location.part(len(line[: selector.column].rstrip()), len(line.rstrip())),
        "".join(f"\n{indent}- {i}" for i in items),
        Effect.CONDITION,
    )


@rule(
    Severity.ERROR,
    bad="""
requirements:
  run:
    - numpy  # [osx, win]
""",
    good="""
requirements:
  run:
    - numpy  # [osx or win]
""",
)
def malformed_selector(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A selector fails, or means something else than it seems to.

    A selector is a Python expression: `osx, win` is a tuple and `linux-64` a subtraction, and both are always
    true. A variant key is false on conda-build's first pass, so calling a method of one fails.
    """
    for text in recipe.selected:
        for number, line in enumerate(text.lines, 1):
            if "[" in line and (unclosed := re.match(r"\s*[^#\s][^#]*# *(\[[^\]]*)$", line)):
                location = Location(text.path, number, unclosed.start(1) + 1, len(unclosed[1]), line)
                yield Fault(
                    location, "the selector is never closed, so the line always holds", "end it with `]`"
                )
            elif "#" in line and (unopened := _NO_BRACKET.match(line)):
                location = Location(text.path, number, unopened.start(1) + 1, len(unopened[1]), line)
                yield Fault(
                    location,
                    "this is no selector, so the line always holds",
                    "put it in `[ ]`",
                    None,
                    Severity.WARNING,
                )
    for text, selector, tree in _selectors(recipe):
        location = text.location(selector)
        if not _is_meant_as_selector(selector, tree, recipe):
            continue
        nodes = list(ast.walk(tree)) if tree else []
        called = [n.value.id for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.value, ast.Name)]
        if isinstance(tree, ast.Tuple):
            meant = " or ".join(part.strip() for part in selector.text.split(",") if part.strip())
            # Platforms exclude each other, so only `or` can be meant between them.
            is_plain = all(isinstance(part, ast.Name) and part.id in _SYSTEMS for part in tree.elts)
            fix = replacing(location, selector.text, meant, Effect.CONDITION) if is_plain else None
            help = f"write `{meant}`" if is_plain else "join its parts with `and` or with `or`"
            yield Fault(location, f"`{selector.text}` is a tuple, which is always true", help, fix)
        elif dashed := re.search(r"(?<![\"'\w-])(linux|osx|win)-\w+", selector.text):
            meant = _MEANT.get(dashed[0], f'target_platform == "{dashed[0]}"')
            meant = f"({meant})" if " " in meant and dashed[0] != selector.text.strip() else meant
            message = f"`{dashed[0]}` is a subtraction, and no platform"
            yield Fault(
                location, message, f"write `{meant}`", replacing(location, dashed[0], meant, Effect.CONDITION)
            )
        elif fault := text.faults.get(selector.text):
            if not any(
                not _PY_NUMBER.fullmatch(m[1] or m[2]) for m in _PY_COMPARISON.finditer(selector.text)
            ):
                yield Fault(location, fault.message, fault.help)
        elif bare := re.search(r"\w\s*[=!]=\s*(None)\b", selector.text):
            start = selector.column + 1
            span = location.part(start + bare.start(1), start + bare.end(1))
            yield Fault(
                span,
                'a variant\'s value is the text "None", and never None',
                'write `"None"`',
                Fix(span, '"None"', Effect.CONDITION),
                None if TOOLKIT_KEY in selector.text else Severity.WARNING,
            )
        elif keys := [name for name in called if name not in _DEFINED_FROM_THE_START]:
            message = f"`{keys[0]}` is false on conda-build's first pass, and has no methods then"
            yield Fault(
                location,
                message,
                f"write `str({keys[0]})`",
                replacing(location, f"{keys[0]}.", f"str({keys[0]}).", Effect.CONDITION),
            )


@rule(
    Severity.ERROR,
    bad="""
requirements:
  run:
    - numpy  # [linxu]
""",
    good="""
requirements:
  run:
    - numpy  # [linux]
""",
)
def unknown_selector(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A selector or condition uses a name that nothing defines.

    conda-build takes an unknown name for false. rattler-build fails on one in an `if`, and ignores a `skip`
    that has one. A name that could be a key of conda-forge's pinning gives a warning, unless `--pinning` is
    given.
    """
    uses = [
        (entry.name, entry.location, entry.location.excerpt)
        for entry in recipe.undefined
        if entry.in_condition
    ]
    keys = _variant_keys(recipe) if uses or any(text.selectors for text in recipe.selected) else set()
    for text, selector, tree in _selectors(recipe):
        names = _names_in(tree) - _BUILT_IN - keys
        if not names or not _is_meant_as_selector(selector, tree, recipe):
            continue
        for name in sorted(names):
            location = text.location(selector)
            found = re.compile(rf"\b{name}\b").search(location.excerpt, selector.column)
            uses.append((name, location.part(*found.span()) if found else location, selector.text))
    for name, location, condition in uses:
        # conda-build also offers the environment's variables, and two names are written to be false.
        if name.isupper() or name in ("undefined", "false"):
            continue
        if name in keys:
            help = "give it a value on every platform, or test the platform first"
            yield Fault(location, f"some platforms have no value for `{name}`", help, None, Severity.WARNING)
            continue
        meant = _MEANT.get(name) or closest(name, ALL_SELECTOR_NAMES | keys)
        is_python = re.fullmatch(r"py(\d\d+)?", name)
        if is_python:
            meant = 'match(python, "<3.12")' if recipe.feedstock.is_v1 else f"py=={is_python[1]}"
        is_compared = re.search(
            rf"= *{name}\b|\b{name}\s*([<>=!]|in\b|not in\b)|\({name}\b|,\s*{name}\b", condition
        )
        is_certain = (
            recipe.knows_all_keys
            or is_python
            or name in _MEANT
            or (not is_compared and "_" not in name)
            or closest(name, keys, 0.9)
        )
        is_safe = meant and " " not in meant and (name in _MEANT or is_python)
        help = f"did you mean `{meant}`?" if meant else "define it in conda_build_config.yaml, or remove it"
        path = next((entry.path for entry in recipe.written.entries if entry.line == location.line), ())
        is_in_skip = recipe.feedstock.is_v1 and "skip" in path
        drops_a_test = not recipe.feedstock.is_v1 and "commands" in path
        is_harmless = (is_in_skip and not meant) or drops_a_test or re.fullmatch(r"py\d\d", name)
        severity = Severity.ERROR if is_certain and not is_harmless else Severity.WARNING
        fix = Fix(location, meant, Effect.CONDITION) if meant and is_safe else None
        yield Fault(location, f"`{name}` is not a selector name or variant key", help, fix, severity)
    yield from _target_platform_in_variant_file(recipe)


def _target_platform_in_variant_file(recipe: Recipe) -> Iterator[Fault]:
    if (text := recipe.variant_file) and not recipe.feedstock.is_v1:
        for selector in text.selectors:
            if re.search(r"\btarget_platform\b", selector.text) and selector.text not in text.faults:
                message = "conda-build does not define `target_platform` in a variant file"
                yield Fault(text.location(selector), message, "use names such as `linux` and `aarch64`")
            elif keys := sorted(
                set(re.findall(r"(?<![\w.\"'])[a-z_]\w*", selector.text)) & _variant_keys(recipe) - _BUILT_IN
            ):
                message = f"a selector in a variant file cannot read the key `{keys[0]}`"
                yield Fault(
                    text.location(selector), message, "tie the keys with `zip_keys`", None, Severity.WARNING
                )


@rule(
    Severity.ERROR,
    bad="""
requirements:
  run:
    - numpy  # [py<3.11]
""",
    good="""
requirements:
  run:
    - numpy  # [py<311]
""",
)
def py_comparison(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """`py` is compared with something that is not a Python version in its form.

    `py` is a whole number such as 39 or 311. Against `3.11`, `3` or `40`, the answer is the same for every
    Python, or wrong. It is a warning where the number is of no Python from 3.9 on.
    """
    places = [
        text.location(selector)
        for text in recipe.selected
        for selector in text.selectors
        if "py" in selector.text
    ]
    places += [
        recipe.span(*tag.span()) for tag in re.finditer(r"\{%-?\s*(el)?if\b.*\bpy\b.*%\}", recipe.text)
    ]
    for location in places:
        for found in _PY_COMPARISON.finditer(
            location.excerpt, location.column - 1, location.column + location.width
        ):
            number = found[1] or found[2]
            if not _PY_NUMBER.fullmatch(number):
                version = re.fullmatch(r"""["']?([23])\.?(\d\d?)["']?""", number)
                span = location.part(*found.span(1 if found[1] else 2))
                meant = "".join(version.groups()) if version else ""
                help = f"write `{meant}`" if meant else "compare it with a number such as 311"
                yield Fault(
                    span,
                    f"`py` is a number such as 311, and never like {number}",
                    help,
                    Fix(span, meant, Effect.CONDITION) if meant else None,
                    Severity.ERROR if re.search(r"3\.?(9|1\d)", number) else Severity.WARNING,
                )


@rule(
    Severity.WARNING,
    bad="""
requirements:
  run:
    - numpy  # [py36]
""",
    good="""
requirements:
  run:
    - numpy  # [py==36]
""",
)
def old_python_selector(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A selector uses `py27`, `py34`, `py35` or `py36`.

    These names exist for no later Python, so they invite a `py37` that is always false.
    """
    for text in recipe.selected:
        for selector in text.selectors:
            if found := re.search(r"\bpy(2[67]|3[3-6])\b", selector.text):
                location, meant = text.location(selector), f"py=={found[1]}"
                yield Fault(
                    location,
                    f"`{found[0]}` is an old form",
                    f"write `{meant}`",
                    replacing(location, found[0], meant, Effect.NONE),
                )


@rule(
    Severity.WARNING,
    bad="""
requirements:
  run:
    - numpy #[linux]
""",
    good="""
requirements:
  run:
    - numpy  # [linux]
""",
)
def selector_spacing(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A selector is not written as two spaces, `#`, one space and the brackets.

    conda-forge's tools find selectors by that form.
    """
    for text, selector, tree in _selectors(recipe):
        before = text.lines[selector.line - 1][: selector.column]
        content = before.rstrip().removesuffix("#").rstrip()
        if (
            not before.endswith("  # ")
            and "#" not in content
            and _is_meant_as_selector(selector, tree, recipe)
        ):
            location = text.location(selector)
            fix = (
                Fix(location.part(len(content), len(before)), "  # ", Effect.NONE)
                if selector.in_comment
                else None
            )
            yield Fault(location, "the selector is not in its usual form", "write `  # [selector]`", fix)


@rule(
    Severity.ERROR,
    bad="""
--- recipe/recipe.yaml
requirements:
  run:
    - pywin32  # [win]
""",
    good="""
--- recipe/recipe.yaml
requirements:
  run:
    - if: win
      then: pywin32
""",
)
def comment_selector(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """recipe.yaml has a selector in a comment.

    rattler-build ignores it, so the line holds in every variant.
    """
    if recipe.feedstock.is_v1 and re.search(r"#\s*\[", recipe.text):
        text = SelectedText(recipe.feedstock.recipe, recipe.text)
        for selector in text.selectors:
            words = set(re.findall(r"\w+", selector.text))
            if (
                selector.begins_comment
                and words & (_BUILT_IN | _variant_keys(recipe))
                and not _is_prose(text, selector.line)
            ):
                yield Fault(
                    text.location(selector),
                    "a comment selects nothing in recipe.yaml",
                    "use `if:` and `then:`",
                )
