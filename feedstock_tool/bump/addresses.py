"""Edits to the parts of a source's address that do not follow the version by themselves."""

import re
from collections.abc import Iterator, Mapping

from feedstock_tool.bump.index_files import parsed
from feedstock_tool.bump.sources import Source
from feedstock_tool.bump.subject import respelled, version_pattern
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.editing.text import Edit, Span

# The folder in which PyPI keeps a file is the file's own BLAKE2b-256.
STORAGE_PATH = re.compile(r"(?<=/packages/)[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}(?=/)")
HASH_FRAGMENT = re.compile(r"#(md5|sha256)=([0-9a-f]+)$")  # as in an address that was copied from the index
_TEMPLATE = r"(?:\$?\{\{[^}]*\}\}|[^/{\s])"
_VERSION_TAG = r"\$?\{\{[^}]*(?i:ver)"
_NAME_KEYS = ("url", "fn", "git_rev", "git_tag", "expected_commit")


def _lines(text: RecipeText, source: Source) -> list[Span]:
    return [text.line(node.location.line) for key in _NAME_KEYS for node in source.node[key].items]


def written_in(text: RecipeText, source: Source) -> list[Span]:
    return text.with_variables(_lines(text, source))


def version_edits(text: RecipeText, source: Source, old: str, new: str) -> Iterator[Edit]:
    for found in text.search(version_pattern(old), *written_in(text, source)):
        in_tag = text.code.rfind("{{", 0, found.start()) > text.code.rfind("}}", 0, found.start())
        if not in_tag:  # as in `name[0]`
            yield Edit(Span(*found.span()), respelled(found[0], new))


def piece_edits(text: RecipeText, source: Source, old: str, new: str) -> Iterator[Edit]:
    for found in text.search(rf"(?<![A-Za-z0-9]){re.escape(old)}(?![A-Za-z0-9])", *written_in(text, source)):
        yield Edit(Span(*found.span()), new)


def renaming_edits(text: RecipeText, source: Source, old_name: str, new_name: str) -> Iterator[Edit]:
    """Edits that make a source's URL ask for a file that upstream has renamed.

    The project's name is changed only in the URL, since its variable also names the package.
    """
    old, new = parsed(old_name), parsed(new_name)
    if old is None or new is None:
        return
    if old.stem != new.stem:
        written = rf"/({_TEMPLATE}+?)-(?:{_VERSION_TAG}|{re.escape(old.version)})[^/]*$"
        yield from (
            Edit(Span(*found.span(1)), new.stem) for found in text.search(written, *_lines(text, source))
        )
    for field in ("python", "platform", "suffix"):
        if getattr(old, field) != getattr(new, field):
            yield from piece_edits(text, source, getattr(old, field), getattr(new, field))


def storage_path(blake2b: str) -> str:
    return f"{blake2b[:2]}/{blake2b[2:4]}/{blake2b[4:]}"


def of_file(url: str, digests: Mapping[str, str]) -> str:
    """An address in which the parts that are hashes of the file are those of `digests`."""
    stored = STORAGE_PATH.sub(storage_path(digests["blake2b"]), url)
    return HASH_FRAGMENT.sub(lambda found: f"#{found[1]}={digests[found[1]]}", stored)
