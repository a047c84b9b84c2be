"""The stage that turns a job's sources into packages."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from rattler import RepoDataRecord

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import digest_of
from feedstock_tool.recipe.model import Job, is_static
from feedstock_tool.runner import sources
from feedstock_tool.runner.channel.listing import write_listing
from feedstock_tool.runner.channel.package_files import packages_in
from feedstock_tool.runner.channel.records import JobRecord
from feedstock_tool.runner.compile_cache import cache
from feedstock_tool.runner.context import Run
from feedstock_tool.runner.engines.base import Engine
from feedstock_tool.runner.failures import Failure, Stage, during
from feedstock_tool.runner.hook import write_hook
from feedstock_tool.runner.kernels import has_compilers
from feedstock_tool.runner.own_trees import copy_of_source
from feedstock_tool.runner.published.stamp import Stamp
from feedstock_tool.runner.solve.solver import sibling_records
from feedstock_tool.upstream.package_store import local_file


def compile_job(run: Run, engine: Engine, kept: Path) -> JobRecord:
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
        records = run.solver.environments(job, [siblings, run.channel.url]).records
    used = _local_packages(run, records)
    makers = run.channel.makers(used)
    built_with = {id: made for id, made in makers.items() if id != job.id}
    copies = sorted(used.difference(*makers.values()))
    given = sources.given_for(job, run.options.sources)
    stamp = Stamp.of_job(job, given, run.channel.folder)
    with during(Stage.SOURCE):
        local = sources.prefetch(job, sources.source_cache(), run.settings.mirrors, given)
        if 0 not in given and (copy := copy_of_source(job, run.settings.mirrors, scratch / "source")):
            given[0] = copy
    uses_cache = run.options.compile_cache and has_compilers(job)
    write_hook(scratch, _prepare_cache(run, engine) if uses_cache else None)
    packages = packages_in(engine.build(records, local, given, stamp.as_extra()))
    write_hook(scratch)  # the tests use the real compilers
    cache.trim(scratch)
    _check_names(job, packages)
    hashes = {f"{p.parent.name}/{p.name}": digest_of(p) for p in packages}
    record = JobRecord(inputs, hashes, built_with, built_with_copies=copies)
    _keep(packages, record, scratch / "kept", kept)
    return record


def _prepare_cache(run: Run, engine: Engine) -> str | None:
    try:
        return cache.prepare(engine.place.scratch, run.settings)
    except ToolError as error:
        engine.commands.say(f"building without the compile cache: {error.message}")
        return None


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
