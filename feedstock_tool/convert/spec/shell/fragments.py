"""Translates one of a spec's shell fragments, statement by statement."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NoReturn

from feedstock_tool.convert.package import Computed, Edit, Move, Slot, Step
from feedstock_tool.convert.part import Sign
from feedstock_tool.convert.scripts import assigned_in
from feedstock_tool.convert.spec.builder_table import is_nix_variable
from feedstock_tool.convert.spec.reader import WRITE_THE_STEP
from feedstock_tool.convert.spec.shell.paths import SEARCH_PATHS, Paths, PathUse, in_own_prefix, is_input_file
from feedstock_tool.convert.spec.standins.values import SpecialPath
from feedstock_tool.convert.spec.texts import Interpolation, has_capability, location_in, meanings
from feedstock_tool.diagnostics import Location
from feedstock_tool.nix.lib.packages import OwnOutput
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.source import Unknowable
from feedstock_tool.nix.strings import Piece, Placeholder, Str, UnknownText
from feedstock_tool.shell.grammar import Span
from feedstock_tool.shell.parser import Command, Quoting, Statement, Variable, parsed
from feedstock_tool.shell.quoting import embedded

_RENAMED_VARIABLES = {
    "NIX_BUILD_CORES": "CPU_COUNT",
    "NIX_BUILD_TOP": "SRC_DIR",
    "out": "PREFIX",
    "pname": "PKG_NAME",
    "src": "SRC_DIR",
    "version": "PKG_VERSION",
}
_INSTALLED_OUTPUTS = ("bin", "dev", "lib", "out")
_ALWAYS_SET = SEARCH_PATHS | {"HOME"}
_INERT = ("[", "echo", "find", "ls", "read", "test")
_SWEEPING = ("cd", "chmod", "cp", "find", "ln", "mv", "pushd", "rm", "rmdir", "sed", "substituteInPlace")
# What follows `$out` in a path that names a shared folder, or a pattern directly in one.
_SHARED_FOLDER = re.compile(
    r"(/(lib/python/site-packages|bin|lib|include|share|etc))?(/?(\s|[;&|)]|$)|/[*?\[])"
)


class Fragment(ABC):
    """The statements of one shell attribute. What single commands become is left to a subclass.

    `run_hook` is called for each `runHook NAME`, to put that hook's steps in its place.
    """

    def __init__(self, paths: Paths, name: str, string: Str, run_hook: Callable[[str], None]) -> None:
        self.paths = paths
        self.reader = paths.reader
        self.name = name
        self.string = string
        self.run_hook = run_hook
        self.script, self.statements = parsed(string.text)
        self.meanings = meanings(string, self.reader.spec.version)
        self.statement = Statement(0, 0, (), True, (), (), (), frozenset())
        self._dropped: list[Command] = []
        self._lint_codes: set[str] = set()
        self.edits: list[Edit] = []  # of the current statement, as is `move`
        self.move: Move | None = None
        self.outputs = [to_string(name).text for name, _ in self.reader.entries("outputs", Slot.UNPLACED)]

    @abstractmethod
    def translate_command(self, command: Command) -> str | None:
        """The code that takes a command's place, or None to drop the command."""

    @abstractmethod
    def mentions_nix(self, code: str) -> bool:
        """Whether code that could not be parsed may need translating."""

    def translate(self) -> None:
        steps = self.reader.items.setdefault(self.paths.script, [])
        first = len(steps)
        folders = []
        for statement in self.statements:
            self.statement, self.edits, self.move = statement, [], None
            own = [command for command in self.statement.commands if command.whole.holds(self.statement)]
            if own and own[0].name == "runHook" and len(own[0].words) == 2:
                self.run_hook(own[0].words[1].literal or "")
                continue
            with self.reader.attempt(self.paths.script, self.name, self.location(self.statement)):
                if step := self._step():
                    if has_capability(self.part(self.statement)):
                        self.reader.signs |= Sign.CARRIES_CAPABILITY
                    self.reader.add(self.paths.script, step)
                    if own and own[0].name == "mkdir" and self.names_own_output(self.statement):
                        folders.append(self.statement)
        if self._dropped and folders and len(steps) - first == len(folders):
            del steps[first:]
            for statement in folders:
                self.reader.note(
                    "dropped", "mkdir", "only dropped steps use the folder", self.location(statement)
                )

    def arguments(self) -> str:
        """What follows the command's name, where the fragment is one command."""
        self.statement, *more = self.statements
        if more or not self.statement.understood:
            raise Unknowable("these arguments could not be parsed", help="write them here")
        command = self.statement.commands[0]
        return self.render(Span(command.words[0].end, self.statement.end), PathUse.BUILD, inside=command)

    def _step(self) -> Step | None:
        """The current statement, unless all of it is dropped."""
        statement = self.statement
        unknown = [m for m in self.meanings_in(statement) if isinstance(m.value, UnknownText)]
        if unknown and not self._is_one_edit(statement):
            self.refuse(unknown)
        if not statement.understood and (
            self.meanings_in(statement) or self.mentions_nix(self.script[statement])
        ):
            raise Unknowable("this shell code could not be parsed, and it relies on Nix", help=WRITE_THE_STEP)
        for name in {variable.name for variable in statement.variables}.intersection(self.outputs):
            if name not in _INSTALLED_OUTPUTS:
                reason = "it fills a further output, which a conda package does not have"
                self.reader.note("dropped", f"a step of {self.name}", reason, self.location(statement))
                return None
        self._lint_codes = set(statement.lint_codes)
        code = self._split_export() or self.render(statement)
        alive = [c for c in statement.commands if not any(gone.whole.holds(c) for gone in self._dropped)]
        kept_assignments = [
            a for a in statement.assignments if not any(c.whole.holds(a) for c in self._dropped)
        ]
        if len(alive) < len(statement.commands) and not kept_assignments and all(map(self._is_inert, alive)):
            return None
        self._check_own_files_only()
        if not statement.understood:
            reason = "this shell code could not be parsed, and is kept as it is"
            self.reader.note("warning", self.name, reason, self.location(statement))
        for assignment in kept_assignments:
            if is_nix_variable(assignment.name):
                raise Unknowable(
                    f"it sets `{assignment.name}`, which only Nix's builder reads", help=WRITE_THE_STEP
                )
        if "SC2016" in self._lint_codes and "'" not in code:
            self._lint_codes.remove("SC2016")
        directive = [f"# shellcheck disable={','.join(sorted(self._lint_codes))}"] if self._lint_codes else []
        return Step(
            "\n".join([*statement.comments, *directive, code]),
            self.name,
            tuple(tuple(self.script[word] for word in command.words) for command in alive),
            {assignment.name: self._value(assignment.value) for assignment in kept_assignments},
            tuple(self.edits),
            self.move,
        )

    def _is_one_edit(self, statement: Statement) -> bool:
        """Whether the statement is a `substituteInPlace`, whose edits are left open one by one."""
        return [command.name for command in statement.commands] == ["substituteInPlace"]

    def refuse(self, unknown: Sequence[Interpolation]) -> NoReturn:
        """Reports every unknown value of a command at once."""
        *others, last = (m.value.refusal() for m in unknown if isinstance(m.value, Placeholder))
        for error in others:
            with self.reader.attempt(self.paths.script, self.name, self.location(self.statement)):
                raise error
        raise last

    def _value(self, span: Span) -> str:
        """An assignment's value.

        One that holds a path or follows the variant is only known to be computed.
        """
        return "${computed}" if self.meanings_in(span) else self.script[span]

    def _is_inert(self, command: Command) -> bool:
        """Whether it only serves other commands, as the `find` of a loop does."""
        acts = any((word.literal or "").startswith(("-exec", "-delete")) for word in command.words)
        return command.name in _INERT and not acts and ">" not in self.script[command.whole]

    def _check_own_files_only(self) -> None:
        """`$out` holds one package, but `$PREFIX` holds its dependencies too."""
        statement = self.statement
        ends = [variable.end for variable in statement.variables if variable.name in {"out", *self.outputs}]
        ends += (m.end for m in self.meanings_in(statement) if isinstance(m.value, OwnOutput))
        for end in ends:
            place = Span(end - 1, end)
            commands = [command for command in statement.commands if command.holds(place)]
            if commands:
                inner = min(commands, key=lambda command: command.end - command.start)
                is_target = inner.name in ("cp", "mv", "ln", "install") and inner.words[-1].holds(place)
                if (
                    self.paths.testing
                    and inner.name in ("cd", "pushd")
                    and self.script[inner.words[-1]].strip('"${}') == "out"
                ):
                    self.paths.enters_prefix = True
                    continue
                reaches_in = inner.name in _SWEEPING and not is_target and inner not in self._dropped
            else:
                reaches_in = self.script.text.startswith("for ", statement.start)
            if reaches_in and _SHARED_FOLDER.match(re.sub("['\"]", "", self.script.text[end:])):
                message = "it acts on a folder that, in conda, holds other packages' files too"
                raise Unknowable(message, help="name this package's own files")

    def _split_export(self) -> str:
        """`export X=$(…)` hides the command's failure, so it becomes two statements."""
        statement = self.statement
        if len(statement.assignments) != 1 or not (assignment := statement.assignments[0]).runs_command:
            return ""
        if (
            self.script.text[statement.start : assignment.start].split() != ["export"]
            or assignment.end != statement.end
        ):
            return ""
        return f"{self.render(assignment)}\nexport {assignment.name}"

    def render(self, span: Span, use: PathUse | None = None, *, inside: Command | None = None) -> str:
        """A span's code with nothing of Nix left. `use` says who reads the paths in it, if that is known."""
        statement = self.statement
        nested = [c for c in statement.commands if c is not inside and span.holds(c)]
        found: list[Span] = [*nested, *self.meanings_in(span), *filter(span.holds, statement.variables)]
        output = []
        offset = span.start
        for part in sorted(found, key=lambda part: (part.whole if isinstance(part, Command) else part).start):
            if part.start < offset:
                continue
            if isinstance(part, Command):
                replaced, code = self._command(part, span)
            elif isinstance(part, Variable):
                replaced, code = self._variable(part)
            else:
                assert isinstance(part, Interpolation)
                replaced, code = self._meaning(part, use)
            output += [self.script.text[offset : replaced.start], code]
            offset = replaced.end
        return "".join([*output, self.script.text[offset : span.end]])

    def _command(self, command: Command, within: Span) -> tuple[Span, str]:
        code = self.translate_command(command)
        if code is None:
            self._dropped.append(command)
            return (command.whole if within.holds(command.whole) else command), ":"
        before = Span(max(within.start, command.whole.start), command.start)
        return Span(before.start, command.end), self.render(before) + code

    def _variable(self, variable: Variable) -> tuple[Span, str]:
        name = variable.name
        is_own = any(a.name == name for statement in self.statements for a in statement.assignments)
        name = "out" if name in _INSTALLED_OUTPUTS and name in self.outputs and not is_own else name
        if name in _RENAMED_VARIABLES and not is_own:
            if not variable.is_whole:
                return variable, _RENAMED_VARIABLES[name]
            expansion, taken = f"${{{_RENAMED_VARIABLES[name]}}}", 0
            if name == "out":
                expansion, taken = in_own_prefix(self.script.text[variable.end :])
            code = embedded(expansion, self.script.quoting_at(variable.start))
            return Span(variable.start, variable.end + taken), code
        if name == "sourceRoot" and self.name == "postUnpack" and variable.is_whole and not is_own:
            return variable, "."
        if name in ("TMPDIR", "TMP", "TEMP", "TEMPDIR") and variable.is_whole and not is_own:
            return variable, embedded("${TMPDIR:-/tmp}", self.script.quoting_at(variable.start))
        if is_nix_variable(name) and not is_own:
            raise Unknowable(f"it reads `{name}`, which only Nix's builder sets", help=WRITE_THE_STEP)
        if self.paths.testing and not is_own and self._is_set_only_by_the_build(name):
            raise Unknowable(
                f"it reads `{name}`, which the build set, and tests run apart from it", help="set it here too"
            )
        self.reader.variables_read.add((name, self.paths.script))
        if variable.is_whole and self.script.is_split(variable.start):
            self._lint_codes.add("SC2086")
        return variable, self.script[variable]

    def _is_set_only_by_the_build(self, name: str) -> bool:
        build, test = (assigned_in(self.reader.so_far(slot)) for slot in (Slot.SCRIPT, Slot.TEST_SCRIPT))
        return name in build and name not in test and name not in _ALWAYS_SET

    def _meaning(self, meaning: Interpolation, use: PathUse | None) -> tuple[Span, str]:
        quoting = self.script.quoting_at(meaning.start)
        if quoting is Quoting.SEALED and isinstance(meaning.value, Computed):
            return meaning, self.script[meaning]
        is_plain = isinstance(meaning.value, Computed | OwnOutput) or meaning.value in (
            SpecialPath.SITE_PACKAGES,
            SpecialPath.INTERPRETER,
        )
        is_input = is_input_file(meaning.value)
        assigned = any(assignment.value.holds(meaning) for assignment in self.statement.assignments)
        words = (word for command in self.statement.commands for word in command.words if word.holds(meaning))
        in_flag = any(self.script[word].lstrip("'\"").startswith("-") for word in words)
        if quoting is Quoting.SEALED or not (is_plain or is_input or use or assigned or in_flag):
            name = getattr(meaning.value, "name", "a package")
            help = "write the step with ${PREFIX} or ${BUILD_PREFIX}, and list the package"
            raise Unknowable(f"it uses the path of `{name}` in a way that has no one translation", help=help)
        rest = self.script.text[meaning.end :]
        expansion, taken = self.paths.expansion(meaning.value, rest, self.location(meaning), use)
        return Span(meaning.start, meaning.end + taken), embedded(expansion, quoting)

    def meanings_in(self, span: Span) -> list[Interpolation]:
        return list(filter(span.holds, self.meanings))

    def names_own_output(self, span: Span) -> bool:
        variables = (variable.name for variable in self.statement.variables if span.holds(variable))
        return "out" in variables or any(isinstance(m.value, OwnOutput) for m in self.meanings_in(span))

    def part(self, span: Span) -> Str:
        """The pieces of the fragment that a span touches."""
        pieces: list[Piece] = []
        offset = 0
        for piece in self.string.pieces:
            if offset < span.end and span.start < offset + len(piece.text):
                pieces.append(piece)
            offset += len(piece.text)
        return Str(pieces)

    def location(self, span: Span) -> Location:
        return location_in(self.string, span.start, self.reader.where(self.name))
