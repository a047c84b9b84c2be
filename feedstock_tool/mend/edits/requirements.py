"""Adds a requirement, or narrows one that is there."""

from dataclasses import dataclass

from feedstock_tool.bump.following.bounds import clauses_in
from feedstock_tool.bump.following.items import item_after, range_edits, range_in
from feedstock_tool.bump.rewrite import with_recipe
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
from feedstock_tool.recipe.editing.text import Edit
from feedstock_tool.recipe.model import Job, Output
from feedstock_tool.recipe.proof import Difference
from feedstock_tool.versions import admits_none, is_within, package_name

_ORDER = ("build", "host", "run")


@dataclass(frozen=True)
class Require(Step):
    section: str  # build, host, run or test
    spec: str  # a match spec, or a function such as `compiler('c')`
    output: str = ""
    condition: str = ""  # in the words that both formats share
    python: str = ""  # a further condition, such as `<3.11`

    @property
    def _is_function(self) -> bool:
        return "(" in self.spec

    def claims(self, difference: Difference) -> bool:
        is_requirement = all({"requirements", "requires"} & set(fact.keys) for fact in difference.facts)
        if any(fact.keys[0] == "outputs" and fact.keys[1] != self.output for fact in difference.facts):
            return False
        is_own = all(package_name(fact.text) == package_name(self.spec) for fact in difference.facts)
        return (
            is_requirement
            and difference.new is not None
            and (is_own or (self._is_function and not difference.old))
        )

    def made(self, job: Job, reason: str) -> Feedstock | None:
        text, own = text_of(job), self._output(job)
        listed = own.named(package_name(self.spec), self.section) if own else []
        if len(self.spec.split()) == 3:  # one with a build string stands beside the plain one
            if any(found.text == self.spec for found in listed):
                return None
            listed = []
        elif listed and not range_in(self.spec):
            return None
        edits = self._narrowing(text, own, reason) if listed and own else [self._adding(text, job, reason)]
        return with_recipe(job.feedstock, text.edited(filter(None, edits))) if edits and all(edits) else None

    def _output(self, job: Job) -> Output | None:
        return output_named(job, self.output) if job.document["outputs"] else job.outputs[0]

    def _narrowing(self, text: RecipeText, own: Output, reason: str) -> list[Edit | None]:
        """Replaces the bounds on the same side as the new ones. A range that forbids those is left alone."""
        old, wanted = own.named(package_name(self.spec), self.section)[0], range_in(self.spec)
        new = clauses_in(wanted)
        kept = [c for c in clauses_in(range_in(old.text)) if c.side not in {clause.side for clause in new}]
        clauses = sorted([*kept, *new], key=lambda clause: clause.side != "lower")
        if is_within([old.versions or "*"], wanted) or admits_none(",".join(map(str, clauses))):
            return []
        edits, line = range_edits(text, old, clauses), old.node.location.line
        item = text.item_on(line)
        above = [text.inserting(line - 1, [" " * item.column + comment(reason)])] if item and reason else []
        return [*above, *edits] if edits else []

    def _adding(self, text: RecipeText, job: Job, reason: str) -> Edit | None:
        spec = (
            f"{'$' if job.feedstock.is_v1 else ''}{{{{ {self.spec} }}}}" if self._is_function else self.spec
        )
        lines = text.item_lines(spec, self.condition, self.python)
        lines = [comment(reason), *lines] if reason else lines
        if self.section == "test":
            return self._for_tests(text, job, lines)
        own = self._output(job)
        if own and (edit := item_after(text, [own], self.section, package_name(self.spec), lines)):
            return edit
        if not (requirements := key_in(text, job, self.output, "requirements")):
            return self._with_new_key(text, job, "requirements", [f"{self.section}:", *_indented(lines)])
        earlier = (child(text, requirements, name) for name in _ORDER[: _ORDER.index(self.section)])
        after = max((last_line(text, key) for key in earlier if key), default=requirements.line)
        return _under(text, requirements, self.section, lines, after)

    def _for_tests(self, text: RecipeText, job: Job, lines: list[str]) -> Edit | None:
        if not (tests := key_in(text, job, self.output, "tests" if job.feedstock.is_v1 else "test")):
            return None
        if not job.feedstock.is_v1:
            return _under(text, tests, "requires", lines, tests.line)
        if listed := child(text, tests, "requirements"):
            return _under(text, listed, "run", lines, listed.line)
        if script := child(text, tests, "script"):
            new = ["requirements:", "  run:", *_indented(_indented(lines))]
            return text.inserting(last_line(text, script), [" " * script.column + line for line in new])
        return None

    def _with_new_key(self, text: RecipeText, job: Job, key: str, lines: list[str]) -> Edit | None:
        before = (key_in(text, job, self.output, name) for name in ("build", "source", "package", "name"))
        if not (anchor := next(filter(None, before), None)):
            return None
        new = [" " * anchor.column + line for line in (f"{key}:", *_indented(lines))]
        return text.inserting(last_line(text, anchor), new if anchor.column else ["", *new])


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _under(text: RecipeText, parent: Entry, key: str, lines: list[str], after: int) -> Edit:
    """Adds items to the list under a key of `parent`. A key that is missing goes after the line `after`."""
    if listed := child(text, parent, key):
        return text.inserting(last_line(text, listed), [indent_below(text, listed) + line for line in lines])
    return text.inserting(
        after, [indent_below(text, parent) + line for line in (f"{key}:", *_indented(lines))]
    )
