"""A command that prints nothing is still shown to be running."""

import sys
import threading
from io import StringIO

from feedstock_tool.credentials import Secrets
from feedstock_tool.runner.commands.execution import Commands
from feedstock_tool.runner.failures import Stage


def test_a_silent_command_still_gives_signs_of_life(tmp_path):
    """The command waits for the sign, and would otherwise pass its time limit."""
    waiting = "import os, time\nwhile not os.path.exists('seen'): time.sleep(0.05)"
    commands = Commands(StringIO(), Secrets([]), lambda _: (tmp_path / "seen").touch(), threading.Event(), 60)
    commands.run(Stage.COMPILE, [sys.executable, "-c", waiting], tmp_path, {})
    assert (tmp_path / "seen").exists()
