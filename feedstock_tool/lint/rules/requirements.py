"""The requirements of any recipe: their syntax, their pins and their compilers."""

import re
from collections.abc import Iterator
from functools import lru_cache

from feedstock_tool.lint.rule import Context, Fault, Severity, replacing, rule
from feedstock_tool.recipe.model import Job, Output, Pin, is_static
from feedstock_tool.versions import is_package_spec, is_strict

_NEED_STDLIB = frozenset(
    f"{prefix}{language}_compiler"
    for prefix in ("", "m2w64_")
    for language in ("c", "cxx", "fortran", "rust", "go-cgo", "cuda")
)
_LICENSE_TOOLS = {
    "rust_compiler": "cargo-bundle-licenses",
    **dict.fromkeys(["go_compiler", "go-cgo_compiler", "go-nocgo_compiler"], "go-licenses"),
}


@rule(
    Severity.ERROR,
    bad="""
requirements:
  run:
    - numpy >= 1.26
""",
    good="""
requirements:
  run:
    - numpy >=1.26
""",
)
def invalid_requirement(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A requirement is not a match spec that the build tool accepts.

    conda-build refuses a space after the operator, and rattler-build a version without an operator or `*`. A
    form that only conda tolerates, such as `=>1`, gives a warning.
    """
    for section, listed in output.requirements.items():
        for requirement in (
            r for r in listed if r.text != r.name and not r.pin and not _is_plainly_valid(r.text)
        ):
            text, location = requirement.text, requirement.node.location
            spaced = re.match(r"\S+\s+(([<>=!]=|[<>=])\s+)", text)
            if spaced and section in ("build", "host", "run") and not job.feedstock.is_v1:
                fix = replacing(location, spaced[1], spaced[2])
                yield Fault(location, f"`{text}` has a space after its operator", "take the space out", fix)
            elif not is_package_spec(text):
                tidy = _as_conda_guesses(text)
                if is_package_spec(tidy) and not job.feedstock.is_v1:
                    message = f"conda guesses what `{text}` means, and other installers refuse it"
                    fix = replacing(location, text, tidy) if "[" not in text else None
                    yield Fault(location, message, f"write `{tidy}`", fix, Severity.WARNING)
                else:
                    help = "write `name`, `name >=1.2,<2` or `name 1.2.* build`"
                    yield Fault(location, f"`{text}` is not a valid match spec", help)
            elif re.search(r"""["';]$|~=\d+(?![\w.])|\s-\s""", text):
                help = "write `name >=1.2,<2`; `~=` needs two numbers, and each item a line of its own"
                yield Fault(location, f"`{text}` is not a valid match spec", help, None, Severity.WARNING)
            elif re.search(r"\d[<>]=?$", text):
                help = "put the operator before the version"
                yield Fault(location, f"`{text}` ends with an operator", help, None, Severity.WARNING)
            elif re.fullmatch(r"lib(?:c?blas|lapacke?) \S+ (?:netlib|mkl|openblas|blis)", text):
                help = "begin the build string with `*`"
                yield Fault(location, f"`{text}` matches no build string", help, None, Severity.WARNING)
            elif job.feedstock.is_v1 and text == requirement.node.text and not is_strict(text):
                # Earlier releases of rattler-build checked only what was written out.
                severity = (
                    Severity.WARNING if "{{" in location.excerpt or re.search(r"==\S+\.\*", text) else None
                )
                help = "write `name ==1.2`, `name 1.2.*` or `name * build*`"
                yield Fault(location, f"rattler-build does not accept `{text}`", help, None, severity)


@lru_cache(maxsize=4096)
def _is_plainly_valid(match_spec: str) -> bool:
    """Whether it has the commonest form, as `numpy >=1.26,<3` does, or holds what only a build could tell."""
    is_common = re.fullmatch(r"[\w.-]+ (?:[<>]=?|==)\d+(\.\d+)*(,<\d+(\.\d+)*)?", match_spec)
    return not is_static(match_spec) or (is_common is not None and is_strict(match_spec))


def _as_conda_guesses(match_spec: str) -> str:
    """`=>` and `> =` are `>=`, and pip's extras are left out."""
    turned = re.sub(r"=([<>])", r"\1=", match_spec)
    return re.sub(r"\[[\w,-]+\]", "", re.sub(r"([<>]) =", r"\1=", turned))


@rule(
    Severity.WARNING,
    bad="""
requirements:
  run:
    - numpy>=1.26
""",
    good="""
requirements:
  run:
    - numpy >=1.26
""",
)
def requirement_spacing(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A requirement is not written as `name [version [build]]`.

    conda-build splits it at spaces in places, and then misses the name: pins and run exports pass it by.
    """
    for requirement in output.required():
        if joined := re.match(r"([\w.-]+)([<>=!~].*)", requirement.text):
            location = requirement.node.location
            is_simple = not re.search(r"\w=|\s", joined[2])
            fix = (
                replacing(location, joined[1] + joined[2][0], f"{joined[1]} {joined[2][0]}")
                if is_simple
                else None
            )
            yield Fault(
                location,
                f"no space follows the name {joined[1]}",
                "separate name, version and build by spaces",
                fix,
            )


@rule(
    Severity.ERROR,
    bad="""
requirements:
  run:
    - {{ pin_subpackage('numpy') }}
""",
    good="""
requirements:
  run:
    - {{ pin_compatible('numpy') }}
""",
)
def wrong_pin_function(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """`pin_subpackage` names a package that the recipe does not make, or `pin_compatible` one that it does.

    The first fails when the recipe is rendered. The second gives a warning: it works only if the output is in
    `host`.
    """
    for requirement in (r for r in output.required() if r.pin and is_static(r.name)):
        made = {(node["name"] or node["package"]["name"]).text for node in job.native["outputs"].items}
        made |= {other.name for other in job.outputs} | {job.document["package"]["name"].text}
        location = requirement.node.location
        if (
            requirement.pin is not Pin.COMPATIBLE
            and requirement.name not in made
            and all(map(is_static, made))
        ):
            yield Fault(
                location,
                f"{requirement.name} is not an output of this recipe",
                "use `pin_compatible`, or mend the name",
            )
        elif requirement.pin is Pin.COMPATIBLE and requirement.name in made:
            yield Fault(
                location,
                f"{requirement.name} is an output of this recipe",
                "use `pin_subpackage`",
                severity=Severity.WARNING,
            )


@rule(
    Severity.WARNING,
    bad="""
requirements:
  build:
    - {{ compiler('c') }}
""",
    good="""
requirements:
  build:
    - {{ compiler('c') }}
    - {{ stdlib('c') }}
""",
)
def missing_stdlib(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A compiler is used without `stdlib('c')`.

    The package is then built against the newest system library, and doesn't say which one it needs.
    """
    compilers = [
        requirement for requirement in output.required("build") if requirement.toolchain in _NEED_STDLIB
    ]
    if compilers and not any(key.endswith("_stdlib") for key in output.toolchain):
        yield Fault(
            compilers[0].node.location, "a compiler is used without a stdlib", "add `stdlib('c')` to `build`"
        )


@rule(
    Severity.WARNING,
    bad="""
requirements:
  build:
    - {{ compiler('c') }}
    - {{ stdlib('c') }}
    - sysroot_linux-64 2.28
""",
    good="""
requirements:
  build:
    - {{ compiler('c') }}
    - {{ stdlib('c') }}
""",
)
def legacy_requirement(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A requirement does by hand what conda-forge now does in another way.

    `stdlib('c')` with `c_stdlib_version` replaces a sysroot and a floor on `__osx`, `compiler()` replaces
    `toolchain`, and numpy's run export replaces `numpy x.x`.
    """
    for requirement in output.required("build", "host", "run", "run_constrained"):
        is_sysroot = (
            requirement.name.startswith("sysroot_linux") and requirement in output.requirements["build"]
        )
        if (is_sysroot and not requirement.toolchain) or requirement.text.startswith("__osx >"):
            help = "use `stdlib('c')`, and set `c_stdlib_version` in conda_build_config.yaml"
        elif requirement.text in ("toolchain", "numpy x.x"):
            help = (
                "use `compiler('c')`" if requirement.name == "toolchain" else "list a bare `numpy` in `host`"
            )
        else:
            continue
        yield Fault(requirement.node.location, f"requiring {requirement.name} in this way is outdated", help)


@rule(
    Severity.WARNING,
    bad="""
requirements:
  build:
    - {{ compiler('rust') }}
""",
    good="""
requirements:
  build:
    - {{ compiler('rust') }}
    - cargo-bundle-licenses
""",
)
def unbundled_licenses(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A Rust or Go package does not collect the licences of its dependencies.

    They are linked into it, so it has to ship their licences too.
    """
    for requirement in output.required("build"):
        tool = _LICENSE_TOOLS.get(requirement.toolchain)
        if tool and output.name != tool and not output.named(tool, "build"):
            yield Fault(
                requirement.node.location,
                "the licences of linked dependencies are not collected",
                f"add `{tool}` to `build`, and run it",
            )
