"""What shell and batch scripts have in common."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property

from feedstock_tool.diagnostics import Location
from feedstock_tool.files import read_table
from feedstock_tool.lint.spelling import Speller
from feedstock_tool.recipe.model import Recipe

LONG_WORD = re.compile(r"[A-Za-z]{6,}")


class Role(Enum):
    BUILD = auto()
    TEST = auto()
    OTHER = auto()  # such as an activation script, or one that another script calls


@cache
def words(name: str) -> frozenset[str]:
    """One of the lists in data/scripts.toml."""
    return frozenset(read_table("scripts")[name].split())


class Surroundings:
    """What all the scripts of one recipe can rely on."""

    def __init__(self, recipe: Recipe, files: list[str]) -> None:
        self.recipe = recipe
        self.files = files  # the names of its script files

    @cached_property
    def text(self) -> str:
        return "\n".join([self.recipe.text, *(self.recipe.folder.text(name) or "" for name in self.files)])

    @cached_property
    def word_counts(self) -> Mapping[str, int]:
        """How often each long word stands that is all in one case."""
        counts = Counter(LONG_WORD.findall(self.text))
        return {word: count for word, count in counts.items() if word.islower() or word.isupper()}

    @cached_property
    def repeated_words(self) -> Speller:
        return Speller(word for word, count in self.word_counts.items() if count > 1)

    @cached_property
    def variables(self) -> frozenset[str]:
        """The names that the recipe passes to its scripts: variant keys, and entries of `script_env`."""
        recipe = self.recipe
        names = {key for variants in recipe.variants for key in variants.values}
        names.update(
            line.partition(":")[0] for line in (recipe.variant_file.lines if recipe.variant_file else ())
        )
        for job in recipe.jobs:
            for node in (job.document, *(output.node for output in job.outputs)):
                names.update(text.partition("=")[0] for text in node["build"]["script_env"].texts)
        for entry in recipe.written.entries if re.search(r"\b(env|secrets|script_env):", recipe.text) else ():
            if {"env", "secrets", "script_env"}.intersection(entry.path[-2:]):
                names.add(entry.key or recipe.written[entry.value].partition("=")[0])
        return frozenset(names)

    @cached_property
    def requirements(self) -> frozenset[str]:
        outputs = [output for job in self.recipe.jobs for output in job.outputs]
        return frozenset(name for o in outputs for name in (o.name, *(r.name for r in o.required())))


@dataclass(frozen=True)
class Script:
    """A file, or the commands that the recipe itself lists for a build or a test."""

    text: str
    locate: Callable[[int, int], Location]  # from a span's start and end
    name: str  # the file's; empty for commands in the recipe
    role: Role
    is_run: bool  # whether one of the feedstock's own jobs certainly runs it
    around: Surroundings

    def is_written(self, start: int, end: int) -> bool:
        """False where the text is not the maintainer's own, but came out of a template."""
        return bool(self.name) or self.text[start:end] in self.locate(start, end).excerpt
