"""Values that a variant file lists and that .ci_support, which decides the jobs, does not have yet."""

from collections.abc import Iterator

from feedstock_tool.recipe.model import Recipe
from feedstock_tool.recipe.reader import ReadOptions, read_recipe
from feedstock_tool.yaml_nodes import Node

RERENDER = "run `conda smithy rerender`, or delete .ci_support"


def stale_values(recipe: Recipe) -> Iterator[tuple[str, Node]]:
    """Each key and value that .ci_support lacks, unless the recipe skips that variant anyway."""
    if not recipe.variant_file or not any((recipe.feedstock.root / ".ci_support").glob("*.yaml")):
        return
    platforms = tuple(dict.fromkeys(job.platform for job in recipe.jobs))
    built = {pair for job in recipe.jobs for pair in job.variant.items()}
    keys = {key for key, _ in built}
    listed = (
        node for variants in recipe.variants for key in keys for node in variants.nodes.get(key, ())[:1]
    )
    if all((node.key and node.key.text, text) in built for node in listed for text in node.texts):
        return  # which spares a second reading
    options = ReadOptions(platforms=platforms, skips_ci_support=True)
    seen: set[tuple[str, str]] = set()
    for job in read_recipe(recipe.feedstock, options).jobs if platforms else ():
        for key, value in job.variant.items():
            if key in keys and (key, value) not in built | seen:
                seen.add((key, value))
                nodes = (item for node in job.variants.nodes.get(key, ()) for item in node.items)
                yield from [(key, node) for node in nodes if node.text == value][:1]
