"""All the files that the converter writes for a package."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from feedstock_tool.convert.package import (
    Computed,
    Conditional,
    Field,
    File,
    Package,
    Patch,
    Requirement,
    Slot,
    Source,
    Step,
)
from feedstock_tool.recipe.discovery import FORGE_CONFIG
from feedstock_tool.recipe.folder import GPU_TEST, GPU_TEST_REQUIRES
from feedstock_tool.recipe.variant_files import VARIANT_FILE
from feedstock_tool.render.conditions import selector
from feedstock_tool.render.meta_yaml import MetaYamlWriter
from feedstock_tool.render.recipe_yaml import RecipeYamlWriter, sole_command
from feedstock_tool.render.scripts import script
from feedstock_tool.render.variant_file import forge_config, variant_file
from feedstock_tool.render.yaml_text import jinja
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.index import PYPI_URL_VARIABLE, pypi_address

RECIPE = "recipe/meta.yaml"
V1_RECIPE = "recipe/recipe.yaml"
_UNPACK_WHEEL = Step('# For its licence files.\n"${PYTHON}" -m zipfile -e ./*.whl .', "unpack")


def package_files(
    package: Package, folder: Path, maintainers: Sequence[str], settings: Settings, is_v1: bool = False
) -> dict[str, bytes]:
    contents = package.contents
    patch_names: dict[Patch, str] = {}
    for patch in (entry.item for entry in contents[Slot.PATCHES] if isinstance(entry.item, Patch)):
        name = f"patches/{patch.name}"
        patch_names.setdefault(
            patch, f"patches/{len(patch_names)}-{patch.name}" if name in patch_names.values() else name
        )
    writer = (RecipeYamlWriter if is_v1 else MetaYamlWriter)(
        package, folder / "recipe", _pypi(package, settings, is_v1), patch_names
    )
    steps = contents[Slot.SCRIPT]
    if is_v1 and _has_licenses_in_wheel(package):  # conda-build unpacks a wheel by itself
        steps = (*steps, Conditional(_UNPACK_WHEEL))
    texts = {
        V1_RECIPE if is_v1 else RECIPE: writer.text(maintainers),
        "recipe/build.sh": script(contents[Slot.HELPERS], steps),
        FORGE_CONFIG: forge_config(package, is_v1),
    }
    if package.is_for_conda_forge and sole_command(package):
        del texts["recipe/build.sh"]
    if not package.python_min and not package.is_for_conda_forge:
        texts[f"recipe/{VARIANT_FILE}"] = variant_file(package, settings.toolkits)
    if contents[Slot.TEST_SCRIPT]:
        texts["recipe/run_test.sh"] = script(contents[Slot.TEST_HELPERS], contents[Slot.TEST_SCRIPT])
    if contents[Slot.GPU_SCRIPT]:
        texts[f"recipe/{GPU_TEST}"] = script(contents[Slot.GPU_HELPERS], contents[Slot.GPU_SCRIPT])
    if contents[Slot.GPU_SCRIPT] and contents[Slot.GPU_REQUIRES]:
        texts[f"recipe/{GPU_TEST_REQUIRES}"] = _match_specs(contents[Slot.GPU_REQUIRES])
    return {
        **{name: text.encode() for name, text in texts.items()},
        **{f"recipe/{name}": patch.content for patch, name in patch_names.items()},
        **{
            f"recipe/files/{e.item.name}": e.item.content
            for e in contents[Slot.FILES]
            if isinstance(e.item, File)
        },
    }


def _match_specs(entries: Sequence[Conditional]) -> str:
    """A plain list has no Jinja, so a bound that follows the version is left out."""
    lines = set()
    for entry in entries:
        if isinstance(item := entry.item, Requirement):
            pieces = [piece for piece in item.constraint if isinstance(piece, str)]
            bound = "".join(pieces) if len(pieces) == len(item.constraint) else ""
            lines.add(f"{item.name} {bound}".rstrip() + selector(entry.when) + "\n")
    return "".join(sorted(lines))


def _has_licenses_in_wheel(package: Package) -> bool:
    fields = (entry.item for entry in package.contents[Slot.ABOUT] if isinstance(entry.item, Field))
    return any(field.name == "license_file" and ".dist-info/" in str(field.value[-1]) for field in fields)


def _pypi(package: Package, settings: Settings, is_v1: bool) -> str:
    if package.is_for_conda_forge:  # whose builders know no mirror of ours
        settings = replace(settings, pypi_url="", pypi_url_from_env=False)
    if settings.pypi_url_from_env:
        code = f"env.get('{PYPI_URL_VARIABLE}')" if is_v1 else f"environ['{PYPI_URL_VARIABLE}']"
        return jinja(code, is_v1)
    sources = (entry.item for slot in (Slot.SOURCE, Slot.MORE_SOURCES) for entry in package.contents[slot])
    return (
        pypi_address(settings)
        if any(isinstance(s, Source) and Computed("pypi") in s.url for s in sources)
        else ""
    )
