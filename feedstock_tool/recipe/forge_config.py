"""What a feedstock's conda-forge.yml says about its platforms."""

from feedstock_tool.diagnostics import Location
from feedstock_tool.files import read_text
from feedstock_tool.platforms import DEFAULT_PLATFORM, SELECTOR_NAMES
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.yaml_nodes import parse_yaml

FORGE_CONFIG = "conda-forge.yml"


def enabled_platforms(feedstock: Feedstock) -> tuple[str, ...]:
    """linux-64 unless it is turned off, and each platform that has a provider or a build platform."""
    path = feedstock.root / FORGE_CONFIG
    if not path.is_file():
        return (DEFAULT_PLATFORM,)
    text = read_text(path)
    config = parse_yaml(text, lambda line, _: Location.of_line(path, text, line + 1))
    enabled = {DEFAULT_PLATFORM: True}
    for section in ("build_platform", "provider"):
        for name, value in config[section].mapping.items():
            enabled[name.replace("_", "-")] = bool(value) and value.text.lower() not in ("none", "false")
    return tuple(platform for platform in SELECTOR_NAMES if enabled.get(platform)) or (DEFAULT_PLATFORM,)
