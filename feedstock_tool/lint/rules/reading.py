"""Whether a recipe can be read, and is finished."""

from collections.abc import Iterator

from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.rule import Context, Fault, Scope, Severity, rule
from feedstock_tool.recipe.markers import conflicts, open_items
from feedstock_tool.recipe.model import Job, Output, Recipe, is_static
from feedstock_tool.versions import version_range


@rule(Severity.ERROR, Scope.RECIPE, bad="package:\n  name: {{ name\n", good="package:\n  name: tern\n")
def unreadable(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """The recipe or one of its files cannot be read.

    Its text, selectors, Jinja or YAML are faulty, or it passes a limit. A variant that cannot be read
    cannot be built, and no other rule has checked it.
    """
    for problem in recipe.problems:
        yield Fault(problem.location or Location(recipe.feedstock.recipe), problem.message, problem.help)


@rule(
    Severity.ERROR,
    Scope.RECIPE,
    bad="source:\n  # TODO(feedstock-tool): the patch fix.patch is not beside the spec\n  path: ..",
    good="source:\n  path: ..",
)
def open_item(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """An open item is left.

    `render` leaves one wherever it could neither translate nor safely drop a part of the spec. A build
    would lack that part.
    """
    for location, message in open_items(recipe.folder):
        yield Fault(location, message or "an open item is left", "do what the comment says, then delete it")


@rule(
    Severity.ERROR,
    Scope.RECIPE,
    bad="package:\n  name: tern\n--- recipe/build.sh\n<<<<<<< edited\nmake all\n=======\nmake\n>>>>>>> spec",
    good="package:\n  name: tern\n--- recipe/build.sh\nmake all",
)
def merge_conflict(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A merge left conflict markers.

    Rendering a newer spec leaves git's markers where it and a maintainer changed the same lines.
    """
    for location in conflicts(recipe.folder):
        yield Fault(
            location, "a merge conflict is not resolved", "keep the right lines, and delete the markers"
        )


@rule(
    Severity.ERROR,
    Scope.OUTPUT,
    bad="requirements:\n  run:\n    - numpy >=1.26,<",
    good="requirements:\n  run:\n    - numpy >=1.26,<3",
)
def invalid_requirement(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A requirement is not a match spec.

    conda cannot parse it, so the build or every installation of the package fails.
    """
    for requirement in output.required(*output.requirements):
        if is_static(requirement.text) and version_range(requirement.text) is None:
            message = f"`{requirement.text}` is not a valid match spec"
            yield Fault(
                requirement.node.location, message, "write `name`, `name >=1.2,<2` or `name 1.2.* build`"
            )
