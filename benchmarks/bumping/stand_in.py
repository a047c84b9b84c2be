"""One server on loopback that stands in for the package index, GitHub's API, git hosts and any download."""

import hashlib
import io
import json
import os
import tarfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


def content_for(name: str) -> bytes:
    """A valid file of that name's kind, which no other name shares."""
    buffer, text = io.BytesIO(), name.encode()
    kinds = {".tar.gz": "w:gz", ".tgz": "w:gz", ".tar.bz2": "w:bz2", ".tar.xz": "w:xz", ".tar": "w"}
    if name.endswith((".zip", ".whl")):
        with zipfile.ZipFile(buffer, "w") as wheel:
            wheel.writestr("source/name", text)
    elif mode := next((mode for suffix, mode in kinds.items() if name.endswith(suffix)), None):
        with tarfile.open(fileobj=buffer, mode=mode) as archive:
            member = tarfile.TarInfo("source/name")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    return buffer.getvalue() or text


def path_of(url: str) -> str:
    return "/" + unquote(url.partition("://")[2].partition("?")[0].partition("#")[0]).replace("//", "/")


class StandIn:
    def __init__(self, latency: float = 0) -> None:
        self.files: dict[str, bytes] = {}
        files = self.files

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                time.sleep(latency)
                content = files.get(path_of(f"http:/{self.path}"))
                self.send_response(404 if content is None else 200)
                self.send_header("Content-Type", "text/plain" if "/info/refs" in self.path else "text/html")
                self.send_header("Content-Length", str(len(content or b"")))
                self.end_headers()
                self.wfile.write(content or b"")

            def log_message(self, *_: object) -> None:
                pass

        ThreadingHTTPServer.request_queue_size = 200
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.url = f"http://127.0.0.1:{server.server_port}"
        os.environ.update(
            PIP_INDEX_URL=f"{self.url}/simple/", GITHUB_API_URL=f"{self.url}/api", GIT_SSH_COMMAND="false"
        )

    @property
    def settings(self) -> str:
        """Every address of a recipe leads here."""
        mirrors = "".join(f'"{scheme}://" = "{self.url}"\n' for scheme in ("https", "http", "ftp", "git"))
        return f'[mirrors]\n{mirrors}"{self.url}" = "{self.url}"\n'

    def add_file(self, url: str) -> None:
        self.files[path_of(url)] = content_for(path_of(url))

    def add_to_index(self, project: str, name: str, is_yanked: bool = False) -> None:
        if f"/files/{name}" not in self.files:
            content = self.files[f"/files/{name}"] = content_for(name)
            address = f"/files/{name}#sha256={hashlib.sha256(content).hexdigest()}"
            link = f'<a href="{address}"{" data-yanked" * is_yanked}>{name}</a>'
            self.files[f"/simple/{project}/"] = self.files.get(f"/simple/{project}/", b"") + link.encode()

    def add_tags(self, repository: str, tags: list[str]) -> None:
        """By git's plain HTTP protocol."""
        path = path_of(repository).rstrip("/").removesuffix(".git")
        refs = "".join(f"{hashlib.sha1(tag.encode()).hexdigest()}\trefs/tags/{tag}\n" for tag in tags)
        for name in (path, f"{path}.git"):
            self.files[f"{name}/info/refs"] = self.files.get(f"{name}/info/refs", b"") + refs.encode()
        self.files.setdefault(f"/api/repos/{'/'.join(path.split('/')[2:])}/releases", b"[]")

    def add_release(self, name: str, tag: str, asset: str, is_prerelease: bool = False) -> None:
        path = f"/api/repos/{name}/releases"
        releases = {entry["tag_name"]: entry for entry in json.loads(self.files.get(path, b"[]"))}
        entry = releases.setdefault(tag, {"tag_name": tag, "prerelease": is_prerelease, "assets": []})
        entry["assets"] += [{"name": asset}] if asset else []
        self.files[path] = json.dumps(list(releases.values())).encode()
