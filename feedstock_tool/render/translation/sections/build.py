"""`build`, apart from its script."""

from feedstock_tool.render.translation.differences import LINKING_CHECKS, MOVED_OPTIONS
from feedstock_tool.render.translation.document import NOTHING, Value, mapping, scalar, sequence
from feedstock_tool.render.translation.sections.draft import Draft, KeysByPlatform, flag, truth
from feedstock_tool.render.translation.sections.package import Package
from feedstock_tool.render.translation.template.code import (
    FALSE,
    HOLE,
    TRUE,
    Code,
    Text,
    calculated,
    compared,
    joined,
    list_of,
    literal,
    names_in,
    plain,
    reshaped,
    shape,
    text_of,
)
from feedstock_tool.render.translation.template.conditions import (
    Guard,
    all_of,
    any_of,
    chosen,
    excludes,
    implies,
    negated,
)
from feedstock_tool.render.translation.template.tree import Field, Part, when_any

_KNOWN = frozenset(
    [
        *MOVED_OPTIONS,
        *LINKING_CHECKS,
        *("detect_binary_files_with_prefix", "force_ignore_keys", "force_use_keys", "ignore_run_exports"),
        *("ignore_run_exports_from", "merge_build_host", "noarch", "number", "run_exports", "script"),
        *("script_env", "skip", "string", "track_features"),
    ]
)
_TRUTH_VALUES = ("true", "false", "yes", "no")
_IS_NATIVE = compared(Code("build_platform"), "==", Code("target_platform"))


def skip(field: Field) -> Value:
    """Each condition is an item of its own, since any of them skips."""
    conditions = [(part.line, code) for part in field.scalars if (code := truth(Field((part,)))) != FALSE]
    items = [Value(code.text, line, style="plain") for line, code in conditions]
    return items[0] if len(items) == 1 else Value(items, field.line)


def build(draft: Draft, package: Package, script: Value) -> Value:
    field = package.build
    draft.refuse_others(field, _KNOWN, "build")
    if field["noarch"] and not implies(draft.built, (when_any(field["noarch"].scalars),)):
        message = "rattler-build 0.63 takes no `noarch` that only some variants have"
        draft.open_item(message, "write one output for each kind, each with its `skip`", field["noarch"].line)
    result = {
        "number": draft.scalar(field["number"], style="plain"),
        "string": _string(draft, field),
        "skip": skip(field["skip"]),
        "noarch": draft.scalar(
            field["noarch"], lambda p: ("generic",) if plain(p.text) in ("True", "true") else p.text
        ),
        "script": script,
        "files": _files(draft, package.files),
        "merge_build_and_host_envs": _merged_environments(draft, package),
    }
    moved: dict[tuple[str, ...], Field] = {}
    for key in (key for key in field.keys if key in MOVED_OPTIONS):
        moved[MOVED_OPTIONS[key]] = Field((*moved.get(MOVED_OPTIONS[key], Field()).parts, *field[key].parts))
    options = {path: _option(draft, path[-1], option) for path, option in moved.items()}
    for old, new in LINKING_CHECKS.items():
        is_on = truth(field[old], default=draft.original.forge_config["conda_build"][old].is_set)
        if is_on != FALSE:
            behaviour = chosen([((is_on,), literal("error"))], literal("ignore"))
            options["dynamic_linking", new] = scalar((behaviour,), field[old].line)
    detects = field["detect_binary_files_with_prefix"]
    if (ignores := negated(truth(detects, default=True))) != FALSE:
        options["prefix_detection", "ignore_binary_files"] = flag(ignores, detects.line)
    options |= {("variant", key): value for key, value in _variant(draft, package).items()}
    for path, value in options.items():
        _put(result, path, value)
    return mapping(result, field.line)


def _put(entries: dict[str, Value], path: tuple[str, ...], value: Value) -> None:
    if value and path[1:]:
        inner = entries.setdefault(path[0], Value({}, value.line)).content
        assert isinstance(inner, dict)
        _put(inner, path[1:], value)
    elif value:
        entries[path[0]] = value


def _string(draft: Draft, build: Field) -> Value:
    """Strings that differ by variant become one expression, and rattler-build's own where there is none."""
    if not build["string"]:
        return NOTHING
    number = draft.package_names["PKG_BUILDNUM"]
    names = {"PKG_HASH": Code("hash"), "PKG_BUILDNUM": Code("build_number") if number.is_literal else number}

    def convert(part: Part) -> Text:
        return draft.early(
            text_of(p.with_names(names) if isinstance(p, Code) else p for p in part.text), part.line
        )

    usual = joined(["h", names["PKG_HASH"], "_", names["PKG_BUILDNUM"]])
    value = scalar(draft.choice(build["string"], convert, usual), build["string"].line)
    value.last_line = build["string"].parts[-1].line
    return value


def _files(draft: Draft, field: Field) -> Value:
    def pattern(part: Part) -> Text:
        text = draft.early(part.text, part.line)
        if any(segment[:1] == "*" and segment != "**" for segment in shape(text).split("/")):
            reason = "in recipe.yaml, `*` also matches the files of subfolders"
            draft.note("warning", shape(text), reason, part.line)
        return reshaped(text, shape(text).replace("\\", "/"))

    if not field.keys:
        return draft.listed(field, pattern)
    draft.refuse_others(field, ("include", "exclude"), "files")
    return mapping({key: draft.listed(field[key], pattern) for key in ("include", "exclude")}, field.line)


def _merged_environments(draft: Draft, package: Package) -> Value:
    """Without `host` and without a compiler, conda-build installs `build` where the package's files go."""
    listed, asked = package.requirements, package.build["merge_build_host"]
    compilers = [part for part in listed["build"].scalars if "compiler" in names_in(part.text)]
    hosts = [value for part in listed.parts for key, value in part.entries if key == "host"]
    by_itself = (
        when_any(listed["build"].scalars),
        negated(when_any((*hosts, *compilers))),
        truth(asked, default=True),
        _IS_NATIVE if draft.original.may_cross_compile else TRUE,
    )
    merges = any_of([truth(asked), FALSE if excludes(by_itself, draft.built) else all_of(by_itself)])
    return NOTHING if merges == FALSE else flag(merges, asked.line)


def _option(draft: Draft, key: str, field: Field) -> Value:
    if field and all(shape(part.text).lower() in _TRUTH_VALUES for part in field.scalars):
        return flag(truth(field, default=key == "binary_relocation"), field.line)
    if key in ("site_packages_path", "version_independent"):
        return draft.scalar(field)

    def convert(part: Part) -> Text:
        text = draft.early(part.text, part.line)
        return reshaped(text, shape(text).removeprefix("$RPATH/"))

    return draft.listed(field, convert)


def _variant(draft: Draft, package: Package) -> dict[str, Value]:
    """The two tools differ in which keys they take a recipe to use, so the proof's findings correct that."""

    def keys(field: Field, found: KeysByPlatform) -> Value:
        return sequence(
            [*draft.items(field), *((_on(p), scalar(key)) for key, p in found.items())], field.line
        )

    build, corrections = package.build, draft.corrections
    for key in corrections.surplus_keys.get(package.line, {}):
        reason = "conda-build makes one package for all its values, so it is under `ignore_keys`"
        draft.note("warning", key, reason, package.name.line)
    features = [
        (*p.guard, joined(p.text) if shape(p.text) == HOLE else TRUE) for p in build["track_features"].scalars
    ]
    counts = [chosen([(guard, literal(1))], literal(0)) for guard in features]
    weight = literal(sum(count == literal(1) for count in counts))
    for count in (count for count in counts if not count.is_literal):
        weight = calculated(weight, "+", count) if weight.value != 0 else count
    return {
        "use_keys": keys(build["force_use_keys"], corrections.missing_keys.get(package.line, {})),
        "ignore_keys": keys(build["force_ignore_keys"], corrections.surplus_keys.get(package.line, {})),
        "down_prioritize_variant": flag(weight, build["track_features"].line) if counts else NOTHING,
    }


def _on(platforms: tuple[str, ...]) -> Guard:
    return (compared(Code("target_platform"), "in", list_of(map(literal, platforms))),) if platforms else ()
