"""Takes the tests of `extra` out of a marker, so that what remains speaks only of the machine."""

import re

from packaging.utils import canonicalize_name

_VALUE = r"""(?:"[^"]*"|'[^']*'|[\w.]+)"""
_TOKEN = re.compile(rf"[()]|and\b|or\b|{_VALUE}\s*(?:not in|in|[<>=!~]+)\s*{_VALUE}")
_OF_EXTRA = re.compile(r"""extra\s*([=!])=\s*["'](.*)["']|["'](.*)["']\s*([=!])=\s*extra""")


def both(*markers: str) -> str:
    """The marker that holds where all of these do. An empty one always holds."""
    parts = list(filter(None, markers))
    return " and ".join(f"({part})" if " or " in part and len(parts) > 1 else part for part in parts)


def extras_in(marker: str) -> list[str]:
    tests = filter(None, map(_OF_EXTRA.fullmatch, _TOKEN.findall(marker)))
    return sorted({canonicalize_name(test[2] or test[3] or "") for test in tests} - {""})


def for_extra(marker: str, extra: str) -> str | None:
    """What remains of a valid marker once `extra` has that value; None if it can never hold then."""
    return _either(_TOKEN.findall(marker)[::-1], extra) if marker else ""


def _either(tokens: list[str], extra: str) -> str | None:
    """Uses up the tokens, which are in reverse order, as far as the closing parenthesis."""
    choices: list[list[str | None]] = [[]]
    while tokens and (token := tokens.pop()) != ")":
        if token == "or":
            choices.append([])
        elif token == "(":
            choices[-1].append(_either(tokens, extra))
        elif test := _OF_EXTRA.fullmatch(token):
            is_named = canonicalize_name(test[2] or test[3] or "") == extra
            choices[-1].append("" if is_named == ((test[1] or test[4]) == "=") else None)
        elif token != "and":
            choices[-1].append(token)
    possible = [both(*filter(None, tests)) for tests in choices if None not in tests]
    return None if not possible else "" if "" in possible else " or ".join(possible)
