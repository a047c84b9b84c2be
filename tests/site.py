"""A web server on loopback for tests, and the archives that it serves."""

import hashlib
import html
import io
import tarfile
import textwrap
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CUT_OFF, SILENCE = object(), object()


class Site:
    def __init__(self):
        self.url = ""
        self.files = {}
        self.faults = {}  # by path: statuses, pairs of a status and a body, CUT_OFF or SILENCE, to answer with first
        self.headers = {}  # by path
        self.requests = []
        self.signed = {}  # the Authorization of the last request, by path
        self.uploads = None  # once this is a dict, it takes the body of each POST and PUT, by path
        self.serves = lambda path: None  # gives the files that an upload to a path adds, if any
        self.login = None  # the Authorization without which every request is refused
        self.gate = lambda path: None  # called before each answer

    def release(self, project, filename, content, yanked=False, python=""):
        """Puts a file on the index, and gives its sha256."""
        sha256 = hashlib.sha256(content).hexdigest()
        self.files[f"/files/{filename}"] = content
        page = f"/simple/{project}/"
        marks = " data-yanked" * yanked + f' data-requires-python="{html.escape(python)}"' * bool(python)
        link = f'<a href="/files/{filename}#sha256={sha256}"{marks}>{filename}</a>'
        self.files[page] = self.files.get(page, b"") + link.encode()
        return sha256


@contextmanager
def serving():
    site = Site()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests.append(self.path)
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
                body += self.rfile.read(size + 2)[:-2]
            fault = site.faults[self.path].pop(0) if site.faults.get(self.path) else None
            site.signed[self.path] = self.headers["Authorization"]
            site.gate(self.path)
            if site.login and self.headers["Authorization"] != site.login:
                fault = 401, b""
            if site.uploads is not None and self.command in ("POST", "PUT"):
                site.uploads[self.path], fault = body, (201, b"")
                site.files.update(site.serves(self.path) or {})
            if fault is SILENCE:
                self.rfile.read(1)  # until the client gives up
                return
            fault, content = fault if isinstance(fault, tuple) else (fault, site.files.get(self.path))
            self.send_response(fault if isinstance(fault, int) else 404 if content is None else 200)
            for name, value in {"Content-Type": "text/html", **site.headers.get(self.path, {})}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(content or b"")))
            self.end_headers()
            self.wfile.write((content or b"")[: 10 if fault is CUT_OFF else None])

        do_POST = do_PUT = do_PATCH = do_GET

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 100

    with Server(("127.0.0.1", 0), Handler) as server:
        site.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield site
        finally:
            server.shutdown()


def _bytes(content):
    return content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()


def tarball(files, root="tern-1.4.0/"):
    """A name that ends in `*` is executable, and one that ends in `@` is a link."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(root + name.rstrip("*@"))
            member.mode = 0o755 if name.endswith("*") else 0o644
            if name.endswith("@"):
                member.type, member.linkname = tarfile.SYMTYPE, content
            else:
                member.size = len(_bytes(content))
            archive.addfile(member, io.BytesIO(_bytes(content)))
    return buffer.getvalue()


def wheel(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, _bytes(content))
    return buffer.getvalue()
