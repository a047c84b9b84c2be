"""The stage that turns a job's sources into packages."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from rattler import RepoDataRecord

from feedstock_tool.files import digest_of
from feedstock_tool.recipe.model import Job, is_static
from feedstock_tool.runner import sources
from feedstock_tool.runner.channel.listing import write_listing
from feedstock_tool.runner.channel.package_files import packages_in
from feedstock_tool.runner.channel.records import JobRecord
from feedstock_tool.runner.context import Run
from feedstock_tool.runner.engines.base import Engine
from feedstock_tool.runner.failures import Failure, Stage, during
from feedstock_tool.runner.findings import Findings
from feedstock_tool.runner.own_trees import copy_of_source
from feedstock_tool.runner.published.stamp import Stamp
from feedstock_tool.runner.solve.solver import sibling_records
from feedstock_tool.runner.watch.kernel_sources import kernel_file_in
from feedstock_tool.runner.watch.record import read_calls
from feedstock_tool.runner.watching import watching
from feedstock_tool.upstream.package_store import local_file

_KERNEL_FILE = "kernel-file"


def compile_job(run: Run, engine: Engine, kept: Path, findings: Findings) -> JobRecord:
    """Builds a job's packages into the folder `kept`, unless an earlier run left them there."""
    job, scratch = engine.job, engine.place.scratch
    inputs = run.inputs(job)
    if record := run.compiled(job, kept):
        engine.commands.say("an earlier run compiled this job; going on from there")
        return record
    shutil.rmtree(kept, ignore_errors=True)
    engine.commands.say("solving")
    siblings = write_listing(scratch / "siblings", job.platform, sibling_records(job))
    with during(Stage.SOLVE):
        records = run.solver.environments(job, [siblings, *run.folders]).records
    used = _local_packages(run, records)
    makers = run.channel.makers(used)
    built_with = {id: made for id, made in makers.items() if id != job.id}
    copies = sorted(used.difference(*makers.values()))
    given = sources.given_for(job, run.options.sources)
    stamp = Stamp.of_job(job, given, run.channel.folder)
    with during(Stage.SOURCE):
        local = run.downloads(job)
        if 0 not in given | local and (copy := copy_of_source(job, run.settings.mirrors, scratch / "source")):
            given[0] = copy
    with watching(run, engine, findings):
        packages = packages_in(engine.build(records, local, given, stamp.as_extra()))
    _check_names(job, packages)
    hashes = {f"{p.parent.name}/{p.name}": digest_of(p) for p in packages}
    record = JobRecord(inputs, hashes, built_with, warnings=findings.remarks, built_with_copies=copies)
    (stage := scratch / "kept").mkdir()
    (stage / _KERNEL_FILE).write_text(
        _find_uncompiled_kernels(run, engine), encoding="utf-8", errors="replace"
    )
    _keep(packages, record, stage, kept)
    return record


def uncompiled_kernels(kept: Path) -> str:
    """A file of the source that has kernels, if the build of the packages in a folder compiled none."""
    path = kept / _KERNEL_FILE
    return path.read_text(encoding="utf-8") if path.exists() else ""


def _find_uncompiled_kernels(run: Run, engine: Engine) -> str:
    if any(call.targets and not call.is_probe for call in read_calls(run.calls_path(engine.job))):
        return ""
    return next(filter(None, map(kernel_file_in, engine.source_folders)), "")


def _local_packages(run: Run, records: Sequence[RepoDataRecord]) -> set[str]:
    """The paths of those packages that come from the local channel."""
    folder = run.channel.folder
    paths = (path for path in map(local_file, records) if path and path.is_relative_to(folder))
    return {path.relative_to(folder).as_posix() for path in paths}


def _check_names(job: Job, packages: Sequence[Path]) -> None:
    made = sorted(package.name.rsplit("-", 2)[0] for package in packages)
    planned = sorted(output.name for output in job.outputs)
    if made != planned and all(map(is_static, planned)):
        message = f"the build made {', '.join(made) or 'nothing'}, and not {', '.join(planned)}"
        raise Failure(Stage.COMPILE, message)


def _keep(packages: Sequence[Path], record: JobRecord, stage: Path, kept: Path) -> None:
    """Moves the packages and their record into `kept` in one step."""
    for package, name in zip(packages, record.packages, strict=True):
        (stage / name).parent.mkdir(parents=True, exist_ok=True)
        package.rename(stage / name)
    (stage / "record.json").write_bytes(record.content())
    stage.rename(kept)
