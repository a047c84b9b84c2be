"""setuptools-scm and its kin, which ask git for what an archive cannot tell them."""

import itertools
import posixpath
import shlex

from feedstock_tool.convert.build_systems.base import Build, BuildSystem, Plan
from feedstock_tool.convert.package import Phase, Requirement, Slot
from feedstock_tool.convert.part import Part
from feedstock_tool.convert.reading import OptionKind
from feedstock_tool.convert.scripts import assigned_in

_NO_VERSION, _NO_FILES = "dontPretendSetuptoolsSCMVersion", "dontIncludeSetuptoolsSCMTrackedFiles"
_INCLUDE_ALL_FILES = r"""# Without git, setuptools-scm would leave the data files out.
manifest=$(cat MANIFEST.in 2>/dev/null || true)
printf 'global-include **\n%s\n' "${manifest}" >MANIFEST.in"""
_TAGGED_REPOSITORY = """# The build asks git for its version, which a commit with that tag gives.
rm -rf .git
git init --quiet
echo '*' >.git/info/exclude
git add --force {file} 2>/dev/null || true
git -c user.name=conda -c user.email=conda@localhost commit --quiet --allow-empty --message=source
git -c user.name=conda -c user.email=conda@localhost tag --message=source {prefix}"${{PKG_VERSION}}\""""


def _applies(build: Build) -> bool:
    has_plugin = bool(build.build_requirements() & build.names.version_variables.keys())
    return not build.reading.is_wheel and (has_plugin or build.reading.tag_prefix is not None)


def _plan(build: Build) -> Plan:
    reading, table, plugins = build.reading, build.names.version_variables, build.build_requirements()
    before = itertools.takewhile(lambda item: item is not Phase.PREPARE, reading.part[Slot.SCRIPT])
    variables = {table[name] for name in plugins.intersection(table)} - {
        *reading.variables,
        *assigned_in(before),
    }
    steps = [
        f'export {name}="${{PKG_VERSION}}"' for name in sorted(variables) if not reading.flag(_NO_VERSION)
    ]
    # An sdist lists the data files that git tracks, and no other source does.
    if "setuptools-scm" in plugins and not (reading.is_sdist or reading.flag(_NO_FILES)):
        manifest = shlex.quote(posixpath.join(reading.text("buildAndTestSubdir"), "MANIFEST.in"))
        steps.append(_INCLUDE_ALL_FILES.replace("MANIFEST.in", manifest))
    if reading.tag_prefix is None:
        return Plan(steps={Phase.PREPARE: steps})
    # versioningit wants a file of the project in the commit.
    file = shlex.quote(posixpath.join(reading.text("buildAndTestSubdir"), "pyproject.toml"))
    steps.append(
        _TAGGED_REPOSITORY.format(file=file, prefix=reading.tag_prefix and shlex.quote(reading.tag_prefix))
    )
    return Plan(
        Part.of(Slot.BUILD, Requirement("git")), {Phase.PREPARE: steps, Phase.CLEAN_UP: ["rm -rf .git"]}
    )


SYSTEM = BuildSystem(_applies, _plan, dict.fromkeys([_NO_VERSION, _NO_FILES], OptionKind.FLAG))
