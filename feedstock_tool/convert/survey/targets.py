"""Where a build script chooses nvcc's targets, or the toolkit's folder, by itself."""

import ast
import re
from collections.abc import Iterator, Sequence

from feedstock_tool.convert.evidence import Finding, Kind
from feedstock_tool.convert.survey.python_files import Module, text_of
from feedstock_tool.convert.survey.reachability import Builder
from feedstock_tool.convert.survey.switches import TARGET_NAME, Read, example_of, variables_of

# The flags that follow_capability.sh edits. A path such as `kernels/sm_80` does not match.
TARGET_FLAG = re.compile(
    r"""(?<![\w/])(?:compute|sm)_(?:\d{2,3}[af]?|(?:\{[^}]*\})+)(?![\w/.])"""
    r"""|\barch["', =]+(?:native|all(?:-major)?)\b"""
)
TOOLKIT_PATH = re.compile(r"/usr/local/cuda(?:-[\d.]*\d)?\b")
_OPEN_FLAG = re.compile(r"(arch[= ](compute|sm)_|code=(compute|sm)_)(%|$)")


def script_targets(module: Module, reads: Sequence[Read], switches: Sequence[Finding]) -> Iterator[Finding]:
    formats = (module.parents[node] for text, node in module.strings() if _OPEN_FLAG.search(text))
    filling = {node for expression in formats for node in module.feeding(expression)}
    variables = [read for read in reads if TARGET_NAME.fullmatch(read.name) or read.node in filling]
    for read in variables:
        yield module.finding(Kind.TARGET_VARIABLE, f"{read.name}={example_of(module, read)}", read.node)
    yield from _assigned_lists(module, reads)
    checks_for_a_card = any(found.kind is Kind.CARD_CHECK for found in switches)
    builder = Builder(module, reads, variables_of(switches), has_card=checks_for_a_card)
    yield from _flags(module, reads, builder if variables else None)
    with_card = Builder(module, reads, variables_of(switches), has_card=True)
    for node in module.uses("get_device_capability", "get_device_properties"):
        truth = (builder if variables or not _raises_after(module, node) else with_card).reaches(node)
        if (truth or (truth is None and not variables)) and not module.is_tried(node):
            yield module.finding(Kind.FIXED_OTHERWISE, "it asks the builder's own card for the target", node)
    if not any(found.kind is Kind.TOOLKIT_VARIABLE for found in switches):
        paths = ((TOOLKIT_PATH.search(text), node) for text, node in module.strings())
        yield from (module.finding(Kind.TOOLKIT_PATH, found[0], node) for found, node in paths if found)


def _raises_after(module: Module, node: ast.AST) -> bool:
    """Whether a loop over the cards is followed by a test that may stop the script, as for finding none."""
    loop = next((outer for outer in module.above(node) if isinstance(outer, ast.For)), None)
    later = (n for n in module.nodes if loop and getattr(n, "lineno", 0) > loop.lineno)
    return any(isinstance(n, ast.Raise | ast.Assert) for n in later)


def _flags(module: Module, reads: Sequence[Read], with_variable: Builder | None) -> Iterator[Finding]:
    """The script's own flags, without those that a variable for the targets keeps it from reaching."""
    has_variable = with_variable is not None
    defaults = {part for read in reads for part in ast.walk(read.node)}
    for text, node in module.strings():
        parent = module.parents[node]
        if node in defaults or isinstance(parent, ast.Compare):
            continue
        is_split = isinstance(parent, ast.JoinedStr) or text.endswith("-arch")
        flags = TARGET_FLAG.findall(ast.unparse(parent) if is_split else text)
        if flags and with_variable and with_variable.reaches(node) is False:
            continue
        for flag in (flag for flag in flags if "{" not in flag or not has_variable):
            yield module.finding(Kind.FIXED_FLAG, flag, node)


def _assigned_lists(module: Module, reads: Sequence[Read]) -> Iterator[Finding]:
    """The places that overwrite a variable such as TORCH_CUDA_ARCH_LIST, though the recipe has set it."""
    for name, node in module.strings():
        holder, *above = module.above(node)
        is_item = isinstance(holder, ast.Subscript) and isinstance(holder.ctx, ast.Store)
        if not TARGET_NAME.fullmatch(name) or not is_item:
            continue
        tests = [part for test in module.guards(node, 0) for part in module.feeding(test)]
        if any(read.node in {*tests, *module.feeding(above[0])} for read in reads):
            continue  # a default, or a value that comes from the environment
        if text_of(getattr(above[0], "value", None)):
            yield module.finding(Kind.FIXED_LIST, ast.get_source_segment(module.text, above[0]) or "", node)
