"""The variables that conda-build gives a script and rattler-build does not, so that the recipe must."""

from collections.abc import Collection, Iterable, Mapping

from feedstock_tool.render.translation.differences import (
    NOT_IN_STAGING,
    NOT_IN_TESTS,
    ONLY_IN_CONDA_BUILD,
    OTHERWISE_FOR_NOARCH,
    SET_WITH,
    variables_read,
)
from feedstock_tool.render.translation.document import Value, scalar
from feedstock_tool.render.translation.sections.draft import Draft
from feedstock_tool.render.translation.template.code import (
    EMPTY,
    Code,
    Text,
    compared,
    filtered,
    literal,
    text_of,
)
from feedstock_tool.render.translation.template.conditions import WINDOWS, Guard, chosen, excludes
from feedstock_tool.render.translation.template.names import FOLDERS, PYTHON_DIGITS, built_in

_SET_BY_BOTH = ("build_platform", "python", "target_platform")
# For Windows, and for the rest.
_IN_BUILDS = {
    "PERL": (r"%LIBRARY_BIN%\perl.exe", "${PREFIX}/bin/perl"),
    "R": (r"%SCRIPTS%\R.exe", "${PREFIX}/bin/R"),
}
_IN_TESTS = {
    "PERL": ("perl",) * 2,
    "R": ("R",) * 2,
    **dict.fromkeys(["RECIPE_DIR", "SRC_DIR"], ("%CD%", "${PWD}")),
}
_FROM_VARIANT = {
    "CONDA_PY": PYTHON_DIGITS,
    "CONDA_NPY": filtered(Code("numpy"), "version_to_buildstring"),
    "CONDA_R": Code("r_base"),
    "R_VER": Code("r_base"),
    "SHLIB_EXT": built_in("SHLIB_EXT", in_selector=False) or EMPTY,
    **dict.fromkeys(["SUBDIR", "target_platform"], Code("host_platform")),
}


def by_system(on_windows: str, elsewhere: str, given: Guard) -> Code:
    if excludes(given, (WINDOWS,)):
        return literal(elsewhere)
    return chosen([((WINDOWS,), literal(on_windows))], literal(elsewhere), given)


def in_shell(text: Text, given: Guard) -> Text:
    """Text in which the shell fills in the build's folders, where rattler-build's Jinja cannot."""
    return text_of(
        by_system(f"%{p.text}%", f"${{{p.text}}}", given) if isinstance(p, Code) and p.text in FOLDERS else p
        for p in text
    )


def lacking_in_build(code: str, is_noarch: bool, is_staging: bool, installed: Collection[str]) -> set[str]:
    """`installed` are the names of the build's requirements."""
    lacking = {
        *ONLY_IN_CONDA_BUILD,
        *(name for name, package in SET_WITH.items() if package not in installed),
    }
    lacking |= OTHERWISE_FOR_NOARCH if is_noarch else set()
    lacking |= NOT_IN_STAGING if is_staging else set()
    return variables_read(code) & (lacking if "r-base" in installed else lacking | {"R"})


def lacking_in_test(code: str) -> set[str]:
    return variables_read(code) & (ONLY_IN_CONDA_BUILD | NOT_IN_TESTS)


def supplied(draft: Draft, names: Collection[str], line: int, in_test: bool) -> dict[str, Value]:
    values = {}
    paths: Mapping[str, tuple[str, str]] = _IN_TESTS if in_test else _IN_BUILDS
    for name in sorted(names):
        if code := by_system(*paths[name], draft.built) if name in paths else _FROM_VARIANT.get(name):
            values[name] = scalar((code,))
        elif name in NOT_IN_STAGING:
            values[name] = scalar((draft.package_names[name],))
        else:
            message = f"the {'test' if in_test else 'script'} reads `{name}`, which only conda-build sets"
            draft.open_item(message, "give it under the script's `env`, or do without it", line)
    return values


def variant_keys(draft: Draft, names: Iterable[str]) -> dict[str, Value]:
    """conda-build hands a script every variant key; rattler-build only those that the recipe uses."""
    values, views = {}, [view for view, _ in draft.original.built]
    for key in sorted(set(names).intersection(draft.original.key_values).difference(_SET_BY_BOTH)):
        is_certain = key in draft.original.own_keys and all(key in view.values for view in views)
        code = Code(key) if is_certain else filtered(Code(key), "default", EMPTY)
        if {view.values.get(key) for view in views} <= {"True", "False"}:  # which rattler-build writes small
            is_true = compared(filtered(code, "lower"), "==", literal("true"))
            code = chosen([((is_true,), literal("True"))], literal("False"))
        values[key] = scalar((code,))
    return values
