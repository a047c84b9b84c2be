"""Goes from a case to its causes, and from those to the mends that can be made."""

from collections.abc import Callable, Container, Iterator

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes import (
    build_packages,
    declared_requirements,
    dependencies,
    exported_ranges,
    glibc,
    headers,
    known_errors,
    left_out_files,
    libraries,
    license_file,
    metadata,
    modules,
    noarch,
    old_torch_code,
    programs,
    python_version,
    refused_calls,
    standards,
    variables,
)
from feedstock_tool.mend.remedy import Mend, Remedy, mend_by
from feedstock_tool.recipe.discovery import Feedstock

Remedies = Callable[[Case, Cause], Iterator[Remedy]]
# Of the runner's findings, those of an earlier kind go first: a module's package brings its libraries along.
_KINDS = (
    exported_ranges,
    dependencies,
    noarch,
    refused_calls,
    glibc,
    modules,
    left_out_files,
    programs,
    headers,
    libraries,
    build_packages,
    variables,
    known_errors,
    old_torch_code,
    standards,
    python_version,
    metadata,
    license_file,
    declared_requirements,
)


def causes_of(case: Case) -> dict[Cause, Remedies]:
    """The runner's findings, and then what the log shows from its end backwards, since the last is fatal."""
    found: list[tuple[Cause, Remedies]] = [(c, kind.remedies) for kind in _KINDS for c in kind.causes(case)]
    ordered: dict[Cause, Remedies] = {}
    for cause, remedies in sorted(found, key=lambda pair: (pair[0].place is not None, -(pair[0].place or 0))):
        ordered.setdefault(cause, remedies)
    return ordered


def next_mends(case: Case, feedstock: Feedstock, tried: Container[Remedy], alone: bool = False) -> list[Mend]:
    """The mends to try next, each on top of those before it.

    That is one for a cause in the log. Findings are certain, so all those of one kind are mended at once.
    """
    mends: list[Mend] = []
    for cause, remedies in causes_of(case).items():
        if mends and (alone or cause.place is not None or cause.kind != mends[0].remedy.cause.kind):
            break
        for remedy in remedies(case, cause):
            if any(remedy.steps and remedy.steps == mend.remedy.steps for mend in mends):
                break
            draft = mends[-1].feedstock if mends else feedstock
            if remedy not in tried and (mend := mend_by(remedy, draft, case.job, case.around)):
                mends.append(mend)
                break
    return mends
