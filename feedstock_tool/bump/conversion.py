"""Bumps a feedstock that `render` made from a project: it converts the new release, and merges."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from feedstock_tool.bump.draft import Draft, stale_pin
from feedstock_tool.bump.outcome import Followed
from feedstock_tool.bump.rewrite import with_recipe
from feedstock_tool.bump.subject import Subject
from feedstock_tool.convert.inputs.base import Input, Options
from feedstock_tool.convert.inputs.opening import open_repository
from feedstock_tool.convert.inputs.release import WHEEL
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe.discovery import FORGE_CONFIG, Feedstock
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.markers import conflicts
from feedstock_tool.recipe.meaning import FILE, SKIPPED, VARIANTS
from feedstock_tool.recipe.proof import Difference, differences
from feedstock_tool.render.feedstocks import Rendering
from feedstock_tool.render.origin import Choices, project_of
from feedstock_tool.render.renderer import Renderer, Task
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.releases import PREFIX, Request
from feedstock_tool.versions import is_same, package_name

_EVIDENCE = "that is how the new release converts"


@dataclass(frozen=True)
class Converted:
    feedstock: Feedstock  # with its changes pending
    followed: list[Followed]
    notes: list[str]


@dataclass(frozen=True)
class Conversions:
    settings: Settings
    announce: Callable[[str], None]

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer([], self.settings.root, self.settings, False, self.announce, {})

    def converted(self, draft: Draft, partners: Collection[str]) -> Converted:
        """Raises if the merge needs a person."""
        subject = draft.subject
        rendering = self._rendering(draft)
        feedstock = subject.feedstock.with_pending(rendering.changes)
        if any(conflicts(RecipeFolder(feedstock))):
            raise ToolError("an edit of yours clashes with it")
        outputs = [output for job in rendering.jobs for output in job.outputs]
        if not any(is_same(output.version, draft.release.version) for output in outputs):
            raise ToolError("it gives another version")
        if pin := stale_pin(outputs, partners, subject):
            raise ToolError(f"`{pin.text}` would stay")
        at_version = with_recipe(subject.feedstock, draft.text)
        edits = [d for d in differences(at_version, feedstock, subject.sweep.options) if _is_followed(d)]
        names = {package_name(fact.text) for difference in edits for fact in difference.facts}
        notes = [f"{item.message}; {item.help}" for item in rendering.open_items]
        notes += (
            f"{note.subject}: {note.reason}"
            for note in rendering.notes
            if note.kind == "warning"
            and (note.subject in names or note.location.path.is_relative_to(feedstock.root))
        )
        return Converted(
            feedstock, [Followed(text, _EVIDENCE) for text in dict.fromkeys(_said(edits))], notes
        )

    def _rendering(self, draft: Draft) -> Rendering:
        root, renderer = draft.subject.feedstock.root, self._renderer
        renderer.output = root.parent if root.name else root / ".."
        given, main = self._input(draft), draft.subject.main
        # A feedstock that repacks wheels goes on doing so when an sdist appears beside them.
        is_switched = main and main.name.endswith(".whl") and not given.is_repacked
        task = Task(given, Choices(Options(given={WHEEL: "true"} if is_switched else {})), folder=root)
        return renderer.render(task, renderer.converter([task]))

    def _input(self, draft: Draft) -> Input:
        argument = argument_for(draft)
        if argument.startswith(PREFIX):
            return self._renderer.task_for(Request.parse(argument), Choices(Options())).input
        return open_repository(argument, self.settings.mirrors, is_offline=False)


def is_convertible(subject: Subject) -> bool:
    """Whether the feedstock came from the index or from a repository, and still takes its source there."""
    project, main = project_of(subject.feedstock.root), subject.main
    return main is not None and (main.checkout is not None or main.project == project)


def argument_for(draft: Draft) -> str:
    """What `render` is given for a draft's release."""
    main = draft.subject.main
    assert main
    if not main.checkout:
        return f"{PREFIX}{main.project}=={draft.release.version}"
    folder = main.checkout.folder and f"#subdirectory={main.checkout.folder}"
    return f"git+{main.address[0]}@{draft.release.commit}{folder}"


def _is_followed(difference: Difference) -> bool:
    """Whether a difference goes beyond what each bump changes."""
    keys = difference.facts[0].keys
    if keys[0] == FILE:
        return keys[1].startswith(("recipe/", FORGE_CONFIG))
    return keys[0] not in ("source", "package") and keys[-2:] not in (
        ("build", "number"),
        ("build", "string"),
    )


def _said(edits: list[Difference]) -> Iterator[str]:
    gone, come = (
        {(fact.keys, package_name(fact.text)): fact.text for fact in filter(None, side)}
        for side in ([old for old, _ in edits], [new for _, new in edits])
    )
    for fact, is_new in ((fact, is_new) for edit in edits for is_new, fact in enumerate(edit) if fact):
        key, where = (fact.keys, package_name(fact.text)), fact.section.removeprefix("requirements/")
        if fact.keys[-1] in (SKIPPED, "skip"):
            yield "changed which variants are skipped"
        elif fact.keys[0] in (FILE, VARIANTS):
            yield f"changed the variant key {where}" if fact.keys[0] == VARIANTS else f"changed {where}"
        elif key in gone and key in come:
            if gone[key] != come[key]:
                yield f"moved `{gone[key]}` to `{come[key]}`"
        else:
            yield f"added `{fact.text}` to {where}" if is_new else f"dropped `{fact.text}` from {where}"
