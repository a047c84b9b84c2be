"""Batch scripts, which cmd reads in its own way, and in which it stops at no failure."""

import re
from collections.abc import Iterator

from feedstock_tool.lint.rule import Context, Fault, Severity, replacing, rule
from feedstock_tool.lint.rules.shell_conditions import meant_value, values_of
from feedstock_tool.lint.scripts.batch import BatchScript
from feedstock_tool.lint.scripts.script import Role, words

_FLAGS = re.IGNORECASE | re.MULTILINE
# Each pattern with its fault and its help. They are compiled only for a recipe that has a batch script.
_NOT_BATCH = (
    (
        r"\$\{?(?:PREFIX|PYTHON|SRC_DIR|RECIPE_DIR|SP_DIR|CPU_COUNT|CMAKE_ARGS|PKG_[A-Z]+|LIBRARY_[A-Z]+)\b\}?",
        "is bash's way to name a variable",
        "write `%NAME%`",
    ),
    (r"%%(?:PREFIX|PYTHON|SRC_DIR|SP_DIR|LIBRARY_[A-Z]+)%%", "is not expanded", "use single percent signs"),
    (
        r"(?<![%\w:~,=-])%(?:PREFIX|PYTHON|[A-Z]{2,}_[A-Z_]+)(?![%\w:])|(?<==)%(?:PREFIX|LIBRARY_[A-Z]+)(?![%\w:])",
        "lacks its second `%`",
        "add it",
    ),
    (
        r"(?<![%\w$!{])(?:PREFIX|SRC_DIR|RECIPE_DIR|SP_DIR|CPU_COUNT|CMAKE_ARGS|LIBRARY_(?:BIN|LIB|INC|PREFIX))%",
        "lacks its first `%`",
        "add it",
    ),
    (
        r"(?m)^[ \t]*(?:export \w+=|if \[+ |fi$|then$|[A-Z_]{4,}=(?!.*\^$)(?<!\^\n))",
        "is bash's syntax",
        "write it for cmd, or select it for Unix only",
    ),
    (r"(?m)(?<=\s)\\[ \t]*$", "continues no line in cmd", "write `^`"),
    (
        r"(?i)\bif +(?:errorlevel +(?:0|neq|equ)|%errorlevel% +(?:neq|equ) +1|errorlevel 1 exit(?: /b)? 0)\b",
        "does not stop at a failure",
        "write `if errorlevel 1 exit 1`",
    ),
    (r'(?im)^[ \t]*if [^"\n]*(?:"[^"\n]*"[^"\n]*)*"[^"\n^]*$', "has an odd number of quotes", "close each"),
    (r"(?i)\bif (?:not )?exists ", "is no test of cmd", "write `exist`"),
    (r"(?im)^[ \t]*if (?:not )?exist \S+[ \t]*$", "has no command", "end it with `exit 1`"),
    (r"(?im)^[ \t]*else\b", "must stand on the line of the `)` before it", "join the lines"),
    (r"(?i)\bfor (?:/\w+ )?%\w in", "needs `%%` in a file", "double the percent sign"),
    (r"(?i)\bfor (?:/\w+ )?%%\w in +(?![( ^])", "needs its list in parentheses", "add them"),
    (r"(?im)^[ \t]*(?:rmdir|rd) [^&|\n]*\*", "takes no wildcard", "use `for /d`"),
    (r"(?m)(?<=\s)\^[^\s^&|<>()!%\"]$", "continues no line", "end the line with `^`"),
    (
        r'(?m)^[ \t]*-[^"\n]*(?:"[^"\n]*"[^"\n]*)*"[^"\n]*\^$',
        "has an odd number of quotes, so its `^` is text",
        "close each",
    ),
    (
        r"(?i)%LIBRARY_(?:LIB%[\\/]lib|BIN%[\\/]bin|INC%[\\/]include)(?![\w.%*{$-])",
        "names the folder twice",
        "use `%LIBRARY_PREFIX%`",
    ),
    (r"(?m)(?<!\S)-DCMAKE_\w+(?= [^=]|$)", "lacks its `=`", "write `-DNAME=VALUE`"),
    (r"%:%PATH%|%PATH%:%", "joins paths as on Unix", "write `;`"),
    (r"(?m)\^[ \t]+$", "is followed by a space, so the line is not continued", "delete the space"),
    (r"(?<=python -c )'|(?<=%PYTHON% -c )'|(?<= -k )'(?=\w+ )", "quotes nothing in cmd", "use double quotes"),
)
_CONTINUED_TOO_FAR = re.compile(
    r"^(?![ \t]*(?:rem\b|::)).*\s(\^)\n[ \t]*(?:if (?:errorlevel|%errorlevel%)|rem\b|::)", _FLAGS
)
_SET_WITH_SPACE = re.compile(r"\bset +\"?(\w+)( +)=", _FLAGS)
_SET = re.compile(r"\bset +(?:/[ap] +)?\"?(\w+)=", _FLAGS)
_COMPARISON = re.compile(
    r"""\bif +(?:/i +)?(?:not +)?("[^"\n]*"|[^\s"=]+) *(?:==| equ | neq ) *("[^"\n]*"|[^\s"(]+)""", _FLAGS
)
_ONE_EQUALS = re.compile(r"""\bif +(?:not +)?(?:"[^"\n]*"|%\w+%) *(=|!=) *["\w]""", _FLAGS)
_DELAYED = re.compile(r"!([A-Za-z_]\w+)(?::[^!\n]*)?!")
_OPTION = re.compile(r"^[ \t]*(--?[A-Za-z]\S*)", re.MULTILINE)


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/bld.bat
copy tern.dll $LIBRARY_BIN
""",
    good="""
package:
  name: tern
--- recipe/bld.bat
copy tern.dll %LIBRARY_BIN%
""",
)
def not_batch(script: BatchScript, context: Context) -> Iterator[Fault]:
    """A batch script has bash's syntax, a broken variable or a broken line continuation.

    cmd passes such text on as it is, or runs the rest of a command by itself.
    """
    is_for_bash = re.search(r"\b(bash|sh|powershell|sed)\b", script.text)
    for pattern, fault, help in _NOT_BATCH:
        for line, found in script.search(re.compile(pattern)):
            is_continued = script.text.endswith("^\n", 0, line.start) and found[0].endswith("=")
            is_text = re.search(r"(?i)^[^>]*\becho\b[^>]*$", line.text) or (
                is_for_bash and found[0].startswith("$")
            )
            if script.is_written(*found.span()) and not is_text and not is_continued:
                yield Fault(script.locate(*found.span()), f"`{found[0].strip()}` {fault}", help)
    for line, found in script.search(_OPTION):
        if not script.text[: line.start].rstrip(" \t\n").endswith(("^", "\\")):
            yield Fault(
                script.locate(*found.span(1)),
                "this option is run as a command",
                "end the line before with ` ^`",
            )
    for found in _CONTINUED_TOO_FAR.finditer(script.text) if "^" in script.text else ():
        yield Fault(script.locate(*found.span(1)), "this `^` takes the next line in", "delete it")
    for _, found in script.search(_SET_WITH_SPACE):
        location = script.locate(*found.span())
        fix = (
            replacing(location, f"{found[1]}{found[2]}=", f"{found[1]}=")
            if found.string[found.end() :][:1] != " "
            else None
        )
        yield Fault(location, f"the space becomes a part of the name `{found[1]}`", "delete it", fix)


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/bld.bat
if exist src (
  set JOBS=2
  nmake %JOBS%
)
""",
    good="""
package:
  name: tern
--- recipe/bld.bat
set JOBS=2
if exist src (
  nmake %JOBS%
)
""",
)
def batch_block(script: BatchScript, context: Context) -> Iterator[Fault]:
    """A block in parentheses does not do what it seems to.

    cmd reads a whole block before it runs any of it, so `%NAME%` has the value from before the block. Any `)`
    outside quotes ends it, and `::` is no safe comment in it. `!NAME!` needs `EnableDelayedExpansion`.
    """
    if "enabledelayedexpansion" not in script.around.text.lower() and script.role is not Role.OTHER:
        for _, found in script.search(_DELAYED):
            yield Fault(
                script.locate(*found.span()),
                f"`{found[0]}` is not expanded",
                "add `setlocal EnableDelayedExpansion`",
            )
    if "(" not in script.text:
        return
    set_in_block: set[tuple[int, str]] = set()
    for line, following in zip(script.lines, [*script.lines[1:], None], strict=True):
        whole = line.start + len(line.text) - len(line.text.lstrip()), line.start + len(line.text)
        if line.block < 0:
            continue
        if (
            line.text.lstrip().startswith("::")
            and following
            and following.text.strip()[:2] in ("::", ")", "")
        ):
            yield Fault(script.locate(*whole), "`::` breaks the block here", "write `REM`")
        if line.is_comment:
            continue
        if line.closing and re.match(r"(?i)\s*echo [^\"&|]*\(", line.text):
            yield Fault(
                script.locate(*whole), "the `)` in this text ends the block", "write `^)`, or quote the text"
            )
        for found in re.finditer(r"%(\w+)(?::[^%]*)?%", line.text):
            if (line.block, found[1].upper()) in set_in_block and not re.match(
                r"(?i)\s*echo [^>]*$", line.text
            ):
                location = script.locate(line.start + found.start(), line.start + found.end())
                yield Fault(
                    location, f"`{found[0]}` has its value from before the block", f"write `!{found[1]}!`"
                )
        set_in_block |= {(line.block, name.upper()) for name in _SET.findall(line.text)}
    for offset in script.unclosed[:1]:
        yield Fault(script.locate(offset, offset + 1), "this block never ends", "add its `)`")


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/bld.bat
if %ARCH% == "64" nmake
""",
    good="""
package:
  name: tern
--- recipe/bld.bat
if "%ARCH%" == "64" nmake
""",
)
def batch_comparison(script: BatchScript, context: Context) -> Iterator[Fault]:
    """A comparison in a batch script has the same result in every build, or is none.

    To cmd, quotes are a part of the text, so both sides need them or neither. Its operators are `==` and
    `NEQ`.
    """
    for _, found in script.search(_ONE_EQUALS):
        yield Fault(
            script.locate(*found.span(1)), f"cmd has no operator `{found[1]}`", "write `==`, or `NEQ`"
        )
    for _, found in script.search(_COMPARISON):
        left, right = found[1].strip('"'), found[2].strip('"')
        location = script.locate(found.start(1), found.end(2))
        holds_quotes = re.search(rf'(?i)set +{re.escape(left.strip("%!"))}="', script.text)
        if (
            found[1].startswith('"') != found[2].startswith('"')
            and not holds_quotes
            and not re.match(r"%\d", left)
        ):
            yield Fault(location, "only one side has quotes, so the two are never equal", "quote both")
        elif (
            re.fullmatch(r"[A-Za-z]\w*_\w+", left) and "%" not in right and script.is_written(*found.span(1))
        ):
            yield Fault(location, f"this compares the word `{left}`, and no variable", f"write `%{left}%`")
        elif (
            "%" not in right
            and right not in (values := values_of(left, script))
            and (meant := meant_value(right, values))
        ):
            yield Fault(location, f"`{left}` is never `{right}`", f"did you mean `{meant}`?")


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/bld.bat
cmake --build .
copy tern.dll %LIBRARY_BIN%
""",
    good="""
package:
  name: tern
--- recipe/bld.bat
cmake --build .
if errorlevel 1 exit 1
copy tern.dll %LIBRARY_BIN%
""",
)
def unchecked_batch_command(script: BatchScript, context: Context) -> Iterator[Fault]:
    """A batch script goes on after a command that builds or tests has failed.

    Only the status of its last command counts, so the job can pass with an incomplete package.
    """
    lines = (
        [line for line in script.lines if line.text.strip() and not line.is_comment] if script.name else []
    )
    for number, line in enumerate(lines):
        name = re.match(r"""(?i)\s*(?:"?%PYTHON%"? -m |python -m )?(\w+)(?=\s|$)""", line.text)
        if (
            not name
            or name[1].lower() not in words("essential")
            or (number and lines[number - 1].text.endswith("^"))
        ):
            continue
        last = next(
            (n for n in range(number, len(lines)) if not lines[n].text.rstrip().endswith("^")), number
        )
        following = [
            later.text.strip().lower()
            for later in lines[last + 1 :]
            if later.text.strip(" ()") not in ("", "else")
        ]
        is_checked = (
            "||" in lines[last].text
            or "&&" in lines[last].text
            or not following
            or re.search(r"errorlevel|^exit( /b)?$", following[0])
        )
        if (
            not is_checked
            and following[0].split()[0] not in words("essential")
            and not re.search("--version|shutdown|clean", line.text)
            and line.block < 0
        ):
            location = script.locate(line.start + name.start(1), line.start + name.end(1))
            yield Fault(
                location, f"a failure of `{name[1]}` goes unnoticed", "add `if errorlevel 1 exit 1` after it"
            )
