"""Misspelt words in build and test scripts."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from feedstock_tool.lint.rule import Context, Fault, Severity, rule
from feedstock_tool.lint.scripts.batch import BatchScript
from feedstock_tool.lint.scripts.script import LONG_WORD, Script, words
from feedstock_tool.lint.scripts.shell import ShellScript
from feedstock_tool.lint.spelling import Speller


@cache
def _speller() -> Speller:
    return Speller(words("vocabulary"))


@lru_cache(maxsize=8192)
def _meant(word: str) -> str | None:
    is_known = word in words("lookalikes") or word in words("provided")
    meant = None if is_known else _speller().meant(word)
    is_at_an_end = meant and (
        word.startswith(meant)
        or word.endswith(meant)
        or word[1:] == meant[1:]
        or meant.startswith(word)
        or meant.endswith(word)
    )
    return (
        None
        if meant is None or (is_at_an_end and len(meant) < 12) or meant.lower() == word.lower()
        else meant
    )


_SHORT = 40  # characters, below which a script holds too few words to compare
_WORD = re.compile(r"(?:(?<=-D)|(?<=--)|(?<![\w-]))(?!D?-)[A-Za-z_][\w-]{5,}")
_SUFFIX = re.compile(
    r"\.(lib|dll|exe|so|dylib)\.\1\b|(?<=\w)\.(lid|dylb|dyllib|dlls|pacth)\b|(?<![^\s\"'])(?:--)?(DCMAKE_\w+=)"
)


def _misspelled(script: Script, matches: Iterator[re.Match[str]]) -> Iterator[Fault]:
    for found in matches:
        if found.re is _SUFFIX and script.is_written(*found.span()):
            message = (
                "this option must begin with one `-`"
                if found[3]
                else f"`{found[0]}` is no ending of such a file"
            )
            yield Fault(script.locate(*found.span()), message, "check the spelling")
        elif (
            (meant := _meant(found[0]))
            and script.around.text.count(found[0]) < 3
            and found[0] not in script.around.requirements
        ):
            location = script.locate(*found.span())
            yield Fault(location, f"`{found[0]}` looks misspelt", f"did you mean `{meant}`?")


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
cmake -DCMAKE_INSTAL_PREFIX=${PREFIX} .
""",
    good="""
package:
  name: tern
--- recipe/build.sh
cmake -DCMAKE_INSTALL_PREFIX=${PREFIX} .
""",
)
def misspelled_word(script: ShellScript, context: Context) -> Iterator[Fault]:
    """A shell script has a near miss of a common option, variable or folder.

    CMake and many other tools pass over a setting that they do not know.
    """
    for pattern in (_WORD, _SUFFIX):
        yield from _misspelled(script, script.search(pattern))


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/bld.bat
cmake -DCMAKE_BUILD_TYPE=Relaese .
""",
    good="""
package:
  name: tern
--- recipe/bld.bat
cmake -DCMAKE_BUILD_TYPE=Release .
""",
)
def misspelled_batch_word(script: BatchScript, context: Context) -> Iterator[Fault]:
    """A batch script has a near miss of a common option, variable or file ending.

    CMake and many other tools pass over a setting that they do not know.
    """
    for pattern in (_WORD, _SUFFIX):
        yield from _misspelled(script, (found for _, found in script.search(pattern)))


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/build.sh
tar -C tarall -xf tern.tar
cp tarball/tern.so tarball/tern.h $PREFIX
""",
    good="""
package:
  name: tern
--- recipe/build.sh
tar -C tarball -xf tern.tar
cp tarball/tern.so tarball/tern.h $PREFIX
""",
)
def inconsistent_spelling(script: ShellScript, context: Context) -> Iterator[Fault]:
    """A word stands once in a script, and the recipe has the same word with one inner letter more or moved.

    One of the two names a file, a command or an option that does not exist.
    """
    counts = script.around.word_counts if len(script.text) > _SHORT else {}
    for found in script.search(LONG_WORD) if counts else ():
        meant = script.around.repeated_words.meant(found[0]) if counts.get(found[0]) == 1 else None
        if meant and _is_inner_slip(found[0], meant) and script.is_written(*found.span()):
            yield Fault(
                script.locate(*found.span()), f"`{found[0]}` is `{meant}` elsewhere", "spell both alike"
            )


def _is_inner_slip(word: str, meant: str) -> bool:
    """Related names differ at their ends, or in one letter that stands for a type or a language."""
    is_inner = word[:2] == meant[:2] and word[-2:] == meant[-2:]
    return (
        is_inner and (len(word) < len(meant) or sorted(word) == sorted(meant)) and not word.startswith("lib")
    )
