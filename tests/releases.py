"""The code of the earlier releases, taken from git."""

import io
import os
import subprocess
import sys
import tarfile

import pytest

from tests.support import ROOT

FIRST, SECOND = "2e2a430", "899194a"


def unpacked_release(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this clone lacks the history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def run_release(folder, *arguments):
    """Runs the command line of the code in a folder, and gives its output."""
    command = [sys.executable, "-P", "-m", "feedstock_tool", *arguments]
    process = subprocess.run(command, env=os.environ | {"PYTHONPATH": folder}, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout
