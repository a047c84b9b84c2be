"""The rules, one theme to a module. A function decorated with `@rule` in any of them is found unasked."""

import importlib
import pkgutil
from functools import cache

from feedstock_tool.lint.rule import Rule


@cache
def all_rules() -> tuple[Rule, ...]:
    modules = (
        importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)
    )
    rules = (value for module in modules for value in vars(module).values() if isinstance(value, Rule))
    return tuple(sorted(rules, key=lambda rule: rule.id))
