"""Values that only a build could tell, and the record of what a template made of them."""

from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import jinja2
from jinja2.utils import missing


@dataclass
class Observed:
    """What one rendering did."""

    read: set[str] = field(default_factory=set)  # the variables that were evaluated; in recipe.yaml only
    undefined: set[str] = field(default_factory=set)  # the variables that were needed, and not defined
    environment: set[str] = field(default_factory=set)  # the environment variables that it asked for
    guessed: bool = False  # an unknown value decided a condition


observed: ContextVar[Observed] = ContextVar("observed")


class Unknown(jinja2.Undefined):
    """A Jinja value that is not known. It survives any use, tests false, and renders as `${name}`."""

    __slots__ = ()

    def _note(self, in_condition: bool) -> None:
        record = observed.get(Observed())
        record.guessed |= in_condition
        if self._undefined_obj is missing and self._undefined_name:
            record.undefined.add(self._undefined_name)

    def __str__(self) -> str:
        if self._undefined_hint:  # an `if` without an `else`
            return ""
        self._note(in_condition=False)
        return f"${{{self._undefined_name or 'UNKNOWN'}}}"

    def __format__(self, _: str) -> str:
        return str(self)

    def __bool__(self) -> bool:
        self._note(in_condition=not self._undefined_hint)
        return False

    def __iter__(self) -> Iterator[Any]:
        self._note(in_condition=not self._undefined_hint)
        return iter(())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in ("jinja_pass_arg", "unsafe_callable", "alters_data"):
            raise AttributeError(name)
        return self

    def __ne__(self, _: object) -> bool:
        return not self

    def __int__(self) -> Any:
        return 0

    def __index__(self) -> int:
        self._note(in_condition=True)  # what follows from a made-up number is a guess
        return 0

    def __float__(self) -> Any:
        return 0.0

    def _same(self, *_: object, **__: object) -> Any:
        return self

    def _false(self, _: object) -> Any:
        return bool(self)

    __call__ = __getitem__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _same
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __neg__ = _same
    __contains__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _false
    __hash__ = jinja2.Undefined.__hash__


def only_at_build(name: str) -> Unknown:
    """A name that is defined, but whose value we cannot know."""
    return Unknown(obj=None, name=name)
