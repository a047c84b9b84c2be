"""The packages of a meta.yaml, each with what it takes from the top level by conda-build's rules."""

from dataclasses import dataclass

from feedstock_tool.render.translation.template.conditions import all_of, excludes, negated
from feedstock_tool.render.translation.template.tree import ABSENT, Field, Part, when_any

OUTPUT_KEYS = frozenset(
    [
        *(
            "about",
            "build",
            "entry_points",
            "files",
            "name",
            "noarch",
            "number",
            "requirements",
            "run_exports",
        ),
        *("script", "string", "test", "track_features", "version"),
    ]
)
_BESIDE_BUILD = ("entry_points", "noarch", "number", "run_exports", "string", "track_features")
_NOT_HANDED_ON = ("entry_points", "noarch", "run_exports", "script")


@dataclass(frozen=True)
class Package:
    line: int  # of its item in `outputs`, or 0 for the top level
    name: Field
    version: Field
    build: Field
    requirements: Field
    test: Field
    about: Field
    is_top: bool = True  # it has the recipe's own name
    script_file: Field = ABSENT
    files: Field = ABSENT


def top_level(document: Field) -> Package:
    package = document["package"]
    build, requirements, test, about = (document[key] for key in ("build", "requirements", "test", "about"))
    return Package(0, package["name"], package["version"], build, requirements, test, about)


def output(item: Part, top: Package, has_top_name: bool) -> Package:
    own = Field((item.within(item.guard),))
    requirements = own["requirements"]
    if any(part.items for part in requirements.parts):
        requirements = ABSENT.replacing(host=requirements, run=requirements)
    build, about, test = own["build"], own["about"], own["test"]
    top_build = top.build.replacing(skip=ABSENT)  # the top level's `skip` stays there
    if has_top_name:
        pairs = ((build, top_build), (requirements, top.requirements), (about, top.about))
        build, requirements, about = (
            base.replacing(**{k: mine[k] for k in mine.keys}) for mine, base in pairs
        )
        test = top.test | test
    else:  # an output takes the top level's `build` only where it has none of its own
        beside = {key: own[key] for key in _BESIDE_BUILD if own[key]}
        (inherited,) = top_build.replacing(**dict.fromkeys(_NOT_HANDED_ON, ABSENT) | beside).parts
        lacking = (negated(when_any(build.parts)),)
        number = build["number"] | own["number"] | top.build["number"]
        parts = () if excludes(lacking, ()) else (inherited.within((), lacking),)
        build = Field((*build.parts, *parts)).replacing(number=number)
    if item.guard:  # recipe.yaml has no `if` among the outputs
        unless = Part(item.line, (negated(all_of(item.guard)),), ("true",))
        build = build.replacing(skip=Field((*build["skip"].parts, unless)))
    version = own["version"] | top.version
    return Package(
        item.line,
        own["name"],
        version,
        build,
        requirements,
        test,
        about,
        has_top_name,
        own["script"],
        own["files"],
    )
