"""Strings. What is cut from a string keeps its origin."""

import re
import string as ascii
from collections.abc import Iterable
from pathlib import Path

from feedstock_tool.nix.lib.registry import Theme
from feedstock_tool.nix.operators import interpolated, to_string
from feedstock_tool.nix.source import NixError, Thrown
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import (
    Lazy,
    apply,
    as_attrs,
    as_bool,
    as_int,
    as_list,
    as_str,
    as_text,
    check_size,
    force,
)

theme = Theme()

_NOTHING = Str.of("")
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "punct": re.escape(ascii.punctuation),
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


def _known(text: Lazy) -> str:
    return interpolated(text).known


def _join(separator: Lazy, items: Iterable[Lazy]) -> Str:
    return Str.join(map(interpolated, items), as_str(separator))


def _translated(text: Lazy, old: str, new: str) -> Str:
    table = str.maketrans(old, new)
    return Str(piece._replace(text=piece.text.translate(table)) for piece in as_str(text).slice(0).pieces)


def _prefixed(special: list[str], text: Lazy) -> Lazy:
    return replace_strings([Str.of(c) for c in special], [Str.of("\\" + c) for c in special], text)


def _regex(pattern: Lazy) -> re.Pattern[str]:
    """Compiles a POSIX extended regular expression. Inside its brackets, a backslash is literal."""

    def member(match: re.Match[str]) -> str:
        return _CLASSES.get(match[1], "") if match[1] else "\\" + match[0]

    def bracket(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        return "[" + re.sub(r"\[:(\w+):\]|[\\\[\]&~|]", member, match[1]) + "]"

    try:
        return re.compile(
            re.sub(r"\\.|\[(\^?\]?(?:\[:\w+:\]|[^\]])*)\]", bracket, as_text(pattern)), re.DOTALL
        )
    except re.error as error:
        raise NixError(f"invalid regular expression: {error}") from None


def _groups(match: re.Match[str], text: Str) -> list[Lazy]:
    return [None if start < 0 else text.slice(start, end) for start, end in match.regs[1:]]


@theme.function(both="match")
def match(pattern: Lazy, text: Lazy) -> Lazy:
    found = _regex(pattern).fullmatch(as_text(text))
    return _groups(found, as_str(text)) if found else None


@theme.function(both="split")
def split(pattern: Lazy, text: Lazy) -> list[Lazy]:
    return _split(_regex(pattern), as_str(text))


def _split(pattern: re.Pattern[str], text: Str) -> list[Lazy]:
    parts: list[Lazy] = []
    start = 0
    for found in pattern.finditer(text.known):
        parts += [text.slice(start, found.start()), _groups(found, text)]
        check_size(len(parts))
        start = found.end()
    return [*parts, text.slice(start)]


@theme.function(lib="splitString")
def split_string(separator: Lazy, text: Lazy) -> Lazy:
    return _split(re.compile(re.escape(to_string(separator).known)), to_string(text))[::2]


@theme.function(lib="stringToCharacters")
def characters(text: Lazy) -> list[Lazy]:
    check_size(len(as_text(text)))
    return [as_str(text).slice(index, index + 1) for index in range(len(as_text(text)))]


@theme.function(both="substring")
def substring(start: Lazy, length: Lazy, text: Lazy) -> Lazy:
    """`builtins.substring`, which counts bytes. A cut inside a character leaves that character out."""
    if as_int(start) < 0:
        raise NixError("a substring cannot start before 0")
    encoded = _known(text).encode()
    end = len(encoded) if as_int(length) < 0 else as_int(start) + as_int(length)
    first, last = (len(encoded[:offset].decode(errors="ignore")) for offset in (as_int(start), end))
    return interpolated(text).slice(first, last)


@theme.function(both="replaceStrings")
def replace_strings(old: Lazy, new: Lazy, text: Lazy) -> Str:
    patterns, replacements = [as_text(item) for item in as_list(old)], as_list(new)
    if len(patterns) != len(replacements):
        raise NixError("replaceStrings needs two lists of one length")
    subject = as_str(text)
    parts = []
    kept = index = 0
    while index <= len(subject.known):
        hit = next((n for n, pattern in enumerate(patterns) if subject.text.startswith(pattern, index)), None)
        if hit is not None:
            parts += [subject.slice(kept, index), as_str(replacements[hit])]
            check_size(len(parts))
            kept = index + len(patterns[hit])
        index = max(kept, index + 1)
    return Str.join([*parts, subject.slice(kept)])


@theme.function(lib="trim")
def trim(text: Lazy) -> Lazy:
    known = as_text(text)
    return as_str(text).slice(len(known) - len(known.lstrip(" \t\r\n")), len(known.rstrip(" \t\r\n")))


@theme.function(lib="toInt toIntBase10")
def to_int(text: Lazy) -> Lazy:
    if not re.fullmatch(r"\s*-?[0-9]{1,18}\s*", as_text(text)):
        raise Thrown(f"`{as_text(text)}` is not an integer")
    return int(as_text(text))


@theme.function(lib="escapeShellArg")
def escape_shell_argument(value: Lazy) -> Str:
    text = to_string(value)
    if re.fullmatch(r"[a-zA-Z0-9,._+:@%/-]+", text.text):
        return text
    quoted = Str(piece._replace(text=piece.text.replace("'", "'\\''")) for piece in text.pieces)
    return Str.join([Str.of("'"), quoted, Str.of("'")])


@theme.function(builtin="baseNameOf")
def base_name(path: Lazy) -> Lazy:
    return Str.of(_known(path).removesuffix("/").rpartition("/")[2])


@theme.function(builtin="dirOf")
def folder_of(path: Lazy) -> Lazy:
    if isinstance(value := force(path), Path):
        return value.parent
    cut = _known(path).rfind("/")
    return Str.of(".") if cut < 0 else interpolated(path).slice(0, max(1, cut))


theme.builtin(
    toString=to_string,
    toPath=interpolated,
    unsafeDiscardStringContext=interpolated,
    unsafeDiscardOutputDependency=interpolated,
    hasContext=lambda text: any(piece.meaning is not None for piece in as_str(text).pieces),
)
theme.both(
    stringLength=lambda text: len(_known(text).encode()),
    concatStringsSep=lambda separator, items: _join(separator, as_list(items)),
)
theme.library(
    join=lambda separator, items: _join(separator, as_list(items)),
    concatStrings=lambda items: _join(_NOTHING, as_list(items)),
    concatMapStrings=lambda function, items: _join(_NOTHING, (apply(function, x) for x in as_list(items))),
    concatMapStringsSep=lambda sep, function, items: _join(sep, (apply(function, x) for x in as_list(items))),
    concatMapAttrsStringSep=lambda sep, function, attrs: _join(
        sep, (apply(function, Str.of(name), as_attrs(attrs)[name]) for name in sorted(as_attrs(attrs)))
    ),
    concatLines=lambda items: _join(_NOTHING, (part for x in as_list(items) for part in (x, Str.of("\n")))),
    optionalString=lambda condition, text: text if as_bool(condition) else _NOTHING,
    hasPrefix=lambda prefix, text: _known(text).startswith(_known(prefix)),
    hasSuffix=lambda suffix, text: _known(text).endswith(_known(suffix)),
    hasInfix=lambda infix, text: _known(infix) in _known(text),
    removePrefix=lambda prefix, text: interpolated(text).slice(
        len(_known(prefix)) if _known(text).startswith(_known(prefix)) else 0
    ),
    removeSuffix=lambda suffix, text: interpolated(text).slice(
        0, len(_known(text).removesuffix(_known(suffix)))
    ),
    replaceString=lambda old, new, text: replace_strings([old], [new], text),
    fixedWidthString=lambda width, filler, text: Str.join(
        [*[as_str(filler)] * min(as_int(width) - len(as_text(text)), 1000), as_str(text)]
    ),
    toLower=lambda text: _translated(text, ascii.ascii_uppercase, ascii.ascii_lowercase),
    toUpper=lambda text: _translated(text, ascii.ascii_lowercase, ascii.ascii_uppercase),
    stringAsChars=lambda function, text: _join(_NOTHING, (apply(function, c) for c in characters(text))),
    escape=lambda special, text: _prefixed([as_text(c) for c in as_list(special)], text),
    escapeRegex=lambda text: _prefixed(list("\\[{()^$?*+|."), text),
    escapeShellArgs=lambda items: _join(Str.of(" "), map(escape_shell_argument, as_list(items))),
)
