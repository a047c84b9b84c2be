"""What `render` tells the user about a feedstock."""

import textwrap
from collections.abc import Iterator, Sequence

from feedstock_tool.convert.package import Note
from feedstock_tool.diagnostics import counted, describe, shown
from feedstock_tool.render.feedstocks import Rendering


def as_text(rendering: Rendering, check: bool) -> str:
    overview = rendering.without_jobs().overview
    title = overview.title if overview else rendering.folder.name
    state = ("stale" if check else "written") if rendering.changes else "up to date"
    lines = [f"{title}: {shown(rendering.folder)} ({state})"]
    if check:
        lines += (f"  would change {name}" for name in rendering.changes)
    lines += (f"  {line}" for line in (overview.lines if overview else ()))
    if rendering.proved_in:
        apart = ", apart from its open items" if rendering.open_items else ""
        lines.append(f"  recipe.yaml equals meta.yaml in {counted(rendering.proved_in, 'variant')}{apart}")
    for kind, heading in (("dropped", "Dropped"), ("warning", "To check")):
        if notes := [note for note in rendering.notes if note.kind == kind]:
            lines += [f"  {heading}:", *_note_lines(notes, rendering)]
    if rendering.open_items:
        lines.append(f"  {counted(len(rendering.open_items), 'open item')}:")
    for item in rendering.open_items:
        lines.append(textwrap.indent(describe("open", item.message, item.location, help=item.help), "    "))
    return "\n".join(lines) + "\n"


def _note_lines(notes: Sequence[Note], rendering: Rendering) -> Iterator[str]:
    """Lists the notes, with one entry for each reason."""
    subjects: dict[str, list[str]] = {}
    for note in notes:
        in_spec = rendering.spec and note.location.path.absolute() == rendering.spec.absolute()
        place = f"line {note.location.line}" if in_spec else f"{note.location.path.name}:{note.location.line}"
        subjects.setdefault(note.reason, []).append(
            f"{note.subject} ({place})" if note.location.excerpt else note.subject
        )
    for reason, listed in subjects.items():
        text = f"{', '.join(dict.fromkeys(listed))}: {reason}"
        yield from textwrap.wrap(
            text,
            80,
            initial_indent="    - ",
            subsequent_indent="      ",
            break_on_hyphens=False,
            break_long_words=False,
        )


def as_json(rendering: Rendering) -> dict[str, object]:
    def notes(kind: str) -> list[dict[str, object]]:
        return [
            {"subject": n.subject, "reason": n.reason, **n.location.as_json()}
            for n in rendering.notes
            if n.kind == kind
        ]

    return {
        "spec": rendering.spec and shown(rendering.spec),
        "feedstock": shown(rendering.folder),
        "changed": list(rendering.changes),
        "jobs": overview.ids if (overview := rendering.without_jobs().overview) else [],
        "dropped": notes("dropped"),
        "warnings": notes("warning"),
        "open_items": [
            {"message": i.message, "help": i.help, **i.location.as_json()} for i in rendering.open_items
        ],
    }
