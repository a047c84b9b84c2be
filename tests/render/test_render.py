"""`render` as a command: its input, its errors, and rendering over an earlier result."""

import errno
import re
from pathlib import Path

import pytest

from tests.render.support import RECIPE, edit, snapshot
from tests.support import jobs_of, pure_spec, spec_text, texts, write


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (spec_text("dependencies = [ numpy ]\npatches = [ ];"), 10, "syntax error"),
        (spec_text("dependencies = [ nunpy ];"), 9, "did you mean `numpy`"),
        (spec_text('env.A = "a" + 1;'), 9, "expected a string"),
        (spec_text("env.A = let f = x: f x; in f 1;"), 9, "too deeply"),
        (spec_text("env = [ 1 ];"), 9, "expected a set"),
        (spec_text('postPatch = "open;'), 9, "never closed"),
        (spec_text("patches = [ ./${builtins.readFile ../secret} ];"), 9, "outside the spec's tree"),
        (spec_text(override='pname = "../up";'), 10, "not a conda package name"),
        (spec_text(meta="broken = true;"), 8, "marked broken"),
        ("{ buildPythonPackage }: 1", 1, "not a Python package"),
        (b'{\n  a = "\xe9"; }', 2, "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_broken_spec_is_located_and_writes_nothing(tool, here, text, line, message):
    write(here, {"bad.nix": text})
    result = tool("render", "bad.nix")
    assert result.status == 1
    for part in (f"--> bad.nix:{line}:", f"{line} | ", "^", "= help:", message):
        assert part in result.err
    assert not (here / "feedstocks").exists()


def test_one_bad_spec_does_not_stop_the_rest(tool, here):
    write(
        here, {"specs/a.nix": "buildPythonPackage {", "specs/b.nix": spec_text(), "specs/helper.nix": "x: x"}
    )
    assert tool("render", "specs").status == 1
    assert [path.name for path in (here / "feedstocks").iterdir()] == ["tern"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["missing.nix"],
        ["tern.nix", "--set", "x"],
        ["tern.nix", "--set", "torhc=1"],
        ["tern.nix", "--cuda", "12.7"],
    ],
)
def test_wrong_usage(tool, here, arguments):
    write(here, {"tern.nix": spec_text()})
    assert tool("render", *arguments).status == 2
    assert not (here / "feedstocks").exists()


def test_how_a_spec_was_saved_changes_nothing(tool, here):
    text = spec_text("postPatch = ''\n  rm a\n  rm b\n'';")
    saved = b"\xef\xbb\xbf" + f"pkgs/tern/default.nix\n\n{text}".rstrip().replace("\n", "\r\n").encode()
    write(here, {"clean/tern.nix": text, "saved/tern.nix": saved})
    for name in ("clean", "saved"):
        assert tool("render", f"{name}/tern.nix", "-o", name).status == 0
    assert snapshot(here / "clean/tern/recipe") == snapshot(here / "saved/tern/recipe")


def test_settings_and_earlier_options_hold(tool, here):
    write(here, {"tern.nix": spec_text("env.A = other.a;"), "feedstock-tool.toml": 'python = ["3.13"]'})
    assert tool("render", "tern.nix", "--set", "other.a=1", "--maintainer", "@birds/terns").status == 0
    before = snapshot(here)
    assert tool("render", "tern.nix").status == 0
    assert snapshot(here) == before
    (job,) = jobs_of(RECIPE)
    assert job.python == "3.13"
    assert job.document["extra"]["recipe-maintainers"].texts == ["birds/terns"]


@pytest.mark.parametrize("setting", ["pyhton = []", "python = [3.10]", 'cuda = ["9"]', "python = ["])
def test_a_wrong_setting_is_located(tool, here, setting):
    write(here, {"tern.nix": spec_text(), "pyproject.toml": f"[tool.feedstock-tool]\n{setting}"})
    result = tool("render", "tern.nix")
    assert result.status == 2
    assert "pyproject.toml:2:" in result.err


def test_edits_survive_a_newer_spec(render):
    render()
    edit(RECIPE, "  license: MIT\n", "  license: MIT\n  license_file: COPYING\n")
    edit(RECIPE, "build = 0", "build = 3")
    assert render("1.5.0", "2", "dependencies = [ other ];").status == 0
    (job,) = jobs_of(RECIPE)
    assert job.outputs[0].version == "1.5.0"
    assert job.outputs[0].build_number == 0
    assert job.sources[0]["sha256"].text == "2" * 64
    assert job.document["about"]["license_file"].text == "COPYING"
    assert texts(job, "run") == ["python", "other"]


@pytest.mark.parametrize(("spec", "version", "digit"), [("1.5.0", "1.6.0", "6"), ("1.7.0", "1.7.0", "7")])
def test_the_higher_version_wins_with_its_own_hash(render, spec, version, digit):
    render()
    edit(RECIPE, '"1.4.0"', '"1.6.0"')
    edit(RECIPE, "1" * 64, "6" * 64)
    assert render(spec, "7").status == 0
    (job,) = jobs_of(RECIPE)
    assert job.outputs[0].version == version
    assert job.sources[0]["sha256"].text == digit * 64


def test_a_real_clash_gets_markers(render, tool):
    render(body='env.A = "1";')
    edit(RECIPE.with_name("build.sh"), 'A="1"', 'A="mine"')
    assert render(body='env.A = "2";').status == 1
    assert (
        '<<<<<<< edited\nexport A="mine"\n=======\nexport A="2"\n>>>>>>> spec'
        in RECIPE.with_name("build.sh").read_text()
    )
    assert "error[merge-conflict]" in tool("lint").out


def test_a_settled_open_item_stays_settled(render):
    assert render(body="patches = [ ./gone.patch ];").status == 1
    RECIPE.write_text(
        "".join(line for line in RECIPE.read_text().splitlines(True) if not line.startswith("  # "))
    )
    assert render(body="patches = [ ./gone.patch ];").status == 0


def test_check_writes_nothing(render, tool, here):
    render()
    edit(RECIPE, '"1.4.0"', '"1.4.1"')
    before = snapshot(here)
    assert tool("render", "--check").status == 1
    assert snapshot(here) == before
    assert tool("render").status == 0
    assert tool("render", "--check").status == 0
    assert "# tern 1.4.1" in (here / "feedstocks/tern/README.md").read_text()


def test_what_is_not_ours_is_left_alone(render, tool, here):
    write(
        here,
        {"feedstocks/tern/recipe/meta.yaml": "package: {name: tern}", "feedstocks/tern/README.md": "Mine"},
    )
    before = snapshot(here / "feedstocks")
    assert render().status == 1
    assert tool("render").status == 0
    assert snapshot(here / "feedstocks") == before


@pytest.mark.parametrize("exists", [False, True])
def test_a_full_disk_leaves_no_half_written_feedstock(render, here, monkeypatch, exists):
    if exists:
        render()
    before = snapshot(here / "feedstocks")
    write_bytes = Path.write_bytes

    def failing(path, data):
        if path.name == "origin.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    monkeypatch.setattr(Path, "write_bytes", failing)
    result = render("1.5.0", "2")
    assert result.status == 1
    assert "No space left" in result.err
    assert snapshot(here / "feedstocks") == before


def test_edits_that_only_touch_the_changes_of_the_spec_survive(render, recipe):
    edit(recipe, "1" * 64 + '"\n', "6" * 64 + '"\n  patches:\n    - mine.patch\n')
    edit(recipe, '"1.4.0"', '"1.4.1"')
    edit(recipe, "  run:\n    - python\n    - numpy\n", "  run:\n    - python\n    - numpy >=2\n    - own\n")
    assert render("1.5.0", "2", "dependencies = [ numpy other ];").status == 0
    (job,) = jobs_of(recipe)
    assert job.sources[0]["sha256"].text == "2" * 64
    assert job.sources[0]["patches"].texts == ["mine.patch"]
    assert job.outputs[0].version == "1.5.0"
    assert sorted(texts(job, "run")) == ["numpy >=2", "other", "own", "python"]


def test_a_bump_survives_an_older_spec(render, recipe):
    edit(recipe, '"1.4.0"', '"1.6.0"')
    edit(recipe, "1" * 64, "6" * 64)
    assert render("1.5.0", "5").status == 0
    (job,) = jobs_of(recipe)
    assert job.outputs[0].version == "1.6.0"
    assert job.sources[0]["sha256"].text == "6" * 64
    assert texts(job, "run") == ["python"]


def test_a_version_that_was_moved_never_gets_the_hash_of_another(render, recipe, here):
    recipe.write_text(re.sub(r"version: \$?\{\{ version \}\}", "version: 1.6.0", recipe.read_text()))
    before = snapshot(here / "feedstocks")
    result = render("1.5.0", "5")
    assert "version 1.6.0 the hash of 1.5.0" in result.err
    assert snapshot(here / "feedstocks") == before


def test_a_source_of_the_maintainer_clashes_with_a_newer_one(render, recipe):
    edit(recipe, "example.org", "example.net")
    assert render("1.5.0", "2").status == 1
    assert "<<<<<<< edited" in recipe.read_text()
    assert "not settled" in render("1.6.0", "3").err


def test_the_format_changes_only_where_no_edit_is_lost(render):
    render()
    assert render(arguments=["--recipe-format", "v1"]).status == 0
    assert not RECIPE.exists()
    edit(RECIPE.with_name("recipe.yaml"), "build: 0", "build: 1")
    assert "has edits" in render(arguments=["--recipe-format", "v0"]).err
    assert not RECIPE.exists()


def test_an_older_spec_changes_nothing(render, recipe, here):
    before = snapshot(here / "feedstocks")
    result = render("1.3.0", "3")
    assert result.status == 0
    assert "a newer version" in result.out
    assert snapshot(here / "feedstocks") == before


def test_a_spec_whose_hash_is_stale_is_refused(tool, here):
    for version, status in (("1.0", 0), ("2.0", 1)):
        write(here, {"tern.nix": pure_spec().replace("1.4.0", version)})
        assert tool("render", "tern.nix").status == status
    assert jobs_of(RECIPE)[0].outputs[0].version == "1.0"


def test_a_spec_that_catches_up_with_a_bump_keeps_the_build_number(render, recipe):
    recipe.write_text(
        re.sub(r"(build(:| =)) 0", r"\1 2", recipe.read_text())
        .replace("1.4.0", "1.5.0")
        .replace("1" * 64, "5" * 64)
    )
    assert render("1.5.0", "5").status == 0
    assert jobs_of(recipe)[0].outputs[0].build_number == 2


def test_a_changed_spec_and_a_second_folder_are_warned_of(tool, here, monkeypatch):
    write(here, {"specs/tern.nix": pure_spec()})
    assert "toolkit" not in tool("render", "specs").out
    assert tool("render", "--check").err == ""
    write(here, {"specs/tern.nix": pure_spec("dependencies = [ numpy ];")})
    assert "specs/tern.nix has changed since tern was rendered" in tool("render", "--check").err
    monkeypatch.chdir("specs")
    assert "for ../feedstocks, give that with -o" in tool("render", "tern.nix").err
