"""Edits of single values in a recipe or its variant file."""

import re
from dataclasses import dataclass

from feedstock_tool.bump.rewrite import with_recipe
from feedstock_tool.mend.edits.step import Step, child, comment, indent_below, key_in, last_line, text_of
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.text import Edit, Span, Text
from feedstock_tool.recipe.meaning import VARIANTS
from feedstock_tool.recipe.model import Job
from feedstock_tool.recipe.proof import Difference
from feedstock_tool.recipe.variant_files import V1_VARIANT_FILE, VARIANT_FILE
from feedstock_tool.versions import package_name


@dataclass(frozen=True)
class RenameLicenseFile(Step):
    old: str
    new: str

    def claims(self, difference: Difference) -> bool:
        return all("license_file" in fact.keys for fact in difference.facts) and difference.new is not None

    def made(self, job: Job, reason: str) -> Feedstock | None:
        text = text_of(job)
        files = (output.node["about"]["license_file"] for output in job.outputs)
        lines = {item.location.line for node in files for item in node.items if item.text == self.old}
        entries = [entry for entry in text.entries if entry.line in lines and "license_file" in entry.path]
        edits = [Edit(entry.value, self.new) for entry in entries if text[entry.value]]
        return with_recipe(job.feedstock, text.edited(edits)) if edits else None


@dataclass(frozen=True)
class ForEachPlatform(Step):
    """Takes `noarch` out, and with it the bounds on Python that only a noarch package has."""

    output: str = ""

    def claims(self, difference: Difference) -> bool:
        return all(
            {"noarch", "python_version"} & set(fact.keys) or package_name(fact.text) == "python"
            for fact in difference.facts
        )

    def made(self, job: Job, reason: str) -> Feedstock | None:
        text = text_of(job)
        build = key_in(text, job, self.output, "build")
        if not build or not (noarch := child(text, build, "noarch")):
            return None
        outputs = [
            output for output in job.outputs if self.output in ("", output.name) or len(job.outputs) == 1
        ]
        lines = {
            r.node.location.line for output in outputs for r in output.named("python", "host", "run", "test")
        }
        tested = (
            test["python"]["python_version"] for o in outputs for test in o.node["test"]["others"].items
        )
        of_tests = {version.location.line for versions in tested for version in versions.items}
        edits = [Edit(item.value, "python") for item in map(text.item_on, lines - of_tests) if item]
        for key in text.with_key("python_version"):
            if of_tests & set(range(key.line, last_line(text, key) + 1)):
                edits.append(text.removing(key.line, last_line(text, key)))
        return with_recipe(job.feedstock, text.edited([*text.removing_items([noarch]), *edits]))


@dataclass(frozen=True)
class SkipPythons(Step):
    versions: str  # such as `>=3.13`
    may_change_nothing = True  # a later matrix can have such a Python

    def claims(self, difference: Difference) -> bool:
        return difference.is_skip and difference.new is not None

    def made(self, job: Job, reason: str) -> Feedstock | None:
        text = text_of(job)
        if not (build := text.section("build")):
            return None
        indent, skip = indent_below(text, build), child(text, build, "skip")
        condition = (
            f'match(python, "{self.versions}")'
            if job.feedstock.is_v1
            else f"py{self.versions.replace('.', '')}"
        )
        note = indent + comment(reason)
        if not skip:
            line = f"skip: {condition}" if job.feedstock.is_v1 else f"skip: true  # [{condition}]"
            edits = [text.inserting(last_line(text, build), [note, indent + line])]
        elif job.feedstock.is_v1 and not text[skip.value]:
            edits = [
                text.inserting(
                    last_line(text, skip),
                    [indent_below(text, skip) + n for n in (comment(reason), f"- {condition}")],
                )
            ]
        else:
            line = text.written(text.line(skip.line))
            selector = re.search(r"#\s*\[(.*)\]\s*$", line)
            start = text.line(skip.line).start
            place = Span(start + selector.start(1), start + selector.end(1)) if selector else skip.value
            edits = [
                text.inserting(skip.line - 1, [note]),
                Edit(Span(place.end, place.end), f" or {condition}"),
            ]
        return with_recipe(job.feedstock, text.edited(edits))


@dataclass(frozen=True)
class SetVariant(Step):
    """Gives a variant key another value in the job's own variant, such as its compiler's version."""

    key: str
    value: str

    def claims(self, difference: Difference) -> bool:
        return all(fact.keys[:2] == (VARIANTS, self.key) for fact in difference.facts)

    def made(self, job: Job, reason: str) -> Feedstock | None:
        feedstock, place = job.feedstock, job.where_set(self.key)
        if job.values.get(self.key) == self.value:
            return None
        if place and place.path.parent == feedstock.recipe_folder:
            path, text = place.path, Text.of(feedstock.content(place.path))
            if not (span := text.span_at(place)):
                return None
            edit = Edit(span, text.written(span).replace(job.values[self.key], self.value))
        elif any(self.key in group for group in job.variants.zipped):
            return None
        else:
            name = V1_VARIANT_FILE if job.folder.has(V1_VARIANT_FILE) else VARIANT_FILE
            path = feedstock.recipe_folder / name
            text = Text.of(feedstock.content(path) if job.folder.has(name) else b"")
            lines = [comment(reason), f"{self.key}:  # [linux]", f'  - "{self.value}"  # [linux]']
            if name == V1_VARIANT_FILE:
                lines[1:] = [f"{self.key}:", "  - if: linux", f'    then: "{self.value}"']
            edit = text.inserting(len(text.plain.splitlines()), lines)
        return feedstock.with_pending({feedstock.name_of(path): text.edited([edit]).content})
