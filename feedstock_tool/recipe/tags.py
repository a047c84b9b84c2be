"""Jinja's tags, found by their look, in text that need not be a valid template."""

import re

# From `{{` or `{%` up to its closing brace. An unclosed one takes the rest, so no text is read twice.
TAG = re.compile(r"\{[{%](?:[^}]|\}(?<![}%]\}))*+")
_WORD = re.compile(r"\w+")


def jinja_tags(text: str) -> list[str]:
    return TAG.findall(text)


def words_in(*texts: str) -> set[str]:
    return set(_WORD.findall(" ".join(texts)))
