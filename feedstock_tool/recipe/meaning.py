"""What a feedstock means: each value that it renders to in each variant, and each line of its other files.

Several drafts of one feedstock are rendered in the same variants, so that they can be compared.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.platforms import Target
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.forge_config import read_forge_config
from feedstock_tool.recipe.matrices import Matrices, PlatformMatrix, ReadOptions
from feedstock_tool.recipe.reader import format_of
from feedstock_tool.recipe.variant_files import V1_VARIANT_FILE, VARIANT_FILE
from feedstock_tool.yaml_nodes import Node

# The first key of a fact that is no value of the recipe.
SKIPPED, UNREADABLE, VARIANTS, FILE = "(skipped)", "(unreadable)", "(variants)", "(file)"
_BUILDERS = {"linux-aarch64": "linux-64", "osx-arm64": "osx-64"}


@dataclass(frozen=True, slots=True)
class Fact:
    """One value, or one line of a value or file that has several."""

    keys: tuple[str, ...]  # those above it; an output stands under its name
    text: str
    place: Node | Location = field(compare=False)
    offset: int = field(default=0, compare=False)  # the lines of its value that come before it

    @property
    def location(self) -> Location:
        if isinstance(self.place, Location):
            return self.place
        start = self.place.location
        is_block = start.excerpt[start.column - 1 :].startswith(("|", ">"))
        return Location(start.path, start.line + 1 + self.offset) if is_block else start

    @property
    def section(self) -> str:
        return "/".join(self.keys[1:] if self.keys[0] in (VARIANTS, FILE) else self.keys)


Meaning = list[list[Fact]]  # for each of the variants that the drafts share


def meanings(drafts: Sequence[Feedstock], options: ReadOptions) -> list[Meaning]:
    """Renders each draft in every variant that any of them has, on each platform that they tell apart."""
    readers = [_Reader(draft, replace(options, probe=True)) for draft in drafts]
    results: list[Meaning] = [[reader.problem] for reader in readers]
    seen = set()
    for matrix, values in (variant for reader in readers for variant in reader.variants):
        signature = tuple(reader.signature(matrix.target, values) for reader in readers)
        if signature not in seen:
            seen.add(signature)
            for reader, result in zip(readers, results, strict=True):
                result.append(reader.facts(matrix, values))
    platforms = dict.fromkeys(platform for reader in readers for platform in reader.listed)
    others = sorted({name for draft in drafts for name in draft.pending if _is_other_file(draft, name)})
    for reader, result in zip(readers, results, strict=True):
        result += (reader.listed_values(platform) for platform in platforms)
        result += (reader.lines_of(name) for name in others)
    return results


def _is_other_file(feedstock: Feedstock, name: str) -> bool:
    return name != feedstock.name_of(feedstock.recipe) and Path(name).name not in (
        VARIANT_FILE,
        V1_VARIANT_FILE,
    )


class _Reader:
    def __init__(self, feedstock: Feedstock, options: ReadOptions) -> None:
        self._feedstock, self._folder = feedstock, RecipeFolder(feedstock)
        self.problem: list[Fact] = []
        self.variants: list[tuple[PlatformMatrix, dict[str, str]]] = []
        self.listed: dict[str, PlatformMatrix] = {}
        self._own: dict[str, tuple[PlatformMatrix, dict[str, str]]] = {}
        try:
            text = self._folder.yaml_text(feedstock.recipe)
            self._format = format_of(self._folder, text, {})
            matrices = Matrices(self._folder, text, self._format.mentioned, read_forge_config(self._folder))
            self.listed = {matrix.target.platform: matrix for matrix in matrices.listed(options)}
            for matrix in matrices.in_force(options):
                keys = self._format.candidate_keys(matrix.variants.values) | (
                    {"python"} & set(matrix.variants.values)
                )
                self.variants += ((matrix, v) for v in matrix.variants.combinations(keys, feedstock.recipe))
            self._own = {variant[0].target.platform: variant for variant in self.variants}
            if "build_platform" in self._format.mentioned:  # as if each were cross-compiled
                self.variants += [
                    (matrix._replace(target=Target(matrix.target.platform, builder)), values)
                    for matrix, values in self.variants
                    if (builder := _BUILDERS.get(matrix.target.platform))
                ]
        except ToolError as error:
            self.problem = self._unreadable(error)

    def _unreadable(self, error: ToolError) -> list[Fact]:
        return [Fact((UNREADABLE,), "", error.location or Location(self._feedstock.recipe))]

    def _values(self, target: Target, values: Mapping[str, str]) -> Mapping[str, str]:
        """Another draft's variant may lack a key that only this one has."""
        return {**self._own[target.platform][1], **values} if target.platform in self._own else values

    def signature(self, target: Target, values: Mapping[str, str]) -> object:
        with suppress(ToolError):
            return None if self.problem else self._format.signature(target, self._values(target, values))
        return target.platform, *values.values()

    def facts(self, matrix: PlatformMatrix, values: Mapping[str, str]) -> list[Fact]:
        if self.problem:
            return self.problem
        target, own = matrix.target, self._own.get(matrix.target.platform, (matrix,))[0]
        try:
            rendered = self._format.render(target, self._values(target, values), own.variants)
        except ToolError as error:
            return self._unreadable(error)
        if rendered is None:
            return [Fact((SKIPPED,), "", Location(self._feedstock.recipe))]
        return list(_facts((), rendered.native))

    def listed_values(self, platform: str) -> list[Fact]:
        matrix = self.listed.get(platform) or next(iter(self.listed.values()), None)
        nodes = matrix.variants.nodes if matrix else {}
        pins = matrix.variants.run_pins if matrix else {}
        zipped = matrix.variants.zipped if matrix else ()
        return [
            *(fact for key, listed in nodes.items() for fact in _facts((VARIANTS, key), listed[0])),
            *(Fact((VARIANTS, "zip_keys"), ", ".join(group), Location(Path())) for group in zipped),
            *(
                Fact((VARIANTS, "pin_run_as_build", name), str(pin), Location(Path()))
                for name, pin in pins.items()
            ),
        ]

    def lines_of(self, name: str) -> list[Fact]:
        path = self._feedstock.root / name
        content = self._feedstock.content(path) if self._folder.has_yaml(path) else b""
        lines = enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1)
        return [Fact((FILE, name), line, Location(path, number)) for number, line in lines if line.strip()]


def _facts(keys: tuple[str, ...], node: Node) -> Iterator[Fact]:
    if isinstance(node.value, str):
        lines = node.value.splitlines() or [""]
        yield from (Fact(keys, line, node, offset) for offset, line in enumerate(lines))
    elif isinstance(node.value, list):
        for item in node.items:
            name = (item["name"] or item["package"]["name"]).text if keys == ("outputs",) else None
            yield from _facts(keys if name is None else (*keys, name), item)
    for key, value in node.mapping.items():
        # These two are not rendered, and show only in what they do to the rest.
        if (keys, key) != ((), "context") and (keys, key) != (("build",), "skip"):
            yield from _facts((*keys, key), value)
