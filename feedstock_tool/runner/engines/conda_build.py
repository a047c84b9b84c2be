"""Runs conda-build for one job."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from rattler import RepoDataRecord

from feedstock_tool.diagnostics import UsageError
from feedstock_tool.files import remove_folder
from feedstock_tool.runner.engines.base import Engine, channel_options
from feedstock_tool.runner.engines.small_channel import write_small_channel
from feedstock_tool.runner.engines.variant_file import variant_file
from feedstock_tool.runner.failures import Failure, Stage
from feedstock_tool.runner.hook import HOOK_VARIABLE
from feedstock_tool.runner.sources import replaced_sources, with_hash
from feedstock_tool.upstream.channels import install_records
from feedstock_tool.upstream.package_store import link_for_rattler
from feedstock_tool.yaml_nodes import Node

CONDA_BUILD = "conda-build >=25"
_COMPRESSION = 12  # at conda-build's 19, packing a large library takes longer than all the rest
_PREFIX_LENGTH = 255  # to which conda-build pads the host environment's path
_HASH_KEYS = ("md5", "sha1", "sha224", "sha256")  # the first that a source has goes into its cached name
_SETTINGS = {
    "CONDA_CHANNEL_PRIORITY": "strict",  # as the job was solved, and as rattler-build solves
    "CONDA_SAFETY_CHECKS": "disabled",  # the store checked each hash
    "CONDA_NUMBER_CHANNEL_NOTICES": "0",
    "CONDA_NOTIFY_OUTDATED_CONDA": "false",
    "CONDA_REGISTER_ENVS": "false",
}


def check_folder(folder: Path) -> None:
    """Refuses a path through a folder called `t`: conda takes `/t/NAME` for a token, even in a local URL."""
    if "t" in folder.absolute().parent.parts:
        message = f"conda-build cannot use {folder.absolute()}, as conda misreads a folder called `t`"
        raise UsageError(message, help="choose another place, with -o or FEEDSTOCK_TOOL_CACHE")


class CondaBuild(Engine):
    @property
    def build_folder(self) -> Path:
        return self.place.scratch / "work"

    @property
    def source_folders(self) -> list[Path]:
        return [self.build_folder / "work"]

    def install(self, records: Sequence[RepoDataRecord], prefix: Path) -> None:
        cache = self.place.scratch / "linked-packages"
        link_for_rattler(records, cache)
        install_records(records, prefix, cache)

    @property
    def _caches(self) -> Path:
        return self.place.caches / "conda"

    def build(
        self,
        records: Sequence[RepoDataRecord],
        local: Mapping[int, Path],
        given: Mapping[int, Path],
        stamp: Mapping[str, str],
    ) -> Path:
        scratch = self.place.scratch
        sources = self._caches / "src_cache"
        sources.mkdir(parents=True, exist_ok=True)
        checkouts = {number: path for number, path in local.items() if path.is_dir()}
        for number in local.keys() - checkouts.keys():
            target = sources / _cached_name(self.job.sources[number])
            target.unlink(missing_ok=True)
            os.link(local[number], target)
        files = {"--variant-config-files": variant_file(self.job) + self._exported_keys()}
        passed = {entry.partition("=")[0] for entry in self.job.document["build"]["script_env"].texts}
        if "MAX_JOBS" not in passed:
            files["--append-file"] = json.dumps({"build": {"script_env": ["MAX_JOBS"]}})
        if given or checkouts:
            files["--clobber-file"] = json.dumps({"source": replaced_sources(self.job, checkouts, given)})
        arguments: list[object] = [self.job.feedstock.recipe_folder.absolute(), "--no-test"]
        arguments += ["--croot", self.build_folder, "--keep-old-work"]
        for option, text in files.items():
            (path := scratch / f"{option[2:]}.yaml").write_text(text, encoding="utf-8")
            arguments += [option, path]
            self.commands.note(f"{path.name}:\n{text}")
        arguments += ["--output-folder", scratch / "packages", "--cache-dir", self._caches]
        arguments += ["--package-format", "2", "--zstd-compression-level", _COMPRESSION]
        arguments += ["--extra-meta", *map("=".join, stamp.items())]
        # Outputs are solved only after the compilation, when it is too late to try again.
        self._run(Stage.COMPILE, arguments, None if self.job.document["outputs"] else records)
        self._undo_moves()
        return scratch / "packages"

    def _undo_moves(self) -> None:
        """Restores the names of the folders that conda-build kept and renamed, so that their paths work."""
        host = f"{self.build_folder / '_h_env'}{'_placehold' * 26}"[:_PREFIX_LENGTH]
        for pattern, original in (
            ("work_moved_*", self.build_folder / "work"),
            ("_h_env_moved_*", Path(host)),
        ):
            if moved := max(self.build_folder.glob(pattern), key=os.path.getctime, default=None):
                remove_folder(original)
                moved.rename(original)

    def _exported_keys(self) -> str:
        """Extra variant keys that get BASH_ENV and MAX_JOBS to outputs, which may inherit no `script_env`.

        A key that the recipe names would enter the file name, so such a recipe must pass it on itself.
        """
        folder = self.job.folder
        texts = [folder.text(name) or "" for name in folder.names if name.endswith((".sh", "meta.yaml"))]
        limit = {"MAX_JOBS": self.environment["MAX_JOBS"]} if self.job.document["outputs"] else {}
        return "".join(
            f"{key}:\n  - {json.dumps(value)}\n"
            for key, value in (HOOK_VARIABLE | limit).items()
            if not any(key in text for text in texts)
        )

    def test(self, package: Path, records: Sequence[RepoDataRecord]) -> None:
        self._run(Stage.TEST, ["--test", package, "--croot", self.place.scratch / "tests"], records)

    def _run(
        self, stage: Stage, arguments: Sequence[object], records: Sequence[RepoDataRecord] | None
    ) -> None:
        scratch = self.place.scratch
        command = [self.program("conda-build", CONDA_BUILD), *arguments]
        command += ["--no-build-id", "--no-anaconda-upload", "--override-channels"]

        def run(channels: Sequence[str], cache: Path) -> None:
            environment = {**self.environment, **_SETTINGS, "CONDA_PKGS_DIRS": str(cache)}
            self.commands.run(stage, [*command, *channel_options(channels)], scratch, environment)

        if records is not None:
            self.commands.say(f"fetching {len(records)} packages")
            channel = write_small_channel(scratch / "solved", scratch / "pkgs", self.job.platform, records)
            try:
                return run([channel], scratch / "pkgs")
            except Failure as failure:
                if failure.stage is not Stage.SOLVE:
                    raise
            self.commands.say(
                "conda-build needs more than was solved for it; trying again with the whole channels"
            )
        return run(self.channels, self._caches / "pkgs")


def _cached_name(source: Node) -> str:
    """The name under which conda-build looks for a source in its cache. Without a suffix it has no hash."""
    name = Path(source["fn"].text or source["url"].texts[0]).name
    digest = next((source[key].text for key in _HASH_KEYS if source[key]), "")
    return with_hash(name, digest) if digest and "." in name else name
