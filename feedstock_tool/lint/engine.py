"""Runs the rules over feedstocks, and reports each fault once, with the variants that it affects."""

import os
import pickle
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, get_args

from feedstock_tool.cuda.toolkits import Toolkits, built_in_toolkits
from feedstock_tool.diagnostics import Location, UsageError, did_you_mean
from feedstock_tool.files import read_text
from feedstock_tool.lint.finding import Finding
from feedstock_tool.lint.products import Product, products_of
from feedstock_tool.lint.rule import (
    BatchCheck,
    ChangeCheck,
    Context,
    Fault,
    JobCheck,
    OutputCheck,
    RecipeCheck,
    Rule,
    SetCheck,
    Severity,
    ShellCheck,
)
from feedstock_tool.lint.rules import all_rules
from feedstock_tool.lint.scripts.gathering import scripts_of
from feedstock_tool.lint.suppression import ignored_in, is_suppressed, skipped_by
from feedstock_tool.names import builtin_names
from feedstock_tool.policy import Policy, load_policy
from feedstock_tool.processes import each
from feedstock_tool.pythons import CURRENT_PYTHONS
from feedstock_tool.recipe.discovery import Feedstock, feedstock_at
from feedstock_tool.recipe.model import Recipe
from feedstock_tool.recipe.reader import ReadOptions, load_pinning, read_recipe
from feedstock_tool.settings import Settings

# A recipe with one of these faults was not checked in full, so they are reported whatever is selected.
_BLOCKING = ("unreadable", "uneven-zip-keys")
# No comment or setting lets these through to a build.
_UNFINISHED = ("open-item", "merge-conflict")
_RECIPES_PER_PROCESS = 40  # fewer are not worth starting one for


def find_rule(id: str) -> Rule:
    rules = {rule.id: rule for rule in all_rules()}
    if id not in rules:
        help = did_you_mean(id, rules, "`feedstock-tool rule` lists them")
        raise UsageError(f"there is no rule `{id}`", help=help)
    return rules[id]


@dataclass(frozen=True)
class Linter:
    """What to check. It holds only plain values, so that it can be sent to other processes."""

    ids: tuple[str, ...]
    policy: Policy
    ignore_in: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    pinning: Path | None = None
    changed_since: str | None = None
    channels: tuple[str, ...] = ()
    pythons: tuple[str, ...] = CURRENT_PYTHONS  # for a feedstock that lists none
    toolkits: Toolkits = field(default_factory=built_in_toolkits)

    @classmethod
    def configured(
        cls,
        settings: Settings,
        select: Collection[str] = (),
        ignore: Collection[str] = (),
        changed_since: str | None = None,
        channels: tuple[str, ...] = (),
        *more_roots: Path,
    ) -> "Linter":
        """A rule that is selected by name runs even if the settings ignore it.

        The lint_rules/ of `more_roots` hold beside those of the settings.
        """
        for id in chain(select, ignore, settings.ignore, *settings.ignore_in.values()):
            find_rule(id)  # refuses an unknown one
        if select:
            chosen = [*select, *_BLOCKING]
        else:
            chosen = [r.id for r in all_rules() if r.id not in settings.ignore or r.id in _UNFINISHED]
        ids = tuple(id for id in dict.fromkeys(chosen) if id not in ignore)
        pythons = [*CURRENT_PYTHONS, *(python.removesuffix("t") for python in settings.matrix.python)]
        return cls(
            ids,
            load_policy(settings.root, *more_roots),
            settings.ignore_in,
            settings.pinning,
            changed_since,
            channels,
            tuple(dict.fromkeys(pythons)),
            settings.toolkits,
        )

    def lint(self, feedstocks: Sequence[Feedstock]) -> Iterator[Finding]:
        """The findings of each feedstock in turn. Results wait on disk, so that memory stays flat."""
        with tempfile.SpooledTemporaryFile(max_size=1_000_000) as spool:

            def results() -> Iterator[_Result]:
                spool.seek(0)
                return (pickle.load(spool) for _ in feedstocks)

            made: dict[str, list[Path]] = {}
            for result in each(partial(_lint_one, self), feedstocks, _RECIPES_PER_PROCESS):
                pickle.dump(result, spool)
                for product in result[1]:
                    roots = made.setdefault(product.name, [])
                    if self.policy.for_package(product.name):
                        roots.append(product.root)
            partners = self._partners(made)
            known = made.keys() | {product.name for product in partners}
            products = [
                product if self.channels else product.needing_only(known)
                for _, found in results()
                for product in found
            ]
            across = self._across([*products, *partners])
            for feedstock, (findings, _) in zip(feedstocks, results(), strict=True):
                yield from sorted([*findings, *across.pop(feedstock.recipe, ())], key=_place)
            yield from chain(*across.values())

    def new_error(self, before: Sequence[Feedstock], after: Sequence[Feedstock]) -> Finding | None:
        """An error that an edit of some feedstocks would bring. Lines may move, so errors are counted."""

        def errors(feedstocks: Sequence[Feedstock]) -> dict[tuple[str, Path], list[Finding]]:
            found: dict[tuple[str, Path], list[Finding]] = {}
            for finding in (f for f in self.lint(feedstocks) if f.severity is Severity.ERROR):
                found.setdefault((finding.rule, finding.location.path), []).append(finding)
            return found

        now = errors(after)
        known = errors(before) if now else {}
        return next((found[-1] for kind, found in now.items() if len(found) > len(known.get(kind, ()))), None)

    def _across(self, products: Sequence[Product]) -> dict[Path, list[Finding]]:
        """The findings of the rules that compare feedstocks, by their recipe."""
        found: dict[Path, list[Finding]] = {}
        for rule in _rules(self.ids, SetCheck):
            for finding in _findings(rule, [_Call((products, self.context()))], Path(), frozenset()):
                path = finding.location.path
                is_off = rule.id in ignored_in(Feedstock(path).name, self.ignore_in)
                if path == Path() or not (is_off or is_suppressed(finding, read_text(path))):
                    found.setdefault(path, []).append(finding)
        return found

    def context(self) -> Context:
        return Context(self.policy, builtin_names(), _all_ids(), self.toolkits, self.channels)

    @property
    def read_options(self) -> ReadOptions:
        return _read_options(self.pinning, self.pythons)

    def read(self, feedstock: Feedstock) -> Recipe:
        return read_recipe(feedstock, self.read_options)

    def _partners(self, made: Mapping[str, list[Path]]) -> list[Product]:
        """The packages that a package rule ties to those made, where their feedstocks lie beside them."""
        folders = {
            Path(os.path.normpath(root / ".." / folder))
            for package, roots in made.items()
            for root in roots
            for rule in self.policy.for_package(package, "exact-pin", "lockstep")
            for name in rule.values
            if name not in made
            for folder in (name, f"{name}-feedstock")
        }
        found = filter(None, map(feedstock_at, sorted(folders)))
        return [
            product for feedstock in found for product in products_of(self.read(feedstock), is_checked=False)
        ]


@cache
def _all_ids() -> frozenset[str]:
    return frozenset(rule.id for rule in all_rules())


@cache
def _rules(ids: tuple[str, ...], kind: object) -> list[Rule]:
    """The chosen rules whose signature is that of one kind of check."""
    parameters = tuple(get_args(kind)[0])
    return [rule for rule in all_rules() if rule.id in ids and rule.given == parameters]


@cache
def _read_options(pinning: Path | None, pythons: tuple[str, ...]) -> ReadOptions:
    return ReadOptions(pythons=pythons, pinning=load_pinning(pinning), probe=True)


_Result = tuple[list[Finding], list[Product]]


class _Call(NamedTuple):
    """One run of a rule's function."""

    arguments: tuple[object, ...]
    job: str = ""  # the id of the job that it looks at, if it looks at only one


def _lint_one(linter: Linter, feedstock: Feedstock) -> _Result:
    recipe = linter.read(feedstock)
    context = linter.context()
    ignored = ignored_in(feedstock.name, linter.ignore_in) | skipped_by(recipe.forge_config)
    built = frozenset(job.id for job in recipe.jobs if job.is_built)

    def run(kind: object, calls: Sequence[_Call]) -> Iterator[Finding]:
        for rule in _rules(linter.ids, kind) if calls else ():
            if rule.id not in ignored or rule.id in _UNFINISHED:
                yield from _findings(rule, calls, feedstock.recipe, built)

    shell_scripts, batch_scripts = scripts_of(recipe)
    findings = [
        *run(RecipeCheck, [_Call((recipe, context))]),
        *run(JobCheck, [_Call((job, context), job.id) for job in recipe.jobs]),
        *run(OutputCheck, [_Call((o, job, context), job.id) for job in recipe.jobs for o in job.outputs]),
        *run(ShellCheck, [_Call((script, context)) for script in shell_scripts]),
        *run(BatchCheck, [_Call((script, context)) for script in batch_scripts]),
    ]
    if linter.changed_since:
        from feedstock_tool.lint.history import as_it_was  # GitPython is slow to import

        with as_it_was(feedstock, linter.changed_since) as earlier:
            if earlier:
                findings += run(ChangeCheck, [_Call((linter.read(earlier), recipe, context))])
    standing = [f for f in findings if f.rule in _UNFINISHED or not is_suppressed(f, _text_at(f, recipe))]
    return standing, products_of(recipe) if _rules(linter.ids, SetCheck) else []


def _text_at(finding: Finding, recipe: Recipe) -> str:
    path = finding.location.path
    if path is recipe.feedstock.recipe:
        return recipe.text
    return recipe.folder.text(os.path.relpath(path, recipe.folder.path)) or ""


def _place(finding: Finding) -> tuple[Location, str, str]:
    return finding.location, finding.rule, finding.message


def _findings(rule: Rule, calls: Iterable[_Call], path: Path, built: frozenset[str]) -> list[Finding]:
    """Faults with one place and message are one finding, which is an error if any of them is.

    `built` holds the ids of the jobs that the feedstock has, as opposed to those that are only checked.
    """
    check: Callable[..., Iterable[Fault]] = rule.check
    try:
        found = [(fault, job) for arguments, job in calls for fault in check(*arguments)]
    except UsageError:
        raise
    except Exception as error:  # one faulty rule must not hide what the others find
        message = f"the rule failed, and checked nothing here: {error!r}"
        help = f"this is a bug in feedstock-tool; please report it, and meanwhile ignore {rule.id}"
        return [Finding(rule.id, Severity.ERROR, Location(path), message, help)]
    if not found:
        return []
    merged: dict[tuple[Location, str], tuple[Fault, dict[str, None]]] = {}
    for fault, job in found:
        _, jobs = merged.setdefault((fault.location, fault.message), (fault, {}))
        jobs.update(dict.fromkeys(filter(None, (job, *fault.jobs))))
        if (fault.severity or rule.severity) is Severity.ERROR:
            merged[fault.location, fault.message] = fault, jobs
    findings = []
    for fault, jobs in merged.values():
        own = tuple(job for job in jobs if job in built)
        said = fault.severity or rule.severity, fault.location, fault.message, fault.help, fault.fix
        findings.append(Finding(rule.id, *said, own or tuple(jobs), len(built) if own else 0))
    return findings
