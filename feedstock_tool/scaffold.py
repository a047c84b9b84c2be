"""The files that start a repository of feedstocks. The workflows are this project's own."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit

import git

from feedstock_tool.diagnostics import UsageError, shown
from feedstock_tool.files import read_text, shipped, write_files
from feedstock_tool.recipe.discovery import FORGE_CONFIG
from feedstock_tool.settings import DEFAULT_MATRIX, SETTINGS_FILE, Matrix, settings_in

_CALLED = ("build-jobs.yml", "build-runner.yml")  # by build.yml, and by the first of these
_LINT = "lint.yml"
WORKFLOWS = (_LINT, "build.yml", *_CALLED, "bump.yml")
_OURS = re.compile(rb"name: Install feedstock-tool|name: Build some jobs")  # in each of our workflows
_FOLDER = ".github/workflows"
_OWN_INSTALL = "        run: pipx install .\n"
_INSTALL_FROM_VARIABLE = """\
        env:
          FEEDSTOCK_TOOL: ${{ vars.FEEDSTOCK_TOOL }}
        run: pipx install "${FEEDSTOCK_TOOL:?set this variable in the settings of the repository}"
"""
_DERIVED_STEP = "      - name: Check derived files\n"  # the last of lint.yml
_DUPLICATES = (
    "this is a conda-forge feedstock, which conda-forge builds and bumps already. To have only its recipe "
    "checked, remove these files and run `feedstock-tool init --only lint`"
)
_NO_ORIGIN = (
    "it is not known where a runner can get this feedstock-tool. Set the repository variable "
    "FEEDSTOCK_TOOL to an address that pip can install, or run init again with --force --install ADDRESS"
)


def start_repository(
    folder: Path,
    matrix: Matrix,
    maintainers: Sequence[str],
    requirement: str | None,
    force: bool,
    only_lint: bool,
) -> tuple[dict[str, str], list[str]]:
    """Writes a new repository's files. Returns each one's state, `written` or `kept`, and warnings."""
    files: dict[str, bytes | None] = {}  # None for one that stays
    warnings = []
    if only_lint:
        if matrix != Matrix() or maintainers:
            raise UsageError(
                "--only lint writes no settings", help="leave out the matrix and the maintainers"
            )
    elif has_settings := settings_in(folder):
        files[has_settings[0].name] = None
        if matrix != Matrix() or maintainers:
            warnings.append(f"{shown(has_settings[0])} is kept; put the matrix and maintainers there")
    else:
        files[SETTINGS_FILE] = _settings(matrix.over(DEFAULT_MATRIX), maintainers).encode()
    if not only_lint:
        files[".gitignore"] = _ignoring_output(folder / ".gitignore")
        if (folder / FORGE_CONFIG).exists() and (folder / ".ci_support").is_dir():
            warnings.append(_DUPLICATES)

    paths = {name: _place(folder / _FOLDER, name) for name in ([_LINT] if only_lint else WORKFLOWS)}
    kept = [path for path in paths.values() if path.exists() and not force]
    if requirement is not None and kept:
        warnings.append("--install is not written into the workflows that are kept; add --force")
    if requirement is None:
        requirement = own_origin() or _installed_by(paths.values())
    else:
        requirement = _checked(requirement)
    for name, path in paths.items():
        files[f"{_FOLDER}/{path.name}"] = None if path in kept else _workflow(name, requirement, paths)
    write_files(folder, {name: content for name, content in files.items() if content is not None})

    if len(kept) < len(paths) and not requirement:
        warnings.append(_NO_ORIGIN)
    if hidden := _ignored_by_git(folder, list(files)):
        warnings.append(
            f"git ignores some of these files; add them with `git add --force {shlex.join(hidden)}`"
        )
    if not (folder / ".git").exists():
        warnings.append(
            "GitHub runs workflows only from the root of a git repository. Run `git init` in this folder, "
            "or init in the root: the workflows find feedstocks in any folder"
        )
    return {name: "kept" if content is None else "written" for name, content in files.items()}, warnings


def _ignored_by_git(folder: Path, names: Sequence[str]) -> list[str]:
    """The files that git ignores. A conda-forge feedstock ignores all that conda-smithy does not know."""
    try:
        return git.Repo(folder).ignored(*names)
    except git.GitError:
        return []


def _place(folder: Path, name: str) -> Path:
    """The path for one of our workflows. It gets a longer name if an unrelated one has the usual name."""
    usual, longer = folder / name, folder / f"feedstock-tool-{name}"
    is_taken = usual.exists() and not _OURS.search(usual.read_bytes())
    return longer if is_taken or longer.exists() else usual


def _installed_by(workflows: Iterable[Path]) -> str:
    """The address that existing workflows install from. A name on an index may be a stranger's."""
    for path in filter(Path.exists, workflows):
        if found := re.search(r"""run: "pipx install '?([^'"\n]+)""", read_text(path)):
            return _checked(found[1]) if "/" in found[1] else ""
    return ""


def own_origin() -> str:
    """The pip requirement that installs this very copy elsewhere, by the installer's record, or ""."""
    record = json.loads(distribution("feedstock-tool").read_text("direct_url.json") or "null")
    # An installer does not record which index it used, and on another index the name may be a stranger's.
    if record is None or urlsplit(record["url"]).scheme == "file":
        return ""
    vcs = record.get("vcs_info")
    return _checked(f"{vcs['vcs']}+{record['url']}@{vcs['commit_id']}" if vcs else record["url"])


def _checked(requirement: str) -> str:
    """Returns a requirement that is safe in a workflow: no password, and no `${{ … }}` to evaluate."""
    if not re.fullmatch(r"[\w.][\w .@:/+=<>!~,#%&?\[\]-]*", requirement, re.ASCII):
        help = "give an address such as git+https://git.example/tool@v0.1.0"
        raise UsageError("--install needs a requirement as pip takes it", help=help)
    if re.search(r"https?://[^/]*@", requirement):
        raise UsageError("--install would write credentials into the workflows", help="leave them out")
    return requirement


def _workflow(name: str, requirement: str, paths: Mapping[str, Path]) -> bytes:
    step = f"        run: {json.dumps(f'pipx install {shlex.quote(requirement)}')}\n"
    text = read_text(shipped(_FOLDER) / name)
    if paths.keys() >= set(_CALLED):
        for called in _CALLED:
            text = text.replace(called, paths[called].name)
    else:  # the feedstock's README and scripts are conda-smithy's
        text = text.partition(_DERIVED_STEP)[0].replace("Lint, and check derived files", "Lint")
    return text.replace(_OWN_INSTALL, step if requirement else _INSTALL_FROM_VARIABLE).encode()


def _settings(matrix: Matrix, maintainers: Sequence[str]) -> str:
    axes = "".join(f"{axis} = {json.dumps(values)}\n" for axis, values in vars(matrix).items() if values)
    return f"""\
# The matrix that `render` writes. A spec may get one job for each combination.
{axes}
# The GitHub handles that `render` writes.
maintainers = {json.dumps(maintainers)}

# The ids of lint rules to leave out; `feedstock-tool rule` lists them.
ignore = []

# The largest step that `bump` takes: "patch", "minor" or "major".
bump-step = "major"

# The channel that `publish` sends packages to. `build` skips the jobs that it has.
# publish-to = "s3://BUCKET/PATH"
"""


def _ignoring_output(path: Path) -> bytes | None:
    old = path.read_bytes() if path.exists() else b""
    if re.search(rb"(?m)^/?output/?\r?$", old):
        return None
    end = b"\r\n" if b"\r\n" in old else b"\n"
    return old + (b"" if old[-1:] in b"\n" else end) + b"/output/" + end
