"""The capabilities that a job compiles for, traced from wherever its recipe sets them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from feedstock_tool.cuda.capabilities import Capability
from feedstock_tool.cuda.lists import Entry, entries_in, list_variables
from feedstock_tool.cuda.toolkits import CAPABILITY_KEY, TOOLKIT_KEY
from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.rule import Severity
from feedstock_tool.lint.scripts.settings import UNKNOWN, Setting, settings
from feedstock_tool.recipe.model import Job, Output

_NVCC_OPTION = re.compile(r"(arch|code|architecture)[= ]\W?(sm|compute)_")


@dataclass(frozen=True)
class CudaTarget:
    entry: Entry
    location: Location
    key: str  # the variant key that it comes from, if any


@cache
def _of_interest() -> re.Pattern[str]:
    return re.compile("|".join([*list_variables(), r"(sm|compute)_[\d$]"]))


def capability_lists(output: Output, job: Job) -> Iterator[Setting]:
    """Each known list variable with its value, whether it is exported or passed as `-DNAME=…`."""
    for setting in settings(output, job, _of_interest()):
        if setting.name in list_variables():
            yield setting
        for name, value in re.findall(r"(?:-D|define\.|^)(\w+)(?::\w+)?=[\"']?([^\s\"']*)", setting.value):
            if name in list_variables():
                yield replace(setting, name=name, value=value)


def cuda_targets(output: Output, job: Job) -> list[CudaTarget]:
    found = [
        (entry, s)
        for s in capability_lists(output, job)
        for entry in entries_in(s.value)
        if UNKNOWN not in s.value or _stands_alone(entry, s.value)
    ]
    for setting in settings(output, job, _of_interest()):
        if _NVCC_OPTION.search(setting.value) or (setting.name and "CUDA" in setting.name.upper()):
            found += ((entry, setting) for entry in entries_in(setting.value, only_prefixed=True))
    targets = []
    for entry, setting in found:
        key = _key_holding(entry.capability, job)
        location = (key and job.where_set(key)) or setting.origin(entry.text)
        targets.append(CudaTarget(entry, location, key))
    if not found and job.capability and (listed := job.where_set(CAPABILITY_KEY)):
        targets = [CudaTarget(entry, listed, CAPABILITY_KEY) for entry in entries_in(job.capability)]
    return targets


def toolkit_severity(job: Job) -> Severity:
    """A fault that depends on the toolkit is certain only where a variant file names the toolkit."""
    return Severity.ERROR if TOOLKIT_KEY in job.variants.nodes else Severity.WARNING


def _stands_alone(entry: Entry, value: str) -> bool:
    return UNKNOWN + entry.text not in value and entry.text + UNKNOWN not in value


def _key_holding(capability: Capability, job: Job) -> str:
    for key, value in job.values.items():
        is_candidate = key in job.variant or re.search("arch|cap|sm|gpu|cuda", key, re.IGNORECASE)
        if (
            is_candidate
            and key in job.variants.nodes
            and not re.search("_version$|_min$|^python|^numpy", key)
        ):
            listed = [entry.capability for entry in entries_in(value)]
            if capability in listed:
                return key
    return ""
