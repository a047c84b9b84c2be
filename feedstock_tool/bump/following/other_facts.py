"""What else has changed between two releases, and is edited or at least reported."""

import re
from collections.abc import Iterator

from feedstock_tool.bump.draft import Draft
from feedstock_tool.bump.following.proposal import Proposal
from feedstock_tool.bump.inspection import Inspection
from feedstock_tool.convert.inputs.wheels import lowest_glibc, lowest_macos
from feedstock_tool.project.model import Project
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.editing.text import Edit

_TOOLKIT_IN_NAME = re.compile(r"-cu(?:da)?-?(1\d)x?$")


def proposals(draft: Draft, text: RecipeText, found: Inspection) -> Iterator[Proposal]:
    yield from map(Proposal, dict.fromkeys(_of_wheels(draft)))
    if not found.declared:
        return
    old, new = found.declared
    if old.license != new.license and old.license and new.license:
        yield Proposal(f"the licence is now {new.license} (was {old.license})")
    if old.compiles != new.compiles:
        change = "has begun" if new.compiles else "has ceased"
        yield Proposal(f"upstream {change} to compile extensions; check `noarch` and the compilers")
    if found.has_new_kernels:
        yield Proposal("the source has CUDA kernels, and the old one had none")
    if (was := _toolkits(old)) != (now := _toolkits(new)) and now:
        yield Proposal(f"upstream needs packages for CUDA {now} (was {was or 'none'}); check cuda-version")
    yield from _of_entry_points(text, old, new)


def _of_wheels(draft: Draft) -> Iterator[str]:
    for move in (move for move in draft.moves if move.is_moved and not move.new.is_git):
        for system, lowest in (("glibc", lowest_glibc), ("macOS", lowest_macos)):
            was, now = lowest(move.old.name), lowest(move.new.name)
            if was and now and was != now:
                yield "the wheel needs {} {}.{} (was {}.{})".format(system, *now, *was)


def _toolkits(project: Project) -> str:
    names = (_TOOLKIT_IN_NAME.search(dependency.name) for dependency in project.requirements())
    return " and ".join(sorted({found[1] for found in names if found}))


def _of_entry_points(text: RecipeText, old: Project, new: Project) -> Iterator[Proposal]:
    """A command whose function has moved is edited. A recipe that lists none leaves them to pip."""
    was, now = (dict(map(_command, project.entry_points)) for project in (old, new))
    listed = [entry for entry in text.entries if "entry_points" in entry.path and "=" in text[entry.value]]
    for name in sorted(was.keys() | now.keys()):
        own = [entry for entry in listed if _command(text[entry.value]) == (name, was.get(name))]
        if name not in was and listed:
            yield Proposal(f"upstream has a new entry point, `{name} = {now[name]}`")
        elif name not in now and "entry_points" in new.computed:
            yield Proposal(f"upstream now computes its entry points; check that {name} is still one")
        elif name not in now and (own or name in text.code):
            yield Proposal(f"upstream no longer has the entry point {name}")
        elif own and was[name] != now[name]:
            is_plain = re.fullmatch(r"[\w.]+:[\w.]+", now[name])
            yield Proposal(
                f"upstream's entry point {name} is {now[name]} (was {was[name]})",
                f"moved the entry point {name}",
                [Edit(entry.value, f"{name} = {now[name]}") for entry in own if is_plain],
                lambda difference: all(fact.keys[-1] == "entry_points" for fact in difference.facts),
            )


def _command(entry_point: str) -> tuple[str, str]:
    name, _, function = "".join(entry_point.split()).partition("=")
    return name, function
