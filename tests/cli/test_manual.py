"""The manual against the product: its commands run, and its options, settings and links exist."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import click
import pytest

from feedstock_tool import settings
from feedstock_tool.cli import cli
from tests.support import COMMANDS, ROOT, write

PAGES = {path: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))}
del PAGES[ROOT / "docs/rules.md"]  # written from the rules, whose examples are their tests
COMMAND = re.compile(
    r"(?m)^ +(?:\$ |\w+=\S+ )?feedstock-tool (\w+)(.*(?:\n {20,}\[.*)*)|`feedstock-tool (\w+)([^`]*)`"
)


def shell(script):
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    process = subprocess.run(["bash", "-ec", script], env=os.environ | path, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.mark.conda
def test_the_readme_s_session_gives_its_output(here, monkeypatch, with_cuda_arch, conda_build):
    monkeypatch.delenv("FEEDSTOCK_TOOL_OFFLINE")
    (here / "packages").mkdir()
    monkeypatch.chdir(here / "packages")
    session = re.findall(r"(?m)^    \$ (.*)\n((?:    [^$].*\n)*)", PAGES[ROOT / "README.md"])
    assert [command.split()[1] for command, _ in session] == ["render", "build", "publish"]
    for command, shown in session:
        parts = re.sub(r"h[0-9a-f]{7}_", "…", textwrap.dedent(shown)).replace("…\n", "…").split("…")
        assert re.fullmatch(".*".join(map(re.escape, parts)), output := shell(command), re.DOTALL), output
    (install,) = re.findall(r"(?m)^    (conda install .*)", PAGES[ROOT / "README.md"])
    assert install in output
    (here / "env/conda-meta").mkdir(parents=True)
    (here / "env/conda-meta/history").touch()
    shell(
        f"CONDA_OVERRIDE_CUDA=12.9 CONDA_PKGS_DIRS={here}/pkgs {conda_build}/{install} --yes --prefix {here}/env"
    )
    assert len(list(here.glob("env/conda-meta/pycudwt-*_sm90_*"))) == 1


def test_bash_takes_the_completion():
    (line,) = re.findall(r"\| bash \| `(.*)`", PAGES[ROOT / "docs/starting.md"])
    asked = "COMP_WORDS=(feedstock-tool bu); COMP_CWORD=1; _feedstock_tool_completion feedstock-tool"
    assert shell(f'{line}; {asked}; echo "${{COMPREPLY[@]}}"') == "build bump\n"


def test_each_documented_command_is_understood(here):
    (here / "output").mkdir()
    (here / "cupy").mkdir()
    write(here, {"pinning/conda_build_config.yaml": ""})
    texts = [*PAGES.values(), *(command.help for command in (cli, *COMMANDS.values()))]
    found = [(m[1] or m[3], m[2] or m[4] or "") for text in texts for m in COMMAND.finditer(text)]
    assert len(found) > 40
    for name, rest in found:
        command = COMMANDS[name]
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", rest.partition(" -- ")[0])) <= flags, (name, rest)
        if "[" not in rest:
            with click.Context(command) as context:
                command.parse_args(context, shlex.split(rest, comments=True))


def test_each_option_and_setting_is_documented():
    manual = "\n".join(PAGES.values())
    options = (p for command in COMMANDS.values() for p in command.params if isinstance(p, click.Option))
    assert [o.name for o in options if not any(re.search(rf"[`\[]{flag}\b", manual) for flag in o.opts)] == []
    assert [key for key in settings.NAMES if f"`{key}`" not in PAGES[ROOT / "docs/settings.md"]] == []
    assert all("Examples:" in command.help for command in (cli, *COMMANDS.values()) if not command.hidden)


def test_each_link_leads_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (
                page,
                anchor,
            )
