"""The stage that installs a job's packages and runs their tests."""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rattler import RepoDataRecord
from rattler.package_streaming import extract

from feedstock_tool.recipe.model import Output
from feedstock_tool.runner import gpu_test, sources
from feedstock_tool.runner.channel.index.indexer import index_for_trial
from feedstock_tool.runner.channel.records import JobRecord
from feedstock_tool.runner.context import Run
from feedstock_tool.runner.engines.base import Engine
from feedstock_tool.runner.failures import Stage, during
from feedstock_tool.runner.solve.solver import specs_of_tests
from feedstock_tool.runner.verify.installed import Installed
from feedstock_tool.yaml_nodes import Node


@dataclass(frozen=True)
class Trial:
    """A job's packages under test. `channels` holds them, unless the local channel does."""

    run: Run
    engine: Engine
    packages: Sequence[Path]
    channels: Sequence[str]

    @classmethod
    def of(cls, run: Run, engine: Engine, folder: Path, record: JobRecord) -> "Trial":
        """The trial of new packages. The tools move and index what they test, so they get links."""
        links = Path(shutil.copytree(folder, engine.place.scratch / "trial", copy_function=os.link))
        index_for_trial(links, engine.job.platform)
        return cls(run, engine, [links / name for name in record.packages], [links.as_uri()])

    def installed(self, package: Path, more: Sequence[str] = ()) -> Installed:
        """A package in an environment of its own, with only what it requires, and `more`."""
        engine, name = self.engine, self._index(package)["name"]
        prefix = engine.place.scratch / "installed" / name
        engine.install(self._solved("run", [package], more), prefix)
        return Installed(name, prefix, engine.commands, engine.environment)

    def pip_check(self) -> None:
        """Runs only `pip check`, for the packages whose tests have it."""
        with during(Stage.TEST):
            for package in self.packages:
                for output in self._outputs(package):
                    for specs in _with_pip_check(output)[:1]:
                        self.installed(package, [*specs, "pip"]).run("python -m pip check", Stage.TEST)

    def _outputs(self, package: Path) -> list[Output]:
        return [output for output in self.engine.job.outputs if output.name == self._index(package)["name"]]

    def unpacked(self, package: Path) -> Path:
        folder = self.engine.place.scratch / "contents" / package.name
        if not folder.exists():
            extract(package, folder)
        return folder

    def test(self) -> None:
        """Runs the tests that the recipe gives each package."""
        with during(Stage.TEST):
            for package in self.packages:
                self._test(package)

    def test_on_gpu(self) -> str:
        """Runs the recipe's GPU test. Gives "passed", or the reason why it was skipped."""
        job, mirrors = self.engine.job, self.run.settings.mirrors
        depends = [spec for package in self.packages for spec in self._index(package).get("depends", ())]
        card, reason = gpu_test.choose_card(job, depends)
        if card is None:
            return f"skipped: {reason}"

        def unpack_source(target: Path) -> None:
            given = sources.given_for(job, self.run.options.sources)
            sources.unpack_main(job, self.run.downloads(job) | given, mirrors, target)

        with during(Stage.GPU_TEST):
            records = self._solved("GPU test", self.packages, gpu_test.requirements(job))
            gpu_test.run_gpu_test(self.engine, records, card, unpack_source)
        return "passed"

    def _test(self, package: Path) -> None:
        info = self.unpacked(package) / "info"
        # Only conda-build needs the solution, and it has one environment for all tests.
        more = [spec for output in self._outputs(package) for spec in specs_of_tests(output)[0]]
        if (info / "test/run_test.py").exists():
            more.append("python")
        records = self._solved("test", [package], more)
        if any(any((info / tests).glob("*")) for tests in ("test", "tests")):
            self.engine.test(package, [r for r in records if not r.url.startswith(tuple(self.channels))])

    def _index(self, package: Path) -> dict[str, str]:
        index: dict[str, str] = json.loads((self.unpacked(package) / "info/index.json").read_bytes())
        return index

    def _solved(self, title: str, packages: Sequence[Path], more: Sequence[str]) -> list[RepoDataRecord]:
        exact = [
            f"{index['name']} =={index['version']} {index['build']}" for index in map(self._index, packages)
        ]
        folders = [*self.channels, *self.run.folders]
        return self.run.solver.solve(self.engine.job, title, [*exact, *more], folders)


def _with_pip_check(output: Output) -> list[list[str]]:
    """The requirements of each test environment in which `pip check` runs."""

    def is_among(commands: Node) -> bool:
        return any(command.strip().endswith("pip check") for command in commands.texts)

    if not (tests := output.node["test"]["others"].items):
        return specs_of_tests(output) if is_among(output.node["test"]["commands"]) else []
    checking = [
        test
        for test in tests
        if (test["python"] and test["python"]["pip_check"].text.lower() != "false")
        or is_among(test["script"]["content"] or test["script"])
    ]
    return specs_of_tests(output, checking) if checking else []
