"""Where conda-build and rattler-build read the same words differently.

Read in the sources of conda-build 26.3 and rattler-build 0.63, and tried with both.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatch

from feedstock_tool.files import read_table
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.model import Output, Pin, Requirement
from feedstock_tool.versions import package_name

# The keys of meta.yaml's `build` that only move, each with its path in recipe.yaml's.
MOVED_OPTIONS: Mapping[str, tuple[str, ...]] = {
    "entry_points": ("python", "entry_points"),
    "skip_compile_pyc": ("python", "skip_pyc_compilation"),
    "osx_is_app": ("python", "use_python_app_entrypoint"),
    "python_version_independent": ("python", "version_independent"),
    "python_site_packages_path": ("python", "site_packages_path"),
    "rpaths": ("dynamic_linking", "rpaths"),
    "binary_relocation": ("dynamic_linking", "binary_relocation"),
    "missing_dso_whitelist": ("dynamic_linking", "missing_dso_allowlist"),
    "missing_dso_allowlist": ("dynamic_linking", "missing_dso_allowlist"),
    "runpath_whitelist": ("dynamic_linking", "rpath_allowlist"),
    "runpath_allowlist": ("dynamic_linking", "rpath_allowlist"),
    "always_include_files": ("always_include_files",),
    "no_link": ("always_copy_files",),
    "ignore_prefix_files": ("prefix_detection", "ignore"),
    "has_prefix_files": ("prefix_detection", "force_file_type", "text"),
    "binary_has_prefix_files": ("prefix_detection", "force_file_type", "binary"),
}
LINKING_CHECKS = {
    "error_overlinking": "overlinking_behavior",
    "error_overdepending": "overdepending_behavior",
}
ABOUT_KEYS = {"home": "homepage", "dev_url": "repository", "doc_url": "documentation"}
ABOUT_KEYS |= {key: key for key in ("summary", "description", "license", "license_family", "license_file")}
RUN_EXPORT_KINDS = {kind: kind for kind in ("weak", "strong", "noarch")}
RUN_EXPORT_KINDS |= {f"{kind}_constrains": f"{kind}_constraints" for kind in ("weak", "strong")}
# What each tool unpacks, by the end of a file's name. A `file_name` keeps rattler-build from unpacking.
_UNPACKED_BY_BOTH = (
    ".7z",
    ".tar",
    ".tar.bz2",
    ".tar.gz",
    ".tar.lzma",
    ".tar.xz",
    ".tar.Z",
    ".tar.zst",
    ".tgz",
    ".zip",
)
UNPACKED_BY_CONDA_BUILD = (*_UNPACKED_BY_BOTH, ".whl", ".rpm", ".deb")
UNPACKED_BY_RATTLER_BUILD = (
    *_UNPACKED_BY_BOTH,
    ".taz",
    ".tbz",
    ".tbz2",
    ".tz2",
    ".tlz",
    ".txz",
    ".tzst",
    ".tar.lz",
)
# conda-build runs these by their names, and how recipe.yaml's test must ask for each.
TEST_FILE_RUNNERS = {
    ".py": "python",
    ".pl": "perl",
    ".r": "Rscript",
    ".lua": "lua",
    ".sh": "source",
    ".bat": "call",
}
# conda-build stops a Windows test after each failed command. rattler-build does so after each list item.
ERROR_CHECK = "if %errorlevel% neq 0 exit /b %errorlevel%"
STOPS_BY_ITSELF = re.compile(r"(?i)\s*if .* exit( /b)? \S+\s*")
# conda adds pip to every environment that has Python, and with it setuptools. rattler-build does not.
NEEDS_PIP = re.compile(r"\bpip\b|setup\.py")
# conda-forge's Python and R export the pin that conda-build's `pin_run_as_build` gives them.
PINNED_BY_THEMSELVES = ("python", "r-base")
# conda-build has this variant key built in, and conda-forge's pinning lacks it.
CRAN_KEY = "cran_mirror"
# rattler-build takes one address for a home page, and conda-build any text.
ADDRESS = re.compile(r"(?i)[a-z][a-z0-9+.-]*://[^\s,/]+(/((?!,\w+://)\S)*(?<!,))?")
PIP_CHECK = re.compile(r"(python -m )?pip check")
R_LIBRARY = re.compile(r"""(?:\$R|\$\{R\}|"%R%") -e "library\('([^']+)'\)\"""")

# The variables that only conda-build sets: for any build, for a noarch one, and for a test.
ONLY_IN_CONDA_BUILD = frozenset(
    [
        *("CONDA_NPY", "CONDA_PERL", "CONDA_PY", "CONDA_R", "LUA", "LUA_INCLUDE_DIR", "LUA_VER", "PERL"),
        *("GIT_BUILD_STR", "GIT_DESCRIBE_HASH", "GIT_DESCRIBE_NUMBER", "GIT_DESCRIBE_TAG", "GIT_FULL_HASH"),
        *("PERL_VER", "SYS_PREFIX", "SYS_PYTHON", "TOP_PKG_NAME", "TOP_PKG_VERSION"),
    ]
)
OTHERWISE_FOR_NOARCH = frozenset(["SHLIB_EXT", "SUBDIR", "target_platform"])
NOT_IN_TESTS = frozenset(["ARCH", "BUILD_PREFIX", "R", "R_VER", "RECIPE_DIR", "SRC_DIR"])
# A staging build has those of the first output that takes from it.
NOT_IN_STAGING = frozenset(["PKG_BUILDNUM", "PKG_NAME", "PKG_VERSION"])
# rattler-build sets these only where the build has the package.
SET_WITH = {"NPY_VER": "numpy", **dict.fromkeys(["PY_VER", "SP_DIR", "STDLIB_DIR"], "python")}
# conda-build adds these to a test's environment by the files that it runs.
INTERPRETERS = {".py": "python", ".pl": "perl", ".r": "r-base", ".lua": "lua"}
_READ = re.compile(r"\$\{?(\w+)|[%!](\w+)[%!]")
_ASSIGNED = re.compile(
    r"""(?im)(?:^|[;&|(]|\bexport|\blocal|\bset)\s*"?(\w+)=(?!"?\$\{?\1\b)|\bfor (\w+) in"""
)
_COMMENT = re.compile(r"(?im)^\s*(#|rem |::).*")


def with_called_scripts(text: str, folder: RecipeFolder) -> str:
    """A script's code, and that of the recipe's other scripts that it names."""
    texts, left = [_COMMENT.sub("", text)], [name for name in folder.names if name.endswith((".sh", ".bat"))]
    for code in texts:
        named = [
            name for name in left if re.search(rf"(?<![\w.-]){re.escape(name.rpartition('/')[2])}", code)
        ]
        left = [name for name in left if name not in named]
        texts += (_COMMENT.sub("", folder.text(name) or "") for name in named)
    return "\n".join(texts)


def variables_read(code: str) -> set[str]:
    """The variables that a shell or batch script reads and does not set."""
    read, assigned = ({a or b for a, b in pattern.findall(code)} for pattern in (_READ, _ASSIGNED))
    return read - assigned


def pins_in_cycles(outputs: Sequence[Output]) -> Iterator[Requirement]:
    """The requirements by which outputs wait for each other. rattler-build counts every pin among them."""
    names = {output.name for output in outputs}
    edges = {
        output.name: [
            requirement
            for section in ("build", "host", "run", "run_constrained", "run_exports")
            for requirement in output.required(section)
            if requirement.name in names - {output.name}
            and (section in ("build", "host") or requirement.pin in (Pin.SUBPACKAGE, Pin.EXACT_SUBPACKAGE))
        ]
        for output in outputs
    }
    for name, own in edges.items():
        for requirement in own:
            reached = [requirement.name]
            for other in reached:
                reached += {edge.name for edge in edges[other]}.difference(reached)
            if name in reached:
                yield requirement


def needed_for_imports(requires: Iterable[str], modules: Iterable[str]) -> list[str]:
    """The test requirements without which an import might fail. recipe.yaml's import test can have none."""
    tools = ["pip"] if any("test" in module for module in modules) else read_table("test_tools")["names"]
    return [spec for spec in requires if not _is_among(package_name(spec), tools)]


def _is_among(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def import_language(name: str) -> str:
    """conda-build goes by a package's name to tell which language its `imports` are in."""
    return next((language for language in ("r", "perl", "lua") if name.startswith(f"{language}-")), "python")
