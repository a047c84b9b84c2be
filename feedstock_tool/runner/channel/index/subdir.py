"""Works out the index of one platform's folder, and keeps what other tools have written there."""

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import msgspec

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.runner.channel.index.card_patches import GUARD_REASON, card_patch, is_guard
from feedstock_tool.runner.channel.index.patches import PATCHES, Patches, edits_in, with_added_fields
from feedstock_tool.runner.channel.index.store import Entry, Store
from feedstock_tool.runner.channel.listing import (
    LISTING,
    SECTIONS,
    UNPATCHED_LISTING,
    Record,
    in_sections,
    newer_records_in,
    records_in,
)
from feedstock_tool.runner.channel.package_files import Described

NOTES = "feedstock-tool.json"
_FORMAT = 1
_Parsed = TypeVar("_Parsed")

# Reads package files, which are given with their entries by their paths in the channel. It may leave out
# those that are damaged.
Describe = Callable[[Mapping[str, Entry]], Mapping[str, Described]]


class _CardPatch(msgspec.Struct):
    sha256: str  # of the file that it was made for
    fields: list[str]


class Notes(msgspec.Struct):
    """The content of feedstock-tool.json."""

    format: int = _FORMAT
    withdrawn: dict[str, str] = {}  # the reason, by file name
    for_cards: dict[str, _CardPatch] = {}  # which of the patches are this tool's own, by file name
    # The patches that the index was last derived with. They tell a patch that has been deleted since from
    # an edit that another tool made in the index alone.
    applied: Patches = msgspec.field(default_factory=Patches)


class _Listing(msgspec.Struct, rename={"conda_packages": "packages.conda"}):
    """The parts of a repodata.json that are read here."""

    info: dict[str, Any] | None = None
    packages: dict[str, Record] = {}
    conda_packages: dict[str, Record] = {}
    removed: list[str] = []


class Subdir:
    """One platform's folder of a channel. With `anew`, no record of an earlier index is trusted."""

    def __init__(self, store: Store, name: str, describe: Describe, anew: bool) -> None:
        self.store, self.name, self._describe = store, name, describe
        self.entries = store.entries(name)
        self.listing = self._listing(LISTING, anew)
        self._stored_patches = self._parsed(PATCHES, self.read(PATCHES), Patches)
        self._stored_notes = self._parsed(NOTES, self.read(NOTES), Notes)
        if self._stored_notes.format > _FORMAT or self._stored_patches.patch_instructions_version > 1:
            raise ToolError(f"a newer tool wrote the patches of {store}", help="upgrade feedstock-tool")
        self.patches = self._stored_patches.copy()
        self.withdrawn = dict(self._stored_notes.withdrawn)
        listed = records_in(self.listing)
        unpatched = self._listing(UNPATCHED_LISTING, anew)
        earlier = {UNPATCHED_LISTING: records_in(unpatched), LISTING: listed}
        self._newer = newer_records_in(self.listing).keys() | newer_records_in(unpatched)
        self.packages = self._packages({} if anew else earlier)  # each one's own record, by its file name
        self.replaced = [name for name in listed if _differ(listed[name], self.packages.get(name))]
        base_url: str = (self.listing.get("info") or {}).get("base_url") or ""
        self.base_url = "" if base_url in (".", "./") else base_url
        if self.base_url:  # the files may lie elsewhere
            self.packages = listed | earlier[UNPATCHED_LISTING] | self.packages
        self._adopt_edits(listed)
        self._for_cards = self._patch_for_cards()
        for file in filter(is_guard, self.packages):
            self.withdrawn.setdefault(file, GUARD_REASON)
        for file in self.withdrawn:
            self.patches.withdraw(file)

    def withdraw(self, file: str, reason: str) -> None:
        self.withdrawn[file] = reason
        self.patches.withdraw(file)

    def restore(self, file: str) -> None:
        self.withdrawn.pop(file, None)
        self.patches.restore(file)

    def reasons(self) -> dict[str, str]:
        """Why each package that the index leaves out was withdrawn."""
        removed = filter(self.patches.removes, self.packages)
        return {file: self.withdrawn.get(file, "another tool removed it from the index") for file in removed}

    def records(self) -> dict[str, Record]:
        """What the index has to list."""
        kept = (file for file in self.packages if not self.patches.removes(file))
        return {file: self.patches.applied_to(file, self.packages[file]) for file in kept}

    def describe(self, files: Collection[str]) -> dict[str, Described]:
        found = self._describe({f"{self.name}/{file}": self.entries[file] for file in files})
        return {file: found[f"{self.name}/{file}"] for file in files if f"{self.name}/{file}" in found}

    def listings(self) -> dict[str, Record]:
        """The new index, and the same without its patches."""
        # A file that is gone stays in the list of removed ones for as long as a patch removes it.
        removed = (f for f in {*self.packages, *self.listing.get("removed", ())} if self.patches.removes(f))
        frame = {"info": {"subdir": self.name}, "repodata_version": 1} | self.listing
        return {
            UNPATCHED_LISTING: frame | in_sections(self.packages, frame, self._newer) | {"removed": []},
            LISTING: frame | in_sections(self.records(), frame, self._newer) | {"removed": sorted(removed)},
        }

    def new_patches(self) -> bytes | None:
        """The content of patch_instructions.json, if it has to change."""
        if self.patches == self._stored_patches:
            return None
        return _readable(json.loads(self.read(PATCHES) or "{}") | msgspec.to_builtins(self.patches))

    def notes_without_restored(self) -> bytes | None:
        """The content of feedstock-tool.json, if it still withdraws a package that is being restored.

        This is written before the patches are, or another run would withdraw the package again.
        """
        stored = self._stored_notes
        kept = {file: reason for file, reason in stored.withdrawn.items() if file in self.withdrawn}
        notes = msgspec.structs.replace(stored, withdrawn=kept)
        return None if notes == stored else _readable(msgspec.to_builtins(notes))

    def new_notes(self) -> bytes | None:
        """The content of feedstock-tool.json, if it has to change."""
        notes = Notes(_FORMAT, self.withdrawn, self._for_cards, self.patches)
        return None if notes == self._stored_notes else _readable(msgspec.to_builtins(notes))

    def read(self, file: str) -> bytes | None:
        return self.store.read(f"{self.name}/{file}") if file in self.entries else None

    def _packages(self, earlier: Mapping[str, Mapping[str, Record]]) -> dict[str, Record]:
        """Reads only the files that have changed since one of the earlier indexes was written."""
        files = [file for file in self.entries if file.endswith(tuple(SECTIONS)) and "/" not in file]
        known = {}
        for file in files:
            index = next((index for index, records in earlier.items() if file in records), None)
            if index and _is_current(earlier[index][file], self.entries[file], self.entries[index]):
                known[file] = earlier[index][file]
        read = self.describe([file for file in files if file not in known])
        self.read_files = list(read)
        return known | {file: found.record for file, found in read.items()}

    def _adopt_edits(self, listed: Mapping[str, Record]) -> None:
        """Turns what another tool has changed in the index alone into patches, so that it stays."""
        applied = self._stored_notes.applied
        for file in self.listing.get("removed", ()):
            if not applied.removes(file):
                self.patches.withdraw(file)
        for file in (file for file in listed if file in self.packages and file not in self.replaced):
            patched = applied.applied_to(file, {}) | self._stored_patches.applied_to(file, {})
            own = self.packages[file] = with_added_fields(self.packages[file], listed[file], patched)
            then, now = applied.applied_to(file, own), self._stored_patches.applied_to(file, own)
            edits = edits_in(listed[file], own, then, now)
            # A patch that was written since the last index has the last word.
            self.patches.change(file, {key: v for key, v in edits.items() if now.get(key) == then.get(key)})

    def _patch_for_cards(self) -> dict[str, _CardPatch]:
        """Adds this tool's own patches. One that was made for other bytes under a name is dropped first."""
        own = {}
        for file, earlier in self._stored_notes.for_cards.items():
            if self.packages.get(file, {}).get("sha256") == earlier.sha256:
                own[file] = earlier
            else:
                self.patches.forget(file, earlier.fields)
        for file, record in self.packages.items():
            if not is_guard(file) and (patch := card_patch(self.patches.applied_to(file, record))):
                self.patches.change(file, patch)
                fields = sorted({*patch, *(own[file].fields if file in own else ())})
                own[file] = _CardPatch(record.get("sha256", ""), fields)
        return own

    def _listing(self, file: str, may_be_damaged: bool) -> Record:
        try:
            self._parsed(file, content := self.read(file), _Listing)
        except ToolError as error:
            if may_be_damaged:
                return {}
            raise ToolError(error.message, help="restore it, or run `feedstock-tool index`") from None
        listing: Record = json.loads(content or "{}")
        return listing

    def _parsed(self, file: str, content: bytes | None, kind: type[_Parsed]) -> _Parsed:
        try:
            return kind() if content is None else msgspec.convert(json.loads(content), kind)
        except (ValueError, msgspec.ValidationError) as error:
            message = f"{self.name}/{file} of {self.store} is damaged: {error}"
            raise ToolError(message, help="mend it, or restore it") from None


def _is_current(record: Record, package: Entry, index: Entry) -> bool:
    """Whether a record was made from the file as it is now."""
    is_older = package.changed < index.written or (package.etag and package.etag == record.get("md5"))
    return record.get("size") == package.size and "sha256" in record and bool(is_older)


def _differ(listed: Record, own: Record | None) -> bool:
    return own is not None and any(listed.get(key, own.get(key)) != own.get(key) for key in ("sha256", "md5"))


def _readable(content: object) -> bytes:
    return (json.dumps(content, indent=2, sort_keys=True) + "\n").encode()
