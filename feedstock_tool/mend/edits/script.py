"""Adds lines to the script that builds a package, wherever the recipe has it."""

import json
import re
from dataclasses import dataclass

from feedstock_tool.bump.rewrite import with_recipe
from feedstock_tool.cuda.toolkits import NO_CUDA, TOOLKIT_KEY
from feedstock_tool.mend.edits.step import (
    Step,
    child,
    comment,
    indent_below,
    key_in,
    last_line,
    output_named,
    text_of,
)
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.outline import Entry
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.editing.text import Edit, Span, Text
from feedstock_tool.recipe.meaning import FILE
from feedstock_tool.recipe.model import Job
from feedstock_tool.recipe.proof import Difference
from feedstock_tool.shell.grammar import syntax_tree

_BUILDS = re.compile(
    r"\S*(\b(pip|setup\.py|cmake|make|meson|cargo|ninja)( |$)|/configure\b)|\S+ (-m pip|setup\.py) "
)
_HEADER = re.compile(r"#!|set [-+]|$")


@dataclass(frozen=True)
class InScript(Step):
    """Shell commands, each of one line, for before the build or for after it."""

    commands: tuple[str, ...]
    output: str = ""
    only_with_cuda: bool = False
    is_after: bool = False
    systems: frozenset[str] = frozenset(["linux"])  # on which the recipe is built

    def claims(self, difference: Difference) -> bool:
        return not difference.old and any(
            fact.keys[0] == FILE or "script" in fact.keys for fact in difference.facts
        )

    @property
    def _lines(self) -> list[str]:
        def guarded(line: str) -> str:
            if self.only_with_cuda:
                return f'if [[ "${{{TOOLKIT_KEY}:-{NO_CUDA}}}" != {NO_CUDA} ]]; then {line}; fi'
            if "osx" in self.systems and line.startswith("sed "):  # macOS has another sed
                return f'if [[ "$(uname)" == Linux ]]; then {line}; fi'
            return line

        return list(map(guarded, self.commands))

    def made(self, job: Job, reason: str) -> Feedstock | None:
        node = own.node if (own := output_named(job, self.output)) else job.document
        named = [*node["script"].texts, *node["build"]["script"].texts] or ["build.sh"]
        files = (name for given in named[:1] for name in (given, f"{given}.sh") if name.endswith(".sh"))
        if name := next(filter(job.folder.has, files), None):
            return self._in_file(job.feedstock, name, reason)
        text = text_of(job)
        build = key_in(text, job, self.output, "build")
        script = build and child(text, build, "script")
        is_for_bash = job.native["build"]["script"]["interpreter"].text in ("", "bash")
        if (
            not script
            or not is_for_bash
            or not (edits := self._in_recipe(text, child(text, script, "content") or script, job, reason))
        ):
            return None
        return with_recipe(job.feedstock, text.edited(edits))

    def _in_file(self, feedstock: Feedstock, name: str, reason: str) -> Feedstock | None:
        path = feedstock.recipe_folder / name
        text = Text.of(feedstock.content(path))
        lines = text.plain.splitlines()
        if set(self._lines) <= set(lines):
            return None
        new = [comment(reason), *self._lines]
        if self.is_after:
            edit = text.inserting(len(lines), ["", *new])
        else:
            # Just before the build, what is set overrules what the script has set by itself.
            commands = syntax_tree(text.plain).named_children
            starts = (
                command.start_point.row
                for command in commands
                for part in re.split(r"&&\s*", (command.text or b"").decode().partition("<<")[0])
                if _BUILDS.match(part)
            )
            place = next(
                starts, next((n for n, line in enumerate(lines) if not _HEADER.match(line)), len(lines))
            )
            while place and re.match("#(?!!)", lines[place - 1]):
                place -= 1
            edit = text.inserting(place, [*new, ""])
        return feedstock.with_pending({feedstock.name_of(path): text.edited([edit]).content})

    def _in_recipe(self, text: RecipeText, script: Entry, job: Job, reason: str) -> list[Edit]:
        """A script in the recipe also runs on Windows, so a list's new items get a condition."""
        if any(re.search(r"\{[{%#]", line) for line in self._lines) or self._lines[0] in text.raw:
            return []
        colon = text.code.index(":", text.line(script.line).start + script.column) + 1
        value = text.code[colon : text.line(script.line).end].strip()
        is_block = re.fullmatch(r"[|][+-]?", value) is not None
        last = last_line(text, script)
        indent = indent_below(text, script)
        if is_block and "win" in self.systems:
            return []
        if is_block:
            first = text.written(text.line(script.line + 1))
            indent, new = first[: len(first) - len(first.lstrip())], self._lines
        else:
            condition = "" if all(output.noarch for output in job.outputs) else "unix"
            new = [line for code in self._lines for line in text.item_lines(_scalar(code), condition)]
        new = [indent + line for line in (comment(reason), *new)]
        if is_block or not value:
            return [text.inserting(last if self.is_after else script.line, new)]
        if last > script.line or (value[0] in ">[{" and not value.startswith("{{")):
            return []
        own = f"{indent}- {value}"
        lines = [own, *new] if self.is_after else [*new, own]
        # A selector on the key's line stays there, and so holds for the key.
        end = text.code.index(value, colon) + len(value)
        return (
            [] if text.comment_on(script.line).strip() else [Edit(Span(colon, end), "\n" + "\n".join(lines))]
        )


def _scalar(code: str) -> str:
    return json.dumps(code) if re.search(r": | #|^[^\w$]|\]$", code) else code
