"""Fetches into the shared cache all that a node needs for a job, as nodes often have no internet."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock
from rattler import RepoDataRecord

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe.model import Job, Output
from feedstock_tool.runner import gpu_test, sources
from feedstock_tool.runner.channel.listing import write_listing
from feedstock_tool.runner.compile_cache.cache import CCACHE
from feedstock_tool.runner.context import Run
from feedstock_tool.runner.engines.conda_build import CONDA_BUILD
from feedstock_tool.runner.engines.rattler_build import RATTLER_BUILD
from feedstock_tool.runner.failures import Failure, Stage, during
from feedstock_tool.runner.kernels import has_compilers
from feedstock_tool.runner.own_trees import checkout_of
from feedstock_tool.runner.schedule import Progress
from feedstock_tool.runner.slurm.orders import Supplies
from feedstock_tool.runner.solve.solver import Solver, specs_of_tests
from feedstock_tool.runner.verify.device_code import cuobjdump_spec, uses_cuda
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.channels import channels_for_tools
from feedstock_tool.upstream.checkouts import Repository
from feedstock_tool.upstream.fetcher import Fetcher
from feedstock_tool.upstream.package_store import archive_of
from feedstock_tool.yaml_nodes import Node

_AT_ONCE = 6
_FETCHING = "fetching for the nodes"


def further_environments(job: Job, output: Output, tests_on_gpu: bool) -> Iterator[list[str]]:
    """What verification and the build tools install beside a package, apart from its tests' requirements."""
    yield []
    if "python" in (requirement.name for requirement in output.required()):
        yield from ([*specs, "pip"] for specs in specs_of_tests(output))
    for test in output.node["test"]["others"].items:
        if specs := test["requirements"]["build"].texts:
            yield list(specs)
    if tests_on_gpu and (specs := gpu_test.requirements(job)):
        yield list(specs)


class Supplier:
    """Goes by what the run's solver has chosen for each job."""

    def __init__(self, run: Run, progress: Progress) -> None:
        self._run = run
        self._progress = progress
        self._tools: dict[tuple[str, str], list[RepoDataRecord]] = {}
        self._supplies: dict[str, Supplies] = {}
        self._warned: set[tuple[str, int]] = set()

    def supplies_for(self, job: Job) -> Supplies:
        """They are fetched once, so that a job that is submitted again gets the commit that it had."""
        if job.id not in self._supplies:
            self._progress.activity(_FETCHING, job.id)
            try:
                with during(Stage.SOURCE):
                    self._supplies[job.id] = self._fetched_for(job)
            finally:
                self._progress.finish(_FETCHING)
        return self._supplies[job.id]

    def _fetched_for(self, job: Job) -> Supplies:
        chosen = self._run.solver.chosen[job.id].values()
        # Those without a size are in the local channel, or another job will make them.
        packages = [
            record
            for record in chosen
            if record.size and not record.url.startswith(self._run.solver.card_channel(job))
        ]
        tools = [record for tool in self._tools_of(job) for record in self._tool(job, *tool)]
        fetched = {number: str(path) for number, path in self._sources(job)}
        return Supplies(_channel_of(packages, job.platform), _channel_of(tools, job.platform), fetched)

    def _tools_of(self, job: Job) -> Iterator[tuple[str, str]]:
        """Each program, and the package that has it."""
        yield ("rattler-build", RATTLER_BUILD) if job.feedstock.is_v1 else ("conda-build", CONDA_BUILD)
        if has_compilers(job) and self._run.options.compile_cache:
            yield "ccache", CCACHE
        if uses_cuda(job):
            yield "cuobjdump", cuobjdump_spec(job)

    def _tool(self, job: Job, program: str, spec: str) -> list[RepoDataRecord]:
        if (key := (job.platform, spec)) not in self._tools:
            try:
                solver = Solver(
                    channels_for_tools([spec], self._run.settings.channels, job.platform),
                    self._run.settings.toolkits,
                )
                self._tools[key] = solver.solve(job, program, [spec], [])
            except (Failure, ToolError) as error:
                if job.platform != self._run.channel.platform or not shutil.which(program):
                    message = f"cannot get {program} for {job.platform}: {error.message}"
                    raise ToolError(message, help=f"add a channel that has {spec}") from None
                self._tools[key] = []
        return self._tools[key]

    def _sources(self, job: Job) -> Iterator[tuple[int, Path]]:
        given, mirrors = sources.given_for(job, self._run.options.sources), self._run.settings.mirrors
        fetched = sources.prefetch(job, sources.source_cache(), mirrors, given)
        takes_copies = not job.feedstock.is_v1 or sources.are_all_at_the_top(job)
        for number, source in enumerate(job.sources):
            if number in given or source["path"]:
                continue
            path = fetched.get(number) or self._unchecked_file(source) or self._tree(job, number)
            if path and takes_copies:
                yield number, path
            elif (job.feedstock.name, number) not in self._warned:
                self._warned.add((job.feedstock.name, number))
                self._progress.announce(
                    f"warning: source {number + 1} of {job.feedstock.name} cannot be fetched ahead; "
                    "its nodes must reach it themselves"
                )

    def _unchecked_file(self, source: Node) -> Path | None:
        """A download that has no sha256. The build tool checks what other hash it has."""
        urls = [url for url in source["url"].texts if url.startswith("http")]
        return Fetcher(self._run.settings.mirrors).file(urls) if urls else None

    def _tree(self, job: Job, number: int) -> Path | None:
        source, mirrors = job.sources[number], self._run.settings.mirrors
        if number == 0 and (own := checkout_of(job, mirrors)):
            return _made_once(cache_folder("cluster") / "trees" / own.folder.name, own.copy_to)
        if not re.match(r"[^/]+:", address := source["git_url"].text):
            return None
        revision = next((source[key].text for key in ("git_rev", "git_tag", "git_branch") if source[key]), "")
        tree = Repository(address, mirrors).current("" if revision == "HEAD" else revision)
        if not tree.commit.startswith((expected := source["expected_commit"]).text.lower()):
            message = f"the source is at the commit {tree.commit}, not at the one that the recipe expects"
            raise ToolError(
                message, expected.location, "check that the revision and the commit belong together"
            )
        has_large_files = any(b"filter=lfs" in p.read_bytes() for p in tree.folder.rglob(".gitattributes"))
        has_too_much = source["submodules"].text.lower() == "false" and (tree.folder / ".gitmodules").exists()
        return None if has_large_files or has_too_much else tree.folder


def _channel_of(records: Sequence[RepoDataRecord], platform: str) -> str:
    """The address of a channel that holds just these packages. Jobs with the same ones share it."""
    by_path = {f"{record.subdir}/{record.file_name}": record for record in records}
    listed = {path: json.loads(record.to_json()) | {"url": ""} for path, record in by_path.items()}
    name = hashlib.sha256(json.dumps([platform, listed], sort_keys=True).encode()).hexdigest()[:24]

    def fill(folder: Path) -> None:
        write_listing(folder, platform, listed.values())
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for path, archive in zip(by_path, pool.map(archive_of, by_path.values()), strict=True):
                (folder / path).symlink_to(archive)

    return _made_once(cache_folder("cluster") / "channels" / name, fill).as_uri()


def _made_once(folder: Path, fill: Callable[[Path], object]) -> Path:
    """The folder appears in one step."""
    folder.parent.mkdir(exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                fill(Path(scratch, "new"))
                Path(scratch, "new").rename(folder)
    return folder
