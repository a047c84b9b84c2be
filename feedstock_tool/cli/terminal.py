"""Text for a person: fitted to the terminal's width, and coloured. A pipe gets it as it is."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterator

import click

_NARROWEST = 40
_COLOURS = {
    "error": "red",
    "failed": "red",
    "open": "red",
    "warning": "yellow",
    "check": "yellow",
    "help": "cyan",
    "built": "green",
}
_LABEL = re.compile(rf"^( *(?:= )?)(({'|'.join(_COLOURS)})(?:\[[^\]]*\])?)(?=:|  )")
_EXCERPT = re.compile(r"( *\d+ \| )(.*)")
_MARKER = re.compile(r"( +\| )( *)(\^+) ?(.*)")
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def is_terminal(err: bool = False) -> bool:
    return (sys.stderr if err else sys.stdout).isatty()


def can_redraw(err: bool = False) -> bool:
    return is_terminal(err) and os.environ.get("TERM") != "dumb"


def show(text: str, err: bool = False) -> None:
    if is_terminal(err):
        width = max(_NARROWEST, shutil.get_terminal_size().columns)
        text = "\n".join(fitted(text, width, can_redraw(err) and not os.environ.get("NO_COLOR")))
    click.echo(text, err=err)


def fitted(text: str, width: int, in_colour: bool) -> Iterator[str]:
    """Prose is wrapped and an excerpt cropped. A diff, which comes last, keeps its lines."""

    def painted(part: str, colour: str | None) -> str:
        return click.style(part, fg=colour) if in_colour and colour else part

    lines = [re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", line).rstrip() for line in text.split("\n")]
    pending = lines[::-1]
    while pending and not pending[-1].startswith("--- a/"):
        line = pending.pop()
        if pending and (excerpt := _EXCERPT.fullmatch(line)) and (marker := _MARKER.fullmatch(pending[-1])):
            pending.pop()
            source, indent, carets = _cropped(excerpt[2], len(marker[2]), marker[3], width - len(marker[1]))
            yield excerpt[1] + source
            before = marker[1] + " " * indent
            fits = len(f"{before}{carets} {marker[4]}".rstrip()) <= width
            yield f"{before}{painted(carets, 'blue')} {marker[4] if fits else ''}".rstrip()
            yield from () if fits else _wrapped(f"{marker[1][:-2]}= note: {marker[4]}", width)
            continue
        first, *rest = _wrapped(line, width)
        yield _LABEL.sub(lambda label: label[1] + painted(label[2], _COLOURS[label[3]]), first)
        yield from rest
    yield from (painted(line, _DIFF_COLOURS.get(line[:1])) for line in reversed(pending))


def _cropped(source: str, indent: int, carets: str, width: int) -> tuple[str, int, str]:
    """The part of a line in which its marked span begins."""
    if indent + min(len(carets), width // 2) > width:
        cut = indent - width // 4
        source, indent = "…" + source[cut + 1 :], indent - cut
    if len(source) > width:
        source = source[: width - 1] + "…"
    return source, indent, carets[: width - indent]


def _wrapped(line: str, width: int) -> list[str]:
    """Later lines hang below the text: past a bullet or `= help:`, or in a table's last column."""
    if len(line) <= width:
        return [line]
    lead = re.match(r".*\S  +(?=\S)| *(?:= \w+: |- )", line)
    hang = lead.end() if lead and lead.end() <= width // 2 else len(line) - len(line.lstrip()) + 2
    return textwrap.wrap(
        line, width, subsequent_indent=" " * hang, break_on_hyphens=False, break_long_words=False
    )
