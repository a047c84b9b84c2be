"""Random values and expressions, written as Nix, must read back as what they were drawn to be."""

import json
import re
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from feedstock_tool.nix.evaluator import Evaluator
from feedstock_tool.nix.lib.formats import to_json
from feedstock_tool.nix.source import Source

EVALUATOR = Evaluator(Path("/nowhere"))
SEEDED = settings(max_examples=150, derandomize=True, deadline=None)
words = st.text("ab'$\"{}\\ \n\t#/*é", max_size=8)
gaps = st.sampled_from([" ", "\n", " /* } */ ", " # ''\n", "\t"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2**62) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)


def evaluate(text):
    return json.loads(to_json(EVALUATOR.expression(Source(Path("/nowhere/t.nix"), text), {})).text)


def written(value, gap):
    if isinstance(value, str):
        return '"' + re.sub(r'["\\$]', r"\\\g<0>", value) + '"'
    if isinstance(value, list):
        return gap.join(["[", *(written(item, gap) for item in value), "]"])
    if isinstance(value, dict):
        return gap.join(
            ["{", *(gap.join([written(k, gap), "=", written(v, gap), ";"]) for k, v in value.items()), "}"]
        )
    return json.dumps(value)


@SEEDED
@given(values, gaps)
def test_a_value_reads_back(value, gap):
    assert evaluate(written(value, gap)) == value


@SEEDED
@given(
    st.lists(st.text("ab'${}\\ \"", max_size=6).map(lambda line: f"x{line}"), min_size=1, max_size=4),
    st.integers(0, 5),
)
def test_an_indented_string_loses_only_its_indentation(lines, depth):
    escaped = (" " * depth + re.sub(r"['$]", r"''\\\g<0>", line) for line in lines)
    assert evaluate("''\n" + "\n".join(escaped) + "\n  ''") == "\n".join(lines) + "\n"


def joined(operands, operators):
    return st.lists(st.tuples(st.sampled_from(operators), operands), min_size=1, max_size=4).map(
        lambda parts: " ".join(word for part in parts for word in part[0:2])[len(parts[0][0]) + 1 :]
    )


sums = st.recursive(
    st.integers(0, 9).map(str),
    lambda inner: joined(inner | inner.map("({})".format), ["+", "-", "*", "* -"]),
    max_leaves=8,
)
comparisons = st.tuples(sums, st.sampled_from(["<", "<=", ">", "==", "!="]), sums).map(" ".join)


@SEEDED
@given(joined(comparisons | comparisons.map("!({})".format), ["&&", "||"]))
def test_operators_bind_as_they_do_in_python(text):
    in_python = text.replace("&&", "and").replace("||", "or").replace("!(", "not (")
    assert evaluate(text) == eval(in_python)
