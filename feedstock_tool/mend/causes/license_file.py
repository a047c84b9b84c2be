"""A licence file that the source has under another name."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.edits.values import RenameLicenseFile
from feedstock_tool.mend.remedy import Remedy

_LICENSE = re.compile(r"(?i)(licen[cs]e|copying)[\w.-]*")


def causes(case: Case) -> Iterator[Cause]:
    yield from case.in_log(
        "licence file",
        r"License file given in about/license_file \(?\S+?\)? does not exist",
        r"No license files were copied|The following license files were not found",
    )


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    """Only a sole candidate at the top of the source counts, since another could be that of vendored code."""
    listed = {name for output in case.job.outputs for name in output.node["about"]["license_file"].texts}
    tree = {case.in_source(name): name for name in case.source.tree}
    lacking = [
        n
        for n in listed
        if not case.job.folder.has(n)
        and not any(PurePosixPath(f).match(n) for f in tree if f.count("/") == n.count("/"))
    ]
    candidates = [
        path
        for path, name in tree.items()
        if re.fullmatch(r"([^/]*\.dist-info/(licenses/)?)?[\w.-]+", name)
        and _LICENSE.fullmatch(name.rpartition("/")[2])
        and path not in listed
    ]
    if len(lacking) == len(candidates) == 1 and _LICENSE.match(PurePosixPath(lacking[0]).name):
        step = RenameLicenseFile(lacking[0], candidates[0])
        yield Remedy(
            cause, f"name {step.new} in place of {step.old}", "", (step,), f"the source has {step.new}"
        )
