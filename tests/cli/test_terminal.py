"""What a terminal gets, what a pipe gets, and what a shell completes."""

import os
import pty
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from feedstock_tool.cli import cli
from feedstock_tool.cli.terminal import fitted
from feedstock_tool.diagnostics import Location, describe
from tests.bump.upstreams import feedstock, sdists
from tests.support import COMMANDS, ROOT

TOOL = [sys.executable, "-m", "feedstock_tool"]


def on_terminal(*arguments, seen=lambda text: None, **environment):
    """All that the terminal gets. `seen` is called with it as it grows."""
    ours, theirs = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "80", "NO_COLOR": ""} | environment
    received = b""
    with (
        subprocess.Popen([*TOOL, *arguments], stdout=theirs, stderr=theirs, env=variables),
        suppress(OSError),
    ):
        os.close(theirs)
        while chunk := os.read(ours, 1 << 16):
            received += chunk
            seen(received.decode(errors="replace"))
    os.close(ours)
    return received.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("before", [0, 30, 60, 150])
def test_a_marker_stays_under_its_span(before):
    line = f"{'a' * before} fault {'z' * 90}"
    location = Location(Path("meta.yaml"), 7, before + 2, len("fault"), line)
    text = describe("error", "word " * 30, location, note="in all 12 variants", help="mend " * 30)
    lines = list(fitted(text, 80, in_colour=False))
    excerpt, marker = (next(line for line in lines if sign in line) for sign in ("fault", "^"))
    assert max(map(len, lines)) <= 80
    assert excerpt.index("fault") == marker.index("^^^^^")
    assert [" ".join(lines).count(part) for part in ("word", "mend", "in all 12 variants")] == [30, 30, 1]
    assert lines[-1].startswith(" " * len("   = help: ") + "mend")


def test_a_diff_keeps_its_lines_and_nothing_moves_the_cursor():
    added = "+" + "word " * 30 + "end"
    lines = list(fitted(f"note \x1b[2J\n--- a/meta.yaml\n{added}", 80, in_colour=True))
    assert lines[0] == "note  [2J"
    assert lines[-1] == click.style(added, fg="green")


def test_colour_only_on_a_terminal_and_not_with_no_color(tool):
    arguments = ["lint", "--select", "open-item,missing-maintainer", str(ROOT / "feedstocks/jax-cuda12-pjrt")]
    label = click.style("warning[missing-maintainer]", fg="yellow")
    assert label in on_terminal(*arguments)
    assert "\x1b" not in tool(*arguments).out
    assert label not in on_terminal(*arguments, NO_COLOR="1")


def test_the_rules_fit_eighty_columns():
    assert max(map(len, on_terminal("rule", TERM="dumb").splitlines())) <= 80


def test_slow_work_shows_progress_on_a_terminal_alone(tool, site):
    feedstock()
    sdists(site, "1.4.0")
    assert tool("bump").err == ""
    shown = threading.Event()
    site.gate = lambda path: shown.wait(60)
    text = on_terminal("bump", seen=lambda text: "checking 1 feedstock" in text and shown.set())
    assert shown.is_set()
    assert text.endswith("tern       1.4.0    -    current\n")


@pytest.mark.parametrize(
    "arguments", [["rule"], ["lint", ROOT / "feedstocks/jax-cuda12-pjrt", "--output-format", "json"]]
)
def test_a_pipe_that_is_closed_early_is_no_fault(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    process = subprocess.run([*TOOL, *arguments], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert process.stderr == b""


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("ren", ["render"]),
        ("build --capabilities 8.0,7.", ["8.0,7.0", "8.0,7.2", "8.0,7.5"]),
        ("lint --ignore missing-mai", ["missing-maintainer"]),
        ("rule exact-p", ["exact-pin"]),
        ("matrix --output-format g", ["github"]),
    ],
)
def test_completion(typed, completed):
    environment = {
        "_FEEDSTOCK_TOOL_COMPLETE": "bash_complete",
        "COMP_WORDS": f"feedstock-tool {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    output = CliRunner().invoke(cli, env=environment, prog_name="feedstock-tool").stdout
    assert [line.removeprefix("plain,") for line in output.split()] == completed


def test_an_option_has_one_form_in_every_command():
    forms = {}
    for command in COMMANDS.values():
        for option in (parameter for parameter in command.params if isinstance(parameter, click.Option)):
            for flag in option.opts:
                form = (tuple(option.opts), option.metavar, option.multiple, option.is_flag, option.type.name)
                # `bump` moves to a version, and `publish` sends to a channel.
                assert forms.setdefault(flag, form) == form or flag == "--to", flag
    assert len(forms) > 30
