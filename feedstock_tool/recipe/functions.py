"""The names that conda-build and rattler-build give a recipe's Jinja."""

import re
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from feedstock_tool.platforms import SELECTOR_NAMES, Target
from feedstock_tool.recipe.model import is_static, short_python
from feedstock_tool.recipe.unknown import Observed, Unknown, observed, only_at_build
from feedstock_tool.recipe.v1_language import platform_names
from feedstock_tool.versions import admits, version_range

# These stand in the rendered text until the outputs are known.
PIN = re.compile(r" \$\{PIN/(\w+)/([\w.]*)/([\w.]*)\}")
_EVERY_PART = "x.x.x.x.x.x"
_NATIVE_COMPILERS = {"c": "gcc", "cxx": "gxx", "fortran": "gfortran"}
_BARE_VERSION = re.compile(r"[\w.-]+ +[\w.-]+")
_FOLDERS = ("BUILD_PREFIX", "PREFIX", "PYTHON", "RECIPE_DIR", "SP_DIR", "SRC_DIR")
_AS_TEXT = {
    name: f"${{{name}}}" for name in (*_FOLDERS, "PKG_BUILDNUM", "PKG_HASH", "PKG_NAME", "PKG_VERSION")
}
_LOADERS = ("load_file_data", "load_file_regex", "load_npm", "load_setup_py_data", "load_setuptools")
_AT_BUILD = {
    name: only_at_build(name)
    for name in (*_LOADERS, "load_str_data", "ccache", "datetime", "installed", "resolved_packages", "time")
}
_V1_BOUNDS = {"min_pin": "lower_bound", "max_pin": "upper_bound"}


def with_star(match_spec: str) -> str:
    """Adds `.*` to a match spec's bare version, since a variant's `14` means `14.*`."""
    return f"{match_spec}.*" if _BARE_VERSION.fullmatch(match_spec) else match_spec


class _Environ(dict[str, Any]):
    """The variables of a build. `get` gives its default for any other, as it would on a clean machine."""

    def __missing__(self, name: str) -> Unknown:
        _note_asked(name)
        return only_at_build(name)

    def get(self, name: str, default: Any = None) -> Any:
        _note_asked(name)
        return self[name] if name in self or default is None else default


def _note_asked(name: object) -> None:
    observed.get(Observed()).environment.add(str(name))


class Functions:
    def __init__(self, target: Target, values: Mapping[str, str], environment: Mapping[str, str]) -> None:
        self.target = target
        self.values = values
        self.environment = environment
        self.toolchains: dict[str, str] = {}  # each requirement that was given out, with its variant key

    def conda_build(self) -> dict[str, object]:
        python = short_python(self.values.get("python", ""))
        known = {
            **_AS_TEXT,
            "CONDA_PY": python.replace(".", ""),
            "PY_VER": python,
            "SHLIB_EXT": {"osx": ".dylib", "win": ".dll"}.get(self.target.platform[:3], ".so"),
            "SUBDIR": self.target.platform,
            **self.environment,
        }
        return {
            **_AT_BUILD,
            **known,
            **self._shared(is_v1=False),
            "environ": _Environ(self.values, **known),
            "pin_compatible": _pin_compatible,
            "pin_subpackage": _pin_in_meta_yaml,
        }

    def rattler_build(self) -> dict[str, object]:
        return {
            **platform_names(self.target.platform),
            **_PLATFORM_TESTS,
            **self._shared(is_v1=True),
            **dict.fromkeys(["target_platform", "host_platform"], self.target.platform),
            "build_platform": self.target.built_on,
            "hash": _AS_TEXT["PKG_HASH"],
            "build_number": _AS_TEXT["PKG_BUILDNUM"],
            **{name: only_at_build(name) for name in ("git", "load_from_file")},
            "env": SimpleNamespace(get=self._variable, get_default=_no_get_default, exists=self._is_set),
            "match": _match,
            "pin_compatible": _pin_compatible_in_recipe_yaml,
            "pin_subpackage": _pin_in_recipe_yaml,
        }

    def _shared(self, is_v1: bool) -> dict[str, object]:
        return {
            "compiler": lambda language: self._toolchain(language, "compiler", is_v1),
            "stdlib": lambda language: self._toolchain(language, "stdlib", is_v1),
            "cdt": self._cdt,
        }

    def _variable(self, name: str, *more: object, default: object = None) -> object:
        if more:
            raise TypeError("`env.get` takes its default as `default=…`")
        return _Environ(self.environment).get(name, default)

    def _is_set(self, name: str) -> bool:
        _note_asked(name)
        return name in self.environment

    def _toolchain(self, language: str, kind: str, is_v1: bool) -> str:
        toolchain = f"{language}_{kind}"
        key = toolchain.replace("-", "_") if is_v1 else toolchain
        observed.get().read |= {key, f"{key}_version"}
        default = _NATIVE_COMPILERS.get(language, language) if kind == "compiler" else language
        name = f"{self.values.get(key, default)}_{self.target.platform}"
        text = with_star(f"{name} {self.values.get(key + '_version', '')}".strip())
        self.toolchains[text] = toolchain
        return text

    def _cdt(self, package: str) -> str:
        observed.get().read |= {"cdt_name", "cdt_arch"}
        name, space, rest = str(package).partition(" ")
        machine = self.target.platform.replace("-64", "-x86_64").partition("-")[2]
        system, machine = self.values.get("cdt_name", "cos7"), self.values.get("cdt_arch", machine)
        return f"{name}-{system}-{machine}{space}{rest}"


def _platform_test(name: str) -> object:
    return lambda platform: name in SELECTOR_NAMES.get(platform, ())


_PLATFORM_TESTS = {f"is_{name}": _platform_test(name) for name in ("linux", "osx", "unix")}
_PLATFORM_TESTS["is_windows"] = _platform_test("win")


def _no_get_default(*_: object) -> None:
    raise TypeError("there is no `env.get_default`; write `env.get(name, default=…)`")


def _match(version: object, versions: object) -> bool:
    if isinstance(version, Unknown) or not is_static(f"{version}{versions}"):
        return bool(version if isinstance(version, Unknown) else only_at_build("match"))
    if (accepted := version_range(f"x {versions}")) is None:
        raise ValueError(f"`{versions}` is not a version range")
    if re.fullmatch(r"[\d.]+", str(versions)):
        raise ValueError(f"`{versions}` is not a version range; write `=={versions}` or `{versions}.*`")
    return admits(accepted, str(version).partition(" ")[0].removesuffix(".*"))


def _pin_compatible(
    package_name: str,
    lower_bound: object = None,
    upper_bound: object = None,
    min_pin: object = _EVERY_PART,
    max_pin: object = "x",
    exact: bool = False,
    **_: object,
) -> str:
    bounds = compatible_bounds(lower_bound, upper_bound, min_pin, max_pin)
    return _pin(package_name, "same" if exact else "compatible", *bounds)


def compatible_bounds(
    lower_bound: object, upper_bound: object, min_pin: object, max_pin: object
) -> tuple[str, str]:
    """The arguments of a pin in meta.yaml as the two bounds of one in recipe.yaml. Empty is no bound."""
    low, high = (re.sub(r"[^.]+", "x", str(pin or "")) for pin in (min_pin, max_pin))
    if upper_bound:  # then `min_pin` only says whether there is a lower bound
        return str(lower_bound or (low and _EVERY_PART)), str(upper_bound)
    if lower_bound and is_static(version := str(lower_bound)):  # it stands in for the installed version
        return pin_range(version, low, "").removeprefix(">="), pin_range(version, "", high).removeprefix("<")
    return low, high


def _pin_in_meta_yaml(
    subpackage_name: object, min_pin: object = _EVERY_PART, max_pin: object = "x", exact: bool = False
) -> str:
    return _pin(subpackage_name, "exact" if exact else "range", *compatible_bounds("", "", min_pin, max_pin))


def _pin_in_recipe_yaml(name: object, *more: object, **options: object) -> str:
    for option in options:
        if option in _V1_BOUNDS:
            raise TypeError(f"recipe.yaml has `{_V1_BOUNDS[option]}` in place of `{option}`")
        if option not in ("lower_bound", "upper_bound", "exact", "build"):
            raise TypeError(f"a pin has no option `{option}`")
    if more:
        raise TypeError("a pin takes its bounds by name, as in `upper_bound='x.x'`")
    if "exact" in options and len(options) > 1:
        raise TypeError("`exact` goes with no other option of a pin")
    low, high = options.get("lower_bound", _EVERY_PART), options.get("upper_bound", "x")
    return _pin(name, "exact" if options.get("exact") else "range", low, high)


def _pin_compatible_in_recipe_yaml(name: str, *more: object, **options: object) -> str:
    pin = _pin_in_recipe_yaml(name, *more, **options)  # both take the same arguments
    return pin.replace("${PIN/exact", "${PIN/same").replace("${PIN/range", "${PIN/compatible")


def _pin(name: object, kind: str, lower_bound: object, upper_bound: object) -> str:
    """`exact` and `range` pin another output. `same` and `compatible` do the like for what `host` gets."""
    bounds = (lower_bound, upper_bound) if kind in ("range", "compatible") else ("", "")
    low, high = (re.sub(r"[^\w.]", "", str(bound or "")) for bound in bounds)
    return f"{name} ${{PIN/{kind}/{low}/{high}}}"


def pin_range(version: str, low: str, high: str) -> str:
    """The range that two bounds make of a version. A bound is `x.x`-style, or a version itself."""
    epoch, mark, release = version.partition("+")[0].rpartition("!")
    parts = re.split(r"[._]", release)
    if low.startswith("x"):
        low = epoch + mark + ".".join(parts[: low.count("x")])
    if high.startswith("x"):
        *kept, last = parts[: high.count("x")]
        digits = re.sub(r"\D.*", "", last)
        high = (
            epoch
            + mark
            + ".".join([*kept, f"{int(digits[:18] or 0) + 1}{'.0a0' if digits == last else 'a'}"])
        )
    return ",".join(filter(None, [low and f">={low}", high and f"<{high}"]))
