"""Variant files, and the variants that they make together."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import DATA, read_text
from feedstock_tool.recipe.limits import MAX_VARIANTS, TooMuchWork
from feedstock_tool.recipe.selectors import SelectedText, selector_names
from feedstock_tool.yaml_nodes import Node, parse_yaml

VARIANT_FILE = "conda_build_config.yaml"
_NOT_VARIANTS = frozenset(
    ["zip_keys", "pin_run_as_build", "extend_keys", "ignore_version", "ignore_build_only_deps"]
)


@dataclass(frozen=True)
class Variants:
    """The values of each key on one platform, and the groups of keys that move together."""

    values: Mapping[str, tuple[str, ...]]
    zipped: tuple[tuple[str, ...], ...] = ()
    nodes: Mapping[str, Node] = field(default_factory=dict)  # for the keys that the feedstock itself sets

    def over(self, base: "Variants") -> "Variants":
        """These values in place of the base's. Naming some of a zipped key's values keeps their rows."""
        values = {**base.values, **self.values}
        groups = [set(group) for group in self.zipped]
        for group in base.zipped:
            given = [key for key in group if key in self.values]
            rows = [
                row
                for row in range(len(base.values[group[0]]))
                if all(base.values[key][row] in self.values[key] for key in given)
            ]
            selects = all({base.values[key][row] for row in rows} == set(self.values[key]) for key in given)
            kept = set(group)
            if len(given) < len(group) and selects and not any(kept & own for own in groups):
                values.update({key: tuple(base.values[key][row] for row in rows) for key in group})
            elif len({len(values[key]) for key in group}) > 1:
                kept -= set(given)
            overlapping = [own for own in groups if own & kept]
            if len({len(values[key]) for key in kept.union(*overlapping)}) == 1:
                groups = [own for own in groups if not own & kept] + [kept.union(*overlapping)]
        return Variants(values, tuple(tuple(sorted(group)) for group in groups), {**base.nodes, **self.nodes})

    def combinations(self, keys: Collection[str], recipe: Path) -> Iterator[dict[str, str]]:
        """Each way to choose values for `keys`. Every other key keeps its first value."""
        grouped = {key for group in self.zipped for key in group}
        groups = [*self.zipped, *((key,) for key in self.values if key not in grouped)]
        axes = []
        for group in sorted(group for group in groups if any(key in keys for key in group)):
            rows: dict[tuple[str, ...], dict[str, str]] = {}
            for row in zip(*(self.values[key] for key in group), strict=True):
                choice = dict(zip(group, row, strict=True))
                rows.setdefault(tuple(choice[key] for key in group if key in keys), choice)
            axes.append(list(rows.values()))
        if (count := math.prod(map(len, axes))) > MAX_VARIANTS:
            widest = max(self.nodes.values(), key=lambda node: len(node.items), default=None)
            message = f"the recipe has {count:,} variants, which passes the limit of {MAX_VARIANTS:,}"
            raise TooMuchWork(
                message, widest.key_location if widest else Location(recipe), "tie keys with zip_keys"
            )
        first = {key: values[0] for key, values in self.values.items()}
        for choices in itertools.product(*axes):
            yield first | {key: value for choice in choices for key, value in choice.items()}


class VariantFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = read_text(path)
        self.selected = SelectedText(path, self.text)
        self._read: dict[frozenset[str], Variants] = {}

    def on(self, names: Mapping[str, object]) -> Variants:
        false = self.selected.choices(names)
        if false not in self._read:
            self._read[false] = self._parse(self.selected.text(false))
        return self._read[false]

    def _parse(self, text: str) -> Variants:
        document = parse_yaml(text, lambda line, _: Location.of_line(self.path, self.text, line + 1))
        if document and not document.mapping:
            help = "write each key with a list of values below it"
            raise ToolError("a variant file must be a mapping", document.location, help)
        values, nodes = {}, {}
        for key, node in document.mapping.items():
            items = node.value if isinstance(node.value, list) else node.items
            if key not in _NOT_VARIANTS and items and not node.mapping:
                values[key], nodes[key] = tuple(item.text for item in items), node
        return Variants(values, _zip_groups(document["zip_keys"], values), nodes)


def _zip_groups(node: Node, values: Mapping[str, tuple[str, ...]]) -> tuple[tuple[str, ...], ...]:
    groups = [node] if node.texts else node.items
    seen: set[str] = set()
    for group in groups:
        for key in group.items:
            if key.text not in values:
                message = f"zip_keys names `{key.text}`, which has no values in this file"
                raise ToolError(message, key.location, "give it as many values as the others in its group")
            if key.text in seen:
                raise ToolError(f"zip_keys names `{key.text}` twice", key.location, "join the two groups")
            seen.add(key.text)
        if len({len(values[key]) for key in group.texts}) > 1:
            counts = ", ".join(f"{key} has {len(values[key])}" for key in group.texts)
            message = f"zipped keys must have equally many values: {counts}"
            raise ToolError(
                message, group.items[0].location, "repeat values until the lists are equally long"
            )
    return tuple(tuple(group.texts) for group in groups if group.texts)


def python_variants(versions: Collection[str]) -> Variants:
    """Pythons as conda-forge spells them."""
    minors = [int(version.partition(".")[2]) for version in versions]
    python = tuple(f"3.{minor}.* *_{'cpython' if minor < 13 else f'cp3{minor}'}" for minor in minors)
    is_min = tuple("true" if minor == min(minors) else "false" for minor in minors)
    return Variants({"python": python, "is_python_min": is_min}, (("is_python_min", "python"),))


@cache
def builtin_pinning(platform: str, with_cuda: bool, pythons: tuple[str, ...]) -> Variants:
    essentials = VariantFile(DATA / "pinning.yaml").on(
        selector_names(platform, {}, {}) | {"with_cuda": with_cuda}
    )
    return python_variants(pythons).over(Variants(essentials.values))
