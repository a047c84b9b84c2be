"""Each kind of change to a feedstock shows as a difference, and a change of layout does not."""

import pytest

from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.proof import differences
from feedstock_tool.recipe.reader import ReadOptions
from tests.support import write

FILES = {
    "meta.yaml": """
        package:
          name: tern
          version: "1"
        outputs:
          - name: libtern
            build:
              skip: true  # [win]
            requirements:
              build:
                - cross  # [build_platform != target_platform]
              run:
                - {{ pin_compatible("numpy", max_pin="x.x") }}
                - six  # [py<312]
    """,
    "conda_build_config.yaml": "a: 1\nb: 2\nc: 3\nzip_keys:\n- - a\n  - b\npin_run_as_build: {x: {max_pin: x.x}}\n",
    "build.sh": "make\n",
}


@pytest.mark.parametrize(
    ("name", "old", "new", "differs"),
    [
        ("meta.yaml", "[win]", "[osx]", True),
        ("meta.yaml", "cross", "crass", True),
        ("meta.yaml", '"x.x"', '"x"', True),
        ("meta.yaml", "312", "311", True),
        ("meta.yaml", "py<312", "py<=311", False),
        ("meta.yaml", "{{ pin", "{{pin", False),
        ("conda_build_config.yaml", "3", "4", True),
        ("conda_build_config.yaml", "- b", "- c", True),
        ("conda_build_config.yaml", "x.x", "x", True),
        ("build.sh", "make", "make all", True),
    ],
)
def test_what_counts_as_a_difference(tmp_path, name, old, new, differs):
    write(tmp_path, FILES)
    before = Feedstock(tmp_path / "meta.yaml")
    after = before.with_pending({name: (tmp_path / name).read_text().replace(old, new).encode()})
    assert any(differences(before, after, ReadOptions(pythons=("3.10", "3.11", "3.12")))) == differs
