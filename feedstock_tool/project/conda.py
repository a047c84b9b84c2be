"""A dependency in conda's terms."""

import re
from collections.abc import Iterable

from packaging.specifiers import Specifier

from feedstock_tool.project.model import Dependency

_FOR_A_TOOLKIT = re.compile(r"-cu(?:da)?-?(1\d)(?:x|\d)?$")


def conda_clauses(clauses: Iterable[Specifier]) -> list[str]:
    """The clauses of a version range in conda's spelling, with lower bounds first."""
    parts = []
    for clause in clauses:
        version = clause.version.partition("+")[0]
        if clause.operator == "~=":
            *head, last = re.findall(r"\d+", re.split(r"[^\d.]", version)[0])[:-1]
            parts += [f">={version}", "<" + ".".join([*head, str(int(last) + 1)])]
        else:
            parts.append(
                version if clause.operator == "==" and "*" in version else clause.operator[:2] + version
            )
    return sorted(parts, key=lambda part: (" >=<!".find(part[0]), part))


def cuda_major(dependency: Dependency) -> int | None:
    """The CUDA that a name such as `cupy-cuda12x` is for. conda has one name for all, and `cuda-version`."""
    found = _FOR_A_TOOLKIT.search(dependency.name)
    return int(found[1]) if found else None


def has_equivalent(dependency: Dependency) -> bool:
    """Whether a recipe can say it: conda has no addresses, and no selector for a patch release."""
    too_fine = r"platform_(release|version)|full_version \S+ .\d+\.\d+\.[1-9]"
    return not dependency.address and not re.search(too_fine, dependency.marker)
