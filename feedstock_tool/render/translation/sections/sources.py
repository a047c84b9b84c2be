"""`source`."""

import itertools
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from feedstock_tool.render.translation.differences import UNPACKED_BY_CONDA_BUILD, UNPACKED_BY_RATTLER_BUILD
from feedstock_tool.render.translation.document import NOTHING, Value, mapping, sequence
from feedstock_tool.render.translation.sections.draft import Draft, flag
from feedstock_tool.render.translation.template.code import FALSE, plain, shape
from feedstock_tool.render.translation.template.conditions import Guard, beyond, excludes
from feedstock_tool.render.translation.template.tree import Field, Part, when_any

_KNOWN = frozenset(
    [
        "fn",
        "folder",
        "git_branch",
        "git_depth",
        "git_rev",
        "git_tag",
        "git_url",
        "md5",
        "patches",
        "path",
        "sha256",
        "url",
    ]
)
_OTHER_HASHES = frozenset(["sha1", "sha224", "sha384", "sha512"])


def sources(draft: Draft, field: Field) -> Value:
    found = [
        (guard, _source(draft.where(*guard), Field((item.within(guard),))))
        for item in field.items
        for guard in _alternatives(item)
    ]
    if len(found) == 1 and not found[0][0] and not field.parts[0].items:
        return Value(found[0][1].content, field.line)
    return sequence(found, field.line)


def _alternatives(item: Part) -> Iterator[Guard]:
    """A source with an address or a hash for each of several cases becomes one source for each."""
    values = (part for key, value in item.entries if key != "patches" for part in value.items or [value])
    guards = (beyond(part.guard, item.guard) for part in values)
    own = list(dict.fromkeys(filter(None, guards)))
    is_distinct = own and all(excludes(*pair) for pair in itertools.combinations(own, 2))
    origins = (value for key, value in item.entries if key in ("url", "git_url", "path", "sha256", "md5"))
    decides = any(part.guard != item.guard for value in origins for part in value.items or [value])
    return ((*item.guard, *guard) for guard in (own if is_distinct and decides else [()]))


def _source(draft: Draft, source: Field) -> Value:
    has_hash = bool(source["sha256"] or source["md5"])
    for key in sorted(_OTHER_HASHES.intersection(source.keys)) if has_hash else ():
        draft.note("dropped", key, "recipe.yaml checks sha256 and md5 alone", source[key].line)
    draft.refuse_others(source, _KNOWN | _OTHER_HASHES if has_hash else _KNOWN, "source")
    has_mirrors = any(part.items for part in source["url"].parts)
    entries = {"url": draft.listed(source["url"]) if has_mirrors else _everywhere(draft, source["url"])}
    if source["url"]:
        entries |= {key: _everywhere(draft, source[key]) for key in ("sha256", "md5")}
        entries["file_name"] = _file_name(draft, source)
    elif source["git_url"]:
        entries |= _repository(draft, source)
    elif source["path"]:
        entries["path"] = draft.scalar(source["path"])
        paths = [text for part in source["path"].scalars for text in draft.original.texts_at(part.line)]
        if not all(map(draft.original.folder.has, paths)):  # conda-build copies a folder whole
            entries["use_gitignore"] = flag(FALSE, 0)
    elif source["patches"]:
        message = "recipe.yaml has no patches without a source"
        draft.open_item(message, "move them to the source that they patch", source.line, source)
        return NOTHING
    entries |= {
        "target_directory": draft.scalar(source["folder"]),
        "patches": draft.listed(source["patches"]),
    }
    return mapping(entries, source.line)


def _everywhere(draft: Draft, field: Field) -> Value:
    """rattler-build checks an address and a hash even in a variant that it skips, so the last stands in."""
    return draft.where(when_any(field.scalars)).scalar(field)


def _file_name(draft: Draft, source: Field) -> Value:
    """conda-build unpacks a download by its `fn`. rattler-build unpacks none that has a `file_name`."""

    def texts(field: Field) -> list[str]:
        return [t for part in field.scalars for t in draft.original.texts_at(part.line) or [shape(part.text)]]

    addresses = [urlsplit(url).path for url in texts(source["url"])]
    names = texts(source["fn"]) or addresses
    if not any(name.endswith(UNPACKED_BY_CONDA_BUILD) for name in names):
        return draft.scalar(source["fn"])
    if any(name.endswith(".whl") for name in names):
        draft.note(
            "warning", "source", "rattler-build does not unpack a wheel, as conda-build does", source.line
        )
        return draft.scalar(source["fn"])
    if not all(address.endswith(UNPACKED_BY_RATTLER_BUILD) for address in addresses):
        message = "conda-build unpacks this download, and rattler-build may not"
        draft.open_item(
            message, "give it a `file_name`, and unpack it in the script", source.line, source["fn"]
        )
    elif source["fn"]:
        draft.note(
            "dropped", "fn", "with a file name, rattler-build would not unpack the archive", source["fn"].line
        )
    return NOTHING


def _repository(draft: Draft, source: Field) -> dict[str, Value]:
    revision = source["git_rev"] | source["git_tag"] | source["git_branch"]
    texts = [text for part in revision.scalars for text in draft.original.texts_at(part.line)]
    is_release = texts and all(re.fullmatch(r"v?\d+(\.\d+)+", text) for text in texts)
    key = "branch" if source["git_branch"] else "tag" if is_release else "rev"
    entries = {"git": draft.scalar(source["git_url"]), key: draft.scalar(revision)}
    if key == "rev" and revision and source["git_depth"]:
        draft.note(
            "dropped", "git_depth", "rattler-build takes no depth with a `rev`", source["git_depth"].line
        )
    elif all(plain(part.text) != "-1" for part in source["git_depth"].scalars):
        entries["depth"] = draft.scalar(source["git_depth"], style="plain")
    return entries
