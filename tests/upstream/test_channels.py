"""Private and mirrored channels: names, stored logins and retries."""

import base64
import json
import os
import ssl
import subprocess
import sys
from urllib.parse import quote_plus

import pytest
from rattler.package_streaming import extract
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream.cache import cache_folder, cache_root
from feedstock_tool.upstream.channels import builds_of, channel_addresses, gateway, tool_program
from feedstock_tool.upstream.logins import with_login
from tests.publish.support import PASSWORD, add_package, minio, store_login, web_server
from tests.runner.support import feedstock
from tests.site import serving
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


@pytest.mark.conda
@pytest.mark.parametrize("host", ["example.org", "conda.example.org"])
def test_a_login_for_a_domain_serves_the_domain_and_its_hosts(here, monkeypatch, host):
    store_login(monkeypatch, here, "example.org", "--conda-token", "abc")
    other = f"https://{host}.other.example/team"
    assert list(map(with_login, [f"https://{host}/team", other])) == [f"https://{host}/t/abc/team", other]


@pytest.mark.conda
def test_a_stored_token_stands_once_in_each_request(here, monkeypatch):
    store_login(monkeypatch, here, "127.0.0.1", "--conda-token", "abc")
    record = {"name": "a", "version": "1", "build": "0", "build_number": 0}
    with serving() as site:
        site.files["/t/abc/team/noarch/repodata.json"] = json.dumps(
            {"packages": {"a-1-0.tar.bz2": record}}
        ).encode()
        assert len(builds_of([f"{site.url}/team"], "a", "linux-64", gateway())) == 1


def test_the_base_installation_s_condarc_counts_in_another_environment(home, monkeypatch):
    write(home, {"base/.condarc": f"channel_alias: {SERVER}\n", "base/bin/conda": ""})
    monkeypatch.setenv("CONDA_EXE", str(home / "base/bin/conda"))
    monkeypatch.setenv("CONDA_PREFIX", str(home / "base/envs/work"))
    assert channel_addresses(["team"]) == [f"{SERVER}/team"]


@pytest.mark.conda
@pytest.mark.parametrize("lists", [{}, {".condarc": "one", ".conda/condarc": "other"}])
def test_defaults_are_those_of_conda(conda_build, home, monkeypatch, lists):
    monkeypatch.setenv("CONDA_EXE", str(conda_build / "conda"))
    write(home, {file: f"default_channels:\n  - {SERVER}/pkgs/{name}\n" for file, name in lists.items()})
    code = "from conda.models.channel import Channel; print(*Channel('defaults').base_urls)"
    theirs = subprocess.check_output([conda_build / "python", "-c", code], text=True).split()
    assert channel_addresses(["defaults"]) == theirs
    assert channel_addresses([f"pkgs/{theirs[0].rpartition('/')[2]}"]) == theirs[:1]


@pytest.mark.conda
@pytest.mark.parametrize("setting", ["", "certificates", "certificates/own.pem", "false"])
def test_the_certificates_of_the_condarc_are_trusted(home, here, monkeypatch, setting):
    (home / "certificates").mkdir(parents=True)
    certificate, key = home / "certificates/own.pem", home / "key"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        key,
        "-out",
        certificate,
    ]
    subprocess.run(
        [*command, *subject, "-addext", "basicConstraints=CA:FALSE"], check=True, capture_output=True
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    write(home, {".condarc": f"ssl_verify: {home / setting if 'cert' in setting else setting}\n"})
    monkeypatch.setenv("SSL_CERT_FILE", DEFAULT_CA_BUNDLE_PATH)
    store_login(monkeypatch, here)
    add_package("served/team", "a")
    add_package("output", "b")
    with web_server(here / "served", tls) as address:
        # This server takes no upload, and its answer shows that the connection was made.
        command = [sys.executable, "-m", "feedstock_tool", "publish", "--to", f"{address}/team"]
        said = subprocess.run(
            command, env=os.environ | {"PREFIX_API_KEY": "k"}, capture_output=True, text=True
        ).stderr
    # rattler-build's upload always checks the certificate, so `false` gets only as far as that.
    assert {"": "cannot read", "false": "cannot upload"}.get(setting, "501") in said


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
    write(here, {"logins.json": json.dumps({"example.org": {"BasicHTTP": {"username": "me"}}})})
    monkeypatch.setenv("RATTLER_AUTH_FILE", str(here / "logins.json"))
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
