"""One job, from its sources to verified and tested packages in the channel."""

import errno
import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from rattler import RepoDataRecord
from rattler.package_streaming import extract

from feedstock_tool.build import gpu_test, sources
from feedstock_tool.build.channel import index_folder, packages_in
from feedstock_tool.build.conda_build import CondaBuild
from feedstock_tool.build.engine import Engine
from feedstock_tool.build.environments import sibling_records, specs_of, write_listing
from feedstock_tool.build.failures import Failure, Stage
from feedstock_tool.build.plan import recipe_environment
from feedstock_tool.build.process import Commands, Interrupted
from feedstock_tool.build.rattler_build import RattlerBuild
from feedstock_tool.build.results import Result, Status
from feedstock_tool.build.run import Run
from feedstock_tool.build.state import JobRecord
from feedstock_tool.build.verify import verify
from feedstock_tool.build.workspace import job_environment, workspace
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import digest_of
from feedstock_tool.recipe.model import Job, is_static
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.package_store import local_file

_FAILED_ON_GPU = "its last GPU test failed"


def attempt(run: Run, job: Job, compilers: int, on_line: Callable[[str], None]) -> Result:
    started = time.monotonic()
    try:
        with _alone(run, job, on_line):
            record = run.finished(job)
            result = run.result(job, Status.SKIPPED, record) if record else None
            if result is None or run.options.gpu_test:
                result = _work(run, job, compilers, on_line, result)
    except (Failure, OSError, ToolError) as error:
        failure = _as_failure(error, Stage.COMPILE)
        result = Result(
            job,
            Status.FAILED,
            log=run.channel.log_path(job.id),
            problem=failure.describe(),
            failure=failure.stage,
            gpu_test="failed" if failure.stage is Stage.GPU_TEST else "",
        )
    return replace(result, seconds=time.monotonic() - started)


def _as_failure(error: Exception, stage: Stage) -> Failure:
    if isinstance(error, Failure):
        return error
    text = error.describe().removeprefix("error: ") if isinstance(error, ToolError) else str(error)
    is_full = (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or os.strerror(errno.ENOSPC) in text
    )
    return Failure(Stage.DISK_FULL if is_full else stage, text)


@contextmanager
def _during(stage: Stage) -> Iterator[None]:
    try:
        yield
    except (OSError, ToolError) as error:
        raise _as_failure(error, stage) from None


def _key(run: Run, job: Job) -> str:
    return hashlib.sha256(f"{run.channel.folder.resolve()} {job.id}".encode()).hexdigest()[:16]


@contextmanager
def _alone(run: Run, job: Job, on_line: Callable[[str], None]) -> Iterator[None]:
    """A second run waits for the job, and then finds it done."""
    lock = FileLock(cache_folder("locks") / _key(run, job))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            on_line("waiting for another run that is building it")
        if run.stop.is_set():
            lock.release()
            raise Interrupted
    try:
        yield
    finally:
        lock.release()


def _work(
    run: Run, job: Job, compilers: int, on_line: Callable[[str], None], earlier: Result | None
) -> Result:
    kept = cache_folder("untested") / _key(run, job)
    mode: Literal["a", "w"] = "a" if earlier or kept.exists() else "w"
    with run.channel.log_path(job.id).open(mode, encoding="utf-8", buffering=1) as log, workspace() as place:
        commands = Commands(log, on_line, run.stop, run.options.seconds)
        environment = job_environment(
            job, place, compilers, run.solver.driver_for(job), recipe_environment(run.settings)
        )
        channels = [run.channel.url, *run.solver.channels]
        engine_class = RattlerBuild if job.feedstock.is_v1 else CondaBuild
        steps = _Steps(run, engine_class(job, place, commands, channels, environment), kept)
        try:
            return steps.only_on_gpu(earlier) if earlier else steps.all()
        except Failure as failure:
            if failure.stage is not Stage.DISK_FULL:
                log.write(f"failed ({failure.stage}): {failure.describe()}\n")
            raise


def _check_names(job: Job, packages: Sequence[Path]) -> None:
    made = sorted(package.name.rsplit("-", 2)[0] for package in packages)
    planned = sorted(output.name for output in job.outputs)
    if made != planned and all(map(is_static, planned)):
        message = f"the build made {', '.join(made) or 'nothing'}, and not {', '.join(planned)}"
        raise Failure(Stage.COMPILE, message)


class _Steps:
    """`kept` holds the packages from when they are compiled until they are in the channel."""

    def __init__(self, run: Run, engine: Engine, kept: Path) -> None:
        self.run = run
        self.engine = engine
        self.job = engine.job
        self.kept = kept
        self.given = sources.given_for(self.job, run.options.sources)

    def all(self) -> Result:
        run, job = self.run, self.job
        record = self._compiled()
        # The tools move and index what they test, so they get links.
        trial = Path(shutil.copytree(self.kept, self.engine.place.scratch / "trial", copy_function=os.link))
        index_folder(trial, job.platform)
        packages = [trial / name for name in record.packages]
        self.engine.commands.say("verifying")
        with _during(Stage.VERIFY):
            verdicts = [verify(job, self._unpacked(package)) for package in packages]
        with _during(Stage.TEST):
            for package in packages:
                self._test(package, trial.as_uri())
        on_gpu = self.test_on_gpu(packages, [trial.as_uri()]) if run.options.gpu_test else ""
        code = sorted({part for verdict in verdicts for part in verdict.code})
        record = replace(
            record, device_code=list(map(str, code)), warnings=[w for v in verdicts for w in v.warnings]
        )
        run.channel.add([self.kept / name for name in record.packages], job.id, record)
        shutil.rmtree(self.kept)
        return replace(run.result(job, Status.BUILT, record), gpu_test=on_gpu)

    def only_on_gpu(self, earlier: Result) -> Result:
        """The packages stay in the channel, so a failure is remembered until the test passes."""
        record = self.run.channel.record_of(self.job.id)
        assert record
        others = [warning for warning in record.warnings if warning != _FAILED_ON_GPU]
        try:
            outcome = self.test_on_gpu(earlier.packages, [])
        except Failure:
            self.run.channel.note(self.job.id, replace(record, warnings=[*others, _FAILED_ON_GPU]))
            raise
        if outcome == "passed":
            self.run.channel.note(self.job.id, record := replace(record, warnings=others))
        return replace(earlier, gpu_test=outcome, warnings=record.warnings)

    def _compiled(self) -> JobRecord:
        run, job, inputs = self.run, self.job, self.run.inputs(self.job)
        if record := run.compiled(job, self.kept):
            self.engine.commands.say("an earlier run compiled this job; going on from there")
            return record
        shutil.rmtree(self.kept, ignore_errors=True)
        self.engine.commands.say("solving")
        siblings = write_listing(self.engine.place.scratch / "siblings", job.platform, sibling_records(job))
        with _during(Stage.SOLVE):
            records = run.solver.environments(job, [siblings, run.channel.url]).records
        built_with = self._local_makers(records)
        with _during(Stage.SOURCE):
            local = self._downloads()
        packages = packages_in(self.engine.build(records, local, self.given))
        _check_names(job, packages)
        record = JobRecord(inputs, {f"{p.parent.name}/{p.name}": digest_of(p) for p in packages}, built_with)
        self._keep(packages, record)
        return record

    def _local_makers(self, records: Sequence[RepoDataRecord]) -> dict[str, Mapping[str, str]]:
        """The other jobs whose packages are among these."""
        folder = self.run.channel.folder
        paths = (path for path in map(local_file, records) if path and path.is_relative_to(folder))
        makers = self.run.channel.makers(path.relative_to(folder).as_posix() for path in paths)
        makers.pop(self.job.id, None)
        return makers

    def _keep(self, packages: Sequence[Path], record: JobRecord) -> None:
        stage = self.engine.place.scratch / "kept"
        for package, name in zip(packages, record.packages, strict=True):
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            package.rename(stage / name)
        (stage / "record.json").write_bytes(record.content())
        stage.rename(self.kept)

    def _downloads(self) -> dict[int, Path]:
        return sources.prefetch(self.job, sources.source_cache(), self.run.settings.mirrors, self.given)

    def _unpacked(self, package: Path) -> Path:
        folder = self.engine.place.scratch / "contents" / package.name
        if not folder.exists():
            extract(package, folder)
        return folder

    def _index(self, package: Path) -> dict[str, str]:
        index: dict[str, str] = json.loads((self._unpacked(package) / "info/index.json").read_bytes())
        return index

    def _solved(
        self, title: str, packages: Sequence[Path], more: Sequence[str], folders: Sequence[str]
    ) -> list[RepoDataRecord]:
        exact = [
            f"{index['name']} =={index['version']} {index['build']}" for index in map(self._index, packages)
        ]
        return self.run.solver.solve(self.job, title, [*exact, *more], [*folders, self.run.channel.url])

    def _test(self, package: Path, folder: str) -> None:
        info, name = self._unpacked(package) / "info", self._index(package)["name"]
        more = [
            spec for output in self.job.outputs if output.name == name for spec in specs_of(output, "test")
        ]
        if (info / "test/run_test.py").exists():
            more.append("python")
        records = self._solved("test", [package], more, [folder])
        if any(any((info / tests).glob("*")) for tests in ("test", "tests")):
            self.engine.test(package, [record for record in records if not record.url.startswith(folder)])

    def test_on_gpu(self, packages: Sequence[Path], folders: Sequence[str]) -> str:
        depends = [spec for package in packages for spec in self._index(package).get("depends", ())]
        card, reason = gpu_test.choose_card(self.job, depends)
        if card is None:
            return f"skipped: {reason}"

        def unpack_source(target: Path) -> None:
            sources.unpack_main(self.job, self._downloads() | self.given, self.run.settings.mirrors, target)

        with _during(Stage.GPU_TEST):
            records = self._solved("GPU test", packages, gpu_test.requirements(self.job), folders)
            gpu_test.run_gpu_test(self.engine, records, card, unpack_source)
        return "passed"
