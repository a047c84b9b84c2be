"""Text for a recipe that stays text through selectors, Jinja and YAML."""

import json
import re
import textwrap
from pathlib import Path

from feedstock_tool.convert.package import Computed, OpenItem, Text
from feedstock_tool.cuda.toolkits import CAPABILITY_KEY, TOOLKIT_KEY
from feedstock_tool.diagnostics import OPEN_ITEM, printable

_PLAIN = re.compile(r"[\w/.$(][\w .,;:=+*/<>!?()'@%&|~$-]*(?<![ :])")
_NOT_A_STRING = re.compile(r"(?i)true|false|yes|no|on|off|null|[\d_.:+-]+(e[+-]?\d+)?|0[xob]\w+|\.inf|\.nan")
_JINJA = re.compile(r"\{(?=[{%#])")
_VARIABLES = {
    "version": "version",
    "capability": CAPABILITY_KEY,
    "cuda": TOOLKIT_KEY,
    "python_min": "python_min",
}


def scalar(text: Text | str, pypi: str = "", is_v1: bool = False) -> str:
    """`pypi` is what stands for PyPI's address."""
    parts = (text,) if isinstance(text, str) else text
    shape = "".join(part if isinstance(part, str) else "x" for part in parts)
    is_plain = _PLAIN.fullmatch(shape) and ": " not in shape and not _NOT_A_STRING.fullmatch(shape)

    def code(part: str | Computed) -> str:
        if isinstance(part, Computed):
            return pypi if part.subject == "pypi" else jinja(_variable(part), is_v1)
        if is_v1 and not is_plain:  # YAML is read before Jinja here, so its escapes hide nothing
            return "${{ '{' }}".join(_escaped(piece, special="") for piece in _JINJA.split(part))
        return part if is_plain else _escaped(part)

    whole = "".join(map(code, parts))
    return whole if is_plain else f'"{whole}"'


def jinja(code: str, is_v1: bool) -> str:
    return ("${{ " if is_v1 else "{{ ") + code + " }}"


def _variable(hole: Computed) -> str:
    return _VARIABLES[hole.subject] + ("" if hole.dot == "." else f" | replace('.', '{hole.dot}')")


def expression(text: Text) -> str:
    """Writes a value as a Jinja expression."""
    parts = (
        f"({_variable(p)})" if isinstance(p, Computed) else json.dumps(p).replace("}", r"\u007d")
        for p in text
    )
    return " ~ ".join(parts) or '""'


def templated(code: str) -> str:
    """A scalar of recipe.yaml whose value is a Jinja expression's."""
    whole = jinja(code, is_v1=True)
    return whole if not re.search(": | #", whole) else "'" + whole.replace("'", "''") + "'"


def _escaped(text: str, special: str = "{#") -> str:
    """Escapes text for double quotes. A `{` could begin Jinja, and a `#` before brackets a selector."""

    def escape(character: str) -> str:
        if character in '"\\':
            return "\\" + character
        if character == "\n":
            return "\\n"
        return (
            character if character.isprintable() and character not in special else _code_point(ord(character))
        )

    return "".join(map(escape, text))


def _code_point(number: int) -> str:
    return f"\\x{number:02x}" if number < 0x80 else f"\\U{number:08x}"


def block(text: Text, is_v1: bool = False) -> list[str]:
    """A long text's header and lines: a literal block where every line is safe in one."""
    whole = text[0].strip("\n") if len(text) == 1 and isinstance(text[0], str) else ""
    lines = whole.split("\n")
    unsafe = _JINJA.search(whole) or re.search(r"^\s*#|\]\s*$|#.*\]|\A\s", whole, re.MULTILINE)
    if len(lines) < 2 or unsafe or not all(line.isprintable() for line in lines):
        return [scalar((whole,) if whole else text, is_v1=is_v1)]
    return ["|", *(f"  {line}".rstrip() for line in lines)]


def comment(text: str) -> list[str]:
    safe = _JINJA.sub("{ ", printable(text)).replace("]", ")").replace("[", "(")
    return textwrap.wrap(
        safe, 100, initial_indent="# ", subsequent_indent="# ", break_long_words=False, break_on_hyphens=False
    )


def headline(item: OpenItem) -> str:
    """An open item's first line, which is never wrapped, since `lint` reports it."""
    return " ".join(line.removeprefix("# ") for line in comment(item.message))


def open_item(item: OpenItem) -> list[str]:
    place = f"{item.location.path.name or Path.cwd().name}, line {item.location.line}"
    return [f"# {OPEN_ITEM} {headline(item)}", *comment(f"{item.help[:1].upper()}{item.help[1:]} ({place}).")]
