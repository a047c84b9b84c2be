"""Checks that a package's commands can load the functions that they call."""

import re
from collections.abc import Iterator

from feedstock_tool.runner.findings import Finding, fault, unchecked
from feedstock_tool.runner.verify.installed import Installed

_LONGEST = 2000  # bytes; an installer writes a few lines
# The script that pip, conda, rattler and the build tools write for an entry point.
_SCRIPT = re.compile(r"(?ms)^from ([\w.]+) import (\w+)$.*^\s+sys\.exit\((\2[\w.]*)\(\)\)\s*\Z")
_NEEDS_A_DEVICE = re.compile(r"(?i)libcuda|libnvidia|cuda|nvml|\bgpu|driver|display|device")
_NEEDS_A_DRIVER = re.compile(r"libcuda\.so|libnvidia")


def check_entry_points(installed: Installed, has_stand_ins: bool) -> Iterator[Finding]:
    commands = dict(_entry_points(installed))
    loadings = installed.load(list(commands.values()))
    for (command, (module, function)), loading in zip(commands.items(), loadings, strict=True):
        top = loading.lacking.partition(".")[0]
        is_own = any(name.partition(".")[0] == top for name in (module, *installed.modules))
        has_run = loading.error == "SystemExit" and not top  # as a module without a guard for `__main__` does
        if not loading.error or has_run or (top and not is_own and installed.is_optional(top)):
            continue
        message = f"the command {command} cannot load {module}:{function}: {loading}"
        is_certain = top or loading.error == "SyntaxError" or f"'{function}'" in loading.message
        device = _NEEDS_A_DRIVER if loading.error == "ImportError" else _NEEDS_A_DEVICE
        if not is_certain and (has_stand_ins or loading.error == "Ended" or device.search(loading.message)):
            yield unchecked(f"whether {command} loads; here it gave {loading}")
        elif top and not is_own:
            yield fault(message, "add that module's package to `run`", "missing-import", top)
        else:
            yield fault(message, "compare `entry_points` with the project's own", "entry-point", command)


def _entry_points(installed: Installed) -> Iterator[tuple[str, tuple[str, str]]]:
    for path in (installed.prefix / name for name in installed.files if name.startswith("bin/")):
        is_short = path.is_file() and path.stat().st_size < _LONGEST
        text = path.read_text(encoding="utf-8", errors="replace") if is_short else ""
        if (found := _SCRIPT.search(text)) and "sys.path" not in text:  # as in one that a person wrote
            yield path.name, (found[1], found[3])
