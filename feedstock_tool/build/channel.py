"""The local channel that builds go into."""

import io
import json
import shutil
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from filelock import FileLock
from rattler.index import index_fs

from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE, known_capabilities
from feedstock_tool.upstream.channels import complete


class LocalChannel:
    def __init__(self, folder: Path, platform: str) -> None:
        self.folder = folder.absolute()
        for subdir in ("noarch", platform, "logs"):
            (self.folder / subdir).mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.folder / ".lock")
        self.add([])

    @property
    def url(self) -> str:
        return self.folder.as_uri()

    def log_path(self, job_id: str) -> Path:
        return self.folder / "logs" / f"{job_id}.log"

    def add(self, packages: Iterable[Path]) -> list[Path]:
        """Copies packages in from folders named for their platform, and indexes the channel."""
        added = []
        with self._lock:
            for package in packages:
                target = self.folder / package.parent.name / package.name
                target.parent.mkdir(exist_ok=True)
                shutil.copyfile(package, partial := target.with_name(f".{target.name}.partial"))
                added.append(partial.replace(target))
            complete(index_fs(self.folder, write_shards=False, force=True))
        return added


def capability_packages(folder: Path) -> list[Path]:
    """Writes `cuda-arch` as CEP 46 describes it: for each card, an empty package tied to `__cuda_arch`."""
    (folder / "noarch").mkdir(parents=True)
    paths = []
    for card in dict.fromkeys(capability.card for capability in known_capabilities()):
        index = {
            "name": CAPABILITY_PACKAGE,
            "version": card,
            "build": "0",
            "build_number": 0,
            "depends": [],
            "constrains": [f"__cuda_arch {card}.*"],
            "noarch": "generic",
            "subdir": "noarch",
        }
        paths.append(folder / "noarch" / f"{CAPABILITY_PACKAGE}-{card}-0.tar.bz2")
        exports = {"strong": [f"{CAPABILITY_PACKAGE} >={card}"]}
        _write_package(
            paths[-1], {"index": index, "paths": {"paths": [], "paths_version": 1}, "run_exports": exports}
        )
    return paths


def _write_package(path: Path, info: Mapping[str, object]) -> None:
    members = {f"info/{name}.json": json.dumps(content).encode() for name, content in info.items()}
    with tarfile.open(path, "w:bz2") as archive:
        for name, data in (members | {"info/files": b""}).items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
