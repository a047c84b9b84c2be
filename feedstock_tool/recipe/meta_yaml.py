"""One variant of a meta.yaml, as conda-build would render it before solving."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property, partial

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.platforms import Target
from feedstock_tool.recipe import usage
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.functions import Functions
from feedstock_tool.recipe.limits import MAX_RENDERED_BYTES, Tally, TooMuchWork
from feedstock_tool.recipe.line_marks import source_line, without_marks
from feedstock_tool.recipe.model import Output, Rendered, Undefined, is_static
from feedstock_tool.recipe.outputs import finished, read_output
from feedstock_tool.recipe.sandbox import Sandbox
from feedstock_tool.recipe.selectors import SelectedText, selector_names
from feedstock_tool.recipe.unknown import Observed
from feedstock_tool.recipe.variants import Variants
from feedstock_tool.versions import package_name
from feedstock_tool.yaml_nodes import Locator, Node, parse_yaml, require_mapping, span_at

_SKIP = re.compile(r"^ {1,4}skip: *(true|yes)\b", re.MULTILINE | re.IGNORECASE)
_JINJA = re.compile(r"\{[{%](?:[^}]|\}(?<![}%]\})){0,2000}")
_WORD = re.compile(r"\w+")


class MetaYaml:
    def __init__(self, folder: RecipeFolder, text: str, environment: Mapping[str, str]) -> None:
        self.folder = folder
        self.environment = environment
        self.path = folder.feedstock.recipe
        self.selected = SelectedText(self.path, text)
        self.undefined: dict[str, Undefined] = {}
        self._line = partial(Location.of_line, self.path, text)
        self._sandbox = Sandbox(folder, is_v1=False)
        self._whole = self.selected.text(frozenset())
        self._in_jinja = set(_WORD.findall(" ".join(_JINJA.findall(self._whole))))
        self._texts: dict[frozenset[str], str] = {frozenset(): self._whole}
        self._documents: dict[str, Node] = {}
        self._rendered_bytes = 0
        self._parsed = Tally()  # of skipped variants too
        self._found: dict[str, tuple[set[str], set[str]]] = {}

    @cached_property
    def mentioned(self) -> set[str]:
        """Every word in its selectors and Jinja."""
        return self._in_jinja.union(_WORD.findall(" ".join(s.text for s in self.selected.selectors)))

    def candidate_keys(self, keys: Collection[str]) -> set[str]:
        """The keys that some variant may use."""
        in_jinja, as_items = self._keys_in(self._whole, keys)
        in_selectors = usage.keys_in_selectors([selector.text for selector in self.selected.selectors])
        in_scripts = (
            key for name in self.folder.names if "/" not in name for key in self._keys_in_script(name)
        )
        return (in_jinja | as_items | in_selectors).union(in_scripts).intersection(keys)

    def signature(self, target: Target, values: Mapping[str, str]) -> Hashable:
        """Equal for two variants that differ at most in their compilers and Python's version."""
        names = selector_names(target, values, self.environment)
        names |= {**dict.fromkeys(["CONDA_PY", "PY_VER"], values.get("python")), "SUBDIR": target.platform}
        read = [names[name] for name in sorted(self._in_jinja.intersection(names) - {"environ", "os"})]
        return self.selected.choices(names), *read

    def render(
        self, target: Target, values: Mapping[str, str], variants: Variants, may_skip: bool = True
    ) -> Rendered | None:
        """None where the variant is skipped."""
        names = selector_names(target, values, self.environment)
        false = self.selected.choices(names)
        source = self._texts.get(false) or self._texts.setdefault(false, self.selected.text(false))
        functions, record = Functions(target, values, self.environment), Observed()
        try:
            marked = self._sandbox.render(
                source, {**names, **values, **functions.conda_build()}, record, self._line
            )
            document = self._documents.get(marked) or self._documents.setdefault(marked, self._parse(marked))
        except ToolError as error:
            if _SKIP.search(source) and not isinstance(error, TooMuchWork):
                return None
            raise
        if (
            may_skip
            and document["build"]["skip"].is_set
            and not record.guessed
            and is_static(document["build"]["skip"].text)
        ):
            return None
        for name in record.undefined - self.undefined.keys():
            self.undefined[name] = Undefined(name, self._first_use(name, source), in_condition=False)
        outputs = [
            read_output(node, document, values, functions.toolchains) for node in _output_nodes(document)
        ]
        used = self._keys_of_outputs(source, document, outputs, values, target)
        everything = set().union(*used)
        if document["outputs"]:  # the top level is built too
            top = read_output(document, document, values, functions.toolchains)
            everything |= self._used_keys(source, self._top_lines(document), top, values, "build.sh")

        def chosen(keys: set[str]) -> dict[str, str]:
            return {key: values[key] for key in sorted(keys.intersection(values))}

        done = finished(outputs, list(map(chosen, used)), target.platform)
        return Rendered(chosen(everything), document, document, done, record.guessed) if done else None

    def _keys_of_outputs(
        self,
        source: str,
        document: Node,
        outputs: Sequence[Output],
        values: Mapping[str, str],
        target: Target,
    ) -> list[set[str]]:
        """conda-build looks for an output's keys only in its own lines, unless it has the recipe's name."""
        top_script = "bld.bat" if target.platform.startswith("win") else "build.sh"
        if not document["outputs"]:
            return [self._used_keys(source, None, output, values, top_script) for output in outputs]
        top = self._top_lines(document)
        starts = sorted({node.location.line for node in document["outputs"].items})
        used = []
        for output in outputs:
            lines: set[int] = set()
            if output.node is not document:
                start = output.node.location.line
                end = next(
                    (n for n in range(start + 1, len(self.selected.lines) + 1) if n in top or n in starts),
                    None,
                )
                lines.update(range(start, end or len(self.selected.lines) + 1))
            is_top = output.name == document["package"]["name"].text
            script = top_script if is_top else output.node["script"].text
            used.append(self._used_keys(source, lines | top if is_top else lines, output, values, script))
        return used

    def _top_lines(self, document: Node) -> set[int]:
        starts = [node.key_location.line for node in document.mapping.values()]
        first = document["outputs"].key_location.line
        end = min((line for line in starts if line > first), default=len(self.selected.lines) + 1)
        return {*range(1, first), *range(end, len(self.selected.lines) + 1)}

    def _used_keys(
        self, source: str, lines: set[int] | None, output: Output, values: Mapping[str, str], script: str
    ) -> set[str]:
        selectors = [s.text for s in self.selected.selectors if lines is None or s.line in lines]
        if lines is not None:
            source = "\n".join([line for number, line in enumerate(source.split("\n"), 1) if number in lines])
        in_jinja, as_items = self._keys_in(source, values)
        in_host, in_build, in_run = (
            {r.name.replace("-", "_") for r in output.required(s)} for s in ("host", "build", "run")
        )
        needless = (in_run - in_build) | (in_build & {"python", "numpy"} if in_host else set())
        used = in_jinja | usage.keys_in_selectors(selectors) | self._keys_in_script(script)
        used |= as_items - (needless - in_host)
        build = output.node["build"]
        used = used.union(build["force_use_keys"].texts).difference(build["force_ignore_keys"].texts)
        return used - {"target_platform", "python"} if output.noarch else used - {"target_platform"}

    def _keys_in_script(self, name: str) -> set[str]:
        text = (name.endswith((".sh", ".bat")) and self.folder.text(name)) or ""
        return usage.keys_in_script(text) if name.endswith(".sh") else usage.keys_in_batch_file(text)

    def _keys_in(self, source: str, keys: Collection[str]) -> tuple[set[str], set[str]]:
        if source not in self._found:
            self._found[source] = usage.keys_in_jinja(source, keys), usage.keys_as_items(source)
        return self._found[source]

    def _first_use(self, name: str, source: str) -> Location:
        for tag in _JINJA.finditer(source):
            if found := re.search(rf"(?<![\w.'\"]){re.escape(name)}\b", tag[0]):
                place = Location.at_offset(self.path, source, tag.start() + found.start())
                return Location(
                    self.path, place.line, place.column, len(name), self.selected.lines[place.line - 1]
                )
        return self._line(1)

    def _parse(self, marked: str) -> Node:
        self._rendered_bytes += len(marked)
        if self._rendered_bytes > MAX_RENDERED_BYTES:
            message = f"the variants together pass the limit of {MAX_RENDERED_BYTES:,} characters"
            raise TooMuchWork(message, self._line(1), "use fewer variants")
        document = require_mapping(parse_yaml(without_marks(marked), self._locator(marked)))
        self._parsed.count(document)
        return document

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
