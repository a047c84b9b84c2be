"""Conditions in shell scripts that never hold, or always do."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from feedstock_tool.diagnostics import closest
from feedstock_tool.lint.rule import Context, Fault, Severity, replacing, rule
from feedstock_tool.lint.scripts.script import Script
from feedstock_tool.lint.scripts.shell import ShellScript
from feedstock_tool.platforms import SELECTOR_NAMES

_BRACKETS = {
    re.compile(r"(?<![^\s;!])\[ [^\]\n]* =~ "): "`=~` works only inside `[[ ]]`",
    re.compile(
        r"\[\[? [^\]\n]* -(?:eq|ne|lt|le|gt|ge) \"?\d+\.\d"
    ): "this operator compares only whole numbers",
    re.compile(r"(?<![^\s;!])\[ [^\]\n]* \]\](?![^\s;])"): "a test that begins with `[` ends with `]]`",
    re.compile(r"\b(?:if|elif|while) +(?:! +)?\[\[?[\"$-]"): "no space follows the bracket",
    re.compile(
        r"\b(?:if|elif|while) +\[ [^\]\n]*[\"}]\](?= *(?:;|$))", re.MULTILINE
    ): "no space comes before `]`",
    re.compile(
        r"\b(?:if|elif|while) +\[ [^\]\n(]* (?:&&|\|\|) [^\[\n]* \]"
    ): "`&&` and `||` do not work inside `[ ]`",
    re.compile(
        r"\[\[? +\"?\$\{?\w+\}?\"?[!=]?=\"?[\w$][^\s\]]* +\]"
    ): "without spaces, this is one word and always true",
}
_OPERAND = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s\]"';)])+"""
_COMPARISON = re.compile(rf"(\[\[?|&&|\|\||-[ao]|test) +(?:! +)?({_OPERAND}) +(?:==?|!=) +({_OPERAND})")
_BOTH = re.compile(
    r"""("?\$\{?\w+\}?"?) (==|!=) "?([\w.*-]+)"?(?: \]\]?)? (&&|\|\|) (?:\[\[? )?\1 \2 "?([\w.*-]+)"""
)
_VARIABLE = re.compile(r"\$\{?(\w+)(?::?-\w*)?\}?")
_SYSTEMS = ("Linux", "Darwin", "FreeBSD", "MINGW64_NT", "MSYS_NT", "CYGWIN_NT", "SunOS", "AIX", "Windows")
_OTHER_PLATFORMS = ("noarch", "linux-riscv64", "emscripten-wasm32", "wasi-wasm32", "win-arm64")


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
if [ -d build ]]; then rm -r build; fi
""",
    good="""
package:
  name: tern
--- recipe/build.sh
if [ -d build ]; then rm -r build; fi
""",
)
def malformed_test(script: ShellScript, context: Context) -> Iterator[Fault]:
    """A test in a shell script has wrong brackets or spaces.

    bash prints a complaint, takes the condition for false, and goes on.
    """
    for pattern, message in _BRACKETS.items() if "[" in script.text else ():
        for found in script.search(pattern):
            yield Fault(script.locate(*found.span()), message, 'write it as in `[[ "${a}" == b ]]`')


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
if [[ "${target_platform}" == linux_64 ]]; then make; fi
""",
    good="""
package:
  name: tern
--- recipe/build.sh
if [[ "${target_platform}" == linux-64 ]]; then make; fi
""",
)
def constant_comparison(script: ShellScript, context: Context) -> Iterator[Fault]:
    """A comparison in a shell script has the same result in every build.

    A name lacks its `$`, a pattern is quoted or stands in `[ ]`, or the text is no value that the platform,
    `uname` or a variant key can have.
    """
    for chain in script.nodes("if_statement") if "elif" in script.text else ():
        branches = [chain, *(child for child in chain.children if child.type == "elif_clause")]
        conditions = [branch.children[1] for branch in branches if len(branch.children) > 1]
        headings = [
            re.split(r"\bthen\b", script.text[node.start_byte :], maxsplit=1)[0] for node in conditions
        ]
        for number, condition in enumerate(conditions):
            if headings[number] in headings[:number]:
                yield Fault(
                    script.at(condition), "an earlier branch has this condition", "mend one of the two"
                )
    for found in script.search(_BOTH) if "&&" in script.text or "||" in script.text else ():
        if (
            (found[2] == "!=") == (found[4] == "||")
            and found[3] != found[5]
            and "*" not in found[3] + found[5]
        ):
            result = "always" if found[4] == "||" else "never"
            yield Fault(
                script.locate(*found.span(4)), f"this condition {result} holds", "check its `&&` and `||`"
            )
    for found in script.search(_COMPARISON) if "=" in script.text else ():
        left, right = (re.sub("[\"']", "", side) for side in found.group(2, 3))
        location, line = (
            script.locate(*found.span(2)),
            script.text[script.text.rfind("\n", 0, found.start()) + 1 : found.end()],
        )
        is_pattern = "[[" in line and not re.search(r"""["'][^"']*\*[^"']*["']""", found[3])
        if (
            "$" in right
            or "`" in right
            or not re.search(r"\[ |test ", line)
            or not script.is_written(*found.span(2))
        ):
            continue
        if re.fullmatch(r"\{?[A-Za-z_]\w*\}?", left):
            yield Fault(
                location,
                f"this compares the word `{left}`, and no variable",
                f"write `${{{left.strip('{}')}}}`",
            )
        elif (values := values_of(left, script)) and not any(
            fnmatchcase(v, right) if is_pattern else v == right for v in values
        ):
            location = script.locate(*found.span(3))
            if any(fnmatchcase(value, right) for value in values):
                yield Fault(
                    location, f"`{right}` is no pattern here", "use `[[ ]]`, with the `*` outside quotes"
                )
            elif meant := meant_value(right, values):
                fix = replacing(location, right, meant) if _alike(meant) == _alike(right) else None
                yield Fault(location, f"`{left}` is never `{right}`", f"did you mean `{meant}`?", fix)


def values_of(expression: str, script: Script) -> list[str]:
    """All that a variable, or a call of `uname`, can be. Empty where that is not known."""
    if re.fullmatch(r"(\$\(|`)uname( -s)?[)`]", expression):
        return list(_SYSTEMS)
    name = found[1] if (found := _VARIABLE.fullmatch(expression)) else expression.strip("%!")
    if not name.isidentifier() or re.search(rf"(?<![\w$%{{]){name}=", script.text):
        return []
    if name in ("target_platform", "build_platform", "SUBDIR"):
        return [*SELECTOR_NAMES, *_OTHER_PLATFORMS]
    if name == "CONDA_BUILD_CROSS_COMPILATION":
        return ["0", "1"]
    recipe = script.around.recipe
    if name == "PKG_NAME" and recipe.jobs:
        return [*script.around.requirements, *(job.document["package"]["name"].text for job in recipe.jobs)]
    return sorted({value for variants in recipe.variants for value in variants.values.get(name, ())})


def meant_value(value: str, known: list[str]) -> str | None:
    """The value that another looks like a slip for. One that differs in its digits may just be out of use."""
    if not value or any(re.sub(r"[\d.*]", "", value) == re.sub(r"[\d.]", "", other) for other in known):
        return None
    alike = (other for other in known if _alike(other) == _alike(value))
    is_platform = "linux-64" in known
    starting = (
        other for other in known if is_platform and other.startswith(value.lower()[:3].replace("mac", "osx"))
    )
    return (
        next(alike, None)
        or closest(value, known, 0.8)
        or next(starting, None)
        or ("1" if known == ["0", "1"] else None)
    )


def _alike(value: str) -> str:
    return re.sub(r"[-_]", "", value).lower()
