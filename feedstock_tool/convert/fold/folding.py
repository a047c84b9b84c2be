"""Folds the drafts of a spec's worlds into one `Package`, whose items carry conditions."""

import re
from dataclasses import replace
from difflib import SequenceMatcher

from feedstock_tool.convert.facts import PatchDownload, Question, Release
from feedstock_tool.convert.fold.conditions import simplest
from feedstock_tool.convert.fold.coverage import Coverage
from feedstock_tool.convert.fold.intervals import Outcome
from feedstock_tool.convert.fold.purity import (
    as_noarch,
    is_for_all_pythons,
    with_compilers_settled,
    with_stable_abi,
)
from feedstock_tool.convert.package import (
    Conditional,
    Item,
    Layout,
    Note,
    OpenItem,
    Package,
    Requirement,
    Slot,
    Source,
)
from feedstock_tool.convert.part import Sign
from feedstock_tool.convert.reading import Draft
from feedstock_tool.convert.worlds import Space
from feedstock_tool.cuda import pytorch
from feedstock_tool.cuda.toolkits import NO_CUDA, Toolkits
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.platforms import CUDA_PLATFORMS
from feedstock_tool.settings import Matrix

_ORDERED = (Slot.PATCHES, Slot.SCRIPT, Slot.TEST_SCRIPT, Slot.GPU_SCRIPT)

_Drafts = list[tuple[int, Draft]]  # each with its cells


def fold(
    space: Space,
    outcomes: list[Outcome],
    matrix: Matrix,
    known: Toolkits,
    layout: Layout | None,
    spec: Location,
) -> Package:
    coverage = Coverage(space, outcomes, matrix, known, layout)
    built, wanted, cpu = coverage.built(), coverage.wanted, coverage.cpu
    if not built & wanted:
        raise coverage.nothing_to_build(spec)
    drafts = [(cells & built, draft) for cells, draft in coverage.drafts if cells & built]
    drafts.sort(key=lambda entry: not entry[0] & wanted)
    drafts = with_compilers_settled(drafts)
    left_out = list(coverage.left_out(spec))
    is_abi3 = is_for_all_pythons(space, drafts, wanted)
    if is_abi3:
        oldest = space.where("python", space.values("python", built & wanted)[:1])
        coverage.cells &= oldest
        built &= oldest
        drafts = [(cells & built, with_stable_abi(draft)) for cells, draft in drafts if cells & built]
    noarch = None if coverage.has_toolkit or coverage.has_capability else as_noarch(space, drafts, wanted)
    if noarch:
        coverage.cells = built = noarch.cells
        draft = next(draft for cells, draft in drafts if cells & built)
        items = {slot: noarch.items(slot, draft.part[slot]) for slot in Slot}
        drafts = [(built, replace(draft, part=draft.part.with_items(items)))]
    toolkits = space.values("cuda", built & wanted)
    coverage.cells &= space.where("cuda", toolkits) | ~space.where("platform", CUDA_PLATFORMS)
    is_fat = layout is Layout.FAT and bool(coverage.cells_with(Sign.READS_CAPABILITIES) & built)
    name, *other_names = dict.fromkeys(draft.name for _, draft in drafts)
    pythons = _pythons(matrix, space.values("python", built & wanted), drafts)
    reason = "it gets no job, since the package's wheel or its limited API cannot serve that Python"
    threaded = (p for p in matrix.python if p.endswith("t") and p not in pythons and not noarch)
    notes = [Note("warning", f"Python {python}", reason, spec) for python in threaded]
    for python in (p for p in pythons if p.endswith("t")):
        if not all(pytorch.has_python(version, python) for version in coverage.pytorch_versions):
            reason = "pytorch has no free-threaded build up to 2.13; choose later ones alone with --pytorch"
            pythons = tuple(p for p in pythons if p != python)
            notes.append(Note("warning", f"Python {python}", f"it gets no job: {reason}", spec))
            if not pythons:
                raise ToolError(f"nothing in the matrix can be built: {reason}", spec, "add another --python")
    notes += [
        *coverage.notes,
        *left_out,
        *(
            Note("warning", other, f"a recipe has one name, so it is called {name}", spec)
            for other in other_names
        ),
        *(note for _, draft in drafts for note in draft.part.notes),
    ]
    return Package(
        name=name,
        contents={slot: _fold_slot(slot, drafts, space, coverage.built()) for slot in Slot},
        matrix=Matrix(
            cuda=toolkits if coverage.has_toolkit else (),
            capabilities=space.values("capability", built & wanted & ~cpu) if coverage.has_capability else (),
            python=pythons,
            platform=space.values("platform", built & wanted),
            pytorch=space.values("pytorch", built & wanted) if coverage.has_pytorch else (),
        ),
        skip=simplest(space, coverage.cells & ~built, built),
        skip_reasons=coverage.skip_reasons(),
        with_cuda=simplest(space, built & ~cpu, built & cpu) if coverage.has_toolkit else (),
        fat_capabilities={
            t: known[t].compiled_of(matrix.capabilities) for t in toolkits if is_fat and t != NO_CUDA
        },
        notes=tuple(sorted(dict.fromkeys(notes), key=lambda note: note.location)),
        python_min=noarch.python_min if noarch else "",
        is_abi3=is_abi3,
        questions=_questions([draft for cells, draft in drafts if cells & wanted], coverage.drafts),
        inputs=_inputs([draft for cells, draft in drafts if cells & wanted]),
    )


def _pythons(matrix: Matrix, built: tuple[str, ...], drafts: _Drafts) -> tuple[str, ...]:
    """The Pythons to build for. A free-threaded one shares the cells of its version.

    It is left out if the package uses the limited API, or a wheel for the ordinary Python.
    """
    sources = (source for _, draft in drafts for source in draft.part.each(Slot.SOURCE, Source))
    needs_the_gil = any(
        re.search(r"-(cp3\d+|abi3)-[^-]*\.whl$", str(source.url[-1])) for source in sources if source.url
    )
    needs_the_gil |= any(Sign.LIMITED_API in draft.part.signs for _, draft in drafts)
    wanted = (python for python in matrix.python if python.removesuffix("t") in built)
    return tuple(python for python in wanted if not (needs_the_gil and python.endswith("t"))) or built


def _questions(wanted: list[Draft], everywhere: _Drafts) -> tuple[Question, ...]:
    """The drafts' questions. Sources are large, so only those that the matrix builds are asked for."""
    of_matrix = (question for draft in wanted for question in draft.part.questions)
    small = (
        q for _, draft in everywhere for q in draft.part.questions if isinstance(q, PatchDownload | Release)
    )
    return tuple(dict.fromkeys([*of_matrix, *small]))


def _inputs(wanted: list[Draft]) -> dict[str, str]:
    inputs: dict[str, str] = {}
    for draft in wanted:
        in_nix = {name: nix_name for nix_name, name in draft.part.origins}
        listed = (i.name for items in draft.part.items.values() for i in items if isinstance(i, Requirement))
        inputs |= {name: in_nix.get(name, name) for name in listed if not name.startswith("__")}
    return inputs


def _fold_slot(slot: Slot, drafts: _Drafts, space: Space, built: int) -> tuple[Conditional, ...]:
    sequences: dict[tuple[Item, ...], int] = {}
    for cells, draft in drafts:
        items = draft.part[slot]
        sequences[items] = sequences.get(items, 0) | cells
    if not any(sequences):
        return ()
    merged: list[tuple[Item, int]] = []
    for items, cells in sequences.items():
        merged = _interleaved(merged, items, cells) if slot in _ORDERED else _united(merged, items, cells)
    if slot is Slot.SOURCE:  # open items first, then in the order of the cells
        merged.sort(key=lambda entry: 0 if isinstance(entry[0], OpenItem) else entry[1] & -entry[1])
    return tuple(Conditional(item, simplest(space, cells, built & ~cells)) for item, cells in merged)


def _united(merged: list[tuple[Item, int]], items: tuple[Item, ...], cells: int) -> list[tuple[Item, int]]:
    masks = dict(merged)
    return list((masks | {item: masks.get(item, 0) | cells for item in items}).items())


def _interleaved(
    merged: list[tuple[Item, int]], items: tuple[Item, ...], cells: int
) -> list[tuple[Item, int]]:
    """Merges `items` into `merged`, keeping the order of both. An item in both gets the cells of both."""
    result = []
    matcher = SequenceMatcher(None, [item for item, _ in merged], items, autojunk=False)
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        if kind == "equal":
            result += [(item, mask | cells) for item, mask in merged[start:end]]
        else:
            result += [*merged[start:end], *((item, cells) for item in items[new_start:new_end])]
    return result
