"""Nix's grammar: one method for each rule."""

from feedstock_tool.nix import syntax
from feedstock_tool.nix.source import LimitExceeded, NixError, Position, Source
from feedstock_tool.nix.string_syntax import indented_parts, path_parts, quoted_parts
from feedstock_tool.nix.syntax import Node
from feedstock_tool.nix.tokenizer import Token, Tokenizer

MAX_NESTING = 500
MAX_INTEGER = 2**63 - 1

# How tightly each operator binds, and to which side it groups.
_OPERATORS = {
    "|>": (0, "left"),
    "<|": (0, "right"),
    "->": (1, "right"),
    "||": (2, "left"),
    "&&": (3, "left"),
    **dict.fromkeys(["==", "!="], (4, "none")),
    **dict.fromkeys(["<", "<=", ">", ">="], (5, "none")),
    "//": (6, "right"),
    **dict.fromkeys(["+", "-"], (8, "left")),
    **dict.fromkeys(["*", "/"], (9, "left")),
    "++": (10, "right"),
    "?": (11, "left"),
}
_NOT, _NEGATE = 7, 12
_STARTS_OPERAND = frozenset(
    ["name", "integer", "float", "path", "search_path", "uri", '"', "''", "(", "{", "[", "rec"]
)


def parse(source: Source) -> Node:
    parser = _Parser(source)
    expression = parser.expression()
    parser.tokens.expect("end")
    return expression


class _Parser:
    def __init__(self, source: Source) -> None:
        self.tokens = Tokenizer(source)
        self.depth = 0

    def at(self, token: Token) -> Position:
        return Position(self.tokens.source, token.start)

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            message = f"the expression is nested deeper than the limit of {MAX_NESTING} levels"
            raise LimitExceeded(message, self.at(self.tokens.peek()))

    def expression(self) -> Node:
        self.descend()
        kind = self.tokens.peek().kind
        if kind in ("name", "{") and self.starts_function():
            node = self.function()
        elif kind == "let" and self.lookahead(2)[1] != "{":
            node = self.let()
        elif kind in ("with", "assert"):
            node = self.prefixed()
        elif kind == "if":
            node = self.conditional()
        else:
            node = self.operation(0)
        self.depth -= 1
        return node

    def lookahead(self, count: int) -> list[str]:
        """The kinds of the next tokens. A string ends the look, since its text is not made of tokens."""
        start = self.tokens.offset
        kinds: list[str] = []
        while len(kinds) < count and not (kinds and kinds[-1] in ('"', "''", "path")):
            kinds.append(self.tokens.take().kind)
        self.tokens.seek(start)
        return kinds + [""] * (count - len(kinds))

    def starts_function(self) -> bool:
        if self.tokens.peek().kind == "name":
            return self.lookahead(2)[1] in (":", "@")
        _, first, second = self.lookahead(3)
        if first == "}":
            return second in (":", "@")
        return first == "..." or (first == "name" and second in (",", "?", "}"))

    def function(self) -> Node:
        position = self.at(self.tokens.peek())
        name = self.tokens.accept("name")
        formals, ellipsis = None, False
        if name is None or self.tokens.accept("@"):
            formals, ellipsis = self.formals()
            if name is None and self.tokens.accept("@"):
                name = self.tokens.expect("name")
        self.tokens.expect(":", "a function's arguments end with `:`")
        return syntax.Function(position, name.text if name else None, formals, ellipsis, self.expression())

    def formals(self) -> tuple[list[syntax.Formal], bool]:
        self.tokens.expect("{")
        formals: dict[str, syntax.Formal] = {}
        while name := self.tokens.accept("name"):
            if name.text in formals:
                raise NixError(
                    f"the argument `{name.text}` is named twice", self.at(name), "remove one of them"
                )
            default = self.expression() if self.tokens.accept("?") else None
            formals[name.text] = syntax.Formal(self.at(name), name.text, default)
            if not self.tokens.accept(","):
                ellipsis = False
                break
        else:
            ellipsis = self.tokens.accept("...") is not None
        self.tokens.expect("}", "separate a function's arguments with `,`")
        return list(formals.values()), ellipsis

    def let(self) -> Node:
        attributes = self.bindings(self.at(self.tokens.take()), "in")
        if attributes.dynamic:
            raise NixError("`let` cannot bind a computed name", attributes.dynamic[0][0].position)
        return syntax.Let(attributes.position, attributes.bindings, self.expression())

    def prefixed(self) -> Node:
        keyword = self.tokens.take()
        start = self.tokens.offset
        subject = self.expression()
        text = " ".join(self.tokens.source.text[start : self.tokens.offset].split())
        self.tokens.expect(";")
        if keyword.kind == "with":
            return syntax.With(self.at(keyword), subject, self.expression())
        return syntax.Assert(self.at(keyword), subject, text, self.expression())

    def conditional(self) -> Node:
        position = self.at(self.tokens.take())
        condition = self.expression()
        self.tokens.expect("then", "write `if … then … else …`")
        then = self.expression()
        self.tokens.expect("else", "every `if` needs an `else`")
        return syntax.If(position, condition, then, self.expression())

    def operation(self, weakest: int) -> Node:
        outer_depth = self.depth
        left = self.unary()
        previous = None
        while (token := self.tokens.peek()).kind in _OPERATORS:
            strength, grouping = _OPERATORS[token.kind]
            if strength < weakest:
                break
            if grouping == "none" and strength == previous:
                raise self.tokens.error("comparisons cannot be chained", token.start, "add parentheses")
            previous = strength
            self.descend()
            position = self.at(self.tokens.take())
            if token.kind == "?":
                left = syntax.HasAttr(position, left, self.attribute_path())
                continue
            right = self.operation(strength + (grouping != "right"))
            if token.kind == "|>":
                left = syntax.Apply(position, right, left)
            elif token.kind == "<|":
                left = syntax.Apply(position, left, right)
            else:
                left = syntax.Binary(position, token.kind, left, right)
        self.depth = outer_depth
        return left

    def unary(self) -> Node:
        position = self.at(self.tokens.peek())
        if self.tokens.accept("!"):
            self.descend()
            return syntax.Not(position, self.operation(_NOT))
        if self.tokens.accept("-"):
            self.descend()
            return syntax.Binary(position, "-", syntax.Number(position, 0), self.operation(_NEGATE))
        node = self.selection()
        while self.tokens.peek().kind in _STARTS_OPERAND:
            self.descend()
            node = syntax.Apply(position, node, self.selection())
        return node

    def selection(self) -> Node:
        self.descend()
        node = self.operand()
        if self.tokens.accept("."):
            path = self.attribute_path()
            node = syntax.Select(
                node.position, node, path, self.selection() if self.tokens.accept("or") else None
            )
        elif keyword := self.tokens.accept("or"):  # old code passes a function named `or`
            node = syntax.Apply(node.position, node, syntax.Variable(self.at(keyword), "or"))
        self.depth -= 1
        return node

    def operand(self) -> Node:
        if self.tokens.peek().kind not in _STARTS_OPERAND and self.lookahead(2) != ["let", "{"]:
            raise self.tokens.unexpected("an expression")
        token = self.tokens.take()
        position = self.at(token)
        match token.kind:
            case "name":
                return syntax.Variable(position, token.text)
            case "integer":
                if len(token.text) > 100 or int(token.text) > MAX_INTEGER:
                    raise self.tokens.error(
                        "the integer is too large", token.start, "Nix integers have 64 bits"
                    )
                return syntax.Number(position, int(token.text))
            case "float":
                return syntax.Number(position, float(token.text))
            case '"':
                return syntax.String(position, quoted_parts(self.tokens, token, self.interpolation))
            case "''":
                return syntax.String(position, indented_parts(self.tokens, token, self.interpolation))
            case "uri":
                return syntax.String(position, [syntax.Text(position, token.text)])
            case "path":
                return syntax.PathLiteral(position, path_parts(self.tokens, token, self.interpolation))
            case "search_path":
                return syntax.SearchPath(position, token.text[1:-1])
            case "(":
                inner = self.expression()
                self.tokens.expect(")")
                return inner
            case "[":
                items = []
                while self.tokens.peek().kind in _STARTS_OPERAND:
                    items.append(self.selection())
                self.tokens.expect(
                    "]", "close the list; spaces separate its items, and calls need parentheses"
                )
                return syntax.List(position, items)
            case "{":
                return self.bindings(position, "}")
        self.tokens.expect("{")
        attributes = self.bindings(position, "}")
        attributes.recursive = True
        return attributes if token.kind == "rec" else syntax.Select(position, attributes, ["body"])

    def interpolation(self) -> Node:
        inner = self.expression()
        self.tokens.expect(
            "}", "close the `${`; to mean it literally, write `\\${`, or `''${` in a `''` string"
        )
        return inner

    def attribute_path(self) -> list[str | Node]:
        outer_depth = self.depth
        path = [self.attribute_name()]
        while self.tokens.accept("."):
            self.descend()
            path.append(self.attribute_name())
        self.depth = outer_depth
        return path

    def attribute_name(self) -> str | Node:
        kind = self.tokens.peek().kind
        if kind in ("name", "or"):
            return self.tokens.take().text
        if kind not in ('"', "${"):
            raise self.tokens.unexpected("an attribute name")
        name = self.interpolation() if self.tokens.accept("${") else self.operand()
        if isinstance(name, syntax.String):
            texts = [part.value for part in name.parts if isinstance(part, syntax.Text)]
            if len(texts) == len(name.parts):
                return "".join(texts)
        return name

    def bindings(self, position: Position, closer: str) -> syntax.AttrSet:
        attributes = syntax.AttrSet(position)
        while not self.tokens.accept(closer):
            start = self.tokens.peek()
            if self.tokens.accept("inherit"):
                self.inherit(attributes)
            elif start.kind in ("name", "or", '"', "${"):
                path = self.attribute_path()
                self.tokens.expect("=")
                _bind(attributes, path, syntax.Binding(self.at(start), self.expression()))
            else:
                raise self.tokens.unexpected(f"an attribute or `{closer}`")
            self.tokens.expect(";")
        return attributes

    def inherit(self, attributes: syntax.AttrSet) -> None:
        origin = self.operand() if self.tokens.peek().kind == "(" else None
        while (token := self.tokens.peek()).kind != ";":
            name, position = self.attribute_name(), self.at(token)
            if not isinstance(name, str):
                raise NixError("`inherit` cannot take a computed name", position)
            value = syntax.Select(position, origin, [name]) if origin else syntax.Variable(position, name)
            _bind(attributes, [name], syntax.Binding(position, value, inherited=origin is None))


def _bind(attributes: syntax.AttrSet, path: list[str | Node], binding: syntax.Binding) -> None:
    """Add `a.b.c = value`, merging with the sets that earlier bindings made."""
    name, *rest = path
    if rest:
        nested = syntax.AttrSet(binding.position)
        _bind(nested, rest, binding)
        binding = syntax.Binding(binding.position, nested)
    if not isinstance(name, str):
        attributes.dynamic.append((name, binding.value))
        return
    earlier = attributes.bindings.setdefault(name, binding)
    if earlier is binding:
        return
    if not isinstance(earlier.value, syntax.AttrSet) or not isinstance(binding.value, syntax.AttrSet):
        message = f"the attribute `{name}` is already defined on line {earlier.position.location.line}"
        raise NixError(message, binding.position, "remove one of the two")
    for inner_name, inner in binding.value.bindings.items():
        _bind(earlier.value, [inner_name], inner)
    earlier.value.dynamic += binding.value.dynamic
