"""`bump --rebuild`: raises the build numbers of a group, and asks nothing of upstream."""

from collections.abc import Mapping

from feedstock_tool.bump import rewrite
from feedstock_tool.bump.outcome import Member, Outcome, Status
from feedstock_tool.bump.subject import Subject
from feedstock_tool.recipe import build_number


def rebuild(outcome: Outcome, members: Mapping[Subject, Member], reason: str) -> None:
    for subject, member in members.items():
        text = build_number.raised(subject.sweep, subject.text)
        rewrite.check_build_number(subject, subject.text, text)
        member.changes = rewrite.changes_of(rewrite.edited(subject.feedstock, text))
        member.build_number = min(output.build_number for output in subject.outputs) + 1
        member.notes += (
            f"line {n} sets a build number that no variant has" for n in subject.unreached_numbers
        )
    outcome.status, outcome.rebuild_reason = Status.OUTDATED, reason
