"""Nothing is used that lacks the hash which its recipe or its channel gives."""

import hashlib

import pytest

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.upstream import downloads, package_store
from feedstock_tool.upstream.channels import builds_of, gateway
from feedstock_tool.upstream.fetcher import Fetcher
from tests.publish.support import foreign_package

EXPECTED = hashlib.sha256(b"sound").hexdigest()


def test_a_download_with_other_bytes_is_refused(site):
    site.files |= {"/sound": b"sound", "/changed": b"changed"}
    with pytest.raises(ToolError, match="the download has the sha256"):
        Fetcher({}).checked_file([f"{site.url}/changed"], EXPECTED)
    assert Fetcher({}).checked_file([f"{site.url}/sound"], EXPECTED).read_bytes() == b"sound"


def test_a_file_that_the_index_lists_with_another_hash_is_not_downloaded(site):
    site.release("tern", "tern-1.0.tar.gz", b"changed")
    with pytest.raises(ToolError, match="the index gives"):
        Fetcher({}).checked_file([f"{site.url}/packages/source/t/tern/tern-1.0.tar.gz"], EXPECTED)
    assert site.requests == ["/simple/tern/"]


def test_a_download_past_the_limit_is_refused(site, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_DOWNLOAD_BYTES", 4)
    site.files["/sound"] = b"sound"
    with pytest.raises(ToolError, match="larger than the limit of 4 bytes"):
        Fetcher({}).file([f"{site.url}/sound"])


@pytest.mark.parametrize("get", [package_store.unpacked, package_store.archive_of])
def test_a_package_that_was_replaced_after_indexing_is_refused(here, monkeypatch, get):
    monkeypatch.setenv("FEEDSTOCK_TOOL_CACHE", str(here / "cache"))
    foreign_package("channel", "tern", "1", "sound")
    LocalChannel(here / "channel", "linux-64").add([])
    (record,) = builds_of(((here / "channel").as_uri(),), "tern", "linux-64", gateway())
    foreign_package("channel", "tern", "1", "changed")
    with pytest.raises(ToolError, match="does not have the hash that its channel gives"):
        get(record)
