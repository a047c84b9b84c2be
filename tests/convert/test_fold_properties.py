"""Random specs, whose meaning is known from how they were drawn, against the jobs of their recipes."""

import itertools
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from feedstock_tool.convert.converter import Converter
from feedstock_tool.convert.inputs.base import Options
from feedstock_tool.convert.inputs.spec import SpecFile
from feedstock_tool.cuda.toolkits import built_in_toolkits
from feedstock_tool.names import names_for_specs
from feedstock_tool.policy import load_policy
from feedstock_tool.render.feedstocks import from_input
from feedstock_tool.render.origin import Choices
from feedstock_tool.settings import Matrix, Settings
from tests.oracles.worlds import differences
from tests.support import jobs_of, spec_text, texts

MATRIX = Matrix(
    ("12.9", "13.0"), ("8.0", "9.0"), ("3.11", "3.13"), ("linux-64", "linux-aarch64", "osx-arm64")
)
NAMES = names_for_specs({})
ATOMS = {
    "stdenv.isLinux": lambda cell: cell["platform"].startswith("linux"),
    "stdenv.isAarch64": lambda cell: cell["platform"] != "linux-64",
    'pythonOlder "3.12"': lambda cell: cell["python"] == "3.11",
    "config.cudaSupport": lambda cell: cell["cuda"] is not None,
    '(config.cudaSupport && cudaPackages.cudaAtLeast "13")': lambda cell: cell["cuda"] == "13.0",
    '(config.cudaSupport && lib.elem "9.0" config.cudaCapabilities)': lambda cell: (
        cell["capability"] == "9.0"
    ),
}


def combined(inner):
    pairs = st.tuples(inner, inner)
    return st.one_of(
        inner.map(lambda a: (f"!({a[0]})", lambda cell: not a[1](cell))),
        pairs.map(lambda p: (f"({p[0][0]} && {p[1][0]})", lambda cell: p[0][1](cell) and p[1][1](cell))),
        pairs.map(lambda p: (f"({p[0][0]} || {p[1][0]})", lambda cell: p[0][1](cell) or p[1][1](cell))),
    )


conditions = st.recursive(st.sampled_from(list(ATOMS.items())), combined, max_leaves=4)
steps = st.lists(st.tuples(conditions, st.sampled_from("abc")), max_size=4)


def cells():
    builds = [(None, None), *itertools.product(MATRIX.cuda, MATRIX.capabilities)]
    for platform, python, (toolkit, capability) in itertools.product(MATRIX.platform, MATRIX.python, builds):
        if toolkit is None or platform.startswith("linux"):
            yield {"platform": platform, "python": python, "cuda": toolkit, "capability": capability}


@settings(max_examples=15, derandomize=True, deadline=None)
@given(steps, steps, conditions)
def test_every_cell_gets_one_job_with_its_own_content(dependencies, commands, broken):
    body = f"""
        nativeBuildInputs = lib.optional config.cudaSupport cudaPackages.cuda_nvcc;
        env = lib.optionalAttrs config.cudaSupport {{ ARCHS = toString config.cudaCapabilities; }};
        dependencies = [ {" ".join(f"(lib.optional ({when[0]}) pkgs.dep-{name})" for when, name in dependencies)} ];
        preBuild = lib.concatLines [ {" ".join(f'(lib.optionalString ({when[0]}) "echo {name}")' for when, name in commands)} ];
    """
    expected = [
        (*cell.values(), sorted({f"dep-{name}" for when, name in dependencies if when[1](cell)}))
        for cell in cells()
        if cell["python"] == "3.13" or not broken[1](cell)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        spec = Path(scratch, "tern.nix")
        spec.write_text(
            spec_text(body, meta=f'broken = pythonOlder "3.13" && {broken[0]};', arguments="pkgs")
        )
        converter = Converter([spec], NAMES, load_policy(spec.parent), MATRIX, built_in_toolkits())
        for format in ("v1", "v0"):
            rendering = from_input(
                SpecFile(spec),
                spec.parent / format,
                converter,
                Choices(Options(), (), format),
                Settings(spec.parent),
            )
            rendering.write()
            jobs = jobs_of(rendering.folder)
            found = [
                (
                    j.platform,
                    j.python,
                    j.toolkit,
                    j.capability,
                    sorted(t for t in texts(j, "run") if t.startswith("dep")),
                )
                for j in jobs
            ]
            assert sorted(found, key=str) == sorted(expected, key=str)
        assert [fault for job in jobs[::3] for fault in differences(converter, spec, job)] == []
