"""`feedstock-tool bump`."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click

from feedstock_tool.cli.options import (
    channel_option,
    echo_json,
    output_format,
    paths_argument,
    pinning_option,
    with_settings,
)
from feedstock_tool.cli.progress import Progress
from feedstock_tool.cli.terminal import show
from feedstock_tool.diagnostics import UsageError, counted, shown
from feedstock_tool.settings import Settings


@click.command(short_help="Move feedstocks to new upstream releases.")
@paths_argument
@click.option("--to", "named", metavar="VERSION", help="This version, in place of the newest.")
@click.option("--rebuild", is_flag=True, help="Keep the versions, and raise the build numbers.")
@click.option("--reason", metavar="TEXT", help="Why it is rebuilt, for the commit and the pull request.")
@click.option("--dry-run", is_flag=True, help="Show what is out of date, with the diff, and write nothing.")
@click.option("--commit", is_flag=True, help="Commit each group on a branch; the files here stay.")
@click.option("--pr", is_flag=True, help="Also push each branch, and open or update its pull request.")
@click.option(
    "--for-mending",
    is_flag=True,
    help="Bump only if `bump-mends` is set, and print the feedstocks that changed.",
)
@click.option(
    "--mends",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Add the edits in the JSON of `build --fix`.",
)
@channel_option
@pinning_option
@output_format()
@with_settings
def bump(
    paths: tuple[Path, ...],
    named: str | None,
    rebuild: bool,
    reason: str | None,
    dry_run: bool,
    commit: bool,
    pr: bool,
    for_mending: bool,
    mends: Path | None,
    settings: Settings,
    output_format: str,
) -> None:
    """Move feedstocks to new upstream releases. Those in lockstep move together, or not at all.

    \b
    Examples:
      feedstock-tool bump --dry-run
      feedstock-tool bump feedstocks/jax-cuda12-plugin --to 0.9.0
      feedstock-tool bump feedstocks/flashinfer --rebuild --reason "pytorch 2.10"
      GITHUB_TOKEN=... feedstock-tool bump --pr
    """
    from feedstock_tool.bump import branches, delivery, report
    from feedstock_tool.bump.choice import is_version
    from feedstock_tool.bump.mends import add_mends, read_mends
    from feedstock_tool.bump.outcome import Outcome, Status
    from feedstock_tool.bump.pull_requests import Proposer
    from feedstock_tool.bump.run import Bumper, Request
    from feedstock_tool.recipe.discovery import find_feedstocks

    if named is not None and not is_version(named := re.sub(r"^[vV](?=\d)", "", named.strip())):
        raise UsageError(f"`{named}` is not a version", help="give one such as 1.5.0")
    if rebuild and named is not None:
        raise UsageError("--rebuild keeps the version, and --to names another", help="give one of them")
    if reason is not None and not rebuild:
        raise UsageError("--reason says why a feedstock is rebuilt", help="add --rebuild")
    if for_mending and (dry_run or commit or pr):
        raise UsageError("--for-mending writes the files here", help="leave out --dry-run, --commit and --pr")
    mended = read_mends(mends) if mends else []
    request = Request(named, (reason or "").strip() if rebuild else None, not (dry_run or commit or pr))
    feedstocks = find_feedstocks(paths)
    deliver: Callable[[Sequence[Outcome]], None] = partial(delivery.deliver, way=delivery.write)
    if (commit or pr) and not dry_run:
        repositories = {r.top: r for r in (branches.Repository(feedstock.root) for feedstock in feedstocks)}
        if len(repositories) > 1:
            raise UsageError("the feedstocks are in several git repositories", help="run bump in each")
        (repository,) = repositories.values()
        on_branch = partial(delivery.deliver, way=repository.put_on_branch)
        deliver = Proposer(repository).propose_all if pr else on_branch
    with Progress(f"checking {counted(len(feedstocks), 'feedstock')}") as progress:
        bumper = Bumper(settings, request, lambda message: progress.announce(report.plain(message)))
        outcomes = [] if for_mending and not settings.bump_mends else bumper.outcomes(feedstocks)
        add_mends(outcomes, mended)
        if not dry_run:
            deliver(outcomes)
    if output_format == "json":
        echo_json(report.as_json(outcomes))
    elif for_mending:
        for member in (member for outcome in outcomes for member in outcome.members if member.changes):
            show(shown(member.feedstock.root))
    else:
        show("\n".join(report.as_text(outcomes, with_diff=dry_run)))
    if any(outcome.status is Status.FAILED for outcome in outcomes):
        raise SystemExit(1)
