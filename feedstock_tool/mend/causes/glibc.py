"""A binary that needs a later glibc than its package requires, or the machine's own C++ library."""

import re
from collections.abc import Iterator

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.programs import compilers
from feedstock_tool.mend.causes.source_edits import in_script
from feedstock_tool.mend.causes.supplying import languages_of, require, targets
from feedstock_tool.mend.edits.requirements import Require
from feedstock_tool.mend.remedy import Remedy
from feedstock_tool.runner.watch.launcher import BY_THE_MACHINE


def causes(case: Case) -> Iterator[Cause]:
    yield from case.found("glibc", "newer-glibc")
    if any(call.uncached == BY_THE_MACHINE for call in case.calls):  # conda's compilers export these
        lacking = case.found("compiler's library", "missing-library")
        yield from (cause for cause in lacking if re.match(r"lib(stdc\+\+|gcc_s|gomp)\.", cause.subject))


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    """Building for an older glibc comes first. The bound is for a binary that came with the source."""
    for language in languages_of(case):
        yield from compilers(case, cause, [language])
    toolchain = {name for output in case.job.outputs for name in output.toolchain}
    for output in targets(case, cause, "build") if toolchain and "c_stdlib" not in toolchain else ():
        step = require(case, "build", "stdlib('c')", output)
        yield Remedy(cause, "add stdlib('c') to `build`", "", (step,))
    if names := sorted({call.compiler for call in case.calls if call.uncached == BY_THE_MACHINE}):
        links = tuple(
            f'ln -sf "$(command -v "${{{"CXX" if "++" in name else "CC"}}}")" "${{BUILD_PREFIX}}/bin/{name}"'
            for name in names
        )
        summary, reason = (
            f"make {' and '.join(names)} conda's compiler",
            "The build would take the machine's.",
        )
        yield from in_script(case, cause, summary, reason, links if toolchain else ())
        return
    is_noarch = all(output.noarch for output in case.job.outputs)
    for output in targets(case, cause, "run"):
        step = Require("run", f"__glibc >={cause.subject}", output, "" if is_noarch else "linux")
        yield Remedy(cause, f"require {step.spec} in `run`", "A binary of the package needs it.", (step,))
