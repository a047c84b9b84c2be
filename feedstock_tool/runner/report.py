"""What `build` tells the user at its end."""

import html
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from feedstock_tool.derive.table import job_table, table_lines
from feedstock_tool.diagnostics import counted, shown
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.channel.installing import install_advice, with_requirements
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.runner.published.channel import PublishedChannel
from feedstock_tool.runner.results import Result, Status
from feedstock_tool.runner.watch.record import Counts
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.channels import native_platform


def _tables(results: Sequence[Result]) -> Iterator[tuple[str, list[list[str]]]]:
    """For each feedstock, what became of the jobs of each toolkit and capability."""
    by_id = {result.job.id: result for result in results}

    def cell(jobs: list[Job]) -> str:
        counts = Counter(by_id[job.id].label for job in jobs)
        return ", ".join(f"{count} {text}" if len(jobs) > 1 else text for text, count in counts.items())

    for name in dict.fromkeys(result.job.feedstock.name for result in results):
        yield name, job_table([result.job for result in results if result.job.feedstock.name == name], cell)


def _remarks(result: Result) -> list[str]:
    remarks = [f"warning: {text}" for text in result.warnings]
    remarks += (f"not checked: {text}" for text in result.unchecked)
    if result.estimate:
        remarks.append(f"the real build will take {result.estimate}")
    return [*remarks, f"GPU test {result.gpu_test}"] if result.gpu_test else remarks


def _total(results: Sequence[Result]) -> str:
    return ", ".join(
        f"{count} {status}" for status, count in Counter(result.status for result in results).items()
    )


def _versions(result: Result) -> Iterator[str]:
    """The solved versions of what the recipe names. JSON has those of their dependencies too."""
    for output in (output for output in result.job.outputs if output.name in result.solved):
        for environment, versions in result.solved[output.name].items():
            sections = ("run", "test") if environment == "test" else (environment,)
            names = dict.fromkeys(requirement.name for requirement in output.required(*sections))
            if listed := ", ".join(f"{name} {versions[name]}" for name in names if name in versions):
                whose = f" of {output.name}" if len(result.job.outputs) > 1 else ""
                yield f"{environment}{whose}: {listed}"


def as_text(results: Sequence[Result], debug_options: str) -> str:
    """The results as text. `debug_options` are the options that `debug` needs to find this channel."""
    lines = []
    first_with: dict[str, str] = {}
    for result in results:
        lines.append(f"{result.status:8} {result.job.id}")
        details = [*map(shown, result.packages), *_versions(result), *_remarks(result)]
        details += (f"published: {name}" for name in result.published)
        if result.device_code:
            details.append(f"device code: {', '.join(result.device_code)}")
        if result.compile_cache != Counts():
            details.append(f"compile cache: {result.compile_cache}")
        lines += (f"{'':8} {detail}" for detail in details)
        if result.problem:
            first = first_with.setdefault(result.problem, result.job.id)
            problem = result.problem if first == result.job.id else f"as for {first}"
            log = f"\nthe whole log: {shown(result.log)}" if result.log else ""
            debug = (
                f"\nto look into it: feedstock-tool debug {result.job.id}{debug_options}"
                if result.is_kept
                else ""
            )
            lines.append(textwrap.indent(f"{result.failure}: {problem}{log}{debug}", "    "))
    for name, table in _tables(results):
        if rows := table_lines(table):
            lines += ["", name, *(f"  {row}" for row in rows)]
    return "\n".join([*lines, "", _total(results)])


def how_to_install(results: Sequence[Result], output: Path, settings: Settings) -> str:
    """The command for the packages in the local channel, or else for those that are published."""
    made = [path.name.rsplit("-", 2)[0] for result in results for path in result.packages]
    names = [Path(name).name.rsplit("-", 2)[0] for result in results for name in result.published]
    if not made and not names:
        return ""
    if narrowed := next((result.job.narrowed_to for result in results if result.job.narrowed_to), ""):
        advice = install_advice(
            output, made, LocalChannel(output, native_platform()).records(), settings.channels
        )
        return f"This build is for trying on a {narrowed} card, and `publish` refuses it.\n{advice}"
    channel = PublishedChannel(settings.publish_to)
    subdirs = ("noarch", native_platform()) if settings.publish_to else ()
    published = [record for subdir in subdirs for record in channel.listing(subdir).values()]
    if not made:
        place = channel.folder or channel.address
        listed = [name for name in names if any(record["name"] == name for record in published)]
        return install_advice(place, listed, published, settings.channels, bool(channel.store))
    local = LocalChannel(output, native_platform()).records()
    # The local channel has only those published builds that a job has used, and would hide the others.
    files = {record["fn"] for record in local}
    needed = with_requirements(made, [*local, *(r for r in published if r["name"] not in made)])
    if lacking := next((record["name"] for record in needed if record["fn"] not in files), None):
        return f"To install, run `feedstock-tool publish` first: {shown(output)} lacks builds of {lacking}."
    return install_advice(output, made, local, settings.channels)


def after_stopping(results: Sequence[Result], uses_cache: bool) -> str:
    """What a run that is stopped by a signal has kept, and how to go on."""
    done = sum(result.status in (Status.BUILT, Status.SKIPPED) for result in results)
    kept = [f"the packages of {counted(done, 'finished job')}"] if done else []
    kept += (["each file that was compiled"] if uses_cache else []) + ["any package that awaits its tests"]
    return f"stopped; kept are {', and '.join(kept)}\nhelp: run the same command again to go on from there"


def as_summary(results: Sequence[Result]) -> str:
    """The results for a GitHub run's summary page, as HTML so that no recipe or log can add markup."""

    def tag(name: str, text: str) -> str:
        return f"<{name}>{html.escape(text).replace(chr(10), '&#10;')}</{name}>"

    parts = [tag("h2", f"feedstock-tool build: {_total(results)}")]
    for name, (header, *rows) in _tables(results):
        cells = ([tag("th", text) for text in header], *([tag("td", text) for text in row] for row in rows))
        parts += [tag("h3", name), "<table>", *(f"<tr>{''.join(row)}</tr>" for row in cells), "</table>"]
    for result in results:
        if text := "\n".join(filter(None, [result.problem, *_remarks(result)])):
            parts += [tag("h4", f"{result.job.id}: {result.label}"), tag("pre", text)]
    return "\n".join(parts) + "\n\n"


def as_json(result: Result) -> dict[str, object]:
    job = result.job
    return {
        "id": job.id,
        "status": result.status,
        "seconds": round(result.seconds, 1),
        "packages": list(map(shown, result.packages)),
        "published": list(result.published),
        "log": result.log and shown(result.log),
        "problem": result.problem,
        "failure": result.failure,
        "feedstock": job.feedstock.name,
        "platform": job.platform,
        "toolkit": job.toolkit,
        "capability": job.capability,
        "python": job.python,
        "pytorch": job.pytorch,
        "device_code": list(result.device_code),
        "warnings": list(result.warnings),
        "gpu_test": result.gpu_test or None,
        "compile_cache": asdict(result.compile_cache),
        "solved": result.solved or None,
        "calls": result.calls and shown(result.calls),
        "unchecked": list(result.unchecked),
        "estimate": result.estimate and asdict(result.estimate),
    }
