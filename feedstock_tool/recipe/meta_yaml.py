"""One variant of a meta.yaml, as conda-build would render it before solving."""

import re
from collections.abc import Collection, Hashable, Mapping
from functools import cached_property, partial

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.platforms import Target
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.functions import Functions
from feedstock_tool.recipe.limits import MAX_RENDERED_BYTES, Tally, TooMuchWork
from feedstock_tool.recipe.line_marks import source_line, without_marks
from feedstock_tool.recipe.model import Rendered, Undefined, is_static
from feedstock_tool.recipe.outputs import finished, read_output
from feedstock_tool.recipe.sandbox import Sandbox
from feedstock_tool.recipe.selectors import SelectedText, selector_names
from feedstock_tool.recipe.tags import TAG, jinja_tags, words_in
from feedstock_tool.recipe.unknown import Observed
from feedstock_tool.recipe.usage import KeyUsage
from feedstock_tool.recipe.variants import Variants
from feedstock_tool.versions import package_name
from feedstock_tool.yaml_nodes import Locator, Node, parse_yaml, require_mapping, span_at

_BLOCK = re.compile(r"\{%[-+]?\s*end")
_FOLDED_OR_CONTINUED = re.compile(r"[:-] +>[-+]?\n|[\\^]\n\n")
_SKIP = re.compile(r"^ {1,4}skip: *(true|yes)\b", re.MULTILINE | re.IGNORECASE)


class MetaYaml:
    def __init__(self, folder: RecipeFolder, text: str, environment: Mapping[str, str]) -> None:
        self.environment = environment
        self.path = folder.feedstock.recipe
        self.selected = SelectedText(self.path, text)
        self.undefined: dict[str, Undefined] = {}
        self._line = partial(Location.of_line, self.path, text)
        self._sandbox = Sandbox(folder, is_v1=False)
        self._whole = self.selected.text(frozenset())
        self._in_jinja = words_in(*jinja_tags(self._whole))
        self._deciding = self._in_jinja - {"environ", "os"}
        self._texts: dict[frozenset[str], str] = {frozenset(): self._whole}
        self._documents: dict[str, Node] = {}
        self._skipped: set[frozenset[str]] = set()  # the selectors that skip a variant, whatever its values
        self._rendered_bytes = 0
        self._parsed = Tally()  # of skipped variants too
        self._usage = KeyUsage(folder, self.selected)

    @cached_property
    def mentioned(self) -> set[str]:
        """Every word in its selectors and Jinja."""
        return self._in_jinja | words_in(*(selector.text for selector in self.selected.selectors))

    def candidate_keys(self, keys: Collection[str]) -> set[str]:
        """The keys that some variant may use."""
        return self._usage.candidates(self._whole, keys)

    def signature(self, target: Target, values: Mapping[str, str]) -> Hashable:
        """A key that is equal for variants that differ at most in their compilers and Python's version."""
        names = selector_names(target, values, self.environment)
        names |= {**dict.fromkeys(["CONDA_PY", "PY_VER"], values.get("python")), "SUBDIR": target.platform}
        read = [names[name] for name in sorted(self._deciding.intersection(names))]
        return self.selected.choices(names), *read

    def render(
        self, target: Target, values: Mapping[str, str], variants: Variants, may_skip: bool = True
    ) -> Rendered | None:
        """Renders one variant, or returns None if the recipe skips it."""
        names = selector_names(target, values, self.environment)
        false = self.selected.choices(names)
        if may_skip and false in self._skipped:
            return None
        source = self._texts.get(false) or self._texts.setdefault(false, self.selected.text(false))
        functions, record = Functions(target, values, self.environment), Observed()
        try:
            marked = self._sandbox.render(
                source, {**names, **values, **functions.conda_build()}, record, self._line
            )
            document = self._documents.get(marked) or self._documents.setdefault(
                marked, self._parse(marked, source)
            )
        except ToolError as error:
            if _SKIP.search(source) and not isinstance(error, TooMuchWork):
                return None
            raise
        skip = document["build"]["skip"]
        if may_skip and skip.is_set and is_static(skip.text) and not record.guessed:
            if "{" not in skip.location.excerpt and not _BLOCK.search(source):
                self._skipped.add(false)
            return None
        for name in record.undefined - self.undefined.keys():
            self.undefined[name] = Undefined(name, self._first_use(name, source), in_condition=False)
        outputs = [
            read_output(node, document, values, functions.toolchains) for node in _output_nodes(document)
        ]
        used = self._usage.of_outputs(source, document, outputs, values, target.platform)
        everything = set().union(*used)
        if document["outputs"]:
            top = read_output(document, document, values, functions.toolchains)
            everything |= self._usage.of_top_level(source, top, values)

        def chosen(keys: set[str]) -> dict[str, str]:
            return {key: values[key] for key in sorted(keys.intersection(values))}

        done = finished(outputs, list(map(chosen, used)), target.platform)
        if not done:
            return None
        return Rendered(
            chosen(everything), document, document, done, record.guessed, tuple(record.environment)
        )

    def _first_use(self, name: str, source: str) -> Location:
        for tag in TAG.finditer(source):
            if found := re.search(rf"(?<![\w.'\"]){re.escape(name)}\b", tag[0]):
                place = Location.at_offset(self.path, source, tag.start() + found.start())
                return Location(
                    self.path, place.line, place.column, len(name), self.selected.lines[place.line - 1]
                )
        return self._line(1)

    def _parse(self, marked: str, source: str) -> Node:
        self._rendered_bytes += len(marked)
        if self._rendered_bytes > MAX_RENDERED_BYTES:
            message = f"the variants together pass the limit of {MAX_RENDERED_BYTES:,} characters"
            raise TooMuchWork(message, self._line(1), "use fewer variants")
        text, locator = without_marks(marked), self._locator(marked)
        if _FOLDED_OR_CONTINUED.search(source):
            text, locator = self._without_removed_lines(text, locator, source)
        document = require_mapping(parse_yaml(text, locator))
        self._parsed.count(document)
        return document

    def _without_removed_lines(self, text: str, locator: Locator, source: str) -> tuple[str, Locator]:
        """A comment or a false selector leaves no empty line, which would end a folded text or a command."""
        lines, selected, written = text.split("\n"), source.split("\n"), self.selected.lines

        def is_removed(index: int) -> bool:
            number = locator(index, 0).line
            follows_itself = index > 0 and number == locator(index - 1, 0).line  # a truly empty line does
            return not selected[number - 1] and bool(written[number - 1].strip()) and not follows_itself

        kept = [index for index in range(len(lines)) if lines[index] or not is_removed(index)]
        return (
            "\n".join(lines[index] for index in kept),
            lambda line, column: locator(kept[min(line, len(kept) - 1)], column),
        )

    def _locator(self, marked: str) -> Locator:
        rendered, lines, path = marked.split("\n"), self.selected.lines, self.path
        has_marks = len(without_marks(marked)) < len(marked)

        def locate(line: int, column: int) -> Location:
            number = min(source_line(rendered, line) if has_marks else line + 1, len(lines))
            while number > 1 and not lines[number - 1].strip():
                number -= 1
            excerpt = lines[number - 1]
            if line >= len(rendered) or without_marks(rendered[line])[:column] != excerpt[:column]:
                column = len(excerpt) - len(excerpt.lstrip(" -"))
            return span_at(path, number, column, excerpt)

        return locate


def _output_nodes(document: Node) -> list[Node]:
    """The mapping of each package. An output with the recipe's own name inherits from the top."""
    name = document["package"]["name"].text
    listed = [node for node in document["outputs"].items if node.mapping]
    if not listed:
        return [document]
    nodes = []
    for node in listed:
        if node["name"].text == name:
            inherited = {
                section: (node[section] or document[section]).with_value(
                    {**document[section].mapping, **node[section].mapping}
                )
                for section in ("requirements", "build", "about")
                if not isinstance(node[section].value, list)
            }
            node = node.with_value({"test": document["test"], **node.mapping, **inherited})
        nodes.append(node)
    names = {node["name"].text for node in listed}
    if name not in names and names.intersection(map(package_name, document["requirements"]["run"].texts)):
        nodes.append(document)
    return [node for node in nodes if not node["build"]["skip"].is_set]
