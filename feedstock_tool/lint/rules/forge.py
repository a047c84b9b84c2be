"""The files of a conda-forge feedstock around its recipe."""

from collections.abc import Iterator
from functools import cache

from feedstock_tool.diagnostics import Location, did_you_mean
from feedstock_tool.files import read_table
from feedstock_tool.lint.rule import Context, Fault, Severity, rule
from feedstock_tool.platforms import SELECTOR_NAMES
from feedstock_tool.recipe.model import Recipe
from feedstock_tool.versions import is_older

_LOWEST_MACOS = "11.0"
_PROVIDERS = frozenset(
    {"azure", "github_actions", "circle", "travis", "appveyor", "drone", "woodpecker"}
    | {"default", "native", "emulated", "none", "false"}
)


@cache
def _settings() -> list[str]:
    keys: str = read_table("recipe_keys")["forge-config"]
    return keys.split()


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- conda-forge.yml
provider:
  linux-aarch64: default
""",
    good="""
package:
  name: tern
--- conda-forge.yml
provider:
  linux_aarch64: default
""",
)
def forge_config(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """conda-forge.yml has a setting or platform that conda-smithy does not know, or asks for an old image.

    An unknown one has no effect. Only repackaged binaries need an image older than the default.
    """
    config = recipe.forge_config
    for key, value in config.mapping.items():
        if key not in _settings():
            yield Fault(
                value.key_location,
                f"conda-smithy has no setting `{key}`",
                did_you_mean(key, _settings(), "remove it"),
            )
    for section in ("provider", "build_platform", "os_version") if config else ():
        platforms = {"linux", "osx", "win", *(platform.replace("-", "_") for platform in SELECTOR_NAMES)}
        for key, value in config[section].mapping.items():
            if key not in platforms:
                yield Fault(
                    value.key_location,
                    f"`{key}` is not a platform here",
                    did_you_mean(key, platforms, "remove it"),
                )
            elif section == "build_platform" and value.text and value.text not in platforms:
                help = did_you_mean(value.text, platforms, "name a platform")
                yield Fault(value.location, f"`{value.text}` is not a platform here", help)
            elif section == "provider" and value.text and value.text.lower() not in _PROVIDERS:
                help = did_you_mean(value.text, _PROVIDERS, "write `default`")
                yield Fault(value.location, f"conda-smithy has no provider `{value.text}`", help)
            elif value.text in ("cos6", "cos7", "alma8", "ubi8"):
                yield Fault(
                    value.location,
                    f"{value.text} is older than the default image",
                    "remove it; `c_stdlib_version` sets the glibc",
                )


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/conda_build_config.yaml
MACOSX_DEPLOYMENT_TARGET:  # [osx]
  - "12.0"  # [osx]
""",
    good="""
package:
  name: tern
--- recipe/conda_build_config.yaml
c_stdlib_version:  # [osx]
  - "12.0"  # [osx]
""",
)
def macos_version(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """The variant file asks for macOS versions in an old or impossible way.

    `c_stdlib_version` replaces `MACOSX_DEPLOYMENT_TARGET`. It cannot be below conda-forge's baseline, or
    above the SDK's version.
    """
    for variants in (variants for variants in recipe.variants if variants.platform.startswith("osx")):
        nodes = {
            key: found[0]
            for key, found in variants.nodes.items()
            if key.startswith(("MACOSX_", "c_stdlib_v"))
        }
        own = {
            key: node.items[0]
            for key, node in nodes.items()
            if node.location.path.parent == recipe.folder.path
        }
        target = variants.values.get("c_stdlib_version", [_LOWEST_MACOS])[0]
        if old := own.get("MACOSX_DEPLOYMENT_TARGET"):
            yield Fault(
                old.location, "MACOSX_DEPLOYMENT_TARGET is outdated", "set `c_stdlib_version` for osx"
            )
        if (
            (floor := own.get("c_stdlib_version"))
            and "osx" in floor.location.excerpt
            and is_older(target, _LOWEST_MACOS)
        ):
            yield Fault(
                floor.location,
                f"macOS {target} is below conda-forge's baseline, {_LOWEST_MACOS}",
                "remove it",
            )
        if (sdk := own.get("MACOSX_SDK_VERSION")) and is_older(sdk.text, target):
            yield Fault(
                sdk.location,
                f"the SDK is older than the macOS {target} that is built for",
                "remove it, or raise it",
            )


@rule(
    Severity.WARNING,
    bad="""
--- recipe/recipe.yaml
package:
  name: tern
--- recipe/bld.bat
nmake
""",
    good="""
--- recipe/recipe.yaml
package:
  name: tern
--- recipe/build.bat
nmake
""",
)
def unused_bld_bat(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """bld.bat stands beside a recipe.yaml.

    rattler-build runs build.bat, so the Windows package would be empty.
    """
    if recipe.feedstock.is_v1 and "bld.bat" in recipe.folder.names and "bld.bat" not in recipe.text:
        yield Fault(
            Location(recipe.folder.path / "bld.bat"),
            "rattler-build does not run bld.bat",
            "rename it to build.bat",
        )
