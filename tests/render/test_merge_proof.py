"""The check of a merge finds what a wrong one has lost or made up."""

import pytest

from feedstock_tool.render.merge_proof import fault_of_merge
from tests.support import write

NAME = "recipe/meta.yaml"
BASE = """\
{% set version = "1" %}
package:
  name: tern
  version: {{ version }}
source:
  url: https://example.org/first
build:
  number: 0
requirements:
  run:
    - auk >=1
    - gull >=1
"""
EDITED, NEW = BASE.replace("auk >=1", "auk >=2"), BASE.replace("gull >=1", "gull >=2")
RIGHT = EDITED.replace("gull >=1", "gull >=2")


@pytest.mark.parametrize(
    ("merged", "fault"),
    [
        (RIGHT, ""),
        (NEW, "requirements/run would lack `auk >=2`"),
        (EDITED, "requirements/run would lack `gull >=2`"),
        (RIGHT + "    - skua\n", "requirements/run would hold a stray `skua`"),
        (RIGHT.replace("first", "second"), "source/url would lack `https://example.org/first`"),
        (RIGHT.replace("number: 0", "number: 1"), "build/number would lack `0`"),
    ],
)
def test_each_side_s_change_must_stand(tmp_path, merged, fault):
    write(tmp_path, {NAME: EDITED})
    base, new, result = ({NAME: text.encode()} for text in (BASE, NEW, merged))
    assert fault_of_merge(tmp_path / NAME, base, new, result) == fault
