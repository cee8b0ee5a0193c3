"""The `decode` probe: a token must be as likely when its prefix was generated as when it was read.

The server is compared with itself, so this needs no baseline.
"""

from collections.abc import Iterator

from graphgate.steps.probes import drift as drifts
from graphgate.steps.probes import measures
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.probe_replies import ProbeReplies, TheirReplies
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.result import Finding, finding

NAME = "decode"
_CUTS, _EARLIEST = 6, 4
_ENOUGH = 4  # cuts that could be compared, in all


def cuts(whole: ProbeReply) -> list[tuple[int, str]]:
    """Evenly spaced beginnings of a reply, each as its count of tokens and its text."""
    starts, end = [], 0
    for count, (token, _) in enumerate(whole.steps[:-1], 1):
        if (at := whole.text.find(token, end)) < 0 or whole.text[end:at].strip():
            break  # a part of a character, or a token that the text leaves out
        end = at + len(token)
        if count >= _EARLIEST:
            starts.append((count, whole.text[:end]))
    picks = {(len(starts) - 1) * number // _CUTS for number in range(1, _CUTS + 1)}
    return [starts[pick] for pick in sorted(picks) if starts]


def drift(reply: ProbeReply) -> float | None:
    return measures.drift(reply.decoded, reply.steps)


def findings(probe: ProbeReplies, limits: Limits) -> Iterator[Finding]:
    """The server is sent text. Where it splits that into other tokens, the cut shows nothing."""
    prompts = {reply.scene: reply.prompt_tokens for reply in probe.asked if not reply.index}
    sound = []
    for reply in probe.asked:
        if reply.decoded and reply.prompt_tokens - reply.offset == prompts.get(reply.scene):
            sound.append(reply)
    with_drift = [reply for reply in sound if drift(reply) is not None]
    measured = ProbeReplies(NAME, with_drift, None, TheirReplies({}))
    for found in drifts.findings(measured, limits, drift, None):
        yield found.model_copy(update={"kind": "decode_drift"})
    if len(measured.asked) < len(sound):
        facts = {"count": len(sound) - len(measured.asked), "total": len(sound)}
        yield finding(limits.gated("error"), "logprobs_not_finite", **facts)
    elif len(sound) < _ENOUGH:
        yield finding("warn" if sound else "skip", "few_cuts", count=len(sound))
