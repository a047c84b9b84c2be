"""Which files of a local channel are fit to be published."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE, cards_for
from feedstock_tool.files import write_files
from feedstock_tool.runner.channel.cards import KNOWN_CARD_PACKAGE, floor_package
from feedstock_tool.runner.channel.gathering import checked_hashes
from feedstock_tool.runner.channel.index.card_patches import is_guard
from feedstock_tool.runner.channel.listing import Record
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.runner.channel.package_files import index_of
from feedstock_tool.runner.channel.records import JobRecord
from feedstock_tool.runner.context import FAILED_ON_GPU
from feedstock_tool.runner.published.stamp import UNCOMMITTED, Stamp
from feedstock_tool.upstream.channels import complete


@dataclass(frozen=True)
class Package:
    path: Path
    sha256: str
    record: Record  # what the package says of itself, without any patch
    stamp: Stamp = field(default_factory=Stamp)
    has_siblings: bool = False  # its job made several outputs, so another job may have made this one too
    objection: str = ""  # why it must not be published
    # The packages that it was built against, at any depth. One whose job has been built again since, or
    # has given way to a published build, has its hash then.
    built_with: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return _name_of(self.path)


def _name_of(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"


def packages_of(channel: LocalChannel, allows_source: bool) -> list[Package]:
    """The packages of a local channel, without those that the tool itself has put beside them."""
    records, withdrawn = channel.job_records(), channel.withdrawn()
    makers: dict[str, dict[str, JobRecord]] = {}
    for id, record in records.items():
        for name in record.packages:
            makers.setdefault(name, {})[id] = record
    hashes = {
        path: sha256
        for path, sha256 in checked_hashes(channel).items()
        if _name_of(path) in makers or not _is_generated(path.name)
    }

    async def read_stamps() -> dict[str, Stamp]:
        return {_name_of(path): await Stamp.in_file(path) for path in hashes}

    own_records = {path: _record_of(path) for path in hashes}
    stamps = complete(read_stamps())
    unreleased = {
        name: why for name, stamp in stamps.items() if not allows_source and (why := _unreleased(stamp))
    }
    from_source = {id: why for name, why in unreleased.items() for id in makers.get(name, ())}
    found = []
    for path, sha256 in hashes.items():
        name = _name_of(path)
        own = makers.get(name, {})
        built_with = _built_with(own, records)
        objections = [f"it has been withdrawn here: {withdrawn[name]}"] if name in withdrawn else []
        if target := stamps[name].narrowed_to:
            objections.append(f"it was compiled for {target} alone. Run `build` again without --capabilities")
        objections += (
            f"it was built against {n}, which is withdrawn here" for n in built_with if n in withdrawn
        )
        objection = next(iter([*objections, *_objections(own, records, from_source)]), "")
        has_siblings = any(len(record.packages) > 1 for record in own.values())
        found.append(
            Package(path, sha256, own_records[path], stamps[name], has_siblings, objection, built_with)
        )
    return found


def _unreleased(stamp: Stamp) -> str:
    """What a package was built from, and what to do about it, if others cannot get that source."""
    if stamp.sources:
        return "what --source gave. Build it from the recipe's source"
    return (
        "uncommitted changes. Commit them and run `build` again" if stamp.commit.endswith(UNCOMMITTED) else ""
    )


def _is_generated(file_name: str) -> bool:
    return is_guard(file_name) or file_name.rsplit("-", 2)[0] in (CAPABILITY_PACKAGE, KNOWN_CARD_PACKAGE)


def _record_of(path: Path) -> Record:
    index = index_of(path)
    return {
        "name": index.name.normalized,
        "version": str(index.version),
        "build_number": index.build_number,
        "depends": index.depends,
        "constrains": index.constrains,
    }


def _objections(
    makers: Mapping[str, JobRecord], records: Mapping[str, JobRecord], from_source: Mapping[str, str]
) -> Iterator[str]:
    """What speaks against a package, given the jobs that made it."""
    if not makers:
        yield "it is not the current package of any job that `build` has verified here"
    for id, record in makers.items():
        if FAILED_ON_GPU in record.warnings:
            yield FAILED_ON_GPU
        if record.later_build:
            yield f"a later build of {id} {record.later_build}. Mend the recipe, and run `build` again"
        if culprit := next((other for other in _ancestry(id, records) if other in from_source), None):
            subject = "it was" if culprit == id else f"it was built against {culprit}, which was"
            yield f"{subject} built from {from_source[culprit]}, or give --allow-source"


def _built_with(makers: Iterable[str], records: Mapping[str, JobRecord]) -> dict[str, str | None]:
    current = {pair for record in records.values() for pair in record.packages.items()}
    found: dict[str, str | None] = {}
    for record in (records[id] for maker in makers for id in _ancestry(maker, records) if id in records):
        pairs = [pair for packages in record.built_with.values() for pair in packages.items()]
        found = dict.fromkeys([*record.built_with_copies, *dict(pairs)]) | found
        found |= dict(pair for pair in pairs if pair not in current)
    return found


def _ancestry(job_id: str, records: Mapping[str, JobRecord]) -> list[str]:
    """A job, and all the local jobs that it was compiled against."""
    ids = [job_id]
    for id in ids:  # a list that grows
        ids += (other for other in (records[id].built_with if id in records else ()) if other not in ids)
    return ids


def supplied_packages(channel: LocalChannel, published: Iterable[Record], scratch: Path) -> list[Package]:
    """Where `build` had to supply `cuda-arch`, the versions of it that the target lacks."""
    made = {name for record in channel.job_records().values() for name in record.packages}
    local = (record for record in channel.records() if f"{record['subdir']}/{record['fn']}" not in made)
    if not (supplied := {record["version"] for record in local if record["name"] == CAPABILITY_PACKAGE}):
        return []
    cards = cards_for(f"{CAPABILITY_PACKAGE} >={version}" for version in supplied)
    there = {record["version"] for record in published if record["name"] == CAPABILITY_PACKAGE}
    lacking = [floor_package(card) for card in cards if card not in there]
    write_files(scratch, {f"noarch/{package.file_name}": package.content for package in lacking})
    return [Package(scratch / "noarch" / p.file_name, p.record["sha256"], p.record) for p in lacking]
