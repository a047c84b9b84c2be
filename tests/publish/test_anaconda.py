"""`publish` to a stand-in for Anaconda's service, which follows the requests of anaconda-client 1.14."""

import json
import threading
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.publish.support import add_package
from tests.support import write

KEY = "k3y-0f-th3-t3am"


@pytest.fixture
def service(monkeypatch):
    """Its `things` are the packages and releases, and its `files` what has been committed."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status, content=b"{}"):
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def do_GET(self):
            if self.path.startswith(f"/t/{KEY}/team/"):
                content = server.files.get(self.path.split("/", 4)[4])
            else:
                content = self.path in server.things and json.dumps(server.things[self.path]).encode()
            self.answer(200, content) if content else self.answer(404)

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            kind, _, rest = self.path[1:].partition("/")
            if kind == "storage":
                assert self.headers["Authorization"] is None
                form = message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + body)
                server.staged = form.get_payload()[-1].get_payload(decode=True)
                return self.answer(201)
            if self.headers["Authorization"] != f"token {KEY}":
                return self.answer(401)
            if kind == "commit":
                server.files[rest.split("/", 3)[3]] = server.staged
            server.things[self.path] = json.loads(body)
            staged = {"post_url": f"{server.url}/storage", "form_data": {"key": "k"}, "dist_id": "1"}
            return self.answer(200, json.dumps(staged if kind == "stage" else {}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.things, server.files, server.url = {}, {}, f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("ANACONDA_SERVER_URL", server.url)
        monkeypatch.setenv("ANACONDA_API_KEY", KEY)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("options", "setting", "is_public"),
    [([], "", False), (["--public"], "", True), ([], "publish-public = true", True)],
)
def test_a_package_is_public_only_if_the_user_says_so(tool, here, service, options, setting, is_public):
    name = add_package("output", "a")
    write(here, {"feedstock-tool.toml": f'publish-to = "{service.url}/team"\n{setting}'})
    outcome = tool("publish", *options)
    assert outcome.status == 0, outcome.err
    assert KEY not in outcome.out
    assert service.things["/package/team/a"]["public"] is is_public
    assert service.files == {name: (here / "output" / name).read_bytes()}


def test_a_public_package_gets_no_file_unasked(tool, service):
    service.things["/package/team/a"] = {"public": True}
    add_package("output", "a")
    outcome = tool("publish", "--to", f"{service.url}/team")
    assert (outcome.status, service.files) == (1, {})
    assert "--public" in outcome.out


def test_a_private_package_stays_private(tool, service):
    service.things["/package/team/a"] = {"public": False}
    add_package("output", "a")
    assert tool("publish", "--to", f"{service.url}/team", "--public").status == 0
    assert service.things["/package/team/a"] == {"public": False}


def test_a_server_gets_no_build_whose_cards_need_a_patch(tool, service):
    add_package("output", "a", depends=["cuda-arch >=8.0,<9"])
    outcome = tool("publish", "--to", f"{service.url}/team")
    assert (outcome.status, service.files) == (1, {})
    assert "__cuda_arch" in outcome.out


def test_public_is_refused_where_it_has_no_effect(tool):
    add_package("output", "a")
    assert tool("publish", "--to", "team", "--public").status == 2


def test_a_package_that_the_service_makes_public_by_itself_gets_no_file(tool, service):
    class AllPublic(dict):
        def __setitem__(self, path, thing):
            super().__setitem__(path, thing | {"public": True})

    service.things = AllPublic()
    add_package("output", "a")
    assert (tool("publish", "--to", f"{service.url}/team").status, service.files) == (1, {})
