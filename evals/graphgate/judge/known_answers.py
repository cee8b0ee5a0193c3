"""Whether a probe's missed answers are the variant's fault, and not just a weak model's."""

from collections.abc import Iterator

from graphgate.judge.probe_replies import Finding, ProbeReplies
from graphgate.judge.results import Verdict
from graphgate.probes import measures
from graphgate.store.records import BaselineReply, ProbeReply


def findings(probe: ProbeReplies, legible: set[str], *, is_baseline: bool) -> Iterator[Finding]:
    """`legible` has the words that this server reads from an image in some request."""
    for case, asked, twins in probe.cases():
        if not (missed := [reply for reply in asked if not probe.own[reply.key].read]):
            continue
        twice = [
            reply
            for reply in missed
            if len(attempts := probe.attempts[reply.key]) > 1
            and not any(map(measures.is_read, attempts))
        ]
        verdict: Verdict = "fail"
        if lost := _lost(probe, twice, len(asked)):
            reason = f"are misread: {lost}"
        elif leak := _leak_on_both_attempts(probe, missed, legible):
            reason = f"are mixed up, on both attempts: {leak}"
        elif not (probe.baseline or is_baseline) and _is_blind(twice, asked, twins):
            reason = (
                f"are misread: it reads the words from text, and from none of {len(asked)} images"
            )
        else:
            verdict, why = _doubt(probe, missed[0], is_baseline)
            reason = f"are not all read: it misses {len(missed)} of {len(asked)}, {why}"
        yield Finding(verdict=verdict, reason=f"{case} {reason}", scene=missed[0].scene)


def _witness(probe: ProbeReplies, reply: ProbeReply) -> tuple[str, BaselineReply] | None:
    """Someone who reads this very prompt every time."""
    if probe.baseline and (theirs := probe.theirs.get(reply.key)) and theirs.read:
        return f"{probe.baseline.name} reads", theirs
    for other in probe.asked:
        same_prompt = other.index == reply.echo or other.echo == reply.index
        if other.scene == reply.scene and same_prompt and probe.own[other.key].read:
            return "asked another way, this server reads", probe.own[other.key]
    return None


def _lost(probe: ProbeReplies, twice: list[ProbeReply], total: int) -> str | None:
    lost = [(reply, *witness) for reply in twice if (witness := _witness(probe, reply))]
    # Rounding flips a near tie here and there. It does not lose most of the answers.
    if 2 * len(lost) <= total:
        lost = [item for item in lost if not measures.is_near_tie(item[2].steps, item[0].steps)]
    if not lost:
        return None
    reply, who, _ = lost[0]
    said, leak = " ".join(reply.text.split())[:60], _leak(probe, reply)
    sentence = f"{who} {' '.join(reply.expected)[:60]}, and it said {said!r} twice"
    return f"{sentence}{f' ({leak})' if leak else ''}; {len(lost)} of {total}"


def _leak(probe: ProbeReplies, reply: ProbeReply) -> str | None:
    for word in measures.foreign_words(reply):
        for other in probe.asked:
            if other.scene == reply.scene and word in other.shown:
                return f"{word} leaked from the image of request {other.index} into {reply.index}"
    return None


def _leak_on_both_attempts(
    probe: ProbeReplies, missed: list[ProbeReply], legible: set[str]
) -> str | None:
    """A race hits another request each time, so any will do whose own image can be read."""
    suspects = [
        reply
        for reply in missed
        if (
            theirs.read
            if (theirs := probe.theirs.get(reply.key))
            else legible.issuperset(reply.shown)
        )
    ]
    again = [later for reply in suspects for later in probe.attempts[reply.key][1:]]
    first, second = ([_leak(probe, reply) for reply in side] for side in (suspects, again))
    return next(filter(None, first), None) if any(second) else None


def _is_blind(twice: list[ProbeReply], asked: list[ProbeReply], twins: list[ProbeReply]) -> bool:
    """It can do the task, as the text shows, and fails it on every plain image."""
    reads_text = 2 * sum(map(measures.is_read, twins)) > len(twins)
    return asked[0].probe == "image" and len(twice) == len(asked) and reads_text


def _doubt(probe: ProbeReplies, reply: ProbeReply, is_baseline: bool) -> tuple[Verdict, str]:
    if _witness(probe, reply):
        return "warn", "but not twice, or by a near tie"
    if reply.key in probe.theirs:
        return "warn", "as does the baseline, which may share a bug"
    if probe.baseline and not is_baseline:
        fix = "set the flags that size it in the suite, or record the reference again"
        return "error", f"and {probe.baseline.name} was never asked these; {fix}"
    return "warn", "and no baseline shows that it should not"
