"""Whatever a maintainer did to a feedstock survives a newer spec, or is reported."""

import re
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.projects import sdist
from tests.render.support import RECIPE, edit, snapshot
from tests.support import jobs_of, pure_spec, spec_text, texts, write

SCRIPT = RECIPE.with_name("build.sh")
NEWER = ("1.5.0", "2", 'env.A = "2"; dependencies = [ numpy other ];')


@settings(
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.data())
def test_no_edit_is_lost(render, recipe, data):
    shutil.rmtree("feedstocks")
    format = "v0" if recipe.name == "meta.yaml" else "v1"
    render(body='env.A = "1"; dependencies = [ numpy torch ];', arguments=["--recipe-format", format])
    path = data.draw(st.sampled_from([recipe, recipe, recipe, SCRIPT]))
    lines, marks, removed = path.read_text().split("\n"), [], []
    places = [number for number, line in enumerate(lines) if line.strip() and "#" not in line]
    for number in data.draw(st.sets(st.sampled_from(places), min_size=1, max_size=4)):
        line, mark = lines[number], f"mine{number}x"
        is_item = re.fullmatch(r"    - [a-z]+", line) and lines[number - 1].startswith("    - ")
        kind = data.draw(st.sampled_from(["beside", "above", *["add", "bound", "remove"] * bool(is_item)]))
        lines[number] = {
            "beside": f"{line}  # {mark}",
            "above": f"# {mark}\n{line}",
            "add": f"{line}\n    - {mark}",
            "bound": f"{line} >=1.{mark}",
            "remove": f"    - {mark}",
        }[kind]
        marks.append(mark)
        removed += [line] * (kind == "remove")
    path.write_text("\n".join(lines))
    edited = path.read_text()
    result = render(*NEWER)
    merged = path.read_text()
    assert [mark for mark in marks if mark not in merged] == []
    if "<<<<<<<" in merged:
        assert result.status == 1
    else:
        assert result.status == 0, result.err
        assert all(merged.split("\n").count(line) <= edited.split("\n").count(line) for line in removed)
        job = jobs_of(recipe)[0]
        assert job.outputs[0].version == "1.5.0"
        assert job.sources[0]["sha256"].text == "2" * 64
        assert "other" in texts(job, "run")


def test_comments_on_the_lines_that_move_stay_without_a_clash(render, recipe):
    pattern = r"""(?m)^.*(version(:| =) "|build(:| =) 0|sha256).*$"""
    recipe.write_text(re.sub(pattern, r"\g<0>  # mine", recipe.read_text()))
    assert render(*NEWER).status == 0
    assert recipe.read_text().count("  # mine") == 3


@pytest.mark.parametrize(
    "changes",
    [
        [("number: {{ build }}", "number: 3")],
        [("set build = 0", "set build_number = 3"), ("{{ build }}", "{{ build_number }}")],
    ],
)
def test_a_counter_of_the_maintainer_is_reset(render, changes):
    render()
    for old, new in changes:
        edit(RECIPE, old, new)
    assert render("1.5.0", "2").status == 0
    assert jobs_of(RECIPE)[0].outputs[0].build_number == 0


@pytest.mark.parametrize("own", ["other", "other >=2"])
def test_a_requirement_that_both_sides_add_stands_once(render, recipe, own):
    edit(recipe, "  run:\n    - python\n", f"  run:\n    - python\n    - {own}\n")
    assert render(*NEWER).status == 0
    assert texts(jobs_of(recipe)[0], "run") == ["python", own, "numpy"]


def test_a_removed_file_stays_removed(render):
    render(body='env.A = "1";')
    SCRIPT.unlink()
    assert "you have removed it" in render(*NEWER).out
    assert not SCRIPT.exists()


@pytest.mark.parametrize(("target", "value"), [("feedstocks/tern/recipe/own.sh", "2"), ("common.sh", "1")])
def test_a_link_stays_and_only_the_feedstock_is_written(render, here, target, value):
    render(body='env.A = "1";')
    SCRIPT.symlink_to(SCRIPT.rename(here / target))
    assert render(*NEWER).status == 0
    assert SCRIPT.is_symlink()
    assert f'A="{value}"' in SCRIPT.read_text()


def test_a_link_out_of_the_repository_is_refused(render, here, tmp_path_factory):
    render(body='env.A = "1";')
    SCRIPT.symlink_to(SCRIPT.rename(tmp_path_factory.mktemp("outside") / "build.sh"))
    before = snapshot(here / "feedstocks")
    assert "leaves the repository" in render(*NEWER).err
    assert snapshot(here / "feedstocks") == before


def test_another_package_of_the_same_name_is_refused(tool, here):
    write(here, {"a/tern.nix": pure_spec(), "b/tern.nix": spec_text()})
    tool("render", "a/tern.nix")
    assert "comes from a/tern.nix, and b/tern.nix is another package" in tool("render", "b/tern.nix").err
    Path("a/tern.nix").rename("moved.nix")
    assert tool("render", "moved.nix").status == 0


def test_a_clone_with_windows_line_ends(render, tool, here):
    render(body='env.A = "1";')
    edit(RECIPE, "  license: MIT\n", "  license: MIT\n  license_file: COPYING\n")
    for path, content in snapshot(here).items():
        path.write_bytes(content.replace(b"\n", b"\r\n"))
    for paths in ([], ["tern.nix"]):
        result = tool("render", *paths, "--check")
        assert result.status == 0
        assert result.err == ""
    assert render(*NEWER).status == 0
    assert RECIPE.read_bytes().count(b"\n") == RECIPE.read_bytes().count(b"\r\n")


def test_a_stale_ci_support_is_reported(render, here):
    render()
    write(here, {"feedstocks/tern/.ci_support/linux_64_.yaml": "python:\n- 3.12.* *_cpython\n"})
    report = render(arguments=["--python", "3.13"]).out
    assert "1 job " in report
    assert "no file has python 3.13" in report


@pytest.mark.parametrize(
    ("new", "message"), [('"format": 2', "a newer feedstock-tool"), ('"format": 1, "tree": 3', "is damaged")]
)
def test_an_origin_that_is_not_understood_is_never_written_over(render, new, message):
    render()
    edit(Path("feedstocks/tern/.feedstock-tool/origin.json"), '"format": 1', new)
    before = snapshot(Path("feedstocks"))
    assert message in render("1.5.0", "2").err
    assert snapshot(Path("feedstocks")) == before


def test_only_conda_build_tool_chooses_between_two_recipes(render, here):
    render()
    write(RECIPE.parent, {"recipe.yaml": "package:\n  name: other\n  version: 1\n"})
    for config, name in (
        ("# not rattler-build yet\n", "tern"),
        ("conda_build_tool: rattler-build\n", "other"),
    ):
        write(here, {"feedstocks/tern/conda-forge.yml": config})
        assert jobs_of("feedstocks/tern")[0].outputs[0].name == name


@pytest.mark.parametrize("has_spec", [True, False])
def test_new_values_in_the_settings_reach_every_feedstock(tool, here, has_spec):
    matrix = 'capabilities = ["9.0"]\npython = {}\ncuda = {}\n'
    spec = spec_text(
        "nativeBuildInputs = [ cudaPackages.cuda_nvcc ];",
        override='src = fetchurl { url = "https://example.org/t.tgz"; sha256 = "%s"; };' % ("1" * 64),
    )
    write(here, {"tern.nix": spec, "feedstock-tool.toml": matrix.format(["3.12"], ["12.9"])})
    tool("render", "tern.nix")
    edit(RECIPE, "  license: MIT\n", "  license: MIT  # mine\n")
    if not has_spec:
        Path("tern.nix").unlink()
    write(here, {"feedstock-tool.toml": matrix.format(["3.12", "3.13"], ["12.9", "13.0"])})
    assert tool("render", "feedstocks", "--check").status == 1
    assert tool("render", "feedstocks").status == 0
    assert {(job.python, job.toolkit) for job in jobs_of(RECIPE)} == {
        (p, c) for p in ("3.12", "3.13") for c in ("12.9", "13.0")
    }
    assert "# mine" in RECIPE.read_text()
    assert tool("render", "feedstocks", "--check").status == 0
    write(here, {"tern.nix": spec})
    assert tool("render", "tern.nix").status == 0


@pytest.mark.parametrize("format", ["v0", "v1"])
def test_an_older_python_in_the_settings_reaches_a_noarch_package(tool, here, format):
    files = {"src/pyproject.toml": '[project]\nname = "tern"\nversion = "1.0"\n', "src/tern/__init__.py": ""}
    write(
        here,
        files | {"tern.nix": spec_text(override="src = ./src;"), "feedstock-tool.toml": 'python = ["3.13"]'},
    )
    tool("render", "tern.nix", "--recipe-format", format)
    write(here, {"feedstock-tool.toml": 'python = ["3.12", "3.13", "3.14"]'})
    assert tool("render", "feedstocks").status == 0
    (job,) = jobs_of("feedstocks/tern")
    assert job.outputs[0].noarch
    assert [requirement.text for requirement in job.outputs[0].named("python", "run")] == ["python >=3.12"]
    assert tool("render", "feedstocks", "--check").status == 0


@pytest.mark.parametrize("format", ["v0", "v1"])
@pytest.mark.parametrize("needs", [["numpy", "six>=1"], ["numpy", "six; python_version<'3.13'"]])
def test_a_bound_that_upstream_drops_leaves_its_requirement(online, site, format, needs):
    def rendered(version, *options):
        online(f"pypi:tern=={version}", "--recipe-format", format, *options, channel=["numpy 2", "six 1"])

    sdist(site, "tern", "1.0", ["numpy>=1.2", "six>=1"])
    sdist(site, "tern", "1.1", needs)
    rendered("1.0")
    (recipe,) = RECIPE.parent.glob("[mr]e*.yaml")
    recipe.write_text(f"# A maintainer's remark.\n{recipe.read_text()}")
    rendered("1.1")
    rendered("1.1", "-o", "fresh")
    merged, fresh = (jobs_of(folder)[0] for folder in ("feedstocks", "fresh"))
    assert "numpy" in texts(merged, "run")
    assert [texts(merged, s) for s in ("host", "run")] == [texts(fresh, s) for s in ("host", "run")]


def test_a_merge_that_would_put_a_requirement_elsewhere_changes_nothing(render):
    render(body="dependencies = [ numpy ];")
    edit(RECIPE, "  run:\n", "  run:\n    - python\n  run_constrained:\n")
    before = RECIPE.read_text()
    result = render("1.5.0", "2", body="dependencies = [ numpy torch ];")
    assert (result.status, RECIPE.read_text()) == (1, before)
    assert "requirements/run would lack `pytorch`" in result.err


@pytest.mark.parametrize("lost", ["pytorch", "attrs"])
def test_a_line_that_the_text_merge_loses_is_noticed(render, recipe, monkeypatch, lost):
    from feedstock_tool.render import recipe_merge

    edit(recipe, "    - numpy\n", "    - attrs\n    - numpy\n")
    before, real = recipe.read_text(), recipe_merge.merge
    monkeypatch.setattr(
        recipe_merge, "merge", lambda *texts, **k: real(*texts, **k).replace(f"    - {lost}\n", "")
    )
    result = render("1.5.0", "2", body="dependencies = [ numpy torch ];")
    assert (f"would lack `{lost}`" in result.err, recipe.read_text()) == (True, before)


@pytest.mark.parametrize("is_edited", [True, False])
def test_a_file_that_the_spec_no_longer_gives_stays_only_if_it_was_edited(render, here, is_edited):
    write(here, {"own.patch": "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n"})
    render(body="patches = [ ./own.patch ];")
    patch = RECIPE.with_name("patches") / "own.patch"
    patch.write_text(patch.read_text().replace("+b", "+mine" if is_edited else "+b"))
    assert render("1.5.0", "2").status == 0
    assert patch.exists() == is_edited
