"""What the commands of build and test scripts do."""

import ast
import re
import shlex
import warnings
from collections.abc import Iterator
from contextlib import suppress

from feedstock_tool.diagnostics import did_you_mean
from feedstock_tool.lint.rule import Context, Fault, Severity, rule
from feedstock_tool.lint.rules.shell_syntax import certain
from feedstock_tool.lint.scripts.batch import BatchScript
from feedstock_tool.lint.scripts.script import Role, Script, words
from feedstock_tool.lint.scripts.shell import Command, ShellScript

_NATIVE = re.compile(
    r"-m(?:arch|cpu)=native|-arch[= ]native|(?:CUDA_?ARCH\w*)(?::\w+)?=[\"']?(?:native|Auto)\b|-xHost\b"
)
_IN_RECIPE_FOLDER = re.compile(
    r"""(?:\$\{?RECIPE_DIR\}?|%RECIPE_DIR%)["']?[/\\]["']?([\w.+/\\-]*\w)(?=["']?(?:\s|$|[;)]))""",
    re.MULTILINE,
)
_WRONG_ARGUMENTS = {
    re.compile(r"""(?<![\w-])-[IL] ?"?\$\{?PREFIX\}?"?(?=\s|$)""", re.MULTILINE): (
        "headers and libraries are not at the top of the prefix",
        "add `/include` or `/lib`",
    ),
    re.compile(
        r"""(?:--prefix|CMAKE_INSTALL_PREFIX(?::PATH)?)=["']?(?:/usr|PREFIX|\$\{?LIBRARY_PREFIX)\b"""
    ): ("this is not the package's prefix", "write `${PREFIX}`"),
    re.compile(r"-DCMAKE_\w+ +[\"$\w](?=[^\n]*$)", re.MULTILINE): (
        "this CMake variable has no `=`",
        "add it",
    ),
    re.compile(r"""cmake [^\n]*"\$\{?CMAKE_ARGS\}?"(?!\S)"""): (
        "in quotes, `CMAKE_ARGS` is one argument",
        "take them off",
    ),
    re.compile(r"\bsudo (?=make|cmake|pip|cp)"): (
        "a build has no use for `sudo`",
        "install into `${PREFIX}`",
    ),
}
_TOOLS = {
    "cmake": re.compile(r"^[ \t]*(cmake) ", re.MULTILINE),
    "ninja": re.compile(r"""(?:^[ \t]*|-G ?["']?)([Nn]inja)\b(?![=-])""", re.MULTILINE),
    "gnuconfig": re.compile(r"PREFIX\}?/share/(gnuconfig)"),
    "pip": re.compile(r"-m (pip) install"),
}
_TEST_FILTER = re.compile(r"""pytest\b[^\n]*? -[km] ?("[^"\n]*"|'[^'\n]*')(?!\S)""")


def _is_essential(command: Command) -> bool:
    """A command that builds, installs or tests. Cleaning up, or asking for help, may fail."""
    name = next((word for word in command.words[:3] if word in ("pip", "pytest")), command.name)
    is_optional = {
        "clean",
        "distclean",
        "shutdown",
        "uninstall",
        "--version",
        "--help",
        "list",
        "show",
    }.intersection(command.words)
    return name in words("essential") and not is_optional


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
make install | tee make.log
""",
    good="""
package:
  name: tern
--- recipe/build.sh
set -o pipefail
make install | tee make.log
""",
)
def swallowed_failure(script: ShellScript, context: Context) -> Iterator[Fault]:
    """The failure of a command that builds or tests does not stop the script.

    That is so before `|| true` or `|| cat LOG`, before a `|` without `pipefail`, and after a `!`. The job
    then passes with a package that is incomplete or untested.
    """
    if "|" not in script.text and "!" not in script.text:
        return
    for command in script.commands:
        node = command.node
        while node.parent and node.parent.type == "redirected_statement":
            node = node.parent
        operator, holder = node.next_sibling, node.parent
        is_check = script.role is Role.TEST and command.name == "test"
        if (
            not holder
            or not (_is_essential(command) or is_check)
            or (
                script.is_conditional(holder)
                and holder.parent
                and holder.parent.type in ("list", "command_substitution")
            )
        ):
            continue
        is_condition = holder.next_sibling is not None and script.text[holder.end_byte :].lstrip(
            "; \n"
        ).startswith(("then", "do"))
        rest = script.text[operator.end_byte : holder.end_byte].strip() if operator else ""
        if is_condition:
            continue
        if (
            operator
            and operator.type == "||"
            and re.fullmatch(r"true|:|exit 0|(cat|echo|tail) [^;&|]*", rest)
            and not is_check
        ):
            yield Fault(
                script.at(command.node),
                f"`|| {rest.split()[0]}` hides a failure of `{command.name}`",
                "end with `exit 1`",
            )
        elif (
            operator
            and operator.type == "|"
            and not re.search("pipefail|PIPESTATUS", script.text)
            and re.match(r"(tee|tail|head|sed)\b", rest)
        ):
            yield Fault(
                script.at(command.node),
                f"the pipe hides a failure of `{command.name}`",
                "add `set -o pipefail`",
            )
        elif (
            holder.type == "negated_command"
            and not script.is_conditional(holder)
            and holder.next_named_sibling
        ):
            yield Fault(
                script.at(holder),
                "bash never stops at a command with `!`",
                "write `test ! …`, or add `|| exit 1`",
            )


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
cmake -DCMAKE_CUDA_ARCHITECTURES=native .
""",
    good="""
package:
  name: tern
--- recipe/build.sh
cmake -DCMAKE_CUDA_ARCHITECTURES=90 .
""",
)
def built_for_this_machine(script: ShellScript, context: Context) -> Iterator[Fault]:
    """The build compiles for the builder's own processor or card.

    The package passes its tests there, and can crash on other machines.
    """
    for found in script.search(_NATIVE) if script.role is not Role.TEST else ():
        if not re.search(
            r"\$\{\w+//?[^}]*$", script.text[max(0, found.start() - 40) : found.start()]
        ):  # which removes it
            yield Fault(
                script.locate(*found.span()),
                f"`{found[0]}` follows the builder's hardware",
                "name the oldest target",
            )


def _missing_files(script: Script, matches: Iterator[re.Match[str]]) -> Iterator[Fault]:
    folder = script.around.recipe.folder
    for found in matches:
        name = re.sub(r"^(parent|\.|)/", "", re.sub(r"[/\\]+", "/", found[1]))
        is_there = any(f"{other.lower()}/".startswith(f"{name.lower()}/") for other in folder.names)
        line = script.text[script.text.rfind("\n", 0, found.start()) + 1 : found.start()]
        is_made = (
            re.search(r"(>|\b(mkdir|rm|if|cd|touch)\b.*|-[oef] *|=)[\s\"']*$", line)
            or script.around.text.count(found[1]) > 1
        )
        is_read = re.search(
            r"^\s*(cp|copy|source|bash|call|patch|cat|install|\S*python\S*|\S*PYTHON\S*|\.)(\s+-\w+)*[\s\"'<]*$|^\s*$",
            line,
        )
        if not is_there and not name.startswith(".") and (is_read or not is_made):
            help = did_you_mean(name, folder.names, "add the file, or mend its name")
            yield Fault(script.locate(*found.span(1)), f"the recipe's folder has no {name}", help)


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
cp ${RECIPE_DIR}/activate.sh ${PREFIX}/etc
""",
    good="""
package:
  name: tern
--- recipe/build.sh
cp ${RECIPE_DIR}/build.sh ${PREFIX}/etc
""",
)
def missing_script_input(script: ShellScript, context: Context) -> Iterator[Fault]:
    """A shell script names a file in the recipe's folder that is not there.

    The command fails, often as one of the last of a long build.
    """
    if "RECIPE_DIR" in script.text:
        yield from _missing_files(script, script.search(_IN_RECIPE_FOLDER))


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/bld.bat
copy %RECIPE_DIR%\\activate.bat %PREFIX%
""",
    good="""
package:
  name: tern
--- recipe/bld.bat
copy %RECIPE_DIR%\\bld.bat %PREFIX%
""",
)
def missing_batch_input(script: BatchScript, context: Context) -> Iterator[Fault]:
    """A batch script names a file in the recipe's folder that is not there.

    cmd goes on after the failure, and the package lacks the file.
    """
    yield from _missing_files(script, (found for _, found in script.search(_IN_RECIPE_FOLDER)))


@rule(
    Severity.ERROR,
    bad="""
test:
  commands:
    - pytest -k "not (slow or gpu"
""",
    good="""
test:
  commands:
    - pytest -k "not (slow or gpu)"
""",
)
def malformed_argument(script: ShellScript, context: Context) -> Iterator[Fault]:
    """The filter of `pytest -k`, or the code of `python -c`, has a fault of syntax.

    The tests fail after the whole build.
    """
    for found in script.search(_TEST_FILTER) if "pytest" in script.text else ():
        operands = re.sub(
            r"[^\s()]+", lambda word: word[0] if word[0] in ("and", "or", "not") else "x", found[1][1:-1]
        )
        if (
            not re.search(r"[$`=]", found[1])
            and operands.strip()
            and (_fault_in(operands.strip()) or re.search(r"[x)]\s*\(|\(\s*\)", operands))
        ):
            help = "balance the parentheses, and put `and` or `or` between each two names"
            yield Fault(
                script.locate(*found.span(1)), "pytest cannot read this filter", help, None, certain(script)
            )
    for command in script.commands if " -c " in script.text else ():
        if "python" in command.name.lower() and command.words[1:2] == ["-c"] and len(command.words) > 2:
            with suppress(ValueError):
                code = "".join(shlex.split(command.words[2]))
                if not re.search(r"[$`\\]|\bprint [^(]", command.words[2]) and (fault := _fault_in(code)):
                    yield Fault(
                        script.at(command.parts[2]),
                        f"Python says: {fault}",
                        "check the quotes",
                        None,
                        Severity.WARNING,
                    )


def _fault_in(code: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except SyntaxError as error:
        return error.msg
    except (RecursionError, MemoryError, ValueError):
        pass
    return ""


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
cmake -DTERN=ON .
--- conda-forge.yml
build_platform:
  osx_arm64: osx_64
""",
    good="""
package:
  name: tern
--- recipe/build.sh
cmake ${CMAKE_ARGS} -DTERN=ON .
--- conda-forge.yml
build_platform:
  osx_arm64: osx_64
""",
)
def missing_cmake_args(script: ShellScript, context: Context) -> Iterator[Fault]:
    """A feedstock that cross-compiles runs CMake without `CMAKE_ARGS`.

    That variable names the target's compilers and libraries, so CMake finds the builder's instead.
    """
    builders = script.around.recipe.forge_config["build_platform"].mapping
    if (
        any(node.text != target for target, node in builders.items())
        and "CMAKE_ARGS" not in script.around.text
    ):
        for command in script.commands if script.role is Role.BUILD else ():
            if command.name == "cmake" and any(word.startswith("-D") for word in command.words):
                yield Fault(
                    script.at(command.parts[0]), "CMake is not told the target", "add `${CMAKE_ARGS}`"
                )


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
./configure --prefix=/usr/local
""",
    good="""
package:
  name: tern
--- recipe/build.sh
./configure --prefix=${PREFIX}
""",
)
def wrong_argument(script: ShellScript, context: Context) -> Iterator[Fault]:
    """A build script installs outside `PREFIX`, or passes an argument in a form that cannot work.

    Only what lands in `PREFIX` is packaged.
    """
    for pattern, (message, help) in _WRONG_ARGUMENTS.items() if script.role is Role.BUILD else ():
        for found in script.search(pattern) if "DESTDIR" not in script.text else ():
            yield Fault(script.locate(*found.span()), message, help)
    for command in script.commands if "sed " in script.text else ():
        is_alone = command.node.parent is not None and command.node.parent.type == "program"
        if (
            command.name == "sed"
            and is_alone
            and len(command.words) == 3
            and re.match(r"[\"']?s\W", command.words[1])
        ):
            yield Fault(
                script.at(command.parts[0]), "sed prints the result, and leaves the file as it is", "add `-i`"
            )


@rule(
    Severity.WARNING,
    bad="""
requirements:
  build:
    - cmake
--- recipe/build.sh
cmake -G Ninja .
""",
    good="""
requirements:
  build:
    - cmake
    - ninja
--- recipe/build.sh
cmake -G Ninja .
""",
)
def missing_tool(script: ShellScript, context: Context) -> Iterator[Fault]:
    """A build script uses a tool that the recipe does not require.

    The build fails, or uses whichever version the machine has.
    """
    for tool, pattern in _TOOLS.items() if script.role is Role.BUILD and script.around.recipe.jobs else ():
        found = next(script.search(pattern), None) if tool in script.text.lower() else None
        is_brought = tool == "pip" and not script.around.recipe.feedstock.is_v1  # conda adds it to python
        if (
            found
            and not is_brought
            and not re.search(
                rf"- *[\"']?(\S*[-_])?{tool}\b|\b{tool}\b.*(\]|\}}\}})|then: +{tool}",
                script.around.recipe.text,
            )
        ):
            yield Fault(script.locate(*found.span(1)), f"the recipe does not require {tool}", "add it")
