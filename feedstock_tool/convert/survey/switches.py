"""The variables that a build script reads from the environment, and what each of them switches."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from feedstock_tool.convert.evidence import Finding, Kind
from feedstock_tool.convert.survey.python_files import Module, text_of
from feedstock_tool.project.python_syntax import last_name

_ON = ("1", "true", "on", "yes", "y")
_FOR_CUDA = re.compile(
    r"(\w+_)?(FORCE|USE|WITH|ENABLE|BUILD)_(CUDA|GPU)(_(EXT\w*|OPS|KERNELS))?|\w+_CUDA_EXT"
)
_AGAINST_CUDA = re.compile(r"(\w+_)?((NO|SKIP|DISABLE|WITHOUT)_(CUDA|GPU)\w*|(ONLY|FORCE)_CPU|CPU_ONLY)")
_NEGATIVE = re.compile(r"(^|_)(NO|SKIP|DISABLE|WITHOUT|DOCS?|READTHEDOCS|CPU|HIP|ROCM|DEBUG)(_|$)")
_TOOLKIT = re.compile(r"CUDA_?(HOME|PATH|ROOT|DIR|TOOLKIT_ROOT_DIR|INSTALL_PATH)")
TARGET_NAME = re.compile(
    r"(?i)(\w+_)?((CUDA|GPU|SM|NVCC)_?(ARCH\w*|GENCODE|GENERATE_CODE)|COMPUTE_CAPABILIT(Y|IES))"
)


@dataclass(frozen=True)
class Read:
    name: str
    default: str
    on: str  # the value that the script takes for "yes"
    node: ast.AST

    @property
    def is_on(self) -> bool:
        return self.default.lower() in _ON

    @property
    def is_negative(self) -> bool:
        return _NEGATIVE.search(self.name) is not None


def reads_in(module: Module) -> Iterator[Read]:
    for node in module.nodes:
        name = default = None
        if isinstance(node, ast.Call) and node.args and _reads_environment(node.func):
            name, default = (
                node.args[0],
                next(iter([*node.args[1:], *(k.value for k in node.keywords)]), None),
            )
        elif isinstance(node, ast.Subscript) and last_name(node.value) == "environ":
            name = node.slice if isinstance(node.ctx, ast.Load) else None
        elif isinstance(node, ast.Compare) and last_name(node.comparators[0]) == "environ":
            name = node.left
        if re.fullmatch(r"[A-Za-z_]\w*", text_of(name), re.ASCII):
            yield Read(text_of(name), text_of(default), _value_for_yes(module, node), node)


def _reads_environment(function: ast.expr) -> bool:
    """Whether a called function reads the environment. A project's own, such as `get_env_flag`, counts."""
    is_get = isinstance(function, ast.Attribute) and function.attr in ("get", "setdefault", "pop")
    return "env" in last_name(function.value if is_get else function).lower()  # type: ignore[attr-defined]


def _value_for_yes(module: Module, node: ast.AST) -> str:
    comparison = next((outer for outer in module.above(node) if isinstance(outer, ast.Compare)), None)
    compared = ast.walk(comparison.comparators[0]) if comparison else ()
    return next((text for text in map(text_of, compared) if text.lower() in _ON), "1")


def switches(module: Module, reads: Sequence[Read], kernel_guards: Sequence[ast.expr]) -> Iterator[Finding]:
    """Classifies the variables that a script reads. `kernel_guards` are the conditions around its kernels."""
    deciding = {node for test in kernel_guards for node in module.feeding(test)}
    for read in reads:
        name, node = read.name, read.node
        if _AGAINST_CUDA.fullmatch(name):
            yield module.finding(Kind.CPU_SWITCH, f"{name}={read.on}", node)
        elif _FOR_CUDA.fullmatch(name):
            yield module.finding(Kind.CUDA_SWITCH, f"{name}={read.on}", node)
            if read.is_on:
                yield module.finding(Kind.CPU_SWITCH, f"{name}=0", node)
        elif name.endswith("FORCE_BUILD"):
            yield module.finding(Kind.SOURCE_SWITCH, f"{name}={read.on}", node)
        elif _TOOLKIT.fullmatch(name):
            yield module.finding(Kind.TOOLKIT_VARIABLE, name, node)
        elif TARGET_NAME.fullmatch(name):
            yield module.finding(Kind.TARGET_VARIABLE, f"{name}={example_of(module, read)}", node)
        elif node in deciding and not read.is_on and not read.is_negative and _enables(name):
            yield module.finding(Kind.AHEAD_OF_TIME_SWITCH, f"{name}={read.on}", node)


def example_of(module: Module, read: Read) -> str:
    """A value for a variable that lists targets: its default, or one with dots if the script parses those."""
    calls = (ast.unparse(call) for name, call in module.calls() if name in ("float", "split", "replace"))
    takes_dots = (re.match(r"(?i)float\(\w*arch|\w*arch\w*\.(split|replace)\('\.'", call) for call in calls)
    return read.default or ("8.0" if any(takes_dots) else "")


def _enables(name: str) -> bool:
    """Whether a switch is for the extensions as a whole, and not for one optional feature."""
    return re.search(r"(^|_)(AOT|OPS|EXT|EXTENSIONS?|KERNELS?|PREBUILD|PRECOMPILE)$", name) is not None


def variables_of(found: Sequence[Finding]) -> dict[str, str]:
    """The environment that a recipe gives a CUDA build, as far as some findings show it."""
    turning_on = (Kind.CUDA_SWITCH, Kind.SOURCE_SWITCH, Kind.AHEAD_OF_TIME_SWITCH)
    variables = {f.name: "90" for f in found if f.kind is Kind.TARGET_VARIABLE}
    variables |= {f.value: "/cuda" for f in found if f.kind is Kind.TOOLKIT_VARIABLE}
    return variables | {f.name: f.setting for f in found if f.kind in turning_on}
