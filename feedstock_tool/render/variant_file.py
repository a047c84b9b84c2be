"""conda_build_config.yaml and conda-forge.yml: the matrix of a rendered feedstock."""

from feedstock_tool.convert.package import Package, Requirement, Slot, Toolchain
from feedstock_tool.cuda.pytorch import PYTORCH
from feedstock_tool.cuda.toolkits import CAPABILITY_KEY, NO_CUDA, TOOLKIT_KEY, Toolkits
from feedstock_tool.platforms import DEFAULT_PLATFORM
from feedstock_tool.recipe.variant_files import builtin_pinning, python_variants
from feedstock_tool.render.templating import fill

_COMPILERS = ("c_compiler", "cxx_compiler", "fortran_compiler")
_OLD_BY_DEFAULT = ("numpy", "perl")  # conda-build pins these itself unless it is told
_ON_LINUX, _ON_MACOS = "  # [linux]", "  # [osx]"


def variant_file(package: Package, toolkits: Toolkits) -> str:
    matrix = package.matrix
    python = python_variants(matrix.python).values
    keys = {"python": list(python["python"]), "is_python_min": list(python["is_python_min"])}
    for name in _OLD_BY_DEFAULT:
        if Requirement(name) in package.requirements(Slot.BUILD, Slot.HOST):
            keys[name] = [_quoted(_pinned(DEFAULT_PLATFORM)[name])]
    if matrix.capabilities:
        keys[CAPABILITY_KEY] = list(map(_quoted, matrix.capabilities))
    if matrix.pytorch:
        keys[PYTORCH] = list(map(_quoted, matrix.pytorch))
    zipped = []
    is_portable = not matrix.cuda or NO_CUDA in matrix.cuda
    languages = {e.item.language for e in package.contents[Slot.BUILD] if isinstance(e.item, Toolchain)}
    if matrix.cuda or languages:
        keys |= _toolchain(matrix.cuda, toolkits, is_portable, languages)
        zipped = [key for key in keys if key.endswith("_version")] if matrix.cuda else []
    selectors = dict.fromkeys(
        (key for key, values in keys.items() if all("# [" in value for value in values)), "  # [unix]"
    )
    return fill(
        "conda_build_config.yaml.j2",
        keys=keys,
        selectors=selectors if is_portable else {},
        zipped=zipped,
    )


def _pinned(platform: str) -> dict[str, str]:
    return {key: values[0] for key, values in builtin_pinning(platform, False, ("3.12",)).values.items()}


def _toolchain(
    cuda: tuple[str, ...], toolkits: Toolkits, is_portable: bool, languages: set[str]
) -> dict[str, list[str]]:
    """conda-forge zips the Fortran compiler's version with the others, so a CUDA recipe gives it too."""
    linux, macos = _pinned(DEFAULT_PLATFORM), _pinned("osx-arm64")
    compilers = _COMPILERS if cuda or "fortran" in languages else _COMPILERS[:2]
    rows = []
    for version in cuda or (NO_CUDA,):
        toolkit = toolkits.get(version)
        gcc = min(int(linux["c_compiler_version"]), toolkit.highest_gcc if toolkit else 99)
        glibc = toolkit.glibc if toolkit else linux["c_stdlib_version"]
        rows.append({f"{name}_version": str(gcc) for name in compilers} | {"c_stdlib_version": glibc})
    on_linux = _ON_LINUX if is_portable else ""
    keys = {name: [linux[name] + on_linux] for name in (*_COMPILERS[:2], "c_stdlib")}
    keys |= {key: [_quoted(row[key]) + on_linux for row in rows] for key in rows[0]}
    if is_portable:
        for key, values in keys.items():
            values.append((_quoted(macos[key]) if key.endswith("_version") else macos[key]) + _ON_MACOS)
    keys |= {
        f"{name}_compiler": [linux[f"{name}_compiler"]] for name in sorted(languages - {"c", "cxx", "cuda"})
    }
    if cuda:
        keys["cuda_compiler"] = [linux["cuda_compiler"]]
        keys[TOOLKIT_KEY] = [_quoted(version) + ("" if version == NO_CUDA else on_linux) for version in cuda]
    return keys


def _quoted(value: str) -> str:
    return f'"{value}"'


def forge_config(package: Package, is_v1: bool = False) -> str:
    platforms = package.matrix.platform
    providers = {
        platform.replace("-", "_"): "default" for platform in platforms if platform != DEFAULT_PLATFORM
    }
    if DEFAULT_PLATFORM not in platforms:
        providers["linux_64"] = "None"
    return fill("conda-forge.yml.j2", providers=providers, is_v1=is_v1)
