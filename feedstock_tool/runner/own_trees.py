"""The source of a recipe that `render` made from a folder or a repository."""

from collections.abc import Mapping
from pathlib import Path

from feedstock_tool.diagnostics import ToolError, shown
from feedstock_tool.project.readers import read_project
from feedstock_tool.recipe.model import (
    CHECKOUT,
    OVERRULED_VERSION,
    PROJECT_FOLDER,
    SOURCE_KIND,
    WORKING_TREE,
    Job,
)
from feedstock_tool.upstream.checkouts import Repository
from feedstock_tool.upstream.working_trees import WorkingTree
from feedstock_tool.versions import is_same


def _kind_of(job: Job) -> str:
    return job.document["extra"][SOURCE_KIND].text if job.sources else ""


def working_tree_of(job: Job) -> WorkingTree | None:
    """The folder that a job builds, as it is now."""
    if _kind_of(job) != WORKING_TREE or not (path := job.sources[0]["path"]):
        return None
    if not (folder := (job.feedstock.recipe_folder / path.text).resolve()).is_dir():
        raise ToolError(f"{shown(folder)} does not exist", path.location, "render the project's folder again")
    return WorkingTree(folder)


def copy_of_source(job: Job, mirrors: Mapping[str, str], target: Path) -> Path | None:
    """Copies a job's tree. A build tool would take the ignored files too, and has none of git's logins."""
    tree = working_tree_of(job) or checkout_of(job, mirrors)
    return tree.copy_to(target) if tree else None


def checkout_of(job: Job, mirrors: Mapping[str, str]) -> WorkingTree | None:
    if _kind_of(job) != CHECKOUT or not (address := job.sources[0]["git_url"].text):
        return None
    return Repository(address, mirrors).current(job.sources[0]["git_rev"].text)


def check_version(job: Job) -> None:
    """A folder can move on to another version while its recipe stays."""
    if tree := working_tree_of(job):
        subfolder, made = job.document["extra"][PROJECT_FOLDER].text, job.outputs[-1]
        now = tree.version(read_project(tree.tree(), subfolder, is_edited=True), subfolder)
        if now and not is_same(now, job.document["extra"][OVERRULED_VERSION].text or made.version):
            folder = shown(tree.folder / subfolder)
            message = f"{folder} is at version {now}, and its recipe at {made.version}"
            help = f"run `feedstock-tool render {folder} -o {shown(job.feedstock.root.parent)}`"
            raise ToolError(message, made.version_node.location, help)
