"""The `sampling` probe knows another build's fault as its own only by the same replies."""

from graphgate.steps.probes.fixed.sampling import _beyond_top_k
from graphgate.steps.probes.measures import SAMPLED_FROM
from graphgate.steps.probes.records import ProbeReply


def fail_for(*tokens):
    """Return the fail of replies that each drew one of these tokens, which top_k rules out."""
    allowed = {f"allowed {number}": -1.0 - number for number in range(SAMPLED_FROM)}
    replies = []
    for index, token in enumerate(tokens):
        steps = [(token, allowed | {token: -50.0})]
        place = {"probe": "sampling", "scene": "sampling-0", "index": index, "case": "sampled"}
        replies.append(ProbeReply(text=token, steps=steps, **place))
    (failure,) = _beyond_top_k(replies)
    return failure


def test_the_same_replies_are_the_same_fault():
    assert fail_for("a", "b").is_same_fault(fail_for("a", "b"))


def test_other_replies_are_another_fault():
    assert not fail_for("a", "b").is_same_fault(fail_for("a", "c"))
