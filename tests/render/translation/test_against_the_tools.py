"""Translated recipes, as rattler-build and conda-build themselves take them."""

import json
import shutil
import subprocess

import pytest
from rattler.package_streaming import extract

from feedstock_tool.upstream.channels import tool_environment
from tests.render.translation.cases import CASES
from tests.support import write_channel

pytestmark = pytest.mark.conda


@pytest.mark.parametrize("name", CASES)
def test_rattler_build_renders_each(translate, rattler_build, name):
    translate(CASES[name].recipe, CASES[name].files)
    pinning = tool_environment("conda-forge-pinning") / "conda_build_config.yaml"
    for platform in ("linux-64", "win-64"):
        command = [rattler_build, "build", "--render-only", "-r", "tern/recipe", "-m", pinning]
        command += ["--target-platform", platform, "--build-platform", platform]
        packages = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        assert packages
        if name == "methods":
            assert packages[0]["recipe"]["about"]["summary"] == "1-4 4.0 1.4 v1.4.0"


BUILT = """
    {% set version = "1.4.0" %}
    {% set parts = ["core", "io"] %}
    package:
      name: tern-split
      version: {{ version }}
    build:
      number: 3
      script: |
        mkdir -p "$TARGET/doc"
        touch "$TARGET/doc/$PKG_NAME" \\
          "$TARGET/doc/mac" \\  # [osx]
          "$TARGET/unwanted" \\  # [flavor == "plain"]
          $TARGET/{core,io}-${flavor}
      script_env:
        - TARGET={{ PREFIX }}/share
    outputs:
      - name: libtern
        files:
          - share/core*
          - share/io*
        requirements:
          run_constrained:
            - auk 2.0
        test:
          commands:
            {% for part in parts %}
            - test -f {{ '$PREFIX' }}/share/{{ part }}-{{ '${flavor}' }}
            {% endfor %}
        build:
          string: {{ flavor }}_{{ PKG_BUILDNUM }}
      - name: tern-docs
        files:
          - share/doc
        build:
          noarch: generic
        requirements:
          run:
            - {{ pin_subpackage("libtern", max_pin="x.x") }}
    about:
      license: MIT
      license_file: {{ environ["RECIPE_DIR"] }}/LICENSE
"""


def contents(folder, scratch):
    found = {}
    for path in folder.glob("*/*.conda"):
        extract(path, target := scratch / folder.name / path.name)
        index = json.loads((target / "info/index.json").read_text())
        files = sorted(str(p.relative_to(target)) for p in target.glob("share/**/*") if p.is_file())
        specs = [spec.replace("==", "") for spec in index["depends"] + index.get("constrains", [])]
        found[index["name"], *files] = (
            index["build_number"],
            index["subdir"],
            specs,
            any(target.glob("info/licenses/*")),
        )
    return found


def test_both_tools_build_the_same_packages(translate, conda_build, rattler_build, here):
    files = {"LICENSE": "MIT\n", "conda_build_config.yaml": "flavor: plain\n"}
    assert translate(BUILT, files, "--check").status == 1
    shutil.copytree("tern", "old")
    assert translate(BUILT, files).status == 0
    channel = write_channel(here / "empty", [])
    old = [
        conda_build / "conda-build",
        "old/recipe",
        "--croot",
        here / "v0",
        "--override-channels",
        "-c",
        channel,
    ]
    subprocess.run([*old, "--package-format", "2", "--no-test"], check=True)
    subprocess.run(
        [rattler_build, "build", "-r", "tern/recipe", "--output-dir", "v1", "-c", channel], check=True
    )
    built = contents(here / "v1", here / "unpacked")
    assert built == contents(here / "v0", here / "unpacked")
    assert set(built) == {
        ("libtern", "share/core-plain", "share/io-plain"),
        ("tern-docs", "share/doc/tern-split"),
    }
