"""Private and mirrored channels: names, stored logins and retries."""

import base64
import json
import os
from urllib.parse import quote_plus

import pytest
from rattler.package_streaming import extract

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream.cache import cache_folder, cache_root
from feedstock_tool.upstream.channels import builds_of, channel_addresses, gateway, tool_program
from tests.publish.support import PASSWORD, add_package, minio, store_login, web_server
from tests.runner.support import feedstock
from tests.support import write

SERVER = "https://conda.example.org"


@pytest.fixture
def home(here, monkeypatch):
    """Only the tool's cache stays where it was."""
    monkeypatch.setenv("FEEDSTOCK_TOOL_CACHE", str(cache_root()))
    monkeypatch.setenv("HOME", str(here / "home"))
    for name in ("XDG_CONFIG_HOME", "CONDARC", "CONDA_CHANNEL_ALIAS", "RATTLER_AUTH_FILE", "NETRC"):
        monkeypatch.delenv(name, raising=False)
    return here / "home"


def test_names_follow_the_condarc(home, monkeypatch):
    monkeypatch.setenv("TEAM_TOKEN", "abc")
    condarc = f"""
        channel_alias: {SERVER}/mirror/
        custom_channels:
          team: {SERVER}/t/${{TEAM_TOKEN}}
        custom_multichannels:
          both: [team/label/dev, other]
    """
    write(home, {".condarc": condarc})
    assert channel_addresses(["conda-forge", "both"]) == [
        f"{SERVER}/mirror/conda-forge",
        f"{SERVER}/t/abc/team/label/dev",
        f"{SERVER}/mirror/other",
    ]


def test_a_damaged_condarc_is_named_and_not_shown(home):
    write(home, {".condarc": f"channel_alias: [https://me:{PASSWORD}@example.org"})
    with pytest.raises(ToolError) as caught:
        channel_addresses(["team"])
    assert ".condarc:" in caught.value.describe()
    assert PASSWORD not in caught.value.describe()


@pytest.mark.parametrize(
    ("file", "content", "address"),
    [
        (
            ".netrc",
            "machine conda.example.org login me password a/b",
            "https://me:a%2Fb@conda.example.org/team",
        ),
        (
            ".rattler/credentials.json",
            json.dumps({"*.example.org": {"CondaToken": "abc"}}),
            f"{SERVER}/t/abc/team",
        ),
        (f".config/binstar/{quote_plus('https://api.example.org')}.token", "abc\n", f"{SERVER}/t/abc/team"),
        (
            ".mamba/auth/authentication.json",
            json.dumps({"conda.example.org": {"user": "me", "password": base64.b64encode(b"pw").decode()}}),
            "https://me:pw@conda.example.org/team",
        ),
    ],
)
def test_a_stored_login_goes_to_its_own_server_only(home, file, content, address):
    write(home, {file: content})
    other = "https://conda.example.org.other.example/team"
    assert channel_addresses([f"{SERVER}/team", other]) == [address, other]


def test_a_passing_failure_is_tried_again(site):
    record = {"name": "a", "version": "1", "build": "0", "build_number": 0}
    site.files["/team/noarch/repodata.json"] = json.dumps({"packages": {"a-1-0.tar.bz2": record}}).encode()
    site.faults["/team/noarch/repodata.json"] = [503]
    assert len(builds_of([f"{site.url}/team"], "a", "linux-64", gateway())) == 1


def test_a_tool_comes_from_the_user_s_channels_or_else_from_path(site, home, here, monkeypatch):
    monkeypatch.setenv("FEEDSTOCK_TOOL_CACHE", str(here / "cache"))
    write(home, {".condarc": f"channel_alias: {site.url}"})
    add_package("company", "helper", "theirs", files=["bin/helper"])
    assert tool_program("helper", "helper", [str(here / "company")]).read_text() == "theirs"
    assert tool_program("sh", "shell", [str(here / "company")]).name == "sh"
    with pytest.raises(ToolError, match="cannot read the channels"):
        tool_program("absent", "absent", [str(here / "company")])


@pytest.mark.conda
@pytest.mark.parametrize("format", ["v0", "v1"])
def test_a_build_uses_the_stored_login_and_keeps_it_secret(
    tool, here, rattler_build, conda_build, monkeypatch, format
):
    add_package("served/team", "own", str(here))
    feedstock(
        "a",
        "env; cat $RATTLER_AUTH_FILE /dev/null; cp $PREFIX/share/own $PREFIX/a",
        host=["own"],
        format=format,
    )
    with web_server(here / "served") as address:
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", address)
        assert "log in" in tool("build", "-c", "team").err
        store_login(monkeypatch, here)
        outcome = tool("build", "-c", "team")
    assert outcome.status == 0, outcome.out
    extract(next(here.glob("output/*/*.conda")), here / "output/unpacked")
    files = (path for path in (here / "output").rglob("*") if path.is_file())
    assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []


def test_other_users_cannot_read_the_cached_addresses(site):
    gateway()
    assert cache_folder("repodata").stat().st_mode & 0o077 == 0


def test_a_stored_login_without_its_password_is_an_error(here, monkeypatch):
    store_login(monkeypatch, here, {"example.org": {"BasicHTTP": {"username": "me"}}})
    with pytest.raises(ToolError, match="stored logins cannot be read"):
        gateway()


def test_the_proxy_of_the_condarc_is_used(home, site, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    write(home, {".condarc": f"proxy_servers:\n  http: {site.url}\n"})
    record = {"name": "tern", "version": "1", "build": "0", "build_number": 0}
    site.files["http://127.0.0.1:9/team/noarch/repodata.json"] = json.dumps(
        {"packages.conda": {"tern-1-0.conda": record}}
    ).encode()
    assert len(builds_of(["http://127.0.0.1:9/team"], "tern", "linux-64", gateway())) == 1


@pytest.mark.conda
def test_a_bucket_as_one_of_the_channels(tool, here, tmp_path_factory, monkeypatch):
    with minio(tmp_path_factory.mktemp("minio")) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        add_package("output", "wren")
        assert tool("publish", "--to", "s3://team/other").status == 0
        assert len(builds_of(["s3://team/other"], "wren", "linux-64", gateway())) == 1
