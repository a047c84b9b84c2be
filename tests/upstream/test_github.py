import json
import time

import pytest

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream.github import Api

SECONDARY = json.dumps({"message": "You have exceeded a secondary rate limit."}).encode()


@pytest.fixture
def api(site):
    site.files["/thing"] = b"[]"
    return Api(site.url, "hush")


@pytest.fixture
def waits(monkeypatch):
    """The pauses in whole seconds, none of which is taken."""
    taken = []
    monkeypatch.setattr(time, "sleep", lambda seconds: taken.append(round(seconds)) if seconds else None)
    return taken


@pytest.mark.parametrize(
    ("faults", "headers", "expected"),
    [
        ([403], {"Retry-After": "90"}, [90]),
        ([429], {}, [60]),
        ([(403, SECONDARY)] * 2, {"X-RateLimit-Remaining": "14"}, [60, 120]),
    ],
)
def test_a_secondary_limit_is_waited_out_in_full(api, site, waits, faults, headers, expected):
    site.faults["/thing"], site.headers["/thing"] = list(faults), headers
    assert api.call("POST", "/thing", "it", a=1) == []
    assert waits == expected


@pytest.mark.parametrize(("headers", "sent"), [({"Retry-After": "900"}, 1), ({}, 3)])
@pytest.mark.usefixtures("waits")
def test_nothing_more_is_sent_while_a_long_limit_holds(api, site, headers, sent):
    site.faults["/thing"], site.headers["/thing"] = [429] * 3, headers
    for _ in range(2):
        with pytest.raises(ToolError, match=r"rate limit is used up until \d\d:\d\d UTC"):
            api.call("GET", "/thing", "it")
    assert len(site.requests) == sent


@pytest.mark.parametrize(("method", "sent"), [("GET", 3), ("PATCH", 3), ("POST", 1)])
def test_only_a_request_that_is_safe_to_repeat_is_repeated(api, site, method, sent):
    site.faults["/thing"] = [502] * 3
    with pytest.raises(ToolError, match="502"):
        api.call(method, "/thing", "it")
    assert len(site.requests) == sent


def test_a_refusal_gives_the_forges_reason(api, site):
    answer = {"message": "Validation Failed", "errors": [{"message": "No commits\nfor hush"}]}
    site.faults["/thing"] = [(422, json.dumps(answer).encode())]
    with pytest.raises(ToolError) as raised:
        api.call("POST", "/thing", "it")
    assert raised.value.message == "cannot write it (422): Validation Failed; No commits for ***"
