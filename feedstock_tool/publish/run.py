"""A run of `publish`: compares a local channel with the target, and sends what that lacks."""

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.publish.outdated import with_outdated_marked
from feedstock_tool.publish.selection import Package, packages_of, supplied_packages
from feedstock_tool.publish.stock import Stock
from feedstock_tool.publish.targets import Target, target_for
from feedstock_tool.runner.channel.index.card_patches import missing_bounds
from feedstock_tool.runner.channel.listing import Record
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.runner.published.channel import PublishedChannel
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.cache import cache_folder

_MAX_S3_BYTES = 5 * 1024**3  # for one request, which is the only kind that every server makes conditional
_PAUSES = (1, 2, 4, 8, 15, 30)  # seconds between the looks for what a server has taken and does not show yet


class Status(StrEnum):
    PLANNED = "planned"
    PUBLISHED = "published"
    PRESENT = "present"  # the target has it already
    LEFT_OUT = "left out"
    REFUSED = "refused"
    NOT_SENT = "not sent"  # because another was refused
    MISSING = "missing"  # it was sent, and the target does not have it


@dataclass(frozen=True)
class Outcome:
    name: str
    sha256: str
    status: Status
    reason: str = ""
    commit: str = ""  # of the working tree that it was built from


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    is_public: bool = False
    allows_source: bool = False


@dataclass(frozen=True)
class Report:
    outcomes: list[Outcome]
    delivered: list[str] = field(default_factory=list)  # the names of the jobs' packages that the target has
    offered: list[Record] = field(default_factory=list)  # all that the target lists now
    notes: list[str] = field(default_factory=list)


def publish(
    local: LocalChannel,
    channel: PublishedChannel,
    settings: Settings,
    options: Options,
    on_package: Callable[[str], None],
) -> Report:
    """Nothing is sent while any package is refused."""
    with tempfile.TemporaryDirectory(dir=cache_folder("downloads")) as name:
        scratch = Path(name)
        target = target_for(channel, settings.channels, options.is_public, scratch)
        built = packages_of(local, options.allows_source)
        if not options.allows_source:
            built = with_outdated_marked(built, settings, local.folder)
        stock = Stock(
            channel, {package.path.parent.name for package in built}, scratch, settings.toolkits.cards
        )
        packages = [*supplied_packages(local, stock.records.values(), scratch), *built]
        outcomes = {p.name: _outcome(p, *_status(p, stock, target)) for p in packages}
        new = [package for package in packages if outcomes[package.name].status is Status.PLANNED]
        if any(outcome.status is Status.REFUSED for outcome in outcomes.values()):
            held = {p.name: _outcome(p, Status.NOT_SENT) for p in new}
            return Report(list((outcomes | held).values()))
        if options.dry_run:
            return Report(list(outcomes.values()))
        for package in new:
            on_package(package.name)
            try:
                target.put(package.path, package.name)
            except ToolError:
                if stock.fetched_hash(package.name) is None:  # else another run was faster
                    raise
        on_package("the index")
        stock.update_index()
        outcomes |= {outcome.name: outcome for outcome in _found(new, stock)}
        there = (Status.PUBLISHED, Status.PRESENT)
        delivered = {p.name: p.record for p in built if outcomes[p.name].status in there}
        offered = [r for name, r in (delivered | stock.records).items() if name not in stock.withdrawn]
        names = [record["name"] for record in delivered.values()]
        return Report(list(outcomes.values()), names, offered, stock.notes([p.name for p in new]))


def _found(sent: Sequence[Package], stock: Stock) -> list[Outcome]:
    """Looks for each package that was sent. Another run may have taken its name in the meantime."""
    for pause in () if stock.channel.store else _PAUSES:
        if all(stock.hash_of(package.name) for package in sent):
            break
        time.sleep(pause)
        stock.update_index()
    outcomes = []
    for package in sent:
        status, reason = _against_stored(package, stock) or (
            Status.MISSING,
            "the target took it, and does not have it. Run `publish` again",
        )
        status = Status.PUBLISHED if status is Status.PRESENT else status
        outcomes.append(_outcome(package, status, reason))
    return outcomes


def _outcome(package: Package, status: Status, reason: str = "") -> Outcome:
    return Outcome(package.name, package.sha256, status, reason, package.stamp.commit)


def _status(package: Package, stock: Stock, target: Target) -> tuple[Status, str]:
    stored = _against_stored(package, stock)
    if stored and stored[0] is not Status.REFUSED:
        return stored
    if package.objection:
        return Status.LEFT_OUT, package.objection
    if stored:
        return stored
    for name, outdated in package.built_with.items():
        if name in stock.withdrawn:
            return Status.LEFT_OUT, f"it was built against {name}, which the target has withdrawn"
        if outdated and stock.hash_of(name) != outdated:
            return Status.LEFT_OUT, f"it was built against an earlier build of {name}. Run `build` again"
    if not stock.channel.store and missing_bounds(package.record):
        return Status.LEFT_OUT, (
            "its recipe does not constrain __cuda_arch and require __cuda, and a server's index cannot be "
            "patched. Add those, or render its spec or project again, and build again"
        )
    if stock.channel.bucket and package.path.stat().st_size > _MAX_S3_BYTES:
        return Status.REFUSED, "it is larger than the limit of 5 GiB for S3; split it into several outputs"
    refusal = stock.elsewhere.get(package.path.parent.name) or target.refusal_of(package.record)
    return (Status.REFUSED, refusal) if refusal else (Status.PLANNED, "")


def _against_stored(package: Package, stock: Stock) -> tuple[Status, str] | None:
    """What becomes of a package whose name the target has, or None if the name is free."""
    remedy = "Raise the build number, and build again"
    stored = stock.hash_of(package.name)
    if (reason := stock.withdrawn.get(package.name)) is not None:
        withdrawn = f"it has been withdrawn from the target: {reason}"
        is_same = stored == package.sha256
        return (Status.LEFT_OUT, withdrawn) if is_same else (Status.REFUSED, f"{withdrawn}. {remedy}")
    if stored is None:
        twin = stock.twin_of(package.name)
        message = f"{twin} is published, and installers take the two for one package. {remedy}"
        return (Status.REFUSED, message) if twin else None
    if stored == package.sha256:
        return Status.PRESENT, ""
    ours, theirs = package.stamp, stock.channel.stamp(package.name, stored)
    if package.has_siblings and ours.job and theirs.job not in ("", ours.job):
        return Status.PRESENT, f"{theirs.job} made this output too, and its file stays"
    if ours.contents and (ours.contents, ours.sources) == (theirs.contents, theirs.sources):
        step = "To replace it, raise the build number; to keep it, run `build` with the setting `publish-to`"
        return Status.REFUSED, f"another build of the same recipe is published under this name. {step}"
    return Status.REFUSED, f"other bytes are published under this name. {remedy}"
