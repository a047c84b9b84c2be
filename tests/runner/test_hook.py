"""The shell code that runs before each of a job's scripts."""

import select
import subprocess

from feedstock_tool.runner.hook import HOOK_VARIABLE, write_hook


def test_both_streams_go_to_one_and_neither_is_closed(tmp_path):
    """rattler-build would spin on a closed one, and take a core from the compilers."""
    (tmp_path / "home").mkdir()
    write_hook(tmp_path, {})
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    environment = HOOK_VARIABLE | {"HOME": tmp_path / "home"}
    with subprocess.Popen(["/bin/bash", "-c", "echo ready >&2; read"], env=environment, **pipes) as script:
        assert script.stdout.readline() == b"ready\n"
        assert select.select([script.stderr], [], [], 0)[0] == []
