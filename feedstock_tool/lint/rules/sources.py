"""Where a recipe's source comes from."""

from collections.abc import Iterator

from feedstock_tool.lint.rule import Context, Fault, Scope, Severity, rule
from feedstock_tool.recipe.model import Job


@rule(
    Severity.WARNING,
    Scope.JOB,
    bad="source:\n  url: https://example.org/tern-1.0-cp312-cp312-manylinux_2_28_x86_64.whl",
    good="source:\n  url: https://example.org/tern-1.0.tar.gz",
)
def compiled_wheel(job: Job, context: Context) -> Iterator[Fault]:
    """The source is a compiled wheel.

    It was not built against conda's libraries, and conda-forge does not accept it. In a channel of
    your own it can be the only way.
    """
    urls = (url for source in job.sources for url in source["url"].items)
    if any(url.text.endswith(".whl") and not url.text.endswith("-none-any.whl") for url in urls):
        help = "build from source if the recipe is meant for conda-forge"
        yield Fault(job.document["source"].key_location, "the recipe repacks a compiled wheel", help)
