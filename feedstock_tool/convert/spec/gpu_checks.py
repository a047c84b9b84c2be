"""A spec's `passthru.gpuCheck` as a test that only a machine with a card runs."""

from contextlib import suppress
from dataclasses import replace

from feedstock_tool.convert.package import Computed, File, Note, OpenItem, Phase, Requirement, Slot, Step
from feedstock_tool.convert.part import Part
from feedstock_tool.convert.spec.checks import read_checks
from feedstock_tool.convert.spec.environment import with_environment
from feedstock_tool.convert.spec.inputs import require
from feedstock_tool.convert.spec.reader import NOTHING, Reader, Result, Spec
from feedstock_tool.convert.spec.standins.values import PythonPackage, Recorded, Reference
from feedstock_tool.convert.spec.texts import meanings
from feedstock_tool.diagnostics import Location
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.source import LimitExceeded, NixError, Unknowable
from feedstock_tool.nix.values import (
    Attrs,
    Function,
    Lazy,
    apply,
    as_attrs,
    as_list,
    force,
    location_of,
)

_PYTHON_FILE = "gpu_test.py"
_MOVED = {
    Slot.TEST_HELPERS: Slot.GPU_HELPERS,
    Slot.TEST_SCRIPT: Slot.GPU_SCRIPT,
    Slot.TEST_REQUIRES: Slot.GPU_REQUIRES,
    Slot.FILES: Slot.FILES,
}


def read_gpu_check(spec: Spec, package: PythonPackage) -> Part:
    """Translates the spec's GPU test. A failure is only a warning, since the package builds without it."""
    lazy = _gpu_check_of(spec)
    if lazy is None:
        return Part()
    location = location_of(lazy, spec.where("passthru"))
    try:
        test = _read(spec, package, lazy, location)
        if problem := next((item for slot in _MOVED for item in test.each(slot, OpenItem)), None):
            raise Unknowable(problem.message)
    except LimitExceeded:
        raise
    except NixError as error:
        reason = f"{error.message}; write recipe/gpu_test.sh yourself"
        return Part(notes=(Note("warning", "passthru.gpuCheck", reason, location),))
    return Part({target: test[source] for source, target in _MOVED.items()}, origins=test.origins)


def _gpu_check_of(spec: Spec) -> Lazy:
    """`passthru.gpuCheck`, or else the first of `passthru.tests` that `writeGpuTestPython` made."""
    with suppress(Unknowable):
        passthru = as_attrs(spec.attrs.get("passthru") or {})
        if (
            "gpuCheck" in passthru
            or "tests" not in passthru
            or "writeGpuTestPython" not in spec.position.source.text
        ):
            return passthru.get("gpuCheck")
        for test in as_attrs(passthru["tests"]).values():
            try:
                if isinstance(value := force(test), dict) and isinstance(value.get("gpuCheck"), Recorded):
                    return value["gpuCheck"]
            except LimitExceeded:
                raise
            except NixError:  # the other tests are never built
                continue
    return None


def _read(spec: Spec, package: PythonPackage, lazy: Lazy, location: Location) -> Part:
    """The GPU test, in the slots of an ordinary test."""
    check = force(lazy)
    if isinstance(check, dict) and "gpuCheck" in check:
        check = force(check["gpuCheck"])
    if isinstance(check, Recorded) and check.function == "writeGpuTestPython":
        reader = Reader(replace(spec, attrs={}))
        _read_script(reader, check.attrs, location)
        return reader.part()
    if isinstance(check, Reference) and check.changes is not None:
        check = force(apply(package.member("overrideAttrs"), check.changes))
    if not isinstance(check, PythonPackage):
        raise Unknowable("it is neither the package with its tests on, nor `writeGpuTestPython`")
    tested = replace(spec, attrs=check.attrs | {"doCheck": True}, version_owner=None)
    checks = read_checks(tested, NOTHING)
    if not checks.part[Slot.TEST_SCRIPT]:
        raise Unknowable("the spec names nothing that runs its test suite")
    of_the_build = frozenset(name for name in tested.attrs if name != "env" and not name.isupper())
    test = with_environment(tested, checks + Result(taken=of_the_build)).part
    return test.with_items(
        {
            Slot.TEST_SCRIPT: [Phase.ENTER_PROJECT, *test[Slot.TEST_SCRIPT]],
            Slot.TEST_REQUIRES: (item for item in test[Slot.TEST_REQUIRES] if item != Requirement("pip")),
            Slot.FILES: (),
        }
    )


def _read_script(own: Reader, attrs: Attrs, location: Location) -> None:
    libraries = attrs.get("libraries", [])
    for library in as_list(
        apply(libraries, attrs["packages"]) if isinstance(force(libraries), Function) else libraries
    ):
        require(own, Slot.TEST_REQUIRES, force(library), location)
    text = to_string(attrs["text"])
    code, offset = "", 0
    for meaning in (
        meaning for meaning in meanings(text, own.spec.version) if not isinstance(meaning.value, Computed)
    ):
        if meaning.value != own.spec.source:
            raise Unknowable("its code holds a path that only Nix has")
        code, offset = code + text.text[offset : meaning.start] + ".", meaning.end
    if offset:
        own.add(Slot.TEST_SCRIPT, Step('cd "${SRC_DIR}"', "source"))
    own.add(Slot.FILES, File(_PYTHON_FILE, (code + text.text[offset:]).encode()))
    own.add(Slot.TEST_SCRIPT, Step(f'python "${{RECIPE_DIR}}/files/{_PYTHON_FILE}"', "check"))
