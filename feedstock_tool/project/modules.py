"""The modules by which a project is imported, from the names of its files."""

import re
import sys
from collections.abc import Sequence

from packaging.utils import canonicalize_name

from feedstock_tool.archives import Tree

_ROOTS = ("", "src/", "lib/", "python/")
_NOT_INSTALLED = re.compile(
    r"(?i)(tests?|testing|docs?|examples?|samples?|bench(marks?)?|scripts|tools|setup|conftest|build_\w+)$"
)
_MODULE_FILE = re.compile(r"((?:[A-Za-z_]\w*/){0,3}?[A-Za-z_]\w*)(/__init__\.py|\.py|(\.[\w-]+)?\.so)")
_IMPORT = re.compile(r"^(?:import|from) +(\w+)[\w.]*(?: +import | +as \w+$|$)", re.MULTILINE)


def modules_of(project: str, tree: Tree, listed: Sequence[str], compiles: bool) -> tuple[str, ...]:
    """`listed` holds the names that the project's metadata gives, which need not all be modules."""
    tree = {re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", name): member for name, member in tree.items()}
    spellings = [name.replace("-", dot) for name in (project, canonicalize_name(project)) for dot in "_."]
    if namesake := next((name for name in spellings if name and _is_module(name, tree)), None):
        return (namesake,)
    if any(name.endswith(".dist-info/WHEEL") for name in tree):  # where a deep folder may be no namespace
        words = set(canonicalize_name(project).split("-"))
        return _public([n for n in _outermost(tree, "") if n.count(".") < 2 or words >= set(n.split("."))])
    names = [name for name in listed if name.isidentifier() and not _NOT_INSTALLED.match(name)]
    if present := [name for name in names if _is_module(name, tree)]:
        return _public(present)
    if compiles and (extensions := [name for name in names if name in spellings]):
        return (extensions[0],)
    return _only_package(tree)


def imports_another_project(module: str, tree: Tree) -> bool:
    """Whether a module of a wheel begins by importing what neither the wheel nor Python holds."""
    file = tree.get(f"{module.replace('.', '/')}/__init__.py")
    text = file.text() if file else ""
    own = {re.split(r"[/.]", name)[0] for name in tree}
    return not set(_IMPORT.findall(text)) <= own | sys.stdlib_module_names


def _is_module(name: str, tree: Tree) -> bool:
    path = name.replace(".", "/")
    return any(f"{root}{path}{end}" in tree for root in _ROOTS for end in (".py", "/__init__.py"))


def _outermost(tree: Tree, root: str) -> list[str]:
    """The modules that lie in no package. Their folders, if they have any, are namespaces."""
    found = (_MODULE_FILE.fullmatch(name.removeprefix(root)) for name in tree if name.startswith(root))
    paths = sorted({m[1] for m in found if m and not re.search(r"(^|/)lib\w*\.so$", m[0])})
    packages = tuple(f"{path}/" for path in paths if f"{root}{path}/__init__.py" in tree)
    outer = (path for path in paths if not path.startswith(packages))
    return [path.replace("/", ".") for path in outer if not any(map(_NOT_INSTALLED.match, path.split("/")))]


def _public(names: Sequence[str]) -> tuple[str, ...]:
    """A private module may need its public one to be imported first. A namespace may have very many."""
    public = [name for name in names if not re.search(r"(^|\.)_", name)]
    depth = min((name.count(".") for name in public), default=0)
    return tuple(name for name in public if name.count(".") == depth)[:10]


def _only_package(tree: Tree) -> tuple[str, ...]:
    """An sdist also holds code that is not installed, so a package counts only where it stands alone."""
    packages = [
        name
        for root in _ROOTS
        for name in _outermost(tree, root)
        if "." not in name and f"{root}{name}/__init__.py" in tree
    ]
    return tuple(packages) if len(packages) == 1 else ()
