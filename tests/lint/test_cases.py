"""Recipes that reproduce public bug reports, each with its EXPECT.md, and other faults of their kinds."""

from pathlib import Path

import pytest

from tests.support import write

CASES = Path(__file__).parent / "cases"
CUDA = "package:\n  name: tern\n  version: 1\nrequirements:\n  build:\n    - {{ compiler('cuda') }}\n"
TOOLKITS = 'cuda_compiler_version:\n  - "12.9"\n  - "13.0"\n'


def found(tool, *arguments):
    findings = tool("lint", *arguments, "--output-format", "json").json
    return [
        (f["severity"], f["rule"], Path(f["path"]).name, f["line"])
        for f in findings
        if f["rule"] != "could-be-noarch"
    ]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (
            "bump-per-platform-hash",
            [("error", "variant-without-source", "meta.yaml", 7), ("error", "shared-hash", "meta.yaml", 15)],
        ),
        (
            "cuda-arch-vs-toolkit",
            [
                ("error", "unsupported-capability", "conda_build_config.yaml", 13),
                ("error", "unsupported-capability", "conda_build_config.yaml", 15),
                ("warning", "wrong-gpu", "meta.yaml", 25),
            ],
        ),
        ("duplicate-key", [("error", "duplicate-key", "meta.yaml", 24)]),
        ("jinja-variant-method", []),
        ("lockstep-pin", [("error", "run-floor-below-host", "meta.yaml", 25)]),
        ("pin-exact-one-variant", [("warning", "unreachable-variant", "meta.yaml", 24)]),
        (
            "selector-unknown-name",
            [
                ("error", "unknown-selector", "meta.yaml", 21),
                *(("error", "malformed-selector", "meta.yaml", n) for n in (22, 23)),
            ],
        ),
        ("variant-key-undetected", [("error", "unseen-variant-key", "build.sh", 1)]),
    ],
)
def test_case(tool, case, expected):
    assert found(tool, CASES / case) == expected


@pytest.mark.parametrize(
    ("case", "count"),
    [("cuda-arch-vs-toolkit", 6), ("jinja-variant-method", 2), ("variant-key-undetected", 1)],
)
def test_matrix_lists_what_conda_build_would_build(tool, case, count):
    assert len(tool("matrix", CASES / case, "--output-format", "json").json) == count


def test_lockstep_by_a_package_rule(tool, here):
    write(
        here,
        {"lint_rules/ember.yaml": "- package: emberloom-cache\n  lockstep: emberloom\n  reason: One source."},
    )
    assert [rule for _, rule, _, _ in found(tool, CASES / "lockstep-pin")] == [
        "lockstep",
        "exact-pin",
        "run-floor-below-host",
    ]


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ('export TORCH_CUDA_ARCH_LIST="7.0;9.0+PTX"', 1),
        ("old=70\nexport CUDAARCHS=$old", 1),
        ("args=(-DCMAKE_CUDA_ARCHITECTURES=70)", 1),
        ("cmake -D CMAKE_CUDA_ARCHITECTURES=70 .", 1),
        ("pip install . -Ccmake.define.CMAKE_CUDA_ARCHITECTURES=70", 1),
        ("b() {\n  CUDAARCHS=70\n}\nb", 2),
        ("b() { CUDAARCHS=70; b; }", None),
        ("for a in 70 80; do nvcc -arch=sm_$a a.cu; done", 1),
        ('TORCH_CUDA_ARCH_LIST="Pascal;Volta;Ampere"', 1),
        ('list="7.0"\nlist+=";9.0"\nCUDAARCHS="${list//./}" cmake .', 3),
        ('cmake \\\n  "-DCMAKE_CUDA_ARCHITECTURES=70-real;90" .', 2),
        ("nvcc -gencode arch=compute_70,code=sm_70 a.cu", 1),
        ('if [[ "$cuda_compiler_version" != None ]]; then\n  export CUDAARCHS=70\nfi', 2),
        ("case ${cuda_compiler_version} in\n  12.*) CUDAARCHS=90 ;;\n  *) CUDAARCHS=70 ;;\nesac", 3),
        ("if [[ ${cuda_compiler_version} == 12.* ]]; then\n  CUDAARCHS=70\nelse\n  CUDAARCHS=75\nfi", None),
        ('if [ "${cuda_compiler_version%%.*}" -lt 13 ]; then CUDAARCHS=70; fi', None),
        ('[[ $cuda_compiler_version == "12.9" ]] && export CUDAARCHS=70', None),
        ("if nvcc --list-gpu-code | grep -q 70; then CUDAARCHS=70; fi", None),
        ("CUDAARCHS=70\nCUDAARCHS=75", None),
        ("# CUDAARCHS=70\nsed -i 's/-arch=sm_70//' Makefile", None),
    ],
)
def test_capabilities_are_traced_through_the_script(tool, here, script, line):
    write(here / "recipe", {"meta.yaml": CUDA, "conda_build_config.yaml": TOOLKITS, "build.sh": script})
    assert found(tool, "--select", "unsupported-capability") == [
        ("error", "unsupported-capability", "build.sh", line)
    ] * bool(line)


@pytest.mark.parametrize(
    ("code", "bounds", "severity"),
    [
        ("8.6", ">=8.6,<9", None),
        ("8.6", ">=8.0,<9", "error"),
        ("8.6", ">=8.6", "warning"),
        ("8.6", ">=8.6,<9 alone", "warning"),
        ("8.6+PTX", ">=8.6 alone", None),
        ("8.6+PTX", ">=8.6", None),
        ("10.0a", ">=10.0,<11", "warning"),
        ("10.0f", ">=10.0,<11", None),
    ],
)
def test_bounds_follow_the_code(tool, here, code, bounds, severity):
    constraint = "" if bounds.endswith(" alone") else f"  run_constrained:\n    - __cuda_arch {bounds}\n"
    requirements = f"  run:\n    - cuda-arch {bounds.removesuffix(' alone')}\n{constraint}"
    recipe = f"{CUDA}{requirements}build:\n  script_env:\n    - TORCH_CUDA_ARCH_LIST={code}\n"
    write(here / "recipe", {"meta.yaml": recipe, "conda_build_config.yaml": TOOLKITS})
    assert [entry[0] for entry in found(tool, "--select", "wrong-gpu")] == [severity] * bool(severity)


def test_the_same_faults_in_recipe_yaml(tool, here):
    recipe = """
        context:
          version: "1.0"
        package:
          name: tern
          version: ${{ version }}
        build:
          string: cuda_0
          skip: py < 311
          script:
            env:
              TORCH_CUDA_ARCH_LIST: ${{ gpu }}
            content: pip install .
        requirements:
          build:
            - ${{ compiler('cuda') }}
          run:
            - if: linux
              then: torch
    """
    write(
        here / "recipe",
        {
            "recipe.yaml": recipe,
            "variants.yaml": 'cuda_compiler_version: ["13.0"]\ngpu:\n  - "7.0"\n  - "9.0"',
        },
    )
    assert [entry[1:] for entry in found(tool) if entry[0] == "error"] == [
        ("same-file-name", "recipe.yaml", 7),
        ("unknown-selector", "recipe.yaml", 8),
        ("foreign-name", "recipe.yaml", 18),
        ("unsupported-capability", "variants.yaml", 3),
    ]


def test_what_only_a_build_can_tell_gives_no_error(tool, here):
    recipe = """
        {% set data = load_setup_py_data() %}
        package:
          name: {{ data.get('name') | lower }}
          version: {{ GIT_DESCRIBE_TAG }}
        source:
          url: https://example.org/t.tgz
          sha256: {{ environ['HASH'] }}
          patches:
            - {{ environ['PATCH'] }}
        build:
          number: {{ GIT_DESCRIBE_NUMBER }}
        requirements:
          run:
            - boost {{ boost_cpp }}
            - tzdata {{ "{:%Y.%m}".format(datetime.datetime.now()) }}
            - zlib {{ "%02d.%x" % (data.major, data.minor) }}
            - openmpi  # [mpi_kind == "openmpi"]
    """
    write(here, {"recipe/meta.yaml": recipe})
    assert tool("lint").status == 0


@pytest.mark.parametrize(
    ("more", "variants", "rule"),
    [
        ("    - gxx_linux-64 15.*\n", "", "gcc-too-new"),
        ("  run:\n    - cudaPackages.libcublas\n", "", "foreign-name"),
        ("  run:\n    - a  # [cuda_compiler_version == None]\n", "", "malformed-selector"),
        ("  run:\n    - a  # [py>=3.9.1]\n", "", "py-comparison"),
        ("build:\n  script:\n    - echo step: 1\n", "", "wrong-type"),
        ("build:\n  skip: true  # [win\n", "", "malformed-selector"),
        ("build:\n  script: export CUDAARCHS=80;90\n", "", "capability-spelling"),
        ("build:\n  script: make {{ CUDAARCHS }}\n", "CUDAARCHS:\n  - 70;80", "unsupported-capability"),
        ("build:\n  script: make {{ kind }}\n", 'kind: ["a", "b"]', "accidental-selector"),
        ('  run:\n    - a  #[kind == "a"]\n', "kind:\n  - a\n  - b", "unseen-variant-key"),
        ('  run:\n    - a  # [str(kind) == "a"]\n', "kind:\n  - a\n  - b", "unseen-variant-key"),
        ("", 'kind:\n  - a  # [target_platform == "linux-64"]', "unknown-selector"),
        ("", "lib-a:\n  - 1", "variant-file"),
        ("build:\n  string: cuda {{ cuda_compiler_version }}\n", "", "invalid-build-string"),
        (
            "  run:\n    - cuda-version >=12\nbuild:\n  ignore_run_exports_from:\n    - {{ compiler('cuda') }}\n",
            "",
            "run-floor-below-host",
        ),
    ],
)
def test_one_fault_gives_one_error(tool, here, more, variants, rule):
    write(here / "recipe", {"meta.yaml": CUDA + more, "conda_build_config.yaml": TOOLKITS + variants})
    assert [entry[1] for entry in found(tool) if entry[0] == "error"] == [rule]


@pytest.mark.parametrize(("name", "is_known"), [("osxarm64", True), ("arm", False), ("nomkl", False)])
def test_recipe_yaml_has_its_own_platform_names(tool, here, name, is_known):
    write(here, {"recipe.yaml": f"requirements:\n  run:\n    - if: {name}\n      then: a\n"})
    assert (found(tool, "--select", "unknown-selector") == []) == is_known


def test_no_fix_puts_a_bare_semicolon_into_a_command(tool, here):
    recipe = CUDA + "build:\n  script:\n    - export CUDAARCHS=80,90\n"
    write(here, {"recipe/meta.yaml": recipe})
    assert tool("lint", "--fix").status == 1
    assert (here / "recipe/meta.yaml").read_text() == recipe


@pytest.mark.parametrize(
    ("more", "variants"),
    [
        ("build:\n  missing_dso_allowlist:\n    - libcuda.so.1\n  runpath_allowlist:\n    - x\n", ""),
        (
            "build:\n  script: make {{ a }} {{ b }}\n",
            "a:\n  - x  # [linux]\nb:\n  - y  # [linux]\nzip_keys:\n  - - a\n    - b\n",
        ),
        (
            "requirements:\n  host:\n    - python\noutputs:\n  - name: tern-pure\n    build:\n"
            "      noarch: python\n    requirements:\n      host:\n        - python\n",
            'python:\n  - "3.12"\n  - "3.13"\n',
        ),
    ],
    ids=["keys of conda-build 26.5", "zip_keys for the enabled platform", "a noarch output"],
)
def test_valid_recipes_give_no_error(tool, here, more, variants):
    files = {
        "meta.yaml": "package:\n  name: tern\n  version: 1\n" + more,
        "conda_build_config.yaml": variants,
    }
    write(here / "recipe", {name: text for name, text in files.items() if text})
    assert [entry for entry in found(tool) if entry[0] == "error"] == []


def test_a_float_that_is_computed_with_is_no_version(tool, here):
    sets = "".join(f"{{% set {name} = 1.10 %}}\n" for name in ("left", "right", "plain"))
    write(here, {"recipe/meta.yaml": sets + CUDA + "build:\n  script: make {{ left * right }} {{ plain }}\n"})
    assert [entry[3] for entry in found(tool) if entry[1] == "float-version"] == [3]


def test_pythons_are_told_apart_on_a_platform_that_is_only_checked(tool, here):
    recipe = "package:\n  name: tern\n  version: 1\nbuild:\n  string: mine_0  # [osx]\nrequirements:\n  host:\n    - python\n"
    write(here, {"meta.yaml": recipe, "conda_build_config.yaml": 'python:\n  - "3.12"\n  - "3.13"\n'})
    assert "same-file-name" in [rule for _, rule, *_ in found(tool)]


def test_each_line_that_links_a_missing_library_is_reported(tool, here):
    script = "cc a.o -lcublas\ncc b.o -lcublas\n"
    write(here, {"meta.yaml": CUDA, "conda_build_config.yaml": TOOLKITS, "build.sh": script})
    assert [line for _, rule, _, line in found(tool) if rule == "missing-dev-package"] == [1, 2]
