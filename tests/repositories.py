"""Git repositories on loopback, served by git's own http-backend to those who log in."""

import base64
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USER, PASSWORD = "packager", "s3cr3t-0f-th3-t3am"


def git(folder, *arguments):
    options = [
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.org",
        "-c",
        "protocol.file.allow=always",
    ]
    done = subprocess.run(
        ["git", *options, *arguments], cwd=folder, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


@contextmanager
def git_server(folder):
    """Gives the address below which each repository in `folder` has its name."""
    login = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != login:
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="team"')
                return self.end_headers()
            path, _, query = self.path.partition("?")
            variables = {
                "GIT_PROJECT_ROOT": str(folder),
                "GIT_HTTP_EXPORT_ALL": "1",
                "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
                "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or "",
                "CONTENT_TYPE": self.headers["Content-Type"] or "",
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
            }
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            command = ["env", *map("=".join, variables.items()), "git", "http-backend"]
            answer = subprocess.run(command, input=body, capture_output=True).stdout
            self.send_response(404 if answer.startswith(b"Status: 404") else 200)
            self.flush_headers()
            return self.wfile.write(answer)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def store_git_login(monkeypatch, folder, address):
    """Stores the login as `git config credential.helper store` does."""
    (folder / "git-credentials").write_text(address.replace("://", f"://{USER}:{PASSWORD}@") + "\n")
    (folder / "gitconfig").write_text(f"[credential]\nhelper = store --file={folder / 'git-credentials'}\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(folder / "gitconfig"))
