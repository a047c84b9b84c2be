"""A source that is a wheel, and where it can be installed."""

import re

from feedstock_tool.convert.package import Slot, Source
from feedstock_tool.convert.reading import Reader
from feedstock_tool.convert.worlds import World

_PLATFORM_TAGS = {
    "linux-64": r"(many)?linux\w*_x86_64",
    "linux-aarch64": r"(many)?linux\w*_aarch64",
    "linux-ppc64le": r"(many)?linux\w*_ppc64le",
    "osx-64": r"macosx\w*_(x86_64|universal2)",
    "osx-arm64": r"macosx\w*_(arm64|universal2)",
}


def wheel_name(reader: Reader) -> str:
    """The end of the wheel's name, which holds its tags; empty for any other source."""
    ends = (
        item.url[-1] for item in reader.reading.items[Slot.SOURCE] if isinstance(item, Source) and item.url
    )
    return next((end for end in ends if isinstance(end, str) and end.endswith(".whl")), "")


def fits(wheel: str, world: World) -> bool:
    *_, pythons, abi, platforms = ["py3", "none", "any", *wheel.removesuffix(".whl").split("-")]
    minors = [int(minor) for minor in re.findall(r"cp3(\d+)", pythons)]

    def fits_python(python: str) -> bool:
        minor = int(python.partition(".")[2])
        return not minors or minor in minors or (abi == "abi3" and minor > min(minors))

    def fits_platform(platform: str) -> bool:
        return any(re.fullmatch(f"any|{_PLATFORM_TAGS[platform]}", tag) for tag in platforms.split("."))

    return world.ask("python", fits_python) and world.ask("platform", fits_platform)
