"""What the target of `publish` holds."""

from collections.abc import Collection, Sequence
from pathlib import Path

from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE
from feedstock_tool.files import digest_of
from feedstock_tool.publish.withdrawing import stranded
from feedstock_tool.runner.channel.index.card_patches import card_patch, is_guard, missing_bounds
from feedstock_tool.runner.channel.index.indexer import Indexer
from feedstock_tool.runner.channel.index.subdir import Subdir
from feedstock_tool.runner.channel.listing import SECTIONS, Record, stem_of
from feedstock_tool.runner.published.channel import Missing, PublishedChannel
from feedstock_tool.upstream.channels import native_platform

_MOST_NAMED = 20


class Stock:
    """A folder or a bucket is known by its files, and a server by its index. Paths start from the channel."""

    def __init__(
        self, channel: PublishedChannel, subdirs: Collection[str], scratch: Path, cards: Collection[str]
    ) -> None:
        self.channel = channel
        self.records: dict[str, Record] = {}
        self.withdrawn: dict[str, str] = {}  # with the reason
        self.elsewhere: dict[str, str] = {}  # why a platform's folder can take no package
        self._stranded: list[tuple[str, str]] = []
        self._subdirs = sorted({"noarch", *subdirs})
        self._scratch = scratch
        self._indexer = Indexer(channel.store, [native_platform()], cards=cards) if channel.store else None
        if self._indexer:
            self._take(self._indexer.read())
        else:
            self.update_index()

    def update_index(self) -> None:
        """Indexes a folder or a bucket. A server does that by itself, so its index is only read again."""
        if self._indexer:
            self._take(self._indexer.update())
        else:
            self.records = {n: r for subdir in self._subdirs for n, r in self.channel.listing(subdir).items()}

    def _take(self, subdirs: Sequence[Subdir]) -> None:
        self.records = {f"{s.name}/{file}": record for s in subdirs for file, record in s.packages.items()}
        self.withdrawn = {f"{s.name}/{file}": why for s in subdirs for file, why in s.reasons().items()}
        self._stranded = list(stranded(subdirs))
        self.elsewhere = {
            s.name: f"the index's `base_url` sends installers to {s.base_url}, and not to this folder"
            for s in subdirs
            if s.base_url and ("://" not in s.base_url or s.packages.keys() - s.entries.keys())
        }

    def hash_of(self, name: str) -> str | None:
        if sha256 := self.records.get(name, {}).get("sha256"):
            return str(sha256)
        return None if self._indexer else self.fetched_hash(name)  # a server may take a while to index

    def fetched_hash(self, name: str) -> str | None:
        try:
            self.channel.fetch(name, self._scratch / "stored")
        except Missing:
            return None
        return digest_of(self._scratch / "stored")

    def twin_of(self, name: str) -> str | None:
        """The same package in the other of the two formats."""
        twins = (stem_of(name) + ending for ending in SECTIONS)
        return next((twin for twin in twins if twin != name and twin in self.records), None)

    def notes(self, sent: Collection[str]) -> list[str]:
        """What the indexer has changed, or what only a server's owner can."""
        if self._indexer:
            return [*self._indexer.notes, *(warning for name, warning in self._stranded if name in sent)]
        harmful = [
            name
            for name, record in self.records.items()
            if is_guard(name)
            or (card_patch if record["name"] == CAPABILITY_PACKAGE else missing_bounds)(record)
        ]
        heading = (
            "these files of an earlier release can give a card the wrong build; delete them on the server"
        )
        more = [f"and {len(harmful) - _MOST_NAMED} more"] if len(harmful) > _MOST_NAMED else []
        return ["\n  ".join([f"{heading}:", *harmful[:_MOST_NAMED], *more])] if harmful else []
