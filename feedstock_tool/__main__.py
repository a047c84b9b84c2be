"""Sets the process up, and runs the command line."""

import gc
import signal
import sys


def main() -> None:
    gc.set_threshold(200_000)  # at the default, the collector takes a quarter of a short run
    # As an exception, so that a build's child processes are ended on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        from feedstock_tool.cli import cli

        cli(prog_name="feedstock-tool")
    except KeyboardInterrupt:  # while importing
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()  # spares the collection at exit


if __name__ == "__main__":
    main()
