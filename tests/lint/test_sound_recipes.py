"""What must not stop a pull request, and what must not be passed over in silence."""

import pytest

from tests.support import commit, write

RECIPE = "package:\n  name: tern\n  version: 1\n"


def found(tool, *arguments, severity="error"):
    findings = tool("lint", *arguments, "--output-format", "json").json
    return [finding["rule"] for finding in findings if finding["severity"] == severity]


def flavors(*names):
    return {
        f".ci_support/linux_64_{name}.yaml": f"flavor: [{name}]\ntarget_platform: [linux-64]"
        for name in names
    }


def test_an_output_without_a_source_keeps_its_version_and_number(tool, here):
    recipe = """
        package:
          name: tern
          version: "{0}"
        source:
          url: https://example.org/tern-{0}.tar.gz
          sha256: {1}
        outputs:
          - name: tern-mutex
            version: "1"
            build:
              number: 3
          - name: libtern
            script: install.sh
    """
    commit(here, {"recipe/meta.yaml": recipe.format("1.0", "a" * 64), "recipe/install.sh": "make install"})
    write(here / "recipe", {"meta.yaml": recipe.format("1.1", "b" * 64)})
    assert found(tool, "--changed-since", "HEAD") == []


def test_a_key_that_one_platform_lacks_drops_no_job(tool, here):
    files = {
        "recipe/recipe.yaml": f'{RECIPE}build:\n  skip:\n    - runner != "small"\n',
        "recipe/conda_build_config.yaml": "runner:  # [linux]\n  - small  # [linux]\n",
        ".ci_support/linux_64_.yaml": "runner: [small]\ntarget_platform: [linux-64]",
        ".ci_support/osx_arm64_.yaml": "target_platform: [osx-arm64]",
    }
    write(here, files)
    for platform in ("linux-64", "osx-arm64"):
        assert len(tool("matrix", "--platform", platform, "--output-format", "json").json) >= 1
    assert found(tool) == []


def test_each_file_of_ci_support_is_a_build_of_its_own(tool, here):
    recipe = """
        {% set kind = "gpu" if flavor == "gpu" else "cpu" %}
        {% set number = 100 if flavor == "gpu" else 0 %}
        package:
          name: tern-split
          version: "1"
        outputs:
          - name: libtern
            build:
              string: h{{ PKG_HASH }}_{{ flavor }}
          - name: tern
            build:
              number: {{ number }}
              string: h{{ PKG_HASH }}_{{ kind }}
            requirements:
              run:
                - {{ pin_subpackage("libtern", exact=True) }}
    """
    write(here, {"recipe/meta.yaml": recipe, **flavors("cpu", "gpu")})
    assert found(tool) == []
    assert "unreachable-variant" not in found(tool, severity="warning")


def test_a_key_that_is_repeated_with_its_value_is_a_warning(tool, here):
    write(here, {"recipe/meta.yaml": f"{RECIPE}build:\n  skip: true  # [win]\n  skip: true  # [not unix]\n"})
    assert found(tool) == []


def test_meta_yml_is_reported(tool, here):
    write(here, {"recipe/meta.yml": RECIPE})
    result = tool("lint")
    assert result.status != 0
    assert "meta.yml" in result.out + result.err


def test_package_rules_follow_the_path(tool, here, monkeypatch):
    files = {
        "feedstock-tool.toml": "",
        "lint_rules/own.yaml": "- package: tern\n  requires: [zlib]\n  reason: It loads zlib.\n",
        "feedstocks/tern/recipe/meta.yaml": RECIPE,
    }
    commit(here / "repo", files)
    outside = found(tool, here / "repo/feedstocks")
    monkeypatch.chdir(here / "repo")
    assert outside == found(tool) != []


def test_a_link_to_the_folder_above_gives_no_riddle(tool, here):
    write(here, {"recipe/meta.yaml": RECIPE})
    (here / "recipe/up").symlink_to("..")
    result = tool("lint")
    assert "None" not in result.out + result.err


def test_a_pin_keeps_the_epoch(tool, here):
    recipe = """
        package:
          name: tern-split
          version: "1!2.3"
        outputs:
          - name: libtern
          - name: tern
            requirements:
              host:
                - {{ pin_subpackage("libtern") }}
              run:
                - {{ pin_subpackage("libtern") }}
    """
    write(here, {"recipe/meta.yaml": recipe})
    assert found(tool) == []
    assert "impossible-range" not in found(tool, severity="warning")


@pytest.mark.parametrize(("name", "is_known"), [("is_win", False), ("is_windows", True)])
def test_only_rattler_build_s_platform_tests_are_known(tool, here, name, is_known):
    write(here, {"recipe/recipe.yaml": f"{RECIPE}build:\n  skip: {name}(target_platform)\n"})
    assert ("unknown-selector" not in tool("lint").out) == is_known


def test_a_test_that_an_unknown_selector_drops_is_a_warning(tool, here):
    write(here, {"recipe/meta.yaml": f"{RECIPE}test:\n  commands:\n    - tern --help  # [mac]\n"})
    assert found(tool) == []
    assert "unknown-selector" in found(tool, severity="warning")
