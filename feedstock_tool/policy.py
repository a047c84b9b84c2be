"""Rules about particular packages, read from the YAML files of `lint_rules/`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from feedstock_tool.diagnostics import Location, ToolError, UsageError, did_you_mean
from feedstock_tool.files import read_text
from feedstock_tool.names import is_package_name
from feedstock_tool.versions import package_name, version_range
from feedstock_tool.yaml_nodes import Node, parse_file

FOLDER = "lint_rules"
_PACKAGE = Path(__file__).parent
# Inside the package in a wheel, and beside it in a checkout.
_SHIPPED = _PACKAGE / FOLDER if (_PACKAGE / FOLDER).is_dir() else _PACKAGE.parent / FOLDER


@dataclass(frozen=True)
class PackageRule:
    packages: tuple[str, ...]  # names, which may hold `*`
    check: str
    values: tuple[str, ...]
    reason: str
    location: Location = field(compare=False)

    @property
    def value(self) -> str:
        return self.values[0]


@dataclass(frozen=True)
class Policy:
    rules: tuple[PackageRule, ...] = ()

    def for_package(self, name: str, check: str = "") -> list[PackageRule]:
        rules = (rule for rule in self.rules if check in ("", rule.check))
        return [rule for rule in rules if any(fnmatchcase(name, pattern) for pattern in rule.packages)]


@dataclass(frozen=True)
class _Check:
    expects: str
    is_valid: Callable[[str], bool]
    takes_list: bool = False


def _is_match_spec(text: str) -> bool:
    return is_package_name(package_name(text)) and version_range(text) is not None


def _is_range(text: str) -> bool:
    return version_range(f"x {text}") not in (None, "*") and " " not in text


_CHECKS: Mapping[str, _Check] = {
    "exact-pin": _Check("a package name, or a list of alternatives", is_package_name, takes_list=True),
    "requires": _Check(
        "a match spec such as `cudnn >=9.1`, or a list of them", _is_match_spec, takes_list=True
    ),
    "toolkits": _Check('a range of CUDA versions, such as ">=12,<13"', _is_range),
}


def load_policy(root: Path) -> Policy:
    """The rules that ship with the tool, and those in `lint_rules/` below `root`."""
    files = [path for folder in (_SHIPPED, root / FOLDER) for path in sorted(folder.glob("*.y*ml"))]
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
    keys = ("package", *_CHECKS, "reason")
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
    names = _Check(
        "a package name, or a list of them", lambda name: is_package_name(name.replace("*", "x")), True
    )
    packages, values = _values(entry, "package", names), _values(entry, checks[0], _CHECKS[checks[0]])
    return PackageRule(packages, checks[0], values, " ".join(entry["reason"].text.split()), entry.location)


def _values(entry: Node, key: str, check: _Check) -> tuple[str, ...]:
    items = entry[key].items
    wrong = [item for item in items if not check.is_valid(item.text)]
    if wrong or not items or (len(items) > 1 and not check.takes_list):
        location = (wrong[0] if wrong else entry[key]).location
        raise ToolError(f"`{key}` has no valid value", location, f"give {check.expects}")
    return tuple(item.text for item in items)
