"""One variant of a recipe.yaml, as rattler-build would render it before solving."""

import re
from collections.abc import Collection, Hashable, Mapping

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.platforms import Target
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.functions import Functions
from feedstock_tool.recipe.model import Output, Rendered, Undefined
from feedstock_tool.recipe.outputs import finished, read_output
from feedstock_tool.recipe.sandbox import Sandbox
from feedstock_tool.recipe.tags import words_in
from feedstock_tool.recipe.v1_shape import document_shape, output_shape
from feedstock_tool.recipe.v1_templates import Evaluation
from feedstock_tool.recipe.variants import Variants
from feedstock_tool.yaml_nodes import Node, parse_file, require_mapping

_KEY_SUFFIX = re.compile(r"_(compiler|stdlib)(_version)?$|(?<=^cdt)_.*")  # of keys that a function reads


class RecipeYaml:
    selected = None

    def __init__(self, folder: RecipeFolder, text: str, environment: Mapping[str, str]) -> None:
        self.environment = environment
        self.document = require_mapping(parse_file(folder.feedstock.recipe, text))
        if (schema := self.document["schema_version"]).text not in ("", "1"):
            raise ToolError(
                f"schema version {schema.text} is unknown", schema.location, "write `schema_version: 1`"
            )
        for name, node in self.document["context"].mapping.items():
            if "-" in name:
                help = f"write `{name.replace('-', '_')}`"
                raise ToolError("a name in `context` cannot hold a `-`", node.key_location, help)
        self.undefined: dict[str, Undefined] = {}
        self._sandbox = Sandbox(folder, is_v1=True)
        self._words = words_in(text, text.replace("-", "_"))
        expressions = [" ".join(re.findall(r"\$\{\{.{0,2000}?\}\}", text, re.DOTALL))]
        for node in self.document.walk():
            if node.key is not None and node.key.value in ("if", "skip"):
                expressions += node.texts
        self.mentioned = words_in(*expressions)
        self._called = words_in(" ".join(expressions).replace("-", "_"))  # `go_cgo`, of `go-cgo`

    def candidate_keys(self, keys: Collection[str]) -> set[str]:
        """The keys that some variant may use."""
        return {key for key in keys if key in self._words or _KEY_SUFFIX.sub("", key) in self._called}

    def signature(self, target: Target, values: Mapping[str, str]) -> Hashable:
        """A key that is equal for variants that differ at most in their compilers and Python's version."""
        names = {**values, **Functions(target, values, self.environment).rattler_build()}
        read = (names[name] for name in sorted(self.mentioned.intersection(names)))
        return tuple(value for value in read if isinstance(value, str | bool))

    def render(
        self, target: Target, values: Mapping[str, str], variants: Variants, may_skip: bool = True
    ) -> Rendered | None:
        """Renders one variant, or returns None if the recipe skips it."""
        functions = Functions(target, values, self.environment)
        names = {key: variants.typed(key, values[key]) for key in self.mentioned.intersection(values)}
        evaluation = Evaluation(self._sandbox, names | functions.rattler_build())
        try:
            return self._render(evaluation, target, values, functions, may_skip)
        finally:
            self.undefined |= {f"{entry.name} {entry.location.line}": entry for entry in evaluation.undefined}

    def _render(
        self,
        evaluation: Evaluation,
        target: Target,
        values: Mapping[str, str],
        functions: Functions,
        may_skip: bool,
    ) -> Rendered | None:
        raw = self.document
        from_variant: set[str] = set()  # an entry may read the variant key of its own name
        defined: set[str] = set()
        for name, node in raw["context"].mapping.items():
            evaluation.names[name] = evaluation.context_value(node)
            from_variant |= evaluation.take_read() - defined
            defined.add(name)
        if may_skip and evaluation.is_skipped(raw["build"]):
            return None
        top = {
            key: evaluation.value(node, key == "tests")
            for key, node in raw.mapping.items()
            if key not in ("context", "outputs")
        }
        shared = from_variant | (evaluation.take_read() - defined)
        listed = self._outputs(evaluation)
        if raw["outputs"]:
            top["outputs"] = raw["outputs"].changed_to([node for node, _ in listed])
        native = raw.with_value({key: top.get(key, node) for key, node in raw.mapping.items()})
        document = document_shape(native)
        stages = {node["staging"]["name"].text: (node, read) for node, read in listed if node["staging"]}
        outputs, used = [], []
        for node, read in listed if raw["outputs"] else [(native, set())]:
            if not node["staging"]:
                stage, stage_read = stages.get(
                    (node["inherit"]["from"] or node["inherit"]).text, (node["inherit"], set())
                )
                shaped = output_shape(node, native, stage) if node is not native else document
                noarch = shaped["build"]["noarch"].text == "python"
                pins = {key: value for key, value in values.items() if key != "python"} if noarch else values
                outputs.append(read_output(shaped, document, pins, functions.toolchains))
                keys = shared | read | _bare_names(node) | stage_read | _bare_names(stage)
                variant = node["build"]["variant"] or native["build"]["variant"]
                keys = (keys | _as_keys(variant["use_keys"])) - _as_keys(variant["ignore_keys"])
                used.append(keys - {"target_platform", "python"} if noarch else keys - {"target_platform"})
        _follow_exact_pins(outputs, used)
        chosen = [{key: values[key] for key in sorted(keys.intersection(values))} for keys in used]
        everything = dict(sorted(item for variant in chosen for item in variant.items()))
        done = finished(outputs, chosen, target.platform)
        if not done:
            return None
        record = evaluation.record
        return Rendered(everything, document, native, done, record.guessed, tuple(record.environment))

    def _outputs(self, evaluation: Evaluation) -> list[tuple[Node, set[str]]]:
        """Each output that is not skipped, with the variables that it reads."""
        found = []
        for node in evaluation.items(self.document["outputs"]):
            if not evaluation.is_skipped(node["build"]):
                found.append(
                    (evaluation.value(node), evaluation.take_read() - self.document["context"].mapping.keys())
                )
            evaluation.take_read()
        return found


def _as_keys(listed: Node) -> set[str]:
    return {text.replace("-", "_") for text in listed.texts}


def _bare_names(node: Node) -> set[str]:
    return _as_keys(node["requirements"]["build"]) | _as_keys(node["requirements"]["host"])


def _follow_exact_pins(outputs: list[Output], used: list[set[str]]) -> None:
    """An output that pins another exactly is built once for each of that one's variants."""
    keys_of = {output.name: keys for output, keys in zip(outputs, used, strict=True)}
    for _ in outputs[1:]:
        for output in outputs:
            for requirement in output.required("build", "host", "run"):
                if "${PIN/exact" in requirement.text:
                    keys_of[output.name] |= keys_of.get(requirement.name, set())
