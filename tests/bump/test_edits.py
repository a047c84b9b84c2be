"""What a bump writes, to the byte, and that a failure writes nothing."""

import hashlib
import re
import shutil
from pathlib import Path

import pytest

from feedstock_tool.bump import rewrite
from tests.bump.upstreams import OLD, feedstock, reasons, sdists, serve, snapshot
from tests.site import CUT_OFF, SILENCE, tarball, wheel
from tests.support import ROOT, jobs_of, write

CASES = ROOT / "tests/lint/cases"
URL = "https://example.org/tern-{}.tar.gz"
V0 = "package:\n  name: tern\n  version: {{ version }}\nsource:\n  url: " + URL.format("{{ version }}") + "\n"
V1 = (
    "package:\n  name: tern\n  version: ${{ version }}\nsource:\n  url: "
    + URL.format("${{ version }}")
    + "\n"
)
SET = '{% set version = "«1.4|1.10»" %}\n'
CUDA = {"conda_build_config.yaml": 'cuda_compiler_version:\n  - "None"\n  - "12.9"\n'}


def check(bump, site, text, files=None, name="meta.yaml"):
    """`«old|new»` marks what must change. `«sha256 X»` stands for the hash of the file at URL with X in it."""

    def side(number):
        def chosen(found):
            if "|" in found[1]:
                return found[1].split("|")[number]
            algorithm, _, part = found[1].partition(" ")
            return serve(site, URL.format(("1.4", "1.10")[number] + part), algorithm)

        return re.sub("«(.*?)»", chosen, text).encode()

    serve(site, URL.format("1.10"))
    write("tern", {name: side(0), **(files or {})})
    expected = side(1)
    entry = bump("tern", "--to", "1.10")["tern"]
    assert next(content for path, content in snapshot("tern").items() if path.name == name) == expected
    return entry


@pytest.mark.parametrize(
    "text",
    [
        SET + V0 + "  sha256: «sha256»\nrequirements:\n  run:\n    - nccl >=1.4  # since 1.4\n",
        '{% set version = «1.4|"1.10"» %}\n' + V0 + "  md5: «md5»\n  sha1: '«sha1»'\n",
        "\ufeff" + (SET + V0 + "  sha256: «sha256»\nbuild:\n  number: «7|0»").replace("\n", "\r\n"),
        SET + '{% set kind = "sha512" %}\n{% set sum = "«sha512»" %}\n' + V0 + "  {{ kind }}: {{ sum }}\n",
        SET
        + '{% set numpy = "1.4" %}\n'
        + V0
        + f"  # sha256: {OLD}\nrequirements:\n  run:\n    - numpy >={{{{ numpy }}}}\n",
        V0.replace("{{ version }}", '«1.4|"1.10"»', 1).replace("{{ version }}", "«1.4|1.10»")
        + "  fn: t-«1.4|1.10».tar.gz\n  sha256: «sha256»\n",
        SET
        + '{% set sums = {\n  "linux-64": "«sha256 -linux-64»",\n  "linux-s390x": "«sha256 -linux-s390x»",\n} %}\n'
        + V0.replace(".tar", "-{{ target_platform }}.tar")
        + "  sha256: {{ sums[target_platform] }}\n",
        SET
        + V0.replace(".tar", "-{{ py }}.tar")
        + "  sha256: «sha256 -39»  # [py==39]\n  sha256: «sha256 -312»  # [py==312]\nbuild:\n  skip: true  # [py<310]\n",
        *(
            SET
            + V0.replace(
                "  url", '  {% set k = "-a" %}\n  {% set k = "-b" %}  # [' + condition + "]\n  url"
            ).replace(".tar", "{{ k }}.tar")
            + f"  sha256: «sha256 -a»\n  sha256: «sha256 -b»  # [{condition}]\n"
            for condition in ("is_freethreading", '(cuda_compiler_version or "").startswith("11")')
        ),
        SET
        + V0.replace("  url", "  - url")
        + f"    sha256: «sha256»\n  - url: https://other.example/lib-1.4.tar.gz\n    sha256: {OLD}\n    folder: lib\n",
        SET
        + V0.replace("url: ", "url:\n    - https://example.org/gone/{{ version }}.tar.gz\n    - ")
        + "  sha256: «sha256»\n",
    ],
)
def test_only_the_spans_change(bump, site, text):
    assert check(bump, site, text)["status"] == "bumped"


@pytest.mark.parametrize(
    "setters",
    [
        '{% set major = 1 %}\n{% set minor = «4|10» %}\n{% set version = major ~ "." ~ minor %}',
        '{% set parts = ["1", "«4|10»"] %}\n{% set lib = 4 %}\n{% set version = parts | join(".") %}',
        '{% set major = "1" %}\n{% set version = "%s.%d" % (major, «4|10») %}',
    ],
)
def test_a_version_that_is_put_together_from_parts(bump, site, setters):
    assert check(bump, site, f"{setters}\n{V0}  sha256: «sha256»\n")["status"] == "bumped"


def test_a_requirement_may_follow_the_build_number(bump, site):
    context = 'context:\n  version: "«1.4|1.10»"\n  rebuilds: «2|0»\n'
    rest = "build:\n  number: ${{ rebuilds }}\nrequirements:\n  run_constraints:\n    - wren * cpu_${{ rebuilds }}\n"
    assert check(bump, site, context + V1 + rest, name="recipe.yaml")["status"] == "bumped"


def test_recipe_yaml(bump, site):
    source = (
        "source:\n  - if: linux\n    then:\n      url: https://example.org/tern-${{ version }}-l.tar.gz\n      sha256: ${{ sum }}\n"
        "    else:\n      url: https://example.org/tern-${{ version }}-o.tar.gz\n      sha256: «sha256 -o»\n"
    )
    context = (
        'context:\n  version: «1.4|"1.10"»\n\n  # The counter.\n  rebuilds: «3|0»\n  sum: «sha256 -l»\n\n'
    )
    build = (
        "build:\n  number: ${{ rebuilds + (100 if linux else 0) }}\nrequirements:\n  run:\n    - nccl >=1.4\n"
    )
    assert (
        check(bump, site, context + V1.partition("source")[0] + source + build, name="recipe.yaml")["status"]
        == "bumped"
    )


@pytest.mark.parametrize(
    ("setters", "number"),
    [
        (
            "{% set rebuilds = «4|0» %}",
            '{{ rebuilds + 200 }}  # [cuda_compiler_version != "None"]\n  number: {{ rebuilds }}  # [cuda_compiler_version == "None"]',
        ),
        (
            "",
            '«203|200»  # [cuda_compiler_version != "None"]\n  number: «3|0»  # [cuda_compiler_version == "None"]',
        ),
        ("", "«2|0»  # [linux]\n  number: «1|0»  # [not linux]"),
        ("", "«2|0»  # [py<312]\n  number: «1|0»  # [py>=312]"),
        ("", '«3|0»  # [mpi != "nompi"]\n  number: «103|100»  # [mpi == "nompi"]'),
        ("", "«1003|0»"),
        ("", '{{ «3|0» + (7 if cuda_compiler_version != "None" else 0) }}'),
        (
            '{% set build = «2|0» %}\n{% if cuda_compiler_version != "None" %}{% set build = build + 200 %}{% endif %}',
            "{{ build }}",
        ),
        ('{% set rank = 2 %}\n{% set build_number = "«5|0»" %}', "{{ rank + build_number | int }}"),
        ("{% set n = «1|0» %}\n{% set level = 3 %}", "{{ 100 * level + n }}"),
    ],
)
def test_the_build_number_is_reset_and_offsets_stay(bump, site, setters, number):
    assert check(bump, site, f"{SET}{setters}\n{V0}build:\n  number: {number}\n", CUDA)["status"] == "bumped"


def test_an_output_that_keeps_its_version_does_not_get_an_old_number(bump, site):
    outputs = 'outputs:\n  - name: libtern\n  - name: tern-data\n    version: "3.0"\n'
    assert (
        "tern-data shares it"
        in check(bump, site, f"{SET}{V0}build:\n  number: «2|3»\n{outputs}")["notes"][-1]
    )


def test_each_platform_gets_its_own_hash_or_nothing_changes(bump, site, here):
    shutil.copytree(CASES / "bump-per-platform-hash", here / "feedstocks/sableplug")
    urls = [
        f"https://example.org/dist/sableplug-1.5.0-{py}-{cpu}.tar.gz"
        for py in ("cp311", "cp312")
        for cpu in ("x86_64", "aarch64")
    ]
    hashes, before = [serve(site, url) for url in urls[:3]], snapshot()
    assert bump("--to", "1.5.0", status=1)["sableplug"]["error"]["line"] == 14
    assert snapshot() == before
    hashes.append(serve(site, urls[3]))
    bump("--to", "1.5.0")
    assert (
        re.findall(r"sha256: (\w+)", (here / "feedstocks/sableplug/recipe/meta.yaml").read_text()) == hashes
    )


def test_files_on_the_index_that_changed_their_names(bump, site):
    stored = (
        f"https://files.example/packages/ab/ab/{OLD[4:]}/Sea.Tern-1.4.0-cp312-cp312-manylinux2014_x86_64.whl"
    )
    sdist = "https://index.example/packages/source/S/{{ name }}/{{ name }}-{{ version }}.zip"
    recipe = feedstock(
        source=f'{{% set name = "Sea.Tern" %}}\n  - url: {sdist}\n    sha256: {OLD}\n  - url: {stored}\n    sha256: {"cd" * 32}'
    )
    content = wheel({"a": "b"})
    names = ["sea_tern-1.5.0.tar.gz", "sea_tern-1.5.0-cp312-cp312-manylinux_2_28_x86_64.whl"]
    site.release("sea-tern", names[1].replace("many", "musl"), b"other")
    hashes = [
        site.release("sea-tern", name, data)
        for name, data in zip(names, [tarball({"a": "b"}), content], strict=True)
    ]
    bump()
    path = hashlib.blake2b(content, digest_size=32).hexdigest()
    assert [(source["url"].text, source["sha256"].text) for source in jobs_of(recipe)[0].sources] == [
        (f"https://index.example/packages/source/S/Sea.Tern/{names[0]}", hashes[0]),
        (f"https://files.example/packages/{path[:2]}/{path[2:4]}/{path[4:]}/{names[1]}", hashes[1]),
    ]
    assert "/sea_tern-{{ version }}.tar.gz" in recipe.read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{% set version = [2 - 1, 2 * 2] | join(".") %}\n' + V0, "own text does not set its version"),
        (
            SET + V0.replace("tern-{{ version }}", "latest") + f"  sha256: {OLD}",
            "would stay at the old version",
        ),
        (SET + V0 + f"  sha256: {OLD}  # [linux and win]", "no variant has a download"),
        (SET + V0 + "  sha256: {{ from_elsewhere }}", "no hash in the recipe's own text"),
        (
            SET
            + V0.replace(
                ".tar.gz", ".tar.gz  # [linux]\n  url: " + URL.format("{{ version }}-o") + "  # [not linux]"
            )
            + f"  sha256: {OLD}",
            "for another file at once",
        ),
        (
            SET + V0 + "requirements:\n  run:\n    - numpy {{ '>=1' if version == '1.4' else '>=>1' }}",
            "new lint error",
        ),
        (SET + V0.replace("name: tern", "name: tern{{ version }}"), "more than the version"),
    ],
)
def test_what_cannot_be_made_right_is_refused(bump, site, text, message):
    write("feedstocks/tern", {"meta.yaml": text.replace("«1.4|1.10»", "1.4")})
    for part in ("1.10", "1.10-o"):
        serve(site, URL.format(part))
    before = snapshot()
    assert message in bump("--to", "1.10", status=1)["tern"]["error"]["message"]
    assert snapshot() == before


@pytest.mark.parametrize("path", ["/simple/tern/", "/files/tern-1.5.0.tar.gz"])
@pytest.mark.parametrize("fault", [SILENCE, 404, 429, 500, 503, CUT_OFF, "other bytes"])
def test_a_fault_leaves_the_feedstock_as_it_was_and_the_others_go_on(bump, site, monkeypatch, path, fault):
    if fault is SILENCE:
        monkeypatch.setattr("feedstock_tool.upstream.downloads.TIMEOUT", (5, 1))
        monkeypatch.setattr("feedstock_tool.upstream.downloads.RETRY.total", 0)
    for name in ("tern", "wren"):
        feedstock(name)
        sdists(site, "1.4.0", "1.5.0", name=name)
    site.faults[path] = [fault] * 3
    if fault == "other bytes":
        site.files[path] = b"<html>Log in</html>"
    before = snapshot("feedstocks/tern")
    assert [entry["status"] for entry in bump(status=1).values()] == ["failed", "bumped"]
    assert snapshot("feedstocks/tern") == before


@pytest.mark.parametrize("damage", [lambda content: content[:-4], lambda content: b"<html>Log in</html>"])
def test_a_download_without_a_known_hash_must_be_a_whole_archive(bump, site, damage):
    feedstock(source=f"url: {URL.format('{{ version }}')}\n  sha256: {OLD}")
    site.files["/example.org/tern-1.5.tar.gz"] = damage(tarball({"a": "b"}))
    assert "no whole archive" in bump("--to", "1.5", status=1)["tern"]["error"]["message"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jar", b"PK", "no whole archive"),
        ("t", b"", "is empty"),
        ("t.sh", b"\n<!DOCTYPE html>", "a web page"),
    ],
)
def test_a_single_file_must_look_like_one(bump, site, name, content, message):
    feedstock(source=f"url: https://example.org/{{{{ version }}}}/{name}\n  sha256: {OLD}")
    site.files[f"/example.org/1.5/{name}"] = content
    assert message in bump("--to", "1.5", status=1)["tern"]["error"]["message"]


def test_wheels_only_for_pythons_that_the_feedstock_does_not_list(bump, site):
    url = "https://index.example/packages/cp310/t/tern/tern-{{ version }}-cp310-cp310-win32.whl"
    recipe = feedstock(source=f"url: {url}  # [py==310]\n  sha256: {OLD}  # [py==310]")
    sha256 = site.release("tern", "tern-1.5.0-cp310-cp310-win32.whl", wheel({"a": "b"}))
    assert bump()["tern"]["status"] == "bumped"
    assert sha256 in recipe.read_text()


def test_what_stays_behind_is_noted(bump, site):
    text = SET + V0 + "  sha256: «sha256»  # of 1.4\nbuild:\n  number: 3  # [linux and win]\n"
    assert [note.partition(":")[0] for note in check(bump, site, text)["notes"][-2:]] == [
        "line 9 sets a build number that no variant has, and stays as it is",
        "line 7 still says 1.4",
    ]


def test_the_notes(bump, site):
    source = f"""- url: https://index.example/packages/source/t/tern/tern-{{{{ version }}}}.tar.gz
    sha256: {OLD}
    patches:
      - fine.patch
      - stale.patch
      - taken.patch
  - git_url: https://example.org/cutlass.git
    git_rev: v3.0
    folder: cutlass"""
    patches = {
        f"{name}.patch": f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-old\n+new\n"
        for name in ("fine", "stale", "taken")
    }
    feedstock(source=source, run="libcudnn >=9.1", files=patches)
    for version, cudnn, more, pythons in (
        ("1.4.0", "9.1", "six", (10, 11)),
        ("1.5.0", "9.8", "rich>=13", (11, 14)),
    ):
        requires = [f'nvidia-cudnn-cu12>={cudnn}; extra == "cuda"', f'pytest>={cudnn}; extra == "test"', more]
        info = f"Name: tern\nRequires-Python: >=3.{pythons[0]}\n" + "".join(
            f"Requires-Dist: {text}\n" for text in requires
        )
        taken = "old\n" if version == "1.4.0" else "new\n"
        sdists(site, version, files={"PKG-INFO": info, "fine": "old\n", "stale": "other\n", "taken": taken})
        for python in pythons:
            site.release("tern", f"tern-{version}-cp3{python}-cp3{python}-win_amd64.whl", b"")
    write(
        "", {"feedstock-tool.toml": Path("feedstock-tool.toml").read_text() + "bump-follows-upstream = false"}
    )
    entry = bump()["tern"]
    assert entry["edits"] == []
    assert entry["notes"] == [
        "the patch stale.patch no longer applies",
        "the patch taken.patch is in this release already",
        "upstream needs Python >=3.11 (was >=3.10)",
        "upstream needs nvidia-cudnn-cu12 >=9.8 (was >=9.1); the recipe has `libcudnn >=9.1`",
        "upstream needs rich >=13 (new)",
        "upstream added wheels for Python 3.14",
        "upstream dropped wheels for Python 3.10",
        "the source https://example.org/cutlass.git at v3.0 is pinned; this release may want another",
    ]


def test_a_dropped_python_that_the_recipe_needs(bump, site):
    feedstock(
        source=f"url: https://index.example/packages/cp310/t/tern/tern-{{{{ version }}}}-cp310-cp310-win32.whl\n  sha256: {OLD}"
    )
    for name in ("1.4.0-cp310-cp310", "1.5.0-cp311-cp311"):
        site.release("tern", f"tern-{name}-win32.whl", b"")
    assert reasons(bump()["tern"])["1.5.0"].startswith("it has no wheel for cp310")


def test_an_edit_with_a_further_effect_is_not_saved(bump, site, monkeypatch):
    """The fault is put in here, since no real edit is known to have it."""
    right = rewrite._source_edits

    def wrong(draft, fetched):
        yield from right(draft, fetched)
        yield draft.text.inserting(1, ["about: {summary: Stray}"])

    monkeypatch.setattr(rewrite, "_source_edits", wrong)
    old = serve(site, URL.format("1.4"))
    serve(site, URL.format("1.10"))
    write("tern", {"meta.yaml": f'{{% set version = "1.4" %}}\n{V0}  sha256: {old}\n'})
    before = snapshot("tern")
    assert "would change more than it should" in str(bump("tern", "--to", "1.10", status=1)["tern"]["error"])
    assert snapshot("tern") == before
