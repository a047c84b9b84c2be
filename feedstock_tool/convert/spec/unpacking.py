"""The steps that lead from the top of the source to the folder in which Nix patches and builds."""

import re
from contextlib import suppress

from feedstock_tool.convert.package import Move, Slot, Step
from feedstock_tool.convert.spec.phases import Phases
from feedstock_tool.convert.spec.reader import Reader, Result, Spec
from feedstock_tool.convert.spec.shell.commands import BuilderFragment
from feedstock_tool.convert.spec.shell.paths import Paths
from feedstock_tool.convert.spec.sources import steps_after_fetching
from feedstock_tool.convert.spec.standins.values import Fetched
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.source import Unknowable
from feedstock_tool.shell.parser import Script
from feedstock_tool.shell.quoting import escaped

_MOVED_ROOT = re.compile(r"(?:export )?sourceRoot(?:=\$\{?sourceRoot\}?|\+=)/([\w./+-]+)")


def read_unpacking(spec: Spec, inputs: Result) -> Result:
    reader = Reader(spec, inputs)
    with suppress(Unknowable):  # which the source reports
        if isinstance(spec.source, Fetched) and (steps := steps_after_fetching(spec.source)):
            BuilderFragment(Paths(reader), "postFetch", steps, lambda _: None).translate()
    # The first part of `sourceRoot` is the name of the unpacked tree, which conda leaves out.
    if folder := reader.text("sourceRoot").removeprefix("./").partition("/")[2].strip("/"):
        _enter(reader, folder)
    with reader.attempt(Slot.SCRIPT, "postUnpack"):
        _after_unpacking(reader, Phases(reader))
    return reader.result()


def _enter(reader: Reader, folder: str) -> None:
    reader.add(Slot.SCRIPT, Step(f'cd "{escaped(folder)}"', "sourceRoot", move=Move("cd", folder)))


def _after_unpacking(reader: Reader, phases: Phases) -> None:
    """Nix runs it above the source, where conda has no folder. So each step must go by `$sourceRoot`."""
    if (value := reader.take("postUnpack")) is None:
        return
    string = to_string(value)
    script = Script(string.text)
    statements = list(script.statements())
    moved = None
    if statements and [a.name for a in statements[-1].assignments] == ["sourceRoot"]:
        moved = _MOVED_ROOT.fullmatch(re.sub(r"[\"']", "", script[statements[-1]]))
    if moved:
        string = string.slice(0, statements.pop().start)
    if not all(any(variable.name == "sourceRoot" for variable in s.variables) for s in statements):
        raise Unknowable(
            "Nix runs it one folder above the source, where conda has none", help="write the step here"
        )
    BuilderFragment(phases.paths, "postUnpack", string, phases.hook).translate()
    if moved:
        _enter(reader, moved[1])
