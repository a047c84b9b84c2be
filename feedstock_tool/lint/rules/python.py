"""Python packages, and packages for no one platform."""

import re
from collections.abc import Iterator

from feedstock_tool.lint.rule import Context, Fault, Severity, rule
from feedstock_tool.lint.scripts.settings import build_scripts
from feedstock_tool.platforms import ALL_SELECTOR_NAMES
from feedstock_tool.recipe.model import Job, Output, Recipe
from feedstock_tool.recipe.tags import words_in

_KEY = re.compile(r"\s*(?!if:|then:|else:)(\w+):")
_CONDITION = re.compile(r"#\s*\[(.*)\]|\b(?:if|skip): (?!true|True)(.*)")
_VARYING = ALL_SELECTOR_NAMES | {"py", "py2k", "py3k", "python", "target_platform"}


def _repacks_wheel(job: Job) -> bool:
    return any(url.text.endswith(".whl") for url in job.urls)


@rule(Severity.ERROR, bad="build:\n  noarch: true", good="build:\n  noarch: python")
def invalid_noarch(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """`noarch` is neither `python` nor `generic`.

    With any other value, Python's files are installed for the Python that built them.
    """
    if output.noarch not in ("", "python", "generic"):
        location = (output.node["build"]["noarch"] or output.node["noarch"]).location
        yield Fault(
            location,
            f"`{output.noarch}` is no kind of noarch",
            "write `python` or `generic`, or remove the key",
            severity=None if output.named("python") or not any(output.required()) else Severity.WARNING,
        )


@rule(
    Severity.WARNING,
    bad="""
build:
  noarch: python
requirements:
  host:
    - python
    - pip
  run:
    - python
    - pywin32  # [win]
""",
    good="""
build:
  noarch: python
requirements:
  host:
    - python
    - pip
  run:
    - python
""",
)
def noarch_selector(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A noarch package has a `skip` or a requirement that depends on the platform or Python.

    It is built once, so every user gets what was selected on that one machine. Platforms are allowed where
    conda-forge.yml lists several `noarch_platforms`.
    """
    if not recipe.jobs or not all(output.noarch for job in recipe.jobs for output in job.outputs):
        return
    allowed = ALL_SELECTOR_NAMES if len(recipe.forge_config["noarch_platforms"].items) > 1 else ()
    may_vary = any(sign in recipe.text for sign in ("[", "if:", "skip:"))
    for number, condition in _conditions_on_requirements(recipe.text) if may_vary else ():
        if words_in(condition).difference(allowed) & _VARYING:
            help = (
                "require it everywhere, use `noarch_platforms` with `__unix` and `__win`, or remove `noarch`"
            )
            yield Fault(recipe.line(number), "a noarch package is built once, so this cannot vary", help)


def _conditions_on_requirements(text: str) -> Iterator[tuple[int, str]]:
    """Each selector or `if` in `host`, `run` and `skip`, with its line. A test's own `run` doesn't count."""
    section = ""
    for number, line in enumerate(text.split("\n"), 1):
        if key := _KEY.match(line):
            is_in_test = section == "test" and key[1] in ("run", "requirements") and line.startswith("    ")
            section = "test" if is_in_test else key[1].removesuffix("s")
        if section in ("host", "run", "skip") and (found := _CONDITION.search(line)):
            yield number, found[1] or found[2] or ""


@rule(
    Severity.WARNING,
    bad="""
requirements:
  host:
    - python
    - pip
  run:
    - python
""",
    good="""
build:
  noarch: python
requirements:
  host:
    - python
    - pip
  run:
    - python
""",
)
def could_be_noarch(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A package that seems to be pure Python is built for each platform and Python.

    It has pip, no compiler and no selector. One noarch build would serve all.
    """
    if not recipe.jobs or len(recipe.jobs[0].outputs) != 1 or _repacks_wheel(recipe.jobs[0]):
        return
    (output,) = recipe.jobs[0].outputs
    seems_pure = not output.noarch and not output.toolchain and output.named("pip", "build", "host")
    if seems_pure and not re.search(r"#\s*\[|\b(if|skip):|\{%\s*if", recipe.text):
        location = output.node["build"].key_location
        yield Fault(location, "the package could probably be noarch", "add `noarch: python`")


@rule(
    Severity.WARNING,
    bad="""
build:
  noarch: python
requirements:
  host:
    - python
    - pip
  run:
    - python >=3.10
""",
    good="""
build:
  noarch: python
requirements:
  host:
    - python {{ python_min }}
    - pip
  run:
    - python >={{ python_min }}
test:
  requires:
    - python {{ python_min }}
""",
)
def python_min(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A `noarch: python` package does not follow `python_min`.

    It should be built and tested with the oldest Python that it claims, and needs that floor in `run`, so
    that no older Python installs it.
    """
    if output.noarch != "python":
        return
    in_run = output.named("python", "run")
    if not any(requirement.node.text != "python" for requirement in in_run):
        location = in_run[0].node.location if in_run else output.node["requirements"]["run"].key_location
        yield Fault(
            location,
            "a noarch package needs a lowest Python in `run`",
            "require `python >=` and `python_min`",
        )
        return
    for section in ("host", "run", "test"):
        listed = output.named("python", section)
        if section == "host" and listed and re.search(r">.*python_min", listed[0].node.location.excerpt):
            yield Fault(
                listed[0].node.location, "`host` admits a newer Python than `python_min`", "take the `>=` out"
            )
        if (
            section == "run"
            and listed
            and re.search(r"python +=*\$?\{\{ *python_min", listed[0].node.location.excerpt)
        ):
            yield Fault(listed[0].node.location, "`run` admits only the oldest Python", "put `>=` before it")
        if not any("python_min" in requirement.node.location.excerpt for requirement in listed):
            location = listed[0].node.location if listed else output.node["build"]["noarch"].location
            yield Fault(
                location,
                f"the Python of `{section}` does not follow `python_min`",
                "pin it to `python_min` in host and test, and to `>=` that in run",
            )
            return


@rule(
    Severity.WARNING,
    bad="""
requirements:
  host:
    - python >=3.11
    - pip
  run:
    - python
""",
    good="""
requirements:
  host:
    - python
    - pip
  run:
    - python
""",
)
def interpreter_requirement(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A package that is built for each Python or R bounds it, or leaves it out of `run`.

    A bound in `host` takes the interpreter out of the matrix, so one build is made. Use `skip` to leave
    versions out.
    """
    if output.noarch or job.document["outputs"]:
        return
    for name in ("python", "r-base"):
        in_host, in_run = output.named(name, "host"), output.named(name, "run")
        if in_host and not in_run:
            yield Fault(
                in_host[0].node.location, f"{name} is in `host`, but not in `run`", f"add `{name}` to `run`"
            )
        if output.node["build"]["python_version_independent"]:
            continue
        for listed in (in_host, in_run):
            if listed and all(re.match(r"\S+\s*[<>]", requirement.node.text) for requirement in listed):
                yield Fault(
                    listed[0].node.location,
                    f"{name} is bounded in a package that is not noarch",
                    "use the bare name, and `skip`",
                )


@rule(
    Severity.WARNING,
    bad="""
requirements:
  host:
    - python
    - pip
  run:
    - python
""",
    good="""
requirements:
  host:
    - python
    - pip
    - setuptools
  run:
    - python
""",
)
def missing_build_backend(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """`host` has pip, but no build backend.

    From Python 3.13 on, conda-forge's pip no longer brings setuptools, and conda builds cannot download one.
    """
    names = {requirement.name.replace("_", "-") for requirement in output.required("host")} | {output.name}
    if (
        (pips := output.named("pip", "host"))
        and not names & context.names.build_backends
        and not _repacks_wheel(job)
    ):
        yield Fault(
            pips[0].node.location,
            "`host` has no build backend",
            "add the one that pyproject.toml names, or setuptools",
        )


@rule(
    Severity.WARNING,
    bad="build:\n  script: python setup.py install",
    good="build:\n  script: python -m pip install .",
)
def setup_py_install(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """The build runs `setup.py install`.

    setuptools has deprecated it, and it writes no metadata that pip can check.
    """
    for script in build_scripts(output, job):
        if found := "setup.py install" in script.text and re.search(
            r"^[^#\n]*(setup\.py install)", script.text, re.MULTILINE
        ):
            yield Fault(
                script.locate(*found.span(1)),
                "the build runs `setup.py install`",
                "use `pip install . --no-deps --no-build-isolation`",
            )


@rule(
    Severity.WARNING,
    bad='build:\n  skip: true  # [is_abi3 == "false"]',
    good="build:\n  skip: true  # [not is_abi3]",
)
def abi3_as_text(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """`is_abi3` is compared with text.

    It is a Boolean, so the comparison is never true.
    """
    for found in re.finditer(r"""is_abi3\s*[=!]=\s*["'](true|false)["']""", recipe.text):
        yield Fault(recipe.span(*found.span()), "`is_abi3` is a Boolean", "write `is_abi3` or `not is_abi3`")
