"""Finds the word that another is a slip of the keyboard for."""

from collections.abc import Iterable


class Speller:
    """Knows some words, and finds those that are one slip away.

    A slip is a letter too many or too few, a wrong one, or two letters in each other's place. A difference in
    a digit, or in a final `s`, is none.
    """

    def __init__(self, words: Iterable[str]) -> None:
        self.words = frozenset(words)
        self._by_half: dict[str, list[str]] = {}  # one slip leaves the start or the end of a word as it is
        for word in sorted(self.words):
            for half in _halves(word):
                self._by_half.setdefault(half, []).append(word)

    def meant(self, word: str) -> str | None:
        if word in self.words:
            return None
        for half in _halves(word):
            for known in self._by_half.get(half, ()):
                if abs(len(known) - len(word)) < 2 and is_slip(word, known):
                    return known
        return None


def _halves(word: str) -> tuple[str, str]:
    return f"{word[:2]}-", f"-{word[-2:]}"


def is_slip(word: str, known: str) -> bool:
    if abs(len(word) - len(known)) > 1 or word.removesuffix("s") == known.removesuffix("s"):
        return False
    start = next(
        (n for n, pair in enumerate(zip(word, known, strict=False)) if pair[0] != pair[1]),
        min(len(word), len(known)),
    )
    one, other = word[start:], known[start:]
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
    is_near = max(len(one), len(other)) == 1 or (len(one) == 2 and one == other[::-1])
    return is_near and not any(letter.isdecimal() for letter in one + other)
