"""What a recipe says about its package, its people and its tests."""

import re
from collections.abc import Iterator
from functools import lru_cache

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from feedstock_tool.lint.rule import Context, Fault, Severity, replacing, rule
from feedstock_tool.recipe.model import Job, Output, is_static

_FAMILIES = "AGPL APACHE BSD CC GPL GPL2 GPL3 LGPL MIT MOZILLA NONE OTHER PROPRIETARY PSF PUBLIC-DOMAIN"


@rule(
    Severity.WARNING,
    bad="extra:\n  recipe-maintainers:",
    good="""
extra:
  recipe-maintainers:
    - conda-forge/cuda
""",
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
    bad="about:\n  license: MIT",
    good="""
about:
  license: MIT
  license_file: LICENSE
""",
)
def missing_license_file(job: Job, context: Context) -> Iterator[Fault]:
    """The package ships no licence file.

    Most licences allow redistribution only together with their text.
    """
    about = job.document["about"]
    if not about["license_file"] and not any(output.node["about"]["license_file"] for output in job.outputs):
        help = "add `license_file`, with its path in the source or the recipe's folder"
        yield Fault(about["license"].key_location, "`about` names no licence file", help)


@rule(
    Severity.WARNING,
    bad="""
about:
  home: https://example.org/tern
  license: MIT
""",
    good="""
about:
  home: https://example.org/tern
  license: MIT
  summary: Counts terns
""",
)
def missing_about(job: Job, context: Context) -> Iterator[Fault]:
    """`about` lacks the home page, the licence or the summary.

    Channels show them, and conda-forge requires them.
    """
    about = job.document["about"]
    missing = [
        key
        for key in ("home", "license", "summary")
        if not about[key] and not all(o.node["about"][key] for o in job.outputs)
    ]
    if missing:
        names = " and ".join(
            f"`{key}page`" if key == "home" and job.feedstock.is_v1 else f"`{key}`" for key in missing
        )
        yield Fault(about.key_location, f"`about` lacks {names}", "add what is missing")


@rule(Severity.WARNING, bad="about:\n  license: Apache 2 License", good="about:\n  license: Apache-2.0")
def license_not_spdx(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """The licence is not an SPDX expression.

    Tools that check what may be redistributed read only those. A licence that SPDX lacks is `LicenseRef-…`.
    """
    license = output.node["about"]["license"] or job.document["about"]["license"]
    if (
        license.text
        and is_static(license.text)
        and (canonical := _canonical(license.text)) != license.text.strip()
    ):
        fix = replacing(license.location, license.text, canonical) if canonical else None
        help = (
            f"write `{canonical}`"
            if canonical
            else "use identifiers such as `BSD-3-Clause`, with AND, OR and WITH"
        )
        yield Fault(license.location, f"`{license.text}` is not an SPDX expression", help, fix)


@rule(Severity.WARNING, bad="about:\n  license: GPL-3.0", good="about:\n  license: GPL-3.0-only")
def deprecated_license(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """The licence has an identifier that SPDX has deprecated.

    `GPL-3.0` and its kin do not say whether later versions are allowed, and conda-forge's linter objects.
    """
    license = output.node["about"]["license"] or job.document["about"]["license"]
    if found := re.search(r"\b((?:[AL]?GPL|GFDL)-\d\.\d)(\+?)(?![-\w])", license.text):
        fix = replacing(license.location, found[0], f"{found[1]}-or-later") if found[2] else None
        yield Fault(
            license.location,
            f"`{found[0]}` is deprecated",
            f"write `{found[1]}-only` or `{found[1]}-or-later`",
            fix,
        )


@lru_cache(maxsize=256)
def _canonical(expression: str) -> str:
    try:
        return canonicalize_license_expression(expression)
    except InvalidLicenseExpression:
        return ""


@rule(
    Severity.WARNING,
    bad="about:\n  license: MIT\n  license_family: BSD",
    good="about:\n  license: MIT\n  license_family: MIT",
)
def wrong_license_family(job: Job, context: Context) -> Iterator[Fault]:
    """`license_family` names another family than the licence's.

    One of the two was often copied from another recipe.
    """
    license, family = (job.document["about"][key] for key in ("license", "license_family"))
    own = re.fullmatch(r"(MIT)|(BSD|Apache|[AL]?GPL)-[\w.-]+", license.text)
    named = re.fullmatch(r"(MIT|BSD|APACHE|[AL]?GPL)\d?", family.text.upper())
    if own and named and (own[1] or own[2]).upper()[-3:] != named[1][-3:]:
        yield Fault(
            family.location, f"{license.text} is not of the family {family.text}", "mend one of the two"
        )


@rule(Severity.ERROR, bad="about:\n  license_family: BSD-3-Clause", good="about:\n  license_family: BSD")
def invalid_license_family(job: Job, context: Context) -> Iterator[Fault]:
    """`license_family` is not one of conda-build's.

    conda-build refuses the recipe.
    """
    family = job.document["about"]["license_family"]
    text = (
        family.text.upper()
        .replace("GENERAL PUBLIC LICENSE", "GPL")
        .replace("LESSER", "L")
        .replace("AFFERO", "A")
    )
    if (
        text
        and is_static(text)
        and not job.feedstock.is_v1
        and re.sub(r"[\W_]", "", text) not in _FAMILIES.replace("-", "").split()
    ):
        yield Fault(
            family.location,
            f"`{family.text}` is not a licence family",
            f"remove the key, or use one of {_FAMILIES}",
        )


@rule(
    Severity.WARNING,
    bad="package:\n  name: tern",
    good="""
package:
  name: tern
test:
  imports:
    - tern
""",
)
def missing_tests(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A package has no test.

    Even one import shows that it installs and loads.
    """
    test = output.node["test"]
    has_script = not job.feedstock.is_v1 and any(name.startswith("run_test.") for name in job.folder.names)
    if not has_script and not any(test[key] for key in ("imports", "commands", "script", "others")):
        yield Fault(
            output.name_node.location,
            f"{output.name or 'the package'} has no test",
            "add an import or a command",
        )
