"""Opens a folder, an archive or a git address, and finds the Python project in it."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from feedstock_tool.archives import BadArchive, Tree, archive_tree, below, with_links_followed, without_root
from feedstock_tool.convert.evidence import is_vendored
from feedstock_tool.convert.inputs.metadata import following
from feedstock_tool.convert.inputs.tree import COMPUTED, Identity, SourceTree
from feedstock_tool.convert.package import Note, Source
from feedstock_tool.credentials import without_credentials
from feedstock_tool.diagnostics import Location, ToolError, UsageError, shown
from feedstock_tool.files import digest_of, read_table
from feedstock_tool.project.licenses import license_files_in
from feedstock_tool.project.model import PROJECT_FILES, Project
from feedstock_tool.project.readers import damage_in, is_project, read_project
from feedstock_tool.project.readers.statement import assigned_version, file_text
from feedstock_tool.project.tags import archived_version, asks_git, normal_version
from feedstock_tool.upstream.checkouts import Repository, without_login
from feedstock_tool.upstream.downloads import file_name
from feedstock_tool.upstream.network import Network
from feedstock_tool.upstream.working_trees import WorkingTree

_BUILD_FILES = (*PROJECT_FILES, "CMakeLists.txt", "MANIFEST.in", "meson.build", "Cargo.toml", "Makefile")
_LEADS_UPWARDS = re.compile(r"""(?<!\.)\.\.[/"')]|\.parent\.parent|parents\[|pardir|dirname\([\w.]*dirname""")
_NOT_THE_PROJECT = re.compile(r"(?i)(^|/)(\.[^/]*|tests?|docs?|examples?|samples?|bench\w*|tools)(/|$)")


def open_folder(folder: Path) -> SourceTree:
    """The source is the whole repository where a project in a subfolder reaches above that."""
    work, subfolder = WorkingTree(folder), ""
    if (top := work.top) and top != folder.resolve() and _reaches_upwards(work.tree(), top):
        work, subfolder = WorkingTree(top), folder.resolve().relative_to(top).as_posix()
    return _opened(folder, Source(path=work.folder), work, work.tree(), subfolder)


def _reaches_upwards(tree: Tree, top: Path) -> bool:
    links = (
        f"{posixpath.dirname(name) or '.'}/{m.text()}" for name, m in tree.items() if m.kind == "symlink"
    )
    has_license_above = not license_files_in(tree) and any(top.glob("[LC][IO][CP][EY]*"))
    return (
        has_license_above
        or any(posixpath.normpath(link).startswith("..") for link in links)
        or any(_LEADS_UPWARDS.search(file_text(tree, name)) for name in _BUILD_FILES)
    )


def open_archive(given: str, network: Network | None) -> SourceTree:
    """`given` is a path or a URL, perhaps with pip's `#subdirectory=`."""
    address, subfolder = _split_off_subfolder(given)
    is_remote = "://" in address
    if is_remote and network is None:
        raise ToolError(f"{file_name(address)} has to be downloaded", help="leave out --offline")
    file = network.file(address, None) if network and is_remote else Path(address)
    path = Path(file_name(address)) if is_remote else file
    try:
        with archive_tree(file) as whole:
            source = Source(path=None if is_remote else file, checksum=("sha256", digest_of(file)))
            opened = _opened(path, source, file, without_root(whole), subfolder)
    except BadArchive as error:
        raise ToolError(f"cannot read {shown(path)}: {error.message}", help="check the file") from None
    if not is_remote:
        return opened
    plain = without_credentials(address)
    return _without_login(
        opened, replace(source, url=following(plain, opened.version.text)), plain != address
    )


def open_repository(given: str, mirrors: Mapping[str, str], is_offline: bool) -> SourceTree:
    """`given` has pip's form: `git+URL[@REF][#subdirectory=FOLDER]`."""
    address, revision, subfolder = git_address(given)
    repository, plain = Repository(address, mirrors, is_offline), without_login(address)
    repository.update()
    work = repository.checkout(revision)
    path = Path(urlsplit(plain).path.rstrip("/").rpartition("/")[2] + (f"@{revision}" if revision else ""))
    opened = _opened(path, Source(git_url=plain, git_rev=(work.commit,)), work, work.tree(), subfolder)
    return _without_login(opened, opened.source, plain != address)


def git_address(given: str) -> tuple[str, str, str]:
    """The repository's URL, the revision and the project's folder."""
    address, subfolder = _split_off_subfolder(given.removeprefix("git+"))
    found = re.fullmatch(
        r"((?:https?|ssh|git|file)://[^/\s]*/[^@]+?)(?:@([^@\s:^~*?-][^\s:^~*?]*))?", address
    )
    if not found:
        help = "write git+https://HOST/PATH, git+ssh://git@HOST/PATH or git+file:///PATH, perhaps with @REF"
        raise UsageError("that is no git address in pip's form", help=help)
    return found[1], unquote(found[2] or ""), subfolder


def _split_off_subfolder(given: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"(.*)#((?:subdirectory|egg)=.*)", given)):
        return given, ""
    return found[1], posixpath.normpath(dict(parse_qsl(found[2])).get("subdirectory", ".")).strip(
        "/"
    ).removesuffix(".")


def _without_login(opened: SourceTree, source: Source, had_login: bool) -> SourceTree:
    reason = (
        "it stays out of the recipe; give it to `build` and `bump` through a credential helper or ~/.netrc"
    )
    notes = (Note("warning", "the login in the address", reason, Location(opened.path)),) if had_login else ()
    return replace(opened, source=source, notes=opened.notes + notes)


def _opened(path: Path, source: Source, place: Path | WorkingTree, whole: Tree, subfolder: str) -> SourceTree:
    whole = with_links_followed(whole)
    subfolder = subfolder if path.suffix == ".whl" else _project_folder(whole, subfolder, path)
    tree, project = below(whole, subfolder), read_project(whole, subfolder, isinstance(place, WorkingTree))
    if path.suffix == ".whl" and not project.name:
        raise ToolError(f"{shown(path)} is no wheel, since it has no METADATA", help="check the file")
    version = normal_version(project.version)
    tagged = archived_version(whole, tree)
    if isinstance(place, WorkingTree) and place.commit:
        tagged = place.tagged_version(project, subfolder)
    if takes_tag := asks_git(project, tree):
        identity = Identity(tagged.text, tagged.doubt)
    elif version:
        identity = Identity(version)
    else:
        identity = Identity(
            _likeliest_version(project, tree) or (tagged.text if "+" not in tagged.text else ""), COMPUTED
        )
    has_variable = any(d.name in read_table("names")["version-variables"] for d in project.build_dependencies)
    calls_git = re.search(r"""["']git[ "']""", file_text(tree, "setup.py")) and "PKG-INFO" not in tree
    name = project.name if re.fullmatch(r"[\w.-]+", project.name, re.ASCII) else ""
    return SourceTree(
        path,
        Identity(name) if name else Identity(_likeliest_name(project, path), COMPUTED),
        identity,
        source,
        place,
        subfolder,
        "PKG-INFO" in tree and not isinstance(place, WorkingTree),
        tagged.prefix,
        bool((takes_tag and not has_variable) or calls_git),
    )


def _project_folder(tree: Tree, named: str, path: Path) -> str:
    """The named folder, or the top, or else the one folder that holds a project."""
    if is_project(below(tree, named)):
        return named
    if damage := damage_in(below(tree, named)):
        raise ToolError(f"in {shown(path)}, {damage}", help="mend that file")
    folders = {posixpath.dirname(name) for name in tree if posixpath.basename(name) in PROJECT_FILES}
    likely = (
        f
        for f in sorted(folders)
        if f.count("/") < 2 and not (is_vendored(f"{f}/") or _NOT_THE_PROJECT.search(f))
    )
    found = [folder for folder in likely if is_project(below(tree, folder))]
    if len(found) == 1 and not named:
        return found[0]
    place = f"{named} in {shown(path)}" if named else shown(path)
    help = f"add one of these to its address: {', '.join(f'#subdirectory={folder}' for folder in found[:5])}"
    help = "leave out #subdirectory=" if "" in found else help
    raise ToolError(
        f"{place} is no Python project",
        help=help if found else "it needs a setup.py, or a pyproject.toml with a table [project]",
    )


def _likeliest_name(project: Project, path: Path) -> str:
    own = re.split(r"-\d|\.git\b|\.tar|\.zip|@", path.resolve().name)[0]
    return (
        re.sub(r"[^\w.-]+", "-", next(iter(project.modules), own), flags=re.ASCII).strip("-._") or "project"
    )


def _likeliest_version(project: Project, tree: Tree) -> str:
    """The version that the usual files hold, if they agree. A setup.py often reads one of them."""
    packages = [f"{root}{module}/" for module in project.modules for root in ("", "src/", "python/")]
    modules = ("__init__.py", "_version.py", "version.py", "__version__.py", "__about__.py")
    found = {assigned_version(file_text(tree, folder + name)) for folder in packages for name in modules}
    found |= {assigned_version(file_text(tree, f"{module}.py")) for module in ("setup", *project.modules)}
    plain = (
        folder + name for folder in ("", *packages) for name in ("VERSION", "VERSION.txt", "version.txt")
    )
    versions = {normal_version(text) for text in (*found, *(file_text(tree, name) for name in plain))} - {""}
    return versions.pop() if len(versions) == 1 else ""
