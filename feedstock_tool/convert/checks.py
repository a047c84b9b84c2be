"""A spec's checks as the recipe's tests."""

import re
import shlex

from feedstock_tool.convert.package import Requirement, Slot, Step
from feedstock_tool.convert.phases import Phases
from feedstock_tool.convert.reading import Reader
from feedstock_tool.convert.requirements import require
from feedstock_tool.convert.standins.values import Reference
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import as_attrs, as_text, position_of

_INPUTS = ("nativeCheckInputs", "checkInputs", "nativeInstallCheckInputs", "installCheckInputs")
_RUNNERS = ("pytestCheckHook", "unittestCheckHook")
_HOOKS = (*_RUNNERS, "versionCheckHook")
_OWN_CHECKS = {"checkPhase", "installCheckPhase", "preInstallCheck", "postInstallCheck"}
_SETTINGS = re.compile(
    r"(pre|post)(Install)?Check|(install)?[cC]heckPhase|(py|unit)testFlags(Array)?|testPaths|(dis|en)abledTest(s|Paths|Marks)"
)


def read_checks(reader: Reader) -> None:
    for module, location in reader.entries("pythonImportsCheck", Slot.IMPORTS):
        with reader.attempt(Slot.IMPORTS, "pythonImportsCheck", location):
            if all(part.isidentifier() for part in as_text(module).split(".")):
                reader.add(Slot.IMPORTS, as_text(module))
            else:
                reader.note(
                    "dropped", f"the import of {as_text(module)}", "`import` takes no such name", location
                )
    for name in () if reader.reading.items[Slot.IMPORTS] else reader.project.modules:
        reader.add(Slot.IMPORTS, name)
    if not reader.reading.items[Slot.IMPORTS]:
        advice = "the spec has no `pythonImportsCheck`; add a module to import"
        reader.note("warning", "test.imports", advice, reader.position.location)
    if not reader.flag("dontCheckRuntimeDeps"):
        reader.add(Slot.TEST_REQUIRES, Requirement("pip"))
        reader.add(Slot.TEST_COMMANDS, "pip check")
    _drop_passthru(reader)
    reader.taken.add("doInstallCheck")
    if not reader.flag("doCheck", default=True):
        _drop_suite(reader, "the spec does not run its test suite (doCheck)")
        return
    inputs = [entry for name in _INPUTS for entry in reader.entries(name, Slot.TEST_REQUIRES)]
    hooks = {value.attribute for value, _ in inputs if isinstance(value, Reference)}.intersection(_HOOKS)
    if "versionCheckHook" in hooks:
        with reader.attempt(Slot.TEST_COMMANDS, "versionCheckHook"):
            _check_version(reader)
    runner = min(hooks.intersection(_RUNNERS), default="")
    if not runner and not reader.attrs.keys() & _OWN_CHECKS:
        _drop_suite(reader, "the spec names nothing that runs its test suite")
        return
    for value, location in inputs:
        if getattr(value, "attribute", "") not in _HOOKS:
            with reader.attempt(Slot.TEST_REQUIRES, "a check input", location):
                require(reader, Slot.TEST_REQUIRES, value, location)
    _read_suite(reader, runner)


def place_test_suite(reader: Reader) -> None:
    """Call it last. The suite starts where the build ended, in a copy of the source."""
    items, folder = reader.reading.items, reader.folders[-1]
    if not items[Slot.TEST_FILES]:
        return
    steps = [f"cd {shlex.quote(folder)}"] if re.fullmatch(r"\w[\w./+-]*", folder) else []
    # That copy would hide the installed package from the import test, and it lacks the extensions.
    modules = (module.partition(".")[0] for module in items[Slot.IMPORTS] if isinstance(module, str))
    for name in dict.fromkeys(modules) if reader.reading.compiles and not folder else ():
        reason = "# Out of the way of the import test; run_test.sh puts it back."
        reader.add(
            Slot.SCRIPT, Step(f"{reason}\nif [[ -d {name} ]]; then mv {name} {name}.source; fi", "tests")
        )
        steps.append(f"if [[ -d {name}.source ]]; then mv {name}.source {name}; fi")
    items[Slot.TEST_SCRIPT][:0] = [Step(code, "source") for code in steps]


def _drop_suite(reader: Reader, reason: str) -> None:
    for name in reader.attrs:
        if name in _INPUTS or _SETTINGS.fullmatch(name):
            reader.taken.add(name)
            reader.note("dropped", name, reason, reader.where(name))


def _check_version(reader: Reader) -> None:
    meta = as_attrs(reader.take("meta") or {})
    program = reader.take("versionCheckProgram") or meta.get("mainProgram") or reader.take("pname")
    option = reader.take("versionCheckProgramArg") or Str.of("--version")
    reader.add(
        Slot.TEST_COMMANDS, shlex.join([to_string(program).text.rpartition("/")[2], to_string(option).known])
    )


def _drop_passthru(reader: Reader) -> None:
    with reader.attempt(Slot.UNPLACED, "passthru"):
        for name, value in as_attrs(reader.take("passthru") or {}).items():
            location = position.location if (position := position_of(value)) else reader.where("passthru")
            reason = (
                "it needs a GPU, so only `build --gpu-test` runs it"
                if name == "gpuCheck"
                else "it is not built"
            )
            reader.note("dropped", f"passthru.{name}", reason, location)


def _read_suite(reader: Reader, runner: str) -> None:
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
    if reader.tests_installed:
        _collect_own_tests(reader, commands if runner == "pytestCheckHook" else [])


def _collect_own_tests(reader: Reader, pytest: list[str]) -> None:
    """In `$out` pytest finds one package's tests. In a prefix it has to be told whose."""
    steps = reader.reading.items[Slot.TEST_SCRIPT]
    modules = dict.fromkeys(
        name.partition(".")[0] for name in reader.reading.items[Slot.IMPORTS] if isinstance(name, str)
    )
    if not (pytest and modules and Step(pytest[0], "check") in steps):
        message = "the tests run in a folder that, in conda, holds other packages' files too"
        reader.leave_open(
            Slot.TEST_SCRIPT, message, "name this package's own tests", reader.where("preCheck")
        )
    elif not reader.take("enabledTestPaths") and not re.search(r"--pyargs|SP_DIR|PREFIX", pytest[0]):
        steps[steps.index(Step(pytest[0], "check"))] = Step(
            f"{pytest[0]} --pyargs {' '.join(modules)}", "check"
        )


def _flags(reader: Reader, phases: Phases, name: str) -> str:
    """The older `…Array` form holds shell code, which Nix evaluates."""
    code = "".join(f" {as_text(value)}" for value, _ in reader.entries(f"{name}Array", Slot.TEST_SCRIPT))
    return phases.arguments(name) + code


def _pytest_arguments(reader: Reader, phases: Phases) -> str:
    def texts(name: str) -> list[str]:
        return [to_string(value).text for value, _ in reader.entries(name, Slot.TEST_SCRIPT)]

    paths = (phases.arguments("enabledTestPaths") + phases.arguments("testPaths")).replace("*", '"*"')
    for value, location in reader.entries("disabledTestPaths", Slot.TEST_SCRIPT):
        option = "--deselect=" if "::" in to_string(value).text else "--ignore-glob="
        paths += phases.argument(option, value, "disabledTestPaths", location)
    arguments = []
    for option, kind in (("-k", "Tests"), ("-m", "TestMarks")):
        wanted = " or ".join(f"({name})" for name in texts(f"enabled{kind}"))
        terms = [f"({wanted})"] * bool(wanted) + [f"not ({name})" for name in texts(f"disabled{kind}")]
        arguments += [option, " and ".join(terms)] if terms else []
    return (
        paths
        + "".join(f" {shlex.quote(argument)}" for argument in arguments)
        + _flags(reader, phases, "pytestFlags")
    )
