"""Reads a published channel: a folder, an S3 bucket or a server."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from rattler.networking import Client, RetryMiddleware
from rattler.package_streaming import PackageArchive, download_bytes, download_to_path

from feedstock_tool.credentials import without_credentials
from feedstock_tool.diagnostics import ToolError, shown
from feedstock_tool.files import write_files
from feedstock_tool.runner.channel.index.store import Folder
from feedstock_tool.runner.channel.listing import LISTING, UNPATCHED_LISTING, Record, records_in
from feedstock_tool.runner.published.stamp import Stamp
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.channels import advice_for, client, complete
from feedstock_tool.upstream.logins import anaconda_key, for_rattler, rattler_login_for, with_login

if TYPE_CHECKING:
    from feedstock_tool.runner.published.buckets import Bucket


class Missing(ToolError):
    """The channel does not have a file."""


class PublishedChannel:
    """A published channel, whose files are named by their paths, such as `linux-64/tern-1.0-0.conda`."""

    def __init__(self, target: str) -> None:
        is_remote = "://" in target and not target.startswith("file://")
        path = url2pathname(urlsplit(target).path) if "://" in target else target
        self.folder = None if is_remote else Path(path).expanduser().absolute()
        self.address = with_login(target.rstrip("/"), anaconda_key())
        self._indexes: dict[str, Record] = {}  # the last that was read of each platform

    def __str__(self) -> str:
        return shown(self.folder) if self.folder else without_credentials(self.address)

    @cached_property
    def bucket(self) -> "Bucket | None":
        if not self.address.startswith("s3://"):
            return None
        if not find_spec("boto3"):
            help = "add it with `pipx inject feedstock-tool boto3`, or install the tool with its extra `s3`"
            raise ToolError(f"{self} is a bucket, and boto3 is not installed", help=help)
        from feedstock_tool.runner.published.buckets import Bucket  # which needs that extra

        return Bucket(self.address)

    @cached_property
    def store(self) -> "Folder | Bucket | None":
        """The channel's files, unless it is a server, which keeps its own index."""
        return Folder(self.folder) if self.folder else self.bucket

    def listing(self, subdir: str) -> dict[str, Record]:
        """What the index lists for one platform now. A channel that does not exist yet lists nothing."""
        self._indexes[subdir], records = self._index(subdir, LISTING)
        return records

    def withdrawn(self, subdir: str) -> dict[str, Record]:
        """The packages that the last `listing` of a platform left out, where the channel describes them."""
        removed = self._indexes[subdir].get("removed") or ()
        records = self._index(subdir, UNPATCHED_LISTING)[1] if removed else {}
        return {name: record for name, record in records.items() if record["fn"] in removed}

    def _index(self, subdir: str, index_name: str) -> tuple[Record, dict[str, Record]]:
        """An index, and its records by their paths."""
        name = f"{subdir}/{index_name}"
        with suppress(Missing), self._reading(name):
            path = self.folder and self.folder / name
            index = json.loads(path.read_bytes() if path else complete(download_bytes(*self._request(name))))
            return index, {
                f"{subdir}/{file}": record | {"fn": file, "subdir": subdir}
                for file, record in records_in(index).items()
                if Path(file).name == file
            }
        return {}, {}

    def fetch(self, name: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with self._reading(name):
            if self.folder:
                shutil.copyfile(self.folder / name, target)
            else:
                complete(download_to_path(*self._request(name), target))

    def stamp(self, name: str, sha256: str) -> Stamp:
        """A package's stamp, cached by its hash. Where the server allows, the rest is not downloaded."""
        kept = cache_folder("stamps") / sha256 / "stamp-2.json"
        if sha256.isalnum() and kept.exists():
            return Stamp(**json.loads(kept.read_bytes()))

        async def read() -> Stamp:
            if self.folder:
                return await Stamp.in_file(self.folder / name)
            return await Stamp.in_package(await PackageArchive.from_url(*self._request(name)))

        with self._reading(name):
            stamp = complete(read())
        if sha256.isalnum():
            write_files(kept.parent, {kept.name: json.dumps(asdict(stamp)).encode()})
        return stamp

    def _request(self, name: str) -> tuple[Client, str]:
        if self.bucket:
            address = self.bucket.signed(name)  # S3 refuses a signed address that comes with a login
            has_login = rattler_login_for(address).keys() - {"S3Credentials"}
            return Client([RetryMiddleware()]) if has_login else client(), address
        return client(), f"{for_rattler(self.address)}/{quote(name, safe='/+!')}"

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError, ValueError, AttributeError) as error:
            cause = without_credentials(str(error))
            kind = Missing if isinstance(error, FileNotFoundError) or "(404 " in cause else ToolError
            if isinstance(error, ValueError | AttributeError):
                cause = "it is not what a conda channel holds"
            help = "check the bucket's credentials" if self.bucket else advice_for(cause)
            raise kind(
                f"cannot read {name} of {self}: {cause}", help="check the path" if self.folder else help
            ) from None
