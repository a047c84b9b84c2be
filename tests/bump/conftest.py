import pytest

from tests.support import write


@pytest.fixture
def bump(tool, site, here, monkeypatch):
    """Runs `bump` with every address led to the site, and gives its entries by feedstock."""
    for name in ("GH_TOKEN", "GITHUB_TOKEN", "GITHUB_SERVER_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GITHUB_API_URL", f"{site.url}/api")
    write(
        here,
        {
            "channel/noarch/repodata.json": "{}",
            "feedstock-tool.toml": f'channels = ["{here}/channel"]\nmirrors = {{ "https://" = "{site.url}" }}\n',
        },
    )

    def run(*arguments, status=0):
        outcome = tool("bump", *arguments, "--output-format", "json")
        assert outcome.status == status, outcome.out + outcome.err
        return {entry["feedstock"]: entry for entry in outcome.json}

    return run
