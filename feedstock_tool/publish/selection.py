"""Which files of a local channel are fit to be published."""

from dataclasses import dataclass
from pathlib import Path

from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE
from feedstock_tool.files import digest_of, write_files
from feedstock_tool.runner.channel.gathering import checked_hashes
from feedstock_tool.runner.channel.guards import guards_for, is_guard
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.runner.context import FAILED_ON_GPU


@dataclass(frozen=True)
class Package:
    path: Path
    sha256: str
    is_generated: bool = False  # a guard or `cuda-arch`, whose name settles what it holds
    has_siblings: bool = False  # its job made several outputs, so another job may have made this one too
    objection: str = ""  # why it must not be published

    @property
    def name(self) -> str:
        return f"{self.path.parent.name}/{self.path.name}"


def packages_of(channel: LocalChannel, scratch: Path) -> list[Package]:
    """The generated ones come first, so that no index ever lists a build without its guard."""
    hashes = checked_hashes(channel)
    records = channel.job_records()
    found = []
    for path in (path for path in hashes if not is_guard(path.name)):
        name, sha256 = f"{path.parent.name}/{path.name}", hashes[path]
        makers = {id: record for id, record in records.items() if name in record.packages}
        is_generated = not makers and path.name.rsplit("-", 2)[0] == CAPABILITY_PACKAGE
        if not makers and not is_generated:
            objection = "it is not the current package of any job that `build` has verified here"
        elif any(FAILED_ON_GPU in record.warnings for record in makers.values()):
            objection = FAILED_ON_GPU
        else:
            objection = ""
        has_siblings = any(len(record.packages) > 1 for record in makers.values())
        found.append(Package(path, sha256, is_generated, has_siblings, objection))
    guards = guards_for(package.path for package in found if not package.objection)
    write_files(scratch, guards)
    found += (Package(scratch / name, digest_of(scratch / name), is_generated=True) for name in guards)
    return sorted(found, key=lambda package: not package.is_generated)
