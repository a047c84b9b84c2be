"""A `Package` as meta.yaml."""

import re
from collections.abc import Sequence

from feedstock_tool.convert.package import ALWAYS, Condition, Conditional, Slot, Source, Test, Text
from feedstock_tool.cuda.toolkits import NO_CUDA
from feedstock_tool.render import yaml_text
from feedstock_tool.render.conditions import selector
from feedstock_tool.render.templating import fill
from feedstock_tool.render.writer import WITH_CUDA, RecipeWriter, as_item, indented

_WITHOUT_CUDA: Condition = ((Test("cuda", "==", NO_CUDA),),)


class MetaYamlWriter(RecipeWriter):
    def text(self, maintainers: Sequence[str]) -> str:
        versions = [entry for entry in self.contents[Slot.VERSION] if isinstance(entry.item, str)]
        if_cuda = selector(WITH_CUDA) if self.has_cpu else ""
        return fill(
            "meta.yaml.j2",
            **self.shared_values(maintainers),
            variables=self.items(self.contents[Slot.VARIABLES]),
            version=[
                *self.open_items(self.contents[Slot.VERSION]),
                *(f'{{% set version = "{entry.item}" %}}{selector(entry.when)}' for entry in versions),
            ],
            version_is_float=any(re.fullmatch(r"\d+\.\d+", str(entry.item)) for entry in versions),
            source=self._source(),
            skip=[f"skip: true{selector(self.package.skip)}"] if self.package.skip else [],
            if_cuda=if_cuda,
            if_cpu=selector(_WITHOUT_CUDA) if self.has_cpu else "",
            cuda_and=if_cuda.removeprefix("  # [").replace("]", " and "),
        )

    def conditional(self, texts: list[str], when: Condition) -> list[str]:
        return [f"- {text}{selector(when)}" for text in texts]

    def field(self, key: str, choices: list[tuple[Text, Condition]]) -> list[str]:
        lines = []
        for value, when in choices:
            head, *rest = yaml_text.block(value) if when == ALWAYS else [self.scalar(value)]
            lines += [f"{key}: {head}{selector(when)}", *rest]
        return lines

    def _source(self) -> list[str]:
        entries = self.contents[Slot.SOURCE]
        main = [*(line for entry in entries for line in self._source_lines(entry)), *self.patches()]
        if not self.contents[Slot.MORE_SOURCES]:
            return main
        # Alternatives share one list item, whose dash has to stand whichever of them is selected.
        is_plain = len(entries) == 1 and isinstance(entries[0].item, Source) and entries[0].when == ALWAYS
        lines = as_item(main) if is_plain else ["-", *indented(main)]
        for entry in self.contents[Slot.MORE_SOURCES]:
            found = self._source_lines(entry)
            lines += as_item(found) if isinstance(entry.item, Source) else found
        return lines

    def _source_lines(self, entry: Conditional) -> list[str]:
        if not isinstance(entry.item, Source):
            return self.open_items([entry])
        values = self.source_values(entry.item)
        return [f"{key}: {self.scalar(value)}{selector(entry.when)}" for key, value in values.items()]
