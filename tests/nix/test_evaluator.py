import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedstock_tool.nix.evaluator import Evaluator
from feedstock_tool.nix.lib import nixpkgs_lib
from feedstock_tool.nix.lib.formats import to_json
from feedstock_tool.nix.source import LimitExceeded, NixError, Source
from tests.support import write


def cases(name):
    lines = (Path(__file__).parent / name).read_text().splitlines()[1:]
    return [
        (text.replace("⏎", "\n"), value.strip()) for text, value in zip(lines[::2], lines[1::2], strict=True)
    ]


CASES = cases("expressions.txt")


def evaluate(text, folder=Path("/nowhere")):
    value = Evaluator(folder).expression(Source(folder / "test.nix", text), {"lib": nixpkgs_lib()})
    return json.loads(to_json(value).text)


@pytest.mark.parametrize(("text", "expected"), CASES + cases("lib.txt"))
def test_expression(text, expected):
    if expected == "error":
        with pytest.raises(NixError) as raised:
            evaluate(text)
        assert raised.value.location is not None
    else:
        assert evaluate(text) == json.loads(expected)


@pytest.mark.conda
def test_nix_gives_the_expected_values(programs, tmp_path):
    for text, expected in CASES:
        command = [
            programs / "nix-instantiate",
            "--store",
            tmp_path,
            "--eval",
            "--strict",
            "--json",
            "-E",
            f" {text}",
        ]
        process = subprocess.run(command, capture_output=True, text=True)
        found = "error" if process.returncode else json.loads(process.stdout)
        assert found == (expected if expected == "error" else json.loads(expected)), text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('let n = "b"; in toString /a/${n}.txt', "/a/b.txt"),
        ("1 |> (x: x + 1) |> toString", "2"),
        ("[ 1 2 ] < [ 1 3 ]", True),
        ("[ (builtins.ceil 1.2) (builtins.floor (-1.2)) ]", [2, -2]),
        ('builtins.groupBy (s: builtins.substring 0 1 s) [ "ab" "b" "ac" ]', {"a": ["ab", "ac"], "b": ["b"]}),
        ("builtins.zipAttrsWith (_: v: v) [ { a = 1; } { a = 2; } ]", {"a": [1, 2]}),
    ],
)
def test_what_came_after_nix_2_3(text, expected):
    assert evaluate(text) == expected


def test_files_in_the_tree_can_be_read(tmp_path):
    write(tmp_path, {"sub/default.nix": "x: builtins.readFile ./note + x", "sub/note": "hello"})
    text = '[ (import ./sub "!") (builtins.pathExists ./none) (builtins.readDir ./.) ]'
    assert evaluate(text, tmp_path) == ["hello!", False, {"sub": "directory"}]


@pytest.mark.parametrize("text", ["builtins.readFile ../secret", "import ./link", "builtins.readDir ./.."])
def test_files_outside_the_tree_cannot(tmp_path, text):
    write(tmp_path, {"secret": "1", "tree/spec.nix": ""})
    (tmp_path / "tree/link").symlink_to(tmp_path / "secret")
    with pytest.raises(NixError, match="outside the spec's tree"):
        evaluate(text, tmp_path / "tree")


@pytest.mark.parametrize(
    "text",
    [
        "let f = x: f x; in f 1",
        "let f = n: if n == 0 then 1 else f (n - 1) + f (n - 1); in f 60",
        "builtins.genList (x: x) 1000000000",
        'let f = s: n: if n == 0 then s else f (s + s) (n - 1); in f "x" 60',
        "let f = l: n: if n == 0 then l else f (l ++ l) (n - 1); in f [ 1 ] 60",
        "(" * 5000 + "1" + ")" * 5000,
        " + ".join(["1"] * 5000),
    ],
    ids=lambda text: text[:40],
)
def test_endless_work_is_refused_at_a_line(text, monkeypatch):
    monkeypatch.setattr("feedstock_tool.nix.evaluator.MAX_CALLS", 10_000)
    with pytest.raises(LimitExceeded) as raised:
        evaluate(text)
    assert raised.value.location.line == 1


def test_an_error_names_its_line_and_a_likely_fix():
    with pytest.raises(NixError) as raised:
        evaluate("let\n  version = 1;\nin\n  [ verison ]")
    assert raised.value.location.line == 4
    assert raised.value.location.column == 5
    assert raised.value.help == "did you mean `version`?"


_TOKENS = 'a b 1 2.5 "s" \'\' " ${ { } [ ] ( ) . ; : , = ? @ ... let in with rec if then else inherit or + - ! // ++ == ./p'


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(_TOKENS.split()), max_size=12))
def test_any_text_gives_a_value_or_a_located_error(tokens):
    try:
        Evaluator(Path("/nowhere")).expression(
            Source(Path("/nowhere/t.nix"), " ".join(tokens)), {"a": 1, "b": {}}
        )
    except NixError as error:
        location = error.location
    else:
        return
    assert location.line == 1
