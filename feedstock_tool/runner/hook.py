"""The shell code that runs before each of a job's scripts, without a change to the recipe.

Both build tools run their scripts with bash, which first reads the file that `BASH_ENV` names. The hook puts
the compile cache in place, and records each script's environment for `debug`.
"""

import shlex
from collections.abc import Mapping
from pathlib import Path

_NAME = ".before-script"
# conda-build records this value in the package, so it names no folder of the machine. bash expands it.
HOOK_VARIABLE = {"BASH_ENV": f"$HOME/{_NAME}"}
LAST_ENVIRONMENT = "last-script.sh"  # in the job's folder: sourcing it gives the last script's environment

# Every bash that a script starts reads the hook too, and must pass over it.
_HOOK = """\
if [ -z "${{FEEDSTOCK_TOOL_IN_SCRIPT:-}}" ]; then
  export FEEDSTOCK_TOOL_IN_SCRIPT=1
  # rattler-build would log the two streams out of order. It spins on a whole core once either is closed.
  exec 19>&2 2>&1
  [ -n "${{TMPDIR:-}}" ] || export TMPDIR={tmp}
  _feedstock_tool_folder=$PWD
  _feedstock_tool_record() {{
    {{ printf '%s\\n' "${{1:-}}" && export -p && printf 'cd %q\\n' "$_feedstock_tool_folder"; }} \\
      >{record} || true
  }}
  # The script activates its environments itself. If it is killed before its end, `debug` has to.
  _feedstock_tool_record _feedstock_tool_activate=1
  trap '{{ _feedstock_tool_record; }} 2>/dev/null' EXIT
  {variables}
  {wrap}
fi
"""


def write_hook(scratch: Path, variables: Mapping[str, str], wrap_compilers: str | None = None) -> None:
    """Writes a job's hook. `wrap_compilers` is the command that sets up the compile cache, if any."""
    # Where the two environments are one, anything that is added to it would be packaged.
    wrap = (
        'if [ -d "${BUILD_PREFIX:-}/bin" ] && [ "$BUILD_PREFIX" != "$PREFIX" ]; then '
        f'{wrap_compilers} "$BUILD_PREFIX" "$PREFIX" "$SRC_DIR" || true; fi'
    )
    paths = {"tmp": scratch / "tmp", "record": scratch / LAST_ENVIRONMENT}
    quoted = {key: shlex.quote(str(path)) for key, path in paths.items()}
    exports = "; ".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items())
    text = _HOOK.format(variables=exports, wrap=wrap if wrap_compilers else "", **quoted)
    (scratch / "home" / _NAME).write_text(text, encoding="utf-8")
