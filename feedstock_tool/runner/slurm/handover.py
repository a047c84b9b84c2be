"""Writes a task's order and hands it to Slurm."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import msgspec

from feedstock_tool.credentials import without_credentials
from feedstock_tool.files import remove_folder, write_files
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.channel.records import STATE
from feedstock_tool.runner.context import Run
from feedstock_tool.runner.inputs import variables_read
from feedstock_tool.runner.slurm import commands
from feedstock_tool.runner.slurm.orders import AS_SUBMITTED, ORDER, Order, Supplies
from feedstock_tool.runner.slurm.script import Place, script_for
from feedstock_tool.runner.slurm.tasks import Task
from feedstock_tool.runner.sources import given_for
from feedstock_tool.settings import Matrix
from feedstock_tool.upstream.cache import cache_folder

_SHARE_THE_CACHE = "set FEEDSTOCK_TOOL_CACHE to a folder on a file system that the nodes share"


def folder_of(task: Task) -> Path:
    return cache_folder("cluster") / "tasks" / task.name


@dataclass(frozen=True)
class Handover:
    run: Run
    filters: Matrix

    def log_of(self, task: Task) -> Path:
        """What the node printed beside the job's own log."""
        return self.run.channel.log_path(f"{task.title}.slurm")

    def places(self, job: Job) -> list[Place]:
        own_files = [Path.cwd(), job.feedstock.recipe, *given_for(job, self.run.options.sources).values()]
        if self.run.settings.pinning:
            own_files.append(self.run.settings.pinning)
        return [
            Place("the cache", cache_folder("cluster"), _SHARE_THE_CACHE, is_ours=True),
            Place("the compile cache", cache_folder("compiled"), _SHARE_THE_CACHE, is_ours=True),
            Place("the channel", self.run.channel.folder / STATE, "give -o a shared folder", is_ours=True),
            *(
                Place("your files", path.absolute(), "move them to a shared file system")
                for path in own_files
            ),
        ]

    def submit(
        self, task: Task, supplies: Supplies, needs: Sequence[Task], after: Sequence[str], halvings: int = 0
    ) -> str:
        """Returns Slurm's id for the task."""
        folder, log = folder_of(task), self.log_of(task)
        order = self._order(task, supplies, {need.job.id: str(folder_of(need)) for need in needs}, halvings)
        remove_folder(folder)
        write_files(folder, {ORDER: msgspec.json.encode(order)})
        log.unlink(missing_ok=True)
        is_foreign = task.job.platform != self.run.channel.platform
        script = script_for(task, self.places(task.job), folder, log, is_foreign)
        values = json.dumps({name: os.environ.get(name) for name in sorted(variables_read(task.job))})
        return commands.submit(task.name, task.placement, script, {AS_SUBMITTED: values}, after)

    def _order(self, task: Task, supplies: Supplies, needs: Mapping[str, str], halvings: int) -> Order:
        run, job, options = self.run, task.job, self.run.options
        # A node does not read the published channel, so it cannot know what was withdrawn there.
        only_seems_done = (
            run.published and replace(run, published=None).finished(job) and not run.finished(job)
        )
        return Order(
            version=version("feedstock-tool"),
            is_trial=task.is_trial,
            recipe=str(job.feedstock.recipe),
            filters=self.filters,
            job=job.id,
            platform=job.platform,
            shard=task.shard,
            inputs=run.inputs(job),
            needs=dict(needs),
            suppliers=run.suppliers.get(job.id, ()),
            output=str(run.channel.folder),
            channels=list(map(without_credentials, run.solver.names)),
            pinning=str(run.settings.pinning) if run.settings.pinning else None,
            supplies=supplies,
            sources={name: str(path) for name, path in options.sources.items()},
            compile_cache=str(cache_folder("compiled")) if options.compile_cache else None,
            node_cache=task.placement.node_cache,
            seconds=options.seconds,
            gpu_test=options.gpu_test and not task.shard,
            force=options.force or bool(only_seems_done),
            halvings=halvings,
        )
