"""Renders the dependencies that a feedstock's source declares, and that the channels lack."""

from collections.abc import Callable
from pathlib import Path

from feedstock_tool.convert.inputs.base import Options
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.mend.case import Case
from feedstock_tool.mend.causes.supplying import declared
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.render.dependencies.resolver import Resolver
from feedstock_tool.render.dependencies.tree import Supply
from feedstock_tool.render.feedstocks import Rendering, from_feedstock
from feedstock_tool.render.origin import Choices
from feedstock_tool.render.renderer import Renderer


def lacking_dependencies(
    case: Case, draft: Feedstock, announce: Callable[[str], None]
) -> tuple[list[Rendering], list[Path]]:
    """The new feedstocks, not yet written, and the folders of all that it needs. Raises a ToolError.

    The index is asked for no name of the recipe that its source does not declare.
    """
    around, job = case.around, case.job
    if (draft.root / ".git").exists():
        raise ToolError("the feedstock is a repository of its own, so there is no place beside it for others")
    required = {found.name for output in job.outputs for found in output.required("build", "host", "run")}
    for name in sorted(required - {output.name for output in job.outputs}):
        is_lacking = around.names.project_for(name) and not around.holders.builds(name, job.platform)
        if is_lacking and not declared(case, name) and not (draft.root.parent / name).is_dir():
            raise ToolError(f"the channels lack {name}, which the source does not declare")
    renderer = Renderer([], draft.root.parent, around.settings, False, announce, {})
    stack = Resolver(renderer, Choices(Options(around.filters))).resolve([], [from_feedstock(draft)])
    needs = [need for listed in stack.needs.values() for need in listed]
    for need in (need for need in needs if need.supply is Supply.NOWHERE):
        raise ToolError(f"nothing supplies {need.name} {need.versions}".removesuffix(" *"))
    new = []
    for rendering in renderer.render_each(stack.tasks):
        if isinstance(rendering, ToolError):
            raise rendering
        new.append(rendering)
    return new, [need.folder for need in needs if need.folder]
