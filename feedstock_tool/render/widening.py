"""Adds newer Pythons, toolkits and pytorch versions to the variant file of a feedstock without a spec."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from feedstock_tool.convert.package import Note
from feedstock_tool.cuda.pytorch import PYTORCH
from feedstock_tool.cuda.toolkits import NO_CUDA, TOOLKIT_KEY, Toolkits
from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.engine import Linter
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.recipe_text import MetaYamlText
from feedstock_tool.recipe.editing.text import Edit
from feedstock_tool.recipe.model import Job, Recipe
from feedstock_tool.recipe.reader import ReadOptions, read_recipe
from feedstock_tool.recipe.variant_files import VARIANT_FILE, python_variants
from feedstock_tool.render.feedstocks import Rendering, from_feedstock
from feedstock_tool.render.origin import UNTOUCHED, untouched_files
from feedstock_tool.settings import Matrix, known_values

KEYS = {"python": "python", "cuda": TOOLKIT_KEY, "pytorch": PYTORCH}  # the variant key of each axis
_LISTED = ReadOptions(skips_ci_support=True)


def value_in(job: Job, axis: str) -> str | None:
    return {"python": job.python, "cuda": job.toolkit, "pytorch": job.pytorch}[axis]


def widened(feedstock: Feedstock, matrix: Matrix, linter: Linter) -> Rendering:
    """A value is left out, with a warning, if its jobs would lack a source or have a lint error."""
    notes = []
    recipe, added = read_recipe(feedstock, _LISTED), []
    for axis in KEYS:
        for value in getattr(matrix, axis):
            if not (wider := _with_value(recipe, axis, value, linter.toolkits)):
                continue
            after = read_recipe(wider, _LISTED)
            if obstacle := _obstacle(recipe, after, linter):
                reason = f"the settings list it, but {obstacle}"
                notes.append(Note("warning", f"{axis} {value}", reason, Location(feedstock.recipe)))
            elif len(after.jobs) > len(recipe.jobs):
                recipe = after
                added.append((axis, value))
    result = from_feedstock(recipe.feedstock)
    changes = {**recipe.feedstock.pending, **result.changes, **_base_with(feedstock, added, linter.toolkits)}
    return replace(result, changes=changes, notes=(*result.notes, *notes))


def _base_with(
    feedstock: Feedstock, added: Sequence[tuple[str, str]], toolkits: Toolkits
) -> dict[str, bytes | None]:
    """The converter's untouched variant file gets the values too, or the next merge would add them again."""
    name, base = f"recipe/{VARIANT_FILE}", untouched_files(feedstock.root)
    if not added or name not in base:
        return {}
    feedstock = feedstock.with_pending({name: base[name]})
    for axis, value in added:
        feedstock = _with_value(read_recipe(feedstock, _LISTED), axis, value, toolkits) or feedstock
    return {f"{UNTOUCHED}/{name}": feedstock.pending[name]}


def _with_value(recipe: Recipe, axis: str, value: str, toolkits: Toolkits) -> Feedstock | None:
    """The feedstock with one more value, if it lists the axis and the value is newer than all that it has."""
    order, key = [known for known in known_values(axis, toolkits) if known != NO_CUDA], KEYS[axis]
    jobs = [job for job in recipe.jobs if value_in(job, axis) in order and job.where_set(key)]
    newest = max(jobs, key=lambda job: order.index(value_in(job, axis) or ""), default=None)
    if (
        not newest
        or not recipe.variant_file
        or value not in order[order.index(value_in(newest, axis) or "") + 1 :]
    ):
        return None
    path = recipe.variant_file.path
    text = MetaYamlText.of(recipe.feedstock.content(path))
    edits = _new_row(text, newest, key, _values_for(axis, value, newest.values, toolkits))
    return recipe.feedstock.with_pending({recipe.feedstock.name_of(path): text.edited(edits).content})


def _values_for(axis: str, value: str, newest: Mapping[str, str], toolkits: Toolkits) -> dict[str, str]:
    """What the new row has in place of the values of the newest one."""
    if axis == "python":
        spelled = python_variants([value]).values["python"][0] if "*" in newest["python"] else value
        return {"python": spelled, "is_python_min": "false"}
    if axis == "pytorch":
        return {PYTORCH: value}
    toolkit = toolkits[value]
    compilers = (f"{language}_compiler_version" for language in ("c", "cxx", "fortran"))
    too_new = (
        key for key in compilers if newest.get(key, "").isdecimal() and int(newest[key]) > toolkit.highest_gcc
    )
    return {TOOLKIT_KEY: value, "c_stdlib_version": toolkit.glibc} | dict.fromkeys(
        too_new, str(toolkit.highest_gcc)
    )


def _new_row(text: MetaYamlText, newest: Job, key: str, values: Mapping[str, str]) -> Iterator[Edit]:
    """Copies the lines of the newest value, and of the values that are zipped with it."""
    variants = newest.variants
    row = variants.values[key].index(newest.values[key])
    for name in next((group for group in variants.zipped if key in group), (key,)):
        nodes = [item for node in variants.nodes.get(name, ())[:1] for item in node.items][row : row + 1]
        for entry in filter(None, (text.item_on(node.location.line) for node in nodes)):
            line = text.line(entry.line)
            copy = text.raw[line.start : entry.value.start] + values.get(name, text[entry.value])
            yield text.inserting(entry.line, [copy + text.raw[entry.value.end : line.end]])


def _obstacle(before: Recipe, after: Recipe, linter: Linter) -> str:
    if after.problems:
        return after.problems[0].message

    def downloads(job: Job) -> int:
        return sum(bool((source["url"] and source["sha256"]) or source["git_url"]) for source in job.sources)

    if min(map(downloads, after.jobs)) < min(map(downloads, before.jobs)):
        return "the recipe has no source for it"
    error = linter.new_error([before.feedstock], [after.feedstock])
    return f"then {error.message} [{error.rule}]" if error else ""
