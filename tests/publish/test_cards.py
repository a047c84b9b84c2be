"""Each installer gives each card a build that runs on it, or no solution.

The packages hold no code, and have the requirements that `render` writes today or wrote in the last release.
"""

import json
import shutil
from pathlib import Path

import pytest

from feedstock_tool.files import digest_of
from tests.cards import INSTALLERS, Machine, conda_forge_definition
from tests.releases import SECOND, run_release, unpacked_release
from tests.support import ROOT, write, write_channel

pytestmark = pytest.mark.conda

RECIPE = """
context:
  cards: ">=${{ cuda_arch }},<${{ (cuda_arch | split('.'))[0] | int + 1 }}"
  number: ${{ 100 * (cuda_arch | replace('.', '') | int) }}
package: {name: lib, version: 1}
build:
  number: ${{ number }}
  string: cuda${{ toolkit | replace('.', '') }}_sm${{ cuda_arch | replace('.', '') }}_${{ number }}
  skip: [toolkit == '12.9' and cuda_arch == '9.0']
requirements:
  run:
    - cuda-version ${{ toolkit }}.*
    - cuda-arch ${{ cards }}
"""
OF_TODAY = "    - __cuda\n  run_constraints:\n    - __cuda_arch ${{ cards }}\n"
# The build that each card must get with each driver. A card of None is one that nobody has named.
EXPECTED = {
    (None, "13.0"): None,  # conda-forge's fallback would give it the 7.5 build
    ("7.0", "13.0"): None,
    ("7.5", "12.4"): "cuda129_sm75",
    ("8.6", "11.8"): None,
    ("8.6", "12.4"): "cuda129_sm80",
    ("9.0", "12.4"): None,
    ("9.0", "13.0"): "cuda130_sm90",
    ("12.0", "13.0"): None,
}


def hashes(folder):
    return {path: digest_of(path) for pattern in ("*.conda", "*.bz2") for path in folder.glob(f"*/{pattern}")}


@pytest.fixture(scope="module", params=["today", "released"])
def channels(request, tmp_path_factory, rattler_build):
    """A published channel, and conda-forge. The release published its guards and its own `cuda-arch`."""
    folder, is_old = tmp_path_factory.mktemp("team"), request.param == "released"
    forge = conda_forge_definition(folder / "forge", ["12.9", "13.0"])
    code = unpacked_release(SECOND, tmp_path_factory.mktemp("release")) if is_old else ROOT
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        then = write_channel(folder / "then", []) if is_old else forge
        for path in folder.glob("forge/noarch/cuda-version-*") if is_old else ():
            shutil.copy(path, "then/noarch")
            run_release(code, "index", "then")
        settings = f'channels = ["{then}"]\npublish-to = "team"\n'
        variants = 'cuda_arch: ["7.5", "8.0", "9.0"]\ntoolkit: ["12.9", "13.0"]\n'
        files = {
            "lib/recipe/recipe.yaml": RECIPE + ("" if is_old else OF_TODAY),
            "lib/recipe/variants.yaml": variants,
        }
        files["app/recipe/recipe.yaml"] = "package: {name: app, version: 1}\nrequirements: {run: [lib ==1]}\n"
        files["other/recipe/recipe.yaml"] = "package: {name: other, version: 1}\n"
        write("feedstocks", files)
        write(".", {"feedstock-tool.toml": settings, ".git/HEAD": ""})
        run_release(code, "build")
        run_release(code, "publish")
        before = hashes(folder / "team")
        assert any("name_your_gpu" in path.name for path in before) == is_old
        jobs = json.loads(run_release(ROOT, "build", "--output-format", "json"))
        assert {job["status"] for job in jobs} == {"skipped"}
        run_release(ROOT, "publish")
        assert before.items() <= hashes(folder / "team").items()
        for channel in ("output", "team"):
            listed = (json.loads(path.read_text()) for path in Path(channel).glob("*/repodata.json"))
            assert not any("name_your_gpu" in name for listing in listed for name in listing["packages"])
    return (folder / "team").as_uri(), [forge]


def build_in(installed):
    return installed and installed["lib"].split()[1].rpartition("_")[0]


@pytest.mark.parametrize("installer", INSTALLERS)
def test_each_card_gets_its_build_through_an_exact_pin_and_keeps_it(channels, tmp_path, installer):
    for (card, driver), expected in EXPECTED.items():
        machine = Machine(tmp_path, installer, card, driver, *channels)
        assert build_in(machine.install("app")) == expected, (card, driver, machine.said)
        if expected:
            assert build_in(machine.update()) == expected, (card, driver, machine.said)
        else:
            assert "cuda" in machine.said


@pytest.mark.parametrize("installer", ["conda", "micromamba"])
def test_an_update_without_the_card_s_channel_keeps_the_build(channels, tmp_path, installer):
    machine = Machine(tmp_path, installer, "8.6", "13.0", *channels)
    assert "sm80" in machine.install("app")["lib"]
    del machine.channels[0]
    machine.update()
    assert "sm80" in machine.installed["lib"]


@pytest.mark.parametrize("installer", INSTALLERS)
@pytest.mark.parametrize("card", [None, "12.0"])
def test_a_refusal_leaves_the_environment_as_it_was(channels, tmp_path, installer, card):
    machine = Machine(tmp_path, installer, card, "13.0", *channels)
    assert list(machine.install("other")) == ["other"]
    before = {path: path.read_bytes() for path in machine.prefix.glob("conda-meta/*")}
    assert machine.install("app") is None
    assert {path: path.read_bytes() for path in machine.prefix.glob("conda-meta/*")} == before
