"""Answers the converter's open question whether a project's build uses CUDA, by rehearsing it with CUDA."""

import re
from collections.abc import Callable, Sequence

from feedstock_tool.bump.outcome import Change, content_of
from feedstock_tool.convert.inputs.base import Options
from feedstock_tool.convert.inputs.release import OnIndex
from feedstock_tool.convert.target import CUDA_SUPPORT
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import read_table
from feedstock_tool.mend.case import Cause, Surroundings
from feedstock_tool.mend.remedy import Mend, Remedy
from feedstock_tool.names import builtin_names
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.markers import open_items
from feedstock_tool.render.origin import Choices, project_of
from feedstock_tool.render.renderer import Renderer, Task
from feedstock_tool.render.upstream_file import stored_facts
from feedstock_tool.runner.results import Result
from feedstock_tool.runner.watch.record import read_calls

_QUESTION = re.compile("whether its build compiles them is unknown|whether the build needs that is unknown")
_LINKED = re.compile(r"-l([\w-]+?)(?:_static)?|(?:.*/)?lib([\w-]+?)(?:_static)?\.(?:a|so[\d.]*)")


def rendered_with_cuda(
    feedstock: Feedstock, around: Surroundings, announce: Callable[[str], None]
) -> Mend | None:
    """A project's feedstock as `render --set cudaSupport=true` gives it, if it has that question.

    Raises a ToolError where that would leave something else to a person.
    """
    root = feedstock.root
    asked = [message for _, message in open_items(RecipeFolder(feedstock)) if _QUESTION.search(message)]
    if not asked or not project_of(root) or not (release := stored_facts(root).release):
        return None
    renderer = Renderer([], root.parent, around.settings, False, announce, {})
    task = Task(OnIndex(release), Choices(Options(given={CUDA_SUPPORT: "true"})), folder=root)
    rendering = renderer.render(task, renderer.converter([task]))
    for item in rendering.open_items:
        raise ToolError(item.message)
    remedy = Remedy(Cause("open item", "CUDA", asked[0]), f"render with --set {CUDA_SUPPORT}=true", "", ())
    changes = [Change(root / name, content_of(root / name), new) for name, new in rendering.changes.items()]
    return Mend(remedy, feedstock.with_pending(rendering.changes), changes)


def use_of_cuda(results: Sequence[Result]) -> str:
    """What shows that a build uses CUDA: a file with device code, or a link in a job without a capability."""
    for result in results:
        for call in (
            call for call in (read_calls(result.calls) if result.calls else ()) if not call.is_probe
        ):
            if call.targets and call.sources:
                return f"with a toolkit, the build compiles {call.source}"
            if not result.job.capability and (flag := next(filter(_links_cuda, call.flags), None)):
                return f"with a toolkit, the build links {flag}"
    return ""


def _links_cuda(flag: str) -> bool:
    linked = _LINKED.fullmatch(flag)
    name = (linked[1] or linked[2]).lower() if linked else ""
    return read_table("sources")["libraries"].get(name) in builtin_names().cuda
