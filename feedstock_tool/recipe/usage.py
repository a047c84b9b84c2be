"""Which variant keys conda-build takes a recipe to use. It goes by the look of the text, and so must we."""

import re
from collections.abc import Collection

_WORD = re.compile(r"\w+")
_FIRST_IN_EXPRESSION = re.compile(r"""\{\s*(?:pin_[a-z]+\(\s*['"])?(\w+)(?=\W[^\n]{0,500}?\}\})""")
_TOOLCHAIN = re.compile(r"""\{\s*(compiler|stdlib)\(['"](\w+)['"]""")
_STATEMENT = re.compile(r"(?<!\{)\{%\s*(if|elif|for|set)([^\n]{0,2000})%\}")
_BARE_ITEM = re.compile(r"^[ \t]+-[ \t]+([\w-]+)[ \t]*(?:[ \t][\[#].*)?$", re.MULTILINE)
_IN_SELECTOR = re.compile(r"(\w+)(?=[=\s<>!]|$)")
_FIRST_EXPANSION = re.compile(r"^[^$\n]*\$\{?\s*(\w+)(?=[\s|}])", re.MULTILINE)


def keys_in_selectors(selectors: Collection[str]) -> set[str]:
    return {name for selector in selectors for name in _IN_SELECTOR.findall(selector)}


def keys_in_jinja(text: str, keys: Collection[str]) -> set[str]:
    """An expression counts only by its first word, as in `{{ key | f }}`; a statement counts by any word."""
    found = set(_FIRST_IN_EXPRESSION.findall(text))
    for kind, language in _TOOLCHAIN.findall(text):
        found |= {f"{language}_{kind}", f"{language}_{kind}_version"}
    if re.search(r"\{\{\s*cdt\(", text):
        found |= {key for key in keys if key.startswith("cdt_")}
    for keyword, rest in _STATEMENT.findall(text):
        if keyword == "set":
            found.update(_WORD.findall(rest.partition("=")[2]))
        elif keyword == "for":
            found.update(re.findall(r"in\s*(\w+)", rest))
        else:  # here even a part of a word counts
            found |= {key for key in keys if key in rest}
    return found


def keys_as_items(text: str) -> set[str]:
    """A list item that is nothing but a key, such as `- python`."""
    return {name.replace("-", "_") for name in _BARE_ITEM.findall(text)}


def keys_in_script(text: str) -> set[str]:
    """Only `$key` or `${key}`, as the first expansion of a line, and not before a closing quote."""
    return set(_FIRST_EXPANSION.findall(text))


def keys_in_batch_file(text: str) -> set[str]:
    return set(re.findall(r"(?=%(\w+)%)", text))
