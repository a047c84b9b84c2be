import pytest

from feedstock_tool.bump.steps import step_between


@pytest.mark.parametrize(
    ("old", "new", "step"),
    [
        ("1.9.9", "2", "major"),
        ("0.4", "0.5.1", "minor"),
        ("1.2.3", "1.2.3.1", "patch"),
        ("9.1", "1!1.0", "major"),
        ("1_4_0", "1.5.0", "minor"),
    ],
)
def test_the_size_of_a_step(old, new, step):
    assert step_between(old, new) == step
