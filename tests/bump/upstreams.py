"""Recipes, and releases of them on the test site."""

import hashlib
import json
from pathlib import Path

from tests.site import tarball
from tests.support import write

OLD = "ab" * 32
V0 = """\
{{% set version = "1.4.0" %}}

package:
  name: {name}
  version: {{{{ version }}}}

source:
  {source}

build:
  number: 2

requirements:
  host:
    - python
    - pip
    - setuptools
  run:
    - python
    - {run}

about:
  license: MIT
"""


def on_index(name):
    return f"url: https://index.example/packages/source/{name[0]}/{name}/{name}-{{{{ version }}}}.tar.gz\n  sha256: {OLD}"


def feedstock(name="tern", source=None, run="nccl >=1.4.0", files=None):
    write(
        f"feedstocks/{name}/recipe",
        {"meta.yaml": V0.format(name=name, source=source or on_index(name), run=run), **(files or {})},
    )
    return Path(f"feedstocks/{name}/recipe/meta.yaml")


def sdists(site, *versions, name="tern", yanked=False, files=None):
    """Gives the last one's sha256."""
    for version in versions:
        content = tarball(files or {"README": f"{name} {version}"}, f"{name}-{version}/")
        sha256 = site.release(name, f"{name}-{version}.tar.gz", content, yanked)
    return sha256


def serve(site, url, algorithm="sha256"):
    content = site.files["/" + url.removeprefix("https://")] = tarball({"README": url})
    return hashlib.new(algorithm, content).hexdigest()


def github(site, releases, tags=(), name="birds/tern"):
    """`releases` is a list of pages. Gives the path of the first."""
    paths = [f"/api/repos/{name}/releases?per_page=100&page={number + 1}" for number in range(len(releases))]
    for path, page in zip(paths, releases, strict=True):
        site.files[path] = json.dumps([{"tag_name": r} if isinstance(r, str) else r for r in page]).encode()
        site.headers[path] = {"Link": '<https://elsewhere.invalid/>; rel="next"'} if path != paths[-1] else {}
    refs = f"/github.com/{name}/info/refs?service=git-upload-pack"
    site.files[refs] = "".join(f"{'1' * 40}\trefs/tags/{tag}\n" for tag in tags).encode()
    site.headers[refs] = {"Content-Type": "text/plain"}
    return paths[0]


def reasons(entry):
    return {item["version"]: item["reason"] for item in entry["passed_over"]}


def snapshot(folder="feedstocks"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
