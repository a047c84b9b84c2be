"""A fault as it is reported."""

from dataclasses import dataclass

from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.rule import Fix, Severity


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str
    severity: Severity
    location: Location
    message: str
    help: str
    fix: Fix | None = None
    variants: tuple[str, ...] = ()  # the ids of the jobs that it affects
    variant_count: int = 0  # how many jobs the recipe has; 0 if it affects only those that are not built
