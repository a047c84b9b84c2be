"""Converts a corpus of specs offline, and checks that with the peers: specs.py SPECS FIVE WORK."""

import compileall
import json
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.shared import ORACLE, ROOT, TOOL, program, run, spec_folders
from feedstock_tool.convert.completion import Completer
from feedstock_tool.convert.converter import Converter
from feedstock_tool.convert.facts import Facts
from feedstock_tool.convert.inputs.base import Options
from feedstock_tool.convert.inputs.spec import SpecFile
from feedstock_tool.convert.spec.files import specs_below
from feedstock_tool.cuda.toolkits import built_in_toolkits
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.lint.engine import Linter
from feedstock_tool.lint.rule import Severity
from feedstock_tool.names import names_for_specs
from feedstock_tool.policy import load_policy
from feedstock_tool.recipe.discovery import find_feedstocks
from feedstock_tool.recipe.model import Job
from feedstock_tool.recipe.reader import ReadOptions, read_recipe
from feedstock_tool.render.feedstocks import from_input
from feedstock_tool.render.origin import Choices
from feedstock_tool.settings import Matrix, Settings
from tests.oracles.worlds import differences

PLATFORMS = ("linux-64", "linux-aarch64", "osx-arm64")


@dataclass
class Case:
    name: str
    is_cuda: bool
    left_out: str = ""
    refusal: str = ""
    is_open: bool = False
    folders: dict[str, Path] = field(default_factory=dict)
    jobs: int = 0
    faults: dict[str, list[str]] = field(default_factory=dict)


def jobs_in(folder: Path, platforms: tuple[str, ...] = ()) -> tuple[Job, ...]:
    return read_recipe(find_feedstocks([folder])[0], ReadOptions(platforms)).checked().jobs


def summary(name: str, version: str, number: int, requirements: dict[str, list[str]]) -> object:
    return (
        name,
        version,
        number,
        *(
            sorted(text.removesuffix(".*") for text in requirements[section])
            for section in ("build", "host", "run")
        ),
    )


def summaries(jobs: tuple[Job, ...]) -> list[object]:
    outputs = (job.outputs[0] for job in jobs)
    return sorted(
        (
            summary(
                o.name,
                o.version,
                o.build_number,
                {s: [r.text for r in o.required(s)] for s in o.requirements},
            )
            for o in outputs
        ),
        key=str,
    )


def convert(corpus: Path, work: Path) -> list[Case]:
    """Each spec has a folder of its own, since some packages come in several versions."""
    settings, cases = Settings(work), []
    linter = Linter.configured(settings)
    for tree in spec_folders(corpus):
        specs = list(specs_below(tree))
        converter = Converter(
            specs, names_for_specs({}), load_policy(work), Matrix(), built_in_toolkits(), [tree]
        )
        for spec in specs:
            case = Case(
                str(spec.relative_to(corpus)), bool(re.search("cudaPackages|cudaSupport", spec.read_text()))
            )
            cases.append(case)
            try:
                for format in ("v0", "v1"):
                    output = work / format / str(len(cases))
                    rendering = from_input(
                        SpecFile(spec), output, converter, Choices(Options(), (), format), settings
                    )
                    rendering.write()
                    case.folders[format], case.is_open = rendering.folder, bool(rendering.open_items)
            except ToolError as error:
                case.refusal, case.folders = error.message, {}
            if "/torch/" in case.name:
                case.left_out = "PyTorch"
            elif "not a Python package" in case.refusal:
                case.left_out = "helper"
            elif "marked broken" in case.refusal:
                case.left_out = "broken"
            elif case.folders:
                for format, folder in case.folders.items():
                    errors = (
                        f for f in linter.lint(find_feedstocks([folder])) if f.severity is Severity.ERROR
                    )
                    case.faults[f"lint {format}"] = [
                        f"{f.rule}: {f.message}" for f in errors if f.rule != "open-item"
                    ]
                jobs, v1_jobs = (jobs_in(folder) for folder in case.folders.values())
                if not jobs[0].outputs[0].noarch:
                    jobs, v1_jobs = (jobs_in(folder, PLATFORMS) for folder in case.folders.values())
                case.jobs = len(jobs)
                facts = (
                    Completer(None, settings.channels)
                    .convert(converter, SpecFile(spec), Options(), Facts())
                    .facts
                )
                case.faults["world"] = [
                    f"{job.id}: {d}" for job in jobs for d in differences(converter, spec, job, facts)
                ]
                case.faults["same jobs in v1"] = (
                    ["they differ"] if summaries(jobs) != summaries(v1_jobs) else []
                )
    return cases


def check_with_conda_build(cases: list[Case]) -> None:
    command = [
        program("conda-build >=25", "python"),
        ORACLE,
        "linux-64",
        "",
        *(c.folders["v0"] / "recipe" for c in cases),
    ]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    for case, theirs in zip(cases, map(json.loads, lines), strict=True):
        if isinstance(theirs, dict):
            case.faults["conda-build"] = [theirs["error"]]
            continue
        found = sorted(
            (summary(t["name"], t["version"], t["build_number"], t["requirements"]) for t in theirs), key=str
        )
        case.faults["conda-build"] = (
            ["its jobs differ"] if found != summaries(jobs_in(case.folders["v0"])) else []
        )


def check_with_rattler_build(case: Case) -> None:
    folder = case.folders["v1"]
    command = [
        program("rattler-build", "rattler-build"),
        "build",
        "--render-only",
        "--recipe",
        folder / "recipe",
    ]
    process = subprocess.run(command, capture_output=True, text=True, cwd=folder.parent)
    if process.returncode:
        case.faults["rattler-build"] = [" ".join(process.stderr.split())[-300:]]
    elif (count := len(json.loads(process.stdout))) != len(jobs_in(folder)):
        case.faults["rattler-build"] = [f"it has {count} jobs"]


def report(cases: list[Case]) -> None:
    for case in cases:
        if case.left_out or case.refusal:
            print(f"{case.left_out or 'refused'}: {case.name}: {case.refusal}")
        for check, faults in case.faults.items():
            if faults:
                print(f"{check}: {case.name}: {faults[0]}")
    counted = [case for case in cases if not case.left_out]
    print(f"{len(cases)} files; left out: {dict(Counter(case.left_out for case in cases if case.left_out))}")
    for title, group in (("all", counted), ("CUDA", [case for case in counted if case.is_cuda])):
        good = [c for c in group if c.folders and not c.faults["lint v0"] and not c.faults["conda-build"]]
        closed = sum(not case.is_open for case in good)
        print(
            f"{title}: {len(group)}; a feedstock {len(good)} ({len(good) / len(group):.1%}); no "
            f"open item {closed} ({closed / len(group):.1%})"
        )
    failing = Counter(check for case in counted for check, faults in case.faults.items() if faults)
    print(
        f"{sum(case.jobs for case in counted)} jobs were compared with their worlds; failing "
        f"specs by check: {dict(failing)}"
    )


def measure(corpus: Path, five: Path, work: Path) -> None:
    compileall.compile_dir(ROOT / "feedstock_tool", quiet=1)
    ours = min(run([*TOOL, "render", "--offline", five, "-o", work / f"five{n}"])[0] for n in range(5))
    whole = min(
        run([*TOOL, "render", "--offline", *spec_folders(corpus), "-o", work / f"all{n}"])[0]
        for n in range(3)
    )
    theirs, _ = run(
        [program("conda-smithy", "conda-smithy"), "recipe-lint", work / "five0/flashinfer/recipe"], 5
    )
    print(
        f"conda-smithy lint {theirs:.2f} s; the five specs {ours:.2f} s ({ours / theirs:.2f}); "
        f"the corpus {whole:.1f} s ({whole / theirs:.1f})"
    )


def main(corpus: Path, five: Path, work: Path) -> None:
    work.mkdir(parents=True)
    os.chdir(work)
    measure(corpus, five, work)
    cases = convert(corpus, work)
    converted = [case for case in cases if case.folders and not case.left_out]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(check_with_rattler_build, converted))
        list(pool.map(check_with_conda_build, (converted[::2], converted[1::2])))
    report(cases)


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
