"""`about`, in which rattler-build checks the addresses and the licence, and finds licence files elsewhere."""

from dataclasses import replace

from feedstock_tool.project.licenses import named_license
from feedstock_tool.render.translation.differences import ABOUT_KEYS, ADDRESS
from feedstock_tool.render.translation.document import Value, mapping, scalar
from feedstock_tool.render.translation.sections.draft import Draft
from feedstock_tool.render.translation.template.code import HOLE, Code, Text, plain, reshaped, shape, text_of
from feedstock_tool.render.translation.template.conditions import WINDOWS, Guard, beyond, excludes
from feedstock_tool.render.translation.template.names import FOLDERS
from feedstock_tool.render.translation.template.tree import Field, Part

_ONLY_DESCRIPTIVE = ("doc_source_url", "identifiers", "keywords", "license_url", "tags")
_SEARCHED = ("RECIPE_DIR", "SRC_DIR")


def about(draft: Draft, field: Field) -> Value:
    draft.refuse_others(field, (*ABOUT_KEYS, *_ONLY_DESCRIPTIVE), "about")
    entries = {}
    for key in (key for key in field.keys if field[key]):
        value = field[key]
        if key in _ONLY_DESCRIPTIVE:
            draft.note("dropped", key, "recipe.yaml has no such key, so it is a comment now", value.line)
            draft.quote(value, value.line)
        elif key in ("home", "dev_url", "doc_url"):
            entries[ABOUT_KEYS[key]] = draft.scalar(value, lambda part: _address(draft, part))
        elif key == "license":
            entries[key] = draft.scalar(value, lambda part: _license(draft, part))
        elif key == "license_file":
            entries[key] = draft.one_or_list(value, lambda part: _license_file(draft, part))
        elif key in ABOUT_KEYS:
            entries[key] = draft.scalar(value)
    return mapping(entries, field.line)


def _address(draft: Draft, part: Part) -> Text:
    text = draft.early(part.text, part.line)
    if all(map(ADDRESS.fullmatch, draft.original.texts_at(part.line))):
        return text
    draft.note(
        "dropped", "address", "recipe.yaml takes one valid address here, so the rest is a comment", part.line
    )
    draft.quote(Field((part,)), part.line)
    return reshaped(text, first[0]) if (first := ADDRESS.match(shape(text))) else ()


def _license(draft: Draft, part: Part) -> Text:
    text = draft.early(part.text, part.line)
    rendered = draft.original.texts_at(part.line)
    if all(named_license(name).replace(" ", "") == name.replace(" ", "") for name in rendered):
        return text
    if expression := named_license(plain(text)):
        draft.note(
            "warning", "license", f"rattler-build takes only SPDX, so it is {expression} now", part.line
        )
        return (expression,)
    help = "give `license` as an SPDX expression, or as LicenseRef-NAME"
    draft.open_item("rattler-build takes only an SPDX licence", help, part.line, Field((part,)))
    return ()


def _folder_of(part: Part) -> str:
    first = part.text[0]
    return first.text if isinstance(first, Code) and first.text in FOLDERS else ""


def _license_file(draft: Draft, part: Part) -> Text:
    """Both tools search the source and the recipe's folder. From any other folder, the script must copy."""
    if shape(part.text).startswith(("../", "/")):
        message = "rattler-build takes a licence file only from the source or the recipe's folder"
        draft.open_item(message, "copy it into one of them", part.line)
    if not (folder := _folder_of(part)):
        return draft.early(part.text, part.line)
    rest = draft.early(part.text[1:], part.line)
    path = shape(rest).replace("\\", "/").lstrip("/")
    if folder in _SEARCHED:
        return reshaped(rest, path)
    folders, _, name = path.rpartition("/")
    codes = [piece for piece in rest if isinstance(piece, Code)][folders.count(HOLE) :]
    return reshaped(tuple(codes), f"{name}.license")


def license_copies(draft: Draft, field: Field) -> list[tuple[Guard, Value]]:
    """The commands that copy licence files from the build's prefix to where rattler-build finds them."""
    copies = []
    for part in field["license_file"].scalars:
        if (folder := _folder_of(part)) and folder not in _SEARCHED:
            rest, name = draft.early(part.text[1:], part.line), _license_file(draft, part)
            backwards = reshaped(rest, shape(rest).replace("/", "\\"))
            forwards = reshaped(rest, shape(rest).replace("\\", "/"))
            for system, text in (
                (
                    replace(WINDOWS, text="unix"),
                    [f'cp "${{{folder}}}', *forwards, '" "${SRC_DIR}/', *name, '"'],
                ),
                (WINDOWS, [f'copy "%{folder}%', *backwards, '" "%SRC_DIR%\\', *name, '"']),
            ):
                if not excludes((system, *part.guard), draft.built):
                    copies.append((beyond((system, *part.guard), draft.built), scalar(text_of(text))))
    return copies
