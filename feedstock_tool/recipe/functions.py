"""The names that conda-build gives a recipe's Jinja."""

import re
from collections.abc import Mapping
from typing import Any

from feedstock_tool.recipe.model import short_python
from feedstock_tool.recipe.sandbox import Unknown

# These stand in the rendered text until the outputs are known.
PIN = re.compile(r" \$\{PIN/(\w+)/([x.]*)/([x.]*)\}")
_NATIVE_COMPILERS = {"c": "gcc", "cxx": "gxx", "fortran": "gfortran"}
_BARE_VERSION = re.compile(r"[\w.-]+ +[\w.-]+")


def with_star(match_spec: str) -> str:
    """conda-build reads a version from a variant as a prefix: `14` is `14.*`."""
    return f"{match_spec}.*" if _BARE_VERSION.fullmatch(match_spec) else match_spec


class _Environ(dict[str, Any]):
    """The variables of a build. `get` gives its default for any other, as it would on a clean machine."""

    def __missing__(self, name: str) -> Unknown:
        return Unknown(name=name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self or default is None else default


class Functions:
    def __init__(self, platform: str, variant: Mapping[str, str], environment: Mapping[str, str]) -> None:
        self.platform = platform
        self.variant = variant
        self.environment = environment
        self.toolchains: dict[str, str] = {}  # each requirement that was given out, with its variant key

    def names(self) -> dict[str, object]:
        python = short_python(self.variant.get("python", ""))
        known = {
            **{
                name: f"${{{name}}}" for name in ("PREFIX", "BUILD_PREFIX", "PYTHON", "RECIPE_DIR", "SRC_DIR")
            },
            **{
                name: f"${{{name}}}"
                for name in ("PKG_NAME", "PKG_VERSION", "PKG_BUILDNUM", "PKG_HASH", "SP_DIR")
            },
            "CONDA_PY": python.replace(".", ""),
            "PY_VER": python,
            "SHLIB_EXT": {"osx": ".dylib", "win": ".dll"}.get(self.platform[:3], ".so"),
            "SUBDIR": self.platform,
            **self.environment,
        }
        return {
            **known,
            "environ": _Environ(self.variant, **known),
            "compiler": lambda language: self._toolchain(language, "compiler"),
            "stdlib": lambda language: self._toolchain(language, "stdlib"),
            "cdt": self._cdt,
            "pin_compatible": _pin_compatible,
            "pin_subpackage": _pin_subpackage,
        }

    def _toolchain(self, language: str, kind: str) -> str:
        key = f"{language}_{kind}"
        default = _NATIVE_COMPILERS.get(language, language) if kind == "compiler" else language
        name = f"{self.variant.get(key, default)}_{self.platform}"
        text = with_star(f"{name} {self.variant.get(key + '_version', '')}".strip())
        self.toolchains[text] = key
        return text

    def _cdt(self, package: str) -> str:
        name, space, rest = str(package).partition(" ")
        machine = self.platform.partition("-")[2].replace("64", "x86_64", self.platform.endswith("-64"))
        system, machine = self.variant.get("cdt_name", "cos7"), self.variant.get("cdt_arch", machine)
        return f"{name}-{system}-{machine}{space}{rest}"


def _pin_compatible(
    package_name: str,
    lower_bound: object = None,
    upper_bound: object = None,
    min_pin: object = None,
    max_pin: object = None,
    exact: bool = False,
) -> str:
    return f"{package_name} ${{PIN/compatible//}}"


def _pin_subpackage(
    subpackage_name: str, min_pin: str | None = "x.x.x.x.x.x", max_pin: str | None = "x", exact: bool = False
) -> str:
    low, high = (re.sub(r"[^.]+", "x", str(pin or "")) for pin in (min_pin, max_pin))
    return f"{subpackage_name} ${{PIN/{'exact' if exact else 'range'}/{low}/{high}}}"


def pin_range(version: str, min_pin: str, max_pin: str) -> str:
    """The range that `x.x`-style pins make of a version."""
    parts = re.split(r"[._]", version.partition("+")[0])
    low = ".".join(parts[: min_pin.count("x")])
    kept = parts[: max_pin.count("x")]
    last = re.match(r"(\d*)(.*)", kept[-1]) if kept else None
    high = ".".join([*kept[:-1], f"{int(last[1] or 0) + 1}{'a' if last[2] else '.0a0'}"]) if last else ""
    return ",".join(filter(None, [low and f">={low}", high and f"<{high}"]))
