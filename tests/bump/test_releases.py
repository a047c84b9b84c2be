"""Finding releases, and choosing among them."""

import hashlib
import subprocess
import threading

import pytest

from feedstock_tool.runner.sources import prefetch, source_cache
from tests.bump.upstreams import OLD, feedstock, github, reasons, sdists, serve, snapshot
from tests.site import tarball
from tests.support import commit, jobs_of, write

ARCHIVE = f"url: https://github.com/birds/tern/archive/refs/tags/v{{{{ version }}}}.tar.gz\n  sha256: {OLD}"


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()


def test_the_index_and_what_is_passed_over(bump, site):
    recipe = feedstock()
    before = recipe.read_text()
    sdists(site, "1.4.0", "1.10.1", yanked=True)
    sha256 = sdists(site, "1.3.0", "1.9.1", "2.0.0b1", "2.0.0.dev1", "2.0-pc", "1.10.0")
    site.release("tern", "tern-1.12.0-py3-none-any.whl", b"")
    entry = bump()["tern"]
    assert reasons(entry) == {
        "2.0-pc": "it is not a version",
        "2.0.0b1": "it is a pre-release",
        "2.0.0.dev1": "it is a pre-release",
        "1.12.0": "it has no sdist",
        "1.10.1": "it is yanked",
    }
    assert "the current version, 1.4.0, is yanked" in entry["notes"]
    assert recipe.read_text() == before.replace('"1.4.0"', '"1.10.0"').replace(OLD, sha256).replace(
        "number: 2", "number: 0"
    )
    assert bump()["tern"]["status"] == "current"


def test_a_download_must_agree_with_whichever_hash_the_index_gives(bump, site):
    feedstock()
    sha256 = sdists(site, "1.4.0", "1.5.0")
    page = site.files["/simple/tern/"]
    site.files["/simple/tern/"] = page.replace(f"sha256={sha256}".encode(), b"md5=" + b"0" * 32)
    assert bump(status=1)["tern"]["error"]["message"].endswith(f"the index says {'0' * 32}")


def test_a_dry_run_shows_the_table_and_the_diff(bump, tool, site):
    feedstock()
    sdists(site, "1.4.0", "1.5.0")
    before = snapshot()
    shown = tool("bump", "--dry-run").out
    assert shown.startswith("feedstock  version  new    status\ntern       1.4.0    1.5.0  outdated\n")
    assert '\n+{% set version = "1.5.0" %}\n' in shown
    assert snapshot() == before


@pytest.mark.parametrize(
    ("setting", "chosen", "reason"),
    [
        ('bump-step = "minor"', "1.5.1", "it is a major step, and bump-step is minor"),
        (
            'bump-step = { "*" = "major", "t*" = "patch" }',
            "1.4.1",
            "it is a major step, and bump-step is patch",
        ),
        ('bump-ignore = { tern = [">=2, <3", "1.5.1"], other = ["*"] }', "1.5.0", "bump-ignore lists it"),
    ],
)
def test_settings_hold_a_feedstock_back(bump, site, here, setting, chosen, reason):
    feedstock()
    sdists(site, "1.4.0", "1.4.1", "1.5.0", "1.5.1", "2.0.0")
    write(here, {"feedstock-tool.toml": f"{(here / 'feedstock-tool.toml').read_text()}{setting}"})
    entry = bump()["tern"]
    assert entry["new_version"] == chosen
    assert reasons(entry)["2.0.0"] == reason
    assert bump("--to", "2.0.0")["tern"]["new_version"] == "2.0.0"


@pytest.mark.parametrize(
    ("version", "message"),
    [
        ("1.3.0", "it is older than 1.4.0"),
        ("1.6.0", "it is yanked"),
        ("1.7.0", "upstream has no such release"),
    ],
)
def test_a_named_version_that_cannot_be_taken(bump, site, version, message):
    feedstock()
    sdists(site, "1.3.0", "1.4.0", "2.0rc1")
    sdists(site, "1.6.0", yanked=True)
    assert (
        bump("--to", version, status=1)["tern"]["error"]["message"]
        == f"tern cannot go to {version}: {message}"
    )
    assert bump("--to", "v2.0rc1")["tern"]["new_version"] == "2.0rc1"


@pytest.mark.parametrize("named", ['1.5" %}', "", "../1", "1.5.0\nx"])
def test_a_name_that_is_no_version(bump, tool, named):
    feedstock()
    assert tool("bump", "--to", named).status == 2


def test_github_releases_in_pages_with_a_token(bump, site, monkeypatch):
    recipe = feedstock(source=ARCHIVE)
    monkeypatch.setenv("GITHUB_TOKEN", "hush")
    flagged = [{"tag_name": "v1.8.0", "prerelease": True}, {"tag_name": "v1.7.0", "draft": True}]
    first = github(site, [[*flagged, "1.6.0", "nightly", "docs-9.0"], ["v1.5.0", "v1.4.0"]], ["v1.9.0"])
    sha256 = serve(site, "https://github.com/birds/tern/archive/refs/tags/v1.5.0.tar.gz")
    entry = bump()["tern"]
    assert reasons(entry) == {
        "nightly": "it is not a version",
        "1.9.0": "it is tagged, but not released on GitHub",
        "1.8.0": "it is marked as a pre-release",
        "1.7.0": "it is a draft",
        "1.6.0": "its tag is 1.6.0, and the recipe asks for tags like v1.4.0",
    }
    assert sha256 in recipe.read_text()
    assert entry["link"] == "https://github.com/birds/tern/releases/tag/v1.5.0"
    assert {path for path, header in site.signed.items() if header} == {
        first,
        first.replace("&page=1", "&page=2"),
    }


def test_a_release_needs_its_asset(bump, site):
    feedstock(
        source=f"url: https://github.com/birds/tern/releases/download/v{{{{ version }}}}/t-{{{{ version }}}}.tgz\n  sha256: {OLD}"
    )
    github(site, [["v1.6.0", {"tag_name": "v1.5.0", "assets": [{"name": "t-1.5.0.tgz"}]}, "v1.4.0"]])
    serve(site, "https://github.com/birds/tern/releases/download/v1.5.0/t-1.5.0.tgz")
    entry = bump()["tern"]
    assert entry["new_version"] == "1.5.0"
    assert reasons(entry) == {"1.6.0": "it has no file t-1.6.0.tgz"}


def test_a_draft_does_not_hide_the_release_of_its_tag(bump, site):
    feedstock(source=ARCHIVE)
    github(site, [["v1.5.0", {"tag_name": "v1.5.0", "draft": True}, "v1.4.0"]])
    serve(site, "https://github.com/birds/tern/archive/refs/tags/v1.5.0.tar.gz")
    assert bump()["tern"]["new_version"] == "1.5.0"


def test_no_page_is_asked_for_after_a_thousand_releases(bump, site):
    feedstock(source=ARCHIVE)
    first = github(site, [["v1.4.0"] * 100] * 11)
    site.faults[first.replace("&page=1", "&page=11")] = [422]
    assert bump()["tern"]["status"] == "current"


def test_rate_limits(bump, site):
    feedstock(source=ARCHIVE)
    path = github(site, [[]], ["v1.4.0", "v20120101"])
    site.faults[path], site.headers[path] = [403], {"Retry-After": "0"}
    assert reasons(bump()["tern"]) == {"20120101": "its tag looks like a date, and the current one does not"}
    site.faults[path], site.headers[path] = [403], {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "3600"}
    assert bump(status=1)["tern"]["error"]["message"] == "GitHub's rate limit is used up until 01:00 UTC"


@pytest.mark.parametrize("revision", ["R_{{ version | replace('.', '_') }}", "R_1_4_0", "COMMIT"])
def test_git_tags(bump, here, revision):
    upstream = here / "upstream"
    for version in ("1_4_0", "1_10_0", "1_9_0"):
        commit(upstream, {"version": version})
        git(upstream, "tag", "-am", "A release", f"R_{version}")
    old, new = (git(upstream, "rev-parse", f"R_{version}^{{}}") for version in ("1_4_0", "1_10_0"))
    recipe = feedstock(source=f"git_url: {upstream}\n  git_rev: {revision.replace('COMMIT', old)}")
    assert bump()["tern"]["new_version"] == "1.10.0"
    assert f"git_rev: {revision.replace('COMMIT', new).replace('1_4_0', '1_10_0')}\n" in recipe.read_text()


def test_a_version_without_a_tag_is_refused(bump, here):
    commit(upstream := here / "upstream", {"version": "1.4.0"})
    git(upstream, "tag", "v1.4.0")
    recipe = feedstock(source=f"git_url: {upstream}\n  git_rev: v{{{{ version }}}}")
    before = recipe.read_text()
    assert "1.5.0" in str(bump("--to", "1.5.0", status=1)["tern"]["error"])
    assert recipe.read_text() == before


def test_a_scheme_of_versions_that_python_lacks(bump, site):
    recipe = feedstock(source=ARCHIVE)
    recipe.write_text(recipe.read_text().replace('"1.4.0"', '"1.1.1v"'))
    github(site, [["nightly", "v1.1.1w", "v1.1.1v", "v1.1.1u"]])
    serve(site, "https://github.com/birds/tern/archive/refs/tags/v1.1.1w.tar.gz")
    assert bump()["tern"]["new_version"] == "1.1.1w"


@pytest.mark.parametrize("prefix", ["v.", "release-", "tern2-"])
def test_a_tag_keeps_its_prefix(bump, site, prefix):
    recipe = feedstock(source=ARCHIVE.replace("v{{", prefix + "{{"))
    github(site, [[f"{prefix}1.5.0", f"{prefix}1.4.0"]])
    sha256 = serve(site, f"https://github.com/birds/tern/archive/refs/tags/{prefix}1.5.0.tar.gz")
    assert bump()["tern"]["new_version"] == "1.5.0"
    assert sha256 in recipe.read_text()


@pytest.mark.parametrize(
    ("source", "remark"),
    [
        ("path: ..", "no source"),
        (f"url: https://example.org/t-{{{{ version }}}}.tgz\n  sha256: {OLD}", "--to"),
        (ARCHIVE.replace("v{{ version }}", "main"), "no tag of 1.4.0"),
    ],
)
def test_a_source_without_releases_is_skipped(bump, source, remark):
    feedstock(source=source)
    entry = bump()["tern"]
    assert entry["status"] == "skipped"
    assert remark in entry["remark"]


@pytest.mark.parametrize("version", ["GIT_DESCRIBE_TAG", '"latest"'])
def test_a_version_that_has_no_order_is_not_called_current(bump, site, version):
    recipe = feedstock()
    recipe.write_text(recipe.read_text().replace('"1.4.0"', version))
    sdists(site, "1.5.0")
    entry = bump()["tern"]
    assert entry["status"] == "skipped"
    assert "cannot be compared" in entry["remark"]


def test_lookups_run_side_by_side(bump, site):
    names = [f"tern{number}" for number in range(40)]
    for name in names:
        feedstock(name)
        sdists(site, "1.4.0", name=name)
    together = threading.Barrier(len(names), timeout=60)
    site.gate = lambda path: together.wait()
    assert {entry["status"] for entry in bump().values()} == {"current"}


def test_a_mistyped_tag_is_passed_over(bump, site):
    feedstock(source=f"url: https://github.com/birds/tern/archive/v{{{{ version }}}}.tar.gz\n  sha256: {OLD}")
    versions = {"1.4.0": "1.4.0", "1.14.1": "1.4.1", "1.4.2": "1.4.2"}
    github(site, [[f"v{tag}" for tag in versions]])
    for tag, version in versions.items():
        content = tarball({"pyproject.toml": f'[project]\nversion = "{version}"'})
        site.files[f"/github.com/birds/tern/archive/v{tag}.tar.gz"] = content
    entry = bump()["tern"]
    assert entry["new_version"] == "1.4.2"
    assert reasons(entry) == {"1.14.1": "the source of v1.14.1 calls itself 1.4.1"}


def test_a_public_upstream_that_refuses_the_token_is_read_without_it(bump, site, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    feedstock(source=f"url: https://github.com/birds/tern/archive/v{{{{ version }}}}.tar.gz\n  sha256: {OLD}")
    path = github(site, [["v1.4.0", "v1.5.0"]])
    site.faults[path] = [403]
    serve(site, "https://github.com/birds/tern/archive/v1.5.0.tar.gz")
    assert bump()["tern"]["new_version"] == "1.5.0"
    assert site.signed[path] is None


def test_a_file_is_downloaded_once_across_runs(bump, site):
    feedstock()
    sdists(site, "1.4.0", "1.5.0")
    bump("--dry-run")
    bump()
    prefetch(jobs_of("feedstocks/tern")[0], source_cache())
    assert [path for path in site.requests if "/files/" in path] == [
        "/files/tern-1.5.0.tar.gz",
        "/files/tern-1.4.0.tar.gz",
    ]


def test_a_file_without_a_known_hash_is_kept_while_its_server_calls_it_unchanged(bump, site):
    recipe = feedstock(source=f"url: https://example.org/{{{{ version }}}}.tar.gz\n  sha256: {OLD}")
    path = "/example.org/1.5.tar.gz"
    site.headers[path] = {"ETag": '"1"'}
    serve(site, f"https:/{path}")
    bump("--to", "1.5", "--dry-run")
    site.files[path] = tarball({"replaced": ""})
    sha256 = hashlib.sha256(site.files[path]).hexdigest()
    assert sha256 in bump("--to", "1.5", "--dry-run")["tern"]["diff"]
    site.faults[path] = [(304, b"")]
    bump("--to", "1.5")
    assert sha256 in recipe.read_text()


def test_a_feedstock_that_is_held_back_says_by_what(bump, site, tool):
    feedstock("tern")
    feedstock("wren", run="tern =={{ version }}")
    sdists(site, "1.4.0", "1.5.0", "2.0.0rc1", name="tern")
    sdists(site, "1.4.0", name="wren")
    reason = "wren cannot follow: upstream has no such release"
    assert [entry["held_back"] for entry in bump().values()] == [{"version": "1.5.0", "reason": reason}, None]
    assert f"held back:\n  tern from 1.5.0: {reason}" in tool("bump").out


def test_an_archive_that_the_forge_packed_anew_gets_its_new_hash(bump, site):
    recipe = feedstock(source=ARCHIVE)
    github(site, [["v1.5.0", "v1.4.0"]], tags=["v1.5.0", "v1.4.0"])
    path = "/github.com/birds/tern/archive/refs/tags/v1.5.0.tar.gz"
    serve(site, f"https:/{path}")
    bump("--dry-run")
    site.files[path] = tarball({"README": "packed anew"})
    bump()
    assert hashlib.sha256(site.files[path]).hexdigest() in recipe.read_text()


def test_a_hash_at_the_end_of_an_address_moves_too(bump, site):
    address = f"https://index.example/packages/source/t/tern/tern-{{{{ version }}}}.tar.gz#md5={'c' * 32}"
    recipe = feedstock(source=f"url: {address}\n  sha256: {OLD}")
    sdists(site, "1.4.0", "1.5.0")
    bump()
    assert f"#md5={hashlib.md5(site.files['/files/tern-1.5.0.tar.gz']).hexdigest()}\n" in recipe.read_text()


def test_one_variable_may_give_the_hash_to_the_address_too(bump, site):
    address = "https://index.example/packages/source/t/tern/tern-{{ version }}.tar.gz#sha256={{ hash }}"
    recipe = feedstock(source=f'{{% set hash = "{OLD}" %}}\n  url: {address}\n  sha256: {{{{ hash }}}}')
    sdists(site, "1.4.0", "1.5.0")
    bump()
    assert hashlib.sha256(site.files["/files/tern-1.5.0.tar.gz"]).hexdigest() in recipe.read_text()
