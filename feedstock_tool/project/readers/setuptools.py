"""setuptools' two files, setup.py and setup.cfg."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from feedstock_tool.archives import Tree
from feedstock_tool.project.licenses import classified_license, named_license
from feedstock_tool.project.model import Dependency, parsed
from feedstock_tool.project.readers.setup_script import NotLiteral, Script
from feedstock_tool.project.readers.statement import (
    SCRIPT_GROUPS,
    Computed,
    Listed,
    Statement,
    file_text,
    in_section,
    ini,
    lines,
    listed_in,
    scripts,
    text,
    together,
    version_of_attribute,
)

_NATIVE_WORDS = re.compile(
    r"\w+Extension|build_ext|(ext|cffi)_modules|rust_extensions|(cython|mypyc)(ize|ify)|skbuild|cmake_args"
)
_LITERALS = (
    *("name", "version", "description", "url", "license", "classifiers", "python_requires"),
    *("setup_requires", "entry_points", "packages", "py_modules", "extras_require"),
)
_SECTION_FOR_ALL = re.compile(r"""["']:\s*\(?\s*(python|sys|platform|os|implementation)[_.]""")


def _statement(options: Mapping[str, Any], groups: Mapping[str, Any]) -> Statement:
    return Statement(
        name=text(options.get("name")),
        version=text(options.get("version")),
        summary=text(options.get("description")),
        home=text(options.get("url")),
        license=named_license(options.get("license"))
        or classified_license(lines(options.get("classifiers"))),
        requires_python=text(options.get("python_requires")).strip("\"'"),
        build_dependencies=parsed(lines(options.get("setup_requires"))),
        entry_points=tuple(line for group in SCRIPT_GROUPS for line in lines(groups.get(group))),
        modules=tuple(lines(options.get("packages") or options.get("py_modules"))),
    )


def setup_cfg(tree: Tree) -> Statement:
    sections = ini(file_text(tree, "setup.cfg"), ("=", ":"))
    written = sections.get("metadata", {}) | sections.get("options", {})
    options = {key.replace("-", "_"): value for key, value in written.items()}
    kind, _, place = options.get("version", "").partition(":")
    if place:
        options["version"] = (
            file_text(tree, place.strip()) if kind == "file" else version_of_attribute(tree, place)
        )

    def listed(value: str, group: str = "") -> tuple[Dependency, ...] | Computed:
        if value.strip().startswith("file:"):
            return listed_in(tree, map(str.strip, value.partition(":")[2].split(",")), group)
        return parsed(lines(value if "\n" in value else value.split(";")), group)

    extras = {
        extra: listed(value, extra) for extra, value in sections.get("options.extras_require", {}).items()
    }
    required: Listed = listed(options["install_requires"]) if "install_requires" in options else None
    if re.search(r"\bpbr\b", file_text(tree, "setup.py")) and "requirements.txt" in tree:
        required = listed_in(tree, ["requirements.txt"])
    return replace(
        _statement(options, sections.get("options.entry_points", {})),
        required=required,
        optional=together(extras.values()) if extras else None,
        extras=tuple(extra for extra, found in extras.items() if not isinstance(found, Computed)),
        is_description="name" in options,
    )


def setup_py(tree: Tree) -> Statement:
    if "setup.py" not in tree:
        return Statement()
    try:
        script = Script(tree)
    except (SyntaxError, ValueError, RecursionError, NotLiteral):
        return Statement(required=Computed("setup.py cannot be parsed"), is_description=True)
    options = {}
    for name in _LITERALS:
        with suppress(NotLiteral, TypeError, RecursionError):
            options[name] = script.argument(name)
    groups = options.get("entry_points") or {}
    if isinstance(groups, str):
        groups = {name: scripts(group) for name, group in ini("\n".join(lines(groups))).items()}
    extras = options.get("extras_require") or {}
    required = _required(tree, script)
    if "extras_require" not in options and _SECTION_FOR_ALL.search(file_text(tree, "setup.py")):
        required = Computed(f"setup.py:{script.line_of('extras_require')} computes `extras_require`")
    return replace(
        _statement(options, groups),
        required=required,
        optional=together(in_section(key, lines(value)) for key, value in extras.items()) if extras else None,
        extras=tuple(key.partition(":")[0] for key in extras),
        computed=tuple(
            name for name in ("python_requires", "setup_requires", "entry_points") if name not in options
        ),
        is_description=True,
    )


def _required(tree: Tree, script: Script) -> Listed:
    if (line := script.line_of("install_requires")) is None:
        is_in_cfg = re.search(r"(?m)^install[-_]requires\s*[=:]", file_text(tree, "setup.cfg"))
        hidden = Computed("setup.py computes the arguments of `setup`")
        return hidden if script.has_hidden_arguments and not is_in_cfg else None
    with suppress(NotLiteral, TypeError, RecursionError):
        return parsed(lines(script.argument("install_requires"))) or None  # an empty list overrides nothing
    if file := script.file_behind("install_requires"):
        return listed_in(tree, [file])
    return Computed(f"setup.py:{line} computes `install_requires`", script.asks_machine("install_requires"))


def extensions(tree: Tree) -> Statement:
    """Finds a script's extensions by its words, since it may be for a Python that this one cannot parse."""
    return Statement(
        compiles=any(map(_NATIVE_WORDS.fullmatch, re.findall(r"\w+", file_text(tree, "setup.py"))))
    )
