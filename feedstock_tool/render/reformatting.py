"""`render FEEDSTOCK --recipe-format v1`: the changes that give a meta.yaml feedstock a recipe.yaml."""

from dataclasses import replace

from feedstock_tool.convert.package import Note
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.markers import conflicts
from feedstock_tool.recipe.reader import load_pinning
from feedstock_tool.recipe.stale_files import RERENDER
from feedstock_tool.recipe.variant_files import VariantFile
from feedstock_tool.render.feedstocks import Rendering, from_feedstock
from feedstock_tool.render.origin import ORIGIN, UNTOUCHED, origin_in_v1, untouched_files
from feedstock_tool.render.translation.translating import translated
from feedstock_tool.settings import Settings


def as_v1(feedstock: Feedstock, settings: Settings) -> Rendering:
    if clash := next(conflicts(RecipeFolder(feedstock)), None):
        raise ToolError("an earlier clash is not settled", clash, "keep the right lines, then render again")
    pinning = load_pinning(settings.pinning)
    translation = translated(feedstock, pinning)
    result = from_feedstock(translation.feedstock)
    notes = [*translation.notes, *result.notes]
    if (generated := feedstock.root / ".ci_support").is_dir():
        notes.append(
            Note("warning", generated.name, f"it is still for conda-build; {RERENDER}", Location(generated))
        )
    changes = {**translation.feedstock.pending, **result.changes, **_record(feedstock, pinning)}
    return replace(result, changes=changes, notes=tuple(notes), proved_in=translation.variants).without_jobs()


def _record(feedstock: Feedstock, pinning: VariantFile | None) -> dict[str, bytes | None]:
    """The converter's own output is translated too, so that a later `render` still tells edits from it."""
    if not (feedstock.root / ORIGIN).exists():
        return {}
    changes: dict[str, bytes | None] = {ORIGIN: origin_in_v1(feedstock.root).encode()}
    if feedstock.name_of(feedstock.recipe) in untouched_files(feedstock.root):
        base = Feedstock(feedstock.root / UNTOUCHED / feedstock.name_of(feedstock.recipe))
        changes |= {f"{UNTOUCHED}/{n}": new for n, new in translated(base, pinning).feedstock.pending.items()}
    return changes
