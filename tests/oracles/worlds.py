"""Compares a job of a rendered meta.yaml with the spec evaluated for that one job, with no fold between them."""

import re
import subprocess
from functools import cache

from feedstock_tool.convert.facts import Facts
from feedstock_tool.convert.inputs.base import Options
from feedstock_tool.convert.inputs.spec import SpecFile
from feedstock_tool.convert.package import Computed, Field, Patch, Requirement, Slot, Source, Step, Toolchain
from feedstock_tool.convert.part import Sign
from feedstock_tool.convert.reading import Draft
from feedstock_tool.convert.worlds import Space
from feedstock_tool.render.scripts import _HELPERS

SECTIONS = {"build": Slot.BUILD, "host": Slot.HOST, "run": Slot.RUN, "test": Slot.TEST_REQUIRES}
# What the fold and the package rules add, or may take away from a package that compiles nothing.
ADDED = {"__cuda", "__linux", "cuda-arch", "cuda-version", "python", "python-abi3"}
GUARD = re.compile(
    r'^if (\[\[ \(?"\$\{(?:target_platform:|PY_VER#|cuda_\w+:)[^\n]*\]\]); then\n(.*?)^fi\n', re.M | re.S
)


def differences(converter, spec, job, facts=None):
    """Nothing where the job says what its world says. A job without a toolkit may stand for either kind."""
    matrix = converter.defaults
    python = job.python or matrix.python[0]
    if floor := re.search(r'set python_min = "(.*?)"', job.feedstock.recipe.read_text()):
        python = floor[1]
    found = []
    for toolkit in (
        [job.variant["cuda_compiler_version"]]
        if "cuda_compiler_version" in job.variant
        else ["None", *matrix.cuda]
    ):
        capability = job.variant.get("cuda_arch", matrix.capabilities[0])
        toolkits = ["None", matrix.cuda[0] if toolkit == "None" else toolkit]
        space = Space(
            {"python": [python], "platform": [job.platform], "cuda": toolkits, "capability": [capability]}
        )
        outcomes = converter.outcomes(
            SpecFile(spec),
            Options(),
            matrix,
            facts or Facts(),
            space,
            space.where("cuda", [toolkit]),
            set(),
        )
        reading = outcomes[0][1]
        values = {"version": job.outputs[0].version, "cuda": toolkit, "capability": capability, "pypi": ""}
        found.append(
            list(_compared(reading, job, values))
            if isinstance(reading, Draft)
            else [f"unbuilt: {reading.reason}"]
        )
        if not found[-1]:
            break
    return min(found, key=len)


def _compared(reading, job, values):
    def text(parts):
        return "".join(values[p.subject].replace(".", p.dot) if isinstance(p, Computed) else p for p in parts)

    def items(slot, kind):
        return [item for item in reading.part[slot] if isinstance(item, kind)]

    output = job.outputs[0]
    is_pure = not output.toolchain
    pairs = {"version": (reading.version, output.version)}
    for section, slot in SECTIONS.items():
        unused = reading.part.compiled_against if is_pure and slot is Slot.HOST else ()
        pairs[section] = (
            sorted(
                f"{r.name} {text(r.constraint)}".strip()
                for r in items(slot, Requirement)
                if r.name not in (*ADDED, *unused)
            ),
            sorted(r.node.text for r in output.required(section) if r.name not in ADDED and not r.toolchain),
        )
    if Sign.COMPILES in reading.part.signs or not is_pure:
        pairs["compilers"] = (
            {f"{t.language}_{t.kind}" for t in items(Slot.BUILD, Toolchain)},
            output.toolchain,
        )
    sources = [*items(Slot.SOURCE, Source), *items(Slot.MORE_SOURCES, Source)]
    pairs["sources"] = (
        [
            (text(s.url).split("/")[-1], s.checksum[1] if s.checksum else "", s.git_url, text(s.git_rev))
            for s in sources
            if not s.path
        ],
        [
            (s["url"].text.split("/")[-1], s["sha256"].text, s["git_url"].text, s["git_rev"].text)
            for s in job.sources
            if s["url"] or s["git_url"]
        ],
    )
    pairs["patches"] = (
        [patch.content for patch in items(Slot.PATCHES, Patch)],
        [
            (job.feedstock.recipe_folder / name).read_bytes()
            for source in job.sources
            for name in source["patches"].texts
        ],
    )
    pairs["imports"] = sorted(items(Slot.IMPORTS, str)), sorted(job.document["test"]["imports"].texts)
    pairs["variables"] = (
        sorted(f"{field.name}={text(field.value)}" for field in items(Slot.VARIABLES, Field)),
        sorted(job.document["build"]["script_env"].texts),
    )
    for name, slot in (("build.sh", Slot.SCRIPT), ("run_test.sh", Slot.TEST_SCRIPT)):
        steps = _lines("\n".join(step.code for step in items(slot, Step)))
        pairs[name] = (
            steps,
            _steps_run(job, name, reading.part[Slot.HELPERS if slot is Slot.SCRIPT else Slot.TEST_HELPERS]),
        )
    yield from (
        f"{name}: {ours!r} != {theirs!r}"[:400] for name, (ours, theirs) in pairs.items() if ours != theirs
    )


def _lines(code):
    return [line.strip() for line in code.split("\n") if line.strip() and not line.strip().startswith("#")]


def _steps_run(job, name, helpers):
    """The script's lines once bash has decided its conditions, less the header and the helpers."""
    path = job.feedstock.recipe_folder / name
    variables = (
        ("target_platform", job.platform),
        ("PY_VER", job.python or "3.12"),
        *((k, v) for k, v in job.variant.items() if k.startswith("cuda_")),
    )
    script = GUARD.sub(
        lambda found: found[2] * _holds(found[1], variables), path.read_text() if path.exists() else ""
    )
    code = "\n".join(_lines(script)[1:])
    for helper in _HELPERS.iterdir():
        definition = "\n".join(_lines(helper.read_text()))
        assert helper.stem not in helpers or definition in code, helper
        code = code.replace(definition, "")
    return _lines(code)


@cache
def _holds(test, variables):
    return subprocess.run(["/bin/bash", "-c", test], env=dict(variables)).returncode == 0
