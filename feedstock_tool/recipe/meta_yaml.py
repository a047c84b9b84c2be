"""One variant of a meta.yaml, as conda-build would render it before solving."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import is_within, read_text
from feedstock_tool.recipe import usage
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.functions import PIN, Functions, pin_range, with_star
from feedstock_tool.recipe.limits import TooMuchWork
from feedstock_tool.recipe.model import Output, Pin, Requirement, is_static, short_python
from feedstock_tool.recipe.sandbox import Sandbox, source_line, without_marks
from feedstock_tool.recipe.selectors import SelectedText, selector_names
from feedstock_tool.versions import package_name
from feedstock_tool.yaml_nodes import Locator, Node, parse_yaml

_SKIP = re.compile(r"^ {1,4}skip: *(true|yes)\b", re.MULTILINE | re.IGNORECASE)
_PINS = {"compatible": Pin.COMPATIBLE, "range": Pin.SUBPACKAGE, "exact": Pin.EXACT_SUBPACKAGE}
_NOT_IN_HASH = ("python", "r_base", "perl", "lua")  # the build string names these already


class MetaYaml:
    def __init__(self, feedstock: Feedstock, text: str, environment: Mapping[str, str]) -> None:
        self.feedstock = feedstock
        self.environment = environment
        self.selected = SelectedText(feedstock.recipe, text)
        self._sandbox = Sandbox(feedstock.recipe, text, feedstock.root)
        self._texts: dict[frozenset[str], str] = {}
        self._documents: dict[str, Node] = {}
        self._found: dict[str, tuple[set[str], set[str]]] = {}

    def candidate_keys(self, keys: Collection[str]) -> set[str]:
        """The keys that some variant may use."""
        in_jinja, as_items = self._keys_in(self.selected.text(frozenset()), keys)
        return (in_jinja | as_items | self._keys_everywhere).intersection(keys)

    def render(
        self, platform: str, values: Mapping[str, str]
    ) -> tuple[Node, dict[str, str], list[Output]] | None:
        """The document, the variant keys in use and the outputs; or None where the variant is skipped."""
        names = selector_names(platform, values, self.environment)
        false = self.selected.choices(names)
        source = self._texts.get(false) or self._texts.setdefault(false, self.selected.text(false))
        functions = Functions(platform, values, self.environment)
        try:
            marked = self._sandbox.render(source, {**names, **values, **functions.names()})
            document = self._documents.get(marked) or self._documents.setdefault(marked, self._parse(marked))
        except ToolError as error:
            if _SKIP.search(source) and not isinstance(error, TooMuchWork):
                return None
            raise
        if document["build"]["skip"].is_true:
            return None
        outputs = [self._output(node, document, values, functions) for node in _output_nodes(document)]
        in_jinja, as_items = self._keys_in(source, values)
        built_with = {
            r.name.replace("-", "_") for output in outputs for r in output.required("build", "host")
        }
        used = in_jinja | self._keys_everywhere | (as_items & built_with)
        used = used.union(document["build"]["force_use_keys"].texts) - {
            *document["build"]["force_ignore_keys"].texts
        }
        if outputs and all(output.noarch for output in outputs):
            used.discard("python")
        variant = {key: values[key] for key in sorted(used.intersection(values))}
        outputs = [_with_build_string(output, variant, platform) for output in outputs]
        return (document, variant, [_with_pins(output, outputs) for output in outputs]) if outputs else None

    @cached_property
    def _keys_everywhere(self) -> set[str]:
        """Selectors and scripts count in every variant."""
        found = usage.keys_in_selectors([selector.text for selector in self.selected.selectors])
        named = re.findall(
            r"^\s+(?:- )?script: *([\w./-]+\.sh) *$", self.selected.text(frozenset()), re.MULTILINE
        )
        for name in {"build.sh", *named}:
            path = self.feedstock.recipe_folder / name
            if path.is_file() and is_within(path, self.feedstock.root):
                found |= usage.keys_in_script(read_text(path))
        return found

    def _keys_in(self, source: str, keys: Collection[str]) -> tuple[set[str], set[str]]:
        if source not in self._found:
            self._found[source] = usage.keys_in_jinja(source, keys), usage.keys_as_items(source)
        return self._found[source]

    def _parse(self, marked: str) -> Node:
        document = parse_yaml(without_marks(marked), self._locator(marked))
        if not document.mapping:
            problem = "the recipe is not a YAML mapping" if document else "the recipe is empty"
            raise ToolError(problem, document.location, "begin with `package:`, and its `name` and `version`")
        return document

    def _locator(self, marked: str) -> Locator:
        def locate(line: int, column: int) -> Location:
            rendered = marked.split("\n")
            number = min(source_line(rendered, line), len(self.selected.lines))
            while number > 1 and not self.selected.lines[number - 1].strip():
                number -= 1
            excerpt = self.selected.lines[number - 1]
            if line >= len(rendered) or without_marks(rendered[line])[:column] != excerpt[:column]:
                column = len(excerpt) - len(excerpt.lstrip(" -"))
            width = len(re.split(r"\s+#", excerpt[column:])[0].rstrip())
            return Location(self.feedstock.recipe, number, column + 1, width, excerpt)

        return locate

    def _output(self, node: Node, document: Node, values: Mapping[str, str], functions: Functions) -> Output:
        package, build = document["package"], node["build"]
        version = node["version"] or package["version"]
        name = (node["name"] or package["name"]).text
        number = (build["number"] or node["number"] or document["build"]["number"]).text
        listed = node["requirements"]
        sections = {section: listed[section] for section in ("build", "host", "run", "run_constrained")}
        if isinstance(listed.value, list):
            sections |= {"host": listed, "run": listed}
        sections["test"] = node["test"]["requires"]
        noarch = (build["noarch"] or node["noarch"]).text

        def requirement(item: Node, section: str) -> Requirement:
            text = item.text.replace("${PKG_VERSION}", package["version"].text).replace("${PKG_NAME}", name)
            if section in ("build", "host") and (value := values.get(text.replace("-", "_"))):
                text = with_star(f"{text} {value}")
            return Requirement(text, package_name(text), item, toolchain=functions.toolchains.get(text, ""))

        requirements = {
            section: tuple(requirement(item, section) for item in listing.items if item.text)
            for section, listing in sections.items()
        }
        build_number = int(number) if re.fullmatch(r"[0-9]{1,18}", number) else 0
        return Output(
            name, version.text, build_number, build["string"].text, noarch, requirements, node, version
        )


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
                section: node[section].with_value({**document[section].mapping, **node[section].mapping})
                for section in ("requirements", "build", "about")
                if not isinstance(node[section].value, list)
            }
            node = node.with_value({"test": document["test"], **node.mapping, **inherited})
        nodes.append(node)
    names = {node["name"].text for node in listed}
    if name not in names and names.intersection(map(package_name, document["requirements"]["run"].texts)):
        nodes.append(document)
    return [node for node in nodes if not node["build"]["skip"].is_true]


def _with_build_string(output: Output, variant: Mapping[str, str], platform: str) -> Output:
    hashed = {
        key: value for key, value in variant.items() if not key.startswith(_NOT_IN_HASH) or " " in value
    }
    hashed |= {r.name: r.text for r in output.required("run") if r.name.startswith("__")}
    if hashed and not output.noarch:
        hashed["target_platform"] = platform
    digest = hashlib.sha1(json.dumps(hashed, sort_keys=True).encode()).hexdigest()[:7]
    if string := output.build_string:
        string = string.replace("${PKG_HASH}", digest).replace("${PKG_BUILDNUM}", str(output.build_number))
    else:
        uses_python = all(any(r.name == "python" for r in output.required(s)) for s in ("host", "run"))
        python = "" if output.noarch else short_python(variant.get("python", "")).replace(".", "")
        prefix = f"py{python}" * uses_python + f"h{digest}" * bool(hashed)
        string = f"{prefix}_{output.build_number}".lstrip("_")
    return replace(output, build_string=string)


def _with_pins(output: Output, outputs: list[Output]) -> Output:
    def resolved(requirement: Requirement) -> Requirement:
        if not (found := PIN.search(requirement.text)):
            return requirement
        pin = _PINS[found[1]]
        target = next((other for other in outputs if other.name == requirement.name), None)
        constraint = ""
        if target and pin is Pin.EXACT_SUBPACKAGE:
            constraint = f" {target.version} {target.build_string}"
        elif target and pin is Pin.SUBPACKAGE and is_static(target.version):
            constraint = " " + pin_range(target.version, found[2], found[3])
        return replace(requirement, text=requirement.text.replace(found[0], constraint).rstrip(), pin=pin)

    sections = {section: tuple(map(resolved, listed)) for section, listed in output.requirements.items()}
    return replace(output, requirements=sections)
