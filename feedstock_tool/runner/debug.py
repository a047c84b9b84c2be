"""Opens a shell, or runs a command, where a job failed."""

import os
import shlex
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from feedstock_tool.diagnostics import UsageError, did_you_mean, shown
from feedstock_tool.runner.cleaning import cache_in_use
from feedstock_tool.runner.hook import LAST_ENVIRONMENT
from feedstock_tool.runner.workspace import KeptJob, kept_jobs

_OF_THE_TERMINAL = ("TERM", "COLORTERM", "LANG", "USER", "EDITOR", "PAGER")
# Where a script was killed, its environment is known only as it was before the activation.
_ACTIVATE = """\
if [ -n "${_feedstock_tool_activate:-}" ]; then
  for _file in build_env_setup.sh build_env.sh conda_test_env_vars.sh; do
    if [ -f "$_file" ]; then source "./$_file" &>/dev/null; fi
  done
fi
unset BASH_ENV
"""


def find_kept(job_id: str, channel: Path) -> KeptJob:
    everything = kept_jobs()
    here = {kept.job: kept for kept in everything if kept.channel == channel.resolve()}
    if job_id in here:
        return here[job_id]
    if elsewhere := next((kept for kept in everything if kept.job == job_id), None):
        help = f"it failed in another channel; add -o {shlex.quote(shown(elsewhere.channel))}"
    elif here:
        help = did_you_mean(job_id, here, f"the failed jobs are: {', '.join(here)}")
    else:
        help = "a job is kept if it fails after its build script has started, until it is built or cleaned"
    raise UsageError(f"nothing is kept of a job `{job_id}` in {shown(channel)}", help=help)


def enter(kept: KeptJob, command: Sequence[str], capture: bool) -> subprocess.CompletedProcess[str]:
    """Runs the command, or else an interactive bash, in the folder and environment of the last script."""
    setup = f"source {shlex.quote(str(kept.scratch / LAST_ENVIRONMENT))}\n{_ACTIVATE}"
    prompt = "export PS1=" + shlex.quote(rf"({kept.job}) \W\$ ")
    script = f'{{\n{setup}}} >&2\n{"" if command else prompt}\nexec "$@"'
    arguments = ["bash", "-c", script, "debug", *(command or ["bash", "--norc"])]
    environment = {name: os.environ[name] for name in ("PATH", *_OF_THE_TERMINAL) if name in os.environ}
    # Ctrl-C is meant for what runs in the shell. A handler, unlike `SIG_IGN`, is not inherited.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with cache_in_use(), kept.in_use():
            return subprocess.run(
                arguments, env=environment, capture_output=capture, text=True, errors="replace"
            )
    finally:
        signal.signal(signal.SIGINT, before)
