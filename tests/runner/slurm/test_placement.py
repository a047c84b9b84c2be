"""The setting `slurm`, and what is refused before Slurm hears of anything."""

import pytest

from feedstock_tool.placement import placement_for
from feedstock_tool.runner.slurm.commands import request_for
from feedstock_tool.settings import load_settings
from tests.runner.support import feedstock
from tests.support import write

SETTINGS = """
[slurm."flash*".linux-aarch64]
cores = 72

[slurm."flash*"]
memory = "0.5TB"
cores = 64

[slurm]
partition = "cpu"
account = "ml"
time = "1d12h"
options = ["--qos=long"]

[slurm.linux-aarch64]
partition = "grace"
cores = 16

[slurm.linux-aarch64.cards."9.0"]
partition = "gh200"
"""


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (("cupy", "linux-64"), "--exclusive --partition=cpu --account=ml --time=2160 --mem=0"),
        (("cupy", "linux-aarch64"), "--partition=grace --account=ml --time=2160 --cpus-per-task=16"),
        (
            ("flash-attn", "linux-64"),
            "--partition=cpu --account=ml --time=2160 --cpus-per-task=64 --mem=524288M",
        ),
        (
            ("flash-attn", "linux-aarch64", "9.0"),
            "--partition=gh200 --account=ml --time=2160 --cpus-per-task=72 --mem=524288M --gres=gpu:1",
        ),
    ],
)
def test_the_narrowest_table_decides_wherever_it_stands(here, job, expected):
    write(here, {"feedstock-tool.toml": SETTINGS})
    request = request_for(placement_for(load_settings(here).slurm, *job))
    assert " ".join(request) == f"{expected} --requeue --qos=long"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[slurm]\npartiton = "a"', "did you mean `partition`"),
        ("[slurm]\ntime = 60", "is no length of time"),
        ("[slurm]\nmemory = 64", "with its unit"),
        ('[slurm]\ncores = "8"', "must be a number"),
        ('[slurm]\noptions = ["-q", "long"]', "long options"),
        ('[slurm]\noptions = ["--array=1-4"]', "cannot hold --array"),
        ('[slurm.linux-arm64]\npartition = "a"', "is no platform"),
        ('[slurm.cards.9.0]\npartition = "a"', "is no capability"),
        ('[slurm.linux-64.cupy]\npartition = "a"', "cannot have the table"),
        ("shards = 0", "from 1 to 256"),
        ('shards = { a = "8" }', "from 1 to 256"),
    ],
)
def test_settings_that_are_refused(tool, here, text, message):
    write(here, {"feedstock-tool.toml": text})
    outcome = tool("matrix")
    assert outcome.status == 2
    assert message in outcome.err


def test_without_sbatch_nothing_is_begun(tool, here, monkeypatch):
    feedstock("a")
    monkeypatch.setattr("shutil.which", lambda name, **_: None)
    outcome = tool("build", "--on", "slurm")
    assert outcome.status == 1
    assert "needs `sbatch`" in outcome.err
    assert not (here / "output").exists()


@pytest.mark.parametrize("option", [["--rehearse"], ["--fix"], ["--shard", "1/2"], ["--jobs", "2"]])
def test_options_that_a_cluster_cannot_follow(tool, option):
    feedstock("a")
    assert tool("build", "--on", "slurm", *option).status == 2
