"""The files that start a repository of feedstocks. The workflows are this project's own."""

import json
import re
import shlex
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit

from feedstock_tool.diagnostics import UsageError, shown
from feedstock_tool.files import read_text, shipped, write_files
from feedstock_tool.settings import DEFAULT_MATRIX, SETTINGS_FILE, Matrix, settings_in

WORKFLOWS = ("lint.yml", "build.yml", "build-jobs.yml", "bump.yml")
_FOLDER = ".github/workflows"
_OWN_INSTALL = "        run: pipx install .\n"
_INSTALL_FROM_VARIABLE = """\
        env:
          FEEDSTOCK_TOOL: ${{ vars.FEEDSTOCK_TOOL }}
        run: pipx install "${FEEDSTOCK_TOOL:?set this variable in the settings of the repository}"
"""
_NO_ORIGIN = (
    "a runner cannot reach the place that this feedstock-tool came from. Set the repository variable "
    "FEEDSTOCK_TOOL to an address that pip can install, or run init again with --force --install ADDRESS"
)


def start_repository(
    folder: Path, matrix: Matrix, maintainers: Sequence[str], requirement: str | None, force: bool
) -> tuple[dict[str, str], list[str]]:
    """Gives each file's state, `written` or `kept`, and warnings."""
    requirement = own_origin() if requirement is None else _checked(requirement)
    files: dict[str, bytes | None] = {}  # None for one that stays
    warnings = []
    if has_settings := settings_in(folder):
        files[has_settings[0].name] = None
        if matrix != Matrix() or maintainers:
            warnings.append(
                f"{shown(has_settings[0])} is kept, so the matrix and maintainers are not written"
            )
    else:
        files[SETTINGS_FILE] = _settings(matrix.over(DEFAULT_MATRIX), maintainers).encode()
    files[".gitignore"] = _ignoring_output(folder / ".gitignore")
    due = [name for name in WORKFLOWS if force or not (folder / _FOLDER / name).exists()]
    files |= {
        f"{_FOLDER}/{name}": _workflow(name, requirement) if name in due else None for name in WORKFLOWS
    }
    write_files(folder, {name: content for name, content in files.items() if content is not None})
    if due and not requirement:
        warnings.append(_NO_ORIGIN)
    if foreign := [n for n in WORKFLOWS if b"feedstock-tool" not in (folder / _FOLDER / n).read_bytes()]:
        warnings.append(f"{', '.join(foreign)} does other work; rename that, and run init again")
    if not (folder / ".git").exists():
        warnings.append(
            f"{shown(folder)} is not the root of a git repository, where GitHub looks for workflows"
        )
    return {name: "kept" if content is None else "written" for name, content in files.items()}, warnings


def own_origin() -> str:
    """What installs this very copy on another machine, by the installer's record; else nothing."""
    own = distribution("feedstock-tool")
    record = json.loads(own.read_text("direct_url.json") or "null")
    if record is None:  # it came from an index
        return "" if (own.read_text("INSTALLER") or "").strip() == "conda" else f"{own.name}=={own.version}"
    if urlsplit(record["url"]).scheme == "file":
        return ""
    vcs = record.get("vcs_info")
    return _checked(f"{vcs['vcs']}+{record['url']}@{vcs['commit_id']}" if vcs else record["url"])


def _checked(requirement: str) -> str:
    """GitHub evaluates `${{ … }}` wherever it stands, and a workflow is no place for a password."""
    if not re.fullmatch(r"[\w.][\w .@:/+=<>!~,#%&?\[\]-]*", requirement, re.ASCII):
        help = "give an address such as git+https://git.example/tool@v0.1.0"
        raise UsageError("--install needs a requirement as pip takes it", help=help)
    if re.search(r"https?://[^/]*@", requirement):
        raise UsageError("--install would write credentials into the workflows", help="leave them out")
    return requirement


def _workflow(name: str, requirement: str) -> bytes:
    step = f"        run: {json.dumps(f'pipx install {shlex.quote(requirement)}')}\n"
    text = read_text(shipped(_FOLDER) / name)
    return text.replace(_OWN_INSTALL, step if requirement else _INSTALL_FROM_VARIABLE).encode()


def _settings(matrix: Matrix, maintainers: Sequence[str]) -> str:
    axes = "".join(f"{axis} = {json.dumps(values)}\n" for axis, values in vars(matrix).items())
    return f"""\
# The matrix that `render` writes. A spec may get one job for each combination.
{axes}
# The GitHub handles that `render` writes.
maintainers = {json.dumps(maintainers)}

# The ids of lint rules to leave out; `feedstock-tool rule` lists them.
ignore = []

# The largest step that `bump` takes: "patch", "minor" or "major".
bump-step = "major"
"""


def _ignoring_output(path: Path) -> bytes | None:
    old = path.read_bytes() if path.exists() else b""
    if re.search(rb"(?m)^/?output/?\r?$", old):
        return None
    end = b"\r\n" if b"\r\n" in old else b"\n"
    return old + end * (old[-1:] not in b"\n") + b"/output/" + end
