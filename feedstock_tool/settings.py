"""A repository's settings, and the matrix options that the command line shares with them."""

import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from feedstock_tool.credentials import without_credentials
from feedstock_tool.cuda.capabilities import Capability
from feedstock_tool.cuda.pytorch import KNOWN_VERSIONS
from feedstock_tool.cuda.toolkits import NO_CUDA, Toolkits, built_in_toolkits
from feedstock_tool.diagnostics import Location, ToolError, UsageError, did_you_mean
from feedstock_tool.files import read_text
from feedstock_tool.names import is_package_name
from feedstock_tool.placement import Rule, checked_rules
from feedstock_tool.platforms import DEFAULT_PLATFORM, SELECTOR_NAMES
from feedstock_tool.pythons import CURRENT_PYTHONS, pythons
from feedstock_tool.quantities import size_in
from feedstock_tool.versions import version_range


@dataclass(frozen=True)
class Matrix:
    """Values for each axis of a build matrix. An empty axis means that nothing was said about it."""

    cuda: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()
    python: tuple[str, ...] = ()
    platform: tuple[str, ...] = ()
    pytorch: tuple[str, ...] = ()
    # The platforms that get only some of the capabilities, each with its own. Only the settings give these.
    capabilities_by_platform: tuple[tuple[str, tuple[str, ...]], ...] = ()

    @classmethod
    def of(cls, axes: Mapping[str, tuple[str, ...]]) -> "Matrix":
        return cls(**axes, capabilities_by_platform=())

    def over(self, fallback: "Matrix") -> "Matrix":
        if self.capabilities:
            fallback = replace(fallback, capabilities_by_platform=())
        return replace(fallback, **{axis: values for axis, values in vars(self).items() if values})


DEFAULT_MATRIX = Matrix(
    cuda=("12.9", "13.0"),
    capabilities=("7.5", "8.0", "8.6", "9.0", "10.0", "12.0"),
    python=CURRENT_PYTHONS[1:],
    platform=(DEFAULT_PLATFORM,),
)
SETTINGS_FILE = "feedstock-tool.toml"
REMOTE_CACHE_VARIABLE = "FEEDSTOCK_TOOL_COMPILE_CACHE_REMOTE"
PUBLISH_TO_VARIABLE = "FEEDSTOCK_TOOL_PUBLISH_TO"
STEPS = ("patch", "minor", "major")
AXES = ("cuda", "capabilities", "python", "platform", "pytorch")
MOST_SHARDS = 256  # as many as GitHub allows in a matrix


@dataclass(frozen=True)
class Settings:
    root: Path  # the folder of the settings file, which may also hold `lint_rules/`
    matrix: Matrix = field(default_factory=Matrix)
    toolkits: Toolkits = field(default_factory=built_in_toolkits)
    maintainers: tuple[str, ...] = ()
    channels: tuple[str, ...] = ("conda-forge",)
    ignore: tuple[str, ...] = ()
    ignore_in: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    pinning: Path | None = None
    pypi_url: str = ""
    pypi_url_from_env: bool = False
    names: Mapping[str, str] = field(default_factory=dict)  # conda's name for each of nixpkgs or PyPI
    mirrors: Mapping[str, str] = field(default_factory=dict)  # the start of an address, and what replaces it
    bump_step: Mapping[str, str] = field(default_factory=dict)  # by a pattern of feedstocks' names
    bump_ignore: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # ranges of versions, likewise
    bump_follows_upstream: bool = True  # the bot also edits requirements and patches
    bump_mends: bool = False  # its workflow rehearses and mends before it opens a pull request
    compile_cache_size: str = "20GB"
    compile_cache_remote: str = ""  # an address of ccache's remote storage, with its options
    publish_to: str = ""  # a folder or an address
    publish_public: bool = False  # on Anaconda's service
    # The labels of GitHub's runners, by a pattern of feedstocks' names and then by platform.
    runners: Mapping[str, Mapping[str, tuple[str, ...]]] = field(default_factory=dict)
    shards: Mapping[str, int] = field(default_factory=dict)  # by a pattern of feedstocks' names
    slurm: tuple[Rule, ...] = ()

    def shards_of(self, feedstock: str) -> int:
        """Into how many shards each job of a feedstock is split. The last pattern that matches counts."""
        return next(
            (n for pattern, n in reversed([*self.shards.items()]) if fnmatchcase(feedstock, pattern)), 1
        )


def known_values(axis: str, toolkits: Toolkits) -> list[str]:
    if axis == "python":
        free_threaded = pythons("3.13")
        return [name for p in pythons("3.6") for name in ([p, f"{p}t"] if p in free_threaded else [p])]
    return {
        "cuda": [NO_CUDA, *toolkits],
        "capabilities": list(map(str, toolkits.capabilities)),
        "pytorch": list(KNOWN_VERSIONS),
        "platform": list(SELECTOR_NAMES),
    }[axis]


def checked_axis(axis: str, values: Iterable[str], toolkits: Toolkits) -> tuple[str, ...]:
    """The values of one axis, each once and in their natural order."""
    known, values = known_values(axis, toolkits), list(values)
    for value in values:
        if value not in known:
            otherwise = ", or describe it in the `toolkits` setting" if axis == "cuda" else ""
            help = f"choose from {', '.join(known)}{otherwise}"
            raise UsageError(f"`{value}` is not a known value for {axis}", help=help)
    return tuple(value for value in known if value in values)


def checked_maintainers(handles: Iterable[str]) -> tuple[str, ...]:
    handles = tuple(dict.fromkeys(handle.removeprefix("@") for handle in handles))
    for handle in handles:
        if not re.fullmatch(r"[A-Za-z0-9][\w-]*(/[\w.-]+)?", handle):
            raise UsageError(f"`{handle}` is not a GitHub handle", help="give a user name, or org/team")
    return handles


def load_settings(start: Path) -> Settings:
    """The settings nearest to `start`, looking upwards as far as the root of its git repository."""
    start = start.absolute()
    for folder in (start, *start.parents):
        if found := settings_in(folder):
            return found[1]
        if (folder / ".git").exists():
            return Settings(folder)
    return Settings(start)


def settings_in(folder: Path) -> tuple[Path, Settings] | None:
    """The folder's own settings, with their file."""
    for name, section in ((SETTINGS_FILE, ()), ("pyproject.toml", ("tool", "feedstock-tool"))):
        if (folder / name).is_file() and (settings := _read(folder / name, section)):
            return folder / name, settings
    return None


def _read(path: Path, section: tuple[str, ...]) -> Settings | None:
    try:
        text = read_text(path)
        table: Any = tomllib.loads(text)
    except ToolError as error:
        raise UsageError(error.message, error.location, error.help) from None
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"line (\d+)", str(error))
        location = Location.of_line(path, text, int(line[1]) if line else len(text))
        location = replace(location, excerpt=without_credentials(location.excerpt))
        raise UsageError(f"invalid TOML: {error}", location, "mend the syntax here") from None
    for key in section:
        table = table.get(key) if isinstance(table, dict) else None
    if not isinstance(table, dict):
        return None
    values: dict[str, Any] = {"toolkits": built_in_toolkits()}
    for key in sorted(table, key=lambda key: key != "toolkits"):  # since `cuda` may name those
        try:
            values[key.replace("-", "_")] = _checked(key, table[key], values["toolkits"])
        except UsageError as error:
            start = max(0, text.find(".".join(section)))
            found = re.compile(rf"^[ \t\[]*\"?{re.escape(key)}\b", re.MULTILINE).search(text, start)
            error.location = Location.of_line(
                path, text, text.count("\n", 0, found.end() if found else 0) + 1
            )
            error.location = replace(error.location, excerpt=without_credentials(error.location.excerpt))
            raise
    if "pinning" in values:
        values["pinning"] = path.parent / values["pinning"]
    if values.get("publish_to") and "://" not in values["publish_to"]:
        values["publish_to"] = str(path.parent / Path(values["publish_to"]).expanduser())
    if "channels" in values:
        values["channels"] = tuple(
            str(path.parent / name) if "/" in name and (path.parent / name).is_dir() else name
            for name in values["channels"]
        )
    of_capabilities = values.pop("capabilities", Matrix())
    matrix = replace(of_capabilities, **{axis: values.pop(axis) for axis in AXES if axis in values})
    return Settings(path.parent, matrix, **values)


def _checked(key: str, value: object, toolkits: Toolkits) -> object:
    if key == "capabilities":
        return _capabilities(key, value, toolkits)
    if key in AXES:
        return checked_axis(key, _texts(key, value), toolkits)
    if key not in _CHECKS:
        known = f"the settings are {', '.join(NAMES)}"
        raise UsageError(f"unknown setting `{key}`", help=did_you_mean(key, NAMES, known))
    return _CHECKS[key](key, value)


def _texts(key: str, value: object) -> tuple[str, ...]:
    if (
        not isinstance(value, list)
        or not (value or key not in (*AXES, "channels"))
        or not all(isinstance(item, str) for item in value)
    ):
        raise UsageError(
            f"`{key}` must be a list of one or more strings", help=f'write {key} = ["…"], quoting numbers too'
        )
    return tuple(value)


def _capabilities(key: str, value: object, toolkits: Toolkits) -> Matrix:
    """A list, or a table of lists by platform. Its platforms are the matrix's, unless others are set."""
    if not isinstance(value, dict) or not value:
        return Matrix(capabilities=checked_axis(key, _texts(key, value), toolkits))
    table = {  # an empty list is refused too
        name: checked_axis(key, _texts(f"{key}.{name}", value[name] or None), toolkits)
        for name in checked_axis("platform", value, toolkits)
    }
    every = checked_axis(key, (capability for own in table.values() for capability in own), toolkits)
    return Matrix(capabilities=every, platform=tuple(table), capabilities_by_platform=tuple(table.items()))


def _shards(key: str, value: object) -> dict[str, int]:
    table: dict[str, Any] = value if isinstance(value, dict) else {"*": value}
    if not all(type(count) is int and 1 <= count <= MOST_SHARDS for count in table.values()):
        help = f'write {key} = {{ "flash*" = 8 }}, with quotes around a name that holds a dot'
        raise UsageError(f"`{key}` must be a number from 1 to {MOST_SHARDS}, or a table of those", help=help)
    return table


def _flag(key: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"`{key}` must be true or false", help="write it without quotes")
    return value


def _text(key: str, value: object) -> str:
    if not isinstance(value, str):
        raise UsageError(f"`{key}` must be a string", help="write it in quotes")
    return value


def _texts_by_name(key: str, value: object) -> dict[str, tuple[str, ...]]:
    if not isinstance(value, dict):
        raise UsageError(f"`{key}` must be a table", help=f'write {key} = {{ "name-*" = ["…"] }}')
    return {name: _texts(key, texts) for name, texts in value.items()}


def _steps(key: str, value: object) -> dict[str, str]:
    table: dict[str, Any] = value if isinstance(value, dict) else {"*": value}
    if not all(step in STEPS for step in table.values()):
        help = f'write {key} = "minor", or {key} = {{ "name-*" = "patch" }}'
        raise UsageError(f"`{key}` must be one of {', '.join(STEPS)}, or a table of those", help=help)
    return table


def _ranges_by_name(key: str, value: object) -> dict[str, tuple[str, ...]]:
    table = {}
    for name, texts in _texts_by_name(key, value).items():
        ranges = {text: version_range(f"x {text.replace(' ', '')}") for text in texts}
        if wrong := [text for text in texts if not ranges[text] or not re.match(r"[\d<>=!~*]", text)]:
            help = 'write "1.5.0", "1.5.*" or ">=2,<3"'
            raise UsageError(f"`{wrong[0]}` is not a version or a range of them", help=help)
        table[name] = tuple(filter(None, ranges.values()))
    return table


def _names(key: str, value: object) -> dict[str, str]:
    if not isinstance(value, dict) or not all(isinstance(name, str) for name in value.values()):
        help = f'write {key} = {{ opencv4 = "py-opencv" }}, with quotes around a name that holds a dot'
        raise UsageError(f"`{key}` must be a table of strings", help=help)
    for name in filter(None, value.values()):
        if not is_package_name(name):
            raise UsageError(f"`{name}` is not a conda package name", help="give the name alone")
    return value


def _mirrors(key: str, value: object) -> dict[str, str]:
    if not isinstance(value, dict):
        raise UsageError(f"`{key}` must be a table", help=f'write {key} = {{ "https://…" = "https://…" }}')
    return {start.removesuffix("/") + "/": _url(key, address) + "/" for start, address in value.items()}


def _url(key: str, value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"https?://[\w.:/~%+-]+", value):
        raise UsageError(f"`{key}` must be an http or https address", help="give it without credentials")
    return value.rstrip("/")


def _toolkits(key: str, value: object) -> Toolkits:
    """Each entry has the form of those in data/cuda.toml, and inherits from the toolkit before it."""
    checks: Mapping[str, Callable[[Any], object]] = {
        "gcc": lambda gcc: type(gcc) is int and gcc > 0,
        "glibc": lambda glibc: isinstance(glibc, str) and re.fullmatch(r"2\.\d\d", glibc),
        **dict.fromkeys(["adds", "drops"], lambda names: all(map(Capability.parse, _texts(key, names)))),
    }
    help = f'write {key} = {{ "13.5" = {{ gcc = 16, glibc = "2.28", adds = [], drops = [] }} }}'
    if not isinstance(value, dict):
        raise UsageError(f"`{key}` must be a table", help=help)
    for version, entry in value.items():
        if not re.fullmatch(r"(1[2-9]|[2-9]\d)\.\d", version) or not isinstance(entry, dict):
            message = f"`{version}` must be a quoted version such as 12.0 or 13.5, and have a table"
            raise UsageError(message, help=help)
        for name in (name for name, given in entry.items() if name not in checks or not checks[name](given)):
            raise UsageError(f"`{name}` of the toolkit {version} is not understood", help=help)
    return Toolkits.described(value)


def _size(key: str, value: object) -> str:
    number, unit = size_in(key, value)
    return f"{number}{'k' if unit == 'K' else unit}B"


def checked_remote_cache(key: str, value: object) -> str:
    """An address of ccache's remote storage, which ccache's options may follow."""
    host = r"([^/\s@]*@)?([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[^\s|]*)?"
    options = r"([ |](read-only|@?[\w-]+=[!-~]*))*"
    pattern = rf"((redis|http)://{host}|redis\+unix:[^\s|]+|file:/[^\s|]*){options}|"
    if not isinstance(value, str) or not re.fullmatch(pattern, value.strip()):
        help = "write redis://HOST:PORT, http://HOST/PATH or file:///FOLDER, with %20 for a space"
        raise UsageError(f"`{key}` must be an address of ccache's remote storage", help=help)
    return value.strip()


def checked_target(key: str, value: object) -> str:
    """A channel to publish to. An empty text stands for none."""
    target = _text(key, value)
    address = (
        r"s3://[\w.-]+(/[^\s?#]*)?|https?://([^\s/]*@)?([\w.-]+|\[[\da-f:]+\])(:\d+)?/[^\s?#]+|file:///.+"
    )
    if "\0" in target or (re.match(r"[^/]*[:@]", target) and not re.fullmatch(address, target)):
        help = "give a folder, s3://BUCKET/PATH, or the channel's address, with %2F for a `/` in a password"
        raise UsageError(f"`{key}` is no channel that can be published to", help=help)
    return target


def _runners(key: str, value: object) -> dict[str, dict[str, tuple[str, ...]]]:
    help = f'write {key} = {{ linux-64 = "big", "flash*" = {{ linux-64 = ["self-hosted", "gpu"] }} }}'
    if not isinstance(value, dict):
        raise UsageError(f"`{key}` must be a table", help=help)

    def labels(platform: str, given: object) -> tuple[str, ...]:
        if platform not in SELECTOR_NAMES:
            raise UsageError(
                f"`{platform}` is no platform", help=did_you_mean(platform, SELECTOR_NAMES, help)
            )
        found = [given] if isinstance(given, str) else given
        if not isinstance(found, list) or not found or not all(isinstance(x, str) and x for x in found):
            raise UsageError(f"the runner for {platform} must be a label, or a list of labels", help=help)
        return tuple(found)

    exceptions = {name: table for name, table in value.items() if isinstance(table, dict)}
    usual = {name: given for name, given in value.items() if name not in exceptions} | exceptions.pop("*", {})
    return {
        pattern: {platform: labels(platform, given) for platform, given in table.items()}
        for pattern, table in {"*": usual, **exceptions}.items()
    }


_CHECKS: Mapping[str, Callable[[str, object], object]] = {
    "maintainers": lambda key, value: checked_maintainers(_texts(key, value)),
    "bump-follows-upstream": _flag,
    "bump-ignore": _ranges_by_name,
    "bump-mends": _flag,
    "bump-step": _steps,
    "channels": _texts,
    "compile-cache-remote": checked_remote_cache,
    "compile-cache-size": _size,
    "ignore": _texts,
    "ignore-in": _texts_by_name,
    "mirrors": _mirrors,
    "names": _names,
    "pinning": _text,
    "publish-public": _flag,
    "publish-to": checked_target,
    "pypi-url": _url,
    "pypi-url-from-env": _flag,
    "runners": _runners,
    "shards": _shards,
    "slurm": checked_rules,
    "toolkits": _toolkits,
}
NAMES = (*AXES, *_CHECKS)
