"""Changes to the records of an index, in the form of conda-index's patch_instructions.json."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from feedstock_tool.runner.channel.listing import Record, stem_of

PATCHES = "patch_instructions.json"
_REVOKED = "package_has_been_revoked"  # a dependency that no channel has
# The fields that patches are for. Indexers differ in how they write the others.
_PATCHED = (
    "depends",
    "constrains",
    "features",
    "track_features",
    "license",
    "license_family",
    "revoked",
    "build_number",
)


class Patches(msgspec.Struct, rename={"conda_packages": "packages.conda"}):
    """What is said of a .tar.bz2 holds for the .conda of the same name too."""

    patch_instructions_version: int = 1
    packages: dict[str, Record] = {}
    conda_packages: dict[str, Record] = {}
    remove: list[str] = []
    revoke: list[str] = []

    def copy(self) -> "Patches":
        return msgspec.json.decode(msgspec.json.encode(self), type=Patches)

    @property
    def is_empty(self) -> bool:
        return self == Patches(self.patch_instructions_version)

    def removes(self, name: str) -> bool:
        return name in self.remove or _old_format(name) in self.remove

    def withdraw(self, name: str) -> None:
        if not self.removes(name):
            self.remove.append(name)

    def restore(self, name: str) -> None:
        self.remove = [other for other in self.remove if other not in (name, _old_format(name))]

    def change(self, name: str, fields: Mapping[str, Any]) -> None:
        if fields:
            section = self.conda_packages if name.endswith(".conda") else self.packages
            section.setdefault(name, {}).update(fields)

    def forget(self, name: str, keys: Collection[str]) -> None:
        section = self.conda_packages if name.endswith(".conda") else self.packages
        if fields := {key: value for key, value in section.pop(name, {}).items() if key not in keys}:
            section[name] = fields

    def applied_to(self, name: str, record: Record) -> Record:
        """The record with its patches. The value None removes a field."""
        fields = {**self.packages.get(_old_format(name), {}), **self.conda_packages.get(name, {})}
        patched = {k: v for k, v in (record | fields).items() if v is not None or k not in fields}
        if name in self.revoke or _old_format(name) in self.revoke:
            depends = [spec for spec in patched.get("depends", ()) if spec != _REVOKED]
            patched |= {"revoked": True, "depends": [*depends, _REVOKED]}
        return patched


def _old_format(name: str) -> str:
    return f"{stem_of(name)}.tar.bz2"


def edits_in(listed: Record, *explanations: Record) -> Record:
    """The fields of a listed record that have a value which none of the other records gives them."""
    return {
        key: listed.get(key)
        for key in _PATCHED
        if all(_meaning(key, listed) != _meaning(key, other) for other in explanations)
    }


def with_added_fields(record: Record, listed: Record, patched: Collection[str]) -> Record:
    """A package's own record, with what an indexer has added to it, such as the time of its upload."""
    return {key: value for key, value in listed.items() if key not in (*_PATCHED, *patched)} | record


def _meaning(key: str, record: Record) -> object:
    """A field's value, whichever way an indexer spells a list of features, or an empty value."""
    value = record.get(key) or None
    return value.replace(",", " ").split() if key.endswith("features") and isinstance(value, str) else value
