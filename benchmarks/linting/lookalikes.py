"""Prints the `lookalikes` of data/conda_forge.toml: lookalikes.py CORPUS

They are the packages that conda-forge lists, or accepted a recipe for, whose names are near a common one.
"""

import sys
import textwrap
from pathlib import Path

from benchmarks.shared import recipes
from feedstock_tool.lint.rules.names import near_miss
from feedstock_tool.upstream.channels import package_names

if __name__ == "__main__":
    listed = package_names(("conda-forge",), ("linux-64", "linux-aarch64", "osx-64", "osx-arm64", "win-64"))
    accepted = {
        feedstock.name.rpartition("-")[0].lower().removesuffix("-feedstock")
        for feedstock in recipes(Path(sys.argv[1]))
    }
    print(textwrap.fill(" ".join(sorted(filter(near_miss, listed | accepted))), 120, break_on_hyphens=False))
