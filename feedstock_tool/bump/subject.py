"""A feedstock as `bump` sees it: one version, the literals that set it, and the source that follows it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from feedstock_tool.bump.sources import Source, sources_of
from feedstock_tool.bump.version_parts import edits_of_parts, version_parts
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.recipe_text import RecipeText, recipe_text
from feedstock_tool.recipe.editing.text import Edit, Span
from feedstock_tool.recipe.model import Output, Rendered, is_static
from feedstock_tool.recipe.sweep import Sweep
from feedstock_tool.recipe.variant_files import VariantFile
from feedstock_tool.yaml_nodes import Node

_LITERAL = r"""(?<![^\s"'=(])[A-Za-z_-]*?(\d[\w.+!-]*)(?![^\s"',)|])"""
_PIN = r"[\w}][ =]+\$?\{\{ *\w*v\w* *\}\}"


class Subject:
    def __init__(self, feedstock: Feedstock, pinning: VariantFile | None) -> None:
        self.feedstock = feedstock
        self.name = feedstock.name
        self.sweep = Sweep(feedstock, pinning)
        self.text = recipe_text(feedstock.recipe.name, feedstock.recipe.read_bytes())
        self._leader = _leading_output(self.sweep.rendered[0])
        self.version = self.version_in(self.sweep.rendered[0])
        if not any(map(sources_of, self.sweep.rendered)):
            self.sweep.reach({entry.line for entry in self.text.with_key("url", "git_url", "git")})
        numbers = {e.line for e in self.text.with_key("number") if self.text[e.value][:1] not in ("", "0")}
        pins = self._lines(rf"{_PIN}|\w[ =]+{re.escape(self.version)}(?!\.?\d)")
        self.unreached_numbers = sorted(numbers & self.sweep.reach(numbers | pins))

    def _lines(self, pattern: str) -> set[int]:
        return {self.text.line_of(found.start()) for found in self.text.search(pattern, self.text.whole)}

    def version_in(self, rendered: Rendered) -> str:
        return self._version_node(rendered).text

    def _version_node(self, rendered: Rendered) -> Node:
        led = (output.version_node for output in rendered.outputs if output.name == self._leader)
        return next(led, rendered.document["package"]["version"] or rendered.outputs[0].version_node)

    @property
    def outputs(self) -> Iterator[Output]:
        return (output for rendered in self.sweep.rendered for output in rendered.outputs)

    @cached_property
    def packages(self) -> frozenset[str]:
        return frozenset(output.name for output in self.outputs)

    @cached_property
    def spelled(self) -> str:
        """The version as upstream writes it, which a filter may change for conda: `1.2-3` for `1.2_3`."""
        texts = [self.text[span] for span in self._candidates] or [self.version]
        dotted = next((text for text in texts if "." in text), None)
        return dotted or re.sub(r"(?<=\d)[_-](?=\d)", ".", texts[0])

    @cached_property
    def main(self) -> Source | None:
        """The main source: the first archive or repository whose address holds the version.

        A single file that is fetched beside it, such as a licence, doesn't count.
        """
        sources = [source for rendered in self.sweep.rendered for source in sources_of(rendered)]
        sources = [source for source in sources if source.is_tree] or sources
        holding = (s for s in sources if any(find_version(self.spelled, part) for part in s.address))
        return next(holding, next(iter(sources), None))

    def where(self, line: int) -> Location:
        return Location.of_line(self.feedstock.recipe, self.text.plain, line)

    def with_version(self, new: str) -> RecipeText:
        """The recipe's text at a new version. Raises `PassedOver` if its version's parts cannot spell it."""
        self._check_one_version()
        if literals := self._literals:
            edits = (self.text.replacing_version(span, respelled(self.text[span], new)) for span in literals)
            return self.text.edited(edits)
        if not (parts := version_parts(self.text, self._version_line, self.version, self._version_of)):
            message = f"the recipe's own text does not set its version, {self.version or 'which is empty'}"
            raise ToolError(message, self.where(self._version_line), "write it out in the recipe")
        return self.text.edited(edits_of_parts(self.text, parts, self.version, new))

    @property
    def _version_line(self) -> int:
        return self._version_node(self.sweep.rendered[0]).location.line

    def _version_of(self, text: RecipeText) -> str:
        with suppress(ToolError):
            rendered = self.sweep.render(text.plain, self.sweep.views[:1])[0]
            return self.version_in(rendered) if rendered else ""
        return ""

    def _check_one_version(self) -> None:
        versions = (self.version_in(rendered) for rendered in self.sweep.rendered)
        if other := next((version for version in versions if version != self.version), None):
            message = f"the variants have different versions, {self.version} and {other}"
            raise ToolError(message, self.where(self._version_line), "edit this recipe by hand")

    @cached_property
    def _literals(self) -> list[Span]:
        """The literals that set the version, without those that equal it only by chance."""
        found = self._candidates if is_static(self.version) else []
        return found if len(found) < 2 else [span for span in found if self._matters(span)]

    @cached_property
    def _candidates(self) -> list[Span]:
        text = self.text
        values = [setter.value for setter in text.setters]
        values += (entry.value for entry in text.with_key("version"))
        literals = (
            found for found in text.search(_LITERAL, *values) if _parts(found[1]) == _parts(self.version)
        )
        return sorted({Span(*found.span(1)) for found in literals})

    def _matters(self, span: Span) -> bool:
        def decided(rendered: Rendered | None) -> object:
            if rendered is None:
                return None
            # An output with a version variable of its own may have its own source, and its own releases.
            written = [o.version for o in rendered.outputs if o.version_node.location.line == line]
            addresses = [
                s.address for s in sources_of(rendered) if self.main and s.project == self.main.project
            ]
            return self.version_in(rendered), written, addresses

        line = self.text.line_of(span.start)
        probe = self.text.edited([Edit(span, re.sub(r"\d+", r"9\g<0>", self.text[span], count=1))])
        views = zip(self.sweep.rendered, self.sweep.render(probe.plain), strict=True)
        return any(decided(before) != decided(after) for before, after in views)


def _leading_output(rendered: Rendered) -> str | None:
    """The output whose version the source has, where the recipe's own version is another."""
    addresses = " ".join(part for source in sources_of(rendered)[:1] for part in source.address)
    if find_version(rendered.document["package"]["version"].text, addresses):
        return None
    return next((output.name for output in rendered.outputs if find_version(output.version, addresses)), None)


def _parts(version: str) -> list[str]:
    return re.findall(r"\d+|[a-z]+", re.sub(r"^\D+", "", version).lower())


def respelled(like: str, version: str) -> str:
    """A version with the separators of `like`: `1_5_0` where the old one was written `1_4_0`."""
    separator = re.fullmatch(r"\d+([_-])\d[^.]*", like)
    return version.replace(".", separator[1]) if separator else version


def version_pattern(version: str) -> str:
    """A regular expression for a whole version, with `.`, `_` or `-` between its numbers."""
    forms = dict.fromkeys(re.escape(version.replace(".", separator)) for separator in "._-")
    before = r"(?<!\d)(?<!\d\.)" if "." in version else r"(?<![\d.a-uw-z])"
    return rf"{before}(?:{'|'.join(forms)})(?!\.?\d)"


def find_version(version: str, text: str) -> re.Match[str] | None:
    """The last match of a version in a text, since the name before it may hold numbers too."""
    return next(reversed(list(re.finditer(version_pattern(version), text))), None) if version else None
