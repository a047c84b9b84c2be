"""The kinds of place that list releases, one to a module. Any module here is found unasked, as an `Origin`.

package_index.py is the shortest to start from. Give an address to `upstream.mirrored` first, and make the
request inside `downloads.retried`, which repeats it and keeps credentials out of its errors.
"""

import importlib
import pkgutil
from collections.abc import Sequence
from functools import cache
from typing import Protocol, cast

from feedstock_tool.bump.releases import Lookup, Release, Upstream
from feedstock_tool.bump.sources import Source
from feedstock_tool.upstream.downloads import Unavailable


class Origin(Protocol):
    RANK: int  # low ranks are asked first

    def lookup(self, source: Source, version: str, upstream: Upstream) -> Lookup | None:
        """A function that lists a source's releases, run in a thread; None for another kind of source."""


@cache
def _origins() -> list[Origin]:
    names = (f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__))
    return sorted((cast(Origin, importlib.import_module(name)) for name in names), key=lambda o: o.RANK)


def lookup_for(source: Source, version: str, upstream: Upstream) -> Lookup | None:
    """The function that lists a source's releases, from the first origin that knows the source.

    Origins need not validate a server's answer: a malformed one fails only this feedstock.
    """
    lookup = next(filter(None, (origin.lookup(source, version, upstream) for origin in _origins())), None)
    if lookup is None:
        return None

    def releases() -> Sequence[Release]:
        try:
            return lookup()
        except (LookupError, TypeError, AttributeError, ValueError):
            raise Unavailable("the releases", "the answer is no list of releases") from None

    return releases
