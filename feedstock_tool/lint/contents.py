"""The parts of a recipe that go into a package. A change to any of them needs a new build number."""

from feedstock_tool.lint.scripts.settings import build_scripts, code_lines
from feedstock_tool.recipe.model import Job, Output
from feedstock_tool.yaml_nodes import Node


def contents_of(output: Output, job: Job) -> dict[str, object]:
    """Published packages hold a digest of this, so another result needs a new format in `stamp.py`."""
    sections = ("build", "host", "run", "run_constrained", "run_exports")
    scripts = [script.text for script in build_scripts(output, job)]
    used = [name for name in job.folder.names if any(name in text for text in scripts) and name != "build.sh"]
    return {
        "requirements": [sorted(r.text for r in output.required(section)) for section in sections],
        "source": [
            _plain(source.with_value({k: v for k, v in source.mapping.items() if k != "url"}))
            for source in job.sources
        ],
        "patches": [job.folder.text(name) for source in job.sources for name in source["patches"].texts],
        "build script": [line.strip() for text in scripts for _, line in code_lines(text) if line.strip()],
        "files": {name: job.folder.text(name) for name in used},
        "build section": _plain(output.node["build"]),
    }


def _plain(node: Node) -> object:
    if isinstance(node.value, dict):
        return {
            key: _plain(value)
            for key, value in node.value.items()
            if key not in ("skip", "script", "number", "string")
        }
    return [_plain(item) for item in node.value] if isinstance(node.value, list) else node.value
