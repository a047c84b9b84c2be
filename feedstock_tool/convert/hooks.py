"""What the hooks of Nix's Python builder do unasked, as steps of the build script."""

import re
import shlex

from feedstock_tool.convert.package import Requirement, Slot, Toolchain
from feedstock_tool.convert.paths import SEARCH_PATHS, Paths
from feedstock_tool.convert.reading import Reader
from feedstock_tool.convert.requirements import require_packages_in
from feedstock_tool.convert.standins.values import Fetched
from feedstock_tool.names import canonical, project_in
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.source import Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import Foreign, as_text, attribute

THIRD_PARTY_LICENSES = "THIRDPARTY.yml"
EVERY_NAME = "*"
_INCLUDE_ALL_FILES = r"""# Without git, setuptools-scm would leave the data files out.
manifest=$(cat MANIFEST.in 2>/dev/null || true)
printf 'global-include **\n%s\n' "${manifest}" >MANIFEST.in"""


def before_build(reader: Reader) -> list[str]:
    return [*_version_variables(reader), *_tracked_files(reader), *_rust(reader)]


def after_install(reader: Reader) -> list[str]:
    _read_wrapper_arguments(reader)
    return [*_edit_requirements(reader), *_namespaces(reader)]


def _build_plugins(reader: Reader) -> set[str]:
    return {
        *map(canonical, reader.reading.required(Slot.HOST)),
        *map(project_in, reader.project.build_requires),
    }


def _version_variables(reader: Reader) -> list[str]:
    """An archive has no git history to take the version from."""
    table = reader.names.version_variables
    own = {*reader.attrs, *reader.variable_names(), *reader.assigned[Slot.SCRIPT]}
    variables = sorted({table[name] for name in _build_plugins(reader).intersection(table)} - own)
    is_off = reader.flag("dontPretendSetuptoolsSCMVersion") or reader.is_wheel
    return [] if is_off else [f'export {name}="${{PKG_VERSION}}"' for name in variables]


def _tracked_files(reader: Reader) -> list[str]:
    """setuptools-scm asks git which data files to package. An sdist lists them, and no other source does."""
    is_sdist = isinstance(reader.main_source, Fetched) and reader.main_source.function == "fetchPypi"
    is_off = reader.flag("dontIncludeSetuptoolsSCMTrackedFiles") or reader.is_wheel
    if is_sdist or is_off or "setuptools-scm" not in _build_plugins(reader):
        return []
    return [_INCLUDE_ALL_FILES]


def _rust(reader: Reader) -> list[str]:
    """Crates are linked in, so conda-forge asks for their licences."""
    if Toolchain("compiler", "rust") not in reader.reading.items[Slot.BUILD]:
        return []
    reader.add(Slot.BUILD, Requirement("cargo-bundle-licenses"))
    reader.license_files.append(THIRD_PARTY_LICENSES)
    code = f'cargo-bundle-licenses --format yaml --output "${{SRC_DIR}}/{THIRD_PARTY_LICENSES}"'
    crates = reader.text("cargoRoot") or reader.text("buildAndTestSubdir")
    steps = [f"(cd {shlex.quote(crates)} && {code})" if crates else code]
    flags = [flag.known for flag, _ in reader.words("maturinBuildFlags", Slot.SCRIPT)]
    if flags:
        steps.append(f"export MATURIN_PEP517_ARGS={shlex.quote(shlex.join(flags))}")
    return steps


def _listed_names(reader: Reader, option: str) -> list[str]:
    with reader.attempt(Slot.SCRIPT, option):
        if isinstance(value := reader.take(option), bool):
            return [EVERY_NAME] if value else []
        found = (
            attribute(v, "pname") if isinstance(v, Foreign) else v
            for v, _ in reader.entries(option, Slot.SCRIPT)
        )
        return [
            canonical(name) for entry in found for name in re.findall(r"[\w.-]+", as_text(entry), re.ASCII)
        ]
    return []


def _edit_requirements(reader: Reader) -> list[str]:
    """In the installed metadata too, so that `pip check` passes here and in what depends on the package."""
    reader.relaxed, reader.removed = (
        _listed_names(reader, f"python{verb}Deps") for verb in ("Relax", "Remove")
    )
    calls = {"relax_requirements": reader.relaxed, "remove_requirements": reader.removed}
    steps = [shlex.join([helper, *names]) for helper, names in calls.items() if names]
    if steps:
        Paths(reader).use_helper("edit_requirements")
    return steps


def _namespaces(reader: Reader) -> list[str]:
    """Packages that share a namespace must not each own its `__init__.py`."""
    folders = []
    for value, location in reader.entries("pythonNamespaces", Slot.SCRIPT):
        with reader.attempt(Slot.SCRIPT, "pythonNamespaces", location):
            if not all(part.isidentifier() for part in as_text(value).split(".")):
                raise Unknowable(
                    f"`{as_text(value)}` is no module's name", help="remove its `__init__.py` here"
                )
            parts = as_text(value).split(".")
            folders += ["/".join(parts[: depth + 1]) for depth in range(len(parts))]
    return [f'rm -f "${{SP_DIR}}/{folder}/__init__.py"' for folder in dict.fromkeys(folders)]


def _read_wrapper_arguments(reader: Reader) -> None:
    arguments = Str.join(
        (to_string(v) for v, _ in reader.entries("makeWrapperArgs", Slot.SCRIPT)), Str.of(" ")
    )
    words = [word.strip("'\"") for word in arguments.text.split() if "WrapperArgs[@]" not in word]
    while words[:1] in (["--prefix"], ["--suffix"], ["--unset"]) and set(words[1:2]) & SEARCH_PATHS:
        words = words[2 if words[0] == "--unset" else 4 :]
    location = reader.where("makeWrapperArgs")
    if words:
        message = "makeWrapperArgs: the programs are wrapped to get their own environment"
        reader.leave_open(Slot.SCRIPT, message, "set the same variables in an activation script", location)
    elif arguments.text:
        with reader.attempt(Slot.RUN, "makeWrapperArgs"):
            reason = "an active conda environment is searched already" + require_packages_in(
                reader, arguments, location
            )
            reader.note("dropped", "makeWrapperArgs", reason, location)
