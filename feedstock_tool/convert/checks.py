"""A spec's checks as the recipe's tests."""

import re
import shlex

from feedstock_tool.convert.package import Requirement, Slot
from feedstock_tool.convert.phases import Phases
from feedstock_tool.convert.reading import Reader
from feedstock_tool.convert.requirements import require
from feedstock_tool.convert.standins.values import Reference
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.source import Unknowable
from feedstock_tool.nix.values import as_attrs, as_text, position_of

_INPUTS = ("nativeCheckInputs", "checkInputs", "nativeInstallCheckInputs", "installCheckInputs")
_RUNNERS = ("pytestCheckHook", "unittestCheckHook")
_SETTINGS = re.compile(
    r"(pre|post)(Install)?Check|(install)?[cC]heckPhase|(py|unit)testFlags(Array)?|(dis|en)abledTest(s|Paths|Marks)"
)


def read_checks(reader: Reader) -> None:
    for module, location in reader.entries("pythonImportsCheck", Slot.IMPORTS):
        with reader.attempt(Slot.IMPORTS, "pythonImportsCheck", location):
            if not all(part.isidentifier() for part in as_text(module).split(".")):
                raise Unknowable(f"`{as_text(module)}` is no module's name", help="list the module")
            reader.add(Slot.IMPORTS, as_text(module))
    if not reader.reading.items[Slot.IMPORTS]:
        advice = "the spec has no `pythonImportsCheck`; add a module to import"
        reader.note("warning", "test.imports", advice, reader.position.location)
    relaxed = "pythonRelaxDeps" in reader.attrs or "pythonRemoveDeps" in reader.attrs
    if not reader.flag("dontCheckRuntimeDeps") and not relaxed:
        reader.add(Slot.TEST_REQUIRES, Requirement("pip"))
        reader.add(Slot.TEST_COMMANDS, "pip check")
    _drop_passthru(reader)
    reader.taken.add("doInstallCheck")
    if reader.flag("doCheck", default=True):
        _read_suite(reader)
        return
    for name in reader.attrs:
        if name in _INPUTS or _SETTINGS.fullmatch(name):
            reader.taken.add(name)
            reader.note("dropped", name, "the spec does not run its test suite (doCheck)", reader.where(name))


def _drop_passthru(reader: Reader) -> None:
    with reader.attempt(Slot.UNPLACED, "passthru"):
        for name, value in as_attrs(reader.take("passthru") or {}).items():
            reason = "it needs a GPU, so it is no default test" if name == "gpuCheck" else "it is not built"
            location = position.location if (position := position_of(value)) else reader.where("passthru")
            reader.note("dropped", f"passthru.{name}", reason, location)


def _read_suite(reader: Reader) -> None:
    runner = ""
    for name in _INPUTS:
        for value, location in reader.entries(name, Slot.TEST_REQUIRES):
            if isinstance(value, Reference) and value.attribute in _RUNNERS:
                runner = value.attribute
            else:
                with reader.attempt(Slot.TEST_REQUIRES, name, location):
                    require(reader, Slot.TEST_REQUIRES, value, location)
    phases = Phases(reader, testing=True)
    commands = []
    if runner == "pytestCheckHook":
        reader.add(Slot.TEST_REQUIRES, Requirement("pytest"))
        commands = [f"python -m pytest{_pytest_arguments(reader, phases)}"]
    elif runner:
        commands = [f"python -m unittest discover{_flags(reader, phases, 'unittestFlags')}"]
    if runner or "checkPhase" in reader.attrs:
        reader.add(Slot.TEST_FILES, "*")  # Nix runs them in the source tree
        phases.phase("check", *commands)
    phases.phase("installCheck")


def _flags(reader: Reader, phases: Phases, name: str) -> str:
    """The older `…Array` form holds shell code, which Nix evaluates."""
    code = "".join(f" {as_text(value)}" for value, _ in reader.entries(f"{name}Array", Slot.TEST_SCRIPT))
    return phases.arguments(name) + code


def _pytest_arguments(reader: Reader, phases: Phases) -> str:
    def texts(name: str) -> list[str]:
        return [to_string(value).text for value, _ in reader.entries(name, Slot.TEST_SCRIPT)]

    arguments = texts("enabledTestPaths")
    for path in texts("disabledTestPaths"):
        arguments.append(f"--deselect={path}" if "::" in path else f"--ignore-glob={path}")
    for option, kind in (("-k", "Tests"), ("-m", "TestMarks")):
        wanted = " or ".join(f"({name})" for name in texts(f"enabled{kind}"))
        terms = [f"({wanted})"] * bool(wanted) + [f"not ({name})" for name in texts(f"disabled{kind}")]
        arguments += [option, " and ".join(terms)] if terms else []
    return "".join(f" {shlex.quote(argument)}" for argument in arguments) + _flags(
        reader, phases, "pytestFlags"
    )
