"""What several test modules share."""

import itertools
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from feedstock_tool.cli import cli
from feedstock_tool.recipe.discovery import find_feedstocks
from feedstock_tool.recipe.reader import ReadOptions, read_recipe

COMMANDS = {name: cli.get_command(None, name) for name in cli.list_commands(None)}
ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
FEEDSTOCKS = sorted(path for path in (ROOT / "feedstocks").iterdir() if path.is_dir())

SPEC = """\
{{ lib, config, stdenv, python, pythonOlder, buildPythonPackage, fetchPypi, fetchFromGitHub, fetchurl, fetchzip,
  cudaPackages, setuptools, numpy, torch, cmake, ffmpeg, zlib, other, pytestCheckHook, {arguments} }}:
buildPythonPackage (rec {{
  pname = "tern";
  version = "1.4.0";
  pyproject = true; separateDebugInfo = true;
  src = fetchFromGitHub {{ owner = "birds"; repo = pname; tag = "v${{version}}"; hash = lib.fakeHash; }};
  meta = {{ license = lib.licenses.mit; {meta} }};
{body}
}} // {{ {override} }})
"""


def spec_text(body="", meta="", override="", arguments=""):
    """A spec of compiled code, whose `body` begins on line 9."""
    return SPEC.format(
        body=textwrap.dedent(body).strip("\n"), meta=meta, override=override, arguments=arguments
    )


def write(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
        )


def commit(folder, files):
    write(folder, files)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q", "-b", "main"], ["add", "."], [*identity, "commit", "-qm", "Change"]):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)


def read(path, **options):
    (feedstock,) = find_feedstocks([Path(path)])
    return read_recipe(feedstock, ReadOptions(**options))


def jobs_of(path, **options):
    return read(path, **options).checked().jobs


def texts(job, section):
    return [requirement.text for requirement in job.outputs[0].required(section)]


def script_env(job):
    return dict(entry.split("=", 1) for entry in job.document["build"]["script_env"].texts)


_RECORDER = """\
import json, os, sys
with open(os.environ["RECORD"], "a") as record:
    print(json.dumps({"arguments": sys.argv[1:], "environment": dict(os.environ), "cwd": os.getcwd()}), file=record)
"""


def run_build_script(job, scratch, files=None, **variables):
    """Runs build.sh as conda-build would, in a stand-in source tree. Gives the process, and each call of Python."""
    work = scratch / "work"
    work.mkdir(parents=True, exist_ok=True)
    write(work, files or {})
    write(scratch, {"prefix/bin/python": f"#!{sys.executable}\n{_RECORDER}", "record": ""})
    (scratch / "prefix/bin/python").chmod(0o755)
    environment = {
        **job.values,
        **script_env(job),
        "PATH": f"{scratch / 'build/bin'}:{os.environ['PATH']}",
        "PYTHON": scratch / "prefix/bin/python",
        "PREFIX": scratch / "prefix",
        "SP_DIR": scratch / "prefix/site-packages",
        "BUILD_PREFIX": scratch / "build",
        "SRC_DIR": work,
        "RECIPE_DIR": job.feedstock.recipe_folder.absolute(),
        "TMPDIR": scratch,
        "RECORD": scratch / "record",
        "PKG_VERSION": job.outputs[0].version,
        "PY_VER": job.python or "3.12",
        "CPU_COUNT": "3",
        "CFLAGS": "-fPIC -fno-plt -O2",
        "CXXFLAGS": "-fPIC -fno-plt -O2",
        "LDFLAGS": "-Wl,-z,relro -Wl,-z,now",
        "target_platform": job.platform,
        **variables,
    }
    script = job.feedstock.recipe_folder.absolute() / "build.sh"
    process = subprocess.run(["bash", script], cwd=work, env=environment, capture_output=True, text=True)
    return process, [json.loads(line) for line in (scratch / "record").read_text().splitlines()]


def pure_spec(
    body="",
    name="tern",
    arguments="",
    src='fetchPypi { inherit pname version; sha256 = "%s"; }' % ("1" * 64),
    backend="setuptools",
):
    """A spec with no sign of compiled code."""
    return f"""{{ lib, stdenv, pythonOlder, pythonAtLeast, buildPythonPackage, fetchPypi, fetchFromGitHub, fetchzip,
        fetchpatch, {backend}, numpy, pkgs, {arguments} }}:
      buildPythonPackage (rec {{
        pname = "{name}"; version = "1.4.0"; pyproject = true; src = {src};
        build-system = [ {backend} ];
        meta.license = lib.licenses.mit;
        {textwrap.dedent(body)}
      }})"""


def write_channel(folder, packages):
    """A channel that lists packages, each given as `NAME` or `NAME VERSION; DEPENDENCY; …`. Gives its address."""
    records = {}
    for head, *depends in (text.split("; ") for text in packages):
        name, version = [*head.split(), "1"][:2]
        record = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": depends}
        records[f"{name}-{version}-0.conda"] = record
    write(
        folder,
        {"noarch/repodata.json": json.dumps({"packages.conda": records}), "linux-64/repodata.json": "{}"},
    )
    return Path(folder).absolute().as_uri()


def killed_at(step, action, watched):
    """Runs an action in a process that dies before one of its renames or removals in a folder. False if it had fewer."""
    if not (child := os.fork()):
        steps = itertools.count()

        def dying(function):
            def call(path, *arguments, **options):
                is_counted = Path(path).absolute().is_relative_to(watched)
                return (
                    os._exit(9)
                    if is_counted and next(steps) == step
                    else function(path, *arguments, **options)
                )

            return call

        os.replace, os.rename, os.unlink = map(dying, (os.replace, os.rename, os.unlink))
        try:
            action()
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
