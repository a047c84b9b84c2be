"""Bumps recipes of the corpus against a stand-in, and has the build tools judge the result.

next_versions.py CORPUS SCRATCH [SEED [COUNT]]

What a recipe says, before and after, comes from conda-build or rattler-build. The stand-in then offers the
next minor version, and above it a pre-release, a yanked or flagged release, and one without the needed file.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from click.testing import CliRunner

from benchmarks.bumping.stand_in import StandIn, path_of
from benchmarks.shared import ORACLE, drawn, program, recipes
from feedstock_tool.cli import cli
from feedstock_tool.recipe.discovery import Feedstock

PINNING = """\
python:
  - "3.12.* *_cpython"
python_min:
  - "3.10"
c_stdlib:
  - sysroot
cuda_compiler_version:
  - "None"
"""
PLATFORMS = (
    "linux-64",
    "osx-64",
    "osx-arm64",
    "win-64",
    "linux-aarch64",
    "linux-ppc64le",
    "win-32",
    "linux-32",
)
HASHES = ("sha256", "sha512", "sha1", "md5")
ELIGIBLE = re.compile(
    r"(?m)^[ -]*(git(_url)?:|(url: *|- +)\W?http\S*(github\.com/|/packages/(source|py|cp|\w\w/)))"
)
ON_INDEX = re.compile(r"/packages/(?:[^/]+/[^/]/([^/]+)|\w\w/\w\w/\w{60})/([^/#]+)(?:#.*)?$")
Package = dict[str, Any]


class Peers:
    """conda-build's Python stays up, since its start takes longer than a rendering."""

    def __init__(self, scratch: Path) -> None:
        self.pinning = scratch / "pinning.yaml"
        self.pinning.write_text(PINNING)
        loop = (
            f"import json, runpy, sys; render = runpy.run_path({str(ORACLE)!r})['render']\n"
            "for line in sys.stdin:\n"
            "    try: print(json.dumps(render(*json.loads(line))), flush=True)\n"
            "    except BaseException: print('null', flush=True)"
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(
            [program("conda-build >=25", "python"), "-c", loop], text=True, **pipes
        )

    def on(self, feedstock: Feedstock, platform: str) -> list[Package]:
        if not feedstock.is_v1:
            question = [str(feedstock.recipe_folder), platform, str(self.pinning)]
            print(json.dumps(question), file=self.process.stdin, flush=True)
            return json.loads(self.process.stdout.readline()) or []
        command = [program("rattler-build", "rattler-build"), "build", "--render-only", "--experimental"]
        command += ["-r", feedstock.recipe, "-m", self.pinning, "--target-platform", platform]
        answer = subprocess.run(command, capture_output=True, text=True, cwd=self.pinning.parent).stdout
        return [
            {
                **(recipe := entry["recipe"])["package"],
                "build_number": recipe["build"].get("number", 0),
                "requirements": recipe.get("requirements", {}),
                "sources": [
                    {**s, "git_url": s.get("git"), "git_rev": s.get("tag") or s.get("rev") or s.get("branch")}
                    for holder in (recipe, *recipe.get("staging_caches", ()))
                    for s in holder.get("source", ())
                ],
            }
            for entry in json.loads(answer or "[]")
        ]

    def packages(self, feedstock: Feedstock) -> list[Package]:
        """On every platform if a hash may differ by platform, and else on the first that is not skipped."""
        hashes = re.findall(r"\b[0-9a-fA-F]{32,}\b(.*# *\[)?", feedstock.recipe.read_text())
        is_plain = len(hashes) < 2 and not any(hashes)
        found: list[Package] = []
        for platform in PLATFORMS:
            found += [] if found and is_plain else self.on(feedstock, platform)
        return found


def urls_of(source: dict[str, Any]) -> list[str]:
    return [source["url"]] if isinstance(source.get("url"), str) else source.get("url") or []


def revision_of(source: dict[str, Any]) -> str:
    return str(source.get("git_rev") or source.get("git_tag") or "") if source.get("git_url") else ""


def later(version: str, steps: int) -> str:
    if "!" in version:
        epoch, _, rest = version.partition("!")
        return f"{epoch}!{later(rest, steps)}"
    numbers = [int(part) for part in re.match(r"\d+(\.\d+)*", version)[0].split(".")]
    place = min(1, len(numbers) - 1)
    return ".".join(map(str, [*numbers[:place], numbers[place] + steps, *[0] * (len(numbers) - place - 1)]))


def at(text: str, old: str, new: str) -> str:
    """An address at another version."""
    for separator in "._-":
        for form in dict.fromkeys([old, old.replace("_", "-")]):
            pattern = rf"(?<!\d)(?<!\d\.){re.escape(form.replace('.', separator))}(?!\.?\d)"
            if re.search(pattern, text):
                return re.sub(pattern, new.replace(".", separator), text)
    return text


def publish(site: StandIn, sources: list[dict[str, Any]], old: str, has_releases: bool) -> None:
    new, yanked, bare, early = later(old, 1), later(old, 2), later(old, 3), f"{later(old, 4)}rc1"
    for source in sources:
        if source.get("git_url"):
            site.add_tags(source["git_url"], [at(revision_of(source), old, v) for v in (old, new, early)])
        for url in urls_of(source):
            if found := ON_INDEX.search(url):
                project = re.sub(r"[-_.]+", "-", found[1] or re.split(r"-\d", found[2])[0]).lower()
                stem = project.replace("-", "_")
                site.add_to_index(project, found[2])
                for version in (new, yanked, early):  # new sdists have normalised names
                    name = at(found[2], old, version) if url.endswith(".whl") else f"{stem}-{version}.tar.gz"
                    site.add_to_index(project, name, version == yanked)
                site.add_to_index(project, f"{stem}-{bare}-cp27-cp27m-win32.whl")
                continue
            for version in (old, new):
                site.add_file(at(url, old, version))
            form = r"(\w+://[^/]+/(.+?))/+(?:-/)?(?:archive|releases/download|tarball)/(?:refs/tags/)?(.+)"
            if found := re.fullmatch(form, url.replace("//www.", "//")):
                tag, _, asset = found[3].rpartition("/")
                if "/releases/" not in url:
                    tag, asset = re.sub(r"\.(tar\.\w+|zip)$", "", found[3].partition("/")[0]), ""
                    tag = re.sub(r"\.(tar\.\w+|zip)$", "", found[3]) if at(tag, old, new) == tag else tag
                site.add_tags(found[1], [*(at(tag, old, v) for v in (old, new, early)), "nightly"])
                for version in (old, new, yanked) if asset or has_releases else ():
                    site.add_release(
                        found[2], at(tag, old, version), at(asset, old, version), version == yanked
                    )


def write_channel(folder: Path, packages: list[Package], old: str) -> None:
    """It has each package that the recipe holds to its own version."""
    texts = (t for p in packages for texts in p["requirements"].values() for t in texts if isinstance(t, str))
    names = {re.split(r"[ =<>]", text)[0] for text in texts if re.match(r"\d+(\.\d+)?", old)[0] in text}
    entries = ({"name": name, "version": later(old, 1), "build": "0", "build_number": 0} for name in names)
    (folder / "noarch").mkdir(parents=True, exist_ok=True)
    listing = {"packages.conda": {f"{entry['name']}-1-0.conda": entry for entry in entries}}
    (folder / "noarch/repodata.json").write_text(json.dumps(listing))


def faults(
    site: StandIn, old: str, before: list[Package], after: list[Package], texts: list[str]
) -> Iterator[str]:
    new, kept = later(old, 1), set()
    if [p["name"] for p in before] != [p["name"] for p in after]:
        yield "it has other packages"
    for was, now in zip(before, after, strict=False):
        if was["version"].lstrip("v") == old and (now["version"].lstrip("v"), now["build_number"] % 100) != (
            new,
            0,
        ):
            yield f"{now['name']} is {now['version']}, build {now['build_number']}"
        moved = False
        for a, b in zip(was["sources"], now["sources"], strict=True):
            hashes = {key: str(b[key]).lower() for key in HASHES if b.get(key)}
            if (urls_of(a), revision_of(a)) == (urls_of(b), revision_of(b)):
                kept |= set(hashes.values())
                yield from (f"the {key} of a file that stays changed" for key in hashes if a[key] != b[key])
                continue
            moved = True
            if revision_of(b) != at(revision_of(a), old, new):
                yield f"the tag is {revision_of(b)}"
            for url in urls_of(b)[:1]:
                on_index = ON_INDEX.search(url)
                content = site.files.get(f"/files/{on_index[2]}" if on_index else path_of(url))
                if content is None or at(url, new, "0") == url:
                    yield f"{url} is not the release's file"
                    continue
                yield from (f"wrong {k}" for k in hashes if hashlib.new(k, content).hexdigest() != hashes[k])
                if (
                    on_index
                    and not on_index[1]
                    and hashlib.blake2b(content, digest_size=32).hexdigest()[4:] not in url
                ):
                    yield "wrong folder on the index"
        if was["sources"] and not moved and was["version"] == old:
            yield "no source moved"
    for a, b in zip(*(text.split("\n") for text in texts), strict=True):
        digests = re.findall(r"\b(?:[0-9a-f]{64}|[0-9a-f]{32})\b", a.partition("#")[0].lower())
        if a == b and set(digests) - kept and re.search(r"(sha\d+|md5):|\bset |(sha|hash|sum)\w*:", a):
            yield f"a stale hash: {a.strip()}"
        may_change = digests or re.search(
            r"version|ver\b|url|http|fn:|number|build|git_|tag|sha|ext|zip|bz2", a, re.I
        )
        if a != b and not may_change and not any(p["name"] in a for p in before):
            yield f"a stray edit: {b.strip()}"


def trial(
    original: Feedstock, scratch: Path, site: StandIn, peers: Peers, has_releases: bool
) -> tuple[str, str]:
    shutil.rmtree(scratch / "work", ignore_errors=True)
    shutil.copytree(original.root, scratch / "work" / original.name)
    feedstock = Feedstock(scratch / "work" / original.name / original.recipe.relative_to(original.root))
    content = feedstock.recipe.read_bytes()
    feedstock.recipe.write_bytes(re.sub(rb"(number: *|set build\w* *= *\W?)0\b", rb"\g<1>3", content))
    text, before = feedstock.recipe.read_bytes().decode(), peers.packages(feedstock)
    sources = [source for package in before for source in package["sources"]]
    addresses = [url for s in sources[:1] for url in (*urls_of(s), *(["git"] if s.get("git_url") else []))]
    if not before:
        return "left out", "the build tool cannot render it"
    if not any(url == "git" or "github.com/" in url or ON_INDEX.search(url) for url in addresses):
        return "left out", "its first source is of another kind"
    versions = [str(package["version"]).lstrip("v") for package in before]
    old = next((v for v in versions if at(str(sources), v, "0") != str(sources)), versions[0])
    site.files.clear()
    if re.match(r"\d", old):
        publish(site, sources, old, has_releases)
        write_channel(scratch / "work/.channel", before, old)
    arguments = ["bump", str(feedstock.root), "-c", str(scratch / "work/.channel"), "--output-format", "json"]
    (result,) = json.loads(CliRunner().invoke(cli, arguments, catch_exceptions=False).stdout)
    edited = feedstock.recipe.read_bytes().decode()
    if result["status"] != "bumped":
        reasons = [(result["error"] or {}).get("message"), result["remark"], str(result["passed_over"] or "")]
        reason = next(filter(None, reasons), "")
        return (
            ("refused", reason) if reason and edited == text else ("wrong", "nothing is said, or it changed")
        )
    found = list(dict.fromkeys(faults(site, old, before, peers.packages(feedstock), [text, edited])))
    return ("wrong", "; ".join(found)) if found else ("right", "")


if __name__ == "__main__":
    corpus, scratch = (Path(argument).absolute() for argument in sys.argv[1:3])
    seed, count = (*map(int, sys.argv[3:]), *(1, 500)[len(sys.argv) - 3 :])
    scratch.mkdir(exist_ok=True)
    os.chdir(scratch)
    site, peers, tally = StandIn(), Peers(scratch), Counter[str]()
    Path("feedstock-tool.toml").write_text(site.settings)
    everything = recipes(corpus)
    for number, feedstock in enumerate(drawn(everything, len(everything), seed)):
        if tally.total() - tally["left out"] == count:
            break
        if ELIGIBLE.search(re.sub(r"\$?\{\{.*?\}\}", "x", feedstock.recipe.read_text(errors="replace"))):
            verdict, detail = trial(feedstock, scratch, site, peers, has_releases=number % 2 == 0)
            tally[verdict] += 1
            if detail:
                print(f"{verdict}: {feedstock.recipe.relative_to(corpus)}: {detail}", flush=True)
    print(dict(tally))
