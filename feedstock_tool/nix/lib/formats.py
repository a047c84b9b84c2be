"""JSON, TOML and hashes."""

import hashlib
import json
import tomllib

from feedstock_tool.nix.lib.registry import Theme, curried
from feedstock_tool.nix.operators import interpolated
from feedstock_tool.nix.source import NixError
from feedstock_tool.nix.strings import Str, check_length
from feedstock_tool.nix.values import Attrs, Lazy, Value, apply, as_text, force

theme = Theme()

theme.constant(Str.of("sha256-" + "A" * 43 + "="), lib="fakeHash")
theme.constant(Str.of("0" * 64), lib="fakeSha256")


def from_python(data: object) -> Value:
    if isinstance(data, dict):
        return {name: from_python(value) for name, value in data.items()}
    if isinstance(data, list | tuple):
        return [from_python(item) for item in data]
    return data if data is None or isinstance(data, int | float) else Str.of(str(data))


@theme.function(builtin="toJSON", lib="strings.toJSON")
def to_json(lazy: Lazy) -> Str:
    value = force(lazy)
    if value is None or isinstance(value, int | float):
        return Str.of(json.dumps(value))
    if isinstance(value, list):
        return Str.join([Str.of("["), Str.join(map(to_json, value), Str.of(",")), Str.of("]")])
    if isinstance(value, dict) and not value.keys() & {"outPath", "__toString"}:
        members = (
            Str.join([to_json(Str.of(name)), to_json(value[name])], Str.of(":")) for name in sorted(value)
        )
        return Str.join([Str.of("{"), Str.join(members, Str.of(",")), Str.of("}")])
    text = Str(
        p._replace(text=json.dumps(p.text, ensure_ascii=False)[1:-1]) for p in interpolated(value).pieces
    )
    check_length(len(text.text))
    return Str.join([Str.of('"'), text, Str.of('"')])


@theme.function(builtin="fromJSON", lib="strings.fromJSON")
def from_json(text: Lazy) -> Lazy:
    try:
        return from_python(json.loads(as_text(text)))
    except ValueError as error:
        raise NixError(f"invalid JSON: {error}") from None


@theme.function(both="fromTOML")
def from_toml(text: Lazy) -> Lazy:
    try:
        return from_python(tomllib.loads(as_text(text)))
    except ValueError as error:
        raise NixError(f"invalid TOML: {error}") from None


def file_functions(builtins: Attrs) -> Attrs:
    """The members of `lib` that read files, through the `builtins` of one evaluator."""
    read = builtins["readFile"]
    return {
        "readFile": read,
        "pathExists": builtins["pathExists"],
        "fileContents": curried(lambda path: Str.of(as_text(apply(read, path)).removesuffix("\n"))),
        "importJSON": curried(lambda path: from_json(apply(read, path))),
        "importTOML": curried(lambda path: from_toml(apply(read, path))),
    }


def hash_algorithm(name: Lazy) -> str:
    if as_text(name) not in ("md5", "sha1", "sha256", "sha512"):
        raise NixError(f"unknown hash algorithm `{as_text(name)}`", help="use md5, sha1, sha256 or sha512")
    return as_text(name)


@theme.function(builtin="hashString")
def hash_string(algorithm: Lazy, text: Lazy) -> Lazy:
    return Str.of(hashlib.new(hash_algorithm(algorithm), as_text(text).encode()).hexdigest())
