import textwrap

import pytest

from tests.render.translation.cases import PACKAGE
from tests.support import write


@pytest.fixture
def translate(tool, here):
    """Writes the feedstock tern/, and translates it. PACKAGE in the recipe stands for a name and a version."""

    def run(recipe, files=None, *arguments):
        text = textwrap.dedent(recipe).replace("PACKAGE\n", PACKAGE)
        write(here / "tern/recipe", {"meta.yaml": text, **(files or {})})
        return tool("render", "tern", "--recipe-format", "v1", *arguments)

    return run
