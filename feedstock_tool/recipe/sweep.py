"""One set of variants, in which several drafts of a recipe are rendered and compared line for line."""

import itertools
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.platforms import SELECTOR_NAMES, Target
from feedstock_tool.pythons import NEARBY_PYTHONS, RELEASED_OR_NEAR
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.forge_config import read_forge_config
from feedstock_tool.recipe.limits import MAX_VARIANTS, TooMuchWork
from feedstock_tool.recipe.matrices import TELLS_PYTHONS_APART, Matrices, PlatformMatrix, ReadOptions
from feedstock_tool.recipe.model import Rendered
from feedstock_tool.recipe.reader import format_of
from feedstock_tool.recipe.variant_files import VariantFile
from feedstock_tool.recipe.variants import Variants

_PYTHONS = [f"{python}.* *_cpython" for python in reversed(RELEASED_OR_NEAR)]
_COMPARISON = re.compile(r"""\b([a-z_]+)(?: or ["']+\))? *(==|!=|\.startswith\() *["']([\w.-]+)["']""")
_FLAG = re.compile(r"\b(?:is|use|with)_[a-z_]+\b")
_MEMBERSHIP = re.compile(r"\b([a-z_]+) (?:not )?in [(\[]([^()\[\]\n]*)")
_NUMBER = re.compile(r"\b([a-z_]{3,}) *[=!]= *(\d+)\b")
OTHER_VALUES = ("other", "1.0")  # for a key that is compared with a word, and with a version


@dataclass(frozen=True)
class View:
    """One variant of a sweep, with its platform."""

    target: Target
    values: Mapping[str, str]
    variants: Variants
    is_built: bool  # the feedstock enables its platform, lists its values, and does not skip it


def named_values(text: str, mentioned: set[str]) -> list[tuple[str, str]]:
    """Variant keys with values that would make a recipe's conditions turn out otherwise."""
    named = [(flag, "true") for flag in _FLAG.findall(text) if flag in mentioned]
    for key, relation, value in _COMPARISON.findall(text):
        if "startswith" in relation and value.isdecimal():
            value += ".0"  # a bare number has no methods
        named.append((key, value))
        if relation == "!=":
            named.append((key, OTHER_VALUES[value == "None" or not value.isalpha()]))
    for key, members in _MEMBERSHIP.findall(text):
        named += ((key, value) for value in re.findall(r"""["']([\w.-]+)["']""", members) if key in mentioned)
    named += ((key, value) for key, value in _NUMBER.findall(text) if key in mentioned)
    return [(key, value) for key, value in dict.fromkeys(named) if not key.endswith("platform")]


class Sweep:
    """A feedstock's recipe, rendered in a fixed set of variants.

    `views` holds its own variants and those of the usual other platforms; the ones it builds come first.
    """

    def __init__(self, feedstock: Feedstock, pinning: VariantFile | None) -> None:
        self.folder = RecipeFolder(feedstock)
        self.text = self.folder.yaml_text(feedstock.recipe)
        self.forge_config = read_forge_config(self.folder)
        self._format = format_of(self.folder, self.text, {})
        self._matrices = Matrices(self.folder, self.text, self._format.mentioned, self.forge_config)
        self._options = ReadOptions(pinning=pinning, probe=True)
        self.options = replace(self._options, pythons=NEARBY_PYTHONS)  # for checking an edit
        self.views: list[View] = []
        self.rendered: list[Rendered] = []
        problems = []
        for view in self._distinct(self._views_of(self._matrices.in_force(self._options))):
            try:
                if rendered := self._format.render(view.target, view.values, view.variants):
                    self.add(view, rendered)
            except ToolError as error:
                if view.is_built or isinstance(error, TooMuchWork):
                    raise
                problems.append(error)
        if self._format.selected and self._format.selected.faults:
            raise next(iter(self._format.selected.faults.values()))
        if not self.views and (first := next(self.further(), None)):
            self.add(*first)
        if not self.views:
            raise next(iter(problems), ToolError("the recipe makes no package", help="lint it"))

    def add(self, view: View, rendered: Rendered) -> None:
        self.views.append(view)
        self.rendered.append(rendered)

    def reach(self, lines: set[int]) -> set[int]:
        """Adds variants until each of these lines is rendered in one. Returns the lines that none reaches."""

        def among(rendered: Rendered) -> set[int]:
            return lines.intersection(node.location.line for node in rendered.native.walk())

        for rendered in self.rendered:
            lines = lines and lines - among(rendered)
        further = self.further()
        while lines and (candidate := next(further, None)):
            if reached := among(candidate[1]):
                self.add(*candidate)
                lines = lines - reached
        return lines

    def further(self) -> Iterator[tuple[View, Rendered]]:
        """Yields more variants: skipped ones, rare platforms, and values that only conditions name."""
        pythons = [{"python": p} for p in _PYTHONS if self._format.mentioned & TELLS_PYTHONS_APART]
        others = [{key: value} for key, value in named_values(self.text, self._format.mentioned)]
        listed = [view for platform in SELECTOR_NAMES for view in self._on(platform)]
        views = (
            View(view.target, {**view.values, **python, **other}, view.variants, is_built=False)
            for other, python, view in itertools.product([{}, *others], [{}, *pythons], listed)
        )
        for view in self._distinct(itertools.islice(views, 10 * MAX_VARIANTS)):
            if rendered := self.render(self.text, [view])[0]:
                yield view, rendered

    def render(self, text: str, views: Sequence[View] | None = None) -> list[Rendered | None]:
        """Renders a draft of the recipe in each variant.

        A variant that cannot be read gives None, or raises if the feedstock builds it.
        """
        format = self._format if text is self.text else format_of(self.folder, text, {})
        results: list[Rendered | None] = []
        for view in self.views if views is None else views:
            try:
                results.append(format.render(view.target, view.values, view.variants, may_skip=False))
            except ToolError as error:
                if view.is_built or isinstance(error, TooMuchWork):
                    raise
                results.append(None)
        return results

    def _on(self, platform: str) -> list[View]:
        options = replace(self._options, platforms=(platform,), probe=False)
        with suppress(ToolError):  # the variant file may have no values for it
            return list(self._views_of(self._matrices.listed(options)))
        return []

    def _views_of(self, matrices: Iterator[PlatformMatrix]) -> Iterator[View]:
        for target, is_enabled, variants in matrices:
            keys = self._format.candidate_keys(variants.values)
            for values in variants.combinations(keys, self.folder.feedstock.recipe):
                yield View(target, values, variants, is_enabled)

    def _distinct(self, views: Iterator[View]) -> Iterator[View]:
        seen: set[Hashable] = set()
        for view in views:
            signature = self._format.signature(view.target, view.values)
            built_as = (signature, view.target.platform, view.values.get("python"))
            if (built_as if view.is_built else signature) not in seen:
                seen |= {signature, built_as}
                yield view
