"""Checks that what a package's modules import at their top is in its environment."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from feedstock_tool.runner.findings import Finding, fault, unchecked, warning
from feedstock_tool.runner.verify.contents import OF_THE_REPOSITORY
from feedstock_tool.runner.verify.installed import Installed

# The parts of a module's name that mark it as no part of the library, or as one for some users only.
_ASIDE = re.compile(
    r"(?i)(^|[._])(tests?|testing|conftest|setup|build\w*|examples?|samples?|demos?|tutorials?|docs?|sphinx\w*"
    r"|bench\w*|scripts?|tools|templates?|data|contrib|experimental|prototypes?|extras?|ext|integrations?"
    r"|backends?|plugins?|adapters?|interop|compat|vendor(ed)?|third_?party|3rdparty|externals?|pyinstaller)([._]|$)"
)


_LACKS_A_PART = re.compile("cannot import name ")
_FEW = 0.2  # of a package's modules


@dataclass(frozen=True)
class _Import:
    module: str
    names: Sequence[str]
    line: int
    sure: bool  # its statement stands in no block
    lacking: str  # the part of its name that the environment lacks


class _Graph:
    """A package's modules, and what importing each of them surely imports."""

    def __init__(self, installed: Installed) -> None:
        sources = [(name, str(path)) for name, path in installed.modules.items() if path.suffix == ".py"]
        answers = installed.ask("imports_of", sources)
        self.modules = installed.modules.keys()
        paths = (name.rpartition("/")[0].replace("/", ".") for name in installed.in_site_packages)
        self._folders = {folder for path in set(paths) for folder in _with_parents(path)}
        self.imports: Mapping[str, list[_Import]] = {
            name: [_Import(**found) for found in answer or ()]
            for (name, _), answer in zip(sources, answers, strict=True)
        }

    def is_folder(self, module: str) -> bool:
        return module in self._folders

    def own(self, imports: Iterable[_Import]) -> set[str]:
        """The package's modules among what some statements name."""
        named = (f"{found.module}.{name}" for found in imports for name in found.names or [""])
        return {module for name in named for module in _with_parents(name) if module in self.modules}

    def reached_from(self, starts: Iterable[str]) -> list[str]:
        reached = list(
            dict.fromkeys(m for start in starts for m in _with_parents(start) if m in self.modules)
        )
        seen = set(reached)
        for module in reached:  # a list that grows
            new = self.own(found for found in self.imports.get(module, ()) if found.sure) - seen
            seen |= new
            reached += sorted(new)
        return reached

    def lacking(self, modules: Iterable[str]) -> dict[str, tuple[str, int]]:
        """What some modules import and the environment lacks, each with the first module and line."""
        found: dict[str, tuple[str, int]] = {}
        for module in modules:
            for statement in self.imports.get(module, ()):
                if name := statement.lacking or self._lacking_own(statement):
                    found.setdefault(name, (module, statement.line))
        return found

    def _lacking_own(self, statement: _Import) -> str:
        """A module of the package itself that was left out, as where its extension was not built."""
        parent = statement.module.rpartition(".")[0]
        is_folder = statement.module in self._folders
        is_lacking = statement.sure and parent in self._folders and parent in self.imports and not is_folder
        return statement.module if is_lacking and statement.module not in self.modules else ""


def _with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def _is_own(name: str, module: str) -> bool:
    return name.partition(".")[0] == module.partition(".")[0]


def check_imports(installed: Installed, tested: Collection[str], has_stand_ins: bool) -> Iterator[Finding]:
    """`tested` are the modules that the recipe's tests import.

    What the package's top-level modules need is always a fault. Another module may be an optional part.
    """
    graph = _Graph(installed)
    tops = _top_level(installed, tested)

    def message(name: str, module: str, line: int) -> str:
        file = installed.modules[module].as_posix().partition("/site-packages/")[2]
        return f"{file}:{line} imports {name}, which the package's environment lacks"

    def missing(name: str, module: str, line: int) -> Finding:
        is_own = _is_own(name, module)
        help = "see that the script builds and installs it" if is_own else "add its package to `run`"
        return fault(message(name, module, line), help, "missing-import", name)

    reported: set[str] = set()
    # A package can make a module findable by itself, so only a real import settles it.
    for top, loading in zip(tops, installed.load([(top, "") for top in tops]), strict=True):
        lacking = graph.lacking(graph.reached_from([top])) if loading.error else {}
        if loading.lacking not in ("", *lacking) and any(_is_own(name, top) for name in lacking):
            # The import ended elsewhere, and perhaps before it made its own modules findable.
            told = f"{top} cannot be imported without {loading.lacking}: {loading}"
            yield fault(told, "add its package to `run`", "missing-import", loading.lacking)
            reported |= lacking.keys()
        elif lacking:
            yield from (missing(name, *place) for name, place in lacking.items())
            reported |= lacking.keys()
        elif loading.error == "SyntaxError" or (_LACKS_A_PART.match(loading.message) and not has_stand_ins):
            yield fault(f"{top} cannot be imported: {loading}", name="missing-import", subject=top)
        elif loading.error and not tested and not has_stand_ins:  # it may want a GPU, or a choice of back end
            yield unchecked(f"whether {top} can be imported; here it gave {loading}")
    core = graph.reached_from(tops)
    others = [m for m in graph.modules if m.partition(".")[0] in {t.partition(".")[0] for t in tops}]
    in_blocks = [found for imports in graph.imports.values() for found in imports if not found.sure]
    on_demand = graph.own(in_blocks).difference(core)
    aside = graph.reached_from(m for m in others if m not in core and (m in on_demand or _ASIDE.search(m)))
    plain = [m for m in others if m not in core and not set(_with_parents(m)) & set(aside).difference(core)]
    guarded = {found.module.partition(".")[0] for found in in_blocks}
    for name, place in graph.lacking(plain).items():
        top = name.partition(".")[0]
        is_optional = top in guarded or installed.is_optional(top) or top.lower() in place[0].lower()
        if name in reported or is_optional:
            continue
        # A large library often has a module or two for those who have some other package anyway.
        needing = [module for module in plain if name in graph.lacking(graph.reached_from([module]))]
        # So may a whole subpackage, which the rest does without.
        parts = {".".join(module.split(".")[:2]) for module in needing}
        is_one_part = len(parts) == 1 and graph.is_folder(*parts) and len(needing) < len(others) / 2
        if is_one_part or len(needing) < _FEW * (len(core) + len(plain)):
            yield warning(message(name, *place), "missing-import", name)
        else:
            yield missing(name, *place)


def _top_level(installed: Installed, tested: Collection[str]) -> list[str]:
    """The modules by which users import a package.

    In a namespace, these are the first that have code. They count only if a test imports from it, since
    several packages may share a namespace and work only together.
    """
    modules, tested_tops = installed.modules.keys(), {module.partition(".")[0] for module in tested}
    first = (module for module in modules if modules.isdisjoint(_with_parents(module)[:-1]))
    tops = [
        module
        for module in first
        if module not in OF_THE_REPOSITORY
        and ("." not in module or (module.partition(".")[0] in tested_tops and not _ASIDE.search(module)))
    ]
    own_name = installed.name.replace("-", "_")
    named = [top for top in tops if top.partition(".")[0] in tested_tops or top.lower() == own_name]
    return named or [top for top in tops if not top.startswith("_")]
