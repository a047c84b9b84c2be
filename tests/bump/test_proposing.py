"""Branches with real git, and pull requests on a real Gitea."""

import base64
import json
import os
import re
import socket
import subprocess
import sys
import tarfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jsonschema
import pytest
import requests
from filelock import FileLock
from ruamel.yaml import YAML

from feedstock_tool.bump import pull_requests
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.channels import tool_environment
from tests.bump.test_releases import git
from tests.bump.upstreams import OLD, feedstock, github, sdists, snapshot
from tests.runner.support import wait_until
from tests.site import wheel
from tests.support import ROOT, commit, write

HOSTILE = "```` @everyone closes #1 <img src=x>"


@pytest.fixture
def repository(bump, site, here):
    feedstock("tern")
    feedstock("wren", run="tern =={{ version }}")
    for name in ("tern", "wren"):
        sdists(site, "1.4.0", name=name)
        sdists(site, "1.5.0", name=name, files={"PKG-INFO": f"Name: a\nRequires-Python: {HOSTILE}\n"})
    commit(here, {"notes": "a"})
    return here


def test_one_commit_for_a_group_and_the_working_tree_stays(bump, repository):
    write(repository, {"notes": "staged", "new": ""})
    git(repository, "add", "notes")
    before = snapshot(), git(repository, "status", "--short", "--branch")
    branch = bump("--commit")["wren"]["branch"]
    tip = git(repository, "rev-parse", branch)
    assert git(repository, "log", "--format=%s", "--name-only", f"main..{branch}").split("\n") == [
        "Bump tern and wren to 1.5.0", "", "feedstocks/tern/recipe/meta.yaml", "feedstocks/wren/recipe/meta.yaml",
    ]  # fmt: skip
    assert (snapshot(), git(repository, "status", "--short", "--branch")) == before
    git(repository, "commit", "-qm", "Something else")
    assert bump("--commit")["wren"]["remark"] == f"the branch {branch} is unchanged"
    assert git(repository, "rev-parse", branch) == tip


def test_a_persons_work_is_neither_committed_nor_overwritten(bump, repository):
    branch = bump("--commit")["wren"]["branch"]
    git(repository, "checkout", "-q", branch)
    write(repository, {"notes": "mine"})
    git(repository, "commit", "-qa", "--amend", "--no-edit")
    git(repository, "checkout", "-q", "main")
    feedstock("tern", run="scipy")
    assert (
        bump("--commit", status=1)["tern"]["error"]["message"]
        == "feedstocks/tern/recipe/meta.yaml differs from HEAD"
    )
    git(repository, "commit", "-qam", "Need scipy")
    assert bump("--commit")["tern"]["status"] == "skipped"
    assert git(repository, "show", f"{branch}:notes") == "mine"


def test_a_token_is_not_sent_to_another_forge(tool, repository, monkeypatch):
    monkeypatch.delenv("GITHUB_API_URL")
    monkeypatch.setenv("GITHUB_TOKEN", "hush")
    git(repository, "remote", "add", "origin", "https://me:hush@forge.invalid/birds/nest.git")
    outcome = tool("bump", "--pr")
    assert outcome.status == 2
    assert "GITHUB_API_URL" in outcome.err
    assert "hush" not in outcome.err


def listing(site, state, entries, page=1, has_more=False):
    """Of the bump's own branch where it is for `closed` or `own`. Gives its path."""
    head = "" if state == "open" else "&head=flock%3Abump%2Ftern%2F1.5.0"
    path = f"/api/repos/flock/nest/pulls?state={state.replace('own', 'open')}{head}&per_page=100&page={page}"
    site.files[path] = json.dumps(entries).encode()
    site.headers[path] = {"Link": '<next>; rel="next"'} if has_more else {}
    return path


def pull(branch="bump/tern/1.5.0"):
    head, base = {"label": f"flock:{branch}", "repo": {"id": 1}}, {"ref": "main", "repo": {"id": 1}}
    return {"number": 7, "title": "Bump", "html_url": "link", "head": head, "base": base}


@pytest.fixture
def moved(repository, site, monkeypatch):
    """Its remote says birds/nest, which has become flock/nest."""
    monkeypatch.setenv("GITHUB_TOKEN", "hush")
    git(repository, "clone", "-q", "--bare", ".", "birds/nest.git")
    git(repository, "remote", "add", "origin", str(repository / "birds/nest.git"))
    site.faults["/api/repos/birds/nest"] = [301]
    site.headers["/api/repos/birds/nest"] = {"Location": "/api/repositories/1"}
    site.files["/api/repositories/1"] = b'{"full_name": "flock/nest"}'


@pytest.mark.usefixtures("moved")
def test_a_closed_pull_request_is_found_after_a_move_and_on_any_page(bump, site):
    listing(site, "open", [pull() | {"head": {"label": None, "user": None, "repo": None}}])
    for page in range(1, 12):
        listing(site, "closed", [pull("other")], page, has_more=True)
    listing(site, "closed", [pull()], 12)
    assert bump("--pr")["tern"]["remark"] == "its pull request was closed"


@pytest.mark.usefixtures("moved")
def test_a_pull_request_whose_answer_is_lost_is_not_posted_again(bump, site):
    listing(site, "open", [])
    listing(site, "closed", [])
    listing(site, "own", [pull()])
    site.faults["/api/repos/flock/nest/pulls"] = [502]
    assert bump("--pr")["tern"]["pull_request"] == "link"
    assert site.requests.count("/api/repos/flock/nest/pulls") == 1


@pytest.fixture(scope="module")
def description():
    """GitHub's own description of its API, as Octokit publishes it."""
    programs, folder = tool_environment("nodejs") / "bin", cache_folder("github-api")
    with FileLock(folder / "lock"):
        if not any(folder.glob("*.tgz")):
            path = {"PATH": f"{programs}:{os.environ['PATH']}"}
            subprocess.run(
                ["npm", "pack", "--silent", "@octokit/openapi@24"],
                cwd=folder,
                env=os.environ | path,
                check=True,
            )
    with tarfile.open(next(folder.glob("*.tgz")), "r|gz") as archive:
        return json.load(
            archive.extractfile(next(m for m in archive if m.name.endswith("/api.github.com.json")))
        )


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    """Its address, and a token of the user `birds`."""
    folder = tmp_path_factory.mktemp("gitea")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = f"""
        I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
        [server]
        HTTP_ADDR = 127.0.0.1
        HTTP_PORT = {port}
        ROOT_URL = http://127.0.0.1:{port}/
        DISABLE_SSH = true
        OFFLINE_MODE = true
        [database]
        DB_TYPE = sqlite3
        [security]
        INSTALL_LOCK = true
        [cron.update_checker]
        ENABLED = false
        """
    write(folder, {"app.ini": settings})
    command = [tool_environment("gitea") / "bin/gitea", "--work-path", folder, "--config", folder / "app.ini"]
    subprocess.run([*command, "migrate"], check=True, capture_output=True)
    user = [
        "--username",
        "birds",
        "--random-password",
        "--email",
        "birds@example.org",
        "--must-change-password=false",
    ]
    created = subprocess.check_output(
        [*command, "admin", "user", "create", *user, "--access-token"], text=True
    )
    with subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}", re.search(r"\b[0-9a-f]{40}\b", created)[0]
        finally:
            server.kill()


@pytest.fixture
def calls(monkeypatch):
    """The requests that the API client makes."""
    made, real = [], requests.request

    def recording(*arguments, **options):
        response = real(*arguments, **options)
        made.append(response.request)
        return response

    monkeypatch.setattr(requests, "request", recording)
    return made


def resolved(description, item):
    for key in item["$ref"].split("/")[1:] if "$ref" in item else ():
        description = description[key]
    return description if "$ref" in item else item


def assert_described(description, calls):
    """Gives the operations that were called."""
    operations = set()
    for call in calls:
        address = urlsplit(call.url)
        path = re.sub(
            r"/\d+", "/{number}", re.sub(r".*/repos/[^/]+/[^/]+", "/repos/{owner}/{repo}", address.path)
        )
        path = path.replace("{number}", "{issue_number}" if "/issues/" in path else "{pull_number}")
        operation = description["paths"][path][call.method.lower()]
        operations.add(operation["operationId"])
        parameters = {
            p["name"]: p["schema"] for p in (resolved(description, p) for p in operation["parameters"])
        }
        for name, (value,) in parse_qs(address.query).items():
            jsonschema.validate(int(value) if value.isdecimal() else value, parameters[name])
        if call.body:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            jsonschema.validate(json.loads(call.body), schema | {"additionalProperties": False})
    return operations


@pytest.mark.conda
def test_the_whole_flow_on_a_forge(gitea, description, bump, tool, site, repository, calls, monkeypatch):
    address, token = gitea
    monkeypatch.setenv("GITHUB_SERVER_URL", address)
    monkeypatch.setenv("GITHUB_API_URL", f"{address}/api/v1")
    monkeypatch.setenv("GITHUB_TOKEN", token)

    def ask(method, path, **body):
        with requests.Session() as session:
            response = session.request(
                method, f"{address}/api/v1{path}", json=body or None, auth=("birds", token)
            )
        response.raise_for_status()
        return response.json() if response.content else None

    def pulls():
        return {p["number"]: p for p in ask("GET", "/repos/birds/nest/pulls?state=all")}

    def states():
        return {number: pull["state"] for number, pull in pulls().items()}

    def as_person(*arguments):
        header = base64.b64encode(f"birds:{token}".encode()).decode()
        return git(repository, "-c", f"http.extraheader=Authorization: Basic {header}", *arguments)

    def proposed(version=None):
        for name in ("tern", "wren") if version else ():
            sdists(site, version, name=name)
        outcome = tool("bump", "--pr", "--output-format", "json")
        assert outcome.status == 0, outcome.out
        assert token not in outcome.out + outcome.err, outcome.out
        return outcome.json[0]["remark"]

    ask("POST", "/user/repos", name="nest", private=True)
    git(repository, "remote", "add", "origin", f"{address}/birds/nest.git")
    as_person("push", "-q", "origin", "main")
    wait_until(lambda: not ask("GET", "/repos/birds/nest")["empty"])
    commit(repository, {"notes": "not to be published"})
    before = snapshot()

    assert proposed() == "its pull request is opened"
    assert states() == {1: "open"}
    assert snapshot() == before
    assert as_person("show", "origin/bump/tern/1.5.0:notes") == "a"
    with requests.Session() as session:
        page = session.post(
            f"{address}/api/v1/markdown/raw", data=pulls()[1]["body"], auth=("birds", token)
        ).text
    assert re.search(r"<code[^>]*>upstream needs Python ```` @everyone closes #1 &lt;img", page)
    assert re.search(r'href="[^"]*/project/tern/1.5.0/"', page)

    heads, count = as_person("ls-remote", "origin", "refs/heads/*"), len(calls)
    assert proposed() == "its pull request is unchanged"
    assert as_person("ls-remote", "origin", "refs/heads/*") == heads
    assert {call.method for call in calls[count:]} == {"GET"}

    feedstock("tern", run="scipy")
    commit(repository, {})
    assert bump("--pr", status=1)["tern"]["error"]["message"].endswith("differs from origin/main")
    as_person("push", "-q", "origin", "main")
    assert proposed() == "its pull request is updated"
    assert states() == {1: "open"}

    assert proposed("1.6.0") == "its pull request is opened, and supersedes #1"
    assert states() == {1: "closed", 2: "open"}

    ask("PATCH", "/repos/birds/nest/pulls/2", state="closed")
    ask("DELETE", "/repos/birds/nest/branches/bump/tern/1.6.0")
    assert proposed() == "its pull request was closed"
    assert states() == {1: "closed", 2: "closed"}

    assert proposed("1.7.0") == "its pull request is opened"
    git(repository, "checkout", "-q", "bump/tern/1.7.0")
    commit(repository, {"notes": "a person's"})
    as_person("push", "-q", "origin", "HEAD")
    git(repository, "checkout", "-q", "main")
    heads = as_person("ls-remote", "origin", "refs/heads/*")
    assert proposed() == "a person has pushed to bump/tern/1.7.0"
    assert as_person("ls-remote", "origin", "refs/heads/*") == heads
    assert proposed("1.8.0") == "its pull request is opened; #3 stays open, as a person has pushed to it"

    # The scheduled workflow's own command, in a shallow clone as on a runner.
    as_person("clone", "-q", "--depth=1", f"{address}/birds/nest.git", "runner")
    step = YAML(typ="safe").load(ROOT / ".github/workflows/bump.yml")["jobs"]["bump"]["steps"][-1]
    for name in ("tern", "wren"):
        sdists(site, "1.9.0", name=name)
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", step["run"]], cwd="runner", env=os.environ | path, check=True)
    assert states() == {1: "closed", 2: "closed", 3: "open", 4: "closed", 5: "open"}

    # Another base branch has pull requests of its own.
    git(repository, "checkout", "-qb", "release/1.x")
    commit(repository, {"notes": "not for main"})
    as_person("push", "-q", "origin", "HEAD")
    assert proposed() == "its pull request is opened"
    assert [(pulls()[n]["base"]["ref"], states()[n]) for n in (5, 6)] == [
        ("main", "open"),
        ("release/1.x", "open"),
    ]
    git(repository, "checkout", "-q", "main")

    # A yanked release gives way to the one that it had superseded.
    site.files["/simple/wren/"] = site.files["/simple/wren/"].replace(
        b">wren-1.9.0", b" data-yanked>wren-1.9.0"
    )
    assert proposed().startswith("its pull request is opened")
    assert [states()[n] for n in (4, 5, 6, 7)] == ["closed", "closed", "open", "open"]
    assert pulls()[7]["title"] == "Bump tern and wren to 1.8.0"

    assert token not in git(repository, "log", "--all", "--patch") + Path(
        ".git/config"
    ).read_text() + json.dumps(pulls())
    assert not any(token in call.url for call in calls)
    assert assert_described(description, calls) == {
        "repos/get",
        "pulls/list",
        "pulls/create",
        "pulls/update",
        "issues/create-comment",
    }


@pytest.mark.conda
def test_githubs_own_examples_are_understood(description, bump, site, calls):
    examples = description["components"]["examples"]
    (pull,), (release,) = (examples[name]["value"] for name in ("pull-request-simple-items", "release-items"))
    assert pull_requests._read(pull).branch == pull["head"]["ref"]
    assert all("id" in pull[side]["repo"] for side in ("head", "base"))
    url = f"https://github.com/birds/tern/releases/download/v1.5.0/{release['assets'][0]['name']}"
    feedstock(source=f"url: {url.replace('1.5.0', '{{ version }}')}\n  sha256: {OLD}")
    flagged = [
        release | {"tag_name": f"v1.{n}.0", flag: True} for n, flag in ((6, "draft"), (7, "prerelease"))
    ]
    assert {"draft", "prerelease"} <= release.keys()
    github(site, [[*flagged, release | {"tag_name": "v1.5.0"}]])
    site.files["/" + url.removeprefix("https://")] = wheel({"a": "b"})
    assert bump()["tern"]["new_version"] == "1.5.0"
    assert assert_described(description, calls) == {"repos/list-releases"}
