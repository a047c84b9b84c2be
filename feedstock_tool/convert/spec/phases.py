"""Nix's build phases, in their order, as the steps of one script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from feedstock_tool.convert.package import Item, Phase, Slot
from feedstock_tool.convert.reading import OptionKind
from feedstock_tool.convert.scripts import as_arguments
from feedstock_tool.convert.spec import hooks
from feedstock_tool.convert.spec.reader import WRITE_THE_STEP, Reader, Result, Spec
from feedstock_tool.convert.spec.shell.commands import BuilderFragment
from feedstock_tool.convert.spec.shell.paths import Paths
from feedstock_tool.diagnostics import Location
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.strings import Str


class Phases:
    def __init__(self, reader: Reader, testing: bool = False) -> None:
        self.reader = reader
        self.paths = Paths(reader, testing)
        self._running: set[str] = set()

    def hook(self, name: str) -> None:
        if name in self._running or name not in self.reader.attrs:
            return
        self._running.add(name)
        with self.reader.attempt(self.paths.script, name):
            if (value := self.reader.take(name)) is not None:
                parts = value if isinstance(value, list) else [value]
                BuilderFragment(
                    self.paths, name, Str.join(map(to_string, parts), Str.of("\n")), self.hook
                ).translate()
        self._running.remove(name)

    def phase(self, name: str, *default_steps: Item, always: Sequence[Item] = ()) -> None:
        """`pre<Name>`, the default steps and `post<Name>`; or else the spec's own `<name>Phase`."""
        title = name[0].upper() + name[1:]
        if not self.paths.testing and self.reader.flag(f"dont{title}"):
            return
        if f"{name}Phase" in self.reader.attrs:
            self.reader.add(self.paths.script, *always)
            self.hook(f"{name}Phase")
        else:
            self.hook(f"pre{title}")
            self.reader.add(self.paths.script, *always, *default_steps)
            self.hook(f"post{title}")

    def listed(self, name: str) -> None:
        """Further phases, which the spec names and defines."""
        for value, location in self.reader.entries(name, self.paths.script):
            for phase in to_string(value).text.split():
                if phase not in self.reader.attrs:
                    self.reader.leave_open(
                        self.paths.script,
                        f"{name}: `{phase}` exists only in Nix's builder",
                        WRITE_THE_STEP,
                        location,
                    )
                self.hook(phase)

    def option(self, name: str, kind: OptionKind) -> tuple[str, ...]:
        """An attribute that a build system owns."""
        reader = self.reader
        if kind is OptionKind.FLAG:
            return ("1",) if reader.flag(name) else ()
        if kind is OptionKind.TEXT:
            return (reader.text(name),)
        words = reader.words(name, self.paths.script)
        if kind is OptionKind.LITERALS:
            with reader.attempt(self.paths.script, name):
                return tuple(word.known for word, _ in words)
            return ()
        return tuple(found for word, location in words for found in self.translated(word, name, location))

    def arguments(self, name: str) -> str:
        """A list attribute as shell words, each after a space."""
        return as_arguments(self.option(name, OptionKind.ARGUMENTS))

    def evaluated_arguments(self, name: str) -> str:
        """The same, for a list whose items are shell code."""
        with self.reader.attempt(self.paths.script, name):
            items = [to_string(value) for value, _ in self.reader.entries(name, self.paths.script)]
            if items:
                command = Str.join([Str.of(":"), *items], Str.of(" "))
                return BuilderFragment(self.paths, name, command, self.hook).arguments()
        return ""

    def translated(self, word: Str, name: str, location: Location) -> list[str]:
        """The word as the inside of double quotes, or nothing where it is left open."""
        with self.reader.attempt(self.paths.script, name, location):
            return [self.paths.word(word, location)[1:-1]]
        return []


@dataclass(frozen=True)
class PhasesResult:
    result: Result
    options: Mapping[str, tuple[str, ...]]
    relaxed: frozenset[str]
    removed: frozenset[str]


def read_phases(spec: Spec, earlier: Result, option_kinds: Mapping[str, OptionKind]) -> PhasesResult:
    """Gives the build script from the patch phase on, with a `Phase` wherever Nix's own steps would run."""
    reader = Reader(spec, earlier)
    phases = Phases(reader)
    phases.phase("patch")
    reader.add(Slot.SCRIPT, Phase.ADAPT)
    phases.listed("preConfigurePhases")
    options = {name: phases.option(name, kind) for name, kind in option_kinds.items() if name in spec.attrs}
    phases.phase("configure", Phase.CONFIGURE)
    phases.listed("preBuildPhases")
    phases.phase("build", Phase.BUILD, always=[Phase.PREPARE])
    phases.listed("preInstallPhases")
    phases.phase("install", Phase.INSTALL)
    reader.add(Slot.SCRIPT, Phase.CLEAN_UP)
    relaxed, removed = hooks.after_install(reader)
    phases.listed("preFixupPhases")
    phases.phase("fixup")
    phases.listed("preDistPhases")
    phases.listed("postPhases")
    return PhasesResult(reader.result(), options, frozenset(relaxed), frozenset(removed))
