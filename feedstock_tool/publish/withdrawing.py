"""Takes packages out of a channel's index, and puts them back. Their files stay."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from rattler import MatchSpec

from feedstock_tool.diagnostics import ToolError, UsageError, did_you_mean
from feedstock_tool.runner.channel.cards import needs_card
from feedstock_tool.runner.channel.index.card_patches import is_guard
from feedstock_tool.runner.channel.index.indexer import Indexer
from feedstock_tool.runner.channel.index.store import Store
from feedstock_tool.runner.channel.index.subdir import Subdir
from feedstock_tool.runner.channel.listing import SECTIONS, Record, stem_of
from feedstock_tool.versions import admits, build_pattern, package_name, version_range


@dataclass(frozen=True)
class Outcome:
    name: str
    status: str  # withdrawn, restored, planned or unchanged
    reason: str


def withdraw(
    store: Store, specs: Sequence[str], reason: str | None, dry_run: bool
) -> tuple[list[Outcome], list[str]]:
    """Withdraws the packages, or restores them if there is no reason. Gives the outcomes, and warnings."""
    indexer = Indexer(store)
    subdirs = indexer.read()
    chosen = {(subdir.name, file): subdir for spec in specs for subdir, file in _matches(spec, subdirs)}
    outcomes = []
    for (platform, file), subdir in sorted(chosen.items()):
        earlier = subdir.reasons().get(file)
        status = "planned" if dry_run else "restored" if reason is None else "withdrawn"
        outcomes.append(
            Outcome(
                f"{platform}/{file}", "unchanged" if earlier == reason else status, reason or earlier or ""
            )
        )

    def change(current: Sequence[Subdir]) -> None:
        for subdir in current:
            for file in (file for platform, file in chosen if platform == subdir.name):
                if reason is None:
                    subdir.restore(file)
                else:
                    subdir.withdraw(file, reason)

    before = set(stranded(subdirs))
    change(subdirs)
    warnings = [warning for name, warning in stranded(subdirs) if (name, warning) not in before]
    warnings += dict.fromkeys(_stand_ins(chosen) if reason else ())
    if not dry_run:
        indexer.update(change)
    return outcomes, [*indexer.notes, *warnings]


def _stand_ins(withdrawn: Mapping[tuple[str, str], Subdir]) -> Iterator[str]:
    """A solver prefers any build of the same version to an earlier one, even a build without kernels."""
    for (platform, file), subdir in withdrawn.items():
        gone = subdir.packages[file]
        for other, record in subdir.records().items() if needs_card(gone) else ():
            if (record["name"], record["version"]) == (gone["name"], gone["version"]) and not needs_card(
                record
            ):
                yield f"{platform}/{other} is for no card, and installers may now take it in their place"


def _matches(spec: str, subdirs: Sequence[Subdir]) -> list[tuple[Subdir, str]]:
    """The packages that a file's name or a match spec names. It is an error if there is none."""
    files = [(subdir, file) for subdir in subdirs for file in subdir.packages if not is_guard(file)]
    if spec.endswith(tuple(SECTIONS)):
        *folders, stem = stem_of(spec).split("/")
        found = [(s, file) for s, file in files if stem_of(file) == stem and folders[-1:] in ([], [s.name])]
    else:
        _check_spec(spec)
        found = [(subdir, file) for subdir, file in files if _meets(subdir.packages[file], spec)]
    if not found:
        names = {subdir.packages[file]["name"] for subdir, file in files}
        is_known = package_name(spec) in names
        help = "" if is_known else did_you_mean(package_name(spec), names)
        raise ToolError(
            f"{subdirs[0].store} has no package that matches `{spec}`, so nothing was changed",
            help=help or "give a match spec such as tern=1.4, or a file's name",
        )
    return found


def _check_spec(spec: str) -> None:
    """A part of a spec that went unheeded would withdraw more than was asked for."""
    rebuilt = f"{package_name(spec)} {version_range(spec)} {build_pattern(spec)}"
    if version_range(spec) is None or "^" in spec or _fields(MatchSpec(spec)) != _fields(MatchSpec(rebuilt)):
        help = 'write NAME, NAME=VERSION or "NAME VERSION BUILD", with `*` for any text, or a file\'s name'
        raise UsageError(f"`{spec}` is not a name with a version and a build string", help=help)


def _fields(spec: MatchSpec) -> str:
    return str(spec).replace(" *", "")


def _meets(record: Record, spec: str) -> bool:
    return (
        record["name"] == package_name(spec)
        and admits(version_range(spec) or "*", record["version"])
        and fnmatchcase(record["build"], build_pattern(spec) or "*")
    )


def stranded(subdirs: Sequence[Subdir]) -> Iterator[tuple[str, str]]:
    """Each listed package with a requirement that only withdrawn packages meet here, and a warning of it."""
    listed = {subdir.name: subdir.records() for subdir in subdirs}
    removed = [r for s in subdirs for file, r in s.packages.items() if file not in listed[s.name]]
    names = {record["name"] for record in removed}
    for platform, records in listed.items():
        beside = [
            r for p, own in listed.items() if platform in (p, "noarch") or p == "noarch" for r in own.values()
        ]
        for file, record in records.items():
            for spec in (spec for spec in record.get("depends", ()) if package_name(spec) in names):
                if any(_meets(r, spec) for r in removed) and not any(_meets(r, spec) for r in beside):
                    name = f"{platform}/{file}"
                    yield name, f"{name} requires {spec}, which the channel no longer offers"
