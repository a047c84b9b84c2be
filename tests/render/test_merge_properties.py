"""Draws a release, a newer one and a maintainer's edits, and compares the merge with an oracle.

The oracle never sees a recipe's text. It renders the newer release afresh, and makes the maintainer's changes
to the lists that the recipe renders to.
"""

import random
import re
from pathlib import Path

import pytest

from feedstock_tool.upstream.index import _remembered_files
from tests.projects import BUILD_TOOLS, metadata, sdist
from tests.support import jobs_of, write, write_channel

BIRDS = ["auk", "crow", "dove", "gull", "kite", "lark", "rook", "wren"]
OWN = ["adder", "mole", "zebu"]  # which only the maintainer adds
BOUNDS = ["", ">=1", ">=2,<9"]
MARKERS = ["", "", "", "", "", "; sys_platform == 'linux'", "; sys_platform == 'win32'"]


def drawn_release(chance, earlier=None):
    needs = dict(earlier["needs"]) if earlier else {}
    for name in chance.sample(BIRDS, chance.randint(1, 4)):
        if name in needs and chance.random() < 0.5:
            del needs[name]
        else:
            needs[name] = chance.choice(BOUNDS) + chance.choice(MARKERS)
    return {
        "needs": needs,
        "builds_with": chance.sample(BIRDS, chance.randint(0, 2)),
        "command": chance.choice(["tern:main", "tern:main", "tern.cli:run"]),
        "license": chance.choice(["MIT", "MIT", "Apache-2.0"]),
    }


def publish(site, version, release):
    needs = [name + rest for name, rest in release["needs"].items()]
    pyproject = (
        f"[build-system]\nrequires = {['setuptools', *release['builds_with']]}\n"
        f'[project]\nname = "tern"\nversion = "{version}"\ndependencies = {needs}\n'
        f'scripts.tern = "{release["command"]}"\n'
    )
    about = f"License-Expression: {release['license']}\nHome-page: https://example.org\n"
    files = {
        "PKG-INFO": metadata("tern", version, needs, about),
        "pyproject.toml": pyproject,
        "setup.py": None,
    }
    sdist(site, version=version, files=files)
    _remembered_files.cache_clear()  # which lasts for one command


def rendered(folder):
    """What the recipe renders to on Linux. A requirement stands under its section and its name."""
    job = jobs_of(folder)[0]
    output = job.outputs[0]
    required = {
        (section, found.name): " and ".join(sorted(r.text for r in output.named(found.name, section)))
        for section in ("host", "run")
        for found in output.required(section)
    }
    return required | {
        "version": (output.version, output.build_number, job.sources[0]["sha256"].text),
        "noarch": output.noarch,
        "commands": output.node["build"]["entry_points"].texts,
        "license": output.node["about"]["license"].text,
        "summary": output.node["about"]["summary"].text,
    }


def edit(chance, recipe, wanted):
    """Makes one edit as a person would, and records in `wanted` what it is to change."""
    section = chance.choice(["host", "run", "run"])
    lines = recipe.read_text().splitlines(keepends=True)
    start = lines.index(f"  {section}:\n") + 1
    end = next(n for n in range(start, len(lines)) if not lines[n].startswith("    "))
    plain = {
        found[1]: number
        for number in range(start, end)
        if (found := re.fullmatch(r"    - (\w+)( [<>=\d,]+)?\n", lines[number])) and found[1] in BIRDS
    }
    plain = {name: number for name, number in plain.items() if (section, name) not in wanted}
    kind = chance.choice(["add", "add", "add", "remove", "bound", "comment", "summary", "number"])
    if kind == "add":
        name = chance.choice(OWN + BIRDS)
        if (section, name) not in wanted and name not in "".join(lines[start:end]):
            wanted[section, name] = f"{name} {chance.choice(BOUNDS)}".strip()
            places = [n for n in range(start + 1, end) if lines[n].startswith("    - ")]
            lines.insert(chance.choice([*places, end]), f"    - {wanted[section, name]}\n")
    elif kind == "summary":
        lines = [line.replace("A bird", "A sea bird") for line in lines]
        wanted["summary"] = "A sea bird"
    elif kind == "number":
        lines = [re.sub(r"(set build =|  build:) 0", r"\1 3", line) for line in lines]
    elif plain:
        name, number = chance.choice(sorted(plain.items()))
        if kind == "comment":
            lines.insert(number, "    # This is needed.\n")
        else:
            wanted[section, name] = None if kind == "remove" else f"{name} >=1.5"
            lines[number] = f"    - {name} >=1.5\n" * (kind == "bound")
    recipe.write_text("".join(lines))


@pytest.mark.parametrize("command", ["render", "bump"])
@pytest.mark.parametrize("format", ["v0", "v1"])
@pytest.mark.parametrize("seed", range(25))
def test_the_result_is_the_fresh_render_with_the_maintainer_s_changes(
    tool, site, here, monkeypatch, seed, format, command
):
    monkeypatch.delenv("FEEDSTOCK_TOOL_OFFLINE")
    channel = write_channel(here / "channel", [*BUILD_TOOLS, *(f"{name} 5" for name in BIRDS + OWN)])
    settings = f'python = ["3.12"]\npypi-url = "https://index.example"\nchannels = ["{channel}"]\n'
    write(here, {"feedstock-tool.toml": settings})
    chance = random.Random(seed)
    publish(site, "1.0", old := drawn_release(chance))
    assert tool("render", "pypi:tern", "--recipe-format", format).status == 0
    recipe = Path("feedstocks/tern/recipe", "meta.yaml" if format == "v0" else "recipe.yaml")
    before, wanted = rendered("feedstocks/tern"), {}
    for _ in range(chance.randint(1, 4)):
        edit(chance, recipe, wanted)
    edited = recipe.read_text()
    publish(site, "2.0", new := drawn_release(chance, old))
    assert tool("render", "pypi:tern", "--recipe-format", format, "-o", "fresh").status == 0
    fresh = rendered("fresh/tern")
    assert fresh["version"][:2] == ("2.0", 0)
    touched = {name for name in BIRDS if old["needs"].get(name) != new["needs"].get(name)}
    contested = {
        key for key in wanted if before.get(key) != fresh.get(key) or (key[0] == "run" and key[1] in touched)
    }

    result = tool("bump") if command == "bump" else tool("render", "pypi:tern")
    said, text = result.out + result.err, recipe.read_text()
    if result.status or "is not merged" in said:
        # A person is told, and no line of theirs is lost.
        assert re.search("clashes|cannot be merged safely", said)
        assert all(line in text for line in wanted.values() if line)
        assert "<<<<<<<" in text or text == edited or command == "bump"
        assert contested, said
        return
    merged = rendered("feedstocks/tern")
    for key in contested:  # both have changed it, so either may have its way, or both bounds hold
        sides = {wanted[key], fresh.get(key)}
        assert merged.pop(key, None) in {*sides, " and ".join(sorted(filter(None, sides)))}
    assert merged == {
        key: value for key, value in (fresh | wanted).items() if value is not None and key not in contested
    }
    assert text.count("# This is needed.") == edited.count("# This is needed.")
