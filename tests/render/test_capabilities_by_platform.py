"""The setting `capabilities` as a table."""

import shutil

from tests.support import ROOT, write


def rendered(tool, here, capabilities, *arguments):
    write(here, {"feedstock-tool.toml": f'cuda = ["12.9"]\npython = ["3.12"]\ncapabilities = {capabilities}'})
    assert tool("render", *arguments).status == 0
    jobs = tool("matrix", "--output-format", "json").json
    return sorted((job["platform"], job["variant"]["cuda_arch"]) for job in jobs)


def test_each_platform_gets_only_its_own(tool, here):
    table = '{ linux-64 = ["8.0", "8.6"], linux-aarch64 = ["9.0"] }'
    first = [("linux-64", "8.0"), ("linux-64", "8.6"), ("linux-aarch64", "9.0")]
    assert rendered(tool, here, table, shutil.copytree(ROOT / "examples", "specs")) == first
    wider = table.replace('["9.0"]', '["8.0", "9.0"]')
    assert rendered(tool, here, wider, "feedstocks") == sorted([*first, ("linux-aarch64", "8.0")])


def test_the_command_line_overrides_the_whole_table(tool, here):
    table = '{ linux-64 = ["8.0"], linux-aarch64 = ["9.0"] }'
    found = rendered(tool, here, table, ROOT / "examples", "--capabilities", "8.6")
    assert found == [("linux-64", "8.6"), ("linux-aarch64", "8.6")]
