"""A command that edits feedstocks is killed at each of its steps, and the next run completes its work."""

import shutil
from pathlib import Path

from tests.bump.upstreams import feedstock, on_index, sdists, snapshot
from tests.support import killed_at, spec_text, write


def steps_survived(run):
    folder = Path("feedstocks").absolute()
    shutil.copytree(folder, ".before")
    run()
    expected = snapshot()
    for step in range(100):
        shutil.rmtree(folder)
        shutil.copytree(".before", folder)
        if not killed_at(step, run, folder):
            return step
        run()
        assert snapshot() == expected, step
    raise AssertionError("the command never ends")


def test_render(tool, here):
    source = 'src = fetchurl {{ url = "https://example.org/t-{0}.tgz"; sha256 = "{1}"; }}; version = "{0}";'
    write(here, {"tern.nix": spec_text('env.A = "1";', override=source.format("1.4", "1" * 64))})
    tool("render", "tern.nix", "--python", "3.12")
    recipe = Path("feedstocks/tern/recipe/meta.yaml")
    recipe.write_text(
        recipe.read_text().replace("  run:\n    - python\n", "  run:\n    - python\n    - own\n")
    )
    newer = spec_text('env.A = "2"; dependencies = [ numpy ];', override=source.format("1.5", "2" * 64))
    write(here, {"tern.nix": newer})
    assert steps_survived(lambda: tool("render", "tern.nix")) > 6


def test_bump_of_a_group_with_a_merged_patch(tool, bump, site):
    patch = {"a.patch": "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new\n"}
    feedstock("tern", on_index("tern") + "\n  patches:\n    - a.patch", files=patch)
    feedstock("wren", run="tern ==1.4.0")
    tool("render")
    for name in ("tern", "wren"):
        sdists(site, "1.4.0", name=name, files={"a": "old\n"})
        sdists(site, "1.5.0", name=name, files={"a": "new\n"})
    assert steps_survived(lambda: tool("bump")) > 6
    assert not Path("feedstocks/tern/recipe/a.patch").exists()


def test_fixes_in_two_files(tool):
    feedstock(run="{{'numpy'}}", files={"conda_build_config.yaml": "python:\n  - 3.10\n"})
    assert steps_survived(lambda: tool("lint", "--fix")) > 3
