"""Sets the process up, and runs the command line."""

import atexit
import gc
import os
import signal
import sys


def main() -> None:
    gc.set_threshold(200_000)  # at the default, the collector takes a quarter of a short run
    # As an exception, so that a build's child processes are ended on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    status = 1
    atexit.register(lambda: _leave(status))  # the first to be registered is the last to run
    try:
        from feedstock_tool.cli import cli

        cli(prog_name="feedstock-tool")
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        raise
    except KeyboardInterrupt:  # while importing
        sys.exit(status := 128 + signal.SIGINT)


def _leave(status: int) -> None:
    """Spares taking every module apart, which is a twentieth of a short run."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os._exit(status)


if __name__ == "__main__":
    main()
