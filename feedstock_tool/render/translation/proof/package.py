"""What a recipe tells its build tool to do for one package in one variant, in terms of neither format."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from rattler import MatchSpec

from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.functions import PIN, pin_range
from feedstock_tool.recipe.model import Output, is_static
from feedstock_tool.render.translation.differences import (
    INTERPRETERS,
    NEEDS_PIP,
    PIP_CHECK,
    R_LIBRARY,
    STOPS_BY_ITSELF,
    needed_for_imports,
    with_called_scripts,
)
from feedstock_tool.versions import is_package_spec, package_name
from feedstock_tool.yaml_nodes import Node

Facts = dict[str, tuple[str, ...]]  # each under the words that a message calls it by
CHECKED = "(stop if it failed)"
CHECKED_COMMANDS = "test commands whose failure counts"
_IMPORT = re.compile(r"""python -c "import ([\w.]+)"|perl -e "use (\S+);"|Rscript -e "library\('(\S+)'\)\"""")
_OWN_VALUE = re.compile(r"\$(?:\{(PKG_(?:NAME|VERSION|BUILDNUM))\}|(PKG_(?:NAME|VERSION|BUILDNUM))\b)")
_RUNS_FILE = re.compile(r'(?:bash -e|python|call) "\$\{RECIPE_DIR\}[/\\](.+)"')


@dataclass(frozen=True)
class Run:
    """One script with its environments."""

    lines: tuple[str, ...] = ()
    build: tuple[str, ...] = ()
    host: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()  # `NAME=value`, or the name alone for one that is handed through

    def of(self, own: Mapping[str, str]) -> "Run":
        """The run with these values for PKG_NAME and its like."""
        return replace(self, lines=_filled(self.lines, own), variables=_filled(self.variables, own))

    def facts(self, whose: str) -> Facts:
        return {
            f"{whose}script": self.lines,
            f"{whose}build requirements": self.build,
            f"{whose}host requirements": self.host,
            f"{whose}script's variables": self.variables,
        }


@dataclass(frozen=True)
class Package:
    run: Run
    staging: Run | None = None  # the build before it, from which it takes files
    others: Facts = field(default_factory=dict)

    def facts(self, output: Output) -> Facts:
        """A package that only takes all of a build in the same environments is that build."""
        run, staging = self.run, self.staging
        is_whole = staging and not run.lines and not self.others["files"] and _alike(run, staging)
        if staging and is_whole:
            run, staging = staging, None
        facts = {**self.others, **run.facts(""), **(staging or Run()).facts("staging ")}
        own = own_values(output.name, output.version, output.build_number)
        return {name: _filled(texts, own) for name, texts in facts.items()}


def own_values(name: str, version: str, number: object) -> dict[str, str]:
    return {"PKG_NAME": name, "PKG_VERSION": version, "PKG_BUILDNUM": str(number)}


def _filled(texts: Iterable[str], own: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(
        _OWN_VALUE.sub(lambda found: own.get(found[1] or found[2], found[0]), text) for text in texts
    )


def with_range(spec: str, outputs: Iterable[Output], pads_version: bool) -> str:
    """A `pin_subpackage` as its range. rattler-build pads a version that is shorter than the upper bound."""
    pin = PIN.search(spec)
    version = next((output.version for output in outputs if output.name == package_name(spec)), "")
    if not pin or pin[1] != "range" or not re.fullmatch(r"\d+(\.\d+)*", version):
        return spec
    lacking = pin[3].count("x") - version.count(".") - 1
    padded = version + ".0" * lacking if pads_version else version
    bounds = filter(None, (pin_range(version, pin[2], ""), pin_range(padded, "", pin[3])))
    return f"{spec[: pin.start()]} {','.join(bounds)}{spec[pin.end() :]}"


def _alike(run: Run, staging: Run) -> bool:
    return {*run.build, "pip"} == {*staging.build, "pip"} and {*run.host, "pip"} == {*staging.host, "pip"}


def as_set(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(filter(None, texts))))


def canonical(spec: str) -> str:
    """One spelling for all match specs that admit the same builds."""
    spec = " ".join(spec.split())
    if not is_static(spec):
        return spec.replace(" ==", " ").removesuffix(".*")
    return str(MatchSpec(spec)).removesuffix(" *") if is_package_spec(spec) else spec


def own_string(build: Node) -> tuple[str, ...]:
    """The build string, unless it is the usual one of a hash and the number."""
    return as_set([re.sub(r"^h\$\{PKG_HASH\}_(\d+|\$\{PKG_BUILDNUM\})$", "", build["string"].text)])


def option(path: Iterable[str], value: str) -> str:
    """One of `build`'s options, or nothing where it has its default."""
    value = {"yes": "true", "no": "false", "true": "true", "false": "false"}.get(value.lower(), value)
    name = ".".join(path)
    default = "true" if name.endswith("binary_relocation") else "false"
    return "" if value in (default, "0", "ignore") else f"{name}: {value}"


def flattened(node: Node, path: str = "") -> Iterator[str]:
    """Each scalar below a node, with the keys that lead to it."""
    if node.text:
        yield f"{path}: {node.text}"
    for item in node.items if isinstance(node.value, list) else ():
        yield from flattened(item, path)
    for key, value in node.mapping.items():
        yield from flattened(value, f"{path}/{key}".lstrip("/"))


def code_lines(text: str) -> Iterator[str]:
    """The lines that do something. Variables are spelled alike for both shells.

    Indentation counts, but for the one space that an empty expression leaves. So does an empty line
    after one that is continued.
    """
    text = re.sub(r"(?<=[\\^])\r?\n(?=\s*?\n)", " (not continued)\n", text)
    lines = (
        re.sub(r"%(\w+)%", r"${\1}", re.sub(r"^ (?=\S)", "", line.rstrip())) for line in text.split("\n")
    )
    return (line for line in lines if line and not line.lstrip().startswith("#"))


def with_files_read(lines: Iterable[str], folder: RecipeFolder, depth: int = 3) -> Iterator[str]:
    """A command that only runs one of the recipe's files stands for that file's lines."""
    for line in lines:
        text = folder.text(found[1]) if depth and (found := _RUNS_FILE.fullmatch(line)) else None
        yield from [line] if text is None else with_files_read(code_lines(text), folder, depth - 1)


def with_pip(run: Run, folder: RecipeFolder, has_host: bool) -> Run:
    """conda adds pip to an environment with Python, which counts where the script uses it."""
    section = run.host if has_host else run.build
    names = set(map(package_name, section))
    if (
        "python" not in names
        or "pip" in names
        or not NEEDS_PIP.search(with_called_scripts("\n".join(run.lines), folder))
    ):
        return run
    return (
        replace(run, host=as_set([*section, "pip"]))
        if has_host
        else replace(run, build=as_set([*section, "pip"]))
    )


@dataclass
class Tests:
    """Collects a package's tests. Imports and `pip check` count whichever kind of test runs them."""

    at_run_time: tuple[str, ...]
    imports: list[str] = field(default_factory=list)
    for_imports: list[str] = field(default_factory=list)
    checks_pip: bool = False
    commands: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)  # the requirements and files of the commands

    def add_imports(self, modules: Iterable[str], requires: Iterable[str]) -> None:
        if modules := list(modules):
            self.imports += modules
            self.for_imports += (spec for spec in requires if spec not in (*self.at_run_time, "python"))

    def add_commands(
        self, lines: Iterable[str], requires: Iterable[str], files: Mapping[str, Iterable[str]]
    ) -> None:
        """`CHECKED` stands after each line whose failure ends a test on Windows."""
        requires, kept, previous = list(requires), list[str](), ""
        for line in (line.replace("${PYTHON}", "python") for line in lines):
            loaded = _IMPORT.fullmatch(line) or R_LIBRARY.fullmatch(line.replace('"${R}"', "$R"))
            if line == CHECKED:
                self.checked += [previous] if previous and not STOPS_BY_ITSELF.fullmatch(previous) else []
            elif loaded:
                self.add_imports(filter(None, loaded.groups()), requires)
            elif PIP_CHECK.fullmatch(line):
                self.checks_pip = True
            else:
                kept.append(line)
            previous = line if kept[-1:] == [line] else ""
        if kept:
            self.commands += kept
            self.needs += (spec for spec in requires if spec not in ("pip", *INTERPRETERS.values()))
            self.needs += (f"{name} of the {place}" for place, names in files.items() for name in names)

    def facts(self) -> Facts:
        return {
            "imports": as_set(self.imports),
            "requirements for imports": as_set(needed_for_imports(self.for_imports, self.imports)),
            "pip check": ("on",) if self.checks_pip else (),
            "test commands": tuple(self.commands),
            CHECKED_COMMANDS: as_set(self.checked),
            "test requirements and files": as_set(self.needs),
        }
