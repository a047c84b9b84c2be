"""Renders a feedstock alone: applies the settings' matrix, and writes the derived files."""

from dataclasses import replace

from feedstock_tool.convert.inputs.base import Options
from feedstock_tool.convert.inputs.release import OnIndex
from feedstock_tool.convert.inputs.spec import SpecFile
from feedstock_tool.convert.package import Note
from feedstock_tool.cuda.pytorch import PYTORCH
from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.engine import Linter
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.variant_files import VARIANT_FILE
from feedstock_tool.render.feedstocks import Rendering, from_feedstock
from feedstock_tool.render.merge import Files, recipe_in
from feedstock_tool.render.origin import (
    CONDA_FORGE,
    ORIGIN,
    UNTOUCHED,
    Choices,
    recorded_spec,
    stored_choices,
    untouched_files,
)
from feedstock_tool.render.renderer import Renderer, Task
from feedstock_tool.render.upstream_file import stored_facts
from feedstock_tool.render.widening import widened
from feedstock_tool.settings import AXES, Matrix, Settings
from feedstock_tool.versions import is_older


def refreshed(feedstock: Feedstock, settings: Settings) -> Rendering:
    """Converts a feedstock again, offline, only if that changes its matrix. Its stored options hold."""
    as_it_is = from_feedstock(feedstock)
    if stored_choices(feedstock.root).audience == CONDA_FORGE:  # whose pinning gives the matrix
        return as_it_is
    lacking = _lacking(as_it_is, settings.matrix)
    stored = stored_choices(feedstock.root).options.matrix
    notes = [
        Note("warning", axis, f"it keeps its own --{axis} {','.join(own)}", Location(feedstock.root / ORIGIN))
        for axis in lacking
        if (own := getattr(stored, axis))
    ]
    wanted = Matrix.of({axis: values for axis, values in lacking.items() if not getattr(stored, axis)})
    result = as_it_is if wanted == Matrix() else _with_matrix(feedstock, wanted, settings) or as_it_is
    return replace(result, notes=(*result.notes, *notes))


def _lacking(rendering: Rendering, matrix: Matrix) -> dict[str, tuple[str, ...]]:
    """The axes of the settings that a feedstock has, and on which the settings have a value more."""
    jobs = rendering.jobs
    has: dict[str, set[str | None]] = {
        "python": {job.python for job in jobs if not all(output.noarch for output in job.outputs)},
        "cuda": {job.toolkit or "None" for job in jobs} if any(job.toolkit for job in jobs) else set(),
        "capabilities": {job.capability for job in jobs},
        "pytorch": {job.pytorch or "" for job in jobs if any(o.named(PYTORCH, "host") for o in job.outputs)},
    }
    # A noarch package serves every Python from its oldest one on.
    if floor := _python_min(untouched_files(rendering.folder)):
        has["python"] = {floor, *(python for python in matrix.python if not is_older(python, floor))}
    listed = {axis: getattr(matrix, axis) for axis in AXES if has.get(axis, set()) - {None}}
    for platform, own in matrix.capabilities_by_platform:
        if built := {job.capability for job in jobs if job.platform == platform}:
            has["capabilities"] -= set(own) - built
    return {axis: values for axis, values in listed.items() if set(values) - has[axis]}


def _with_matrix(feedstock: Feedstock, wanted: Matrix, settings: Settings) -> Rendering | None:
    spec, release = recorded_spec(feedstock.root), stored_facts(feedstock.root).release
    unchanged = SpecFile(spec.file) if spec and spec.file.is_file() and not spec.has_changed else None
    source = OnIndex(release) if release else unchanged
    if source is None:
        return widened(feedstock, wanted, Linter.configured(settings))
    renderer = Renderer((), feedstock.root.parent, settings, True, lambda _: None, {})
    task = Task(source, Choices(Options()))
    result = renderer.render(task, renderer.converter([task]))
    base = untouched_files(feedstock.root)
    rendered = {name: result.changes.get(f"{UNTOUCHED}/{name}") or old for name, old in base.items()}
    has_new_floor = _python_min(rendered) != _python_min(base)
    has_new_matrix = has_new_floor or f"{UNTOUCHED}/recipe/{VARIANT_FILE}" in result.changes
    if settings.matrix.capabilities_by_platform:  # which stand in the recipe's `skip`
        has_new_matrix |= bool(
            {job.id for job in result.jobs} - {job.id for job in from_feedstock(feedstock).jobs}
        )
    return result if has_new_matrix and result.folder.resolve() == feedstock.root.resolve() else None


def _python_min(files: Files) -> str:
    """The oldest Python of a noarch package, as the converter wrote it. Empty for any other package."""
    text = recipe_in(files)
    return text[span] if (span := text.literal("python_min")) else ""
