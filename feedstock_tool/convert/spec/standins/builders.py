"""The functions of nixpkgs that make packages and files. Each only records its arguments."""

from feedstock_tool.convert.spec.standins.values import PythonPackage, Recorded
from feedstock_tool.nix.lib.registry import curried
from feedstock_tool.nix.values import Attrs, Function, Lazy, as_attrs


def _python_builder(name: str, overridden: Attrs) -> Attrs:
    """A stand-in for a Python builder. Of its overrides only `stdenv` counts, as a hint that it compiles."""
    return {
        "__functor": curried(lambda _, arguments: PythonPackage(name, arguments, "stdenv" in overridden)),
        "override": curried(lambda more: _python_builder(name, overridden | as_attrs(more))),
    }


def _recorder(name: str) -> Function:
    return curried(lambda arguments: Recorded(name, arguments))


def _replace_vars(file: Lazy, values: Lazy) -> Lazy:
    return Recorded("replaceVars", {"src": file, "replacements": values})


def _substitute_all(arguments: Lazy) -> Lazy:
    values = dict(as_attrs(arguments))
    return _replace_vars(values.pop("src", None), values)


def _write_text(name: Lazy, text: Lazy) -> Lazy:
    return Recorded("writeText", {"name": name, "text": text})


BUILDERS: Attrs = {
    **{name: _python_builder(name, {}) for name in ("buildPythonPackage", "buildPythonApplication")},
    **{name: _recorder(name) for name in ("buildEnv", "mkDerivation", "nix-update-script", "symlinkJoin")},
    **dict.fromkeys(["toPythonModule", "toPythonApplication"], curried(lambda package: package)),
    **dict.fromkeys(["writeText", "writeShellScript"], curried(_write_text)),
    "replaceVars": curried(_replace_vars),
    "substituteAll": curried(_substitute_all),
    "writeTextFile": _recorder("writeText"),
}
