"""A stand-in for GitHub Actions that runs this project's build workflow, modelled on GitHub's manual.

Each job runs on a fresh self-hosted runner: in a new clone, with an empty compile cache. Artifacts are
folders, and are handled as the pinned releases of upload-artifact and download-artifact do.
"""

import fnmatch
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from tests.support import ROOT

EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)


def workflow(name):
    return YAML(typ="safe").load(ROOT / ".github/workflows" / name)


class Context(dict):
    """A property that is missing is null."""

    def __getattr__(self, name):
        return wrapped(self.get(name, self.get(name.replace("_", "-"))))


class Items(list):
    def __getitem__(self, index):
        return wrapped(list.__getitem__(self, index)) if index < len(self) else Context()


def wrapped(value):
    return (
        Context(value or {})
        if value is None or isinstance(value, dict)
        else Items(value)
        if isinstance(value, list)
        else value
    )


def evaluated(text, contexts):
    """The value of a text that is one expression, or else the text with its expressions filled in."""
    if not isinstance(text, str):
        return text
    if len(found := list(EXPRESSION.finditer(text))) != 1 or found[0][0] != text.strip():
        return EXPRESSION.sub(lambda one: as_text(evaluated(one[0], contexts)), text)
    code = re.sub(r"'[^']*'|(?<=\w)-(?=\w)", lambda part: "_" if part[0] == "-" else part[0], found[0][1])
    code = re.sub(r"!(?!=)", " not ", code).replace("&&", " and ").replace("||", " or ")
    functions = {
        "fromJSON": lambda text: wrapped(json.loads(text)),
        "toJSON": json.dumps,
        "format": str.format,
        "cancelled": bool,
    }
    return eval(f"({code})", functions | {name: Context(value) for name, value in contexts.items()})


def as_text(value):
    return "" if value == {} else json.dumps(value) if isinstance(value, bool) else str(value)


def is_run(entry, contexts, has_succeeded):
    """A condition without a status function holds only while all before it has succeeded."""
    condition = entry.get("if", True)
    return (has_succeeded or "cancelled()" in str(condition)) and evaluated(condition, contexts)


class Actions:
    def __init__(self, folder, repository):
        self.folder = folder
        self.repository = repository
        self.artifacts = {}
        self.loses = lambda inputs: False  # whether the runner with these inputs vanishes
        self._count = 0

    def run(self, event, base=""):
        """Runs build.yml up to its required check. Gives the result and the outputs of each job."""
        payload = {"pull_request": {"base": {"sha": base}}, "repository": {"default_branch": "main"}}
        self._github = {"event_name": event, "event": payload, "ref": "refs/heads/main"}
        return self._workflow("build.yml", {})

    def _workflow(self, name, inputs):
        defined, ended = workflow(name), {}
        declared = (defined["on"].get("workflow_call") or {}).get("inputs", {})
        assert inputs.keys() <= declared.keys()
        inputs = {key: inputs[key] if key in inputs else own["default"] for key, own in declared.items()}
        for id, job in defined["jobs"].items():
            needs = {need: ended[need] for need in job.get("needs", ())}
            contexts = {"github": self._github, "inputs": inputs, "needs": needs, "secrets": {}}
            if id == "result" or not is_run(
                job, contexts, all(n["result"] == "success" for n in needs.values())
            ):
                ended[id] = {"result": "skipped", "outputs": {}}
                continue
            runs = [self._job(job, contexts | own) for own in self._matrix(job, contexts)]
            ended[id] = next((run for run in runs if run["result"] == "failure"), runs[0])
        return ended

    def _matrix(self, job, contexts):
        matrix = evaluated(job.get("strategy", {}).get("matrix", {"include": [{}]}), contexts)
        ((key, values),) = matrix.items()
        entries = values if key == "include" else [{key: value} for value in evaluated(values, contexts)]
        for index, entry in enumerate(entries):
            yield {"matrix": entry, "strategy": {"job-index": index, "job-total": len(entries)}}

    def _job(self, job, contexts):
        if "uses" in job:
            inputs = {key: evaluated(value, contexts) for key, value in job["with"].items()}
            results = [ended["result"] for ended in self._workflow(Path(job["uses"]).name, inputs).values()]
            return {"result": "failure" if "failure" in results else "success", "outputs": {}}
        self._count += 1
        temporary = self.folder / f"runner-{self._count}" / "temp"
        temporary.mkdir(parents=True)
        contexts |= {"runner": {"environment": "self-hosted", "temp": str(temporary)}, "steps": {}}
        is_sound = not self.loses(contexts["inputs"])
        for step in job["steps"] if is_sound else ():
            if is_run(step, contexts, is_sound):
                is_sound &= self._step(step, contexts, temporary.with_name("work"), temporary)
        outputs = {key: as_text(evaluated(value, contexts)) for key, value in job.get("outputs", {}).items()}
        passes = is_sound or evaluated(job.get("continue-on-error"), contexts)
        return {"result": "success" if passes else "failure", "outputs": outputs}

    def _step(self, step, contexts, work, temporary):
        action = step.get("uses", "")
        inputs = {key: evaluated(value, contexts) for key, value in step.get("with", {}).items()}
        if "checkout" in action:
            subprocess.run(["git", "clone", "-q", self.repository, work], check=True)
        elif "download-artifact" in action:
            names = fnmatch.filter(self.artifacts, inputs.get("pattern") or inputs["name"])
            for name in names:
                shutil.copytree(
                    self.artifacts[name], work / inputs["path"] / (name if "pattern" in inputs else "")
                )
            return bool(names) or "pattern" in inputs
        elif "upload-artifact" in action:
            hidden = None if inputs.get("include-hidden-files") else shutil.ignore_patterns(".*")
            if any(path.is_file() for path in (work / inputs["path"]).rglob("*")):
                stored = self.folder / "artifacts" / f"{self._count}-{inputs['name']}"
                self.artifacts[inputs["name"]] = shutil.copytree(work / inputs["path"], stored, ignore=hidden)
        elif not step["name"].startswith("Install"):
            return self._script(step, contexts, work, temporary)
        return True

    def _script(self, step, contexts, work, temporary):
        assert "sudo" not in step["run"]
        (outputs := temporary / "outputs").write_text("")
        # The product has no setting for the place of the compile cache alone.
        code = (
            "from feedstock_tool.runner.compile_cache import cache; from feedstock_tool.__main__ import main; "
            f"cache._store = lambda: {str(temporary / 'compile-cache')!r}; main()"
        )
        (temporary / "feedstock-tool").write_text(f"#!{sys.executable}\n{code}\n")
        (temporary / "feedstock-tool").chmod(0o755)
        environment = os.environ | {
            "PATH": f"{temporary}:{os.environ['PATH']}",
            "GITHUB_OUTPUT": str(outputs),
            "RUNNER_TEMP": str(temporary),
            **{name: as_text(evaluated(value, contexts)) for name, value in step.get("env", {}).items()},
        }
        status = subprocess.call(["bash", "-e", "-c", step["run"]], cwd=work, env=environment)
        contexts["steps"][step.get("id")] = {
            "outputs": dict(line.split("=", 1) for line in outputs.read_text().splitlines())
        }
        return not status
