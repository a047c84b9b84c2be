"""What a person must check after a bump."""

import re
from collections.abc import Iterator

from packaging.version import Version

from feedstock_tool.bump.draft import Draft
from feedstock_tool.bump.index_files import pythons_with_wheels
from feedstock_tool.bump.releases import Upstream
from feedstock_tool.bump.subject import find_version, version_pattern
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.upstream.git_remotes import without_credentials


def from_recipe(draft: Draft, text: RecipeText, upstream: Upstream) -> Iterator[str]:
    subject, main = draft.subject, draft.main
    if main and main.file:
        files = upstream.files_of(main.new.project)
        old, new = (
            pythons_with_wheels(files, version) for version in (subject.spelled, draft.release.version)
        )
        for change, pythons in (("added", new - old), ("dropped", old - new)):
            if pythons and old:
                yield f"upstream {change} wheels for Python {', '.join(sorted(pythons, key=Version))}"
    for name in dict.fromkeys(
        move.old.name for move in draft.moves if not move.is_moved and move.old.is_tree
    ):
        yield f"the source {without_credentials(name)} is pinned; this release may want another"
    for line in subject.unreached_numbers:
        yield f"line {line} sets a build number that no variant has, and stays as it is"
    mentions = re.finditer(version_pattern(subject.spelled), text.raw) if "." in subject.spelled else ()
    for line in dict.fromkeys(text.line_of(found.start()) for found in mentions):
        code = text[text.line(line)]
        is_edited = code.strip() not in subject.text.code
        written = text.raw[slice(*text.line(line))] if is_edited else code  # a comment counts beside an edit
        if find_version(subject.spelled, written) and draft.release.version not in written:
            yield f"line {line} still says {subject.spelled}: {written.strip()}"
    for setter in text.setters:
        is_commit = re.fullmatch(r"""\s*["']?[0-9a-f]{40}["']?\s*""", text[setter.value])
        if is_commit and text[setter.value] in subject.text.code and not re.search("sha1|hash", setter.name):
            yield f"the variable {setter.name} names the same commit as before"
