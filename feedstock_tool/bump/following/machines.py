"""The platforms and Pythons that a package is for, on which upstream's markers are tested."""

from collections.abc import Sequence

from feedstock_tool.bump.subject import Subject
from feedstock_tool.project.machine import SYSTEMS, Machine, admits_python
from feedstock_tool.pythons import PYTHONS
from feedstock_tool.recipe.model import short_python

_OLDEST = PYTHONS.index("3.6")  # for a feedstock that lists none


def machines_of(subject: Subject, requires_python: str) -> list[Machine]:
    """The platforms and Pythons that a feedstock's packages are for.

    A noarch package is for every system. Pythons outside upstream's `requires-python` are left out.
    """
    views = subject.sweep.views
    platforms = {view.target.platform for view in views if view.target.platform.partition("-")[0] in SYSTEMS}
    is_noarch = all(output.noarch for output in subject.outputs)
    if is_noarch or (len(platforms) == 1 and not subject.text.with_key("skip")):
        platforms |= {"linux-64", "osx-arm64", "win-64"}
    key = "python_min" if is_noarch else "python"
    listed = {short_python(view.values[key]) for view in views if key in view.variants.nodes}
    lowest = min((PYTHONS.index(python) for python in listed if python in PYTHONS), default=_OLDEST)
    pythons = [
        python for python in PYTHONS[lowest:] if not requires_python or admits_python(requires_python, python)
    ]
    return [Machine(platform, python) for platform in sorted(platforms) for python in pythons]


def condition_for(needing: Sequence[Machine], machines: Sequence[Machine]) -> tuple[str, str] | None:
    """The system and the range of Pythons that pick out some machines, or None if it takes more than that."""
    systems = {"": list(SYSTEMS), **{name: [name] for name in SYSTEMS}, "unix": ["linux", "osx"]}
    ranges = {"": PYTHONS}
    for index, python in enumerate(PYTHONS):
        ranges |= {f"<{python}": PYTHONS[:index], f">={python}": PYTHONS[index:]}
    for system, names in systems.items():
        for text, pythons in ranges.items():
            if [m for m in machines if m.system in names and m.python in pythons] == list(needing):
                return system, text
    return None
