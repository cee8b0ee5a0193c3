"""What is found out on new servers after a fail. On real SGLang, only twins get this."""

import pytest

from graphgate.steps import probes
from support import scripted

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def cheap_servers(monkeypatch):
    monkeypatch.setattr(probes, "_servers_are_cheap", lambda _plan: True)


def notes(variant):
    return {one.kind: one.facts for one in variant.probes["traffic"].findings}


def test_a_difference_from_the_baseline_is_shrunk_and_then_traced(project):
    variants = {"base": scripted(), "v": scripted(image_drift=5)}
    project.suite(variants, probes=["traffic"], traffic={"requests": 3})
    told = notes(project.run().variants["v"])
    (least,) = told["traffic_shrunk"]["requests"]
    assert least.startswith("a request with a ")
    assert " and " not in least
    assert told["no_module_differs"] == {"against": "base"}  # the scripted server has no modules


def test_a_crash_is_shrunk_to_the_request_that_causes_it(project):
    project.suite({"base": scripted(fault="odd-crash")}, probes=["traffic"])
    told = notes(project.run().variants["base"])
    assert "traffic_crash" in told
    assert len(told["traffic_shrunk"]["requests"]) == 1
