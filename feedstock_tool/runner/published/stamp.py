"""What a package says of the job that made it. No job's record is published, so this takes its place."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rattler.package_streaming import PackageArchive

from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.inputs import sources_digest
from feedstock_tool.runner.own_trees import working_tree_of
from feedstock_tool.runner.published.contents import contents_digest, first_contents_digest, script_digest
from feedstock_tool.runner.sources import replacements

_JOB = "feedstock-tool-job"
_CONTENTS = "feedstock-tool-contents-2"  # the number is the format of the digest
_FIRST_CONTENTS = "feedstock-tool-contents-1"
_SOURCES = "feedstock-tool-sources-1"
_COMMIT = "feedstock-tool-commit"
_NARROWED = "feedstock-tool-narrowed-to"
UNCOMMITTED = "+changes"  # follows the commit of a working tree that differed from it
_ABOUT, _VARIANT = "info/about.json", "info/hash_input.json"
_SCRIPTS = ("info/recipe/parent/build.sh", "info/recipe/build.sh")


@dataclass(frozen=True)
class Stamp:
    """A package's job, and digests of its recipe and sources. All are empty if another tool built it."""

    job: str = ""
    contents: str = ""
    sources: str = ""  # of what `--source` gave
    variant: Mapping[str, str] = field(default_factory=dict)  # from which the build tool made the hash
    # A stamp of format 1 has this digest in place of `contents`. It missed changes inside a script's
    # here-documents, so the package's own copy of build.sh is compared too.
    first_contents: str = ""
    script: str = ""
    commit: str = ""  # of the working tree that it was built from
    narrowed_to: str = ""  # the one target that it was narrowed to, such as `sm_90`

    @classmethod
    def of_job(cls, job: Job, given: Mapping[int, Path], output: Path) -> "Stamp":
        replaced = replacements(job, given)
        tree = None if 0 in given else working_tree_of(job)
        sources = sources_digest(replaced, output) if replaced else ""
        commit = tree.commit + (UNCOMMITTED if tree.changes() else "") if tree else ""
        target = job.narrowed_to and f"sm_{job.narrowed_to.replace('.', '')}"
        return cls(job.id, contents_digest(job, output), sources, commit=commit, narrowed_to=target)

    @classmethod
    async def in_package(cls, package: PackageArchive) -> "Stamp":
        files = await package.read_files([_ABOUT, _VARIANT, *_SCRIPTS])
        about, variant = (json.loads(files[name] or b"{}") for name in (_ABOUT, _VARIANT))
        extra = about.get("extra") or {}
        job, contents, sources, first, commit = (
            str(extra.get(key, "")) for key in (_JOB, _CONTENTS, _SOURCES, _FIRST_CONTENTS, _COMMIT)
        )
        text = next(filter(None, map(files.get, _SCRIPTS)), b"") if first else b""
        script = script_digest(text.decode("utf-8-sig", "replace").replace("\r\n", "\n")) if text else ""
        return cls(
            job,
            contents,
            sources,
            {key: str(value) for key, value in variant.items()},
            first,
            script,
            commit.removeprefix("git:"),
            str(extra.get(_NARROWED, "")),
        )

    @classmethod
    async def in_file(cls, path: Path) -> "Stamp":
        return await cls.in_package(await PackageArchive.from_path(path))

    def as_extra(self) -> dict[str, str]:
        """The entries for the `extra` section of a package's about.json."""
        entries = {
            _JOB: self.job,
            _CONTENTS: self.contents,
            _SOURCES: self.sources,
            _NARROWED: self.narrowed_to,
        }
        entries[_COMMIT] = (
            self.commit and f"git:{self.commit}"
        )  # a build tool could read a bare one as a number
        return {key: value for key, value in entries.items() if value}

    def is_of_another_recipe(self, job: Job, now: "Stamp", output: Path) -> bool:
        """Whether the job, whose stamp is `now`, has changed since this stamp's package was built."""
        if not self.first_contents:
            return self.contents not in ("", now.contents)
        script = job.folder.text("build.sh")
        has_new_script = bool(self.script and script and self.script != script_digest(script))
        return has_new_script or self.first_contents != first_contents_digest(job, output)
