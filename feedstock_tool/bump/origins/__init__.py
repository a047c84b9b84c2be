"""The kinds of place that list releases, one to a module. Any module here is found unasked.

It has a `RANK`, and `lookup(source, version, upstream)`, which gives None for a source that is not of its
kind, and else a function that lists the releases. That function runs in a thread. Low ranks are asked first.
"""

import importlib
import pkgutil
from functools import cache
from types import ModuleType

from feedstock_tool.bump.releases import Lookup, Upstream
from feedstock_tool.bump.sources import Source


@cache
def _origins() -> list[ModuleType]:
    modules = (
        importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)
    )
    return sorted(modules, key=lambda module: module.RANK)


def lookup_for(source: Source, version: str, upstream: Upstream) -> Lookup | None:
    return next(filter(None, (origin.lookup(source, version, upstream) for origin in _origins())), None)
