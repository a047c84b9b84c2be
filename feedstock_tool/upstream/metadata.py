"""The files in which a Python project describes itself, each as fields of a `Project`."""

import ast
import configparser
import re
import tomllib
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from packaging.metadata import parse_email

from feedstock_tool.upstream.archives import Tree
from feedstock_tool.upstream.licenses import classified_license, named_license

Fields = dict[str, Any]

_NATIVE_BACKENDS = re.compile(r"maturin|mesonpy|scikit_build|sipbuild|py_build_cmake|cmeel")
_NATIVE_WORDS = re.compile(
    r"\w+Extension|build_ext|(ext|cffi)_modules|rust_extensions|(cython|mypyc)(ize|ify)|skbuild|cmake_args"
)
_SCRIPT_GROUPS = ("console_scripts", "gui_scripts")


def statements(tree: Tree, is_edited: bool) -> Iterator[Fields]:
    """What each file says of the project, the most reliable first. A malformed file says nothing."""
    generated = (_core_metadata, _info_folder)
    written = (_pyproject, _poetry, _setup_cfg, _setup_py, _extensions)
    for reader in (*written, *generated) if is_edited else (*generated, *written):
        with suppress(ValueError, TypeError, AttributeError, SyntaxError, RecursionError, configparser.Error):
            yield reader(tree)


def _text(tree: Tree, pattern: str) -> str:
    """The shallowest file whose name matches."""
    matches = re.compile(pattern).fullmatch
    name = min(filter(matches, tree), key=lambda name: (name.count("/"), name), default=None)
    return "" if name is None else tree[name].text()


def _lines(value: Any) -> list[str]:
    lines = value.splitlines() if isinstance(value, str) else value or ()
    return [text for line in lines if (text := re.sub(r"(^|\s)#.*", "", line).strip())]


def _ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, delimiters=("=",))
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _scripts(*tables: Mapping[str, Any]) -> list[str]:
    return [
        f"{name} = {target}" for table in tables for name, target in table.items() if isinstance(target, str)
    ]


def _home(urls: Mapping[str, str]) -> str:
    by_label = {re.sub(r"[\W_]", "", label.lower()): url for label, url in urls.items()}
    labels = ("homepage", "home", "repository", "source", "sourcecode", "github", "documentation")
    return next((by_label[label] for label in labels if label in by_label), "")


def _core_metadata(tree: Tree) -> Fields:
    raw, _ = parse_email(_text(tree, r"PKG-INFO|[^/]+\.dist-info/METADATA"))
    said = {key: value for key, value in raw.items() if value != "UNKNOWN"}
    return {
        **{key: said.get(key) for key in ("name", "version", "summary", "requires_python")},
        "home": said.get("home_page") or _home(raw.get("project_urls", {})),
        "license": named_license(said.get("license_expression") or said.get("license"))
        or classified_license(raw.get("classifiers", ())),
        "requires": said.get("requires_dist"),
    }


def _info_folder(tree: Tree) -> Fields:
    folder = r"((src|lib|python)/)?[^/]+\.(egg|dist)-info/"
    requires, extra, marker = [], "", ""
    for line in _lines(_text(tree, folder + r"requires\.txt")):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
        else:
            markers = [f"({marker})" if extra else marker] * bool(marker) + [f'extra == "{extra}"'] * bool(
                extra
            )
            requires.append("; ".join(filter(None, [line, " and ".join(markers)])))
    groups = _ini(_text(tree, folder + r"entry_points\.txt"))
    return {
        "requires": requires,
        "entry_points": _scripts(*(groups.get(group, {}) for group in _SCRIPT_GROUPS)),
        "modules": _lines(_text(tree, folder + r"top_level\.txt")),
    }


def _pyproject(tree: Tree) -> Fields:
    document = tomllib.loads(text := _text(tree, r"pyproject\.toml"))
    project, system, tools = (document.get(name, {}) for name in ("project", "build-system", "tool"))
    listed_in = tools.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", ())
    license = project.get("license")
    runs_setuptools = tools.get("pdm", {}).get("build", {}).get("run-setuptools")  # which pdm then asks for
    return {
        "name": project.get("name"),
        "summary": project.get("description"),
        "home": _home(project.get("urls", {})),
        "license": license.get("text") if isinstance(license, dict) else license,
        "requires_python": project.get("requires-python"),
        "requires": project.get("dependencies")
        or [line for file in _lines(listed_in) for line in _lines(_text(tree, re.escape(file)))],
        "build_requires": [*system.get("requires", ()), *["setuptools"] * bool(runs_setuptools)],
        "has_own_backend": "backend-path" in system and not system.get("requires"),
        "entry_points": _scripts(project.get("scripts", {}), project.get("gui-scripts", {})),
        "compiles": bool(_NATIVE_BACKENDS.match(system.get("build-backend", "")) or "ext-modules" in text),
    }


def _poetry(tree: Tree) -> Fields:
    poetry = tomllib.loads(_text(tree, r"pyproject\.toml")).get("tool", {}).get("poetry", {})
    listed = dict(poetry.get("dependencies", {}))
    python = listed.pop("python", "")
    scripts = {
        name: entry.get("callable") or (entry.get("type") == "console" and entry.get("reference"))
        if isinstance(entry, dict)
        else entry
        for name, entry in poetry.get("scripts", {}).items()
    }
    return {
        **{key: poetry.get(key) for key in ("name", "license")},
        "summary": poetry.get("description"),
        "home": poetry.get("homepage"),
        "requires_python": _poetry_pythons(python),
        "requires": [text for name, entry in listed.items() for text in _poetry_requirements(name, entry)],
        "entry_points": _scripts(scripts),
        "compiles": isinstance(build := poetry.get("build"), str) or "script" in (build or ()),
    }


def _poetry_pythons(versions: str) -> str:
    """Alternatives have no spelling in PEP 440."""
    if not versions or versions == "*" or "|" in versions:
        return ""
    (requirement,) = _poetry_requirements("python", versions)
    return requirement.removeprefix("python").strip(" ()")


def _poetry_requirements(name: str, entries: Any) -> Iterator[str]:
    """One for each range of Pythons that has its own bound.

    A dependency from elsewhere is left to the spec.
    """
    from poetry.core.factory import Factory  # slow to import, and few projects need it

    for entry in entries if isinstance(entries, list) else [entries]:
        if isinstance(entry, str) or ("version" in entry and not entry.get("optional")):
            yield Factory.create_dependency(name, entry).to_pep_508()


def _from_setuptools(options: Mapping[str, Any], groups: Mapping[str, Any]) -> Fields:
    return {
        **{key: options.get(key) for key in ("name", "license")},
        "summary": options.get("description"),
        "home": options.get("url"),
        "requires_python": options.get("python_requires"),
        "requires": _lines(options.get("install_requires")),
        "build_requires": _lines(options.get("setup_requires")),
        "entry_points": [line for group in _SCRIPT_GROUPS for line in _lines(groups.get(group))],
        "modules": _lines(options.get("packages") or options.get("py_modules")),
    }


def _setup_cfg(tree: Tree) -> Fields:
    sections = _ini(_text(tree, r"setup\.cfg"))
    return _from_setuptools(
        sections.get("metadata", {}) | sections.get("options", {}), sections.get("options.entry_points", {})
    )


def _setup_py(tree: Tree) -> Fields:
    """The arguments of `setup` that are literals, or names that hold a literal and are used only there."""
    with warnings.catch_warnings(action="ignore"):
        nodes = list(ast.walk(ast.parse(_text(tree, r"setup\.py"))))
    names = [node.id for node in nodes if isinstance(node, ast.Name)]
    constants = {
        target.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign)
        and isinstance(target := node.targets[0], ast.Name)
        and names.count(target.id) == 2
    }
    options: dict[str, Any] = {}
    calls = (node for node in nodes if isinstance(node, ast.Call))
    for call in (call for call in calls if ast.unparse(call.func).rpartition(".")[2] == "setup"):
        for keyword in call.keywords:
            with suppress(ValueError):
                value = constants.get(getattr(keyword.value, "id", ""), keyword.value)
                options[keyword.arg or ""] = ast.literal_eval(value)
    groups = options.get("entry_points")
    if isinstance(groups, str):
        groups = {name: _scripts(group) for name, group in _ini("\n".join(_lines(groups))).items()}
    return _from_setuptools(options, groups if isinstance(groups, dict) else {})


def _extensions(tree: Tree) -> Fields:
    """Finds a script's extensions by its words, since it may be for a Python that this one cannot parse."""
    return {"compiles": any(map(_NATIVE_WORDS.fullmatch, re.findall(r"\w+", _text(tree, r"setup\.py"))))}


class Written(NamedTuple):
    """What only a comparison of two releases needs, beyond a `Project`."""

    version: str = ""  # as pyproject.toml writes it out
    optional: tuple[str, ...] = ()  # the requirements of the extras in pyproject.toml, with their markers
    lists_all: bool = False  # where no requirement is listed, there is certainly none


def written_in(tree: Tree) -> Written:
    with suppress(ValueError, TypeError, AttributeError):
        document = tomllib.loads(_text(tree, r"pyproject\.toml"))
        project, poetry = document.get("project", {}), document.get("tool", {}).get("poetry", {})
        optional = []
        for extra, texts in project.get("optional-dependencies", {}).items():
            for requirement, _, marker in (text.partition(";") for text in texts):
                optional.append(f'{requirement}; {marker and f"({marker}) and "}extra == "{extra}"')
        lists_all = bool(project) and "dependencies" not in project.get("dynamic", ())
        return Written(str(project.get("version") or poetry.get("version") or ""), tuple(optional), lists_all)
    return Written()
