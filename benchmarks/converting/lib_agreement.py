"""Compares our `lib` with the real one, evaluated by Nix: lib_agreement.py NIXPKGS_LIB_CHECKOUT."""

import json
import random
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.shared import program
from feedstock_tool.files import read_table
from feedstock_tool.nix.evaluator import Evaluator
from feedstock_tool.nix.lib import nixpkgs_lib
from feedstock_tool.nix.lib.formats import to_json
from feedstock_tool.nix.source import NixError, Source

DRAWS = 12
FAILS = "it fails"


def drawn(kind: str, chance: random.Random) -> str:
    def several(item: str) -> str:
        return "[ " + " ".join(drawn(item, chance) for _ in range(chance.randrange(5))) + " ]"

    def package() -> str:
        outputs = "".join(
            f'{o} = "/p-{o}"; ' for o in ("bin", "dev", "include", "lib", "out") if chance.random() < 0.4
        )
        program = 'meta.mainProgram = "m";' * chance.randrange(2)
        return f'{{ type = "derivation"; outPath = "/p"; pname = "p"; version = "1"; {outputs}{program} }}'

    return {
        "BOOL": lambda: chance.choice(["true", "false"]),
        "INT": lambda: str(chance.randrange(5)),
        "NAME": lambda: f'"{chance.choice("abc")}"',
        "STR": lambda: json.dumps("".join(chance.choices("aabB1. '*\n-", k=chance.randrange(6)))),
        "VERSION": lambda: (
            f'"{".".join(chance.choices(["0", "2", "10", "1rc1", "3pre"], k=chance.randint(1, 4)))}"'
        ),
        "SET": lambda: (
            "{ " + "".join(f"{n} = {chance.randrange(5)}; " for n in "cab" if chance.random() < 0.6) + "}"
        ),
        "TEST": lambda: f"(x: x > {chance.randrange(4)})",
        "DRV": package,
    }.get(kind, lambda: several(kind[:-1]))()


def ours(call: str) -> object:
    try:
        return json.loads(
            to_json(Evaluator(Path()).expression(Source(Path("call"), call), {"lib": nixpkgs_lib()})).text
        )
    except NixError:
        return FAILS


def main(checkout: Path, store: str) -> None:
    nix = [program("nix", "nix-instantiate"), "--store", store, "--eval", "--strict", "--json", "-E"]

    def theirs(call: str) -> object:
        process = subprocess.run([*nix, f"let lib = import {checkout}/lib; in {call}"], capture_output=True)
        return FAILS if process.returncode else json.loads(process.stdout)

    chance = random.Random(1)
    lines = [
        line for line in Path(__file__).with_name("lib_cases.txt").read_text().splitlines() if line[0] != "#"
    ]
    words = re.compile(r"\b(BOOL|INTS?|NAMES?|STRS?|VERSION|SET|DRVS?|TEST)\b")
    calls = sorted({"lib." + words.sub(lambda word: drawn(word[0], chance), line) for line in lines * DRAWS})
    with ThreadPoolExecutor(2) as pool:
        expected = dict(zip(calls, pool.map(theirs, calls), strict=True))
    wrong = [call for call in calls if ours(call) != expected[call]]
    for call in wrong:
        print(f"{call}: {ours(call)!r}, and not {expected[call]!r}")
    names = {line.split()[0] for line in lines}
    untried = [
        name for name, value in nixpkgs_lib().items() if name not in names and not isinstance(value, dict)
    ]
    failing = sum(value == FAILS for value in expected.values())
    print(f"{len(calls) - len(wrong)} of {len(calls)} calls of {len(names)} functions agree")
    print(f"{failing} of them fail in Nix; untried: {untried}")

    real = theirs("builtins.mapAttrs (_: license: license.spdxId or null) lib.licenses")
    assert isinstance(real, dict)
    table = read_table("licenses")
    other = {name: real.get(name) for name, spdx in table.items() if real.get(name) != spdx}
    print(f"{len(table) - len(other)} of {len(table)} licences agree; in lib the others are {other}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).absolute(), scratch)
