"""Slips in scripts and recipes, each beside the mended text, which must give no finding."""

import pytest

from tests.support import write

RECIPE = "package:\n  name: tern\n  version: 1\n"


def reported(tool, rule):
    return len(tool("lint", "--select", rule, "--output-format", "json").json)


@pytest.mark.parametrize(
    ("rule", "name", "wrong", "right"),
    [
        ("not-batch", "bld.bat", "copy a %PKG_NAME\\b", "copy a %PKG_NAME%\\b"),
        ("not-batch", "bld.bat", "for %%f in a.h do del %%f", "for %%f in (a.h) do del %%f"),
        ("not-batch", "bld.bat", "rmdir /s /q build*", "rmdir /s /q build"),
        ("not-batch", "bld.bat", "cmake ^'\n  .", "cmake ^\n  ."),
        ("not-batch", "bld.bat", 'cmake ^\n  -DA="b ^\n  .', 'cmake ^\n  -DA="b" ^\n  .'),
        ("not-batch", "bld.bat", "copy a %LIBRARY_LIB%\\lib\\", "copy a %LIBRARY_LIB%\\libtern.lib"),
        ("not-batch", "bld.bat", "cmake -DCMAKE_BUILD_TYPE Release", "cmake -DCMAKE_BUILD_TYPE=Release"),
        ("wrong-argument", "build.sh", "cmake -DCMAKE_BUILD_TYPE Debug", "cmake -DCMAKE_BUILD_TYPE=Debug"),
        ("wrong-argument", "build.sh", "$CC -I${PREFIX} a.c", "$CC -I${PREFIX}/include a.c"),
        ("wrong-argument", "build.sh", "sed 's/a/b/' setup.py", "sed -i 's/a/b/' setup.py"),
        ("not-shell", "build.sh", "CFLAGS=-O2\n$CC {CFLAGS}", "CFLAGS=-O2\n$CC ${CFLAGS}"),
        ("not-shell", "build.sh", "OPTIONS=-O2\nmake {OPTIONS}", "OPTIONS=-O2\nmake ${OPTIONS}"),
        (
            "constant-comparison",
            "build.sh",
            "if [ -d a ]; then\n  ls\nelif [ -d a ]; then\n  pwd\nfi",
            "if [ -d a ]; then\n  ls\nelif [ -d a ] || [ -d b ]; then\n  pwd\nfi",
        ),
        ("forge-config", "../conda-forge.yml", "provider:\n  win: azur", "provider:\n  win: azure"),
        (
            "forge-config",
            "../conda-forge.yml",
            "build_platform:\n  osx_arm64: osx-64",
            "build_platform:\n  osx_arm64: osx_64",
        ),
    ],
)
def test_a_slip_in_a_file(tool, here, rule, name, wrong, right):
    write(here / "recipe", {"meta.yaml": RECIPE, name: f"{wrong}\n"})
    assert reported(tool, rule) == 1
    write(here / "recipe", {name: f"{right}\n"})
    assert reported(tool, rule) == 0


@pytest.mark.parametrize(
    ("rule", "text", "wrong", "right"),
    [
        ("invalid-requirement", "requirements:\n  run:\n    - {}", "libblas * netlib", "libblas * *netlib"),
        ("invalid-requirement", "requirements:\n  run:\n    - {}", "pip 21.0>=", "pip >=21.0"),
        (
            "unused-variable",
            "{{% set a = 1 %}}\n{{% set a = {} %}}\nbuild:\n  number: {{{{ a }}}}",
            "2",
            "a + 1",
        ),
        (
            "invalid-hash",
            "source:\n  url: https://example.org/a.zip\n  md5: {}",
            "d41d8cd98f00b204e9800998ecf8427e",
            "ab" * 16,
        ),
        (
            "broken-continuation",
            "build:\n  script: {}\n    pip install .\n    --pre  # [win]\n    --no-deps",
            "|",
            ">",
        ),
    ],
)
def test_a_slip_in_the_recipe(tool, here, rule, text, wrong, right):
    write(here / "recipe", {"meta.yaml": f"{RECIPE}{text.format(wrong)}\n"})
    assert reported(tool, rule) == 1
    write(here / "recipe", {"meta.yaml": f"{RECIPE}{text.format(right)}\n"})
    assert reported(tool, rule) == 0
