"""An evaluated recipe.yaml under meta.yaml's keys, so that what reads a recipe need know only those."""

import re
from collections.abc import Mapping

from feedstock_tool.yaml_nodes import Node

_SOURCE = {"git": "git_url", "tag": "git_rev", "rev": "git_rev", "branch": "git_rev"}
_SOURCE |= {"target_directory": "folder", "file_name": "fn"}
_ABOUT = {"homepage": "home", "repository": "dev_url", "documentation": "doc_url"}


def _renamed(node: Node, names: Mapping[str, str]) -> Node:
    return node.changed_to({names.get(key, key): value for key, value in node.mapping.items()})


def document_shape(native: Node) -> Node:
    holders = [native, *native["outputs"].items, native["cache"]]
    sources = [_renamed(source, _SOURCE) for holder in holders for source in holder["source"].items]
    top = {
        "package": native["package"] or native["recipe"],
        "source": native["source"].changed_to(sources),
        "extra": native["extra"],
        "outputs": native["outputs"],
    }
    return native.with_value(output_shape(native, native, native["cache"]).mapping | top)


def output_shape(node: Node, native: Node, stage: Node) -> Node:
    """One output of a recipe.yaml under meta.yaml's keys.

    `stage` is the staging output that it inherits from, whose script counts as its own.
    """
    listed, tests = node["requirements"], node["tests"].items
    own = node["build"] or native["build"]
    # An output that inherits from a staging output takes nothing from the top, not even the build number.
    build = {"number": own.with_value("0")} if node["inherit"] else dict(native["build"].mapping)
    build |= node["build"].mapping
    scripts = [stage["build"]["script"], build.get("script", own["script"])]
    commands = [item for s in scripts for item in (s["content"] or s["file"] if s.mapping else s).items]
    variables = [
        value.with_value(f"{name}={value.text}")
        for script in scripts
        for name, value in script["env"].mapping.items()
    ]
    build |= {
        "script": scripts[1].changed_to(commands),
        "script_env": scripts[1]["env"].changed_to(variables),
        "run_exports": listed["run_exports"],
        "ignore_run_exports": listed["ignore_run_exports"]["by_name"],
        "ignore_run_exports_from": listed["ignore_run_exports"]["from_package"],
        "python_version_independent": own["python"]["version_independent"],
    }
    # rattler-build reads a `python_version` of 3.13 as 3.13.*.
    pythons = [
        version.with_value("python " + re.sub(r"^[\d.]*\d$", r"\g<0>.*", version.text))
        for test in tests
        for version in test["python"]["python_version"].items
    ]
    test = {
        "imports": [name for test in tests for name in test["python"]["imports"].items],
        "commands": [item for test in tests for item in (test["script"]["content"] or test["script"]).items],
        "requires": [r for test in tests for s in ("build", "run") for r in test["requirements"][s].items]
        + pythons,
        "others": tests,
    }
    about = (node["about"] or native["about"]).changed_to(native["about"].mapping | node["about"].mapping)
    shaped = {
        "name": node["package"]["name"],
        "version": node["package"]["version"],
        "build": own.changed_to(build),
        "requirements": _renamed(listed, {"run_constraints": "run_constrained"}),
        "test": node["tests"].changed_to({key: node["tests"].with_value(v) for key, v in test.items() if v}),
        "about": _renamed(about, _ABOUT),
    }
    return node.with_value(shaped)
