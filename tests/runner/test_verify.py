import pytest

from feedstock_tool.cuda.device_code import listed_code
from feedstock_tool.runner.findings import Weight
from feedstock_tool.runner.verify.device_code import claimed_cards, judge


def verdict(bounds, optional=(), **files):
    def listing(code):
        return "".join(
            f"{'PTX' if 'p' in c else 'ELF'} file    1: k.1.sm_{c.strip('p')}.{'ptx' if 'p' in c else 'cubin'}\n"
            for c in code.split()
        )

    code = {name: listed_code(listing(code)) for name, code in files.items()}
    findings = judge(code, claimed_cards([f"cuda-arch {bounds}"]), optional, False)
    return " ".join(f"fails: {f.message}" if f.weight is Weight.FAULT else f.message for f in findings)


@pytest.mark.parametrize(
    ("bounds", "code", "expected"),
    [
        (">=8.0,<9", "80", ""),
        (">=8.6,<9", "80", ""),
        (">=8.0,<9", "86", "cannot run on 8.0,"),
        (">=9.0,<10", "80", "cannot run on 9.0"),
        ("9.0.*", "90a", ""),
        (">=10.0,<11", "100a", "cannot run on 10.1, 10.3, 10.7"),
        (">=9.0,<10", "80 p90", "holds sm_80, which cannot run on 9.0"),
        (">=10.0,<11", "100f", ""),
        (">=12.0", "120", "cannot run on later cards"),
        (">=9.0", "90a p90a", "cannot run on 10.0"),
        (">=8.0", "80 p80", "needs a driver as new"),
        (">=8.0,<9", "80 90a", "also holds sm_90a"),
        (">=8.0,<9|>=12.0,<13", "80 120", ""),
    ],
)
def test_code_against_its_bounds(bounds, code, expected):
    found = verdict(bounds, lib=code)
    assert expected in found
    assert found.startswith("fails") == ("cannot" in expected)
    assert bool(found) == bool(expected)


def test_each_file_must_run_unless_it_is_meant_for_some_cards():
    assert verdict(">=8.0,<10", main="80 90", other="80").startswith("fails: other holds sm_80")
    assert verdict(">=8.0,<10", ["oth*"], main="80 90", other="80") == ""
    assert verdict(">=8.0,<10", k_sm80="80", k_sm90="90") == ""
    assert verdict(">=8.0,<10", k_sm80="80").startswith("fails: the package")
    assert verdict(">=8.0,<9", main="80", k_sm80="90").startswith("fails: k_sm80")
