"""Compares a meta.yaml with its translation, in every variant and on every platform."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from feedstock_tool.diagnostics import OPEN_ITEM, Location, ToolError
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.matrices import Matrices
from feedstock_tool.recipe.model import Output, Pin, Rendered
from feedstock_tool.recipe.recipe_yaml import RecipeYaml
from feedstock_tool.recipe.sweep import View
from feedstock_tool.render.translation import differences
from feedstock_tool.render.translation.original import VIEWS_PER_READER, Original
from feedstock_tool.render.translation.proof.conda_build import CondaBuild
from feedstock_tool.render.translation.proof.package import CHECKED_COMMANDS, Facts
from feedstock_tool.render.translation.proof.rattler_build import REFUSED, RattlerBuild
from feedstock_tool.render.translation.template.lines import UNTRANSLATED

_KeysByLine = dict[int, dict[str, tuple[str, ...]]]
_HELP = "nothing was written; make this part of meta.yaml plainer, or convert the recipe by hand"
# The open items that say of themselves that a fact will differ.
_EXCUSES = {
    "an SPDX licence": "licence",
    "unpacks this download": "sources",
    "these imports": "imports",
    "name of a script's": "script's variables",
    "takes no `noarch`": "noarch",
}
_HAS_ORIGIN = re.compile("(sha256|md5|git|path) ")
_SUPPLIED = (
    differences.ONLY_IN_CONDA_BUILD | differences.OTHERWISE_FOR_NOARCH | differences.NOT_IN_STAGING | {"R"}
)


class Comparison:
    def __init__(self, original: Original, translation: Feedstock) -> None:
        self.original, self.folder = original, RecipeFolder(translation)
        self.text = self.folder.yaml_text(translation.recipe)
        self.pairs: list[tuple[View, Rendered | None, Rendered | ToolError | None]] = []
        self._skipped: list[tuple[View, Rendered | None]] = []
        self.undefined: frozenset[str] = frozenset()  # the names that only the translation needs
        for start in range(0, len(original.variants), VIEWS_PER_READER):
            self._render(original.variants[start : start + VIEWS_PER_READER])

    def _render(self, variants: list[tuple[View, Rendered | None]]) -> None:
        format = RecipeYaml(self.folder, self.text, {})
        for view, old in variants:
            try:
                built_in = {differences.CRAN_KEY} - view.variants.nodes.keys()
                values = {key: value for key, value in view.values.items() if key not in built_in}
                new = format.render(view.target, values, view.variants)
                self.pairs.append((view, old, new))
                if not new and _is_evaluated_though_skipped(format, view):
                    self._skipped.append((view, format.render(view.target, values, view.variants, False)))
            except ToolError as error:
                self.pairs.append((view, old, error))
        lists = [
            format.document["outputs"],
            *(n for n in format.document["source"].walk() if n.key and n.key.text == "url"),
        ]
        self._has_misplaced_if = any(item["if"] for listed in lists for item in listed.items)
        names = {entry.name for entry in format.undefined.values() if not entry.name.startswith(UNTRANSLATED)}
        in_conditions = {entry.name for entry in format.undefined.values() if entry.in_condition}
        self.undefined |= names - (self.original.undefined - in_conditions)

    def first_fault(self) -> ToolError | None:
        return next(self._faults(), None)

    def _faults(self) -> Iterator[ToolError]:
        for view, old, new in self.pairs:
            if isinstance(new, ToolError):
                excerpt = f", in `{new.location.excerpt.strip()}`" if new.location else ""
                yield self._fault(view, f"it could not be read: {new.message}{excerpt}")
            elif old and new:
                yield from self._differences(view, old, new)
            elif old or new:
                yield self._fault(
                    view,
                    "the variant would be skipped" if old else "a skipped variant would be built",
                    "skip",
                )
        for view, skipped in self._skipped:
            packages = RattlerBuild(self.folder, view, skipped).packages().values() if skipped else ()
            for text in (text for facts in packages for texts in facts.values() for text in texts):
                if text.endswith(REFUSED) and not text.startswith("the file"):
                    yield self._fault(
                        view, f"rattler-build reads even a skipped variant, and would find `{text}`"
                    )
        if self._has_misplaced_if:
            yield self._fault(
                None, "a list of addresses would have conditions, which rattler-build refuses", "url"
            )
        for name in sorted(self.undefined - self.original.undefined):
            yield self._fault(None, f"nothing would define `{name}`", name)
        for lines, what in zip(self.keys_to_correct(), ("no longer", "also"), strict=True):
            for key in (key for keys in lines.values() for key in keys):
                yield self._fault(None, f"a package would {what} be built for each `{key}`", key)
        yield from self._variant_file_faults()
        for line in self.original.selected.lines:
            if line.lstrip().startswith("#") and line.strip() not in self.text:
                yield self._fault(None, "a comment would be lost", line.strip())

    def _differences(self, view: View, old: Rendered, new: Rendered) -> Iterator[ToolError]:
        before, after = (
            CondaBuild(self.original, view, old).packages(),
            RattlerBuild(self.folder, view, new).packages(),
        )
        if before.keys() != after.keys() and UNTRANSLATED.lower() not in "".join(after):
            yield self._fault(view, f"the packages would be {', '.join(after)}, and not {', '.join(before)}")
            return
        if pin := next(differences.pins_in_cycles(new.outputs), None):
            yield self._fault(
                view, f"rattler-build would refuse the cycle through `{pin.name}`", "pin_subpackage"
            )
        excused = [
            fact
            for words, fact in _EXCUSES.items()
            if re.search(f"{re.escape(OPEN_ITEM)}.*{words}", self.text)
        ]
        for name in before.keys() & after.keys():
            for fact, was in before[name].items():
                was, now = _comparable(fact, was, after[name], view)
                lost, gained = [t for t in was if t not in now], [t for t in now if t not in was]
                is_open = fact in excused or (
                    UNTRANSLATED in self.text and ("${" in "".join(gained) or fact == "build number")
                )
                if was != now and not is_open:
                    sought = [*lost, *(text.split()[-1] for text in lost), f"{fact.split()[0].rstrip('s')}:"]
                    change = " and ".join(
                        f"{verb} `{texts[0]}`" for verb, texts in (("lose", lost), ("gain", gained)) if texts
                    )
                    yield self._fault(
                        view, f"{name}'s {fact} would {change or 'change their order'}", *sought
                    )

    def keys_to_correct(self) -> tuple[_KeysByLine, _KeysByLine]:
        """The keys by which only conda-build varies a package, and those by which only rattler-build does."""
        used: dict[tuple[int, str], tuple[set[str], set[str], View]] = {}
        for view, old, new in self.pairs:
            if old and isinstance(new, Rendered) and len(old.outputs) == len(new.outputs):
                renamed = {output.name: output for output in new.outputs}
                for output in (o for o in old.outputs if o.name in renamed):
                    line = 0 if output.node is old.document else output.node.location.line
                    was, now, first = used.setdefault((line, view.target.platform), (set(), set(), view))
                    was |= _keys_of(output, old)
                    now |= _keys_of(renamed[output.name], new)
                    if len(view.variants.values.get("python", ())) > len(
                        first.variants.values.get("python", ())
                    ):
                        used[line, view.target.platform] = was, now, view
        missing: _KeysByLine = {}
        surplus: _KeysByLine = {}
        for found, side in ((missing, 0), (surplus, 1)):
            for (line, platform), entry in used.items():
                for key in sorted(_varying_beyond(entry[side], entry[1 - side], entry[2])):  # type: ignore[arg-type]
                    found.setdefault(line, {})[key] = (*found.get(line, {}).get(key, ()), platform)
            for line, keys in found.items():
                olds = [(was, view) for (own, _), (was, _, view) in used.items() if own == line]
                for key in keys:
                    if all(
                        (key in was) == (found is missing) or not _varies(key, view) for was, view in olds
                    ):
                        keys[key] = ()
        return missing, surplus

    def _variant_file_faults(self) -> Iterator[ToolError]:
        if not self.original.matrices.variant_file:
            return
        matrices = Matrices(
            self.folder, self.original.text, self.original.mentioned, self.original.forge_config
        )
        for platform in dict.fromkeys(view.target.platform for view, _, _ in self.pairs):
            options = replace(self.original.options, platforms=(platform,))
            old, new = (next(m.listed(options)).variants.values for m in (self.original.matrices, matrices))
            for key in (key for key in old.keys() | new.keys() if old.get(key) != new.get(key)):
                yield self._fault(None, f"on {platform}, the variant file would give other values of `{key}`")

    def _fault(self, view: View | None, difference: str, *sought: str) -> ToolError:
        """The error points at the first line of meta.yaml that holds one of the texts that are `sought`."""
        lines = self.original.selected.lines
        number = next((n for text in sought for n, line in enumerate(lines, 1) if text and text in line), 1)
        where = ""
        if view:
            keys = sorted(key for key in view.values if key in self.original.mentioned and _varies(key, view))
            where = (
                f"on {view.target.platform}" + "".join(f", {key} {view.values[key]}" for key in keys) + ", "
            )
        location = Location.of_line(self.original.selected.path, self.original.text, number)
        return ToolError(f"the translation is not the same recipe: {where}{difference}", location, _HELP)


def _is_evaluated_though_skipped(format: RecipeYaml, view: View) -> bool:
    """rattler-build evaluates a lone package or a staging build before it asks whether to skip it."""
    outputs = format.document["outputs"].items
    is_listed = all(view.values[key] in values for key, values in view.variants.values.items()) and (
        view.values.keys() <= {*view.variants.values, differences.CRAN_KEY}
    )
    return is_listed and (not outputs or any(output["staging"] for output in outputs))


def _comparable(
    fact: str, was: tuple[str, ...], after: Facts, view: View
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Leaves out what recipe.yaml must say and conda-build does unasked."""
    now = after[fact]
    if fact.endswith("variables"):
        of_variant = {text for key, value in view.values.items() for text in (key, f"{key}={value}")}
        given = (text for text in now if "=" in text and text.partition("=")[0] not in _SUPPLIED)
        extra = tuple(text for text in given if text not in was and text not in of_variant)
        needed = tuple(text for text in was if text not in of_variant)
        return needed, (*(text for text in needed if text in now), *extra)
    if fact == CHECKED_COMMANDS:
        return was, tuple(text for text in was if text in now)
    if fact == "sources" and not view.is_built and not any(_HAS_ORIGIN.match(text) for text in was):
        return (), ()  # the recipe was not written for this variant
    if "** of the recipe" in now:
        return tuple(t for t in was if not t.endswith(" of the recipe")), tuple(
            t for t in now if t != "** of the recipe"
        )
    return was, now


def _keys_of(output: Output, rendered: Rendered) -> set[str]:
    """The keys that an output uses, with those of the outputs that it pins exactly."""
    outputs: Mapping[str, Output] = {other.name: other for other in rendered.outputs}
    names = [output.name]
    for name in names:
        pinned = (
            r.name for r in outputs[name].required("build", "host", "run") if r.pin is Pin.EXACT_SUBPACKAGE
        )
        names += (other for other in dict.fromkeys(pinned) if other in outputs and other not in names)
    return {key for name in names for key in outputs[name].variant}


def _varies(key: str, view: View) -> bool:
    return len(set(view.variants.values.get(key, ()))) > 1


def _varying_beyond(keys: set[str], others: set[str], view: View) -> set[str]:
    """Of `keys`, those that make more variants than `others` and what is zipped with them."""
    varying = {key for key in others if _varies(key, view)}
    tied = varying.union(*(group for group in view.variants.zipped if varying.intersection(group)))
    return {key for key in keys - tied if _varies(key, view)}
