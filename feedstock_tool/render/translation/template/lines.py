"""Runs through a meta.yaml's Jinja without evaluating it. What is left are lines of YAML, each with the
conditions and loops around it, and with a mark in the place of each expression."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import jinja2
from jinja2 import nodes

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.recipe.selectors import SelectedText, Selector
from feedstock_tool.recipe.tags import words_in
from feedstock_tool.render.translation.template import methods
from feedstock_tool.render.translation.template.code import EMPTY, Code, Text, joined, literal, text_of
from feedstock_tool.render.translation.template.conditions import Guard, beyond, chosen, negated
from feedstock_tool.render.translation.template.context import Context
from feedstock_tool.render.translation.template.expressions import Translator, VariantKeys
from feedstock_tool.render.translation.template.methods import NoEqual

UNTRANSLATED = "UNTRANSLATED"  # an undefined name, so that rattler-build stops until a person has settled it
MAX_LINES = 20_000  # once the loops are unrolled
_MARK = re.compile("\ue001(\\d+)\ue002")
_KEY_ALONE = re.compile(r"( *)(?:- )?([\w-]+): *(#.*)?")
_BY_HAND = "write the recipe without it, or convert it by hand"


@dataclass(frozen=True)
class Loop:
    """A loop that stays one, which it can only among the commands of a script."""

    variable: str
    over: Code
    line: int
    depth: int  # how many of a line's conditions stand outside it


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    guard: Guard
    loops: tuple[Loop, ...] = ()


@dataclass(frozen=True)
class Comment:
    line: int
    text: str
    indent: int | None = None  # None for one that ends a line


@dataclass
class Template:
    lines: list[Line] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    codes: list[Code] = field(default_factory=list)
    untranslated: dict[str, tuple[str, int]] = field(default_factory=dict)  # what each such name stands for

    def mark(self, code: Code) -> str:
        self.codes.append(code)
        return f"\ue001{len(self.codes) - 1}\ue002"

    def text(self, marked: str) -> Text:
        pieces = _MARK.split(marked)
        return text_of(self.codes[int(piece)] if odd % 2 else piece for odd, piece in enumerate(pieces))


def read_template(selected: SelectedText, keys: VariantKeys) -> tuple[Template, Context]:
    reader = _Reader(selected, keys)
    return reader.read(), reader.context


class _Reader:
    def __init__(self, selected: SelectedText, keys: VariantKeys) -> None:
        self.selected, self.keys = selected, keys
        self.template = Template()
        bare = {
            name.replace("-", "_") for name in re.findall(r"(?m)^ *- ([\w-]+)$", selected.text(frozenset()))
        }
        in_selectors = words_in(*(selector.text for selector in selected.selectors))
        self.context = Context(keys.values, in_selectors | (bare & set(keys.values)))
        self._jinja = jinja2.Environment()  # only parses
        self._selectors = {
            selector.line: (self._selector(selector.text, selector.line),) for selector in selected.selectors
        }
        self._pieces: list[Line] = []  # of the line that is being put together
        self._unrolling = 0

    def read(self) -> Template:
        source = "\n".join(self.selected.contents) + "\n"
        self.template.comments += _comments(self.selected)
        for number, token, text in self._jinja.lex(source):
            if token == "comment":
                lines = enumerate(text.strip("-").splitlines(), number)
                self.template.comments += (
                    Comment(n, f"# {line.strip()}", 0) for n, line in lines if line.strip()
                )
        self._walk(self._jinja.parse(source).body, (), ())
        self._end_line(len(self.selected.lines))
        return self.template

    def _selector(self, text: str, line: int) -> Code:
        try:
            (output,) = self._jinja.parse("{{ " + text + " }}").body
        except (jinja2.TemplateSyntaxError, ValueError):
            raise self._refusal("this selector", line) from None
        translator = Translator(self.keys, lambda _: None, in_selector=True)
        return self._condition(translator, next(output.iter_child_nodes()), line)

    def _condition(self, translator: Translator, node: nodes.Node, line: int) -> Code:
        try:
            return translator.condition(node)
        except NoEqual as error:
            raise self._refusal(f"{error} in a condition", line) from None

    def _refusal(self, what: str, line: int) -> ToolError:
        location = Location.of_line(self.selected.path, "\n".join(self.selected.lines), line)
        return ToolError(f"recipe.yaml has no equal of {what}", location, _BY_HAND)

    def _translator(self, guard: Guard) -> Translator:
        return Translator(
            self.keys, self.context.read, False, guard, lambda line: self._selectors.get(line, ())
        )

    def _value(self, node: nodes.Node, guard: Guard) -> Code:
        try:
            return self._translator(guard).code(node)
        except NoEqual as error:
            name = f"{UNTRANSLATED}_{len(self.template.untranslated) + 1}"
            self.template.untranslated[name] = str(error), node.lineno
            return Code(name)

    def _on_line(self, guard: Guard, line: int) -> Guard:
        return (*guard, *self._selectors.get(line, ()))

    def _walk(self, body: Iterable[nodes.Node], outer: Guard, loops: tuple[Loop, ...]) -> None:
        for node in body:
            match node:
                case nodes.Output():
                    self._output(node, outer, loops)
                case nodes.If():
                    guard = outer
                    for branch in (node, *node.elif_):
                        condition = self._condition(self._translator(guard), branch.test, branch.lineno)
                        self._walk(branch.body, (*guard, condition), loops)
                        guard = (*guard, negated(condition))
                    self._walk(node.else_, guard, loops)
                case nodes.For(recursive=False, else_=[]):
                    self._loop(node, outer, loops)
                case nodes.Assign(target=nodes.Name() | nodes.Tuple()):
                    self._assign(node, self._on_line(outer, node.lineno))
                case _:
                    raise self._refusal("this Jinja statement", node.lineno)

    def _output(self, output: nodes.Output, outer: Guard, loops: tuple[Loop, ...]) -> None:
        for node in output.nodes:
            if isinstance(node, nodes.TemplateData):
                for number, text in enumerate(node.data.split("\n"), node.lineno):
                    if number > node.lineno:
                        self._end_line(number - 1)
                    self._pieces.append(Line(number, text, self._on_line(outer, number), loops))
            else:
                guard = self._on_line(outer, node.lineno)
                code = self._value(node, guard)
                text = str(code.value) if code.is_literal else self.template.mark(code)
                self._pieces.append(Line(node.lineno, text, guard, loops))

    def _end_line(self, number: int) -> None:
        pieces, self._pieces = self._pieces, []
        if len(self.template.lines) > MAX_LINES:
            location = Location(self.selected.path, number)
            raise ToolError(f"the loops pass the limit of {MAX_LINES:,} lines", location, _BY_HAND)
        if not (filled := [piece for piece in pieces if piece.text.strip()]):
            if not self.selected.lines[min(number, len(self.selected.lines)) - 1].strip():
                self.template.lines.append(Line(number, "", ()))
            return
        start = pieces.index(first := filled[0])
        indent = "".join(piece.text for piece in pieces[:start])
        if any(piece.guard[: len(first.guard)] != first.guard for piece in filled):  # whole lines in one
            for guard, alike in itertools.groupby(filled, lambda piece: piece.guard):
                text = indent + "".join(piece.text for piece in alike)
                self.template.lines.append(Line(first.number, text, guard, first.loops))
        else:
            text = indent + "".join(self._inline(pieces[start:], len(first.guard)))
            self.template.lines.append(Line(first.number, text.rstrip(), first.guard, first.loops))

    def _inline(self, pieces: Sequence[Line], depth: int) -> Iterator[str]:
        """An `if` within a line becomes an expression."""
        for is_conditional, run in itertools.groupby(pieces, lambda piece: len(piece.guard) > depth):
            branches = [
                (guard, "".join(piece.text for piece in alike))
                for guard, alike in itertools.groupby(run, lambda piece: piece.guard[depth:])
            ]
            if not is_conditional or not "".join(text for _, text in branches).strip():
                yield from (text for _, text in branches)
                continue
            codes = [(guard, joined(self.template.text(text))) for guard, text in branches]
            is_pair = len(codes) == 2 and codes[1][0] == tuple(map(negated, codes[0][0]))
            yield from (
                self.template.mark(chosen(c, EMPTY)) for c in ([codes] if is_pair else ([c] for c in codes))
            )

    def _assign(self, node: nodes.Assign, guard: Guard) -> None:
        if isinstance(node.node, nodes.Call) and getattr(node.node.node, "attr", "") in (
            "append",
            "extend",
            "update",
        ):
            raise self._refusal("a list or mapping that is changed in place", node.lineno)
        for variable, translate in _unpacked(node.target, lambda: self._value(node.node, guard)):
            if self._unrolling:  # a loop's variables end with its turn
                own = beyond(guard, ())
                self.context.inlined[variable] = chosen([(own, translate())], self.context.read(variable))
            else:
                self.context.assign(variable, translate, beyond(guard, ()), node.lineno)

    def _loop(self, node: nodes.For, outer: Guard, loops: tuple[Loop, ...]) -> None:
        over, before = self._value(node.iter, outer), dict(self.context.inlined)
        turns: list[tuple[Code, tuple[Loop, ...]]]
        if isinstance(node.target, nodes.Name) and self._may_stay(node):
            loop = Loop(node.target.name, over, node.lineno, len(outer))
            turns = [(Code(node.target.name), (*loops, loop))]
        elif (items := self.context.written_out(over)).operator == "list":
            turns = [(item, loops) for item in items.operands]
        else:
            raise self._refusal("a loop outside a script, over a list that is not written out", node.lineno)
        self._unrolling += 1
        for item, inner in turns:
            for variable, translate in _unpacked(node.target, lambda item=item: item):  # type: ignore[misc]
                self.context.inlined[variable] = translate()
            test = (self._condition(self._translator(outer), node.test, node.lineno),) if node.test else ()
            self._walk(node.body, (*outer, *test), inner)
            self.context.inlined = dict(before)
        self._unrolling -= 1

    def _may_stay(self, loop: nodes.For) -> bool:
        """Whether a loop's body is commands of a script, and does without the variable `loop`."""
        if any(name.name == "loop" for name in loop.find_all(nodes.Name)):
            return False
        body = "".join(data.data for data in loop.find_all(nodes.TemplateData))
        lines = [*(line.text for line in self.template.lines), "".join(piece.text for piece in self._pieces)]
        key = next(filter(None, map(_KEY_ALONE.fullmatch, reversed(lines))), None)
        item = re.match(r"\s*\n( *)- ", body)
        return bool(key and item and key[2] in ("commands", "script") and len(item[1]) >= len(key[1]))


def _unpacked(target: nodes.Node, translate: Callable[[], Code]) -> Iterator[tuple[str, Callable[[], Code]]]:
    if isinstance(target, nodes.Name):
        yield target.name, translate
    for index, item in enumerate(target.items if isinstance(target, nodes.Tuple) else ()):
        yield from _unpacked(item, lambda index=index: methods.item_of(translate(), literal(index)))  # type: ignore[misc]


def _comments(selected: SelectedText) -> Iterator[Comment]:
    """The comments that conda-build removes before Jinja: whole lines, and what stands beside a selector."""
    for number, line in enumerate(selected.lines, 1):
        if line.lstrip().startswith("#"):
            yield Comment(number, line.strip(), len(line) - len(line.lstrip()))
    for selector in selected.selectors:
        if words := remark_beside(selected, selector):
            yield Comment(selector.line, f"# {words}")


def remark_beside(selected: SelectedText, selector: Selector) -> str:
    """The words that share a comment with a selector."""
    line = selected.lines[selector.line - 1]
    before = line[len(selected.contents[selector.line - 1]) : selector.column]
    return f"{before.strip('# ')} {line[selector.column + len(selector.text) + 2 :].strip('# ')}".strip()
