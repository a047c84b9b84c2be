"""Which variant keys conda-build takes a recipe to use. It goes by the look of the text, and so must we."""

import re
from collections.abc import Collection, Sequence

from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.model import Output
from feedstock_tool.recipe.selectors import SelectedText, Selector
from feedstock_tool.recipe.tags import words_in
from feedstock_tool.yaml_nodes import Node

_FIRST_IN_EXPRESSION = re.compile(r"""\{\s*(?:pin_[a-z]+\(\s*['"])?(\w+)(?=\W[^\n]{0,500}?\}\})""")
_TOOLCHAIN = re.compile(r"""\{\s*(compiler|stdlib)\(['"](\w+)['"]""")
_STATEMENT = re.compile(r"(?<!\{)\{%\s*(if|elif|for|set)([^\n]{0,2000})%\}")
_BARE_ITEM = re.compile(r"^[ \t]+-[ \t]+([\w-]+)[ \t]*(?:[ \t][\[#].*)?$", re.MULTILINE)
_IN_SELECTOR = re.compile(r"(\w+)(?=[=\s<>!]|$)")
_FIRST_EXPANSION = re.compile(r"^[^$\n]*\$\{?\s*(\w+)(?=[\s|}])", re.MULTILINE)
_BEFORE_SELECTOR = re.compile(r"[^#\[]*#?\s")
_FORCED = re.compile(r"force_use_keys:(.*)")
_NOT_FOR_BUILD_ALONE = frozenset(["python", "numpy"])  # conda-build's `ignore_build_only_deps`


class KeyUsage:
    """The keys in use in one meta.yaml. `source` is its text with one variant's selectors applied."""

    def __init__(self, folder: RecipeFolder, selected: SelectedText) -> None:
        self.folder = folder
        self.selected = selected
        self._by_selector_line = {s.line: keys_in_selector(selected, s) for s in selected.selectors}
        self._by_script: dict[str, set[str]] = {}
        self._found: dict[str, tuple[set[str], set[str]]] = {}

    def candidates(self, whole: str, keys: Collection[str]) -> set[str]:
        """The keys that some variant may use. `whole` is the recipe with all its lines."""
        in_jinja, as_items = self._in_text(whole, keys)
        in_selectors = (_IN_SELECTOR.findall(selector.text) for selector in self.selected.selectors)
        in_scripts = (self._in_script(name) for name in self.folder.names if "/" not in name)
        forced = words_in(*_FORCED.findall(whole))
        return (in_jinja | as_items | forced).union(*in_selectors, *in_scripts).intersection(keys)

    def of_outputs(
        self, source: str, document: Node, outputs: Sequence[Output], keys: Collection[str], platform: str
    ) -> list[set[str]]:
        """The variant keys that each output uses.

        conda-build looks for them only in the output's own lines, unless it has the recipe's name.
        """
        in_top_script = self._in_script("bld.bat" if platform.startswith("win") else "build.sh")
        if not document["outputs"]:
            return [self._used(source, None, output, keys, in_top_script) for output in outputs]
        top = self._top_lines(document)
        boundaries = top | {node.location.line for node in document["outputs"].items}
        # It chooses the variants to render before it reads any output's script.
        varied = in_top_script.union(*self._in_text(source, keys), self._in_selectors(None))
        used = []
        for output in outputs:
            lines: set[int] = set()
            if output.node is not document:
                start = output.node.location.line
                end = min((line for line in boundaries if line > start), default=self._end)
                lines.update(range(start, end))
            if output.name == document["package"]["name"].text:
                used.append(self._used(source, lines | top, output, keys, in_top_script))
            else:
                in_script = self._in_script(output.node["script"].text) & varied
                used.append(self._used(source, lines, output, keys, in_script))
        return used

    def of_top_level(self, source: str, top: Output, keys: Collection[str]) -> set[str]:
        """The variant keys that the top level of a recipe with outputs uses, since it is built too."""
        return self._used(source, self._top_lines(top.node), top, keys, self._in_script("build.sh"))

    @property
    def _end(self) -> int:
        return len(self.selected.lines) + 1

    def _top_lines(self, document: Node) -> set[int]:
        starts = [node.key_location.line for node in document.mapping.values()]
        first = document["outputs"].key_location.line
        after = min((line for line in starts if line > first), default=self._end)
        return {*range(1, first), *range(after, self._end)}

    def _used(
        self, source: str, lines: set[int] | None, output: Output, keys: Collection[str], in_script: set[str]
    ) -> set[str]:
        if lines is not None:
            source = "\n".join([line for number, line in enumerate(source.split("\n"), 1) if number in lines])
        in_jinja, as_items = self._in_text(source, keys)
        in_recipe = in_jinja | as_items | self._in_selectors(lines)
        used = in_script | (in_recipe - (as_items & _needless(output)))
        build = output.node["build"]
        used = used.union(build["force_use_keys"].texts).difference(build["force_ignore_keys"].texts)
        return used - {"target_platform", "python"} if output.noarch else used - {"target_platform"}

    def _in_selectors(self, lines: set[int] | None) -> set[str]:
        found = self._by_selector_line.items()
        return {key for line, keys in found if lines is None or line in lines for key in keys}

    def _in_script(self, name: str) -> set[str]:
        if name not in self._by_script:
            text = (name.endswith((".sh", ".bat")) and self.folder.text(name)) or ""
            search = _keys_in_script if name.endswith(".sh") else _keys_in_batch_file
            self._by_script[name] = search(text)
        return self._by_script[name]

    def _in_text(self, source: str, keys: Collection[str]) -> tuple[set[str], set[str]]:
        if source not in self._found:
            self._found[source] = _keys_in_jinja(source, keys), _keys_as_items(source)
        return self._found[source]


def _needless(output: Output) -> set[str]:
    """The listed keys that don't count: those in `run` alone, and a Python in `build` alone."""
    in_host, in_build = ({r.name.replace("-", "_") for r in output.required(s)} for s in ("host", "build"))
    in_run = {requirement.text for requirement in output.required("run")}
    return ((in_run - in_build) | ((in_build - in_run) & _NOT_FOR_BUILD_ALONE)) - in_host


def keys_in_selector(text: SelectedText, selector: Selector) -> list[str]:
    """The keys that conda-build sees in a selector.

    It sees them only after exactly `# [`, and not before a `)` or `.`, as in `str(key)`.
    """
    is_seen = _BEFORE_SELECTOR.fullmatch(text.lines[selector.line - 1], 0, selector.column)
    return _IN_SELECTOR.findall(selector.text) if is_seen else []


def _keys_in_jinja(text: str, keys: Collection[str]) -> set[str]:
    """The keys that conda-build sees in Jinja: the first word of `{{ key | f }}`, any of a statement."""
    found = set(_FIRST_IN_EXPRESSION.findall(text))
    for kind, language in _TOOLCHAIN.findall(text):
        found |= {f"{language}_{kind}", f"{language}_{kind}_version"}
    if re.search(r"\{\{\s*cdt\(", text):
        found |= {key for key in keys if key.startswith("cdt_")}
    for keyword, rest in _STATEMENT.findall(text):
        if keyword == "set":
            found |= words_in(rest.partition("=")[2])
        elif keyword == "for":
            found.update(re.findall(r"in\s*(\w+)", rest))
        else:  # here even a part of a word counts
            found |= {key for key in keys if key in rest}
    return found


def _keys_as_items(text: str) -> set[str]:
    """The keys that stand alone as a list item, such as `- python`."""
    return {name.replace("-", "_") for name in _BARE_ITEM.findall(text)}


def _keys_in_script(text: str) -> set[str]:
    """The keys that conda-build sees in a shell script.

    It sees only `$key` or `${key}`, as the first expansion of a line, and not before a closing quote.
    """
    return set(_FIRST_EXPANSION.findall(text))


def _keys_in_batch_file(text: str) -> set[str]:
    return set(re.findall(r"(?=%(\w+)%)", text))
