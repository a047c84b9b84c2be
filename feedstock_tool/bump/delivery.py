"""Where a group's changes go: into the working tree, onto a branch, or into a pull request."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from feedstock_tool.bump.outcome import Outcome, Status
from feedstock_tool.diagnostics import Location, ToolError, UsageError
from feedstock_tool.files import write_files


@contextmanager
def failing(outcome: Outcome) -> Iterator[None]:
    """One group's fault does not stop the others."""
    try:
        yield
    except UsageError:
        raise
    except ToolError as error:
        outcome.fail(error)
    except OSError as error:
        outcome.fail(ToolError(f"{error.strerror}: {error.filename}" if error.filename else str(error)))


def deliver(outcomes: Sequence[Outcome], way: Callable[[Outcome], None]) -> None:
    for outcome in (outcome for outcome in outcomes if outcome.status is Status.OUTDATED):
        with failing(outcome):
            outcome.status = Status.BUMPED
            way(outcome)


def write(outcome: Outcome) -> None:
    """All of a group's files, or none."""
    for path, old, _ in outcome.changes:
        if path.read_bytes() != old:
            raise ToolError("the file changed while it was being bumped", Location(path), "run bump again")
    written = []
    try:
        for path, old, new in outcome.changes:
            target = path.resolve()
            written.append((target, old))
            write_files(target.parent, {target.name: new})
    except BaseException:
        for target, old in written:
            if target.read_bytes() != old:
                write_files(target.parent, {target.name: old})
        raise
