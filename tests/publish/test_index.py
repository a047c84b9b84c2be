"""A channel's index, beside conda-index and rattler's indexer, and `withdraw`."""

import bz2
import json
import shutil
import subprocess
from pathlib import Path

import msgspec
import pytest
import zstandard
from rattler.index import index_fs

from feedstock_tool.runner.channel.listing import records_in
from feedstock_tool.runner.published.channel import PublishedChannel
from feedstock_tool.upstream.channels import builds_of, complete, gateway
from tests.publish.support import add_package, foreign_package, whole_packages
from tests.runner.support import started
from tests.site import serving
from tests.support import write

PATCHES = {
    "patch_instructions_version": 1,
    "packages": {"gull-1.0-0.tar.bz2": {"depends": ["zlib <2"], "license": None}},
    "packages.conda": {"auk-1-0.conda": {"constrains": ["gull <2"]}},
    "revoke": ["skua-1-0.tar.bz2"],
    "remove": ["gull-1.1-0.tar.bz2"],
}


def index(folder="team", name="repodata.json"):
    return json.loads(Path(folder, "linux-64", name).read_text())


def without_nulls(listing):
    """For a .conda, conda-index writes null where the patch of its .tar.bz2 removes a field."""
    for record in records_in(listing).values():
        for key in [key for key, value in record.items() if value is None]:
            del record[key]
    return listing


def others_packages():
    foreign_package("team", "gull", "1.0", depends=["zlib"], license="MIT", arch="x86_64")
    foreign_package("team", "gull", "1.0", ending=".conda", depends=["zlib"], exports={"weak": ["gull"]})
    foreign_package("team", "gull", "1.1")
    foreign_package("team", "auk", "1", ending=".conda", timestamp=1_700_000_000_000)
    foreign_package("team", "skua", "1")


@pytest.mark.conda
def test_conda_index_derives_the_same_index(tool, conda_build):
    def conda_index(folder):
        options = ["--bz2", "--zst", "--run-exports", "--channeldata", "--current-repodata"]
        subprocess.run([conda_build / "python", "-m", "conda_index", *options, folder], check=True)

    others_packages()
    write("team", {"linux-64/patch_instructions.json": json.dumps(PATCHES)})
    conda_index("team")
    add_package("output", "tern", depends=["cuda-arch >=7.5,<8", "cuda-version 13.*"])
    add_package("output", "wren")
    foreign_package("team", "gull", "2", exports={"strong": ["gull >=2"]})
    assert tool("publish", "--to", "team").status == 0
    assert tool("withdraw", "wren", "--from", "team", "--reason", "It is wrong").status == 0
    shutil.copytree("team", "theirs", ignore=shutil.ignore_patterns(".cache", "*repodata*", "channeldata*"))
    conda_index("theirs")
    for name in ("repodata.json", "repodata_from_packages.json", "run_exports.json"):
        assert index("team", name) == without_nulls(index("theirs", name)), name
        for ending, decompress in ((".bz2", bz2.decompress), (".zst", zstandard.decompress)):
            assert json.loads(decompress(Path(f"team/linux-64/{name}{ending}").read_bytes())) == index(
                "team", name
            )
    assert index()["removed"] == ["gull-1.1-0.tar.bz2", "wren-1-0.tar.bz2"]
    assert "tern-1-0.tar.bz2" in index(name="current_repodata.json")["packages"]
    ours, theirs = (
        json.loads(Path(f, "channeldata.json").read_text())["packages"] for f in ("team", "theirs")
    )
    assert {n: (p["version"], p["subdirs"]) for n, p in ours.items()} == {
        n: (p["version"], p["subdirs"]) for n, p in theirs.items()
    }
    assert ours["gull"]["run_exports"]["2"] == {"strong": ["gull >=2"]}


@pytest.mark.parametrize("command", [["publish", "--to", "team"], ["index", "team"]])
def test_what_was_changed_in_the_index_alone_stays(tool, command):
    others_packages()
    tool("index", "team")
    edited = index() | {"signatures": {"a": "b"}, "removed": ["gull-1.1-0.tar.bz2"]}
    del edited["packages"]["gull-1.1-0.tar.bz2"]
    edited["packages"]["skua-1-0.tar.bz2"] |= {"depends": ["zlib"], "purls": ["pkg:pypi/skua"]}
    write("team", {"linux-64/repodata.json": json.dumps(edited)})
    add_package("output", "tern")
    for _ in range(2):
        assert tool(*command).status == 0
    after = index()
    after["packages"].pop("tern-1-0.tar.bz2", None)
    assert after == edited


def test_a_patch_that_is_deleted_no_longer_applies(tool):
    others_packages()
    tool("index", "team")
    plain = index()
    write("team", {"linux-64/patch_instructions.json": json.dumps(PATCHES)})
    tool("index", "team")
    assert index() != plain
    write("team", {"linux-64/patch_instructions.json": "{}"})
    tool("index", "team")
    assert index() == plain


def test_our_patch_does_not_outlive_the_file_that_it_was_made_for(here):
    add_package("output", "a", depends=["cuda-arch >=8.0,<9", "cuda-version 12.*"])
    assert index("output")["packages"]["a-1-0.tar.bz2"]["constrains"] == ["__cuda_arch >=8.0,<9"]
    add_package("output", "a", depends=["zlib"])
    record = index("output")["packages"]["a-1-0.tar.bz2"]
    assert (record["depends"], record.get("constrains")) == (["zlib"], None)


def test_a_package_that_gives_only_a_lower_bound_is_left_as_it_is(tool):
    foreign_package("team", "gull", "1", depends=["cuda-arch >=7.5", "cuda-version 13.*"])
    tool("index", "team")
    assert not Path("team/linux-64/patch_instructions.json").exists()


def test_a_replaced_file_gets_its_hash_and_is_named(tool, target, here):
    name = add_package("output", "gull", "one")
    tool("publish", "--to", target)
    store = PublishedChannel(target).store
    other = foreign_package("elsewhere", "gull", "1", "two")
    store.write(name, other.read_bytes(), store.entries("linux-64")[other.name])
    add_package("second", "tern")
    assert name in tool("publish", "second", "--to", target).err
    assert len(whole_packages(target)) == 2


def test_shards_are_kept_current(tool, here):
    others_packages()
    complete(index_fs(here / "team", write_shards=True))
    add_package("output", "tern")
    tool("publish", "--to", "team")
    tool("withdraw", "gull=1.1", "--from", "team", "--reason", "It is wrong")
    shards = zstandard.decompress((here / "team/linux-64/repodata_shards.msgpack.zst").read_bytes())
    assert set(msgspec.msgpack.decode(shards)["shards"]) == {"auk", "gull", "skua", "tern"}
    with serving() as site:
        files = (path for path in (here / "team").rglob("*.msgpack.zst"))
        site.files = {f"/{path.relative_to(here)}": path.read_bytes() for path in files}
        found = (
            r for n in ("gull", "tern") for r in builds_of([f"{site.url}/team"], n, "linux-64", gateway())
        )
        assert {str(record.version) for record in found} == {"1.0", "1"}


def test_the_channels_that_name_a_card(tool, target):
    add_package("output", "a", depends=["cuda-arch >=8.0,<9"])
    tool("publish", "--to", target)
    assert tool("index", "local", "--cards").status == 0
    for channel in (target, "local"):
        (record,) = PublishedChannel(f"{channel}/cards/8.6").listing("noarch").values()
        assert (record["name"], record["version"], record["depends"]) == ("cuda-arch", "8.6", [])


def test_a_withdrawn_package_leaves_the_index_until_that_is_undone(tool, target):
    bad, good = (add_package("output", "tern", build=build) for build in ("sm80", "sm90"))
    user = add_package("output", "auk", depends=["tern 1 sm80"])
    tool("publish", "--to", target)
    before = whole_packages(target)
    withdraw = ["withdraw", "tern * *80", "--from", target, "--output-format", "json"]
    assert tool(*withdraw, "--reason", "Zeros", "--dry-run").json[0]["status"] == "planned"
    assert whole_packages(target) == before
    outcome = tool(*withdraw, "--reason", "Zeros")
    assert outcome.json == [{"name": bad, "status": "withdrawn", "reason": "Zeros"}]
    assert f"{user} requires tern 1 sm80" in outcome.err
    assert "Zeros" in tool("publish", "--to", target).out
    assert sorted(whole_packages(target)) == [user, good]
    assert tool("withdraw", bad, "--from", target, "--undo").out == f"restored  {bad}\n"
    assert whole_packages(target) == before


def test_two_withdrawals_at_once_both_hold(tool, target):
    names = [add_package("output", name) for name in "abc"]
    tool("publish", "--to", target)
    for process in [started(["withdraw", name, "--from", target, "--reason", name]) for name in "ab"]:
        process.communicate()
        assert process.returncode == 0
    assert list(whole_packages(target)) == names[2:]


def test_what_is_withdrawn_from_the_local_channel_is_not_published_until_it_is_rebuilt(tool):
    add_package("output", "a", "wrong")
    tool("withdraw", "a", "--from", "output", "--reason", "Zeros")
    tool("index", "gathered", "output")
    assert all("Zeros" in tool("publish", folder, "--to", "team").out for folder in ("output", "gathered"))
    name = add_package("output", "a", "mended")
    tool("publish", "--to", "team")
    assert list(whole_packages("team")) == [name]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["a"], 2),
        (["a", "--reason", " "], 2),
        (["a", "absent", "--reason", "x"], 1),
        (["a[build_number=7]", "--reason", "x"], 2),
        (["other::a", "--reason", "x"], 2),
        (["a", "--reason", "x", "--from", "http://127.0.0.1:9/team"], 2),
        (["a", "--reason", "x", "--from", "absent"], 2),
    ],
)
def test_a_withdrawal_that_is_refused_changes_nothing(tool, arguments, status):
    name = add_package("team", "a")
    assert tool("withdraw", "--from", "team", *arguments).status == status
    assert list(whole_packages("team")) == [name]


def test_a_package_of_the_newer_layout_is_withdrawn_and_restored(tool):
    foreign_package("team", "tern", "1", flags=["cuda"])
    foreign_package("team", "tern", "2")
    tool("index", "team")
    assert list(index()["v3"]["tar.bz2"]) == ["tern-1-0"]
    assert len(builds_of(["./team"], "tern", "linux-64", gateway())) == 2
    tool("withdraw", "tern", "--from", "team", "--reason", "It is wrong")
    assert not builds_of(["./team"], "tern", "linux-64", gateway())
    tool("withdraw", "tern", "--from", "team", "--undo")
    assert list(index()["v3"]["tar.bz2"]) == ["tern-1-0"]


def test_a_damaged_file_does_not_hold_up_a_withdrawal(tool):
    foreign_package("team", "tern", "1")
    write("team", {"linux-64/z-1-0.conda": "PK"})
    outcome = tool("withdraw", "tern", "--from", "team", "--reason", "It is wrong")
    assert (outcome.status, index()["removed"]) == (0, ["tern-1-0.tar.bz2"])
    assert "z-1-0.conda is no whole package" in outcome.err


def test_a_channel_whose_files_lie_elsewhere_takes_no_package(tool):
    write("team", {"linux-64/repodata.json": json.dumps({"info": {"base_url": "../pool/"}})})
    add_package("output", "tern")
    outcome = tool("publish", "--to", "team")
    assert outcome.status == 1
    assert "base_url" in outcome.out


def test_the_command_names_a_card_where_a_published_dependency_needs_one(tool):
    foreign_package("team", "lib", "1", depends=["cuda-arch >=9.0,<10"])
    foreign_package("team", "lib", "1", build="cpu")
    add_package("output", "app", depends=["lib"])
    assert "-c ./team/cards/9.0 -c ./team" in tool("publish", "--to", "team").out
    assert "is for no card" in tool("withdraw", "lib 1 0", "--from", "team", "--reason", "Wrong").err


def test_a_field_that_a_deleted_patch_had_added_goes_with_it(tool):
    foreign_package("team", "tern", "1")
    for fields in ({"noarch": "python"}, {}):
        write(
            "team",
            {"linux-64/patch_instructions.json": json.dumps({"packages": {"tern-1-0.tar.bz2": fields}})},
        )
        tool("index", "team")
        assert index()["packages"]["tern-1-0.tar.bz2"].get("noarch") == fields.get("noarch")


def test_what_was_built_against_a_withdrawn_package_is_not_published(tool):
    add_package("output", "b", built_with_copies=[add_package("output", "a")])
    tool("withdraw", "a", "--from", "output", "--reason", "Zeros")
    statuses = [entry["status"] for entry in tool("publish", "--to", "team", "--output-format", "json").json]
    assert statuses == ["left out"] * 2


def test_a_path_withdraws_the_file_of_that_platform_alone(tool):
    for subdir in ("linux-64", "noarch"):
        foreign_package("team", "a", "1", subdir=subdir)
    tool("index", "team")
    assert tool("withdraw", "noarch/a-1-0.tar.bz2", "--from", "team", "--reason", "Zeros").status == 0
    assert list(whole_packages("team")) == ["linux-64/a-1-0.tar.bz2"]


@pytest.mark.parametrize("command", [["index", "output"], ["publish", "--to", "team"]])
def test_a_card_that_only_the_settings_know_gets_its_channel(tool, here, command):
    add_package("output", "a", depends=["cuda-arch >=8.0"])
    (here / "feedstock-tool.toml").write_text('toolkits = { "13.5" = { adds = ["13.0"] } }')
    assert tool(*command).status == 0
    assert (here / command[-1] / "cards/13.0/noarch/repodata.json").exists()
