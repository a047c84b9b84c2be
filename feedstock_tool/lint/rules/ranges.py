"""Requirements that are well-formed, and that cannot be what was meant."""

import re
from collections.abc import Iterator

from feedstock_tool.lint.rule import Context, Fault, Severity, rule
from feedstock_tool.recipe.model import Job, Output, Pin, Requirement, is_static
from feedstock_tool.versions import admits_none

_LOWER_AND_UPPER = re.compile(r">.*<|<.*>")


@rule(
    Severity.WARNING,
    bad="""
requirements:
  run:
    - numpy >=2,<1.26
""",
    good="""
requirements:
  run:
    - numpy >=1.26,<2
""",
)
def impossible_range(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A requirement admits no version that exists.

    Its bounds contradict each other, or its version is a variant's `None`.
    """
    for requirement in output.required("build", "host", "run", "test"):
        text = requirement.text
        if (
            "None" in text
            and re.match(r"\S+ [=<>]*None\b", text)
            and job.is_built
            and not requirement.toolchain
            and requirement.node.text != requirement.name
        ):
            yield Fault(
                requirement.node.location,
                f"this is `{text}` in a build without it",
                "give the line a selector",
            )
        elif (
            _LOWER_AND_UPPER.search(text)
            and (versions := requirement.versions)
            and admits_none(versions)
            and not re.search(r"\d{6}|[a-z]", versions)
        ):
            yield Fault(requirement.node.location, f"no version is {versions}", "check the bounds")


@rule(
    Severity.WARNING,
    bad="""
requirements:
  run:
    - typing_extensions
    - typing-extensions
""",
    good="""
requirements:
  run:
    - typing_extensions
""",
)
def duplicate_requirement(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A list has one requirement twice, or a package requires itself.

    One of the lines was often meant to name another package, or to go under another key.
    """
    for section, listed in output.requirements.items():
        first: dict[str, Requirement] = {}
        for requirement in (
            listed if section != "run_exports" and not (section == "test" and job.feedstock.is_v1) else ()
        ):
            other = first.setdefault(requirement.name.replace("_", "-"), requirement)
            is_same = other is not requirement and (
                other.text == requirement.text or other.name != requirement.name
            )
            if (
                is_same
                and other.node is not requirement.node
                and not re.search(
                    r"#|\{\{|then", other.node.location.excerpt + requirement.node.location.excerpt
                )
                and other.node.location.column == requirement.node.location.column
            ):
                message = f"{requirement.name} is required on line {other.node.location.line} already"
                yield Fault(requirement.node.location, message, "delete one of the two")
    for requirement in (
        output.named(output.name, "run") if sum(o.name == output.name for o in job.outputs) == 1 else ()
    ):
        yield Fault(
            requirement.node.location, f"{output.name} requires itself", "name the package that was meant"
        )


@rule(
    Severity.WARNING,
    bad="""
requirements:
  host:
    - {{ compiler('c') }}
""",
    good="""
requirements:
  build:
    - {{ compiler('c') }}
""",
)
def wrong_section(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A requirement stands in a section where it has no effect.

    A compiler in `host` is not activated in a cross build, and `pin_compatible` takes its version from
    `host`.
    """
    for requirement in output.required("host"):
        if requirement.toolchain.endswith("_compiler") and not output.named(requirement.name, "build"):
            yield Fault(requirement.node.location, "a compiler belongs in `build`", "move it there")
    for requirement in (r for r in output.required("run") if r.pin is Pin.COMPATIBLE and is_static(r.name)):
        if not any(output.required("host", "build")):
            yield Fault(
                requirement.node.location,
                f"`host` has no {requirement.name} to take a version from",
                "add it there",
            )


@rule(
    Severity.WARNING,
    bad="""
test:
  commands:
    - test -f $PREFIX/lib/libtern.dylib  # [unix]
""",
    good="""
test:
  commands:
    - test -f $PREFIX/lib/libtern${SHLIB_EXT}  # [unix]
""",
)
def wrong_platform_test(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A test looks for a library with another system's ending.

    The test fails after the whole build.
    """
    foreign = (
        {"lin": "dylib|dll", "osx": "dll", "win": "so|dylib"}[job.platform[:3]]
        if job.platform[:3] in ("lin", "osx", "win")
        else "$^"
    )
    for item in output.node["test"]["commands"].items if job.is_enabled and not output.noarch else ():
        if found := re.match(rf"(?:test -[ef]|if not exist) \S+\.({foreign})\"?(?: exit.*)?$", item.text):
            yield Fault(
                item.location,
                f"{job.platform} has no .{found[1]} files",
                "select the line for its own system",
            )


@rule(
    Severity.WARNING,
    bad="""
test:
  commands:
    - pip check
""",
    good="""
test:
  requires:
    - pip
  commands:
    - pip check
""",
)
def missing_test_tool(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A test runs pip or pytest, and neither the tests nor the package require it.

    conda-forge's Python brings neither, so the test fails after the whole build.
    """
    for item in output.node["test"]["commands"].items:
        tool = re.match(r"(?:python -m )?(pip|pytest)\b(?![-.\w])", item.text)
        names = (
            [output.name, *(requirement.name for requirement in output.required("run", "test"))]
            if tool
            else []
        )
        if tool and not any(tool[1] in name for name in names):
            yield Fault(item.location, f"the tests do not require {tool[1]}", "add it to their requirements")
