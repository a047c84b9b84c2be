"""The variables of build and test scripts."""

import re
from collections.abc import Collection, Iterator
from functools import cache, lru_cache

from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.rule import Context, Fault, Severity, rule
from feedstock_tool.lint.scripts.batch import BatchScript
from feedstock_tool.lint.scripts.script import Role, Script, words
from feedstock_tool.lint.scripts.shell import ShellScript
from feedstock_tool.lint.spelling import is_slip

_SET_IN_SHELL = re.compile(
    r"(?<![\w$])(?:-D)?([A-Za-z_]\w*)(?:\[[^\]\n]*\])?(?:\+|:)?=|\b(?:for|select|-v|getopts \S+) +\(*(\w+)"
    r"|\b(?:read|export|local|declare|mapfile|readarray|unset)\b([^\n;=|&]*)"
)
_SET_IN_BATCH = re.compile(r"\bset +(?:/[ap] +)?\"?(\w+) *[-+*]?=|\bdefined (\w+)", re.IGNORECASE)
_USE_IN_BATCH = re.compile(r"(?<!%)%([A-Za-z_]\w+)(?::[^%\n]*)?%|!([A-Za-z_]\w+)!")
_GLUED = re.compile(
    r"\$\{\w*(?:FLAGS|ARGS|OPTS|OPTIONS)\}-[-\w]"
    r"""|^[ \t]*(?:export )?(?:[A-Z]*FLAGS|CMAKE_ARGS)\+=["']?-[^"'\n]*[^\s"']["']?$""",
    re.MULTILINE,
)
_UNQUOTED = re.compile(r"""^[ \t]*export \w+=[^\s"'`(]* +(-\w)""", re.MULTILINE)
_SPACED = re.compile(
    r"^[ \t]*(?:export +)?([A-Za-z_]\w*) +\+?=(?!=)|^[ \t]*(?:export +)?(\$\{?\w+\}?)=", re.MULTILINE
)


@lru_cache(maxsize=8)
def _names_set(text: str, pattern: re.Pattern[str]) -> frozenset[str]:
    return frozenset(name for found in pattern.findall(text) for name in re.findall(r"\w+", " ".join(found)))


@cache
def _provided_in_capitals() -> frozenset[str]:
    return frozenset(map(str.upper, words("provided")))


def _unset(
    name: str, known: Collection[str], script: Script, location: Location, is_optional: bool
) -> Iterator[Fault]:
    """A package's activation or the user may set any variable, so a name must give a reason for doubt."""
    plain = name.upper().replace("_", "")
    alike = (other for other in sorted(known) if other.upper().replace("_", "") in (plain, f"{plain}DIR"))
    slips = (
        other
        for other in sorted(known)
        if (len(name) > 4 and is_slip(name.upper().removesuffix("S"), other.upper().removesuffix("S")))
        or other.removesuffix("S") == name.removesuffix("S")
    )
    meant = next(alike, None) or next(slips, None)
    parts = {part for part in name.lower().split("_") if len(part) > 2}
    may_be_activated = any(part in package for part in parts for package in script.around.requirements)
    is_foreign = (
        may_be_activated
        or script.role is Role.OTHER
        or re.search(r"(?m)^\s*(source|\.|eval|call) ", script.text)
    )
    if meant and not (is_optional and len(name) < 10):
        yield Fault(location, f"nothing sets `{name}`", f"did you mean `{meant}`?")
    elif not is_foreign and not is_optional:
        yield Fault(location, f"nothing sets `{name}`", "set it, or pass it with `script_env`")


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
make -j${CPU_COUNTS}
""",
    good="""
package:
  name: tern
--- recipe/build.sh
make -j${CPU_COUNT}
""",
)
def unset_variable(script: ShellScript, context: Context) -> Iterator[Fault]:
    """A shell script reads a variable that nothing sets.

    It is then empty, so an option is lost or a path begins at `/`. A variable that has a default or is
    tested first is fine, and so is one that is named like a required package, which may set it,
    unless its name is a near miss of another.
    """
    seen = set()
    for node in sorted(script.nodes("simple_expansion", "expansion"), key=lambda node: node.start_byte):
        found = re.fullmatch(r"\s*\$\{?([A-Za-z_]\w+)(?:[/%#\[:-].*)?\}?", script[node])
        if not found or (name := found[1]) in words("provided") or name in seen:
            continue
        seen.add(name)
        known = _names_set(script.around.text, _SET_IN_SHELL) | script.around.variables
        is_tested = re.search(rf"-[nz] +\"?\$\{{?{name}\b|\$\{{{name}:?[-+?]", script.text)
        if name not in known and script.is_written(node.end_byte - len(found[0].lstrip()), node.end_byte):
            yield from _unset(name, known | words("provided"), script, script.at(node), bool(is_tested))


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/bld.bat
copy tern.dll %LIBRARY_BINN%
""",
    good="""
package:
  name: tern
--- recipe/bld.bat
copy tern.dll %LIBRARY_BIN%
""",
)
def unset_batch_variable(script: BatchScript, context: Context) -> Iterator[Fault]:
    """A batch script reads a variable that nothing sets.

    It is then empty. One that is named like a required package is fine, since that may set it.
    """
    seen = set()
    for _, found in script.search(_USE_IN_BATCH):
        if (name := (found[1] or found[2]).upper()) in _provided_in_capitals() or name in seen:
            continue
        seen.add(name)
        known = {
            other.upper() for other in _names_set(script.around.text, _SET_IN_BATCH) | script.around.variables
        }
        if name not in known:
            is_tested = f'"%{name}%"==""' in script.text.upper().replace(" ", "")
            yield from _unset(
                name, known | _provided_in_capitals(), script, script.locate(*found.span()), is_tested
            )


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
export CFLAGS = -O3
""",
    good="""
package:
  name: tern
--- recipe/build.sh
export CFLAGS=-O3
""",
)
def malformed_assignment(script: ShellScript, context: Context) -> Iterator[Fault]:
    """A line that looks like an assignment is none.

    bash allows no space before the `=`, and no `$` before the name. A value with spaces needs quotes, and an
    option that is added to a list of them needs a space before it.
    """
    for found in script.search(_GLUED) if "=" in script.text else ():
        yield Fault(
            script.locate(*found.span()),
            "this option is glued to the one before",
            "put a space before its `-`",
        )
    for found in script.search(_UNQUOTED) if "export" in script.text else ():
        yield Fault(
            script.locate(*found.span(1)), "this option is no part of the value", "quote the whole value"
        )
    for found in script.search(_SPACED) if "=" in script.text else ():
        is_indirect = found[2] and "export" in found[0] and found[2].strip("${}") not in words("provided")
        if (
            not is_indirect
            and not script.is_quoted(found.end() - 1)
            and not script.text.endswith("\\\n", 0, found.start())
        ):
            location = script.locate(found.start(found.lastindex or 0), found.end())
            yield Fault(location, "this is no assignment", f"write `{(found[1] or found[2]).strip('${}')}=`")


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
options="-DA=1"
options="-DB=1"
cmake ${options} .
""",
    good="""
package:
  name: tern
--- recipe/build.sh
options="-DA=1"
options+=" -DB=1"
cmake ${options} .
""",
)
def unused_value(script: ShellScript, context: Context) -> Iterator[Fault]:
    """A shell script gives a variable a value that nothing reads.

    The variable is never used and not exported, or it is set again first. `CMAKE_ARGS` holds what
    cross-compiling needs, so a script must add to it and not replace it.
    """
    for command in script.commands if script.text.count("-D") > 1 else ():
        defined: dict[str, str] = {}
        for word, part in zip(command.words, command.parts, strict=True):
            if (option := re.match(r"-D(\w+)(?::\w+)?=(.*)", word)) and defined.setdefault(
                option[1], option[2]
            ) != option[2]:
                yield Fault(
                    script.at(part),
                    f"this replaces the earlier value of `{option[1]}`",
                    "keep one of the two",
                )
    assignments = [n for n in script.nodes("variable_assignment") if n.parent and n.parent.type != "command"]
    for node in assignments:
        name = script[node.child_by_field_name("name")]
        is_exported = node.parent is not None and node.parent.type == "declaration_command"
        statement = node.parent if is_exported and node.parent else node
        is_replacing = script[node].startswith(f"{name}=") and not re.search(rf"\$\{{?{name}\b", script[node])
        following = statement.next_named_sibling
        while following and following.type == "comment":
            following = following.next_named_sibling
        if not name.isidentifier():
            continue
        if (
            re.fullmatch(rf"(export )?{name}=(?!.*\b{name}\b).*", script[following], re.DOTALL)
            and following
            and following.type != "command"
        ):
            yield Fault(
                script.at(node), f"the next line replaces this value of `{name}`", "add to it with `+=`"
            )
        elif (
            is_replacing
            and name == "CMAKE_ARGS"
            and not re.search(r"\$\{?CMAKE_ARGS", script.text[: node.start_byte])
            and any(
                other.start_byte < node.start_byte
                and script[other].startswith(name)
                and not script.is_conditional(other)
                for other in assignments
            )
        ):
            yield Fault(
                script.at(node),
                "this throws the earlier `CMAKE_ARGS` away",
                'write `CMAKE_ARGS="${CMAKE_ARGS} …"`',
            )
        elif not is_exported and script.role is not Role.OTHER and _is_never_read(name, script):
            yield Fault(
                script.at(node),
                f"nothing reads `{name}`, and it is not exported",
                "use it, export it or delete it",
            )


def _is_never_read(name: str, script: ShellScript) -> bool:
    if name in words("provided") or name in script.around.variables or name.startswith("_"):
        return False
    is_read = re.search(rf"(?<![\w-]){name}\b(?!\+?=)|\bexport +{name}\b|\$\{{?{name}\b", script.around.text)
    return not is_read and not re.search(r"\$\{!|set -\w*a|(?m:^\s*(source|\.|eval) )", script.text)
