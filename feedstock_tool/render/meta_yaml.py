"""A `Package` as meta.yaml."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from feedstock_tool.convert.package import (
    ALWAYS,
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
    Toolchain,
)
from feedstock_tool.cuda.capabilities import Capability, cards_range
from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE, NO_CUDA
from feedstock_tool.render import yaml_text
from feedstock_tool.render.conditions import selector
from feedstock_tool.render.templating import fill

_FIRST = ("python", "pip", "cuda-version")
_ABOUT_ORDER = ("home", "summary", "description", "license", "license_file", "dev_url")


class MetaYamlWriter:
    """`pypi` stands for PyPI's address, and `patch_names` gives each patch its name in `recipe_folder`."""

    def __init__(
        self, package: Package, recipe_folder: Path, pypi: str, patch_names: Mapping[Path, str]
    ) -> None:
        self.package = package
        self.contents = package.contents
        self.recipe_folder = recipe_folder
        self.pypi = pypi
        self.patch_names = patch_names

    def text(self, maintainers: Sequence[str]) -> str:
        package, matrix = self.package, self.package.matrix
        has_cpu = NO_CUDA in matrix.cuda
        if_cuda, if_cpu = (
            selector(((Test("toolkit", operator, NO_CUDA),),)) * has_cpu for operator in ("!=", "==")
        )
        requirements = (Slot.BUILD, Slot.HOST, Slot.RUN, Slot.RUN_CONSTRAINED, Slot.TEST_REQUIRES)
        lists = (Slot.UNPLACED, Slot.VARIABLES, Slot.IMPORTS, Slot.TEST_FILES, Slot.TEST_COMMANDS)
        return fill(
            "meta.yaml.j2",
            **{
                slot.name.lower(): self._list(sorted(self.contents[slot], key=_place))
                for slot in requirements
            },
            **{slot.name.lower(): self._list(self.contents[slot]) for slot in lists},
            name=yaml_text.scalar(package.name),
            version=self._version(),
            version_is_float=any(re.fullmatch(r"\d+\.\d+", str(e.item)) for e in self.contents[Slot.VERSION]),
            source=self._source(),
            skip=self._skip(),
            about=self._about(),
            maintainers=[f"- {yaml_text.scalar(handle)}" for handle in maintainers],
            by_toolkit=bool(matrix.cuda),
            by_capability=bool(matrix.capabilities),
            suffixed=any(capability[-1].isalpha() for capability in matrix.capabilities),
            fat_bounds=self._fat_bounds(),
            if_cuda=if_cuda,
            if_cpu=if_cpu,
            cuda_and=if_cuda.removeprefix("  # [").replace("]", " and "),
        )

    def _list(self, entries: Iterable[Conditional]) -> list[str]:
        lines = []
        for entry in entries:
            if isinstance(entry.item, OpenItem):
                lines += yaml_text.open_item(entry.item)
            else:
                lines.append(f"- {self._item(entry.item)}{selector(entry.when)}")
        return lines

    def _item(self, item: Item) -> str:
        match item:
            case Toolchain(kind, language):
                return f"{{{{ {kind}('{language}') }}}}"
            case Requirement(name, constraint):
                return yaml_text.scalar((name, " ", *constraint) if constraint else name)
            case Field(name, value):
                return yaml_text.scalar((name, "=", *value))
            case Patch(path):
                return yaml_text.scalar(self.patch_names[path])
        assert isinstance(item, str)
        return yaml_text.scalar(item)

    def _version(self) -> list[str]:
        entries = self.contents[Slot.VERSION]
        versions = [
            f'{{% set version = "{e.item}" %}}{selector(e.when)}' for e in entries if isinstance(e.item, str)
        ]
        return self._list(entry for entry in entries if isinstance(entry.item, OpenItem)) + versions

    def _source(self) -> list[str]:
        main = [line for entry in self.contents[Slot.SOURCE] for line in self._source_lines(entry)]
        if patches := self._list(self.contents[Slot.PATCHES]):
            has_files = any(isinstance(entry.item, Patch) for entry in self.contents[Slot.PATCHES])
            main += ["patches:", *(f"  {line}" for line in patches)] if has_files else patches
        if not self.contents[Slot.MORE_SOURCES]:
            return main
        # Alternatives share one list item, whose dash has to stand whichever of them is selected.
        is_plain = [(type(entry.item), entry.when) for entry in self.contents[Slot.SOURCE]] == [
            (Source, ALWAYS)
        ]
        lines = _as_item(main) if is_plain else ["-", *(f"  {line}" for line in main)]
        for entry in self.contents[Slot.MORE_SOURCES]:
            found = self._source_lines(entry)
            lines += _as_item(found) if isinstance(entry.item, Source) else found
        return lines

    def _source_lines(self, entry: Conditional) -> list[str]:
        source = entry.item
        if not isinstance(source, Source):
            return self._list([entry])
        path = source.path and Path(os.path.relpath(source.path, self.recipe_folder)).as_posix()
        values = {"path": path, "url": source.url, "git_url": source.git_url, "git_rev": source.git_rev}
        values |= dict([source.checksum] if source.checksum else []) | {"folder": source.folder}
        return [
            f"{k}: {yaml_text.scalar(v, self.pypi)}{selector(entry.when)}" for k, v in values.items() if v
        ]

    def _skip(self) -> list[str]:
        if not self.package.skip:
            return []
        reasons = (f"Skipped: {reason.removesuffix('.')}." for reason in self.package.skip_reasons)
        return [
            *(line for reason in reasons for line in yaml_text.comment(reason)),
            f"skip: true{selector(self.package.skip)}",
        ]

    def _fat_bounds(self) -> list[str]:
        lists = self.package.fat_capabilities
        is_uniform = len(set(lists.values())) == 1 and NO_CUDA not in self.package.matrix.cuda
        lines = (
            f"- {CAPABILITY_PACKAGE} {cards_range(filter(None, map(Capability.parse, capabilities)))}"
            + selector(ALWAYS if is_uniform else ((Test("toolkit", "==", toolkit),),))
            for toolkit, capabilities in lists.items()
        )
        return list(dict.fromkeys(lines))

    def _about(self) -> list[str]:
        entries = self.contents[Slot.ABOUT]
        lines = self._list(entry for entry in entries if isinstance(entry.item, OpenItem))
        for key in _ABOUT_ORDER:
            fields = [(e.item, e.when) for e in entries if isinstance(e.item, Field) and e.item.name == key]
            for field, when in fields:
                head, *rest = (
                    yaml_text.block(field.value) if when == ALWAYS else [yaml_text.scalar(field.value)]
                )
                lines += [f"{key}: {head}{selector(when)}", *rest]
        return lines


def _as_item(lines: list[str]) -> list[str]:
    return [f"- {lines[0]}", *(f"  {line}" for line in lines[1:])]


def _place(entry: Conditional) -> tuple[int, str, bool]:
    """Open items, compilers, Python itself, and then the rest by name."""
    item = entry.item
    if isinstance(item, Toolchain):
        return 1, item.kind + ("~" if item.language == "cuda" else "") + item.language, False
    if isinstance(item, Requirement):
        rank = 2 + _FIRST.index(item.name) if item.name in _FIRST else 9
        return rank, item.name, bool(item.constraint)
    return 0, "", False
