"""Turns a syntax tree into Python closures, once, so that evaluating it again is cheap."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from feedstock_tool.diagnostics import did_you_mean
from feedstock_tool.nix import syntax
from feedstock_tool.nix.operators import STRICT_OPERATORS, has_path, interpolated
from feedstock_tool.nix.source import NixError, NoEntry, Position, Thrown, Unknowable
from feedstock_tool.nix.strings import Piece, Str, UnknownText
from feedstock_tool.nix.values import (
    Attrs,
    Foreign,
    Function,
    Lazy,
    Library,
    Thunk,
    Value,
    apply,
    as_attrs,
    as_bool,
    as_text,
    attribute,
    force,
    mismatch,
    position_set,
)

# At run time a scope is a pair: its values by name, and the scope around it.
Environment = Any
Code = Callable[[Environment], Value]
_WITH = "<with>"


@dataclass(frozen=True)
class Scope:
    """The names that a run-time scope will hold."""

    names: frozenset[str]
    parent: "Scope | None" = None

    def chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent


def _outer(environment: Environment, depth: int) -> Attrs:
    for _ in range(depth):
        environment = environment[1]
    values: Attrs = environment[0]
    return values


def _located(code: Code, position: Position) -> Code:
    def run(environment: Environment) -> Value:
        try:
            return code(environment)
        except NixError as error:
            raise error.at(position) from None

    return run


class Compiler:
    """Compiles syntax nodes to closures. `step` runs at each function call, and may end a long evaluation."""

    def __init__(self, constants: Mapping[str, Lazy], step: Callable[[], None]) -> None:
        self.constants = constants
        self.step = step

    def compile(self, node: syntax.Node, scope: Scope) -> Code:
        return _RULES[type(node)](self, node, scope)

    def _number(self, node: syntax.Number, scope: Scope) -> Code:
        return lambda _: node.value

    def _text(self, node: syntax.Text, scope: Scope) -> Code:
        value = Str([Piece(node.value, node.position)])
        return lambda _: value

    def _string(self, node: syntax.String, scope: Scope) -> Code:
        literal = [Piece(part.value, part.position) for part in node.parts if isinstance(part, syntax.Text)]
        if len(literal) == len(node.parts):
            value = Str(literal)
            return lambda _: value
        parts = [self._converted(part, scope, interpolated) for part in node.parts]

        def text_of(part: Callable[[Environment], Str], environment: Environment) -> Str:
            try:
                return part(environment)
            except Unknowable as error:  # the rest of a script can still be translated
                return Str.of("UNKNOWN", UnknownText("text", error))

        return lambda environment: Str.join([text_of(part, environment) for part in parts])

    def _converted(self, node: syntax.Node, scope: Scope, convert: Callable[[Value], Value]) -> Any:
        code = self.compile(node, scope)
        return _located(lambda environment: convert(code(environment)), node.position)

    def _path_literal(self, node: syntax.PathLiteral, scope: Scope) -> Code:
        folder = node.position.source.path.absolute().parent
        parts = [self._converted(part, scope, interpolated) for part in node.parts]

        def run(environment: Environment) -> Value:
            text = "".join(part(environment).known for part in parts)
            if text.startswith("~"):
                raise Unknowable("a path in the home folder differs for every user", node.position)
            return Path(os.path.normpath(folder / text))

        return run

    def _search_path(self, node: syntax.SearchPath, scope: Scope) -> Code:
        find = self.constants["__findFile"]
        return _located(lambda _: apply(find, [], Str.of(node.name)), node.position)

    def _variable(self, node: syntax.Variable, scope: Scope) -> Code:
        name = node.name
        withs = []
        for depth, outer in enumerate(scope.chain()):
            if name in outer.names:
                return lambda environment: force(_outer(environment, depth)[name])
            if _WITH in outer.names:
                withs.append(depth)
        if name in self.constants:
            return lambda _: force(self.constants[name])
        if name == "__curPos":
            return lambda _: position_set(node.position)

        def undefined() -> NixError:
            visible = (known for outer in scope.chain() for known in outer.names)
            help = did_you_mean(name, visible, "add it to the spec's arguments, or define it with `let`")
            return NixError(f"undefined variable `{name}`", node.position, help)

        def search(environment: Environment) -> Value:
            # A foreign set claims every name, so the sets that can be listed are asked first.
            foreign = []
            for depth in withs:
                subject = force(_outer(environment, depth)[_WITH])
                if isinstance(subject, Foreign):
                    foreign.append(subject)
                elif name in (attributes := as_attrs(subject)):
                    return force(attributes[name])
            for subject in foreign:
                try:
                    found = subject.select(name)
                except KeyError:
                    continue
                return force(found)
            raise undefined()

        if not withs:
            raise undefined()
        return _located(search, node.position)

    def _list(self, node: syntax.List, scope: Scope) -> Code:
        items = [(self.compile(item, scope), item.position) for item in node.items]
        return lambda environment: [Thunk(code, environment, position) for code, position in items]

    def _recursive(
        self, bindings: Mapping[str, syntax.Binding], scope: Scope
    ) -> tuple[Scope, Callable[[Environment], Environment]]:
        """The scope of a `let` or `rec`, and the code that makes it."""
        inner = Scope(frozenset(bindings), scope)
        compiled = [
            (name, self.compile(b.value, scope if b.inherited else inner), b.inherited, b.position)
            for name, b in bindings.items()
        ]

        def enter(environment: Environment) -> Environment:
            values: Attrs = {}
            own = (values, environment)
            for name, code, inherited, position in compiled:
                values[name] = Thunk(code, environment if inherited else own, position)
            return own

        return inner, enter

    def _let(self, node: syntax.Let, scope: Scope) -> Code:
        inner, enter = self._recursive(node.bindings, scope)
        body = self.compile(node.body, inner)
        return lambda environment: body(enter(environment))

    def _attr_set(self, node: syntax.AttrSet, scope: Scope) -> Code:
        enter = None
        static = []
        if node.recursive:
            scope, enter = self._recursive(node.bindings, scope)
        else:
            static = [(name, self.compile(b.value, scope), b.position) for name, b in node.bindings.items()]
        dynamic = [(self.compile(k, scope), self.compile(v, scope), k.position) for k, v in node.dynamic]

        def run(environment: Environment) -> Value:
            values: Attrs
            if enter:
                environment = enter(environment)
                values = dict(environment[0])
            else:
                values = {name: Thunk(code, environment, position) for name, code, position in static}
            for key, code, position in dynamic:
                if (name := key(environment)) is not None:
                    if as_text(name) in values:
                        raise NixError(f"the attribute `{as_text(name)}` is defined twice", position)
                    values[as_text(name)] = Thunk(code, environment, position)
            return values

        return _located(run, node.position) if dynamic else run

    def _with(self, node: syntax.With, scope: Scope) -> Code:
        subject = self.compile(node.scope, scope)
        body = self.compile(node.body, Scope(frozenset([_WITH]), scope))
        return lambda environment: body(({_WITH: Thunk(subject, environment, node.position)}, environment))

    def _function(self, node: syntax.Function, scope: Scope) -> Code:
        formals = node.formals or []
        accepted = frozenset(formal.name for formal in formals)
        inner = Scope(accepted | {node.name} if node.name else accepted, scope)
        defaults = [(f, self.compile(f.default, inner) if f.default else None) for f in formals]
        body = self.compile(node.body, inner)

        def call(environment: Environment, argument: Lazy) -> Value:
            self.step()
            values: Attrs = {node.name: argument} if node.name else {}
            own = (values, environment)
            if node.formals is not None:
                given = as_attrs(argument)
                for formal, default in defaults:
                    if formal.name in given:
                        values[formal.name] = given[formal.name]
                    elif default:
                        values[formal.name] = Thunk(default, own, formal.position)
                    else:
                        raise NixError(f"the function needs the argument `{formal.name}`", help="pass it")
                if not node.ellipsis and (extra := sorted(given.keys() - accepted)):
                    help = did_you_mean(extra[0], accepted, "remove it")
                    raise NixError(f"the function takes no argument `{extra[0]}`", help=help)
            return body(own)

        return lambda environment: Function(lambda argument: call(environment, argument), node.formals)

    def _apply(self, node: syntax.Apply, scope: Scope) -> Code:
        function, argument = self.compile(node.function, scope), self.compile(node.argument, scope)
        position = node.argument.position
        return _located(
            lambda environment: apply(function(environment), Thunk(argument, environment, position)),
            node.position,
        )

    def _names(self, path: list[str | syntax.Node], scope: Scope) -> list[str | Code]:
        return [step if isinstance(step, str) else self.compile(step, scope) for step in path]

    def _select(self, node: syntax.Select, scope: Scope) -> Code:
        subject, path = self.compile(node.subject, scope), self._names(node.path, scope)
        default = self.compile(node.default, scope) if node.default else None

        def run(environment: Environment) -> Value:
            value = subject(environment)
            for step in path:
                name = step if isinstance(step, str) else as_text(step(environment))
                try:
                    found = attribute(value, name)
                except KeyError:
                    if default:
                        return default(environment)
                    raise _missing(value, name, computed=not isinstance(step, str)) from None
                value = force(found)
            return value

        return _located(run, node.position)

    def _has_attr(self, node: syntax.HasAttr, scope: Scope) -> Code:
        subject, path = self.compile(node.subject, scope), self._names(node.path, scope)

        def run(environment: Environment) -> Value:
            names = (step if isinstance(step, str) else as_text(step(environment)) for step in path)
            return has_path(subject(environment), names)

        return _located(run, node.position)

    def _if(self, node: syntax.If, scope: Scope) -> Code:
        condition = self._converted(node.condition, scope, as_bool)
        then, otherwise = self.compile(node.then, scope), self.compile(node.otherwise, scope)
        return lambda environment: (then if condition(environment) else otherwise)(environment)

    def _assert(self, node: syntax.Assert, scope: Scope) -> Code:
        condition, body = self._converted(node.condition, scope, as_bool), self.compile(node.body, scope)

        def run(environment: Environment) -> Value:
            if not condition(environment):
                raise Thrown(f"the assertion `{node.text}` fails", node.position)
            return body(environment)

        return run

    def _not(self, node: syntax.Not, scope: Scope) -> Code:
        operand = self._converted(node.operand, scope, as_bool)
        return lambda environment: not operand(environment)

    def _binary(self, node: syntax.Binary, scope: Scope) -> Code:
        if operation := STRICT_OPERATORS.get(node.operator):
            left, right = self.compile(node.left, scope), self.compile(node.right, scope)
            return _located(
                lambda environment: operation(left(environment), right(environment)), node.position
            )
        first, second = (self._converted(side, scope, as_bool) for side in (node.left, node.right))
        if node.operator == "&&":
            return lambda environment: first(environment) and second(environment)
        if node.operator == "||":
            return lambda environment: first(environment) or second(environment)
        return lambda environment: not first(environment) or second(environment)


_RULES: dict[type[syntax.Node], Callable[[Compiler, Any, Scope], Code]] = {
    syntax.Apply: Compiler._apply,
    syntax.Assert: Compiler._assert,
    syntax.AttrSet: Compiler._attr_set,
    syntax.Binary: Compiler._binary,
    syntax.Function: Compiler._function,
    syntax.HasAttr: Compiler._has_attr,
    syntax.If: Compiler._if,
    syntax.Let: Compiler._let,
    syntax.List: Compiler._list,
    syntax.Not: Compiler._not,
    syntax.Number: Compiler._number,
    syntax.PathLiteral: Compiler._path_literal,
    syntax.SearchPath: Compiler._search_path,
    syntax.Select: Compiler._select,
    syntax.String: Compiler._string,
    syntax.Text: Compiler._text,
    syntax.Variable: Compiler._variable,
    syntax.With: Compiler._with,
}


def _missing(subject: Value, name: str, computed: bool) -> NixError:
    if isinstance(subject, Library | Foreign):
        message = f"`{subject.name}.{name}` is not among the parts of nixpkgs that are built in"
        known = subject if isinstance(subject, Library) else ()
        return Unknowable(message, help=did_you_mean(name, known, "write the value out in the spec"))
    if not isinstance(subject, dict):
        return mismatch(subject, "a set")
    if computed:
        return NoEntry(f"there is no entry for `{name}`", help="add one")
    return NixError(f"the attribute `{name}` is missing", help=did_you_mean(name, subject, "define it"))
