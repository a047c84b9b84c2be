"""A spec's checks as the recipe's tests."""

import re
import shlex

from feedstock_tool.convert.package import Requirement, Slot, Step
from feedstock_tool.convert.reading import PIP_CHECK
from feedstock_tool.convert.scripts import as_arguments
from feedstock_tool.convert.spec.inputs import require
from feedstock_tool.convert.spec.phases import Phases
from feedstock_tool.convert.spec.reader import Reader, Result, Spec
from feedstock_tool.convert.spec.standins.values import Reference
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import as_attrs, as_text, location_of

_INPUTS = ("nativeCheckInputs", "checkInputs", "nativeInstallCheckInputs", "installCheckInputs")
# Each hook, with the attribute that switches it off.
_HOOKS = {
    "pytestCheckHook": "dontUsePytestCheck",
    "unittestCheckHook": "dontUseUnittestCheck",
    "versionCheckHook": "dontVersionCheck",
}
_OWN_CHECKS = {"checkPhase", "installCheckPhase", "preInstallCheck", "postInstallCheck"}
_SETTINGS = re.compile(
    r"(pre|post)(Install)?Check|(install)?[cC]heckPhase|(py|unit)testFlags(Array)?|testPaths|(dis|en)abledTest(s|Paths|Marks)"
)


def read_checks(spec: Spec, earlier: Result) -> Result:
    reader = Reader(spec, earlier)
    _read_imports(reader)
    if not reader.flag("dontCheckRuntimeDeps"):
        reader.add(Slot.TEST_REQUIRES, Requirement("pip"))
        reader.add(Slot.TEST_COMMANDS, PIP_CHECK)
    _drop_passthru(reader)
    _read_hooks(reader)
    return reader.result()


def _read_hooks(reader: Reader) -> None:
    reader.taken.add("doInstallCheck")
    if not reader.flag("doCheck", default=True):
        _drop_suite(reader, "the spec does not run its test suite (doCheck)")
        return
    inputs = [entry for name in _INPUTS for entry in reader.entries(name, Slot.TEST_REQUIRES)]
    listed = {value.attribute for value, _ in inputs if isinstance(value, Reference)}
    hooks = [hook for hook, switch in _HOOKS.items() if hook in listed and not reader.flag(switch)]
    if "versionCheckHook" in hooks:
        with reader.attempt(Slot.TEST_COMMANDS, "versionCheckHook"):
            _check_version(reader)
    runners = [hook for hook in hooks if hook != "versionCheckHook"]
    if not runners and not reader.attrs.keys() & _OWN_CHECKS:
        _drop_suite(reader, "the spec names nothing that runs its test suite")
        return
    for value, location in inputs:
        if getattr(value, "attribute", "") not in _HOOKS:
            with reader.attempt(Slot.TEST_REQUIRES, "a check input", location):
                require(reader, Slot.TEST_REQUIRES, value, location)
    if "pytestCheckHook" in listed:
        reader.add(Slot.TEST_REQUIRES, Requirement("pytest"))
    _read_suite(reader, runners)


def _read_imports(reader: Reader) -> None:
    if reader.flag("dontUsePythonImportsCheck"):
        reason = "the spec switches its import test off (dontUsePythonImportsCheck)"
        reader.note("warning", "test.imports", reason, reader.where("dontUsePythonImportsCheck"))
        return
    for module, location in reader.entries("pythonImportsCheck", Slot.IMPORTS):
        with reader.attempt(Slot.IMPORTS, "pythonImportsCheck", location):
            if all(part.isidentifier() for part in as_text(module).split(".")):
                reader.add(Slot.IMPORTS, as_text(module))
            else:
                reader.note(
                    "dropped", f"the import of {as_text(module)}", "`import` takes no such name", location
                )
    for name in () if reader.so_far(Slot.IMPORTS) else reader.spec.project.modules:
        reader.add(Slot.IMPORTS, name)
    if not reader.so_far(Slot.IMPORTS):
        advice = "the spec has no `pythonImportsCheck`; add a module to import"
        reader.note("warning", "test.imports", advice, reader.spec.position.location)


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
            location = location_of(value, reader.where("passthru"))
            reason = (
                "it needs a GPU, so only `build --gpu-test` runs it"
                if name == "gpuCheck"
                else "it is not built"
            )
            reader.note("dropped", f"passthru.{name}", reason, location)


def _read_suite(reader: Reader, runners: list[str]) -> None:
    """Writes the test script: the spec's own check phase, or else `installCheck`'s hooks and the runners."""
    phases = Phases(reader, testing=True)
    own_phase = next((name for name in ("checkPhase", "installCheckPhase") if name in reader.attrs), None)
    if runners or own_phase:
        reader.add(Slot.TEST_FILES, "*")  # Nix runs them in the source tree
    pytest = ""
    if own_phase:
        phases.hook(own_phase)
    else:
        phases.phase("installCheck")
        commands = []
        if "pytestCheckHook" in runners:
            commands.append(pytest := f"python -m pytest{_pytest_arguments(reader, phases)}")
        if "unittestCheckHook" in runners:
            commands.append(f"python -m unittest discover{_flags(phases, 'unittestFlags')}")
        if commands:
            phases.phase("check", *(Step(command, "check") for command in commands))
    if phases.paths.enters_prefix:
        _collect_own_tests(reader, pytest)


def _collect_own_tests(reader: Reader, pytest: str) -> None:
    """Limits pytest to this package's modules when the tests run in the prefix.

    Nix's `$out` holds one package, but a conda prefix holds other packages' tests too.
    """
    steps = reader.items[Slot.TEST_SCRIPT]
    modules = reader.part().top_modules()
    if not (pytest and modules):
        message = "the tests run in a folder that, in conda, holds other packages' files too"
        reader.leave_open(
            Slot.TEST_SCRIPT, message, "name this package's own tests", reader.where("preCheck")
        )
    elif not reader.take("enabledTestPaths") and not re.search(r"--pyargs|SP_DIR|PREFIX", pytest):
        steps[steps.index(Step(pytest, "check"))] = Step(f"{pytest} --pyargs {' '.join(modules)}", "check")


def _flags(phases: Phases, name: str) -> str:
    """The arguments in a flags attribute and in its older `…Array` form, which Nix runs as shell code."""
    return phases.evaluated_arguments(f"{name}Array") + phases.arguments(name)


def _pytest_arguments(reader: Reader, phases: Phases) -> str:
    def texts(name: str) -> list[str]:
        return [to_string(value).text for value, _ in reader.entries(name, Slot.TEST_SCRIPT)]

    # A word with `*` is in double quotes. These close them around it, so that the shell expands it.
    paths = (phases.arguments("enabledTestPaths") + phases.arguments("testPaths")).replace("*", '"*"')
    for path, location in reader.words("disabledTestPaths", Slot.TEST_SCRIPT):
        option = "--deselect=" if "::" in path.text else "--ignore-glob="
        paths += as_arguments(phases.translated(path, "disabledTestPaths", location), option)
    arguments = []
    for option, kind in (("-k", "Tests"), ("-m", "TestMarks")):
        wanted = " or ".join(f"({name})" for name in texts(f"enabled{kind}"))
        terms = [f"({wanted})"] if wanted else []
        terms += [f"not ({name})" for name in texts(f"disabled{kind}")]
        arguments += [option, " and ".join(terms)] if terms else []
    return (
        paths + "".join(f" {shlex.quote(argument)}" for argument in arguments) + _flags(phases, "pytestFlags")
    )
