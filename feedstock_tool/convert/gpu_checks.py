"""A spec's `passthru.gpuCheck` as a test that only a machine with a card runs."""

from feedstock_tool.convert.checks import read_checks
from feedstock_tool.convert.environment import read_environment
from feedstock_tool.convert.package import File, Hole, OpenItem, Requirement, Slot, Step
from feedstock_tool.convert.reading import Reader
from feedstock_tool.convert.requirements import require
from feedstock_tool.convert.standins.values import PythonPackage, Recorded, Reference
from feedstock_tool.convert.texts import meanings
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
}


def read_gpu_check(reader: Reader, package: PythonPackage) -> None:
    """The package can be built without this test, so what cannot be translated is only a warning."""
    try:
        lazy = as_attrs(reader.attrs.get("passthru") or {}).get("gpuCheck")
    except Unknowable:
        return
    if lazy is None:
        return
    location = location_of(lazy, reader.where("passthru"))
    try:
        own = _read(reader, package, lazy, location)
        if problem := next(
            (i for slot in _MOVED for i in own.reading.items[slot] if isinstance(i, OpenItem)), None
        ):
            raise Unknowable(problem.message)
    except LimitExceeded:
        raise
    except NixError as error:
        reader.note(
            "warning", "passthru.gpuCheck", f"{error.message}; write recipe/gpu_test.sh yourself", location
        )
        return
    for source, target in (_MOVED | {Slot.FILES: Slot.FILES}).items():
        for item in own.reading.items[source]:
            reader.add(target, item)
    reader.reading.conda_names = own.reading.conda_names | reader.reading.conda_names


def _read(reader: Reader, package: PythonPackage, lazy: Lazy, location: Location) -> Reader:
    check = force(lazy)
    if isinstance(check, Recorded) and check.function == "writeGpuTestPython":
        own = reader.another({})
        _read_script(own, check.attrs, location)
        return own
    if isinstance(check, Reference) and check.changes is not None:
        check = force(apply(package.member("overrideAttrs"), check.changes))
    if not isinstance(check, PythonPackage):
        raise Unknowable("it is neither the package with its tests on, nor `writeGpuTestPython`")
    own = reader.another(check.attrs | {"doCheck": True})
    read_checks(own)
    items = own.reading.items
    if not items[Slot.TEST_SCRIPT]:
        raise Unknowable("the spec names nothing that runs its test suite")
    own.taken.update(name for name in own.attrs if name != "env" and not name.isupper())
    read_environment(own)
    items[Slot.TEST_SCRIPT].insert(
        0, Step(f'cd "${{SRC_DIR}}/{reader.project_folder}"'.replace('/"', '"'), "source")
    )
    items[Slot.TEST_REQUIRES] = [item for item in items[Slot.TEST_REQUIRES] if item != Requirement("pip")]
    items[Slot.FILES] = []
    return own


def _read_script(own: Reader, attrs: Attrs, location: Location) -> None:
    libraries = attrs.get("libraries", [])
    for library in as_list(
        apply(libraries, attrs["packages"]) if isinstance(force(libraries), Function) else libraries
    ):
        require(own, Slot.TEST_REQUIRES, force(library), location)
    text = to_string(attrs["text"])
    code, offset = "", 0
    for meaning in (
        meaning for meaning in meanings(text, own.version) if not isinstance(meaning.value, Hole)
    ):
        if meaning.value != own.main_source:
            raise Unknowable("its code holds a path that only Nix has")
        code, offset = code + text.text[offset : meaning.start] + ".", meaning.end
    if offset:
        own.add(Slot.TEST_SCRIPT, Step('cd "${SRC_DIR}"', "source"))
    own.add(Slot.FILES, File(_PYTHON_FILE, (code + text.text[offset:]).encode()))
    own.add(Slot.TEST_SCRIPT, Step(f'python "${{RECIPE_DIR}}/files/{_PYTHON_FILE}"', "check"))
