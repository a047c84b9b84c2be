"""Runs rattler-build for one job."""

import codecs
import json
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from rattler import RepoDataRecord

from feedstock_tool.credentials import without_credentials
from feedstock_tool.files import read_text
from feedstock_tool.runner.engines.base import Engine, channel_options
from feedstock_tool.runner.engines.rattler_logins import configuration_options, login_variables
from feedstock_tool.runner.engines.variant_file import variant_file
from feedstock_tool.runner.failures import Failure, Stage
from feedstock_tool.runner.sources import are_all_at_the_top, replaced_sources
from feedstock_tool.upstream.channels import install_records
from feedstock_tool.upstream.downloads import file_name
from feedstock_tool.upstream.package_store import link_for_rattler

RATTLER_BUILD = "rattler-build >=0.63"
_SOURCE = re.compile(r"^source:.*\n(?:(?:[ #-].*)?\n)*", re.MULTILINE)
_PLAIN_LOG = ("--log-style", "plain", "--color", "never", "--wrap-log-lines=false")
_PASSED = re.compile(
    r"(?i)(CONDA|RATTLER|SSL|LC)_\w+|\w+_(PROXY|CA_BUNDLE)|BASH_ENV|CPU_COUNT|HOME|LANG|MAX_JOBS|PATH|TMPDIR|USER"
)


class RattlerBuild(Engine):
    @property
    def build_folder(self) -> Path:
        return self.place.scratch / "packages/bld"

    @property
    def source_folders(self) -> list[Path]:
        return sorted(self.build_folder.glob("*/work"))

    @property
    def _cache(self) -> Path:
        return Path(self.environment.get("RATTLER_CACHE_DIR", self.place.caches / "rattler"))

    def install(self, records: Sequence[RepoDataRecord], prefix: Path) -> None:
        self._supply(records)
        install_records(records, prefix, self._cache / "pkgs")

    def _supply(self, records: Sequence[RepoDataRecord]) -> None:
        """Lets jobs that run at once share one copy of each package. A cache of the user's is left alone."""
        if "RATTLER_CACHE_DIR" not in self.environment:
            link_for_rattler(records, self._cache / "pkgs")

    def build(
        self,
        records: Sequence[RepoDataRecord],
        local: Mapping[int, Path],
        given: Mapping[int, Path],
        stamp: Mapping[str, str],
    ) -> Path:
        scratch = self.place.scratch
        self.commands.say(f"fetching {len(records)} packages")
        self._supply(records)
        (scratch / "variant.yaml").write_text(variant_file(self.job), encoding="utf-8")
        arguments: list[object] = ["build", "--recipe", self._recipe(local, given), "--test", "skip"]
        arguments += ["--ignore-recipe-variants", "--variant-config", scratch / "variant.yaml"]
        arguments += ["--output-dir", scratch / "packages", "--package-format", "conda:12"]
        arguments += ["--no-build-id", "--keep-build"]
        arguments += (part for pair in stamp.items() for part in ("--extra-meta", "=".join(pair)))
        help = subprocess.run([self._program(), "build", "--help"], capture_output=True, text=True).stdout
        if "--env-isolation" in help:  # which would keep MAX_JOBS out; `_run` isolates instead
            arguments += ["--env-isolation", "none"]
        self._run(Stage.COMPILE, arguments)
        return scratch / "packages"

    def test(self, package: Path, records: Sequence[RepoDataRecord]) -> None:
        """rattler-build fetches the test environments into a temporary cache, whatever its own one holds."""
        self._run(
            Stage.TEST, ["test", "--package-file", package, "--channel", package.parent.parent.as_uri()]
        )

    def _program(self) -> Path:
        return self.program("rattler-build", RATTLER_BUILD)

    def _recipe(self, local: Mapping[int, Path], given: Mapping[int, Path]) -> Path:
        """The recipe to build: a copy that names the local sources, as rattler-build has no such option."""
        feedstock = self.job.feedstock
        if not are_all_at_the_top(self.job):
            if given:
                raise Failure(
                    Stage.SOURCE, "--source cannot replace the sources of outputs", help="edit the recipe"
                )
            local = {}
        # rattler-build takes a byte-order mark for text, and the copy has none.
        if not local and not given and not feedstock.recipe.read_bytes().startswith(codecs.BOM_UTF8):
            return feedstock.recipe.absolute()
        copy = shutil.copytree(feedstock.recipe_folder, self.place.scratch / "recipe") / feedstock.recipe.name
        linked = {n: path if path.is_dir() else self._under_own_name(n, path) for n, path in local.items()}
        block = f"source: {json.dumps(replaced_sources(self.job, linked, given))}\n\n"
        copy.write_text(
            _SOURCE.sub(lambda _: block, read_text(feedstock.recipe) + "\n", count=1), encoding="utf-8"
        )
        return copy

    def _under_own_name(self, number: int, download: Path) -> Path:
        """Links a download under the name in its URL, which the script sees if it is not an archive."""
        name = Path(file_name(self.job.sources[number]["url"].texts[0])).name
        link = self.place.scratch / "downloads" / str(number) / name
        link.parent.mkdir(parents=True)
        os.link(download, link)
        return link

    def _run(self, stage: Stage, arguments: Sequence[object]) -> None:
        named = set(re.findall(r"""env\.\w+\(\s*["'](\w+)""", read_text(self.job.feedstock.recipe)))
        named.update(self.job.environment_names, self.job.native["build"]["script"]["secrets"].texts)
        if any(channel.startswith("s3://") for channel in self.channels):
            named.update(name for name in self.environment if name.startswith("AWS_"))
        environment = {
            name: value
            for name, value in self.environment.items()
            if _PASSED.fullmatch(name) or name in named
        }
        environment["RATTLER_CACHE_DIR"] = str(self._cache)
        program = self._program()
        environment["PATH"] += f"{os.pathsep}{program.parent}"  # it looks for patchelf there
        environment |= login_variables(self.channels, self.place.scratch)
        command = [
            program,
            *arguments,
            *_PLAIN_LOG,
            *configuration_options(self.channels, self.place.scratch),
        ]
        command += channel_options(list(map(without_credentials, self.channels)))
        self.commands.run(stage, command, self.place.scratch, environment)
