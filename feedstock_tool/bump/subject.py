"""A feedstock as `bump` sees it: one version, the literals that set it, and the source that follows it."""

import re
from collections.abc import Iterator
from functools import cached_property

from feedstock_tool.bump.sources import Source, sources_of
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.model import Output, Rendered, is_static
from feedstock_tool.recipe.spans import Edit, RecipeText, Span
from feedstock_tool.recipe.sweep import Sweep
from feedstock_tool.recipe.variant_files import VariantFile
from feedstock_tool.yaml_nodes import Node

_LITERAL = r"""(?<![^\s"'=(])[A-Za-z_-]*?(\d[\w.+!-]*)(?![^\s"',)|])"""
_ADDRESS_LINE = r"(?<![^\s{,])(?:url|git_url|git) *:"
_NUMBER_LINE = r"(?<![^\s{,])number *: *[^\s0]"
_PIN = r"[\w}][ =]+\$?\{\{ *\w*v\w* *\}\}"
_VERSION_LINE = r"(?<![^\s{,])version *:([^\r\n,}]*)"


class Subject:
    def __init__(self, feedstock: Feedstock, pinning: VariantFile | None) -> None:
        self.feedstock = feedstock
        self.name = feedstock.name
        self.sweep = Sweep(feedstock, pinning)
        self.text = RecipeText(feedstock.recipe.read_bytes().decode())
        self._leader = _leading_output(self.sweep.rendered[0])
        self.version = self.version_in(self.sweep.rendered[0])
        if not any(map(sources_of, self.sweep.rendered)):
            self.sweep.reach(self._lines(_ADDRESS_LINE))
        numbers = self._lines(_NUMBER_LINE)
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
        """The first tree whose address holds the version. A licence fetched beside it doesn't count."""
        sources = [source for rendered in self.sweep.rendered for source in sources_of(rendered)]
        sources = [source for source in sources if source.is_tree] or sources
        holding = (s for s in sources if any(find_version(self.spelled, part) for part in s.address))
        return next(holding, next(iter(sources), None))

    def where(self, line: int) -> Location:
        return Location.of_line(self.feedstock.recipe, self.text.plain, line)

    def with_version(self, new: str) -> RecipeText:
        return self.text.edited(self._edit(span, new) for span in self.literals)

    @cached_property
    def literals(self) -> list[Span]:
        """Of the literals that read as the version, those that set it. Another may be equal by chance."""
        location = self._version_node(self.sweep.rendered[0]).location
        versions = [self.version_in(rendered) for rendered in self.sweep.rendered]
        if other := next((version for version in versions if version != self.version), None):
            message = f"the variants have different versions, {self.version} and {other}"
            raise ToolError(message, location, "edit this recipe by hand")
        found = self._candidates
        if len(found) > 1:
            found = [span for span in found if self._matters(span)]
        if not found or not is_static(self.version):
            message = f"no single literal in the recipe sets its version, {self.version or 'which is empty'}"
            raise ToolError(message, location, "write it out in one place, and derive its parts from that")
        return found

    @cached_property
    def _candidates(self) -> list[Span]:
        text = self.text
        values = [setter.value for setter in text.setters]
        values += (Span(*line.span(1)) for line in text.search(_VERSION_LINE, text.whole))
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

    def _edit(self, span: Span, new: str) -> Edit:
        new = respelled(self.text[span], new)
        is_bare = self.text.code[span.start - 1] in " =("
        in_jinja = any(s.is_jinja and s.value.start <= span.start < s.value.end for s in self.text.setters)
        reads_as_number = re.fullmatch(r"\d+\.\d*0", new)  # 1.10 would become 1.1
        return Edit(span, f'"{new}"' if is_bare and (in_jinja or reads_as_number) else new)


def _leading_output(rendered: Rendered) -> str | None:
    """The output whose version the source has, where the recipe's own version is another."""
    addresses = " ".join(part for source in sources_of(rendered)[:1] for part in source.address)
    if find_version(rendered.document["package"]["version"].text, addresses):
        return None
    return next((output.name for output in rendered.outputs if find_version(output.version, addresses)), None)


def _parts(version: str) -> list[str]:
    return re.findall(r"\d+|[a-z]+", re.sub(r"^\D+", "", version).lower())


def respelled(like: str, version: str) -> str:
    """`1_5_0`, where the old version was written `1_4_0`."""
    separator = re.fullmatch(r"\d+([_-])\d[^.]*", like)
    return version.replace(".", separator[1]) if separator else version


def version_pattern(version: str) -> str:
    """The version as a whole, with `.`, `_` or `-` between its numbers."""
    forms = dict.fromkeys(re.escape(version.replace(".", separator)) for separator in "._-")
    before = r"(?<!\d)(?<!\d\.)" if "." in version else r"(?<![\d.a-uw-z])"
    return rf"{before}(?:{'|'.join(forms)})(?!\.?\d)"


def find_version(version: str, text: str) -> re.Match[str] | None:
    """Its last place in the text: the name before it may have numbers too."""
    return next(reversed(list(re.finditer(version_pattern(version), text))), None) if version else None
