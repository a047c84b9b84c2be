"""What all sections of one translation share: the old recipe, and the remarks that they collect."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from feedstock_tool.convert.package import Note
from feedstock_tool.diagnostics import OPEN_ITEM, Location
from feedstock_tool.render import yaml_text
from feedstock_tool.render.translation.document import NOTHING, Value, mapping, scalar, sequence
from feedstock_tool.render.translation.original import Original
from feedstock_tool.render.translation.template.code import FALSE, TRUE, Code, Text, joined, plain, text_of
from feedstock_tool.render.translation.template.conditions import Guard, all_of, any_of, chosen, negated
from feedstock_tool.render.translation.template.lines import UNTRANSLATED, Comment, Template
from feedstock_tool.render.translation.template.names import AT_BUILD
from feedstock_tool.render.translation.template.tree import ABSENT, Field, Part, is_true

# For each variant key, the platforms on which something holds for it. No platform stands for all.
KeysByPlatform = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class Corrections:
    """What the proof of a first translation found to be needed. Packages go by their line in meta.yaml."""

    optional: frozenset[str] = frozenset()
    missing_keys: Mapping[int, KeysByPlatform] = field(default_factory=dict)
    surplus_keys: Mapping[int, KeysByPlatform] = field(default_factory=dict)


@dataclass(frozen=True)
class Draft:
    original: Original
    template: Template
    corrections: Corrections
    batch_file: str  # the name that bld.bat will have
    built: Guard = ()  # what holds in every variant that is not skipped
    package_names: Mapping[str, Code] = field(default_factory=dict)  # what PKG_NAME and its like stand for
    notes: list[Note] = field(default_factory=list)

    def where(self, *conditions: Code) -> "Draft":
        return replace(self, built=(*self.built, *conditions))

    def note(self, kind: Literal["dropped", "warning"], subject: str, reason: str, line: int) -> None:
        location = Location.of_line(self.original.selected.path, self.original.text, line)
        self.notes.append(Note(kind, subject, reason, location))

    def open_item(self, message: str, help: str, line: int, quoted: Field = ABSENT) -> None:
        """`quoted` is what the new recipe lacks, which stays in it as a comment."""
        lines = [f"# {OPEN_ITEM} {message}", *yaml_text.comment(f"{help[:1].upper()}{help[1:]}.")]
        self.template.comments += (Comment(line, text, 0) for text in lines)
        self.quote(quoted, line)

    def quote(self, field: Field, line: int) -> None:
        numbers = sorted({n for part in field.parts for n in _lines_of(part)})
        lines = [self.original.selected.lines[number - 1].rstrip() for number in numbers]
        indent = min((len(text) - len(text.lstrip()) for text in lines if text), default=0)
        self.template.comments += (Comment(line, f"# {text[indent:]}", 0) for text in lines if text)

    def refuse_others(self, field: Field, known: Collection[str], section: str) -> None:
        for key in (key for key in field.keys if key not in known and field[key]):
            message = f"recipe.yaml has no equal of `{key}` in {section}"
            self.open_item(message, "do without it, or stay with meta.yaml", field[key].line, field[key])

    def early(self, text: Text, line: int) -> Text:
        """Text for a place that rattler-build renders before the build has its folders."""
        known = self.with_package_names(text)
        return text_of(
            self._untranslated(p, line) if isinstance(p, Code) and p.names & AT_BUILD else p for p in known
        )

    def with_package_names(self, text: Text) -> Text:
        return text_of(p.with_names(self.package_names) if isinstance(p, Code) else p for p in text)

    def _untranslated(self, code: Code, line: int) -> Code:
        name = f"{UNTRANSLATED}_{len(self.template.untranslated) + 1}"
        self.template.untranslated[name] = f"`{min(code.names & AT_BUILD)}` in this place", line
        return Code(name)

    def choice(
        self, field: Field, convert: Callable[[Part], Text] | None = None, otherwise: Code | None = None
    ) -> Text:
        """The text of a key that has one value at a time."""
        texts = [(p.guard, convert(p) if convert else self.early(p.text, p.line)) for p in field.scalars]
        return text_of([chosen([(guard, joined(text)) for guard, text in texts], otherwise, self.built)])

    def scalar(self, field: Field, convert: Callable[[Part], Text] | None = None, style: str = "") -> Value:
        if not field.scalars:
            return NOTHING
        first, last = field.scalars[0], field.scalars[-1]
        value = scalar(self.choice(field, convert), first.line, style or (">" if first.style == ">" else ""))
        value.last_line = max(last.line, last.last_line)
        return value

    def listed(self, field: Field, convert: Callable[[Part], Text] | None = None) -> Value:
        return sequence(self.items(field, convert), field.line)

    def items(self, field: Field, convert: Callable[[Part], Text] | None = None) -> list[tuple[Guard, Value]]:
        for part in (part for part in field.items if not part.text):
            message = "recipe.yaml takes a list of texts here, and this is none"
            self.open_item(message, "write what it was meant to say", part.line, Field((part,)))
        return [
            (part.guard, scalar(convert(part) if convert else self.early(part.text, part.line), part.line))
            for part in field.scalars
        ]

    def one_or_list(self, field: Field, convert: Callable[[Part], Text] | None = None) -> Value:
        is_list = any(part.items for part in field.parts) or any(part.guard for part in field.scalars)
        return self.listed(field, convert) if is_list else self.scalar(field, convert)

    def as_it_is(self, field: Field) -> Value:
        """Any YAML, under the same keys."""
        if field.keys:
            return mapping({key: self.as_it_is(field[key]) for key in field.keys}, field.line)
        if any(part.items for part in field.parts):
            return sequence(
                ((i.guard, self.as_it_is(Field((i.within(i.guard),)))) for i in field.items), field.line
            )
        return self.scalar(field, style="" if any(part.style for part in field.parts) else "plain")


def truth(field: Field, default: bool = False) -> Code:
    """When a key that takes a truth value is true."""

    def value(part: Part) -> Code:
        return joined(part.text) if plain(part.text) is None else TRUE if is_true(part) else FALSE

    if default:
        return negated(any_of(all_of((*part.guard, negated(value(part)))) for part in field.scalars))
    return any_of(all_of((*part.guard, value(part))) for part in field.scalars)


def flag(code: Code, line: int) -> Value:
    return Value(code.text, line, style="plain") if code.is_literal else scalar((code,), line)


def _lines_of(part: Part) -> Iterator[int]:
    yield from range(part.line, max(part.line, part.last_line) + 1)
    for child in (*part.items, *(value for _, value in part.entries)):
        yield from _lines_of(child)
