"""What a recipe says about its package and its people."""

from collections.abc import Iterator

from feedstock_tool.lint.rule import Context, Fault, Scope, Severity, rule
from feedstock_tool.recipe.model import Job


@rule(
    Severity.WARNING,
    Scope.JOB,
    bad="extra:\n  recipe-maintainers:",
    good="extra:\n  recipe-maintainers:\n    - conda-forge/cuda",
)
def missing_maintainer(job: Job, context: Context) -> Iterator[Fault]:
    """The recipe names no maintainer.

    conda-forge gives a feedstock's write access to those listed, and accepts no recipe without one.
    """
    if not (maintainers := job.document["extra"]["recipe-maintainers"]):
        yield Fault(
            maintainers.key_location,
            "the recipe has no maintainer",
            "list GitHub handles in `extra.recipe-maintainers`",
        )


@rule(
    Severity.WARNING,
    Scope.JOB,
    bad="about:\n  license: MIT",
    good="about:\n  license: MIT\n  license_file: LICENSE",
)
def missing_license_file(job: Job, context: Context) -> Iterator[Fault]:
    """The package ships no licence file.

    Most licences allow redistribution only together with their text.
    """
    about = job.document["about"]
    if not about["license_file"] and not any(output.node["about"]["license_file"] for output in job.outputs):
        help = "add `license_file`, with its path in the source or the recipe's folder"
        yield Fault(about["license"].key_location, "`about` names no licence file", help)
