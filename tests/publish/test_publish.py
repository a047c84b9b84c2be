"""`publish`: what it sends, what it refuses, and what a kill or a second run leaves."""

import json
import random
import signal
from pathlib import Path

import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from feedstock_tool.files import digest_of
from feedstock_tool.runner.context import FAILED_ON_GPU
from feedstock_tool.runner.published.channel import PublishedChannel
from tests.publish.support import (
    PASSWORD,
    USER,
    add_package,
    foreign_package,
    minio,
    store_login,
    whole_packages,
)
from tests.runner.support import started
from tests.site import serving
from tests.support import write


def statuses(outcome):
    return {Path(entry["name"]).name.partition("-")[0]: entry["status"] for entry in outcome.json}


@pytest.fixture
def publish(tool, target):
    return lambda *more: tool("publish", *more, "--to", target, "--output-format", "json")


def test_only_verified_packages_are_sent(publish, target, here):
    sent = add_package("output", "a")
    add_package("output", "b", warnings=[FAILED_ON_GPU])
    add_package("output", "c")
    (here / "output/.state/jobs/c-0.json").unlink()
    assert statuses(publish("--dry-run")) == {"a": "planned", "b": "left out", "c": "left out"}
    assert whole_packages(target) == {}
    assert statuses(publish()) == {"a": "published", "b": "left out", "c": "left out"}
    assert whole_packages(target) == {sent: digest_of(here / "output" / sent)}
    assert statuses(publish())["a"] == "present"


def test_logs_and_records_stay_behind(tool, here):
    add_package("output", "a")
    write(here, {"output/logs/a.log": "log", "feedstock-tool.toml": 'publish-to = "team"'})
    assert tool("publish").status == 0
    files = {path.name for path in (here / "team").rglob("*") if path.is_file()}
    assert files - {".lock"} == {"a-1-0.tar.bz2", "repodata.json", "repodata.json.zst"}


def test_a_published_file_never_changes(publish, target):
    add_package("output", "a", "first")
    publish()
    before = whole_packages(target)
    add_package("output", "a", "mended")
    add_package("output", "b")
    outcome = publish()
    assert outcome.status == 1
    assert statuses(outcome) == {"a": "refused", "b": "not sent"}
    assert "Raise the build number" in outcome.json[0]["reason"]
    assert whole_packages(target) == before


def test_a_package_that_was_changed_after_its_tests_is_not_sent(tool, here):
    name = add_package("output", "a", "tested")
    add_package("other", "a", "tampered")
    (here / "output" / name).write_bytes((here / "other" / name).read_bytes())
    outcome = tool("publish", "--to", "team")
    assert outcome.status == 1
    assert "is not the file that its job made" in outcome.err
    assert not (here / "team").exists()


# Each kills the process at the chosen one of its steps: before and after each file that it writes,
# and in the middle of a copy or an upload.
KILLER = """
import io, os, shutil, signal
from feedstock_tool import files
from feedstock_tool.runner.channel.index import indexer, store
from feedstock_tool.runner.published import buckets
import http.client
steps = iter(range(1, 1000))
def step():
    if next(steps) == {moment}:
        os.kill(os.getpid(), signal.SIGKILL)
def watched(method):
    return lambda *arguments: (step(), method(*arguments), step())
for kind in (store.Folder, buckets.Bucket):
    kind.put, kind.write = watched(kind.put), watched(kind.write)
def copy(source, target):
    target.write(source.read(100)), target.flush(), step(), target.write(source.read())
files.shutil = type("shutil", (), vars(shutil) | dict(copyfileobj=copy))
send = http.client.HTTPConnection.send
def send_in_halves(self, data):
    if isinstance(data, bytes) and data.startswith(b"BZh"):
        send(self, data[:100]), step(), send(self, data[100:])
    else:
        send(self, data)
http.client.HTTPConnection.send = send_in_halves
"""


@pytest.mark.parametrize("moment", range(1, 11))
def test_after_a_kill_the_channel_is_whole_and_the_next_run_finishes(publish, target, moment):
    earlier = add_package("earlier", "a")
    publish("earlier")
    names = [add_package("output", name) for name in "bc"]
    process = started(["publish", "--to", target], KILLER.format(moment=moment))
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert earlier in whole_packages(target)
    assert publish().status == 0
    assert sorted(whole_packages(target)) == [earlier, *names]


def test_a_file_that_a_killed_run_left_unlisted_is_not_replaced(publish, target, here):
    name = add_package("first", "a", "first")
    started(["publish", "first", "--to", target], KILLER.format(moment=3)).communicate()
    assert whole_packages(target) == {}
    add_package("output", "a", "second")
    assert statuses(publish()) == {"a": "refused"}
    publish("first")
    assert whole_packages(target) == {name: digest_of(here / "first" / name)}


# Neither run writes until both have compared their packages with the target.
TOGETHER = """
import pathlib, time, os
from feedstock_tool.publish import run
stock = run.Stock
def when_both_are_ready(*arguments):
    found = stock(*arguments)
    pathlib.Path(f"ready-{os.getpid()}").touch()
    while len(list(pathlib.Path().glob("ready-*"))) < 2:
        time.sleep(0.001)
    return found
run.Stock = when_both_are_ready
"""


def at_once(target, folders):
    processes = [
        started(["publish", f, "--to", target, "--output-format", "json"], TOGETHER) for f in folders
    ]
    return [json.loads(process.communicate()[0]) for process in processes]


@pytest.mark.parametrize("has_index", [False, True])
def test_two_runs_at_once_lose_nothing(publish, target, has_index):
    names = [add_package(folder, f"{folder}{number}") for folder in "xy" for number in range(3)]
    if has_index:
        names.insert(0, add_package("output", "a"))
        publish()
    at_once(target, "xy")
    assert sorted(whole_packages(target)) == names


def test_of_two_runs_that_send_one_name_one_is_refused(target, here):
    (name,) = {add_package(folder, "a", folder) for folder in "xy"}
    found = {outcome["status"]: outcome["sha256"] for (outcome,) in at_once(target, "xy")}
    assert found.keys() == {"published", "refused"}
    assert whole_packages(target) == {name: found["published"]}


@pytest.mark.conda
def test_a_large_file_in_a_bucket_is_not_replaced(bucket, here):
    """Uploads in several parts are not conditional on every server."""
    channel = PublishedChannel(bucket)
    for seed in (1, 2):
        (here / "large").write_bytes(random.Random(seed).randbytes(20_000_000))
        channel.bucket.put(here / "large", "linux-64/large")
    channel.fetch("linux-64/large", here / "stored")
    assert (here / "stored").read_bytes() == random.Random(1).randbytes(20_000_000)


@pytest.mark.conda
def test_wrong_credentials_for_a_bucket_are_named_and_not_shown(tool, bucket, monkeypatch):
    add_package("output", "a")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    outcome = tool("publish", "--to", bucket)
    assert outcome.status == 1
    assert "AWS_SECRET_ACCESS_KEY" in outcome.err
    assert "not-the-secret" not in outcome.err
    assert "X-Amz" not in outcome.err


@pytest.mark.conda
def test_a_bucket_s_credentials_may_be_stored_by_rattler(tool, bucket, here, monkeypatch):
    store_login(
        monkeypatch, here, "s3://team", "--s3-access-key-id", USER, "--s3-secret-access-key", PASSWORD
    )
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    name = add_package("output", "a")
    assert tool("publish", "--to", bucket).status == 0
    assert list(whole_packages(bucket)) == [name]


@pytest.mark.conda
@pytest.mark.parametrize(
    ("channel", "upload"),
    [
        ("/team", "/api/v1/upload/team"),
        ("/get/team", "/api/channels/team/upload/a-1-0.tar.bz2"),
        ("/artifactory/api/conda/team", "/artifactory/team/linux-64/a-1-0.tar.bz2"),
    ],
)
def test_a_server_gets_the_package_through_rattler_build(
    tool, here, monkeypatch, rattler_build, channel, upload
):
    name = add_package("output", "a")
    store_login(
        monkeypatch, here, "127.0.0.1", "--conda-token" if "/get/" in channel else "--token", PASSWORD
    )
    with serving() as site:
        site.uploads = {}
        token = f"/t/{PASSWORD}" if "/get/" in channel else ""
        site.serves = lambda _: {f"{token}{channel}/{name}": (here / "output" / name).read_bytes()}
        outcome = tool("publish", "--to", site.url + channel)
        assert outcome.status == 0, outcome.err
        assert {path.partition("?")[0]: body for path, body in site.uploads.items()}.keys() == {upload}
        assert (here / "output/linux-64/a-1-0.tar.bz2").read_bytes() in next(iter(site.uploads.values()))


@pytest.mark.conda
def test_a_server_s_refusal_is_reported_without_the_key(tool, monkeypatch, rattler_build):
    add_package("output", "a")
    monkeypatch.setenv("PREFIX_API_KEY", PASSWORD)
    with serving() as site:
        site.faults["/api/v1/upload/team"] = [(403, f"{PASSWORD} may not write".encode())]
        outcome = tool("publish", "--to", f"{site.url}/team")
    assert outcome.status == 1
    assert "cannot upload linux-64/a-1-0.tar.bz2" in outcome.err
    assert PASSWORD not in outcome.err


@pytest.mark.conda
def test_a_package_that_a_server_takes_and_does_not_have_is_not_published(tool, monkeypatch, rattler_build):
    add_package("output", "a")
    monkeypatch.setenv("PREFIX_API_KEY", PASSWORD)
    monkeypatch.setattr("feedstock_tool.publish.run._PAUSES", [0])
    with serving() as site:
        site.uploads = {}
        outcome = tool("publish", "--to", f"{site.url}/team", "--output-format", "json")
    assert (outcome.status, statuses(outcome)) == (1, {"a": "missing"})


@pytest.mark.conda
@pytest.mark.parametrize(("conflicts", "status"), [(2, 0), (99, 1)])
def test_a_write_that_meets_another_is_tried_again(tool, bucket, monkeypatch, conflicts, status):
    """MinIO never answers 409, so this gives the answer that S3's manual describes."""
    answers, call = iter(range(conflicts)), BaseClient._make_api_call

    def conflicting(client, operation, arguments):
        if operation == "PutObject" and next(answers, None) is not None:
            answer = {
                "Error": {"Code": "ConditionalRequestConflict"},
                "ResponseMetadata": {"HTTPStatusCode": 409},
            }
            raise ClientError(answer, operation)
        return call(client, operation, arguments)

    monkeypatch.setattr(BaseClient, "_make_api_call", conflicting)
    monkeypatch.setattr("feedstock_tool.runner.published.buckets._PAUSES", [0, 0, 0])
    name = add_package("output", "a")
    assert tool("publish", "--to", bucket).status == status
    assert list(whole_packages(bucket)) == ([] if status else [name])


@pytest.mark.conda
def test_a_bucket_in_another_region_is_found(tool, tmp_path_factory, monkeypatch):
    with minio(tmp_path_factory.mktemp("minio"), MINIO_SITE_REGION="eu-west-1") as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        name = add_package("output", "a")
        assert tool("publish", "--to", "s3://team/far").status == 0
        assert list(whole_packages("s3://team/far")) == [name]


def test_a_package_does_not_hide_its_twin_in_the_other_format(tool, here):
    name = add_package("output", "a")
    foreign_package(here / "team", "a", "1", ending=".conda")
    outcome = tool("publish", "--to", "team", "--output-format", "json")
    assert statuses(outcome) == {"a": "refused"}
    assert not (here / "team" / name).exists()


@pytest.mark.parametrize(
    "target",
    [
        "ftp://example.org/team",
        "s3:/team",
        "me:word@example.org/team",
        "example.org:8080/team",
        "https://example.org",
        "",
        "output",
    ],
)
def test_a_target_that_is_refused(tool, target):
    add_package("output", "a")
    assert tool("publish", "--to", target).status == 2


def test_a_listed_file_that_is_gone_is_sent_again(tool, here):
    name = add_package("output", "a")
    tool("publish", "--to", "team")
    (here / "team" / name).unlink()
    assert tool("publish", "--to", "team").status == 0
    assert list(whole_packages(here / "team")) == [name]


def test_a_password_with_a_slash_is_not_shown(tool):
    add_package("output", "tern")
    result = tool("publish", "--to", "http://me:bad/pw9@127.0.0.1:9/team")
    assert result.status == 2
    assert "pw9" not in result.out + result.err


@pytest.mark.conda
def test_a_bucket_that_does_not_exist_is_no_empty_channel(tool, bucket):
    add_package("output", "tern")
    assert "NoSuchBucket" in tool("publish", "--to", "s3://mistyped/team", "--dry-run").err
