"""Local channels of small packages, and the servers that they are published to."""

import base64
import bz2
import os
import socket
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import requests
import zstandard

from feedstock_tool.files import digest_of, write_files
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.runner.channel.records import JobRecord
from feedstock_tool.runner.channel.small_packages import package_bytes
from feedstock_tool.runner.engines.rattler_build import RATTLER_BUILD
from feedstock_tool.runner.published.channel import PublishedChannel
from feedstock_tool.upstream.channels import tool_environment
from tests.runner.support import wait_until

USER, PASSWORD = "packager", "s3cr3t-0f-th3-t3am"


def add_package(folder, name, content="", depends=(), files=(), build="0", **record):
    """Puts a package into a local channel, as a job of that name would. Gives its path in the channel."""
    index = {"name": name, "version": "1", "build": build, "build_number": 0, "subdir": "linux-64"}
    path = f"linux-64/{name}-1-{build}.tar.bz2"
    contents = dict.fromkeys(files or [f"share/{name}"], content)
    write_files(Path("made"), {path: package_bytes({"index": index | {"depends": list(depends)}}, contents)})
    made = Path("made", path)
    LocalChannel(Path(folder), "linux-64").add(
        [made], f"{name}-{build}", JobRecord("", {path: digest_of(made)}, **record)
    )
    return path


def foreign_package(folder, name, version, content="", ending=".tar.bz2", exports=None, **index):
    """Puts a package that another tool made into a folder, without indexing it. Gives its path."""
    index = {"name": name, "version": version, "build": "0", "build_number": 0, "subdir": "linux-64"} | index
    path = Path(folder, index["subdir"], f"{name}-{version}-{index['build']}{ending}")
    path.parent.mkdir(parents=True, exist_ok=True)
    info = {"index": {"depends": []} | index} | ({"run_exports": exports} if exports else {})
    archive = package_bytes(info, {f"share/{name}": content})
    if ending == ".conda":
        with zipfile.ZipFile(path, "w") as file:
            file.writestr("metadata.json", '{"conda_pkg_format_version": 2}')
            for part in ("info", "pkg"):
                file.writestr(f"{part}-{path.stem}.tar.zst", zstandard.compress(bz2.decompress(archive)))
    else:
        path.write_bytes(archive)
    return path


def whole_packages(target):
    """The hash of each package that the index lists, once each file is found to have that hash."""
    channel = PublishedChannel(str(target))
    listed = {n: r["sha256"] for subdir in ("noarch", "linux-64") for n, r in channel.listing(subdir).items()}
    for name, sha256 in listed.items():
        channel.fetch(name, Path("fetched"))
        assert digest_of(Path("fetched")) == sha256, name
    return listed


@contextmanager
def minio(folder, **variables):
    """Gives the variables with which AWS's tools reach its bucket `team`."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    (folder / "team").mkdir()
    own = {
        "MINIO_ROOT_USER": USER,
        "MINIO_ROOT_PASSWORD": PASSWORD,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        **variables,
    }
    command = [
        tool_environment("minio-server") / "bin/minio",
        "server",
        folder,
        "--address",
        address,
        "--quiet",
    ]

    def is_ready():
        try:
            return requests.get(f"http://{address}/minio/health/cluster", timeout=5).ok
        except requests.ConnectionError:
            return False

    with subprocess.Popen(command, env=os.environ | own | {"HOME": str(folder.parent)}) as server:
        try:
            wait_until(is_ready)
            yield {
                "AWS_ENDPOINT_URL": f"http://{address}",
                "AWS_ACCESS_KEY_ID": USER,
                "AWS_SECRET_ACCESS_KEY": PASSWORD,
                "AWS_REGION": "us-east-1",
            }
        finally:
            server.kill()


@contextmanager
def web_server(folder, tls=None):
    """Serves a folder to those who log in. Gives its address."""
    login = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            if self.headers["Authorization"] == login:
                return super().send_head()
            return self.send_error(401)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 100

        def handle_error(self, *_):  # a client may stop reading once it has what it wanted
            pass

    with Server(("127.0.0.1", 0), partial(Handler, directory=str(folder))) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def store_login(monkeypatch, folder, host="127.0.0.1", *options):
    """Stores a login with rattler-build's own command."""
    monkeypatch.setenv("RATTLER_AUTH_FILE", str(folder / "logins.json"))
    program = tool_environment(RATTLER_BUILD) / "bin/rattler-build"
    options = options or ("--username", USER, "--password", PASSWORD)
    subprocess.run([program, "auth", "login", host, *options], check=True, capture_output=True)
