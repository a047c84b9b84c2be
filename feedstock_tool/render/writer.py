"""What the writers of the two recipe formats share."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from feedstock_tool.convert.package import (
    ALWAYS,
    Condition,
    Conditional,
    Field,
    Item,
    OpenItem,
    Package,
    Patch,
    Requirement,
    Slot,
    Source,
    Test,
    Text,
    Toolchain,
)
from feedstock_tool.cuda.capabilities import Capability, cards_range
from feedstock_tool.cuda.toolkits import NO_CUDA, built_in_toolkits
from feedstock_tool.files import relative_path
from feedstock_tool.render import yaml_text

_FIRST = ("python", "pip", "cuda-version")
_ABOUT_ORDER = ("home", "summary", "description", "license", "license_file", "dev_url")
_REQUIREMENTS = (Slot.BUILD, Slot.HOST, Slot.RUN, Slot.RUN_CONSTRAINED, Slot.TEST_REQUIRES)
_LISTS = (Slot.UNPLACED, Slot.ENTRY_POINTS, Slot.IMPORTS, Slot.TEST_FILES, Slot.TEST_COMMANDS)
WITH_CUDA: Condition = ((Test("cuda", "!=", NO_CUDA),),)


class RecipeWriter(ABC):
    """`pypi` stands for PyPI's address, and `patch_names` gives each patch its name in `recipe_folder`."""

    is_v1 = False

    def __init__(
        self, package: Package, recipe_folder: Path, pypi: str, patch_names: Mapping[Patch, str]
    ) -> None:
        self.package = package
        self.contents = package.contents
        self.recipe_folder = recipe_folder
        self.pypi = pypi
        self.patch_names = patch_names
        self.has_cpu = NO_CUDA in package.matrix.cuda

    @abstractmethod
    def text(self, maintainers: Sequence[str]) -> str:
        """The whole recipe."""

    @abstractmethod
    def conditional(self, texts: list[str], when: Condition) -> list[str]:
        """The lines of list items that hold under a condition."""

    @abstractmethod
    def field(self, key: str, choices: list[tuple[Text, Condition]]) -> list[str]:
        """The lines of a key of `about` that has one value at a time."""

    def scalar(self, text: Text | str) -> str:
        return yaml_text.scalar(text, self.pypi, self.is_v1)

    def shared_values(self, maintainers: Sequence[str]) -> dict[str, object]:
        package, matrix = self.package, self.package.matrix
        capabilities = list(filter(None, map(Capability.parse, matrix.capabilities)))
        doubtful = {
            "Guessed names, not checked against a channel": package.guessed,
            "Not in the channel": package.lacking,
        }
        remarks = (f"{why}: {', '.join(names)}." for why, names in doubtful.items() if names)
        reasons = (f"Skipped: {reason.removesuffix('.')}." for reason in package.skip_reasons if package.skip)
        return {
            **{slot.name.lower(): self.requirements(self.contents[slot]) for slot in _REQUIREMENTS},
            **{slot.name.lower(): self.items(self.contents[slot]) for slot in _LISTS},
            "name": self.scalar(package.name),
            "python_min": package.python_min,
            "remarks": [line for remark in remarks for line in yaml_text.comment(remark)],
            "skip_reasons": [line for reason in reasons for line in yaml_text.comment(reason)],
            "about": self._about(),
            "maintainers": [f"- {self.scalar(handle)}" for handle in maintainers],
            "extra": [
                f"{entry.item.name}: {self.scalar(entry.item.value)}"
                for entry in self.contents[Slot.EXTRA]
                if isinstance(entry.item, Field)
            ],
            "by_toolkit": bool(matrix.cuda),
            "by_capability": bool(matrix.capabilities),
            "by_pytorch": bool(matrix.pytorch),
            "is_abi3": package.is_abi3,
            "exact": [str(c) for c in capabilities if c.suffix == "a" or c.is_jetson],
            "is_for_cards": bool(matrix.capabilities or package.fat_capabilities),
            "further_bounds": lambda name: self._without_jetson(name, capabilities) + self._fat_bounds(name),
            "has_cpu": self.has_cpu,
        }

    def requirements(self, entries: Iterable[Conditional]) -> list[str]:
        return self.items(sorted(entries, key=_place))

    def items(self, entries: Iterable[Conditional]) -> list[str]:
        lines = []
        groups = itertools.groupby(entries, lambda e: None if isinstance(e.item, OpenItem) else e.when)
        for when, alike in groups:
            if when is None:
                lines += self.open_items(alike)
            else:
                lines += self.conditional([self._item(entry.item) for entry in alike], when)
        return lines

    def open_items(self, entries: Iterable[Conditional]) -> list[str]:
        return [line for e in entries if isinstance(e.item, OpenItem) for line in yaml_text.open_item(e.item)]

    def source_values(self, source: Source) -> dict[str, Text | str]:
        """The fields of a source, under meta.yaml's keys."""
        path = relative_path(source.path, self.recipe_folder) if source.path else ""
        is_unpacked_by_url = bool(source.checksum) and not self.is_v1  # conda-build only copies a `path`
        values: dict[str, Text | str] = {
            "path": "" if is_unpacked_by_url else path,
            "url": source.url or (path if is_unpacked_by_url else ""),
            "git_url": source.git_url,
            "git_rev": source.git_rev,
        }
        if source.checksum:
            algorithm, digest = source.checksum
            values[algorithm] = digest
        values["folder"] = source.folder
        return {key: value for key, value in values.items() if value}

    def patches(self) -> list[str]:
        lines = self.items(self.contents[Slot.PATCHES])
        return ["patches:", *indented(lines)] if self.patch_names else lines

    def _item(self, item: Item) -> str:
        match item:
            case Toolchain(kind, language):
                return yaml_text.jinja(f"{kind}('{language}')", self.is_v1)
            case Requirement(name, constraint):
                return self.scalar((name, " ", *constraint) if constraint else name)
            case Field(name, value):
                return self.scalar((name, "=", *value))
            case Patch():
                return self.scalar(self.patch_names[item])
        assert isinstance(item, str)
        return self.scalar(item)

    def _without_jetson(self, name: str, capabilities: Sequence[Capability]) -> list[str]:
        """On aarch64, a range such as that of 8.6 takes in a Jetson module, which cannot run the code."""
        if "linux-aarch64" not in self.package.matrix.platform:
            return []
        jetson = sorted(
            {Capability(c.major, c.minor) for c in built_in_toolkits().capabilities if c.is_jetson}
        )
        lines = []
        for capability in (c for c in capabilities if not c.is_jetson):
            inside = [
                j
                for j in jetson
                if j.major == capability.major and capability < j and (j.major, j.minor) < capability.limit
            ]
            tests = (Test("platform", "==", "aarch64"), Test("capability", "==", str(capability)))
            when = (tests + (WITH_CUDA[0] if self.has_cpu else ()),)
            lines += self.conditional([f"{name} !={j.card}" for j in inside], when) if inside else []
        return lines

    def _fat_bounds(self, name: str) -> list[str]:
        lists = self.package.fat_capabilities
        is_uniform = len(set(lists.values())) == 1 and not self.has_cpu
        bounds = {}
        for toolkit, names in lists.items():
            when = ALWAYS if is_uniform else ((Test("cuda", "==", toolkit),),)
            bounds[when] = f"{name} {cards_range(filter(None, map(Capability.parse, names)))}"
        return [line for when, bound in bounds.items() for line in self.conditional([bound], when)]

    def _about(self) -> list[str]:
        entries = self.contents[Slot.ABOUT]
        lines = self.open_items(entries)
        for key in _ABOUT_ORDER:
            choices = [
                (e.item.value, e.when) for e in entries if isinstance(e.item, Field) and e.item.name == key
            ]
            if key == "license_file" and choices and (len(choices) > 1 or choices[0][1] != ALWAYS):
                listed = (
                    line for value, when in choices for line in self.conditional([self.scalar(value)], when)
                )
                lines += [f"{key}:", *indented(listed)]
            elif choices:
                lines += self.field(key, choices)
        return lines


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def as_item(lines: list[str]) -> list[str]:
    return [f"- {lines[0]}", *indented(lines[1:])]


def _place(entry: Conditional) -> tuple[int, str, bool]:
    """Open items, compilers, Python itself, and then the rest by name."""
    item = entry.item
    if isinstance(item, Toolchain):
        return 1, item.kind + ("~" if item.language == "cuda" else "") + item.language, False
    if isinstance(item, Requirement):
        rank = 2 + _FIRST.index(item.name) if item.name in _FIRST else 9
        return rank, item.name, bool(item.constraint)
    return 0, "", False
