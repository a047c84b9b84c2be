"""A digest of what goes into a job's packages, which is the same in every checkout.

Every part of the recipe counts, apart from the few that are known to need no new build number. Published
packages hold this digest, so another result for the same recipe needs a new format in `stamp.py`.
"""

import os
import re
from pathlib import Path

from feedstock_tool.lint.contents import contents_of
from feedstock_tool.lint.scripts.settings import build_scripts
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.inputs import VARIANT_FILES, Trees, digest, variant_settings
from feedstock_tool.runner.named_files import files_named
from feedstock_tool.runner.own_trees import working_tree_of
from feedstock_tool.shell.significance import significant_text
from feedstock_tool.yaml_nodes import Node

# The keys that go into no package, or only into its name, by the key above them.
_HARMLESS = {
    "": ("about", "context", "extra", "schema_version", "test", "tests"),
    "build": ("number", "skip", "string"),
}
_HASHES = ("sha256", "sha384", "sha512", "sha224", "sha1", "md5")
_UNORDERED = ("build", "host", "run", "run_constrained", "run_constraints")
_NOT_PACKAGED = re.compile(r"(run_test|gpu_test)[\w.]*|\.git\w+|\.DS_Store|.*~|.*\.(orig|rej|swp)")
_FIRST_NOT_PACKAGED = re.compile(r"(run_test|gpu_test)[\w.]*|\..*|.*\.bat|.*~|.*\.(orig|rej)")


def contents_digest(job: Job, output: Path) -> str:
    folder, trees = job.feedstock.recipe_folder, Trees(output, working_tree_of(job))
    recipe = _significant(job.native, "", job.platform.startswith("win"))
    scripts = [script for made in job.outputs for script in build_scripts(made, job)]
    readers = "\n".join([str(recipe), *(script.text for script in scripts)])
    own, for_tests = {}, set() if re.search(r"RECIPE_DIR\S*\*", readers) else _test_files(job)
    for name, found in trees.digests(folder, [job.feedstock.recipe.name, *VARIANT_FILES]):
        is_for_windows = name.endswith(".bat") and not job.platform.startswith("win")
        if name in readers or not (_NOT_PACKAGED.fullmatch(name) or is_for_windows or name in for_tests):
            text = job.folder.text(name)  # which is the same with either kind of line end
            if any(script.is_shell and script.text == text for script in scripts):
                own[name] = script_digest(text or "")
            elif text and "\N{REPLACEMENT CHARACTER}" not in text:
                own[name] = digest([text, os.access(folder / name, os.X_OK)])
            else:
                own[name] = found
    local = [folder / source["path"].text for source in job.sources if source["path"]]
    patches = [job.folder.text(name) for source in job.sources for name in source["patches"].texts]
    others = [trees.digests(path) for path in (*local, *files_named(job, [folder, output, *local]))]
    return digest([recipe, own, patches, others, trees.behind_links(), variant_settings(job)])


def _test_files(job: Job) -> set[str]:
    """The files of the recipe's folder that its tests name as their own."""
    nodes = [job.native, *job.native["outputs"].items]
    tests = [test for node in nodes for test in (node["test"], *node["tests"].items)]
    lists = (n for t in tests for n in (t["files"], t["files"]["recipe"], t["script"], t["script"]["file"]))
    return {text for node in lists for text in node.texts}


def script_digest(text: str) -> str:
    return digest(significant_text(text))


def _significant(node: Node, key: str, on_windows: bool) -> object:
    """A part of the rendered recipe that stands under `key`, as plain values. Empty ones are left out."""
    if isinstance(node.value, dict):
        harmless = _HARMLESS.get("" if key == "outputs" else key, ())
        if key == "source" and any(node[name] for name in _HASHES):
            harmless = ("url",)  # the hash settles the content
        values = {k: _significant(v, k, on_windows) for k, v in node.value.items() if k not in harmless}
        return {name: value for name, value in values.items() if value not in ({}, [], "", None)}
    if isinstance(node.value, list):
        items = [_significant(item, key, on_windows) for item in node.value]
        return sorted(items, key=str) if key in _UNORDERED else items
    # Only a script in one piece is parsed: one line of a list may be the middle of a here-document.
    is_whole_script = key == "script" and "\n" in node.text.strip() and not on_windows
    return significant_text(node.text) if is_whole_script else node.value


def first_contents_digest(job: Job, output: Path) -> str:
    """The digest in a stamp of format 1."""
    folder, trees = job.feedstock.recipe_folder, Trees(output)
    local = [folder / source["path"].text for source in job.sources if source["path"]]
    scripts = [script.text for made in job.outputs for script in build_scripts(made, job)]
    covered = [
        name
        for name in job.folder.names
        if _FIRST_NOT_PACKAGED.fullmatch(name) or job.folder.text(name) in scripts
    ]
    own = [
        (name, job.folder.text(name) or found)
        for name, found in trees.digests(folder, [job.feedstock.recipe.name, *VARIANT_FILES, *covered])
    ]
    others = [*local, *files_named(job, [folder, output, *local])]
    contents = [contents_of(made, job) for made in job.outputs]
    return digest([contents, own, [trees.digests(path) for path in others], trees.behind_links()])
