import io
import subprocess
import tarfile

import pytest

from feedstock_tool import archives
from feedstock_tool.archives import BadArchive, archive_tree, nar_digest, without_root
from tests.site import tarball, wheel

FILES = {
    "a.b": "1",
    "a/z": "",
    "a/run*": "#!/bin/sh\n",
    "B": b"\0" * 3_000_001,
    "link@": "/etc/../a",
    "é/a-b": "x" * 8,
}


@pytest.mark.conda
def test_the_tree_hash_is_the_one_that_nix_gives(programs, tmp_path):
    (tmp_path / "t.tgz").write_bytes(tarball(FILES))
    subprocess.run(["tar", "xf", "t.tgz"], cwd=tmp_path, check=True)
    (tmp_path / "tern-1.4.0/empty").mkdir()
    (tmp_path / "tern-1.4.0/same").hardlink_to(tmp_path / "tern-1.4.0/a/run")
    subprocess.run(["tar", "cJf", "t.txz", "./tern-1.4.0"], cwd=tmp_path, check=True)
    expected = subprocess.check_output(
        [programs / "nix-hash", "--type", "sha256", tmp_path / "tern-1.4.0"], text=True
    )
    with archive_tree(tmp_path / "t.txz") as tree:
        assert nar_digest(without_root(tree)) == expected.strip()


def device():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        member = tarfile.TarInfo("t/null")
        member.type = tarfile.CHRTYPE
        archive.addfile(member)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tarball({"../../up": "x"}), "outside its folder"),
        (tarball({"/up": "x"}, root=""), "outside its folder"),
        (wheel({"a/../../up": "x"}), "outside its folder"),
        (tarball({"link@": "..", "link/up": "x"}), "below a file or a link"),
        (tarball({"big": b"\0" * 2000}), "limit"),
        (tarball(dict.fromkeys("abcdef", "")), "limit"),
        (tarball({"a": "some text"})[:60], "no whole"),
        (b"<html>Sign in</html>", "no whole"),
        (device(), "no file, folder or link"),
    ],
    ids=range(9),
)
def test_what_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    monkeypatch.setattr(archives, "MAX_MEMBERS", 5)
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(BadArchive, match=message), archive_tree(tmp_path / "t") as tree:
        nar_digest(tree)


def test_a_folder_with_too_many_files_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_MEMBERS", 1)
    for name in "ab":
        (tmp_path / name).touch()
    with pytest.raises(BadArchive, match="limit of 1 files"):
        archives.folder_tree(tmp_path)
