"""Rules about particular packages, read from the YAML files of `lint_rules/`."""

import fnmatch
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from feedstock_tool.cuda.capabilities import Capability
from feedstock_tool.diagnostics import Location, ToolError, UsageError, did_you_mean
from feedstock_tool.files import read_text, shipped
from feedstock_tool.names import is_package_name
from feedstock_tool.versions import is_package_spec, package_name, version_range
from feedstock_tool.yaml_nodes import Node, parse_file

FOLDER = "lint_rules"


@dataclass(frozen=True)
class PackageRule:
    packages: tuple[str, ...]  # names, which may hold `*`
    check: str
    values: tuple[str, ...]
    reason: str
    location: Location = field(compare=False)
    severity: str = "error"
    when: str = ""  # a range of capabilities

    @property
    def value(self) -> str:
        return self.values[0]


@cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)))


@dataclass(frozen=True)
class Policy:
    rules: tuple[PackageRule, ...] = ()

    _by_name: dict[str, list[PackageRule]] = field(default_factory=dict, compare=False)

    def for_package(self, name: str, *checks: str) -> list[PackageRule]:
        if name not in self._by_name:
            self._by_name.clear()  # packages are asked about one after another
            self._by_name[name] = [r for r in self.rules if _any_of(r.packages).match(name)]
        return [rule for rule in self._by_name[name] if not checks or rule.check in checks]


class _Check(NamedTuple):
    expects: str
    is_valid: Callable[[str], bool]
    takes_list: bool = False


def _is_match_spec(text: str) -> bool:
    return is_package_name(package_name(text)) and is_package_spec(text)


def _is_range(text: str) -> bool:
    return version_range(f"x {text}") not in (None, "*") and " " not in text


_NAMES = _Check("a package name, or a list of them", is_package_name, takes_list=True)
_PATTERNS = _Check(_NAMES.expects, lambda name: is_package_name(name.replace("*", "x")), takes_list=True)
_MATCH_SPECS = _Check(
    "a match spec such as `cudnn >=9.1`, or a list of them", _is_match_spec, takes_list=True
)
_RANGE = _Check('a range in quotes, such as ">=12,<13"', _is_range)
_CHECKS: Mapping[str, _Check] = {
    **dict.fromkeys(["exact-pin", "lockstep", "excludes"], _NAMES),
    **dict.fromkeys(["requires", "host-requires", "limits"], _MATCH_SPECS),
    **dict.fromkeys(["toolkits", "capabilities"], _RANGE),
    "compiles-as": _Check(
        "capabilities with a suffix, such as 9.0a", lambda text: bool(Capability.parse(text)), takes_list=True
    ),
    "sets": _Check(
        "NAME or NAME=VALUE, or a list", lambda text: text.partition("=")[0].isidentifier(), takes_list=True
    ),
    "forbids": _Check("a piece of text, or a list of them", lambda text: bool(text.strip()), takes_list=True),
}
_OPTIONS = {
    "severity": _Check("`error` or `warning`", lambda text: text in ("error", "warning")),
    "when": _RANGE,
}


def load_policy(*roots: Path) -> Policy:
    """The rules that ship with the tool, and those in `lint_rules/` below each root."""
    folders = dict.fromkeys([shipped(FOLDER), *(root / FOLDER for root in roots)])
    files = [path for folder in folders for path in sorted(folder.glob("*.y*ml"))]
    try:
        return Policy(tuple(dict.fromkeys(rule for path in files for rule in _read(path))))
    except ToolError as error:
        raise UsageError(error.message, error.location, error.help) from None


def _read(path: Path) -> Iterator[PackageRule]:
    text = read_text(path)
    document = parse_file(path, text)
    if document and not isinstance(document.value, list):
        raise ToolError(
            "a rule file is a list of rules", document.location, "begin each rule with `- package:`"
        )
    return map(_rule, document.items)


def _rule(entry: Node) -> PackageRule:
    keys = ("package", *_CHECKS, "reason", *_OPTIONS)
    for key, value in entry.mapping.items():
        if key not in keys:
            help = did_you_mean(key, keys, f"the keys are {', '.join(keys)}")
            raise ToolError(f"unknown key `{key}` in a package rule", value.key_location, help)
        if value.replaced is not None:
            raise ToolError(
                f"`{key}` is given twice", value.key_location, "begin the next rule with `- package:`"
            )
    checks = [key for key in entry.mapping if key in _CHECKS]
    if len(checks) != 1 or not entry["reason"].text.strip():
        help = f"give `package`, `reason`, and one of {', '.join(_CHECKS)}"
        raise ToolError("a package rule needs exactly one check, and a reason", entry.location, help)
    packages, values = _values(entry, "package", _PATTERNS), _values(entry, checks[0], _CHECKS[checks[0]])
    options = {key: _values(entry, key, check)[0] for key, check in _OPTIONS.items() if key in entry.mapping}
    if "when" in options and checks != ["sets"]:
        raise ToolError("`when` goes only with `sets`", entry["when"].key_location, "remove it")
    reason = " ".join(entry["reason"].text.split())
    return PackageRule(packages, checks[0], values, reason, entry.location, **options)


def _values(entry: Node, key: str, check: _Check) -> tuple[str, ...]:
    items = entry[key].items
    wrong = [item for item in items if not check.is_valid(item.text)]
    if wrong or not items or (len(items) > 1 and not check.takes_list):
        location = (wrong[0] if wrong else entry[key]).location
        raise ToolError(f"`{key}` has no valid value", location, f"give {check.expects}")
    return tuple(item.text for item in items)
