"""What one file says of a project, and the helpers that the readers share."""

import configparser
import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from feedstock_tool.archives import Tree
from feedstock_tool.project.model import Dependency, parsed

SCRIPT_GROUPS = ("console_scripts", "gui_scripts")


@dataclass(frozen=True)
class Computed:
    """A list that only running the project's code would give."""

    why: str
    by_machine: bool = False  # the code looks at the Python or the system that runs it


Listed = tuple[Dependency, ...] | Computed | None  # None where the file says nothing


@dataclass(frozen=True)
class Statement:
    name: str = ""
    version: str = ""
    summary: str = ""
    home: str = ""
    license: str = ""
    requires_python: str = ""
    required: Listed = None
    optional: Listed = None
    extras: tuple[str, ...] = ()
    build_dependencies: tuple[Dependency, ...] = ()
    entry_points: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    compiles: bool = False
    has_own_backend: bool = False
    computed: tuple[str, ...] = ()  # those other arguments of `setup` that only running it would give
    is_final: bool = False  # it is generated, and promises the same dependencies for every build
    is_description: bool = False  # it describes a project, which needs nothing unless some file says so


def text(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""


def file_text(tree: Tree, name: str) -> str:
    member = tree.get(posixpath.normpath(name))
    return member.text() if member else ""


def lines(value: Any) -> list[str]:
    """The entries of a text or of a list, without comments."""
    listed = value.replace("\\\r\n", "").replace("\\\n", "").splitlines() if isinstance(value, str) else value
    return [entry for line in listed or () if (entry := re.sub(r"(^|\s)#.*", "", line).strip())]


def ini(content: str, delimiters: tuple[str, ...] = ("=",)) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, delimiters=delimiters)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_string(content)
    return {name: dict(parser[name]) for name in parser.sections()}


def scripts(*tables: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(f"{name} = {target}" for table in tables for name, target in table.items() if text(target))


def home(urls: Mapping[str, str]) -> str:
    by_label = {re.sub(r"[\W_]", "", label.lower()): url for label, url in urls.items()}
    labels = ("homepage", "home", "repository", "source", "sourcecode", "github", "documentation")
    return next((text(by_label[label]) for label in labels if label in by_label), "")


def listed_in(tree: Tree, files: Iterable[str], group: str = "") -> tuple[Dependency, ...] | Computed:
    """The requirements in files such as requirements.txt."""
    found = []
    for name in files:
        if posixpath.normpath(name) not in tree:
            return Computed(f"they are in {name}, which the source lacks")
        found += lines(file_text(tree, name))
        if option := next((line for line in found if line.startswith("-")), None):
            return Computed(f"{name} has pip's option {option.split()[0]}")
    return parsed(found, group)


def together(lists: Iterable[tuple[Dependency, ...] | Computed]) -> tuple[Dependency, ...]:
    """The dependencies of those extras that can be read."""
    return tuple(found for listed in lists if isinstance(listed, tuple) for found in listed)


def in_section(heading: str, requirements: Iterable[str]) -> tuple[Dependency, ...]:
    """Reads one of setuptools' extras, whose heading is `EXTRA`, `EXTRA:MARKER` or `:MARKER`."""
    extra, _, marker = heading.partition(":")
    texts = []
    for own, _, own_marker in (requirement.partition(";") for requirement in requirements):
        markers = " and ".join(f"({part})" for part in (own_marker, marker) if part.strip())
        texts.append(f"{own} ; {markers}" if markers else own)
    return parsed(texts, extra.strip())


def assigned_version(source: str, name: str = "__version__") -> str:
    """The version that a module's text gives a name, if it gives it just one, as a literal."""
    values = re.findall(
        rf"(?m)^\s*(?:\w+\s*=\s*)?{re.escape(name)}\s*(?::\s*\w+\s*)?=(?:\s*\w+\s*=)?(.*)", source
    )
    found = (
        re.fullmatch(r"""\s*["']v?(\d[\w.+!-]*)["']\s*(#.*)?\s*""", values[0]) if len(values) == 1 else None
    )
    return found[1] if found else ""


def version_of_attribute(tree: Tree, dotted: str) -> str:
    """The literal behind a name such as `tern.__version__`, which its module may import from beside it."""
    module, _, name = dotted.strip().rpartition(".")
    stems = [f"{root}{module.replace('.', '/')}" for root in ("", "src/", "lib/", "python/")]
    for file in (stem + end for stem in stems for end in (".py", "/__init__.py")):
        source = file_text(tree, file)
        imported = re.search(
            rf"(?m)^from (?:\.|{re.escape(module)}\.)(\w+) import .*\b{re.escape(name)}\b", source
        )
        beside = file_text(tree, f"{posixpath.dirname(file) or '.'}/{imported[1]}.py") if imported else ""
        if version := assigned_version(source, name) or assigned_version(beside, name):
            return version
    return ""
