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
    """Collects one module's functions, for `builtins`, for `lib`, or for both.

    A short one is a keyword of `builtin`, `library` or `both`; a longer one is decorated with `function`.
    """

    def __init__(self) -> None:
        self.builtins: Attrs = {}
        self.lib: Attrs = {}

    def constant(self, value: Lazy, *, builtin: str = "", lib: str = "") -> None:
        """Registers a value under the space-separated names in `builtin` and in `lib`.

        A dotted name, such as `versions.major`, is only in that section of `lib`.
        """
        self.builtins.update(dict.fromkeys(builtin.split(), value))
        self.lib.update(dict.fromkeys(lib.split(), value))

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
