"""conda_build_config.yaml, variants.yaml, the files of .ci_support, and the built-in pinning."""

from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import DATA, read_text
from feedstock_tool.platforms import Target
from feedstock_tool.recipe.functions import Functions
from feedstock_tool.recipe.sandbox import Sandbox
from feedstock_tool.recipe.selectors import SelectedText, selector_names
from feedstock_tool.recipe.v1_templates import Evaluation
from feedstock_tool.recipe.variants import Variants
from feedstock_tool.yaml_nodes import Node, parse_file

VARIANT_FILE = "conda_build_config.yaml"
V1_VARIANT_FILE = "variants.yaml"
_DIRECTIVES = ("extend_keys", "ignore_version", "ignore_build_only_deps")
_NOT_VARIANTS = frozenset(["zip_keys", "pin_run_as_build", *_DIRECTIVES])


class UnevenZip(ToolError):
    pass


class EmptyZip(UnevenZip):
    """No key of a group has a value: the file was not written for this platform."""


class VariantFile:
    """A variant file that may have selectors, such as conda_build_config.yaml."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.text = text
        self.selected = SelectedText(path, text)
        self._read: dict[frozenset[str], Variants] = {}

    def on(self, target: Target, environment: Mapping[str, str], **more: object) -> Variants:
        false = self.selected.choices(selector_names(target, {}, environment) | more)
        if false not in self._read:
            self._read[false] = variants_in(parse_file(self.path, self.text, self.selected.text(false)))
        return self._read[false]


def v1_variants(document: Node, target: Target, sandbox: Sandbox) -> Variants:
    return variants_in(Evaluation(sandbox, Functions(target, {}, {}).rattler_build()).value(document))


def variants_in(document: Node) -> Variants:
    if document and not document.mapping:
        help = "write each key with a list of values below it"
        raise ToolError("a variant file must be a mapping", document.location, help)
    values, nodes = {}, {}
    for name, node in document.mapping.items():
        items = node.value if isinstance(node.value, list) else node.items
        if name not in _NOT_VARIANTS and items and not node.mapping:
            key = name.replace("-", "_")
            values[key], nodes[key] = tuple(item.text for item in items), (node,)
    run_pins = {name: _run_pin(node) for name, node in document["pin_run_as_build"].mapping.items() if node}
    directives = {key: tuple(document[key].texts) for key in _DIRECTIVES if key in document.mapping}
    return Variants(values, _zip_groups(document["zip_keys"], values), nodes, run_pins, directives)


def _run_pin(node: Node) -> dict[str, str]:
    """The bounds of an entry of `pin_run_as_build`. `boost: x.x` is short for that `max_pin`."""
    return {key: bound.text for key, bound in node.mapping.items()} or {"max_pin": node.text}


def _zip_groups(node: Node, values: Mapping[str, tuple[str, ...]]) -> tuple[tuple[str, ...], ...]:
    groups = [group for group in ([node] if node.texts else node.items) if group.texts]
    seen: set[str] = set()
    for group in groups:
        for key in group.items:
            if key.text not in values:
                message = f"zip_keys names `{key.text}`, which has no values in this file"
                kind = UnevenZip if values.keys() & group.texts else EmptyZip
                raise kind(message, key.location, "give it as many values as the others in its group")
            if key.text in seen:
                raise UnevenZip(f"zip_keys names `{key.text}` twice", key.location, "join the two groups")
            seen.add(key.text)
        if len({len(values[key]) for key in group.texts}) > 1:
            counts = ", ".join(f"{key} has {len(values[key])}" for key in group.texts)
            message = f"zipped keys must have equally many values: {counts}"
            raise UnevenZip(
                message, group.items[0].location, "repeat values until the lists are equally long"
            )
    return tuple(tuple(group.texts) for group in groups)


def python_variants(versions: Collection[str]) -> Variants:
    """Pythons as conda-forge spells them."""
    python = tuple(map(_spelled_python, versions))
    is_min = tuple("false" if index else "true" for index in range(len(python)))
    return Variants({"python": python, "is_python_min": is_min}, (("is_python_min", "python"),))


def _spelled_python(version: str) -> str:
    """A Python as conda-forge's pinning spells it. A final `t` asks for the free-threaded build."""
    release = version.removesuffix("t")
    return f"{release}.* *_" + (f"cp{version.replace('.', '')}" if int(release[2:]) >= 13 else "cpython")


@cache
def _essentials() -> VariantFile:
    return VariantFile(DATA / "pinning.yaml", read_text(DATA / "pinning.yaml"))


@cache
def builtin_pinning(platform: str, with_cuda: bool, pythons: tuple[str, ...]) -> Variants:
    essentials = _essentials().on(Target(platform, platform), {}, with_cuda=with_cuda)
    return python_variants(pythons).over(Variants(essentials.values))
