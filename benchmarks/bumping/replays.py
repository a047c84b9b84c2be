"""Replays real bumps, and compares each with what was merged: replays.py HISTORIES SCRATCH HALF

The bumps are those since 2023 whose source is on the package index, at most two of a feedstock in each half.
HALF is 1 or 2, and the halves share no bump. Requirements are compared by meaning, in any order.
With `patches` for HALF, the bumps are those since 2019 whose recipe has a patch, at most 15 of a feedstock.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name, canonicalize_version

from benchmarks.shared import TOOL, checked_out, clones_in, git, merged_commits
from feedstock_tool.bump.choice import is_version
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.reader import ReadOptions, read_recipe
from feedstock_tool.upstream.fetcher import Fetcher
from feedstock_tool.upstream.index import pypi_file
from feedstock_tool.versions import is_older

SECTIONS = ("build", "host", "run", "run_constrained")
VERSION_LINE = r"""(?m)^\+(?:\{% set version =| +version:) ["']?(\d[\w.]*)"""


def bumps_of(clone: Path, since: str = "2023-01-01") -> Iterator[str]:
    for commit in merged_commits(clone, since):
        difference = git(clone, "diff", f"{commit}^", commit, "--", "recipe/meta.yaml", "recipe/recipe.yaml")
        changes_format = "deleted file" in difference or "rename from" in difference
        if re.search(VERSION_LINE, difference) and "/packages/" in difference and not changes_format:
            yield commit


def drawn(clones: dict[str, Path], half: int) -> list[tuple[str, str]]:
    chance = random.Random(1)
    pool = []
    for name, clone in clones.items():
        commits = list(bumps_of(clone))
        chance.shuffle(commits)
        pool += [(name, commit) for commit in commits[half - 1 :: 2][:2]]
    chance.shuffle(pool)
    return pool


def with_patches(clones: dict[str, Path]) -> Iterator[tuple[str, str]]:
    for name, clone in clones.items():
        commits = bumps_of(clone, "2019-01-01")
        patched = [
            c
            for c in commits
            if re.search(r"\.(patch|diff)\n", git(clone, "ls-tree", "-r", f"{c}^", "recipe"))
        ]
        yield from ((name, commit) for commit in patched[:15])


def clauses(spec: str) -> frozenset[str]:
    """`~=1.4` stays apart from `>=1.4,<2`, which is stricter than need be."""
    found = re.findall(r"([<>!~]?=?=?) *(\d[\w.*]*)|([a-z*]\S*)", re.sub(r"^[\w.-]+", "", spec))
    return frozenset(
        word or f"{operator.lstrip('=')}{canonicalize_version(re.sub(r'(.0)?a0$|.[*]$', '', version))}"
        for operator, version, word in found
    )


def facts(feedstock: Feedstock) -> dict[str, set[tuple[object, ...]]]:
    jobs = read_recipe(feedstock, ReadOptions()).jobs
    outputs = [output for job in jobs for output in job.outputs]
    sources = [source for job in jobs for source in job.sources]
    return {
        "version": {(o.name, o.version) for o in outputs},
        "build number": {(o.name, o.build_number) for o in outputs},
        "sources": {
            (s["sha256"].text, *(url.rpartition("/")[2].lower() for url in s["url"].texts)) for s in sources
        },
        "patches": {(name,) for source in sources for name in source["patches"].texts},
        "requirements": {
            (o.name, section, r.name, *sorted(clauses(r.node.text)))
            for o in outputs
            for section in SECTIONS
            for r in o.required(section)
        },
    }


def upstream_lines(feedstock: Feedstock) -> list[str]:
    """The lines of the sdist's metadata, read without the tool's own reader."""
    source = read_recipe(feedstock, ReadOptions()).jobs[0].sources[0]
    file = Fetcher({}).checked_file(source["url"].texts, source["sha256"].text)
    with tempfile.TemporaryDirectory() as folder:
        shutil.unpack_archive(file, folder, "zip" if zipfile.is_zipfile(file) else "tar")
        names = ("PKG-INFO", "pyproject.toml", "**/*egg-info/requires.txt")
        wanted = [path for name in names for path in Path(folder).glob(f"*/{name}")]
        return [line for path in wanted for line in path.read_text().lower().splitlines()]


def unsupported(edits: list[dict[str, str]], lines: list[str]) -> Iterator[str]:
    """Each number that an edit brings must stand beside the project's name; a dropped name must be gone."""
    for entry in edits:
        verb, *quoted = re.split("`", entry["edit"])
        if project := re.search(r"(?:needs|builds with) (\S+)", entry["evidence"]):
            name = "[-_.]".join(map(re.escape, canonicalize_name(project[1]).split("-")))
            about = [line for line in lines if re.search(rf"(?<![\w-]){name}(?![\w-])|requires.{name}", line)]
            if verb == "dropped ":
                is_supported = (
                    not any(re.fullmatch(r"requires-dist: [^;]*", line) for line in about)
                    or "host" in quoted[-1]
                )
            else:
                numbers = [set(re.findall(r"(?<![\w-])\d[\d.]*\d", text)) for text in quoted[::2]]
                brought = numbers[-1] - (numbers[0] if len(numbers) > 1 else set()) if numbers else set()
                is_supported = about and all(
                    any(n in line or "~=" in line for line in about) for n in brought
                )
            if not is_supported:
                yield entry["edit"]


def replay(clone: Path, commit: str, scratch: Path) -> tuple[str, list[str]] | None:
    """None where the commit is no bump of a release on the index."""
    name = clone.name
    ours, merged = (
        checked_out(clone, f"{commit}^", scratch / "ours" / name),
        checked_out(clone, commit, scratch / name),
    )
    jobs = [read_recipe(feedstock, ReadOptions()).jobs for feedstock in (ours, merged)]
    if not all(
        found and found[0].urls and all(pypi_file(url.text) for url in found[0].urls) for found in jobs
    ):
        return None
    old, new = (found[0].outputs[0].version for found in jobs)
    if not is_version(new) or not is_older(old, new):
        return None
    command = [*TOOL, "bump", ours.root, "--to", new, "--output-format", "json"]
    (result,) = json.loads(subprocess.run(command, capture_output=True, text=True).stdout)
    if result["status"] != "bumped":
        return "refused", [(result["error"] or {}).get("message") or result["remark"]]
    wanted, before = facts(merged), facts(checked_out(clone, f"{commit}^", scratch / "before" / name))
    merged.recipe.write_bytes(ours.recipe.read_bytes())  # so that both are read with the same variants
    got = facts(merged)
    lines = [f"{old} to {new}, {len(result['edits'])} edits"]
    lines += (f"UNSUPPORTED: {edit}" for edit in unsupported(result["edits"], upstream_lines(ours)))
    lines += [f"patches: {len(before['patches'])}"] if before["patches"] else []
    for kind, width in (("patches", 1), ("requirements", 3)):
        had, kept, has = ({fact[:width] for fact in side[kind]} for side in (before, wanted, got))
        lines += (f"deleted{' BUT KEPT' * (fact in kept)}, {kind}: {fact}" for fact in sorted(had - has))
    for kind in wanted:
        lines += (f"only merged, {kind}: {fact}" for fact in sorted(wanted[kind] - got[kind]))
        lines += (f"only ours, {kind}: {fact}" for fact in sorted(got[kind] - wanted[kind]))
    if got != wanted:
        lines += (f"edit: {entry['edit']}; {entry['evidence']}" for entry in result["edits"])
        lines += (f"note: {note}" for note in result["notes"])
    return "equal" if got == wanted else "other", lines


if __name__ == "__main__":
    clones, scratch = clones_in(Path(sys.argv[1]).absolute()), Path(sys.argv[2]).absolute()
    scratch.mkdir(exist_ok=True)
    os.chdir(scratch)
    tally = Counter[str]()
    for name, commit in with_patches(clones) if sys.argv[3] == "patches" else drawn(clones, int(sys.argv[3])):
        if outcome := replay(clones[name], commit, scratch):
            tally.update(
                [
                    outcome[0],
                    *(line.partition(":")[0] for line in outcome[1] if re.match("deleted|patches:", line)),
                ]
            )
            print(f"{outcome[0]}: {name} {commit[:10]}", *outcome[1], sep="\n    ", flush=True)
    print(dict(tally))
