"""conda's version order, and match specs compared by the versions that they admit."""

import re
from collections.abc import Iterable
from functools import lru_cache

from rattler import MatchSpec, Version, VersionSpec
from rattler.exceptions import InvalidMatchSpecError, InvalidVersionError

_NAME = re.compile(r"(?:\S+::)?([^\s=<>!~\[]*)")
_VERSION = re.compile(r"\d[\w.+]*")
_FAR = "999999"


def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersionError:
        return None


def is_same(version: str, other: str) -> bool:
    parsed, parsed_other = parse_version(version), parse_version(other)
    return version == other if parsed is None or parsed_other is None else parsed == parsed_other


def is_older(version: str, other: str) -> bool:
    parsed, parsed_other = parse_version(version), parse_version(other)
    return parsed is not None and parsed_other is not None and parsed < parsed_other


def package_name(match_spec: str) -> str:
    """The name in a match spec, which need not be valid otherwise."""
    match = _NAME.match(match_spec.strip())
    return match[1].lower() if match else ""


@lru_cache(maxsize=4096)
def version_range(match_spec: str) -> str | None:
    """The version part of a match spec: `*` if it has none, `None` if the spec is malformed."""
    try:
        return str(MatchSpec(match_spec).version or "*")
    except InvalidMatchSpecError:
        return None


def build_pattern(match_spec: str) -> str:
    """The build string in a match spec, or nothing."""
    return (MatchSpec(match_spec).build or "") if version_range(match_spec) else ""


def is_package_spec(text: str) -> bool:
    return version_range(text) is not None


@lru_cache(maxsize=4096)
def is_strict(match_spec: str) -> bool:
    """Whether a match spec is free of the ambiguous forms that rattler-build refuses."""
    try:
        MatchSpec(match_spec, strict=True)
    except InvalidMatchSpecError:
        return False
    return True


@lru_cache(maxsize=4096)
def admits(versions: str, version: str) -> bool:
    parsed = parse_version(version)
    return parsed is not None and VersionSpec(versions).matches(parsed)


def is_within(ranges: Iterable[str], outer: str) -> bool:
    """Whether the ranges together admit some version, and only versions that `outer` admits."""
    ranges = list(ranges)
    admitted = [probe for probe in _probes([*ranges, outer]) if all(admits(r, probe) for r in ranges)]
    return bool(admitted) and all(admits(outer, probe) for probe in admitted)


def is_exactly(ranges: Iterable[str], version: str) -> bool:
    return parse_version(version) is not None and is_within(ranges, f"=={version}")


def lowest_admitted(versions: str) -> str | None:
    """The lowest bound that a range names and admits, unless it admits versions down to 0."""
    bounds = [bound.rstrip(".") for bound in _VERSION.findall(versions)]
    admitted = [bound for bound in bounds if admits(versions, bound) or admits(versions, f"{bound}.0.0.0.1")]
    return min(admitted, key=Version) if admitted and not admits(versions, "0") else None


@lru_cache(maxsize=4096)
def admits_none(versions: str) -> bool:
    """Whether a range rules out every release, as `<0a0` and `9999999999` do."""
    return not any(
        admits(versions, probe) for probe in _probes([versions]) if not re.match(r"0(\.0)*a|\d{6}", probe)
    )


def _probes(ranges: Iterable[str]) -> set[str]:
    """A version at, just above and just below each bound. Between them, no range changes its answer."""
    probes = {"0", _FAR}
    for bound in {found.rstrip(".") for text in ranges for found in _VERSION.findall(text)}:
        probes |= {bound, f"{bound}.0.0.0.1", f"{bound}.{_FAR}"}
        numbers = [int(n) for n in re.findall(r"\d+", re.split(r"[^\d.]", bound)[0])]
        for index, number in enumerate(numbers):
            head = "".join(f"{n}." for n in numbers[:index])
            probes |= {f"{head}{number}", f"{head}{number + 1}"}
            if number:
                probes.add(f"{head}{number - 1}.{_FAR}")
    return probes
