"""The variables that a spec gives its build: `env`, and every attribute that means nothing else."""

import re
from dataclasses import replace

from feedstock_tool.convert.package import Computed, Field, Requirement, Slot, Step
from feedstock_tool.convert.part import Sign
from feedstock_tool.convert.spec.builder_table import is_untranslated, reason_to_drop
from feedstock_tool.convert.spec.inputs import require
from feedstock_tool.convert.spec.reader import Reader, Result, Spec
from feedstock_tool.convert.spec.shell.paths import Paths, is_driver
from feedstock_tool.convert.spec.standins.values import Recorded, Reference
from feedstock_tool.convert.spec.texts import TargetList, as_template, has_capability, meanings
from feedstock_tool.diagnostics import Location
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.source import Unknowable
from feedstock_tool.nix.strings import Placeholder
from feedstock_tool.nix.values import Lazy, as_attrs, as_text, force, location_of

_TOOLKIT_ROOTS = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_TOOLKIT_ROOT_DIR", "CUDAToolkit_ROOT")
# Variables that conda's compilers set too, so that a spec's value is added to theirs.
_APPENDED = {
    **{
        name: (name,)
        for name in ("CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS", "CMAKE_ARGS", "NVCC_PREPEND_FLAGS")
    },
    "NIX_CFLAGS_COMPILE": ("CFLAGS", "CXXFLAGS"),
    "NIX_CFLAGS_LINK": ("LDFLAGS",),
    "NIX_LDFLAGS": ("LDFLAGS",),
}
# Text that conda-build passes through `script_env` unharmed.
_PLAIN = re.compile(r"[\w.,;:+=/ -]*")


def with_environment(spec: Spec, earlier: Result) -> Result:
    """Adds `env` and the attributes that no earlier pass took. Their steps go before those of the scripts."""
    reader = Reader(spec, earlier)
    structured = reader.flag("__structuredAttrs")
    _read_hardening(reader)
    with reader.attempt(Slot.SCRIPT, "env"):
        for name, value in as_attrs(reader.take("env") or {}).items():
            _export(reader, name, value, location_of(value, reader.where("env")))
    for name in [name for name in spec.attrs if name not in reader.taken and name not in earlier.taken]:
        _read_other(reader, name, structured)
    own = reader.result()
    whole = earlier + own
    scripts = {slot: own.part[slot] + earlier.part[slot] for slot in (Slot.SCRIPT, Slot.TEST_SCRIPT)}
    return replace(whole, part=whole.part.with_items(scripts))


def _readers_of(reader: Reader, variable: str) -> set[Slot]:
    return {script for name, script in reader.earlier.variables_read if name == variable}


def _exporting(name: str, word: str) -> Step:
    return Step(f"export {name}={word}", "env", assignments={name: word})


def _read_hardening(reader: Reader) -> None:
    for value, location in reader.entries("hardeningDisable", Slot.SCRIPT):
        if as_text(value) in ("bindnow", "all"):
            Paths(reader).use_helper("lazy_binding")
        else:
            reader.note(
                "dropped", f"hardeningDisable {as_text(value)}", "it is about Nix's own flags", location
            )


def _is_list_of_targets(reader: Reader, items: list[Lazy]) -> bool:
    text = to_string(items)
    found = meanings(text, reader.spec.version)
    return [(m.start, m.end, type(m.value)) for m in found] == [(0, len(text.text), TargetList)]


def _read_other(reader: Reader, name: str, structured: bool) -> None:
    location = reader.where(name)
    if _readers_of(reader, name) and not name.isupper() and name != "outputs":
        for slot in _readers_of(reader, name):
            with reader.attempt(slot, name):
                paths, value = Paths(reader, slot is Slot.TEST_SCRIPT), reader.take(name)
                if structured and isinstance(value, list) and _is_list_of_targets(reader, value):
                    code = f"({paths.word(to_string(value), location)[1:-1]})"  # unquoted, so that it splits
                elif structured and isinstance(value, list):
                    code = "(" + " ".join(paths.word(to_string(item), location) for item in value) + ")"
                else:
                    code = paths.word(to_string(value), location)
                reader.add(slot, Step(f"{name}={code}", "env"))
    elif reason := reason_to_drop(name):
        reader.note("dropped", name, reason, location)
    elif is_untranslated(name):
        with reader.attempt(Slot.UNPLACED, name):
            if reader.take(name) not in (None, []):
                raise Unknowable("it has no translation", help="do the same in the recipe, if conda needs it")
    elif name[:1].isupper() or "_" in name.strip("_"):
        _export(reader, name, reader.attrs[name], location)
    else:
        reader.note(
            "dropped", name, "neither Nix's Python builder nor any of the spec's steps reads it", location
        )


def _export(reader: Reader, name: str, value: Lazy, location: Location) -> None:
    with reader.attempt(Slot.SCRIPT, name, location):
        if force(value) is None:
            return
        string = to_string(value)
        found = [meaning.value for meaning in meanings(string, reader.spec.version)]
        is_variant = has_capability(string) and not any(isinstance(value, TargetList) for value in found)
        paths = [meaning for meaning in found if not isinstance(meaning, Computed)]
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise Unknowable("this is no name for a shell variable", help="pass it to the build with `env`")
        if (name.startswith("NIX_") and name not in _APPENDED) or (paths and all(map(is_driver, paths))):
            reader.note("dropped", name, "only NixOS needs it", location)
        elif name in _TOOLKIT_ROOTS and len(string.pieces) == len(paths) == 1:
            _export_toolkit(reader, name, paths[0], location)
        elif name in _APPENDED:
            word = Paths(reader).word(string, location)
            if name == "NIX_LDFLAGS":
                word = re.sub(r'(?<=[" ])(?:(-rpath(?:-link)?|-z) +|(--))', _for_compiler, word)
            for target in _APPENDED[name]:
                reader.add(Slot.SCRIPT, _exporting(target, f'"${{{target}}} {word[1:]}'))
        elif is_variant and not paths and _PLAIN.fullmatch(string.text):
            # In the recipe, conda-build sees the variant key, and nvcc's activation sees the variable.
            reader.signs |= Sign.CARRIES_CAPABILITY
            reader.add(Slot.VARIABLES, Field(name, as_template(string, reader.spec.version)))
        else:
            scripts = {Slot.SCRIPT, *_readers_of(reader, name)}
            if reader.so_far(Slot.TEST_FILES) and not paths:
                scripts.add(Slot.TEST_SCRIPT)
            for slot in scripts:
                word = Paths(reader, slot is Slot.TEST_SCRIPT).word(string, location)
                reader.add(slot, _exporting(name, word))


def _for_compiler(option: re.Match[str]) -> str:
    """Adds `-Wl,` to an option of NIX_LDFLAGS, which go to the linker; conda's LDFLAGS go to the compiler."""
    return f"-Wl,{option[1]}," if option[1] else "-Wl,--"


def _export_toolkit(reader: Reader, name: str, root: object, location: Location) -> None:
    if isinstance(root, Placeholder):
        message = (
            f"{name}: the packages in `{root.name}` are unknown, so the tree holds only the recipe's own"
        )
        help = f"add the CUDA libraries that the build needs to `host`, or give it with --set {root.name}=…"
        reader.leave_open(Slot.SCRIPT, message, help, location)
    elif isinstance(root, Recorded | Reference):
        require(reader, Slot.HOST, root, location)
    else:
        raise Unknowable("it names no CUDA package", help="set it in build.sh")
    reader.signs |= Sign.NEEDS_TOOLKIT | Sign.RUNS_ON_CUDA
    # In nixpkgs the driver's stub comes with cuda_cudart, so a build may link against it from this tree.
    reader.add(Slot.HOST, Requirement("cuda-driver-dev"))
    Paths(reader).use_helper("cuda_home")
    reader.add(Slot.SCRIPT, _exporting(name, '"${cuda_home}"'))
