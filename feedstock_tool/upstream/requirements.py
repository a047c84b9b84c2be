"""Requirements as the package index spells them."""

import re
from collections.abc import Iterable, Iterator

from packaging.specifiers import Specifier

from feedstock_tool.names import canonical

_EXTRA = re.compile(r"""\bextra\s*==\s*["']([^"']+)["']""")
_ALWAYS, _NEVER = 'python_version >= "0"', 'python_version < "0"'


def extras_in(requirements: Iterable[str]) -> list[str]:
    """The names of the extras that add some requirement."""
    return sorted({canonical(extra) for text in requirements for extra in _EXTRA.findall(text)})


def of_extra(requirements: Iterable[str], extra: str) -> Iterator[str]:
    """The requirements that an extra adds. In their markers, the test of the extra is settled."""
    wanted = canonical(extra)
    for text in requirements:
        if wanted in map(canonical, _EXTRA.findall(text)):
            settled = _EXTRA.sub(lambda found: _ALWAYS if canonical(found[1]) == wanted else _NEVER, text)
            yield re.sub(rf"\s*;\s*{_ALWAYS}$", "", settled)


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
