"""The checks behind the package rules of `lint_rules/`."""

import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase

from feedstock_tool.cuda.toolkits import TOOLKIT_KEY
from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.cuda_targets import cuda_targets
from feedstock_tool.lint.rule import Context, Effect, Fault, Fix, Severity, rule
from feedstock_tool.lint.scripts.settings import build_scripts, code_lines, settings
from feedstock_tool.policy import PackageRule
from feedstock_tool.recipe.folder import GPU_TEST
from feedstock_tool.recipe.model import Job, Output, Pin, Requirement, is_static
from feedstock_tool.shell.trace import UNKNOWN
from feedstock_tool.versions import (
    admits,
    admits_none,
    build_pattern,
    is_exactly,
    is_within,
    package_name,
    version_range,
)


def _named(output: Output, names: Collection[str], *sections: str) -> list[Requirement]:
    return [requirement for requirement in output.required(*sections) if requirement.name in names]


def _ranges(requirements: Sequence[Requirement]) -> list[str] | None:
    """The versions that each requirement admits, or None where that cannot be known."""
    ranges = [None if r.pin is Pin.COMPATIBLE else r.versions for r in requirements]
    return None if None in ranges else list(filter(None, ranges))


def _section(output: Output, name: str = "run") -> Location:
    return output.node["requirements"][name].key_location


def _version(job: Job) -> str:
    return "${{ version }}" if job.feedstock.is_v1 else "{{ version }}"


def _fault(
    package_rule: PackageRule, location: Location, message: str, help: str, fix: Fix | None = None
) -> Fault:
    return Fault(location, message, f"{help}. {package_rule.reason}", fix, Severity(package_rule.severity))


@rule(
    Severity.ERROR,
    bad="""
--- lint_rules/tern.yaml
- package: tern-kernels
  exact-pin: tern
  reason: A mismatch fails at import.
--- tern-kernels/recipe/meta.yaml
package:
  name: tern-kernels
  version: 1.4.0
requirements:
  run:
    - tern =1.4.0
""",
    good="""
--- lint_rules/tern.yaml
- package: tern-kernels
  exact-pin: tern
  reason: A mismatch fails at import.
--- tern-kernels/recipe/meta.yaml
package:
  name: tern-kernels
  version: 1.4.0
requirements:
  run:
    - tern ==1.4.0
""",
)
def exact_pin(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A package does not pin its partner to exactly its own version.

    An `exact-pin` or `lockstep` package rule names a partner that works only at the same version. With
    `exact-pin`, the package must depend on it, or on one of the alternatives listed. `=1.4.0` is not exact:
    it admits 1.4.0.1.
    """
    for package_rule in context.policy.for_package(output.name, "exact-pin", "lockstep"):
        partners = [name for name in package_rule.values if output.named(name, "run")]
        if not partners and package_rule.check == "exact-pin":
            message = f"{output.name} must depend on {' or '.join(package_rule.values)}"
            yield _fault(
                package_rule,
                _section(output),
                message,
                f"add `{package_rule.value} =={_version(job)}` to `run`",
            )
        if not is_static(output.version):
            continue
        for partner in partners:
            requirements = output.named(partner, "run")
            if (ranges := _ranges(requirements)) is not None and not is_exactly(ranges, output.version):
                message = f"{output.name} must pin {partner} to its own version, {output.version}"
                location, right = requirements[0].node.location, f"{partner} =={_version(job)}"
                has_variable = re.search(
                    r"set version\b|^context:\n(.*\n)*? +version:",
                    job.folder.text(job.feedstock.recipe.name) or "",
                    re.MULTILINE,
                )
                is_simple = (
                    len(requirements) == 1
                    and not build_pattern(requirements[0].text)
                    and location.find(partner) == location
                )
                fix = Fix(location, right, Effect.VALUE) if has_variable and is_simple else None
                yield _fault(package_rule, location, message, f"write `{right}`", fix)


@rule(
    Severity.ERROR,
    bad="""
package:
  name: tern
requirements:
  run:
    - libcudnn 9.*
--- lint_rules/tern.yaml
- package: tern
  requires: cudnn >=9.1
  reason: It calls functions that came with cuDNN 9.1.
""",
    good="""
package:
  name: tern
requirements:
  run:
    - libcudnn >=9.8,<10
--- lint_rules/tern.yaml
- package: tern
  requires: cudnn >=9.1
  reason: It calls functions that came with cuDNN 9.1.
""",
)
def required_dependency(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A run dependency that a package needs is missing, or admits versions that don't work.

    A `requires` package rule gives a match spec. `run` must admit nothing outside it, under any of the
    library's names. `host-requires` asks the same of `host`; `limits` holds only where the package is listed.
    """
    for package_rule in context.policy.for_package(output.name, "requires", "host-requires", "limits"):
        section = "host" if package_rule.check == "host-requires" else "run"
        for wanted in package_rule.values:
            requirements = _named(output, context.names.aliases(package_name(wanted)), section)
            versions, build = version_range(wanted) or "*", build_pattern(wanted)
            if not requirements and package_rule.check != "limits":
                yield _fault(
                    package_rule,
                    _section(output, section),
                    f"{output.name} must depend on {wanted}",
                    f"add it to `{section}`",
                )
            elif requirements and (ranges := _ranges(requirements)) is not None:
                has_build = not build or any(fnmatchcase(build_pattern(r.text), build) for r in requirements)
                if not has_build or not is_within(ranges, versions):
                    message = f"{output.name} needs {wanted}, but `{requirements[0].text}` does not ensure it"
                    right = f"{requirements[0].name} {versions} {build}".strip()
                    help = f"write `{right}`, or something narrower"
                    yield _fault(package_rule, requirements[0].node.location, message, help)


@rule(
    Severity.ERROR,
    bad="""
package:
  name: tern
requirements:
  run:
    - cuda-version >=12
--- lint_rules/tern.yaml
- package: tern
  toolkits: ">=12,<13"
  reason: Its wheels link against CUDA 12.
""",
    good="""
package:
  name: tern
requirements:
  run:
    - cuda-version >=12,<13
--- lint_rules/tern.yaml
- package: tern
  toolkits: ">=12,<13"
  reason: Its wheels link against CUDA 12.
""",
)
def unsupported_toolkit(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A package is built with, or can be installed with, a CUDA version that it does not support.

    A `toolkits` package rule gives the range. It is compared with `cuda_compiler_version`, or, in a
    recipe without that key, with `cuda-version` in `run`.
    """
    for package_rule in context.policy.for_package(output.name, "toolkits"):
        supported = f"{output.name} supports only CUDA {package_rule.value}"
        requirements = _named(output, ["cuda-version"], "run", "run_constrained")
        if job.toolkit and not admits(package_rule.value, job.toolkit):
            if location := job.where_set(TOOLKIT_KEY):
                yield _fault(
                    package_rule, location, f"{supported}, not {job.toolkit}", "remove it, or skip it"
                )
        elif (
            not job.toolkit
            and (ranges := _ranges(requirements))
            and not is_within(ranges, package_rule.value)
        ):
            message = f"{supported}, but `{requirements[0].text}` admits others"
            yield _fault(
                package_rule,
                requirements[0].node.location,
                message,
                f"write `cuda-version {package_rule.value}`",
            )


@rule(
    Severity.ERROR,
    bad="""
package:
  name: tern
build:
  script_env:
    - CUDAARCHS=70
--- lint_rules/tern.yaml
- package: tern
  capabilities: ">=7.5"
  reason: Its kernels use instructions that came with 7.5.
""",
    good="""
package:
  name: tern
build:
  script_env:
    - CUDAARCHS=75
--- lint_rules/tern.yaml
- package: tern
  capabilities: ">=7.5"
  reason: Its kernels use instructions that came with 7.5.
""",
)
def excluded_capability(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A package is built for a capability that it does not support.

    A `capabilities` package rule gives the range, as in `>=7.5` or `!=10.3`.
    """
    for package_rule in context.policy.for_package(output.name, "capabilities"):
        for target in cuda_targets(output, job):
            if not admits(package_rule.value, target.entry.capability.card):
                message = f"{output.name} does not build for capability {target.entry.capability}"
                yield _fault(package_rule, target.location, message, "remove it, or skip it")


@rule(
    Severity.ERROR,
    bad="""
package:
  name: tern
build:
  script_env:
    - TERN_HOPPER=1
--- lint_rules/tern.yaml
- package: tern
  sets: TERN_HOPPER=0
  reason: Its Hopper kernels need a newer toolkit.
""",
    good="""
package:
  name: tern
build:
  script_env:
    - TERN_HOPPER=0
--- lint_rules/tern.yaml
- package: tern
  sets: TERN_HOPPER=0
  reason: Its Hopper kernels need a newer toolkit.
""",
)
def required_variable(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """The build does not set a variable that the package needs.

    A `sets` package rule gives `NAME` or `NAME=VALUE`. With `when`, it holds only for builds whose
    capabilities all lie in that range.
    """
    for package_rule in context.policy.for_package(output.name, "sets"):
        if package_rule.when:
            cards = [target.entry.capability.card for target in cuda_targets(output, job)]
            if not cards or not all(admits(package_rule.when, card) for card in cards):
                continue
        for wanted in package_rule.values:
            name, equals, value = wanted.partition("=")
            found = next((s for s in settings(output, job, re.compile(name)) if s.name == name), None)
            if found:
                is_unsure = UNKNOWN in found.value
            else:
                is_unsure = any(f"{name}=" in script.text for script in build_scripts(output, job))
            if not is_unsure and (found is None or (equals and found.value != value)):
                location = found.location if found else output.node["build"].key_location
                yield _fault(
                    package_rule,
                    location,
                    f"{output.name} needs {wanted} in its build",
                    "set it in `script_env` or the script",
                )


@rule(
    Severity.ERROR,
    bad="""
package:
  name: tern
requirements:
  run:
    - python
--- lint_rules/tern.yaml
- package: tern
  excludes: sterna
  reason: sterna is its earlier name, and owns the same module.
""",
    good="""
package:
  name: tern
requirements:
  run:
    - python
  run_constrained:
    - sterna <0a0
--- lint_rules/tern.yaml
- package: tern
  excludes: sterna
  reason: sterna is its earlier name, and owns the same module.
""",
)
def missing_exclusion(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A package can be installed beside one that owns the same files.

    An `excludes` package rule names the other, and `run_constrained` must admit no version of it.
    """
    for package_rule in context.policy.for_package(output.name, "excludes"):
        for name in package_rule.values:
            ranges = _ranges(output.named(name, "run_constrained"))
            if ranges is not None and not (ranges and any(admits_none(versions) for versions in ranges)):
                yield _fault(
                    package_rule,
                    _section(output, "run_constrained"),
                    f"{output.name} must exclude {name}",
                    f"add `{name} <0a0` to `run_constrained`",
                )


@rule(
    Severity.ERROR,
    bad="""
package:
  name: tern
build:
  script_env:
    - TERN_UNSAFE=1
--- lint_rules/tern.yaml
- package: tern
  forbids: TERN_UNSAFE
  reason: It turns off bounds checks.
""",
    good="""
package:
  name: tern
build:
  script_env:
    - TERN_FAST=1
--- lint_rules/tern.yaml
- package: tern
  forbids: TERN_UNSAFE
  reason: It turns off bounds checks.
""",
)
def forbidden_text(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A recipe or its scripts hold text that a package rule forbids.

    A `forbids` package rule gives the text, such as the name of a patch that must not be applied. Comments
    and the GPU test, which no build runs unasked, don't count.
    """
    for package_rule in context.policy.for_package(output.name, "forbids"):
        for name in (n for n in job.folder.names if n.endswith((".yaml", ".sh", ".bat")) and n != GPU_TEST):
            text = job.folder.text(name) or ""
            for forbidden in (forbidden for forbidden in package_rule.values if forbidden in text):
                for offset, line in code_lines(text):
                    if forbidden in line:
                        location = Location.at_offset(
                            job.folder.path / name, text, offset + line.index(forbidden), len(forbidden)
                        )
                        yield _fault(
                            package_rule,
                            location,
                            f"`{forbidden}` does not belong in this recipe",
                            "take it out",
                        )
