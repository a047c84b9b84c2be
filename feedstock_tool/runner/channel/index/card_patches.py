"""The patches that give each card only a build that runs on it, whichever release made the packages."""

import re
from collections.abc import Mapping
from typing import Any

from feedstock_tool.cuda.capabilities import bounds_on, is_floor
from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE, CARD_PACKAGE, DRIVER_PACKAGE
from feedstock_tool.files import read_table
from feedstock_tool.runner.channel.cards import KNOWN_CARD_PACKAGE, floor_package
from feedstock_tool.runner.channel.listing import Record
from feedstock_tool.versions import admits, package_name

GUARD_REASON = "it is a guard of an earlier feedstock-tool, and installing it can damage an environment"
_GUARD = re.compile(r".*name_your_gpu_h\w+_1000000\.tar\.bz2")


def is_guard(file_name: str) -> bool:
    """Whether a file is one of the stand-ins that earlier releases published to stop a plain install."""
    return _GUARD.fullmatch(file_name) is not None


def card_patch(record: Mapping[str, Any]) -> Record:
    """The fields of a record that have to change, with their new values."""
    if record["name"] == CAPABILITY_PACKAGE:
        card = record["version"]
        is_first_build = record.get("constrains") == [f"{CARD_PACKAGE} {card}.*"] and record["build"] == "0"
        return {"depends": floor_package(card).index["depends"], "constrains": []} if is_first_build else {}
    patch = missing_bounds(record)
    depends = patch.get("depends", record.get("depends", ()))
    cards = bounds_on(CAPABILITY_PACKAGE, depends)
    takes_fallback = any(all(admits(r, card) for r in cards) for card in read_table("cuda")["fallback-cards"])
    if takes_fallback and not is_floor(cards) and KNOWN_CARD_PACKAGE not in depends:
        patch["depends"] = [*depends, KNOWN_CARD_PACKAGE]
    return patch


def missing_bounds(record: Mapping[str, Any]) -> Record:
    """What a package for some cards lacks before a solver holds it to those cards and to the driver.

    A package that gives only a lower bound follows conda-forge's convention, and lacks nothing.
    """
    depends, constrains = (list(record.get(key) or ()) for key in ("depends", "constrains"))
    cards, patch = bounds_on(CAPABILITY_PACKAGE, depends), {}
    if is_floor(cards):
        return {}
    if not bounds_on(CARD_PACKAGE, [*depends, *constrains]):
        patch["constrains"] = [*constrains, *(f"{CARD_PACKAGE} {versions}" for versions in cards)]
    # conda ignores the toolkit's bound on the driver unless something requires a driver.
    names = set(map(package_name, depends))
    if "cuda-version" in names and DRIVER_PACKAGE not in names:
        patch["depends"] = [*depends, DRIVER_PACKAGE]
    return patch
