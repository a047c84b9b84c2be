import pytest

from feedstock_tool.runner.compile_cache import cache
from feedstock_tool.settings import Settings
from tests.runner.toolchain import USUAL, Job
from tests.support import write_channel


@pytest.fixture
def arguments(here, rattler_build, conda_build):
    return ["build", "--channel", write_channel(here / "empty", []), "--output-format", "json"]


@pytest.fixture
def build(tool, arguments):
    def run(*more):
        return {job["feedstock"]: job for job in tool(*arguments, *more).json}

    return run


@pytest.fixture
def store(tmp_path, monkeypatch):
    """The folder of an empty compile cache."""
    monkeypatch.setattr(cache, "_store", lambda: tmp_path / "compiled")
    return tmp_path / "compiled"


@pytest.fixture
def job(store, tmp_path_factory):
    def run(
        script, files=None, toolchain=USUAL, check=True, cached=True, rehearses=False, compilers=0, **settings
    ):
        settings = Settings(store.parent, **settings) if cached else None
        made = Job(tmp_path_factory.mktemp("job"), toolchain, files or {}, settings, rehearses, compilers)
        return made.shell(script, check)

    return run
