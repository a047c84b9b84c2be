"""The packages that are installed in an environment. This also runs inside a build, as `compilers` does."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def installed_packages(prefix: Path) -> dict[str, Mapping[str, Any]]:
    """The record of each package, by its name."""
    records = (json.loads(path.read_bytes()) for path in sorted(prefix.glob("conda-meta/*.json")))
    return {record["name"]: record for record in records}
