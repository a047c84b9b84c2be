"""A further place that lists releases takes one module."""

import sys

import pytest

from feedstock_tool.bump import origins
from tests.bump.upstreams import OLD, feedstock, serve
from tests.support import write

ORIGIN = """
    import requests

    from feedstock_tool.bump.releases import Release
    from feedstock_tool.upstream.downloads import TIMEOUT, retried

    RANK = 5

    def lookup(source, version, upstream):
        if not any(url.startswith("https://shelf.example/") for url in source.urls):
            return None

        def listing():
            response = requests.get(upstream.mirrored("https://shelf.example/tern.json"), timeout=TIMEOUT)
            response.raise_for_status()
            return response.json()

        return lambda: [Release(number) for number in retried(listing, "the shelf")["versions"]]
"""


@pytest.fixture
def recipe(here, monkeypatch):
    write(here, {"more/shelf.py": ORIGIN})
    monkeypatch.setattr(origins, "__path__", [*origins.__path__, str(here / "more")])
    origins._origins.cache_clear()
    yield feedstock(source=f"url: https://shelf.example/{{{{ version }}}}/tern.tgz\n  sha256: {OLD}")
    origins._origins.cache_clear()
    sys.modules.pop(f"{origins.__name__}.shelf", None)


def test_a_new_module_is_followed(bump, site, recipe):
    site.files["/shelf.example/tern.json"] = b'{"versions": ["1.4.0", "1.5.0", "2.0rc1"]}'
    sha256 = serve(site, "https://shelf.example/1.5.0/tern.tgz")
    assert bump()["tern"]["new_version"] == "1.5.0"
    assert sha256 in recipe.read_text()


@pytest.mark.usefixtures("recipe")
def test_an_answer_of_another_form_fails_its_feedstock(bump, site):
    site.files["/shelf.example/tern.json"] = b"{}"
    assert "no list of releases" in bump(status=1)["tern"]["error"]["message"]
