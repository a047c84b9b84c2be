"""Runs the checks of a staged-recipes checkout on its new recipes: CHECKOUT. Use conda-smithy's Python.

The checks are the checkout's own. What they ask of GitHub and pixi is answered here as for a pull request by
the maintainer, of packages that no channel has yet. rattler-build renders, and builds nothing.
"""

import contextlib
import json
import subprocess
import sys
from pathlib import Path
from unittest import mock

checkout = Path(sys.argv[1])
sys.path[:0] = [str(checkout / ".ci_support"), str(checkout / ".github/workflows/scripts")]
sys.modules |= dict.fromkeys(["networkx", "compute_build_graph"], mock.Mock())  # only for meta.yaml

import build_all  # noqa: E402
import github  # noqa: E402
import linter  # noqa: E402

new = [p for p in checkout.glob("recipes/*/**/*") if p.is_file() and "/example" not in str(p)]
request = mock.MagicMock()
request.get_files.return_value = [mock.Mock(filename=str(path.relative_to(checkout))) for path in new]
hub = mock.Mock()
hub.get_user().get_repo.side_effect = lambda name: (
    mock.Mock(**{"get_contents.side_effect": github.UnknownObjectException(404)})
    if name == "bioconda-recipes"
    else None
)
with mock.patch.object(linter, "check_output", return_value=(checkout / "environment.yaml").read_text()):
    lints, hints, _ = linter._lint_recipes(hub, request)

build_all.check_recipes_in_correct_dir(checkout, "recipes")
run, packages = subprocess.run, []


def rendering(command, **options):
    rendered = json.loads(run([*command, "--render-only"], stdout=subprocess.PIPE, **options).stdout or "[]")
    packages.extend(f"{p['recipe']['package']['name']}-{p['recipe']['build']['string']}" for p in rendered)


with mock.patch.object(subprocess, "run", rendering), contextlib.redirect_stdout(sys.stderr):
    build_all.build_all(str(checkout / "recipes"), "64")
print(json.dumps({"lints": lints, "hints": hints, "packages": sorted(packages)}))
