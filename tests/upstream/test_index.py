import pytest

from feedstock_tool.upstream.downloads import Downloader
from feedstock_tool.upstream.index import current_files, pypi_file

STORED = f"https://files.example/packages/ab/cd/{'e' * 60}/"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (f"{STORED}plot-3d-1.0.tar.gz", ("plot-3d", "plot-3d-1.0.tar.gz")),
        (f"{STORED}tern-2024.tar.gz#sha256=0", ("tern", "tern-2024.tar.gz")),
        (f"{STORED}tern-1rc1-2.3-py3-none-any.whl", ("tern", "tern-1rc1-2.3-py3-none-any.whl")),
        ("/packages/source/t/tern/tern-1%212.0.tar.gz?a=b/c", ("tern", "tern-1!2.0.tar.gz")),
        ("https://example.org/get?path=/packages/source/t/tern/tern-1.tar.gz", None),
    ],
)
def test_a_file_is_known_by_its_path(url, expected):
    assert pypi_file(url) == expected


def test_the_credentials_of_the_index_go_to_its_own_files_only(site, monkeypatch, tmp_path):
    monkeypatch.setenv("PIP_INDEX_URL", site.url.replace("://", "://me:hush@") + "/simple")
    elsewhere = f"{site.url}0/c/tern-3.tar.gz"
    links = ["../../a/tern-1.tar.gz", f"{site.url}/b/tern-2.tar.gz", elsewhere]
    site.files["/simple/tern/"] = "".join(f'<a href="{link}">{link[-13:]}</a>' for link in links).encode()
    site.files |= {"/a/tern-1.tar.gz": b"1", "/b/tern-2.tar.gz": b"2"}
    *own, other = current_files("Tern")
    for file in own:
        Downloader().save(file.url, tmp_path / file.name, {})
    assert list(site.signed.values()) == ["Basic bWU6aHVzaA=="] * 3
    assert other.url == elsewhere


def test_a_page_in_json(site):
    site.headers["/simple/tern/"] = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
    site.files["/simple/tern/"] = b"""{"meta": {"api-version": "1.1"}, "name": "tern", "files": [
        {"filename": "tern-1.tar.gz", "url": "1", "hashes": {"sha256": "AB"}, "yanked": "broken"},
        {"filename": "tern-2.tar.gz", "url": "/2", "hashes": {}, "yanked": false}]}"""
    assert [
        (f.version, f.url.removeprefix(site.url), f.sha256, f.is_yanked) for f in current_files("tern")
    ] == [
        ("1", "/simple/tern/1", "ab", True),
        ("2", "/2", "", False),
    ]
