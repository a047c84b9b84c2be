"""What the benchmarks share: the corpus, and the peers that they compare with."""

import random
from pathlib import Path

from feedstock_tool.recipe.discovery import Feedstock, feedstocks_below
from feedstock_tool.upstream.channels import tool_environment

ORACLE = Path(__file__).parent.parent / "tests/oracles/conda_build_render.py"


def recipes(corpus: Path, since: int = 0) -> list[Feedstock]:
    """`corpus` is what staged_recipes.py wrote."""
    years = (folder for folder in sorted(corpus.iterdir()) if int(folder.name) >= since)
    return [feedstock for year in years for feedstock in feedstocks_below(year)]


def drawn(feedstocks: list[Feedstock], count: int, seed: int) -> list[Feedstock]:
    return random.Random(seed).sample(feedstocks, count)


def program(package: str, name: str) -> Path:
    return tool_environment(package) / "bin" / name


def spec_folders(corpus: Path) -> list[Path]:
    """`corpus` holds a checkout of each repository. Of corepkgs, only its Python packages count."""
    return [next(root.glob("python/pkgs"), root) for root in sorted(corpus.iterdir()) if root.is_dir()]
