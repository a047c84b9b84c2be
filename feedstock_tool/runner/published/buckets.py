"""A channel in an S3 bucket, reached as AWS's tools or rattler's would reach it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from rattler.index import S3Credentials, index_s3

from feedstock_tool.credentials import without_credentials
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.runner.channel.local import SHARDS
from feedstock_tool.upstream.channels import complete, rattler_settings
from feedstock_tool.upstream.logins import rattler_logins

_KEYS = ("access_key_id", "secret_access_key", "session_token")
_TAKEN = ("PreconditionFailed", "ConditionalRequestConflict")
_HELP = (
    "check the bucket's name, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL outside AWS"
)


class Bucket:
    def __init__(self, address: str) -> None:
        self.address = address
        parts = urlsplit(address)
        self._name, self._prefix = parts.netloc, f"{parts.path.strip('/')}/".lstrip("/")
        options = rattler_settings().s3_options.get(self._name, {})
        keys = {key: os.environ.get(f"S3_{key.upper()}") for key in _KEYS}
        if not keys["access_key_id"]:
            keys = rattler_logins().get(f"s3://{self._name}", {}).get("S3Credentials", keys)
        with self._errors():
            self._session = boto3.Session(
                aws_access_key_id=keys.get("access_key_id"),
                aws_secret_access_key=keys.get("secret_access_key"),
                aws_session_token=keys.get("session_token"),
                region_name=os.environ.get("S3_REGION")
                or options.get("region")
                or os.environ.get("AWS_REGION"),
            )
            self._credentials = self._session.get_credentials()
            self._client = self._session.client(
                "s3",
                endpoint_url=os.environ.get("S3_ENDPOINT_URL") or options.get("endpoint-url"),
                config=Config(
                    signature_version="s3v4" if self._credentials else UNSIGNED,
                    retries={"mode": "standard"},
                    request_checksum_calculation="when_required",  # not every server knows the newer ones
                ),
            )

    def check_exists(self) -> None:
        """A mistyped bucket would otherwise pass for an empty channel. A reader may lack the right to ask."""
        with self._errors():
            try:
                self._client.list_objects_v2(Bucket=self._name, Prefix=self._prefix, MaxKeys=1)
            except ClientError as error:
                if error.response["Error"]["Code"] == "NoSuchBucket":
                    raise

    def signed(self, name: str) -> str:
        """An address from which a file of the channel can be fetched for an hour."""
        return self._client.generate_presigned_url(
            "get_object", {"Bucket": self._name, "Key": self._prefix + name}
        )

    def put(self, package: Path, name: str) -> None:
        """Uploads a package unless its name is taken. The server decides, so two runs cannot both succeed."""
        with self._errors(), package.open("rb") as file:
            try:
                self._client.put_object(
                    Bucket=self._name, Key=self._prefix + name, Body=file, IfNoneMatch="*"
                )
            except ClientError as error:
                if error.response["Error"]["Code"] not in _TAKEN:
                    raise

    def index(self) -> None:
        """Indexes the bucket. The indexer starts again if another run changes the index meanwhile."""
        with self._errors():
            shards = self._client.list_objects_v2(Bucket=self._name, Prefix=f"{self._prefix}noarch/{SHARDS}")
            keys = self._credentials and self._credentials.get_frozen_credentials()
        meta = self._client.meta
        is_in_path = urlsplit(self.signed("index")).hostname == urlsplit(meta.endpoint_url).hostname
        credentials = S3Credentials(
            meta.endpoint_url,
            meta.region_name.replace("aws-global", "us-east-1"),
            *((keys.access_key, keys.secret_key, keys.token) if keys else (None, None, None)),
            addressing_style="path" if is_in_path else "virtual-host",
        )
        try:
            complete(index_s3(self.address, credentials, write_shards=bool(shards["KeyCount"])))
        except Exception as error:  # the library has no common base for them
            raise ToolError(
                f"cannot index {self.address}: {without_credentials(str(error))}", help=_HELP
            ) from None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, ValueError) as error:
            raise ToolError(
                f"cannot use {self.address}: {without_credentials(str(error))}", help=_HELP
            ) from None
