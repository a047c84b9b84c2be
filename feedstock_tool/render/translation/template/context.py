"""The variables that a meta.yaml sets, as the entries of recipe.yaml's `context`.

An entry is set once. So assignments that follow each other become one choice, and a variable that is set
again after it was read gets a second name.
"""

import itertools
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from feedstock_tool.recipe.v1_language import PLATFORM_NAMES
from feedstock_tool.render.translation.template.code import EMPTY, Code, calculated, joined, list_of, literal
from feedstock_tool.render.translation.template.conditions import Guard, chosen, excludes
from feedstock_tool.render.translation.template.methods import whole
from feedstock_tool.render.translation.template.names import AT_BUILD, built_in

_RESERVED = PLATFORM_NAMES | {
    "env",
    "git",
    "hash",
    "match",
    "none",
    "python",
    "host_platform",
    "target_platform",
}
_NOTHING = {"text": EMPTY, "number": literal(0), "list": list_of([])}


@dataclass
class Entry:
    line: int
    otherwise: Code
    branches: tuple[tuple[Guard, Code], ...] = ()  # the latest assignment comes first
    is_read: bool = False

    @property
    def code(self) -> Code:
        guards = [guard for guard, _ in self.branches]
        is_order_free = all(excludes(*pair) for pair in itertools.combinations(guards, 2))
        return chosen(self.branches[::-1] if is_order_free else self.branches, self.otherwise)


class Context:
    def __init__(self, keys: Collection[str], shadowed: Collection[str]) -> None:
        """`shadowed` are the variant keys that selectors or pins read, and that an entry would hide."""
        self.entries: dict[str, Entry] = {}
        self._keys, self._shadowed = keys, shadowed
        self._names: dict[str, str] = {}  # each variable's latest entry
        self.inlined: dict[str, Code] = {}  # the variables that have no entry, such as a loop's

    def read(self, variable: str) -> Code | None:
        if variable in self.inlined:
            return self.inlined[variable]
        if (name := self._names.get(variable)) is None:
            return None
        self.entries[name].is_read = True
        code = self.entries[name].code
        return Code(name, kind=code.kind, operands=code.operands if code.operator == "mapping" else ())

    def written_out(self, code: Code) -> Code:
        """A list or mapping with its variables looked up, so that a loop over it can be unrolled."""
        if code.text in self.entries:
            return self.written_out(self.entries[code.text].code)
        if code.operator == "+":
            parts = list(map(self.written_out, code.operands))
            if all(part.operator == "list" for part in parts):
                return list_of(item for part in parts for item in part.operands)
        return code

    def assign(self, variable: str, translate: Callable[[], Code], guard: Guard, line: int) -> None:
        name = self._names.get(variable, "")
        latest = None if variable in self.inlined else self.entries.get(name)
        was_read = latest is None or latest.is_read
        value = whole(translate())
        if isinstance(value.value, float):  # which conda-build shows as Python does: 3.10 is 3.1
            value = literal(str(value.value))
        if excludes(guard, ()) or value.text == (name or variable):
            return
        before = self._value_before(variable, value, guard)
        if value.names & AT_BUILD or variable in self.inlined:  # which `context` cannot know
            self.inlined[variable] = chosen([(guard, value)], before)
        elif latest and not was_read and name not in value.names:
            latest.branches = ((guard, value), *latest.branches)
            latest.is_read = False
            self.entries[name] = self.entries.pop(name)
        elif (
            latest
            and not was_read
            and not isinstance(latest.code.value, int)
            and (grown := _grown(name, latest.code, value, guard))
        ):
            del self.entries[name]
            self.entries[name] = Entry(latest.line, grown)
        else:
            grown = _grown(name, before, value, guard) if latest else None
            self._add(variable, Entry(line, grown) if grown else Entry(line, before, ((guard, value),)))

    def _value_before(self, variable: str, value: Code, guard: Guard) -> Code:
        if variable in self.inlined:
            return self.inlined[variable]
        if name := self._names.get(variable):
            return Code(name, kind=self.entries[name].code.kind)
        is_outer = variable in self._keys or any(variable in code.names for code in (value, *guard))
        fallback = Code(variable) if is_outer else _NOTHING.get(value.kind, EMPTY)
        return replace(found, kind=value.kind) if (found := built_in(variable, False)) else fallback

    def _add(self, variable: str, entry: Entry) -> None:
        hides_key = variable in self._shadowed and variable not in entry.code.names
        stem = f"own_{variable}" if variable in _RESERVED | AT_BUILD or hides_key else variable
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        self._names[variable] = next(name for name in names if name not in self.entries)
        self.entries[self._names[variable]] = entry


def _grown(name: str, before: Code, value: Code, guard: Guard) -> Code | None:
    """For `x = x + more`, the earlier value with the addition under its condition."""
    if value.operator not in ("~", "+") or value.operands[0].text != name or value.kind not in _NOTHING:
        return None
    if any(name in operand.names for operand in value.operands[1:]):
        return None
    if value.operator == "~":
        return joined([before, chosen([(guard, joined(value.operands[1:]))], EMPTY)])
    for operand in value.operands[1:]:
        before = calculated(before, "+", chosen([(guard, operand)], _NOTHING[value.kind]))
    return before
