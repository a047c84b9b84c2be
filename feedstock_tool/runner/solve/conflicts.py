"""Finds the few requirements that keep an environment from being solved.

The solver's own explanation starts from any requirement, and may never name the one that is at fault.
"""

import re
from collections.abc import Callable, Sequence

from feedstock_tool.versions import package_name

_TOLD = re.compile(r"(?m)^\s*(?:nothing installable meets|these conflict:) (`.*`)$")


class Conflicts:
    """The jobs of a matrix tend to fail alike, so the packages of earlier conflicts are tried first."""

    def __init__(self) -> None:
        self._suspects: set[str] = set()

    def told(self, specs: Sequence[str], complaint: str, solve: Callable[[Sequence[str]], str]) -> list[str]:
        """The lines that tell a conflict. `solve` gives the solver's complaint about some specs, or nothing.

        Each spec is left out in turn, and stays out if the others still fail.
        """
        needed = list(dict.fromkeys(specs))
        suspects = [spec for spec in needed if package_name(spec) in self._suspects]
        if suspects and (found := solve(suspects)):
            needed, complaint = suspects, found
        for spec in needed.copy():
            others = [other for other in needed if other != spec]
            if others and (found := solve(others)):
                needed, complaint = others, found
        self._suspects.update(map(package_name, needed))
        listed = " and ".join(f"`{spec}`" for spec in needed)
        title = f"these conflict: {listed}" if needed[1:] else f"nothing installable meets {listed}"
        return [title, *complaint.splitlines()]


def conflicting_specs(problem: str) -> list[str]:
    """The specs that a failure names as its smallest conflict."""
    return re.findall("`([^`]+)`", told[1]) if (told := _TOLD.search(problem)) else []
