"""Makes a package fit for conda-forge's staged-recipes: it follows the pinning, and meets the checklist."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from feedstock_tool.convert.evidence import Kind
from feedstock_tool.convert.facts import Facts
from feedstock_tool.convert.package import (
    Condition,
    Conditional,
    Field,
    Note,
    OpenItem,
    Package,
    Slot,
    Source,
    Test,
)
from feedstock_tool.cuda.capabilities import Capability
from feedstock_tool.cuda.toolkits import NO_CUDA, built_in_toolkits
from feedstock_tool.diagnostics import Location
from feedstock_tool.files import read_table
from feedstock_tool.policy import PackageRule
from feedstock_tool.pythons import CURRENT_PYTHONS
from feedstock_tool.settings import Matrix

_WITHOUT_CUDA = Test("cuda", "==", NO_CUDA)
_NEEDED_IN_ABOUT = {"home": "a home page", "summary": "a summary", "license_file": "the licence's text"}


def forge_matrix() -> Matrix:
    """What a recipe is worked out for: the pinning's Pythons, and a toolkit of each major release."""
    table = read_table("conda_forge")["pinning"]
    oldest = Capability.parse(table["lowest-capability"])
    assert oldest
    toolkits = built_in_toolkits()
    known = (c for c in toolkits.capabilities if not c.suffix and not c.is_jetson and c >= oldest)
    plain = (c for c in known if any(toolkits[toolkit].compiles(str(c)) for toolkit in table["toolkits"]))
    return Matrix(cuda=tuple(table["toolkits"]), capabilities=tuple(map(str, plain)), python=CURRENT_PYTHONS)


def for_conda_forge(
    package: Package, rules: Sequence[PackageRule], facts: Facts, origin: Location
) -> Package:
    contents = {
        slot: tuple(replace(entry, when=_by_major_release(entry.when)) for entry in entries)
        for slot, entries in package.contents.items()
    }
    for slot, item in dict.fromkeys([*_checklist(package, facts, origin), *_fixed_toolkits(package, origin)]):
        contents[slot] = (Conditional(item), *contents[slot])
    kept = {capability for listed in package.fat_capabilities.values() for capability in listed}
    leaves_out_targets = bool(kept) and len(kept) < len(forge_matrix().capabilities)
    skips = dict(_not_pinned(package, rules))
    return replace(
        package,
        contents=contents,
        skip=(*_by_major_release(package.skip), *((test,) for test in skips)),
        skip_reasons=tuple(dict.fromkeys([*package.skip_reasons, *skips.values()])),
        with_cuda=_by_major_release(package.with_cuda),
        fat_capabilities={},
        notes=(*package.notes, *_to_check(leaves_out_targets, facts, origin)),
        is_for_conda_forge=True,
    )


def _by_major_release(condition: Condition) -> Condition:
    """The pinning moves from one minor release of CUDA to the next, and a condition must move with it."""

    def widened(test: Test) -> Test:
        is_release = test.axis == "cuda" and test.value != NO_CUDA
        return replace(test, value=f"{test.value.partition('.')[0]}.*") if is_release else test

    return tuple(dict.fromkeys(tuple(map(widened, clause)) for clause in condition))


def _not_pinned(package: Package, rules: Sequence[PackageRule]) -> Iterator[tuple[Test, str]]:
    """What a variant file of our own would leave out, and the pinning does not."""
    pinned = forge_matrix()
    if package.matrix.cuda and NO_CUDA not in package.matrix.cuda:
        yield _WITHOUT_CUDA, "the package needs CUDA"
    ranges = [rule for rule in rules if rule.check == "toolkits" and package.matrix.cuda]
    yield from ((Test("cuda", "!=", rule.value), rule.reason) for rule in ranges)
    built = {toolkit.partition(".")[0] for toolkit in package.matrix.cuda}
    for major in (toolkit.partition(".")[0] for toolkit in pinned.cuda if built and not ranges):
        if major not in built:
            yield Test("cuda", "==", f"{major}.*"), f"the package is not for CUDA {major}"
    if package.is_abi3:
        yield Test("python", "!=", package.matrix.python[0]), "one build serves every later Python"


def _fixed_toolkits(package: Package, origin: Location) -> Iterator[tuple[Slot, OpenItem]]:
    for slot, entries in package.contents.items():
        for entry in entries:
            named = (
                t.value for clause in entry.when for t in clause if t.axis == "cuda" and t.value != NO_CUDA
            )
            if any(named) and any(
                toolkit in repr(entry.item) for toolkit in package.matrix.cuda if toolkit != NO_CUDA
            ):
                message = "a release of CUDA is written out here, and conda-forge's pinning will move on"
                yield slot, OpenItem(message, "take it from `cuda_compiler_version`", origin)


def _checklist(package: Package, facts: Facts, origin: Location) -> Iterator[tuple[Slot, OpenItem]]:
    """What the checklist of staged-recipes' pull requests asks for, and only a person can supply."""
    for source in (entry.item for entry in package.contents[Slot.SOURCE] if isinstance(entry.item, Source)):
        if source.path:
            help = "publish a release, and render from its archive or from the package index"
            yield Slot.SOURCE, OpenItem("conda-forge cannot reach a source on this machine", help, origin)
        elif source.git_url:
            help = "give the `url` and `sha256` of a release's archive, and of one for each submodule"
            yield Slot.SOURCE, OpenItem("conda-forge builds from an archive, and not from git", help, origin)
        elif str(source.url[-1]).endswith(".whl"):
            help = "give an sdist if there is one, or else say in the pull request why there is none"
            yield Slot.SOURCE, OpenItem("conda-forge builds from source, and this is a wheel", help, origin)
    if any(isinstance(entry.item, Source) for entry in package.contents[Slot.MORE_SOURCES]):
        help = "use conda-forge's package of each, or give its archive and add its licence to `license_file`"
        yield Slot.MORE_SOURCES, OpenItem("the build takes in other projects' sources", help, origin)
    about = {
        entry.item.name: entry.item for entry in package.contents[Slot.ABOUT] if isinstance(entry.item, Field)
    }
    for key, what in _NEEDED_IN_ABOUT.items():
        if key not in about:
            yield (
                Slot.ABOUT,
                OpenItem(f"conda-forge needs {what}", f"add `{key.replace('home', 'homepage')}`", origin),
            )
    for found in facts.evidence.of(Kind.UNLICENSED) if facts.evidence else ():
        help = "if the package holds it, put its licence beside the recipe and add that to `license_file`"
        yield (
            Slot.ABOUT,
            OpenItem(f"{found.value} is another project's code, with no licence file", help, found.location),
        )


def _to_check(leaves_out_targets: bool, facts: Facts, origin: Location) -> Iterator[Note]:
    if vendored := facts.evidence.of(Kind.LICENSE) if facts.evidence else ():
        folders = ", ".join(sorted({found.value.rpartition("/")[0] for found in vendored})[:3])
        reason = f"the source has other licences too, as in {folders}; add those that the package is under"
        yield Note("warning", "about.license", reason, origin)
    if leaves_out_targets:
        reason = "build.sh leaves out some of conda-forge's targets, and such cards can still install it"
        yield Note("warning", "cards", f"{reason}; ask the reviewers about requiring cuda-arch", origin)
