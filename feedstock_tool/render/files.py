"""All the files that the converter writes for a package."""

from collections.abc import Sequence
from pathlib import Path

from feedstock_tool.convert.package import Hole, Package, Patch, Slot, Source
from feedstock_tool.recipe.discovery import FORGE_CONFIG
from feedstock_tool.recipe.variant_files import VARIANT_FILE
from feedstock_tool.render.meta_yaml import MetaYamlWriter
from feedstock_tool.render.scripts import script
from feedstock_tool.render.variant_file import forge_config, variant_file
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.index import PYPI_URL_VARIABLE, pypi_address

RECIPE = "recipe/meta.yaml"


def package_files(
    package: Package, folder: Path, maintainers: Sequence[str], settings: Settings
) -> dict[str, bytes]:
    contents = package.contents
    patch_names: dict[Path, str] = {}
    for patch in (entry.item.path for entry in contents[Slot.PATCHES] if isinstance(entry.item, Patch)):
        name = f"patches/{patch.name}"
        patch_names.setdefault(
            patch, f"patches/{len(patch_names)}-{patch.name}" if name in patch_names.values() else name
        )
    texts = {
        RECIPE: MetaYamlWriter(package, folder / "recipe", _pypi(package, settings), patch_names).text(
            maintainers
        ),
        f"recipe/{VARIANT_FILE}": variant_file(package),
        "recipe/build.sh": script(contents[Slot.HELPERS], contents[Slot.SCRIPT]),
        FORGE_CONFIG: forge_config(package),
    }
    if contents[Slot.TEST_SCRIPT]:
        texts["recipe/run_test.sh"] = script(contents[Slot.TEST_HELPERS], contents[Slot.TEST_SCRIPT])
    patches = {f"recipe/{name}": path.read_bytes() for path, name in patch_names.items()}
    return {name: text.encode() for name, text in texts.items()} | patches


def _pypi(package: Package, settings: Settings) -> str:
    if settings.pypi_url_from_env:
        return f"{{{{ environ['{PYPI_URL_VARIABLE}'] }}}}"
    sources = (entry.item for slot in (Slot.SOURCE, Slot.MORE_SOURCES) for entry in package.contents[slot])
    return (
        pypi_address(settings)
        if any(isinstance(s, Source) and Hole("pypi") in s.url for s in sources)
        else ""
    )
