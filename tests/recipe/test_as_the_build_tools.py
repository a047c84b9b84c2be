"""Corners of both formats, with what the build tool makes of each. The `conda` tests ask the tools."""

import json
import subprocess

import pytest

from tests.feedstocks.test_against_conda import conda_build_render
from tests.support import jobs_of, read, texts, write

HEAD = 'package:\n  name: tern\n  version: "1"\n'
RUN = "requirements:\n  run:\n    - "
VARIANTS = 'key:\n  - a\n  - b\nlib_a:\n  - "1"\n  - "2"\npython:\n  - "3.12"\n  - "3.13"\n'
VARIANTS += 'go_cgo_compiler_version:\n  - "1"\n  - "2"\n'

# A recipe, and the number of packages that it makes with VARIANTS.
META_YAML = {
    "python in build alone": ("requirements:\n  build:\n    - python\n", 1),
    "python in build and run": (
        "requirements:\n  build:\n    - python\n  host:\n    - z\n  run:\n    - python\n",
        2,
    ),
    "bare in run": (RUN + "key\n", 1),
    "bare in run, with a dash": (RUN + "lib-a\n", 2),
    "bare in a test": (RUN + "key >1\ntest:\n  requires:\n    - key\n", 2),
    "selector": (RUN + 'p  # [key == "a"]\n', 2),
    "selector without a space": (RUN + 'p  #[key == "a"]\n', 1),
    "selector with two spaces": (RUN + 'p  #  [key == "a"]\n', 1),
    "arithmetic": ("build:\n  skip: true  # [py % 1 or py / 100 < 3]\n", 1),
    "mapping": ('build:\n  skip: true  # [{"win-64": 1}.get(target_platform)]\n', 1),
    "one forced key": ("build:\n  force_use_keys: key\n", 2),
    "an output's script": ("outputs:\n  - name: part\n    script: part.sh\n", 1),
}
RECIPE_YAML = {
    "use_keys with a dash": ("build:\n  variant:\n    use_keys: [lib-a]\n", 2),
    "a compiler with a dash": ("requirements:\n  build:\n    - ${{ compiler('go-cgo') }}\n", 2),
}
CONTEXT = """\
context:
  text: "012"
  copied: ${{ text }}
  major: ${{ ("12.9" | split("."))[0] }}
  parts: ${{ "1.2" | split(".") }}
  numbers: [1, 2]
  joined: 1${{ 2 }}
"""
VALUES = {
    "copied": "012",
    "major == '12'": "true",
    "parts[1]": "2",
    "numbers[1] + joined": "14",
    "'1.2.3' | split('.', 1) | last": "2.3",
    "'12.9' | int": "12",
    "1 is int": "true",
    "1 if true else 1 | string": "1",
    "osxarm64 or linuxaarch64 or loongarch64 or x86": "false",
    "is_windows(target_platform)": "false",
    "env.get('TERN_UNSET', default='a')": "a",
}
REFUSED = {
    "1 | string": "no filter `string`",
    "'90a' | int": "not a number",
    "range(2) | join": "no function `range`",
    "{'a': 1}.get('a')": "no method `get`",
    "match('3.12', '3.12')": "write `==3.12`",
    "env.get('TERN_UNSET', 'a')": "`default=…`",
    "env.get_default('TERN_UNSET', 'a')": "no `env.get_default`",
    "pin_compatible('z', max_pin='x')": "`upper_bound` in place of `max_pin`",
    "pin_subpackage('tern', 'x')": "by name",
    "pin_subpackage('tern', exact=true, upper_bound='x')": "no other option",
}


def meta_yaml(folder, body):
    files = {"meta.yaml": HEAD + body, "conda_build_config.yaml": VARIANTS, "part.sh": "echo $key \n"}
    write(folder / "recipe", files)
    return folder


def recipe_yaml(folder, body):
    write(folder, {"recipe.yaml": CONTEXT + HEAD + body, "variants.yaml": VARIANTS})
    return folder


def showing(folder, expression):
    return recipe_yaml(folder, 'about:\n  summary: "is ${{ ' + expression + ' }}"\n')


def rattler_build_render(rattler_build, folder):
    """None where it refuses the recipe."""
    process = subprocess.run([rattler_build, "build", "--render-only", "-r", folder], capture_output=True)
    return None if process.returncode else [entry["recipe"] for entry in json.loads(process.stdout)]


@pytest.mark.parametrize(("body", "count"), META_YAML.values(), ids=list(META_YAML))
def test_jobs_of_meta_yaml(here, body, count):
    assert len(jobs_of(meta_yaml(here, body))) == count


@pytest.mark.parametrize(("body", "count"), RECIPE_YAML.values(), ids=list(RECIPE_YAML))
def test_jobs_of_recipe_yaml(here, body, count):
    assert len(jobs_of(recipe_yaml(here, body))) == count


@pytest.mark.parametrize(("expression", "value"), VALUES.items())
def test_a_value_in_recipe_yaml(here, expression, value):
    recipe = read(showing(here, expression)).checked()
    assert recipe.jobs[0].document["about"]["summary"].text == f"is {value}"
    assert recipe.undefined == ()


@pytest.mark.parametrize(("expression", "message"), REFUSED.items())
def test_what_rattler_build_refuses_is_a_problem(here, expression, message):
    (problem,) = read(showing(here, expression)).problems
    assert message in problem.message, problem.message
    assert problem.location.line == 12, problem.message


def test_a_name_in_context_has_no_dash(here):
    write(here, {"recipe.yaml": "context:\n  a-b: 1\n" + HEAD})
    assert [problem.help for problem in read(here).problems] == ["write `a_b`"]


def test_a_requirement_can_name_the_build_number(here):
    (job,) = jobs_of(meta_yaml(here, "build:\n  number: 2\n" + RUN + "p 1 *_{{ PKG_BUILDNUM }}\n"))
    assert texts(job, "run") == ["p 1 *_2"]


@pytest.mark.conda
def test_conda_build_agrees(conda_build, here):
    folders = [meta_yaml(here / str(index), body) for index, (body, _) in enumerate(META_YAML.values())]
    rendered = conda_build_render(conda_build, folders)
    assert [len(found) if isinstance(found, list) else found for found in rendered] == [
        count for _, count in META_YAML.values()
    ]


@pytest.mark.conda
def test_rattler_build_agrees(rattler_build, here):
    for body, count in RECIPE_YAML.values():
        assert len(rattler_build_render(rattler_build, recipe_yaml(here, body))) == count, body
    for expression, value in VALUES.items():
        (recipe,) = rattler_build_render(rattler_build, showing(here, expression))
        assert recipe["about"]["summary"] == f"is {value}", expression
    for expression in REFUSED:
        assert rattler_build_render(rattler_build, showing(here, expression)) is None, expression
