"""Sorts the arguments of `render` by what they name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from feedstock_tool.archives import file_member, is_archive
from feedstock_tool.convert.spec.files import specs_below
from feedstock_tool.diagnostics import UsageError, shown
from feedstock_tool.project.model import PROJECT_FILES
from feedstock_tool.project.readers import damage_in, is_project
from feedstock_tool.recipe.discovery import (
    DEFAULT_FOLDER,
    FORGE_CONFIG,
    RECIPE_FILES,
    Feedstock,
    default_paths,
    feedstocks_below,
)
from feedstock_tool.render.origin import ORIGIN
from feedstock_tool.upstream.releases import PREFIX, Request

_FOR_DEVELOPERS = ("flake.nix", "shell.nix")  # which a project has for itself, and which are no specs


@dataclass
class Arguments:
    requests: list[Request] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)
    archives: list[str] = field(default_factory=list)
    projects: list[Path] = field(default_factory=list)  # folders
    specs: list[Path] = field(default_factory=list)
    feedstocks: list[Feedstock] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)  # those that were searched
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Arguments":
        found = cls()
        for text in dict.fromkeys(re.sub(r"^[\w.-]+\s*@\s*(?=[\w+]+://)", "", text) for text in texts):
            if text.startswith(PREFIX):
                found.requests.append(Request.parse(text))
            elif text.startswith("git+") and not Path(text).exists():
                found.repositories.append(text)
            elif (
                is_archive(place := re.sub(r"#subdirectory=.*|(?<=\w)\?.*", "", text))
                and not Path(place).is_dir()
            ):
                default_paths([] if re.match("https?://", text) else [Path(place)])
                found.archives.append(text)
            elif re.search(r"://|^git@", text):
                raise UsageError("that address names no archive", help="for a repository, write git+URL")
            else:
                found._add(default_paths([Path(text)])[0], may_be_project=True)
        if not texts:
            found._add(default_paths([])[0], may_be_project=False)
        found.requests = list(dict.fromkeys(found.requests))
        found.specs = list({spec.resolve(): spec for spec in found.specs}.values())
        found.projects = list({folder.resolve(): folder for folder in found.projects}.values())
        return found

    @property
    def converts(self) -> bool:
        return bool(self.requests or self.repositories or self.archives or self.projects or self.specs)

    def _add(self, path: Path, may_be_project: bool) -> None:
        if path.is_dir():
            self._add_folder(path, may_be_project and _is_project(path))
        elif path.name in RECIPE_FILES:
            self.feedstocks.append(Feedstock(path))
        elif path.name in PROJECT_FILES:
            self.projects.append(path.parent)
        else:
            self.specs.append(path)

    def _add_folder(self, folder: Path, is_project: bool) -> None:
        specs, feedstocks = list(specs_below(folder)), list(feedstocks_below(folder))
        self.folders.append(folder)
        if is_project and all(spec.name in _FOR_DEVELOPERS for spec in specs):
            # A recipe that the project ships for its own use is no concern of ours.
            self.projects.append(folder)
            self.feedstocks += (f for f in feedstocks if f.root.parent == folder / DEFAULT_FOLDER)
            return
        if is_project:
            file = next(folder / name for name in PROJECT_FILES if (folder / name).exists())
            self.warnings.append(
                f"{shown(folder)} holds specs; to convert the project itself, give {shown(file)}"
            )
        if not specs and not feedstocks:
            inner = sorted(path.parent for name in PROJECT_FILES for path in folder.glob(f"[!.]*/{name}"))
            help = "give a .nix file, a feedstock, or a folder with a setup.py or a pyproject.toml"
            message = f"{shown(folder)} is no Python project, and holds no spec and no recipe"
            raise UsageError(message, help=f"did you mean {shown(inner[0])}?" if inner else help)
        self.specs += specs
        self.feedstocks += feedstocks


def _is_project(folder: Path) -> bool:
    files = [folder / name for name in PROJECT_FILES if (folder / name).is_file()]
    if not files or (folder / ORIGIN).exists() or (folder / FORGE_CONFIG).exists():
        return False
    tree = {file.name: file_member(file) for file in files}
    return is_project(tree) or bool(damage_in(tree))
