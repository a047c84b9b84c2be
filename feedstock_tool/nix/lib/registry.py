"""How a Python function becomes a Nix one."""

from collections.abc import Callable
from typing import TypeVar

from feedstock_tool.nix.values import Attrs, Function, Lazy

_Implementation = TypeVar("_Implementation", bound=Callable[..., Lazy])


def curried(implementation: Callable[..., Lazy]) -> Function:
    """A Nix function that takes the implementation's arguments one at a time, unevaluated."""
    arity = implementation.__code__.co_argcount - hasattr(implementation, "__self__")

    def having(given: tuple[Lazy, ...]) -> Function:
        if len(given) == arity - 1:
            return Function(lambda argument: implementation(*given, argument))
        return Function(lambda argument: having((*given, argument)))

    return having(())


class Theme:
    """Collects one module's functions. Those of `lib` are also found in `lib.<section>`."""

    def __init__(self, section: str) -> None:
        self.section = section
        self.builtins: Attrs = {}
        self.lib: list[tuple[str, str, Lazy, bool]] = []

    def constant(self, value: Lazy, *, builtin: str = "", lib: str = "") -> None:
        """Each of `builtin` and `lib` lists names. `section.name` is found only under that section."""
        self.builtins.update(dict.fromkeys(builtin.split(), value))
        for path in lib.split():
            section, _, name = path.rpartition(".")
            self.lib.append((section or self.section, name, value, not section))

    def function(
        self, *, builtin: str = "", lib: str = "", both: str = ""
    ) -> Callable[[_Implementation], _Implementation]:
        def register(implementation: _Implementation) -> _Implementation:
            self.constant(curried(implementation), builtin=f"{builtin} {both}", lib=f"{lib} {both}")
            return implementation

        return register

    def builtin(self, **implementations: Callable[..., Lazy]) -> None:
        for name, implementation in implementations.items():
            self.function(builtin=name)(implementation)

    def library(self, **implementations: Callable[..., Lazy]) -> None:
        for name, implementation in implementations.items():
            self.function(lib=name)(implementation)

    def both(self, **implementations: Callable[..., Lazy]) -> None:
        for name, implementation in implementations.items():
            self.function(both=name)(implementation)
