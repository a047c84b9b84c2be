"""The steps of remedies, on recipes of several shapes."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from feedstock_tool.mend.case import Cause, Surroundings
from feedstock_tool.mend.edits.requirements import Require
from feedstock_tool.mend.edits.script import InScript
from feedstock_tool.mend.edits.values import ForEachPlatform, RenameLicenseFile, SetVariant, SkipPythons
from feedstock_tool.mend.holders import Holders
from feedstock_tool.mend.remedy import Remedy, mend_by
from feedstock_tool.recipe.editing.saving import finish_saving, on_trial
from feedstock_tool.settings import Matrix, Settings
from tests.support import jobs_of, write

HEAD = "package:\n  name: tern\n  version: '1'\n\n"
EXPORT = 'export CFLAGS="${CFLAGS:-} -std=gnu17"'
PYTHONS = {"conda_build_config.yaml": 'python:\n  - "3.12"\n  - "3.13"\n'}
WITH_PYTHON = "requirements:\n  host:\n    - python\n"


@pytest.fixture
def changed(here):
    """The lines that some steps add and remove, or None where they are refused."""

    def by(name, text, *steps, others=None, reason="Why."):
        write("tern/recipe", {name: HEAD + textwrap.dedent(text).lstrip("\n"), **(others or {})})
        job = jobs_of(here / "tern")[-1]
        around = Surroundings(Settings(here), Matrix(), {}, Holders([]), here)
        mend = mend_by(Remedy(Cause("", "", ""), "", reason, steps), job.feedstock, job, around)
        return mend and [
            line for line in mend.diff.splitlines() if line[0] in "+-" and line[:3] not in ("+++", "---")
        ]

    return by


@pytest.mark.parametrize("name", ["meta.yaml", "recipe.yaml"])
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("requirements:\n  host:\n    - pip\n    - zstd\n", ["+    # Why.", "+    - zlib"]),
        ("requirements:\n  host:\n  - pip\n  run:\n  - a\n", ["+  # Why.", "+  - zlib"]),
        (
            "requirements:\n  build:\n    - make\n  run:\n    - a\n",
            ["+  host:", "+    # Why.", "+    - zlib"],
        ),
        ("requirements:\n  host:\n  run:\n    - a\n", ["+    # Why.", "+    - zlib"]),
        (
            "build:\n  script: |\n    make\n    make install\nabout:\n  summary: x\n",
            ["+", "+requirements:", "+  host:", "+    # Why.", "+    - zlib"],
        ),
        ("requirements:\n  host:\n    - zlib >=1\n", None),
    ],
)
def test_a_requirement_is_added(changed, name, text, lines):
    assert changed(name, text, Require("host", "zlib")) == lines


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("meta.yaml", ["+    - tomli  # [linux and py<311]"]),
        ("recipe.yaml", ['+    - if: linux and match(python, "<3.11")', "+      then: tomli"]),
    ],
)
def test_a_condition_is_written_in_the_format_s_own_way(changed, name, lines):
    pythons = {"conda_build_config.yaml": 'python:\n  - "3.10"\n  - "3.13"\n'}
    step = Require("host", "tomli", condition="linux", python="<3.11")
    assert changed(name, WITH_PYTHON, step, others=pythons, reason="") == lines


@pytest.mark.parametrize(
    ("old", "lines"),
    [
        ("setuptools", ["-    - setuptools", "+    # Why.", "+    - setuptools <81"]),
        ("setuptools >=61,<90", ["-    - setuptools >=61,<90", "+    # Why.", "+    - setuptools >=61,<81"]),
        ("setuptools >=82", None),
        ("setuptools <70", None),
    ],
)
def test_a_range_is_only_narrowed(changed, old, lines):
    assert (
        changed("meta.yaml", f"requirements:\n  host:\n    - {old}\n", Require("host", "setuptools <81"))
        == lines
    )


def test_a_build_string_stands_beside_the_plain_requirement(changed):
    steps = Require("host", "pytorch"), Require("host", "pytorch * cuda*")
    assert changed("meta.yaml", WITH_PYTHON, *steps) == [
        "+    # Why.",
        "+    - pytorch",
        "+    - pytorch * cuda*",
    ]


def test_only_the_named_output_is_edited(changed, here):
    outputs = "outputs:\n  - name: a\n    requirements:\n      run:\n        - x\n  - name: b\n    build:\n      number: 0\n"
    assert changed("meta.yaml", outputs, Require("run", "y", "b"), reason="") == [
        "+    requirements:",
        "+      run:",
        "+        - y",
    ]
    assert changed("meta.yaml", outputs, Require("run", "y", "a"), reason="") == ["+        - y"]


def test_an_edit_that_would_reach_another_output_is_refused(changed):
    outputs = "outputs:\n{% for n in 'ab' %}\n  - name: {{ n }}\n    build:\n      number: 0\n    requirements:\n      run:\n        - x\n{% endfor %}\n"
    assert changed("meta.yaml", outputs, Require("run", "y", "b")) is None


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("meta.yaml", "test:\n  commands:\n    - pytest\n", ["+  requires:", "+    - pytest"]),
        (
            "recipe.yaml",
            "tests:\n  - script:\n      - pytest\n",
            ["+    requirements:", "+      run:", "+        - pytest"],
        ),
    ],
)
def test_a_requirement_of_the_tests(changed, name, text, lines):
    assert changed(name, text, Require("test", "pytest"), reason="") == lines


def test_a_reason_stays_a_comment(changed):
    (comment, _) = changed(
        "meta.yaml", WITH_PYTHON, Require("host", "zlib"), reason="a\n{{ b }} {% c %} # [win]"
    )
    assert comment == "+    # a b   c   win"


@pytest.mark.parametrize(
    ("name", "script", "lines"),
    [
        (
            "meta.yaml",
            "script: make\n",
            ["-  script: make", "+  script:", "+    # Why.", f"+    - {EXPORT}  # [unix]", "+    - make"],
        ),
        ("meta.yaml", "script:\n    - make\n", ["+    # Why.", f"+    - {EXPORT}  # [unix]"]),
        ("recipe.yaml", "script: |\n    make\n", ["+    # Why.", f"+    {EXPORT}"]),
        (
            "recipe.yaml",
            "script:\n    content:\n      - make\n",
            ["+      # Why.", "+      - if: unix", f"+        then: {EXPORT}"],
        ),
    ],
)
def test_a_script_in_the_recipe(changed, name, script, lines):
    assert changed(name, f"build:\n  {script}", InScript((EXPORT,))) == lines


def test_lines_go_just_before_the_build_and_keep_the_line_ends(here):
    script = b'#!/bin/bash\r\nexport CFLAGS=-O1\r\n# Install it.\r\n"$PYTHON" -m pip install .\r\n'
    write("tern/recipe", {"meta.yaml": HEAD, "build.sh": script})
    draft = InScript((EXPORT,)).made(jobs_of(here / "tern")[0], "Why.")
    assert draft.pending["recipe/build.sh"] == script.replace(
        b"# Install", f"# Why.\r\n{EXPORT}\r\n\r\n# Install".encode()
    )


@pytest.mark.parametrize(
    ("name", "build", "last"),
    [
        ("meta.yaml", "number: 0", "+  skip: true  # [py>=313]"),
        ("meta.yaml", "skip: true  # [win]", "+  skip: true  # [win or py>=313]"),
        ("recipe.yaml", "number: 0", '+  skip: match(python, ">=3.13")'),
        ("recipe.yaml", "skip:\n    - win", '+    - match(python, ">=3.13")'),
    ],
)
def test_a_python_is_skipped(changed, name, build, last):
    assert (
        changed(name, f"build:\n  {build}\n{WITH_PYTHON}", SkipPythons(">=3.13"), others=PYTHONS)[-1] == last
    )


def test_noarch_goes_with_its_bounds_on_python(changed):
    text = "build:\n  number: 0\n  noarch: python\nrequirements:\n  host:\n    - python 3.10.*\n  run:\n    - python >=3.10\n"
    lines = changed("meta.yaml", text, ForEachPlatform())
    assert [line.strip("- ") for line in lines if line[0] == "-"] == [
        "noarch: python",
        "python 3.10.*",
        "python >=3.10",
    ]


@pytest.mark.parametrize("versions", [" 3.12.*", "\n        - 3.12.*\n        - '*'"])
def test_noarch_goes_with_the_pythons_of_its_tests(changed, versions):
    text = f"build:\n  number: 0\n  noarch: python\n{WITH_PYTHON}tests:\n  - python:\n      imports: [a]\n      python_version:{versions}\n"
    lines = changed("recipe.yaml", text, ForEachPlatform())
    assert len(lines) == 2 + versions.count("\n")
    assert lines[1].startswith("-      python_version:")


@pytest.mark.parametrize(
    ("script", "before"),
    [
        ("export A=1\nmake\n", "make"),
        ("cat >run <<'END'\nmake all\nEND\nmake all\n", "make all\n"),
        ("cd b &&\nmake all\nninja install\n", "cd b &&"),
    ],
)
def test_lines_go_into_no_other_command(here, script, before):
    write("tern/recipe", {"meta.yaml": HEAD, "build.sh": script})
    draft = InScript((EXPORT,)).made(jobs_of(here / "tern")[0], "Why.")
    place = script.rindex(before)
    assert (
        draft.pending["recipe/build.sh"].decode() == f"{script[:place]}# Why.\n{EXPORT}\n\n{script[place:]}"
    )


def test_a_script_for_another_interpreter_is_left_alone(changed):
    text = "build:\n  script:\n    interpreter: python\n    content: |\n      print(1)\n"
    assert changed("recipe.yaml", text, InScript((EXPORT,))) is None


def test_a_requirement_goes_above_the_comment_of_the_next(changed, here):
    write("tern/recipe", {"meta.yaml": f"{HEAD}requirements:\n  host:\n    # Of zstd.\n    - zstd\n"})
    draft = Require("host", "zlib").made(jobs_of(here / "tern")[0], "")
    assert b"- zlib\n    # Of zstd.\n" in draft.pending["recipe/meta.yaml"]


def test_a_licence_file_is_renamed(changed):
    lines = changed("meta.yaml", "about:\n  license_file: LICENSE\n", RenameLicenseFile("LICENSE", "COPYING"))
    assert lines == ["-  license_file: LICENSE", "+  license_file: COPYING"]


def test_a_compiler_s_version_changes_in_the_job_s_own_variant(changed):
    variants = {"conda_build_config.yaml": 'c_compiler_version:\n  - "13"\n  - "15"\n'}
    text = "requirements:\n  build:\n    - {{ compiler('c') }}\n    - {{ stdlib('c') }}\n"
    assert changed("meta.yaml", text, SetVariant("c_compiler_version", "14"), others=variants) == [
        '-  - "15"',
        '+  - "14"',
    ]


def test_an_edit_on_trial_is_taken_back_after_a_kill(here):
    write(here, {"meta.yaml": "old"})
    code = "import os, pathlib\nfrom feedstock_tool.recipe.editing.saving import on_trial\n"
    code += "with on_trial(pathlib.Path(), {'meta.yaml': b'new', 'more': b'x'}): os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    assert Path("meta.yaml").read_text() == "new"
    finish_saving(here)
    assert {path.name: path.read_text() for path in here.iterdir() if path.is_file()} == {"meta.yaml": "old"}


@pytest.mark.parametrize(
    ("tried", "changed", "left"),
    [
        ("a X b c", "a X mine b c", "a mine b c"),
        ("a X b c", "mine a X b", "mine a b"),
        ("a X c", "a X c mine", "a b c mine"),
        ("a c", "mine a c", "mine a b c"),
        ("a c", "mine a b c", "mine a b c"),
        ("a X b c Y", "a mine b c Y", "a mine b c"),
    ],
)
def test_a_change_by_hand_during_a_trial_stays_and_the_trial_goes(here, tried, changed, left):
    def lines(words):
        return words.replace(" ", "\n") + "\n"

    write(here, {"meta.yaml": lines("a b c")})
    with on_trial(here, {"meta.yaml": lines(tried).encode(), "more": b"x"}):
        Path("meta.yaml").write_text(lines(changed))
    assert Path("meta.yaml").read_text() == lines(left)
    assert not Path("more").exists()


def test_no_other_run_ends_a_trial(here):
    write(here, {"meta.yaml": "old"})
    with on_trial(here, {"meta.yaml": b"new"}):
        for call in ("finish_saving(Path())", "on_trial(Path(), {'meta.yaml': b'its own'}).__enter__()"):
            code = f"from feedstock_tool.recipe.editing.saving import *; {call}"
            assert b"another run" in subprocess.run([sys.executable, "-c", code], capture_output=True).stderr
    assert Path("meta.yaml").read_text() == "old"
