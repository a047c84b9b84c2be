"""Converts a spec, finds what it does not say, and converts it again with that."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from feedstock_tool.convert.answers import answers
from feedstock_tool.convert.converter import Converter
from feedstock_tool.convert.facts import OFFLINE, Download, Facts, MainSource, PatchDownload, Release
from feedstock_tool.convert.inputs.base import Input, Options
from feedstock_tool.convert.package import Conditional, Layout, Note, OpenItem, Package, Slot, Toolchain
from feedstock_tool.convert.spec.identity import UNKNOWN_VERSION
from feedstock_tool.convert.target import CUDA_SUPPORT
from feedstock_tool.diagnostics import Location, ToolError, UsageError
from feedstock_tool.names import Names, is_package_name
from feedstock_tool.project.model import Project
from feedstock_tool.upstream.channels import package_names
from feedstock_tool.upstream.index import pypi_file
from feedstock_tool.upstream.namesakes import other_project
from feedstock_tool.upstream.network import Network
from feedstock_tool.versions import is_same

LAYOUT = "--layout"  # among the names that a conversion has used
_ROUNDS = 5  # the version, the source that it names, that source's needs, and two levels of extras
_FROM_SOURCE = (
    "version bounds",
    "about.license_file",
    "requires-python",
    "entry points",
    "what the source compiles",
)


@dataclass(frozen=True)
class Conversion:
    package: Package
    used: frozenset[str]  # the names in `options.given` that it depends on
    facts: Facts
    options: Options  # with any version that was found from a hash


class Completer:
    """Converts a spec in rounds, answering the questions that each round raises.

    Without a `network`, it has only what earlier renders found, and channels that are local folders.
    """

    def __init__(
        self, network: Network | None, channels: Sequence[str], sources: Mapping[str, Path] | None = None
    ) -> None:
        """`sources` holds the trees or archives that `--source` gives, by their packages' names."""
        self.sources = {canonicalize_name(name): path for name, path in (sources or {}).items()}
        self.network = network
        self.channels = tuple(channels)
        self._listed: dict[tuple[str, ...], dict[str, bool]] = {}  # the channels' names, by the platforms
        self._channel_problem = "" if network or all(c.startswith("file:") for c in channels) else OFFLINE

    @property
    def is_offline(self) -> bool:
        return self._channel_problem == OFFLINE

    def convert(self, converter: Converter, spec: Input, options: Options, earlier: Facts) -> Conversion:
        in_channel = self._channel_names(options.matrix.over(converter.defaults).platform)
        facts = Facts(channel=earlier.channel if in_channel is None else in_channel)
        package, used = converter.convert(spec, options, facts)
        local = self._local_source(package.name, *converter.names_of(spec, options))
        for _ in range(_ROUNDS):
            questions = package.questions
            facts = replace(answers(questions, earlier, self.network, local), channel=facts.channel)
            if not (
                facts.sha256
                or facts.patches
                or facts.versions
                or facts.project
                or facts.wrong
                or facts.extras
            ):
                break
            if local and facts.project:
                _check_same_release(package, facts.project, local)
            options = _with_found_version(options, package, facts)
            package, used = converter.convert(spec, options, facts)
            if package.questions == questions:
                break
        facts = spec.settled(package, facts)
        used |= set(_with_effect(converter, spec, options, facts, package))
        project = _project_name(package, facts)
        if not options.name and (
            name := _name_in_place_of(package.name, project, converter.names, in_channel)
        ):
            options = replace(options, name=name)
            package, _ = converter.convert(spec, options, facts)
        is_listed = in_channel is not None and package.name in in_channel and project
        namesakes = (
            self._namesakes(package, project)
            if is_listed
            else earlier.namesakes
            if in_channel is None
            else {}
        )
        facts = replace(facts, namesakes=namesakes)
        known = (
            earlier.channel if in_channel is None else {name: name in in_channel for name in package.inputs}
        )
        facts = replace(
            facts, channel={name: known[name] for name in sorted(package.inputs) if name in known}
        )
        return Conversion(
            self._marked(package, converter, facts, Location(spec.path)), frozenset(used), facts, options
        )

    def _namesakes(self, package: Package, project: str) -> dict[str, str]:
        other = other_project(self.channels, package.matrix.platform[0], package.name, project)
        return {package.name: other} if other else {}

    def _local_source(self, *names: str) -> Path | None:
        return next(
            (self.sources[name] for name in map(canonicalize_name, names) if name in self.sources), None
        )

    def _channel_names(self, platforms: tuple[str, ...]) -> dict[str, bool] | None:
        if not self._channel_problem:
            try:
                if platforms not in self._listed:
                    self._listed[platforms] = dict.fromkeys(package_names(self.channels, platforms), True)
                return self._listed[platforms]
            except ToolError as error:
                self._channel_problem = error.message
        return None

    def _marked(self, package: Package, converter: Converter, facts: Facts, spec: Location) -> Package:
        needed = package.requirements(*(slot for slot in Slot if slot is not Slot.RUN_CONSTRAINED))
        names = {requirement.name for requirement in needed}.difference(converter.names.converted.values())
        lacking = sorted(name for name in names if facts.channel.get(name) is False)
        guessed = sorted(
            name for name in names if name not in facts.channel and converter.names.is_guess(name)
        )
        advice = "map it in the `names` setting if conda-forge calls it otherwise"
        unasked = f" ({self._channel_problem})" if self._channel_problem else ""
        notes = [
            *_unanswered(package, facts, spec),
            *(
                Note("warning", n, f"a guessed name, which no channel confirmed{unasked}; {advice}", spec)
                for n in guessed
            ),
            *(
                Note("warning", n, f"not in the channel; render with --with-dependencies, or {advice}", spec)
                for n in lacking
            ),
        ]
        if other := facts.namesakes.get(package.name):
            message = f"the channel's {package.name} is {other}, and this package would take its place"
            item = Conditional(
                OpenItem(message, "give the package another name, if it is not the same", spec)
            )
            package = replace(
                package,
                contents={**package.contents, Slot.UNPLACED: (*package.contents[Slot.UNPLACED], item)},
            )
        return replace(
            package, guessed=tuple(guessed), lacking=tuple(lacking), notes=(*package.notes, *notes)
        )


def _check_same_release(package: Package, project: Project, source: Path) -> None:
    """Refuses a `--source` of another version. A snapshot, whose version ends in a date, accepts any."""
    versions = [entry.item for entry in package.contents[Slot.VERSION] if isinstance(entry.item, str)]
    known = [version for version in versions if version != UNKNOWN_VERSION and ".post20" not in version]
    if project.version and known and not any(is_same(project.version.partition("+")[0], v) for v in known):
        message = f"--source gives {project.name} {project.version}, and not {package.name} {known[0]}"
        raise ToolError(message, Location(source), "give the source of that same release")


def _with_effect(
    converter: Converter, input: Input, options: Options, facts: Facts, package: Package
) -> Iterator[str]:
    """Which of `--layout` and `--set cudaSupport` have taken effect, judging by the package."""
    if options.layout and (
        package.fat_capabilities if options.layout is Layout.FAT else package.matrix.capabilities
    ):
        yield LAYOUT
    wanted = options.given.get(CUDA_SUPPORT)
    if wanted not in (None, "true", "false"):
        raise UsageError(
            f"--set {CUDA_SUPPORT}={wanted} is neither true nor false", help="write one of those"
        )
    has_compiler = any(entry.item == Toolchain("compiler", "cuda") for entry in package.contents[Slot.BUILD])
    if wanted == "false" or (wanted and has_compiler):
        yield CUDA_SUPPORT
    elif wanted and not input.project:  # a spec may only choose other dependencies by it
        try:
            without = replace(options, given={**options.given, CUDA_SUPPORT: "false"})
            if converter.convert(input, without, facts)[0].contents != package.contents:
                yield CUDA_SUPPORT
        except ToolError:  # it cannot be built without
            yield CUDA_SUPPORT


def _project_name(package: Package, facts: Facts) -> str:
    """The name on the package index, from the source's metadata or else from its address."""
    if facts.project and facts.project.name:
        return facts.project.name
    places = (question.place for question in package.questions if isinstance(question, MainSource))
    found = (pypi_file(place.url) for place in places if isinstance(place, Download))
    return next((on_index[0] for on_index in found if on_index), "")


def _name_in_place_of(name: str, project: str, names: Names, in_channel: Collection[str] | None) -> str:
    """The project's own name if nixpkgs' shorter one means something else in the channel, or else ""."""
    own = names.of_project(project)
    if canonicalize_name(name) in map(canonicalize_name, (project, own)) or not is_package_name(own):
        return ""
    is_taken = name in names.spellings.get(canonicalize_name(name), ()) or name in (in_channel or ())
    return own if is_taken else ""


def is_version_unknown(package: Package) -> bool:
    return any(entry.item == UNKNOWN_VERSION for entry in package.contents[Slot.VERSION])


def _with_found_version(options: Options, package: Package, facts: Facts) -> Options:
    releases = (question for question in package.questions if isinstance(question, Release))
    release = next((release for release in releases if release.sha256 in facts.versions), None)
    if release is None or not is_version_unknown(package):
        return options
    return replace(options, given={**options.given, release.setting: facts.versions[release.sha256]})


def _unanswered(package: Package, facts: Facts, spec: Location) -> Iterator[Note]:
    for question in package.questions:
        subjects: Sequence[str]
        match question:
            case MainSource(Download() as download) if not facts.project_key:
                key, subjects = download.key, _FROM_SOURCE[: 1 if facts.project else None]
            case Download():
                key, subjects = question.key, [f"the sha256 of {question.url.rpartition('/')[2]}"]
            case PatchDownload():
                key, subjects = question.key, ["downloaded patches"]
            case Release():
                key, subjects = question.sha256, ["the version that the hashes fit"]
            case _:
                continue
        if key in facts.failed:
            is_kept = isinstance(question, MainSource) and facts.project
            state = "kept from the last source that was read" if is_kept else "not filled in"
            yield from (
                Note("warning", subject, f"{state}: {facts.failed[key]}", spec) for subject in subjects
            )
