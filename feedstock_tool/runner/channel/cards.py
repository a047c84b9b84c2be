"""The empty packages through which a solver learns the card, and picks the build that runs on it.

A build requires `cuda-arch` in its range, and constrains the virtual package `__cuda_arch` to the same range.
conda-forge's `cuda-arch` requires `__cuda_arch`, so an installer that cannot see the card finds no solution.
Its user names the card by the channel `cards/X.Y`, whose one package is `cuda-arch X.Y` without that need.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE, CARD_PACKAGE, CARDS_FOLDER
from feedstock_tool.files import write_files
from feedstock_tool.runner.channel.listing import Record, listing_content
from feedstock_tool.runner.channel.small_packages import package_bytes
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.versions import package_name

KNOWN_CARD_PACKAGE = "cuda-arch-known"
_NAMED_BUILD = "card"


@dataclass(frozen=True)
class EmptyPackage:
    name: str
    version: str
    build: str
    build_number: int = 0
    depends: Sequence[str] = ()

    @property
    def file_name(self) -> str:
        return f"{self.name}-{self.version}-{self.build}.tar.bz2"

    @property
    def index(self) -> Record:
        """What the package says of itself in its index.json."""
        return {
            "name": self.name,
            "version": self.version,
            "build": self.build,
            "build_number": self.build_number,
            "depends": list(self.depends),
            "noarch": "generic",
            "subdir": "noarch",
        }

    @cached_property
    def content(self) -> bytes:
        info: dict[str, object] = {"index": self.index}
        if self.name == CAPABILITY_PACKAGE:
            info["run_exports"] = {"weak": [f"{CAPABILITY_PACKAGE} >={self.version}"]}
        return package_bytes(info, {})

    @property
    def record(self) -> Record:
        """What a channel's index says of the package."""
        hashes = {name: hashlib.new(name, self.content).hexdigest() for name in ("md5", "sha256")}
        return self.index | hashes | {"size": len(self.content), "fn": self.file_name}


def floor_package(card: str) -> EmptyPackage:
    """`cuda-arch` as conda-forge defines it, for channels that lack it. Build 0 had another meaning."""
    return EmptyPackage(CAPABILITY_PACKAGE, card, "1", 1, [f"{CARD_PACKAGE} >={card}"])


def known_card_packages() -> list[EmptyPackage]:
    """A package that installs only where the card is known, because the installer sees it or was told.

    conda-forge has fallback builds of `cuda-arch` that install for any card. No requirement on `cuda-arch`
    itself can rule those out, since they have the same version as the usual ones.
    """
    return [
        EmptyPackage(KNOWN_CARD_PACKAGE, "1", "seen", depends=[CARD_PACKAGE]),
        EmptyPackage(KNOWN_CARD_PACKAGE, "1", "named", depends=[f"{CAPABILITY_PACKAGE} * {_NAMED_BUILD}"]),
    ]


def needs_card(record: Mapping[str, Any]) -> bool:
    return CAPABILITY_PACKAGE in map(package_name, record.get("depends", ()))


def _channel_files(cards: Iterable[str]) -> dict[str, bytes]:
    """The files of a channel that names these cards. Its index comes last."""
    packages = [EmptyPackage(CAPABILITY_PACKAGE, card, _NAMED_BUILD) for card in cards]
    files = {f"noarch/{package.file_name}": package.content for package in packages}
    return files | {"noarch/repodata.json": listing_content("noarch", (p.record for p in packages))}


def card_channel_files(card: str) -> dict[str, bytes]:
    """The files of `cards/X.Y`, by their paths from the channel that holds it."""
    return {f"{CARDS_FOLDER}/{card}/{name}": content for name, content in _channel_files([card]).items()}


def channel_for_building(cards: Sequence[str]) -> Path:
    """The channel that names the cards for which a job may take packages."""
    name = hashlib.sha256(" ".join(cards).encode()).hexdigest()[:8] if cards[1:] else cards[0]
    folder = cache_folder("cards") / name
    with FileLock(cache_folder("locks") / "cards"):
        if not folder.exists():
            write_files(folder, _channel_files(cards))
    return folder
