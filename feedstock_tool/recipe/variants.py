"""The variants that some variant files make together."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from feedstock_tool.diagnostics import Location
from feedstock_tool.recipe.limits import MAX_VARIANTS, TooMuchWork
from feedstock_tool.recipe.selectors import typed
from feedstock_tool.yaml_nodes import Node


@dataclass(frozen=True)
class Variants:
    """The values of each key on one platform, and the groups of keys that move together."""

    values: Mapping[str, tuple[str, ...]]
    zipped: tuple[tuple[str, ...], ...] = ()
    # Where files set each key, the one that people edit first. A built-in default has no entry.
    nodes: Mapping[str, tuple[Node, ...]] = field(default_factory=dict)
    # `pin_run_as_build`: for each package, its `min_pin` and `max_pin`.
    run_pins: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # The other keys that steer conda-build and make no variants, such as `ignore_version`.
    directives: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    platform: str = ""  # set once they are complete

    def over(self, base: "Variants", is_generated: bool = False) -> "Variants":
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
        nodes = dict(base.nodes)
        for key, own_nodes in self.nodes.items():
            nodes[key] = (*nodes.get(key, ()), *own_nodes) if is_generated else own_nodes
        zipped = tuple(tuple(sorted(group)) for group in groups)
        run_pins, directives = {**base.run_pins, **self.run_pins}, {**base.directives, **self.directives}
        return Variants(values, zipped, nodes, run_pins, directives)

    def typed(self, key: str, value: str) -> object:
        """A key's value as rattler-build types it: a whole number or a Boolean, unless it is in quotes.

        It puts quotes around the numbers in the lists of a conda_build_config.yaml.
        """
        items = self.nodes[key][-1].items if key in self.nodes else []
        is_plain = any(item.plain and item.text == value for item in items)
        if is_plain and value.isdecimal() and isinstance(self.nodes[key][-1].value, list):
            is_plain = items[0].location.path.name != "conda_build_config.yaml"
        return typed(value) if is_plain or (not items and value in ("true", "false")) else value

    @cached_property
    def _first(self) -> dict[str, str]:
        return {key: values[0] for key, values in self.values.items()}

    def combinations(self, keys: Collection[str], recipe: Path) -> Iterator[dict[str, str]]:
        """Each way to choose values for `keys`. Every other key keeps its first value."""
        grouped = {key for group in self.zipped for key in group}
        groups = [group for group in self.zipped if any(key in keys for key in group)]
        axes = []
        for group in sorted([*groups, *((key,) for key in keys if key not in grouped)]):
            rows: dict[tuple[str, ...], dict[str, str]] = {}
            for row in zip(*(self.values[key] for key in group), strict=True):
                choice = dict(zip(group, row, strict=True))
                rows.setdefault(tuple(choice[key] for key in group if key in keys), choice)
            axes.append(list(rows.values()))
        if (count := math.prod(map(len, axes))) > MAX_VARIANTS:
            nodes = (self.nodes[key][0] for key in keys if key in self.nodes)
            widest = max(nodes, key=lambda node: len(node.items), default=None)
            message = f"the recipe has {count:,} variants, which passes the limit of {MAX_VARIANTS:,}"
            location = widest.key_location if widest else Location(recipe)
            raise TooMuchWork(message, location, "tie keys with zip_keys")
        for choices in itertools.product(*axes):
            yield self._first | {key: value for choice in choices for key, value in choice.items()}
