"""The stage that verifies a job's packages."""

from collections.abc import Collection
from pathlib import Path

from feedstock_tool.cuda.device_code import DeviceCode, named_code
from feedstock_tool.runner.failures import Stage, during
from feedstock_tool.runner.findings import Findings
from feedstock_tool.runner.test import Trial
from feedstock_tool.runner.verify.package import files_of, verify
from feedstock_tool.runner.verify.usage import can_be_used, check_usage
from feedstock_tool.runner.watch.kernel_sources import without_device_code
from feedstock_tool.runner.watch.record import read_calls


def verify_packages(
    trial: Trial, findings: Findings, kernel_file: str, has_stand_ins: bool = False
) -> list[DeviceCode]:
    """Adds all that is found to `findings`, and returns the packages' device code.

    `kernel_file` names a file of the source that has kernels, where none was compiled.
    """
    run, job = trial.run, trial.engine.job
    trial.engine.commands.say("verifying")
    calls = read_calls(run.calls_path(job))
    # A linker leaves a stand-in out where it takes it from a static library, since it defines nothing.
    stood_in = named_code(target for call in calls if call.has_stand_in for target in call.targets)
    code: set[DeviceCode] = set()
    names: list[str] = []
    with during(Stage.VERIFY):
        for package in trial.packages:
            files = files_of(trial.unpacked(package))
            verdict = verify(job, trial.unpacked(package), run.secrets, run.settings.channels, stood_in)
            findings.add(verdict.findings)
            code |= verdict.code
            names += files
            if can_be_used(files):
                installed = trial.installed(package)
                findings.add(f.about(installed.name) for f in check_usage(job, installed, has_stand_ins))
    if not code and not stood_in:
        findings.add(without_device_code(job, calls, kernel_file, _has_kernels(names)))
    return sorted(code)


def _has_kernels(names: Collection[str]) -> bool:
    return any(Path(name).suffix in (".cu", ".cuh") for name in names)
