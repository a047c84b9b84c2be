"""A channel in an S3 bucket, reached as AWS's tools or rattler's would reach it."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from feedstock_tool.credentials import without_credentials
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.runner.channel.index.store import Entry, Overtaken
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.channels import rattler_settings
from feedstock_tool.upstream.connections import requests_options
from feedstock_tool.upstream.logins import rattler_login_for

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_KEYS = ("access_key_id", "secret_access_key", "session_token")
_UNMET, _UNDER_WAY = 412, 409  # S3's answers to a condition that is false, and to two writes at once
_PAUSES = (0.2, 0.5, 1, 2, 4, 8)  # seconds between the attempts to write while another write is under way
_HELP = (
    "check the bucket's name, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL outside AWS"
)


class Bucket:
    """It has no locks, so every write is conditional. The server decides which of two runs succeeds."""

    def __init__(self, address: str) -> None:
        self.address = address
        parts = urlsplit(address)
        self._name, self._prefix = parts.netloc, f"{parts.path.strip('/')}/".lstrip("/")
        self._sent: dict[str, Path] = {}  # so that the indexer need not download them again
        self._options = rattler_settings().s3_options.get(self._name, {})
        keys = {key: os.environ.get(f"S3_{key.upper()}") for key in _KEYS}
        if not keys["access_key_id"]:
            keys = rattler_login_for(f"{address}/noarch").get("S3Credentials", keys)
        with self._errors():
            self._session = boto3.Session(
                aws_access_key_id=keys.get("access_key_id"),
                aws_secret_access_key=keys.get("secret_access_key"),
                aws_session_token=keys.get("session_token"),
            )
            region = (
                os.environ.get("S3_REGION") or self._options.get("region") or os.environ.get("AWS_REGION")
            )
            self._client = self._client_for(region)
            if (real := self._real_region()) and real != self._client.meta.region_name:
                self._client = self._client_for(real)

    def __str__(self) -> str:
        return self.address

    def _client_for(self, region: str | None) -> "S3Client":
        connection = requests_options()
        endpoint = os.environ.get("S3_ENDPOINT_URL") or self._options.get("endpoint-url")
        # By default, boto3 signs addresses for AWS's global host, which the newer regions refuse.
        is_at_aws = not endpoint and ".amazonaws." in self._session.client("s3", region).meta.endpoint_url
        by_host = self._options.get("force-path-style") is False or (is_at_aws and "." not in self._name)
        return self._session.client(
            "s3",
            region_name=region,
            endpoint_url=endpoint,
            verify=connection.get("verify"),
            config=Config(
                signature_version="s3v4" if self._session.get_credentials() else UNSIGNED,
                s3={"addressing_style": "virtual"} if by_host else None,
                retries={"mode": "standard"},
                proxies=connection.get("proxies"),
                request_checksum_calculation="when_required",  # not every server knows the newer ones
            ),
        )

    def _real_region(self) -> str | None:
        """Asks where the bucket is, since a signed address holds the region. A refusal tells that too.

        It raises for a mistyped bucket, which would otherwise pass for an empty channel.
        """
        answer: Any
        try:
            answer = self._client.list_objects_v2(Bucket=self._name, Prefix=self._prefix, MaxKeys=1)
        except ClientError as error:
            if (answer := error.response)["Error"]["Code"] == "NoSuchBucket":
                raise
        headers = answer["ResponseMetadata"]["HTTPHeaders"]
        region: str | None = headers.get("x-amz-bucket-region") or answer.get("Error", {}).get("Region")
        return region

    def signed(self, name: str) -> str:
        """An address from which a file of the channel can be fetched for an hour."""
        return self._client.generate_presigned_url("get_object", self._place(name))

    def put(self, package: Path, name: str) -> None:
        """Uploads a package, unless its name is taken."""
        try:
            self._write(name, package, {"IfNoneMatch": "*"})
        except Overtaken:
            return
        self._sent[name] = package

    def alone(self) -> AbstractContextManager[object]:
        return nullcontext()

    def top_level(self) -> dict[str, Entry | None]:
        return self._listed(self._prefix, Delimiter="/")

    def entries(self, folder: str) -> dict[str, Entry]:
        return {name: entry for name, entry in self._listed(f"{self._prefix}{folder}/").items() if entry}

    def _listed(self, prefix: str, **options: Any) -> dict[str, Entry | None]:
        found: dict[str, Entry | None] = {}
        with self._errors():
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._name, Prefix=prefix, **options):
                found |= {folder["Prefix"].rstrip("/"): None for folder in page.get("CommonPrefixes", ())}
                for file in page.get("Contents", ()):
                    when = file["LastModified"].timestamp()
                    found[file["Key"]] = Entry(file["Size"], when, when, file["ETag"].strip('"'))
        return {key.removeprefix(prefix): entry for key, entry in found.items()}

    def read(self, name: str) -> bytes:
        with self._errors():
            return self._client.get_object(**self._place(name))["Body"].read()

    @contextmanager
    def as_file(self, name: str) -> Iterator[Path]:
        if name in self._sent:
            yield self._sent[name]
            return
        with tempfile.TemporaryDirectory(dir=cache_folder("downloads")) as scratch:
            path = Path(scratch, name.rpartition("/")[2])
            with self._errors():
                self._client.download_file(self._name, self._prefix + name, str(path))
            yield path

    def write(self, name: str, content: bytes | None, replaced: Entry | None) -> None:
        if content is None:
            with self._errors():
                self._client.delete_object(**self._place(name))
            return
        condition = {"IfMatch": f'"{replaced.etag}"'} if replaced else {"IfNoneMatch": "*"}
        # Without a short life, a cache in front of the bucket would go on offering a withdrawn package.
        self._write(name, content, condition | {"CacheControl": "public, max-age=300"})

    def _write(self, name: str, content: Path | bytes, options: dict[str, Any]) -> None:
        """S3 answers 409 while another write of the name is under way. That one may fail, so this waits."""
        with self._errors():
            for pause in (*_PAUSES, None):
                try:
                    with content.open("rb") if isinstance(content, Path) else nullcontext(content) as body:
                        self._client.put_object(**self._place(name), Body=body, **options)
                    return
                except ClientError as error:
                    status = error.response["ResponseMetadata"]["HTTPStatusCode"]
                    if status == _UNMET or error.response["Error"]["Code"] == "NoSuchKey":
                        raise Overtaken from None
                    if status != _UNDER_WAY or pause is None:
                        raise
                    time.sleep(pause)

    def _place(self, name: str) -> dict[str, Any]:
        return {"Bucket": self._name, "Key": self._prefix + name}

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, ValueError) as error:
            raise ToolError(
                f"cannot use {self.address}: {without_credentials(str(error))}", help=_HELP
            ) from None
