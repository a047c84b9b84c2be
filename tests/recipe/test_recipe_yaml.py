"""recipe.yaml, .ci_support and a real pinning."""

import json
import subprocess

import pytest

from feedstock_tool.upstream.channels import tool_environment
from tests.support import jobs_of, read, texts, write

SPLIT = {
    "recipe.yaml": """
        context:
          version: 1.10
          number: 3
        recipe:
          name: tern
          version: ${{ version }}
        build:
          number: ${{ number + 1 }}
          skip:
            - match(python, "<3.12")
        outputs:
          - package:
              name: libtern
            requirements:
              host:
                - blas
                - if: win
                  then: ${{ unused }}
                  else:
                    - zlib ${{ (version | split("."))[0] }}.*
          - package:
              name: pytern
            requirements:
              host:
                - python
              run:
                - ${{ pin_subpackage("libtern", exact=true) }}
                - ${{ "pywin32" if win }}
    """,
    "variants.yaml": 'python: ["3.11", "3.12"]\nblas: ["1", "2"]\nunused: [a, b]\n',
}
SIMPLE = "package:\n  name: tern\n  version: 1\nrequirements:\n  host:\n    - python\n    - hdf5\n"


def test_outputs_conditions_and_context(here):
    write(here, SPLIT)
    jobs = jobs_of(here)
    assert [dict(job.variant) for job in jobs] == [{"blas": blas, "python": "3.12"} for blas in "12"]
    library, bindings = jobs[1].outputs
    assert library.version == "1.10"
    assert library.build_number == 4
    assert texts(jobs[1], "host") == ["blas 2.*", "zlib 1.*"]
    assert [r.text for r in bindings.required("run")] == [f"libtern 1.10 {library.build_string}"]
    assert library.requirements["host"][1].node.location.line == 20


def test_context_may_read_the_variant_key_of_its_own_name(here):
    context = "context:\n  blas: ${{ blas }}\n  mpi: none\n  both: ${{ blas }}-${{ mpi }}\n"
    variants = "blas: [mkl, blis]\nmpi: [mpich, openmpi]"
    write(here, {"recipe.yaml": context + "package:\n  name: tern\n  version: 1", "variants.yaml": variants})
    assert [dict(job.variant) for job in jobs_of(here)] == [{"blas": "mkl"}, {"blas": "blis"}]


@pytest.mark.conda
def test_rattler_build_has_the_same_packages(here):
    write(here, SPLIT)
    command = [tool_environment("rattler-build") / "bin/rattler-build", "build", "--render-only", "-r", here]
    theirs = [
        (
            entry["recipe"]["package"]["name"],
            entry["recipe"]["build"]["number"],
            entry["build_configuration"]["variant"].get("blas"),
        )
        for entry in json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    ]
    ours = [(output.name, output.build_number) for job in jobs_of(here) for output in job.outputs]
    assert sorted(ours) == sorted(entry[:2] for entry in theirs)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a: ${{ b", "invalid Jinja"),
        ("a: ${{ 'x'.upper() }}", "no method"),
        ("a: ${{ 'x' * 10 ** 9 }}", "limit"),
        ("\ta: b", "invalid YAML"),
    ],
)
def test_a_fault_is_located(here, line, message):
    write(here, {"recipe.yaml": f"package:\n  name: tern\nextra:\n  {line}".replace("  \t", "\t")})
    (problem,) = read(here).problems
    assert message in problem.message
    assert problem.location.line == 4


def test_ci_support_is_the_matrix_where_it_exists(here):
    generated = "python:\n- {}.* *_cpython\nhdf5:\n- 1.14.6\ntarget_platform:\n- {}\n"
    files = {
        "linux_64_a": ("3.11", "linux-64"),
        "linux_64_b": ("3.12", "linux-64"),
        "osx_arm64_a": ("3.12", "osx-arm64"),
    }
    write(
        here,
        {
            "recipe/meta.yaml": SIMPLE,
            **{f".ci_support/{name}.yaml": generated.format(*v) for name, v in files.items()},
        },
    )
    assert [(job.python, job.platform) for job in jobs_of(here)] == list(files.values())
    assert texts(jobs_of(here, platforms=("osx-arm64",))[0], "host") == [
        "python 3.12.* *_cpython",
        "hdf5 1.14.6.*",
    ]


def test_a_pinning_file_and_a_subset_of_its_zipped_keys(tool, here):
    pinning = "python:\n  - 3.12\n  - 3.13\nhdf5:\n  - 1.12\n  - 1.14\nzip_keys:\n  - - python\n    - hdf5\n"
    write(
        here,
        {
            "recipe/meta.yaml": SIMPLE,
            "recipe/conda_build_config.yaml": "python:\n  - 3.13",
            "pinning.yaml": pinning,
        },
    )
    (job,) = tool("matrix", "--pinning", "pinning.yaml", "--output-format", "json").json
    assert job["outputs"][0]["requirements"]["host"] == ["python 3.13.*", "hdf5 1.14.*"]


def test_an_address_in_a_flow_mapping_and_a_patch_that_feedstocks_share(tool, here):
    recipe = "package: {name: a, version: '1'}\nsource: {path: ., patches: [../../shared.patch]}\nabout: {homepage: https://example.org}\n"
    write(here, {"a/recipe/recipe.yaml": recipe})
    assert jobs_of("a")[0].document["about"]["home"].text == "https://example.org"
    assert tool("lint", "a", "--select", "missing-patch").status == 0
