"""The outcomes as text, as JSON, and as the text of a pull request."""

import difflib
import re
from collections.abc import Iterator, Sequence

from feedstock_tool.bump.choice import UNPARSED
from feedstock_tool.bump.outcome import Change, Member, Outcome, Status
from feedstock_tool.bump.steps import step_between
from feedstock_tool.derive.table import aligned
from feedstock_tool.diagnostics import printable, shown

_LISTED = 8  # the releases passed over that are named for one reason
_MAX_LINE = 400
_MAX_NOTES = 12_000  # characters for each feedstock; GitHub takes 65,536 for a whole text


def plain(text: str) -> str:
    """Upstream's text as one short, printable line, so that it cannot move the terminal's cursor."""
    return printable(text[:_MAX_LINE])


def _passed_over(member: Member) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for version, reason in sorted(member.passed_over.items(), key=lambda item: item[1] == UNPARSED):
        by_reason.setdefault(reason, []).append(version[:40])
    lines = []
    for reason, versions in by_reason.items():
        more = f" and {len(versions) - _LISTED} more" if len(versions) > _LISTED else ""
        lines.append(plain(f"{', '.join(versions[:_LISTED])}{more}: {reason}"))
    return lines


def _followed(member: Member) -> list[str]:
    return [plain(f"{edit}, because {evidence}") for edit, evidence in member.followed]


def _step(member: Member) -> str | None:
    return step_between(member.version, member.new_version) if member.new_version else None


def diff_of(changes: Sequence[Change]) -> str:
    lines: list[str] = []
    for path, old, new in changes:
        before, after = (
            (side or b"").decode(errors="replace").splitlines(keepends=True) for side in (old, new)
        )
        names = (
            "/dev/null" if side is None else f"{top}/{shown(path)}" for top, side in (("a", old), ("b", new))
        )
        lines += difflib.unified_diff(before, after, next(names), next(names), n=1)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def as_text(outcomes: Sequence[Outcome], with_diff: bool) -> Iterator[str]:
    rows = [_row(outcome, member) for outcome in outcomes for member in outcome.members]
    yield from aligned([["feedstock", "version", "new", "status"], *rows])
    for outcome in outcomes:
        for member in outcome.members:
            lines = [f"passed over {line}" for line in _passed_over(member)]
            lines += (f"edited: {line}" for line in _followed(member))
            lines += (f"check: {plain(note)}" for note in member.notes)
            if member is outcome.members[0]:
                lines += filter(None, map(plain, (outcome.remark, outcome.pull_request)))
            if lines:
                yield from ("", plain(member.feedstock.name), *(f"  {line}" for line in lines))
        if outcome.error:
            names = ", ".join(member.feedstock.name for member in outcome.members)
            yield from ("", outcome.error.describe(f"error[{plain(names)}]"))
    if held := [m for outcome in outcomes for m in outcome.members if m.held_back]:
        yield from ("", "held back:")
        yield from (plain(f"  {m.feedstock.name} from {': '.join(m.held_back or ())}") for m in held)
    if with_diff:
        for changed in (member for outcome in outcomes for member in outcome.members if member.changes):
            yield from ("", diff_of(changed.changes).removesuffix("\n"))


def _row(outcome: Outcome, member: Member) -> list[str]:
    new = member.new_version or "-"
    if member.build_number is not None and member.changes:
        new = f"build {member.build_number}"
    cells = (member.feedstock.name, member.version, new, _status(outcome, member))
    return list(map(plain, cells))


def _status(outcome: Outcome, member: Member) -> Status:
    """One feedstock's status: its group's, unless it was at the new version already."""
    is_there = outcome.status in (Status.OUTDATED, Status.BUMPED) and not member.changes
    return Status.CURRENT if is_there else outcome.status


def as_json(outcomes: Sequence[Outcome]) -> list[dict[str, object]]:
    return [
        {
            "feedstock": member.feedstock.name,
            "path": shown(member.feedstock.root),
            "status": _status(outcome, member),
            "version": member.version or None,
            "new_version": member.new_version or None,
            "step": _step(member),
            "build_number": member.build_number,
            "group": [other.feedstock.name for other in outcome.members],
            "link": member.link or None,
            "passed_over": [{"version": v, "reason": reason} for v, reason in member.passed_over.items()],
            "held_back": member.held_back and member.held_back._asdict(),
            "edits": [followed._asdict() for followed in member.followed],
            "notes": member.notes,
            "diff": diff_of(member.changes),
            "remark": outcome.remark or None,
            "branch": outcome.branch or None,
            "pull_request": outcome.pull_request or None,
            "error": outcome.error.as_json() if outcome.error else None,
        }
        for outcome in outcomes
        for member in outcome.members
    ]


def pull_request_text(outcome: Outcome) -> str:
    """The body of a pull request.

    Text from upstream or a recipe goes in code blocks, where it cannot link to or close anything.
    """
    parts = []
    for member in (member for member in outcome.members if member.changes):
        name, old, new = (
            re.sub(r"[^\w.+!-]", "-", t) for t in (member.feedstock.name, member.version, member.new_version)
        )
        link = f" ([release](<{member.link}>))" if member.link else ""
        if outcome.rebuild_reason is None:
            parts.append(f"### `{name}` from `{old}` to `{new}`{link}\n\nThis is a {_step(member)} step.")
        else:
            parts.append(f"### `{name}` `{old}`, build {member.build_number}")
        for heading, lines in (
            ("Reason:", list(map(plain, (outcome.rebuild_reason or "").splitlines()))),
            ("Edited, to follow upstream:", _followed(member)),
            ("To check:", list(map(plain, member.notes))),
            ("Passed over:", _passed_over(member)),
        ):
            if text := "\n".join(lines)[: _MAX_NOTES // len(outcome.members)]:
                fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
                parts.append(f"{heading}\n\n{fence}text\n{text}\n{fence}")
    parts.append(
        "Opened by `feedstock-tool bump`. Push to this branch, and the bot leaves it alone. "
        "Close this, and it does not propose the same again."
    )
    return "\n\n".join(parts) + "\n"
