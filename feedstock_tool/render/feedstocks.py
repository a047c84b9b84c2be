"""Works out what rendering would change in a feedstock. Nothing is written until all of it is known."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from feedstock_tool.convert.completion import LAYOUT, Completer, Conversion, is_version_unknown
from feedstock_tool.convert.converter import Converter
from feedstock_tool.convert.facts import Facts, Release
from feedstock_tool.convert.inputs.base import Input, Options
from feedstock_tool.convert.package import Note, OpenItem, Slot
from feedstock_tool.convert.spec.identity import UNKNOWN_VERSION
from feedstock_tool.derive.readme import README, may_write_readme, readme
from feedstock_tool.derive.table import Overview, overview_of
from feedstock_tool.diagnostics import Location, ToolError, UsageError, shown
from feedstock_tool.recipe.discovery import Feedstock, feedstock_at
from feedstock_tool.recipe.editing.saving import save
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.markers import conflicts, open_items
from feedstock_tool.recipe.model import Job
from feedstock_tool.recipe.reader import ReadOptions, read_recipe
from feedstock_tool.recipe.stale_files import RERENDER, stale_values
from feedstock_tool.render.files import RECIPE, V1_RECIPE, package_files
from feedstock_tool.render.keeping import keeping_unproven
from feedstock_tool.render.merge import (
    Files,
    check_mergeable,
    check_pairing,
    is_alike,
    merged_files,
    name_in,
    newer_version,
)
from feedstock_tool.render.merge_proof import fault_of_merge
from feedstock_tool.render.origin import (
    ORIGIN,
    UNTOUCHED,
    Choices,
    check_same_origin,
    check_same_package,
    feedstock_of,
    has_another_version,
    origin_text,
    stored_choices,
    untouched_files,
)
from feedstock_tool.render.upstream_file import UPSTREAM, stored_facts, upstream_content
from feedstock_tool.render.yaml_text import headline
from feedstock_tool.settings import AXES, Settings, checked_axis

_SETTLE = "do what the comment says, then delete it"


@dataclass(frozen=True)
class Rendering:
    folder: Path
    changes: Mapping[str, bytes | None]
    jobs: tuple[Job, ...]
    open_items: tuple[OpenItem, ...]
    notes: tuple[Note, ...] = ()
    spec: Path | None = None
    used_settings: frozenset[str] = frozenset()  # the names given with `--set` that the spec read
    inputs: Mapping[str, str] = field(
        default_factory=dict
    )  # the spec's or the index's names of its requirements
    overview: Overview | None = None  # what is left of the jobs once they were dropped
    proved_in: int = 0  # the variants in which a translated recipe was found equal to the old one

    def without_jobs(self) -> "Rendering":
        """Small enough to keep for a whole batch, and to send between processes."""
        return replace(self, jobs=(), overview=overview_of(self.jobs)) if self.jobs else self

    def write(self) -> None:
        if self.changes:
            save(self.folder, self.changes)


def from_feedstock(feedstock: Feedstock) -> Rendering:
    """Renders only the derived files of a feedstock."""
    folder = RecipeFolder(feedstock)
    left = [OpenItem(message, _SETTLE, location) for location, message in open_items(folder)]
    if clashes := list(conflicts(folder)):
        help = "keep the right lines, and delete the markers"
        left += (OpenItem("an edit clashes with the newer spec", help, location) for location in clashes)
        return Rendering(feedstock.root, {}, (), tuple(left))
    recipe = read_recipe(feedstock, ReadOptions()).checked()
    derived = {README: readme(recipe).encode()} if may_write_readme(feedstock) else {}
    notes = tuple(
        Note(
            "warning",
            ".ci_support",
            f"no file has {key} {node.text}, so that gets no job; {RERENDER}",
            node.location,
        )
        for key, node in stale_values(recipe)
    )
    return Rendering(feedstock.root, _differing(feedstock.root, derived), recipe.jobs, tuple(left), notes)


def from_input(
    spec: Input,
    output: Path,
    converter: Converter,
    choices: Choices,
    settings: Settings,
    completer: Completer | None = None,
    may_go_back: bool = False,
    into: Path | None = None,
) -> Rendering:
    """With `may_go_back`, an older release may replace a newer one. `into` is a feedstock to render again."""
    path = spec.path
    is_set_by_hand = may_go_back or any(name.endswith(".version") for name in choices.options.given)
    conversion, choices = converted(
        spec, output, converter, choices, completer or Completer(None, settings.channels), into
    )
    package = conversion.package
    folder = into or output / package.name
    if folder.exists() and not (folder / ORIGIN).exists() and (folder.is_file() or any(folder.iterdir())):
        message = f"{shown(folder)} exists, and was not made by `render`"
        raise ToolError(message, Location(path), "move it away, or choose another folder with -o")
    is_v1 = choices.recipe_format == "v1"
    recipe = V1_RECIPE if is_v1 else RECIPE
    base = untouched_files(folder)
    new = package_files(package, folder, choices.maintainers or settings.maintainers, settings, is_v1)
    check_same_package(folder, spec, settings.root, base, new)
    if (newer := newer_version(base, new)) and not is_set_by_hand:
        reason = (
            f"the feedstock comes from a newer version, {newer}, and stays; -o renders this one elsewhere"
        )
        kept_whole = from_feedstock(feedstock_at(folder) or Feedstock(folder / recipe))
        return replace(
            kept_whole,
            notes=(Note("warning", "version", reason, Location(path)),),
            spec=path,
            used_settings=conversion.used,
        )
    check_mergeable(folder, base, new, settings.root)
    shared: Files = base
    kept_names: dict[str, str] = {}
    if (
        spec.project
        and (project := conversion.facts.project)
        and recipe in base
        and (folder / recipe).is_file()
    ):
        shared, kept_names = keeping_unproven(recipe, base, new, (folder / recipe).read_bytes(), project)
    merged = merged_files(folder, shared, new, is_set_by_hand and newer is not None)
    changes = merged.changes
    result = from_feedstock(Feedstock(folder / recipe, changes))
    if recipe in base and changes.get(recipe) not in (None, new[recipe]):
        check_pairing(folder / recipe, result.jobs, from_feedstock(Feedstock(folder / recipe, new)).jobs)
    if (
        recipe in base
        and merged.is_three_way
        and (fault := fault_of_merge(folder / recipe, shared, new, changes))
    ):
        help = "render into another folder with -o, make its changes here, and copy its .feedstock-tool/ here"
        raise ToolError(f"your edits cannot be merged safely: {fault}", Location(folder / recipe), help)
    record = {UPSTREAM: upstream_content(conversion.facts)}
    if record[UPSTREAM] == upstream_content(
        stored_facts(folder)
    ):  # an earlier release may spell it otherwise
        del record[UPSTREAM]
    pname = converter.name_of(spec, replace(choices.options, name=""))
    record[ORIGIN] = origin_text(
        spec, folder, settings.root, choices, None if pname == package.name else pname
    ).encode()
    record |= {f"{UNTOUCHED}/{name}": new.get(name) for name in sorted({*base, *new})}

    notes = [*package.notes, *result.notes]
    notes += (Note("warning", name, reason, Location(folder / recipe)) for name, reason in kept_names.items())
    for name, choice in merged.passed_over.items():
        reason = f"{choice}, so the spec's changes to it are only in {UNTOUCHED}/"
        notes.append(Note("warning", name, reason, Location(folder / name)))
    versions = {entry.item for entry in package.contents[Slot.VERSION]}
    if result.jobs and (kept := result.jobs[0].outputs[-1].version) not in versions:
        reason = f"the feedstock keeps its own, {kept}, and its sources"
        notes.append(Note("warning", "version", reason, Location(path)))
    in_spec = {headline(item): item for item in package.open_items}
    left = {in_spec.get(item.message, item) for item in result.open_items}
    return Rendering(
        folder,
        _differing(folder, {**changes, **result.changes, **record}),
        result.jobs,
        tuple(sorted(left, key=lambda item: (item.location, item.message))),
        tuple(notes),
        path,
        conversion.used,
        package.inputs,
    )


def converted(
    spec: Input,
    output: Path,
    converter: Converter,
    given: Choices,
    completer: Completer,
    into: Path | None = None,
) -> tuple[Conversion, Choices]:
    """Converts a spec with what its feedstock has stored, and with the choices that it is to store."""
    name = converter.name_of(spec, given.options)
    if (folder := into or (feedstock_of(output, name) if name else None)) is None:
        fresh = given.over(Choices(Options()))
        conversion = completer.convert(converter, spec, fresh.options, Facts())
        folder = output / conversion.package.name
        if folder.name == name or not (folder / ORIGIN).exists():
            return conversion, _keeping(fresh, conversion.used)
    stored, earlier = stored_choices(folder), stored_facts(folder)
    check_same_origin(folder, spec)
    try:  # the settings may no longer describe a toolkit that it has stored
        for axis in AXES:
            checked_axis(axis, getattr(given.over(stored).options.matrix, axis), converter.toolkits)
    except UsageError as error:
        error.location = error.location or Location(folder / ORIGIN)
        raise
    if has_another_version(folder, spec):  # one that was given says nothing about this tree
        stored = _keeping(stored, {*stored.options.given, LAYOUT} - {"version"})
    choices = given.over(stored)
    base = untouched_files(folder)
    choices = replace(choices, options=replace(choices.options, name=name_in(base) if into else folder.name))
    conversion = completer.convert(converter, spec, choices.options, earlier)
    recipe = base.get(RECIPE) or base.get(V1_RECIPE, b"")
    release = next((q for q in conversion.package.questions if isinstance(q, Release)), None)
    only_stored = choices.options.given.keys() - given.options.given.keys()
    # A version that was given for other hashes says nothing about these.
    is_stale = release and b"sha256: " in recipe and release.sha256.encode() not in recipe
    if release and is_stale and release.setting in only_stored:
        choices = _keeping(choices, {*choices.options.given, LAYOUT} - {release.setting})
        conversion = completer.convert(converter, spec, choices.options, earlier)
    if recipe and is_version_unknown(conversion.package) and UNKNOWN_VERSION.encode() not in recipe:
        message = f"the version of this spec is unknown, so {shown(folder)} is left as it is"
        setting = release.setting if release else "version" if spec.project else "NAME.version"
        help = f"{'' if spec.project else 'render with a network, or '}give it with --set {setting}=…"
        raise ToolError(message, Location(spec.path), help)
    # While something is open, the spec may not have been evaluated as far as a stored value.
    return conversion, choices if conversion.package.open_items else _keeping(choices, conversion.used)


def _keeping(choices: Choices, names: Collection[str]) -> Choices:
    given = {name: value for name, value in choices.options.given.items() if name in names}
    layout = choices.options.layout if LAYOUT in names else None
    return replace(choices, options=replace(choices.options, given=given, layout=layout))


def _differing(folder: Path, contents: Mapping[str, bytes | None]) -> dict[str, bytes | None]:
    def current(name: str) -> bytes | None:
        return (folder / name).read_bytes() if (folder / name).is_file() else None

    return {name: content for name, content in contents.items() if not is_alike(content, current(name))}
