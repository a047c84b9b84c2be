"""Options for CMake, Meson and configure scripts."""

from feedstock_tool.nix.lib.registry import Theme
from feedstock_tool.nix.operators import interpolated
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import Lazy, as_bool, as_text

theme = Theme()


def _text(*parts: "str | Lazy") -> Str:
    return Str.join(Str.of(part) if isinstance(part, str) else interpolated(part) for part in parts)


def _switch(on: Lazy, yes: str, no: str, name: Lazy, *value: Lazy) -> Str:
    if not as_bool(on):
        return _text("--", no, "-", name)
    return _text("--", yes, "-", name, *(("=", *value) if value else ()))


theme.library(
    cmakeOptionType=lambda kind, name, value: _text("-D", name, ":", as_text(kind).upper(), "=", value),
    cmakeFeature=lambda name, value: _text("-D", name, ":STRING=", value),
    cmakeBool=lambda name, on: _text("-D", name, ":BOOL=", "TRUE" if as_bool(on) else "FALSE"),
    mesonOption=lambda name, value: _text("-D", name, "=", value),
    mesonBool=lambda name, on: _text("-D", name, "=", "true" if as_bool(on) else "false"),
    mesonEnable=lambda name, on: _text("-D", name, "=", "enabled" if as_bool(on) else "disabled"),
    enableFeature=lambda on, name: _switch(on, "enable", "disable", name),
    enableFeatureAs=lambda on, name, value: _switch(on, "enable", "disable", name, value),
    withFeature=lambda on, name: _switch(on, "with", "without", name),
    withFeatureAs=lambda on, name, value: _switch(on, "with", "without", name, value),
)
