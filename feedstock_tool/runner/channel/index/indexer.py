"""Brings every index of a channel up to date. No package file is ever changed or removed."""

import json
import random
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from feedstock_tool.cuda.toolkits import CARDS_FOLDER, cards_for
from feedstock_tool.diagnostics import ToolError, counted
from feedstock_tool.runner.channel.cards import (
    KNOWN_CARD_PACKAGE,
    card_channel_files,
    known_card_packages,
    needs_card,
)
from feedstock_tool.runner.channel.index.card_patches import is_guard
from feedstock_tool.runner.channel.index.patches import PATCHES
from feedstock_tool.runner.channel.index.side_files import (
    CHANNEL_DATA,
    channel_data,
    derived_file,
    index_files,
)
from feedstock_tool.runner.channel.index.store import Entry, Overtaken, Store
from feedstock_tool.runner.channel.index.subdir import NOTES, Subdir
from feedstock_tool.runner.channel.listing import (
    LISTING,
    UNPATCHED_LISTING,
    Record,
    records_in,
    write_listing,
)
from feedstock_tool.runner.channel.package_files import SUBDIRS, Described, described, packages_in
from feedstock_tool.upstream.channels import complete

_MOST_ROUNDS = 30

_Write = tuple[str, bytes | None, Entry | None]  # as `Store.write` takes it


@dataclass
class Indexer:
    """`platforms` get an index even while they have no package. With `anew`, every package is read again."""

    store: Store
    platforms: Collection[str] = ()
    anew: bool = False
    cards: Collection[str] = ()  # those that the settings know, which get a channel beside the built-in ones
    notes: list[str] = field(default_factory=list)  # what the user should hear of
    _described: dict[tuple[str, Entry], Described | None] = field(default_factory=dict)

    def read(self) -> list[Subdir]:
        names = {"noarch", *self.platforms, *SUBDIRS.intersection(self.store.top_level())}
        # noarch comes first, since the packages of the other folders may need one of its own.
        ordered = sorted(names, key=lambda name: (name != "noarch", name))
        return [Subdir(self.store, name, self._describe, self.anew) for name in ordered]

    def update(self, change: Callable[[Sequence[Subdir]], None] = lambda _: None) -> list[Subdir]:
        """Writes what differs, and looks again until nothing does, since another run may be at work too.

        `change` withdraws or restores packages, and is called in each round.
        """
        refreshed: set[str] = set()
        with self.store.alone():
            for round in range(_MOST_ROUNDS):
                with suppress(Overtaken):
                    subdirs = self.read()
                    change(subdirs)
                    self.notes += (note for note in _notes(subdirs) if note not in self.notes)
                    first = [*self._for_cards(subdirs), *_for_restoring(subdirs)]
                    writes = first or list(self._indexes(subdirs, refreshed))
                    if not writes:
                        return subdirs
                    for write in writes:
                        self.store.write(*write)
                    continue
                time.sleep(random.uniform(0, 0.1 * round))
        raise ToolError(
            f"the index of {self.store} keeps changing", help="run this again once others are done"
        )

    def _describe(self, files: Mapping[str, Entry]) -> dict[str, Described]:
        async def read_new() -> None:
            for name, entry in files.items():
                if (name, entry) not in self._described:
                    with self.store.as_file(name) as path:
                        self._described[name, entry] = await self._read(path, name)

        if not self._described.keys() >= files.items():
            complete(read_new())
        return {name: found for name, entry in files.items() if (found := self._described[name, entry])}

    async def _read(self, path: Path, name: str) -> Described | None:
        """A damaged file, such as one that is being copied in, must not hold up a withdrawal."""
        try:
            return await described(path, f"{self.store}/{name}")
        except ToolError as error:
            if self.anew:
                raise
            self.notes.append(f"{error.message}, and is not in the index; {error.help}")
            return None

    def _for_cards(self, subdirs: Sequence[Subdir]) -> Iterator[_Write]:
        """What builds for a card need beside them. It is in place before an index lists such a build."""
        records = [record for subdir in subdirs for record in subdir.records().values() if needs_card(record)]
        if records:
            cards = cards_for({spec for record in records for spec in record["depends"]})
            yield from missing_card_files(self.store, dict.fromkeys([*cards, *self.cards]))
        if any(KNOWN_CARD_PACKAGE in record["depends"] for record in records):
            for package in (p for p in known_card_packages() if p.file_name not in subdirs[0].entries):
                yield f"noarch/{package.file_name}", package.content, None

    def _indexes(self, subdirs: Sequence[Subdir], refreshed: set[str]) -> Iterator[_Write]:
        """The order matters after a kill: patches count once they are written, and the notes come last."""
        for subdir in subdirs:
            # An index that is newer than a file spares the next run from reading that file again.
            is_due = bool(subdir.read_files) and subdir.name not in refreshed
            refreshed.add(subdir.name)
            files: dict[str, bytes | None] = {PATCHES: patches} if (patches := subdir.new_patches()) else {}
            for name, content in index_files(subdir):
                is_shard = name.endswith(".msgpack.zst") and "repodata" not in name  # named for its hash
                is_wanted = name not in subdir.entries or (is_due and name in (LISTING, UNPATCHED_LISTING))
                if is_wanted or (not is_shard and content != subdir.read(name)):
                    files[name] = content
            if notes := subdir.new_notes():
                files[NOTES] = notes
            yield from (
                (f"{subdir.name}/{name}", new, subdir.entries.get(name)) for name, new in files.items()
            )
        if entry := self.store.top_level().get(CHANNEL_DATA):
            with derived_file(f"{self.store}/{CHANNEL_DATA}"):
                stored = json.loads(self.store.read(CHANNEL_DATA))
            if (current := channel_data(stored, subdirs)) != stored:
                yield CHANNEL_DATA, json.dumps(current, indent=2, sort_keys=True).encode(), entry


def _for_restoring(subdirs: Sequence[Subdir]) -> Iterator[_Write]:
    for subdir in subdirs:
        if notes := subdir.notes_without_restored():
            yield f"{subdir.name}/{NOTES}", notes, subdir.entries[NOTES]


def index_for_trial(folder: Path, platform: str) -> None:
    """Lists a job's packages as they are. Their tests get the job's own card, so they need no patch."""

    async def records() -> list[Record]:
        places = {path: {"fn": path.name, "subdir": path.parent.name} for path in packages_in(folder)}
        return [(await described(path, path.name)).record | place for path, place in places.items()]

    write_listing(folder, platform, complete(records()))


def missing_card_files(store: Store, cards: Iterable[str]) -> Iterator[_Write]:
    """The files of the channels `cards/X.Y` that a store lacks."""
    present = {f"{CARDS_FOLDER}/{name}" for name in store.entries(CARDS_FOLDER)}
    for card in cards:
        yield from (
            (name, new, None) for name, new in card_channel_files(card).items() if name not in present
        )


def _notes(subdirs: Sequence[Subdir]) -> Iterator[str]:
    for subdir in subdirs:
        for file in subdir.replaced:
            yield f"{subdir.name}/{file} was replaced since it was indexed; the index has its new hash"
        if guards := list(filter(is_guard, records_in(subdir.listing))):
            yield f"withdrew {counted(len(guards), 'guard')} of an earlier release from {subdir.name}"
