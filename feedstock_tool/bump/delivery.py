"""Where a group's changes go: into the working tree, onto a branch, or into a pull request."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from feedstock_tool.bump.outcome import Member, Outcome, Status, content_of
from feedstock_tool.diagnostics import Location, ToolError, UsageError
from feedstock_tool.recipe.editing.saving import save


@contextmanager
def failing(outcome: Outcome) -> Iterator[None]:
    """Records an error as this group's failure, so that the other groups go on."""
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
    """Writes all of a group's files, or none.

    Feedstocks that require a partner go first, so that a killed run leaves the next one no stale pin.
    """
    for path, old, _ in outcome.changes:
        if content_of(path) != old:
            raise ToolError("the file changed while it was being bumped", Location(path), "run bump again")
    begun = []
    try:
        for member in sorted((m for m in outcome.members if m.changes), key=lambda m: not m.requires_partner):
            begun.append(member)
            _save(member, {change.path: change.new for change in member.changes})
    except BaseException:
        for member in begun:
            changed = (c for c in member.changes if content_of(c.path) != c.old)
            if old_contents := {change.path: change.old for change in changed}:
                _save(member, old_contents)
        raise


def _save(member: Member, contents: Mapping[Path, bytes | None]) -> None:
    feedstock = member.feedstock
    save(feedstock.root, {feedstock.name_of(path): content for path, content in contents.items()})
