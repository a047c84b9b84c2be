"""The capabilities that a job compiles for, traced from wherever its recipe sets them."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache, wraps
from typing import NamedTuple, TypeVar, cast

from feedstock_tool.cuda.capabilities import Capability
from feedstock_tool.cuda.lists import Entry, entries_in, list_variables
from feedstock_tool.cuda.toolkits import CAPABILITY_KEY, TOOLKIT_KEY
from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.rule import Severity
from feedstock_tool.lint.scripts.settings import Setting, settings
from feedstock_tool.recipe.model import Job, Output
from feedstock_tool.shell.trace import UNKNOWN

_PASSED = re.compile(r"(?:-D|define\.|^)(\w+)(?::\w+)?=[\"']?([^\s\"']*)")
_NVCC_OPTION = re.compile(r"(arch|code|architecture)[= ]\W?(sm|compute)_")


class CudaTarget(NamedTuple):
    entry: Entry
    location: Location
    key: str  # the variant key that it comes from, if any


@cache
def _of_interest() -> re.Pattern[str]:
    return re.compile("|".join([*list_variables(), r"(sm|compute)_[\d$]"]))


_Found = TypeVar("_Found")


def _once(function: Callable[[Output, Job], _Found]) -> Callable[[Output, Job], _Found]:
    """Several rules ask the same of each job."""

    @wraps(function)
    def remembering(output: Output, job: Job) -> _Found:
        if (key := (function, id(output))) not in job.derived:
            job.derived[key] = function(output, job)
        return cast(_Found, job.derived[key])

    return remembering


@_once
def _settings(output: Output, job: Job) -> list[Setting]:
    return settings(output, job, _of_interest())


@_once
def capability_lists(output: Output, job: Job) -> list[Setting]:
    """Each known list variable with its value, whether it is exported or passed as `-DNAME=…`."""
    found = []
    for setting in _settings(output, job):
        if setting.name in list_variables():
            found.append(setting)
        passed = _PASSED.findall(setting.value) if "=" in setting.value else ()
        found += (
            replace(setting, name=name, value=value) for name, value in passed if name in list_variables()
        )
    return found


@_once
def cuda_targets(output: Output, job: Job) -> list[CudaTarget]:
    found = [
        (entry, s)
        for s in capability_lists(output, job)
        for entry in entries_in(s.value)
        if UNKNOWN not in s.value or _stands_alone(entry, s.value)
    ]
    for setting in _settings(output, job):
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
    for key in (key for key in job.values if key in job.variants.nodes):
        if capability in _capabilities_in(key, job.values[key], key in job.variant):
            return key
    return ""


@lru_cache(maxsize=4096)
def _capabilities_in(key: str, value: str, is_used: bool) -> list[Capability]:
    is_candidate = is_used or re.search("arch|cap|sm|gpu|cuda", key, re.IGNORECASE)
    if is_candidate and not re.search("_version$|_min$|^python|^numpy", key):
        return [entry.capability for entry in entries_in(value)]
    return []
