"""Shell scripts that bash cannot read, or reads otherwise than they look."""

import re
from collections.abc import Iterator

from feedstock_tool.lint.rule import Context, Fault, Severity, replacing, rule
from feedstock_tool.lint.scripts.script import Script, words
from feedstock_tool.lint.scripts.shell import ShellScript

_AFTER_BACKSLASH = re.compile(r"(?<=[ \t\"'])\\([ \t]+)(#.*)?$", re.MULTILINE)
_COMMENT_INSIDE = re.compile(r"(?<=\\\n)[ \t]*(#.*)\n(?:[ \t]*#.*\n)*[ \t]*-")
_SWALLOWED = re.compile(
    r"^([ \t]*)\S.*(\\)\n([ \t]*)(cmake|make|ninja|export|cd|fi|done|else|popd)\b(?![-/.=_])", re.MULTILINE
)
_FOREIGN = {
    re.compile(
        r"(?<![\w%])%(PREFIX|PYTHON|SRC_DIR|RECIPE_DIR|LIBRARY_[A-Z]+|CPU_COUNT|SP_DIR|CMAKE_ARGS)%"
    ): "cmd's",
    re.compile(
        r"(?<![\w$\\{}])\{(PREFIX|PYTHON|BUILD_PREFIX|SRC_DIR|RECIPE_DIR|CPU_COUNT|SP_DIR|[A-Z]*FLAGS|CMAKE_ARGS|SHLIB_EXT)\}"
    ): "no",
    re.compile(
        r"(?<!\\)\$\((PREFIX|BUILD_PREFIX|SRC_DIR|RECIPE_DIR|CPU_COUNT|SP_DIR|PKG_VERSION|CMAKE_ARGS|SHLIB_EXT)\)"
    ): "make's",
}
_IN_REPLACEMENT = re.compile(
    r"'s(\W)(?:(?!\1).)*\1.*(?<!\\)\$\{?(PY_VER|PKG_VERSION|SP_DIR|SRC_DIR|BUILD_PREFIX|RECIPE_DIR)\b"
)
_TEMPLATE = re.compile(r"(?<!\$)\{\{ *(\w+) *\}\}")
_NO_DOLLAR = re.compile(r"(?<![$%{\\@])\{([A-Z][A-Z_]{3,})\}")
_TYPOGRAPHY = re.compile("[\u2013\u2014\u201c\u201d\u2018\u2019\u00a0]")
_CMD_ONLY = re.compile(r"^[ \t]*(if (?:not )?(?:exist|errorlevel) |REM |set \"?\w+=)", re.MULTILINE)
_SELECTOR = re.compile(r"# *\[(?:not )?(?:linux|osx|unix|win|aarch64|ppc64le|arm64|x86_64)\b[^\]\n]*\][ \t]*")


def certain(script: Script) -> Severity:
    """A fault that stops a script is an error only if the script is run."""
    return Severity.ERROR if script.is_run else Severity.WARNING


@rule(
    Severity.ERROR,
    bad="""
package:
  name: tern
--- recipe/build.sh
if [ -d build ]; then
  rm -r build
""",
    good="""
package:
  name: tern
--- recipe/build.sh
if [ -d build ]; then
  rm -r build
fi
""",
)
def shell_syntax(script: ShellScript, context: Context) -> Iterator[Fault]:
    """bash cannot read a script.

    The build stops there, which may be after hours of compiling. It is a warning for a script that no job is
    known to run.
    """
    if "${{" not in script.text and (error := script.syntax_error()):
        offset, message = error
        help = "look for a missing `fi`, `then`, quote or bracket, here or above"
        yield Fault(
            script.locate(offset, len(script.text)), f"bash says: {message}", help, None, certain(script)
        )


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
cmake . \\\x20
  -DTERN=ON
""",
    good="""
package:
  name: tern
--- recipe/build.sh
cmake . \\
  -DTERN=ON
""",
)
def broken_continuation(script: ShellScript, context: Context) -> Iterator[Fault]:
    """A command of several lines ends too early, or too late.

    Only a `\\` that is the last character of its line continues it, and a comment ends the command. The
    options after the break are lost, and then run as a command of their own.
    """
    if "\n" not in script.text:
        return
    explained = []
    has_backslash = "\\" in script.text
    for found in script.search(_AFTER_BACKSLASH) if has_backslash else ():
        if not script.is_quoted(found.start()):
            location = script.locate(found.start(), found.end())
            explained.append(found.end())
            goes_on = re.match(r"\n[ \t]*-", script.text[found.end() : found.end() + 200])
            fix = None if found[2] or not goes_on else replacing(location, found[0], "\\")
            yield Fault(
                location, "something follows the `\\`, so the line is not continued", "delete it", fix
            )
    for found in script.search(_COMMENT_INSIDE) if has_backslash else ():
        if not script.is_quoted(found.start(1)) and not _is_in_comment(script.text, found.start() - 2):
            explained.append(found.end() - 1)
            yield Fault(
                script.locate(*found.span(1)), "this comment ends the command", "move it above the command"
            )
    for command in script.commands:
        start = command.parts[0].start_byte
        is_explained = any(not script.text[end:start].strip() for end in explained if end <= start)
        if re.fullmatch(r"""["'][A-Z][^$/]* [^$/]*["']""", command.words[0]) and not is_explained:
            yield Fault(
                script.at(command.parts[0]), "this text is run as a command", "put `echo` or a `\\` before it"
            )
        if re.match(r"--?[A-Za-z]", command.words[0]) and not is_explained:
            message = f"the option `{command.words[0][:40]}` is run as a command"
            yield Fault(script.at(command.parts[0]), message, "end the line before with ` \\`")
    for found in script.search(_SWALLOWED) if has_backslash else ():
        is_joined = re.search(
            r"([&|;(]|\b(then|do|env|time|=\S*))[ \t]*\\$", script.text[found.start() : found.end(2)]
        )
        inside = (
            c for c in script.commands if any(part.start_byte == found.start(4) for part in c.parts[1:])
        )
        if (
            len(found[3]) <= len(found[1])
            and not is_joined
            and (outer := next(inside, None))
            and outer.name in words("essential")
            and "env" not in outer.words
        ):
            location = script.locate(*found.span(2))
            yield Fault(
                location, f"this `\\` makes `{found[4]}` an argument of `{outer.name}`", "delete the `\\`"
            )


def _is_in_comment(text: str, offset: int) -> bool:
    return text[text.rfind("\n", 0, offset) + 1 : offset].lstrip().startswith("#")


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
make install PREFIX=%PREFIX%
""",
    good="""
package:
  name: tern
--- recipe/build.sh
make install PREFIX=${PREFIX}
""",
)
def not_shell(script: ShellScript, context: Context) -> Iterator[Fault]:
    """A shell script has the syntax of cmd, make or Jinja, or a word processor's characters.

    bash passes such text on as it is. Jinja and selectors work in meta.yaml, and not in the files beside it.
    """
    for pattern, owner in _FOREIGN.items():
        for found in script.search(pattern):
            is_for_make = owner == "make's" and any(
                n.start_byte <= found.start() < n.end_byte for n in script.nodes("raw_string")
            )
            if (
                not is_for_make
                and script.is_written(*found.span())
                and not (owner == "cmd's" and _is_for_windows(script))
            ):
                location, meant = script.locate(*found.span()), f"${{{found[1]}}}"
                message = f"`{found[0]}` is {owner} way to name a variable"
                yield Fault(location, message, f"write `{meant}`", replacing(location, found[0], meant))
    for found in script.search(_NO_DOLLAR) if "{" in script.text else ():
        is_reported = any(pattern.match(script.text, found.start()) for pattern in _FOREIGN)
        if f"{found[1]}=" in script.text and not script.is_quoted(found.start()) and not is_reported:
            yield Fault(script.locate(*found.span()), f"`{found[0]}` lacks its `$`", f"write `${found[0]}`")
    for found in script.search(_TYPOGRAPHY):
        if not script.is_quoted(found.start()):
            yield Fault(
                script.locate(*found.span()), f"U+{ord(found[0]):04X} is no ASCII character", "type it again"
            )
    for found in script.search(_CMD_ONLY):
        help = "write it for bash, or select it for Windows only"
        yield Fault(script.locate(*found.span(1)), f"`{found[1].strip()}` is cmd's syntax", help)
    if not script.name or script.around.recipe.feedstock.is_v1:
        return
    for found in script.search(_TEMPLATE):
        if found[1].isupper() or found[1] in ("version", "name", *script.around.variables):
            yield Fault(
                script.locate(*found.span()), "Jinja is not rendered in a script file", "use a shell variable"
            )
    for comment in script.nodes("comment") if "[" in script.text else ():
        location = script.at(comment)
        if _SELECTOR.fullmatch(script[comment]) and location.excerpt[: location.column - 1].strip():
            yield Fault(
                location, "a selector selects nothing in a script file", "test `${target_platform}` with `if`"
            )


def _is_for_windows(script: ShellScript) -> bool:
    """A script that writes a batch file has a use for cmd's variables."""
    return bool(script.name) and re.search(r"\.(bat|cmd)\b", script.text) is not None


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
for file in "$SRC_DIR/*.py"; do cp "$file" .; done
""",
    good="""
package:
  name: tern
--- recipe/build.sh
for file in "$SRC_DIR"/*.py; do cp "$file" .; done
""",
)
def wrong_quotes(script: ShellScript, context: Context) -> Iterator[Fault]:
    """Quotes keep a pattern or a variable from being expanded.

    No `*` matches files inside quotes, and no variable is replaced inside single quotes.
    """
    if "*" in script.text:
        holders = [n for loop in script.nodes("for_statement") for n in loop.children_by_field_name("value")]
        holders += (
            part
            for c in script.commands
            if c.name in ("cp", "mv", "rm", "ls", "chmod", "install", "test")
            for part in c.parts[1:]
        )
        for node in holders:
            if node.type in ("string", "raw_string") and re.search(
                r"(?<![#%$\[])\*", re.sub(r"\$\{.*?\}|\$\(.*\)", "", script[node])
            ):
                yield Fault(
                    script.at(node), "the `*` is quoted, so it matches no files", "move it out of the quotes"
                )
    for part in (part for command in script.commands if command.name == "sed" for part in command.parts):
        if part.type == "raw_string" and (found := _IN_REPLACEMENT.match(script[part])) and script.name:
            yield Fault(
                script.at(part), f"`${found[2]}` is not expanded in single quotes", "use double quotes"
            )
    for node in script.nodes("raw_string"):
        holder = node.parent.parent if node.parent and node.parent.type == "concatenation" else node.parent
        found = re.search(
            r"\$\{?(PREFIX|BUILD_PREFIX|SRC_DIR|RECIPE_DIR|SP_DIR|PKG_VERSION|[A-Z]+FLAGS)\b", script[node]
        )
        command = next((c for c in script.commands if c.node == holder), None)
        is_taken_literally = (
            command.name in ("cmake", "cp", "mv", "test", "mkdir", "configure")
            if command
            else holder and holder.type == "variable_assignment"
        )
        if (
            found
            and is_taken_literally
            and script.is_written(node.start_byte + found.start(), node.start_byte + found.end())
        ):
            yield Fault(
                script.at(node), f"`${found[1]}` is not expanded in single quotes", "use double quotes"
            )
