import tempfile
from pathlib import Path

import pytest

from tests.runner.slurm.cluster import running


@pytest.fixture(scope="session")
def daemons():
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Path(folder)) as cluster,
    ):  # a socket needs a short path
        yield cluster


@pytest.fixture
def slurm(daemons, monkeypatch):
    for name, value in daemons.variables.items():
        monkeypatch.setenv(name, value)
    yield daemons
    daemons.empty()
