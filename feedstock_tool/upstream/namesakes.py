"""Whether a channel's package of some name is the Python project that one means by it."""

import json
import re
from collections.abc import Sequence

from packaging.utils import canonicalize_name

from feedstock_tool.upstream.channels import builds_of, gateway
from feedstock_tool.upstream.package_store import metadata_file

_METADATA = re.compile(r"site-packages/([^/]+?)-\d[^/]*\.(?:dist|egg)-info")


def other_project(channels: Sequence[str], platform: str, name: str, project: str) -> str:
    """Describes what the channels mean by a name, where that is not the project. Otherwise it is empty."""
    builds = builds_of(channels, name, platform, gateway())
    newest = max(builds, key=lambda record: (record.version, record.build_number), default=None)
    if newest is None:
        return ""
    if newest.depends and not any(re.match(r"python(_abi)?\b|_python", spec) for spec in newest.depends):
        return "software that is no Python package"
    paths = json.loads(metadata_file(newest, "info/paths.json") or "{}").get("paths", ())
    held = {canonicalize_name(found[1]) for entry in paths if (found := _METADATA.search(entry["_path"]))}
    return f"the project {min(held)}" if held and canonicalize_name(project) not in held else ""
