"""A recipe against its earlier self, with `--changed-since`."""

import re
from collections.abc import Iterator

from feedstock_tool.lint.contents import contents_of
from feedstock_tool.lint.rule import Context, Fault, Severity, rule
from feedstock_tool.recipe.model import Job, Output, Recipe, is_static
from feedstock_tool.yaml_nodes import Node

_OFFSET = 100  # variants are ranked by adding multiples of this


def _without_remarks(contents: dict[str, object]) -> dict[str, object]:
    """The contents of a package without the comments of its batch scripts."""
    lines = contents["build script"] if isinstance(contents["build script"], list) else []
    return contents | {"build script": [line for line in lines if not re.match(r"(?i)@?rem\b|::", line)]}


def _number_of(output: Output, job: Job) -> Node:
    return output.node["build"]["number"] or job.document["build"]["number"]


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
  version: 1.5.0
build:
  number: 2
requirements:
  run:
    - numpy
--- before/recipe/meta.yaml
package:
  name: tern
  version: 1.4.0
build:
  number: 2
requirements:
  run:
    - numpy
""",
    good="""
package:
  name: tern
  version: 1.5.0
build:
  number: 0
requirements:
  run:
    - numpy
--- before/recipe/meta.yaml
package:
  name: tern
  version: 1.4.0
build:
  number: 2
requirements:
  run:
    - numpy
""",
)
def build_number_not_reset(before: Recipe, recipe: Recipe, context: Context) -> Iterator[Fault]:
    """The version changed, and the build number did not go back to 0.

    The package is sound, but conda-forge counts each version's builds from 0. Multiples of 100, which rank
    variants, don't count.
    """
    old = {(output.name, output.version) for job in before.jobs for output in job.outputs}
    outputs = [(output, job) for job in recipe.jobs for output in job.outputs if is_static(output.version)]
    is_new_version = all((output.name, output.version) not in old for output, _ in outputs)
    if old and outputs and is_new_version and all(output.build_number % _OFFSET for output, _ in outputs):
        output, job = outputs[0]
        message = f"the version is now {output.version}, but the build number is not reset"
        yield Fault(_number_of(output, job).location, message, "count from 0 again")


@rule(
    Severity.ERROR,
    bad="""
package:
  name: tern
  version: 1.4.0
build:
  number: 2
requirements:
  run:
    - scipy
--- before/recipe/meta.yaml
package:
  name: tern
  version: 1.4.0
build:
  number: 2
requirements:
  run:
    - numpy
""",
    good="""
package:
  name: tern
  version: 1.4.0
build:
  number: 3
requirements:
  run:
    - scipy
--- before/recipe/meta.yaml
package:
  name: tern
  version: 1.4.0
build:
  number: 2
requirements:
  run:
    - numpy
""",
)
def build_number_not_raised(before: Recipe, recipe: Recipe, context: Context) -> Iterator[Fault]:
    """What goes into a package changed, and its build number did not rise.

    The new file would have the old one's name, or rank no higher, so users never get it. Comments, tests,
    `about` and added variants need no new number. With .ci_support it is a warning, since conda-forge keeps
    the old file, and maintainers rely on that to mend a build that failed. `build` refuses such a change.
    """
    usual = Severity.WARNING if (recipe.feedstock.root / ".ci_support").is_dir() else Severity.ERROR
    old = {
        (job.id, output.name, output.version): (output, job) for job in before.jobs for output in job.outputs
    }
    for job in recipe.jobs:
        for output in job.outputs:
            earlier = old.get((job.id, output.name, output.version))
            severity = usual if job.is_enabled else Severity.WARNING
            if earlier and output.build_number < earlier[0].build_number:
                location = _number_of(output, job).location
                yield Fault(
                    location,
                    "the build number went down",
                    "it has to rise while the version stays",
                    severity=severity,
                    jobs=(job.id,),
                )
            elif earlier and output.build_number == earlier[0].build_number:
                was, now = _without_remarks(contents_of(*earlier)), _without_remarks(contents_of(output, job))
                is_empty = job.document["outputs"] and not any(
                    [
                        output.node["script"],
                        output.node["files"],
                        output.node["build"]["script"],
                        output.node["build"]["files"],
                        output.node["inherit"],
                    ]
                )
                parts = ("requirements", "build section") if is_empty else now
                if changed := next((part for part in parts if now[part] != was[part]), None):
                    message = f"the recipe changed in its {changed}, but the build number did not rise"
                    yield Fault(
                        _number_of(output, job).location,
                        message,
                        "raise it by one",
                        severity=severity,
                        jobs=(job.id,),
                    )


@rule(
    Severity.ERROR,
    bad="""
source:
  url: https://example.org/tern-1.5.tgz
  md5: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
--- before/recipe/meta.yaml
source:
  url: https://example.org/tern-1.4.tgz
  md5: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
""",
    good="""
source:
  url: https://example.org/tern-1.5.tgz
  md5: bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb
--- before/recipe/meta.yaml
source:
  url: https://example.org/tern-1.4.tgz
  md5: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
""",
)
def stale_hash(before: Recipe, recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A source moved to another version, and its hash stayed.

    The download will not match. For a single file, such as a licence, which often stays the same, there is no
    finding, and on a platform that is not built it is a warning.
    """
    earlier: dict[str, set[tuple[str, ...]]] = {}
    for digest, numbers, _ in _downloads(before):
        earlier.setdefault(digest.text, set()).add(numbers)
    versions = [{output.version for job in side.jobs for output in job.outputs} for side in (before, recipe)]
    for digest, numbers, job in _downloads(recipe):
        if (
            digest.text in earlier
            and numbers not in earlier[digest.text]
            and (versions[0] != versions[1] or not any(versions[0]))
        ):
            severity = Severity.ERROR if job.is_built else Severity.WARNING
            help = "download the new file, and take its hash"
            yield Fault(
                digest.location,
                "the address names another version, and this hash is the old one's",
                help,
                None,
                severity,
            )


def _downloads(recipe: Recipe) -> Iterator[tuple[Node, tuple[str, ...], Job]]:
    """The hash of each archive, with the numbers in its file's name."""
    for job in recipe.jobs:
        for source in job.sources:
            name = next(iter(source["url"].texts), "").rpartition("/")[2]
            digest = source["sha256"] or source["sha512"] or source["md5"]
            if digest and is_static(digest.text + name) and re.search(r"\.(tar\.\w+|tgz|zip|whl)$", name):
                yield digest, tuple(re.findall(r"\d+", name)), job
