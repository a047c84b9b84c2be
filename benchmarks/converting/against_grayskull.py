"""Has both tools write recipes for the same projects: against_grayskull.py WORK [NAME]...

`build` builds both tools' recipes unedited, so only the recipes differ. One counts if it builds and passes
its own tests. grayskull must be on PATH. It also asks GitHub and others for licences, so it gets a proxy that
refuses all but the index and the channel.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import rattler
import requests
from packaging.metadata import parse_email

from benchmarks.shared import TOOL
from feedstock_tool.settings import load_settings
from feedstock_tool.upstream.index import index_files, pypi_address

WITH_KERNELS = ["torchlpc", "warp-rnnt", "numcu", "torch-discounted-cumsum", "libkmcuda"]
COMPILED = ["bitarray", "ujson", "lru-dict", "pyahocorasick", "cytoolz", "mmh3", "editdistance"]
PURE = ["humanize", "tabulate", "pyperclip", "python-slugify", "tomli-w", "rich-argparse", "docopt", "einops"]
SETTINGS = 'python = ["3.13"]\ncuda = ["12.9"]\ncapabilities = ["9.0"]\n'


def stated_in(sdist: bytes) -> dict[str, object]:
    with tarfile.open(fileobj=io.BytesIO(sdist)) as archive:
        name = min((name for name in archive.getnames() if name.endswith("PKG-INFO")), key=len)
        return dict(parse_email(archive.extractfile(name).read())[0])


class Metadata(BaseHTTPRequestHandler):
    """Relays the index's JSON as PyPI gives it. A mirror may have relative addresses or old metadata."""

    def do_GET(self) -> None:
        address = f"{pypi_address(load_settings(Path.cwd()))}/pypi{self.path}"
        release = requests.get(address, timeout=60).json()
        for file in release["urls"]:
            file["url"] = urljoin(address, file["url"])
            if file["packagetype"] == "sdist":
                stated = stated_in(requests.get(file["url"], timeout=60).content)
                release["info"] |= {k: stated[k] for k in ("requires_python", "requires_dist") if k in stated}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(release).encode())


RELAY = HTTPServer(("127.0.0.1", 0), Metadata)


def ours(project: str) -> bool:
    command = [*TOOL, "render", f"pypi:{project}", "-o", "ours"]
    return subprocess.run(command, capture_output=True).returncode == 0


def theirs(project: str) -> bool:
    addresses = [pypi_address(load_settings(Path.cwd())), index_files(project)[0].url]
    hosts = (urlsplit(url).hostname for url in [*addresses, rattler.Channel("conda-forge").base_url])
    proxies = dict.fromkeys(["http_proxy", "https_proxy"], "http://127.0.0.1:9") | {
        "no_proxy": ",".join([*hosts, "127.0.0.1"])
    }
    Path("theirs").mkdir(exist_ok=True)
    command = ["grayskull", "pypi", project, "--strict-conda-forge", "--no-use-v1-format", "-o", "theirs"]
    command += ["--pypi-metadata-url", f"http://127.0.0.1:{RELAY.server_port}"]
    with Path(f"{project}.grayskull.log").open("w") as log:
        return subprocess.run(command, env=os.environ | proxies, stdout=log, stderr=log).returncode == 0


def outcome(folder: str, project: str) -> str:
    feedstock = next(p for p in Path(folder).iterdir() if p.name.lower().replace("_", "-") == project)
    command = [
        *TOOL,
        "build",
        feedstock,
        "-o",
        f"{folder}-channel",
        "--python",
        "3.13",
        "--output-format",
        "json",
    ]
    only_cuda = ["--cuda", "12.9"] if folder == "ours" and project in WITH_KERNELS else []
    process = subprocess.run([*command, *only_cuda], capture_output=True, text=True)
    Path(f"{project}.{folder}.log").write_text(process.stdout + process.stderr)
    jobs = json.loads(process.stdout) if process.stdout.startswith("[") else []
    failures = [job["failure"] or job["status"] for job in jobs if job["status"] not in ("built", "skipped")]
    return failures[0] if failures else "built" if jobs else "refused"


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    os.chdir(sys.argv[1])
    Path("feedstock-tool.toml").write_text(SETTINGS)
    threading.Thread(target=RELAY.serve_forever, daemon=True).start()
    rows = []
    for project in sys.argv[2:] or [*PURE, *COMPILED, *WITH_KERNELS]:
        rows.append([outcome(w.__name__, project) if w(project) else "no recipe" for w in (ours, theirs)])
        print(f"{project:24} ours: {rows[-1][0]:10} grayskull's: {rows[-1][1]}", flush=True)
    print(
        "built and tested: ours {}, grayskull's {}".format(
            *(c.count("built") for c in zip(*rows, strict=True))
        )
    )
