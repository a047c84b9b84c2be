"""The syntax tree of a Nix expression."""

from dataclasses import dataclass, field

from feedstock_tool.nix.source import Position


@dataclass(slots=True)
class Node:
    position: Position


@dataclass(slots=True)
class Number(Node):
    value: int | float


@dataclass(slots=True)
class Text(Node):
    """A run of literal text in a string, within one line."""

    value: str


@dataclass(slots=True)
class String(Node):
    parts: list[Node]


@dataclass(slots=True)
class PathLiteral(Node):
    parts: list[Node]


@dataclass(slots=True)
class SearchPath(Node):
    name: str


@dataclass(slots=True)
class Variable(Node):
    name: str


@dataclass(slots=True)
class List(Node):
    items: list[Node]


@dataclass(slots=True)
class Binding(Node):
    value: Node
    inherited: bool = False  # `inherit x;` looks `x` up outside its own set


@dataclass(slots=True)
class AttrSet(Node):
    recursive: bool = False
    bindings: dict[str, Binding] = field(default_factory=dict)
    dynamic: list[tuple[Node, Node]] = field(default_factory=list)


@dataclass(slots=True)
class Let(Node):
    bindings: dict[str, Binding]
    body: Node


@dataclass(slots=True)
class With(Node):
    scope: Node
    body: Node


@dataclass(slots=True)
class Formal(Node):
    name: str
    default: Node | None


@dataclass(slots=True)
class Function(Node):
    name: str | None
    formals: list[Formal] | None
    ellipsis: bool
    body: Node


@dataclass(slots=True)
class Apply(Node):
    function: Node
    argument: Node


@dataclass(slots=True)
class Select(Node):
    subject: Node
    path: list[str | Node]
    default: Node | None = None


@dataclass(slots=True)
class HasAttr(Node):
    subject: Node
    path: list[str | Node]


@dataclass(slots=True)
class If(Node):
    condition: Node
    then: Node
    otherwise: Node


@dataclass(slots=True)
class Assert(Node):
    condition: Node
    text: str
    body: Node


@dataclass(slots=True)
class Not(Node):
    operand: Node


@dataclass(slots=True)
class Binary(Node):
    operator: str
    left: Node
    right: Node
