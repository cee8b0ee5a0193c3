"""Whether a probe's missed answers are the variant's fault, and not just a weak model's."""

from collections.abc import Iterator
from typing import Any

from graphgate.common import thinking
from graphgate.steps.probes import measures
from graphgate.steps.probes.probe_replies import Case, ProbeReplies
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.traffic.fixed import COLOURS
from graphgate.store.records import BaselineReply
from graphgate.store.result import Finding, finding


def findings(probe: ProbeReplies, *, is_baseline: bool) -> Iterator[Finding]:
    for case in probe.cases():
        missed = [r for r in case.asked if r.expected and not probe.own[r.key].read]
        if not missed:
            continue
        twice = [reply for reply in missed if _missed_twice(probe.attempts[reply.key])]
        about = {"case": case.name, "scene": missed[0].scene, "total": len(case.asked)}
        about["count"] = len(missed)
        is_alone = not (probe.against or is_baseline)
        if lost := _lost(probe, twice, len(case.asked)):
            yield finding("fail", "misread", **about | lost)
        elif leak := _leak_on_both_attempts(probe, missed):
            yield finding("fail", "mixed_up", **about, leak=leak)
        elif swap := _swapped_colours(probe, twice):
            yield finding("fail", "colours_swapped", **about, colours=swap)
        elif is_alone and _is_blind(case, twice):
            yield finding("fail", "blind", total=len(case.asked), scene=missed[0].scene)
        elif 2 * sum(reply.cut_off_thinking for reply in missed) > len(case.asked):
            yield finding("error", "cut_off_thinking", **about)
        elif not is_baseline and any(not (r.key in probe.theirs or r.is_optional) for r in twice):
            # Only a baseline that misses it too can excuse a miss. Its own are the model's.
            yield finding("error", "miss_unexplained", **about, against=probe.against)
        elif _reader(probe, missed[0]):
            yield finding("warn", "miss_by_chance", **about)
        else:
            yield finding("warn", "miss_shared", **about, shared=missed[0].key in probe.theirs)


def _missed_twice(attempts: list[ProbeReply]) -> bool:
    return len(attempts) > 1 and not any(map(measures.is_read, attempts))


def _reader(probe: ProbeReplies, reply: ProbeReply) -> BaselineReply | None:
    """Whoever reads this very prompt every time: the baseline, or else this server another way."""
    if (theirs := probe.theirs.get(reply.key)) and (theirs.read or reply.like is None):
        return theirs if theirs.read else None
    for other in probe.asked:
        links = [(reply.echo, reply.like), (other.echo, other.like)]
        same_prompt = other.index in links[0] or reply.index in links[1]
        if other.scene == reply.scene and same_prompt and probe.own[other.key].read:
            return probe.own[other.key]
    return None


def _lost(probe: ProbeReplies, twice: list[ProbeReply], total: int) -> dict[str, Any] | None:
    lost, beyond_doubt = [], []
    for reply in twice:
        if reader := _reader(probe, reply):
            lost.append(reply)
            if not measures.is_near_tie(reader.steps, reply.steps):
                beyond_doubt.append(reply)
    # Rounding flips a near tie here and there. It does not lose most of the answers.
    if 2 * len(lost) <= total:
        lost = beyond_doubt
    if not lost:
        return None
    first = lost[0]
    is_theirs = first.key in probe.theirs and probe.theirs[first.key].read
    return {
        "count": len(lost),
        "against": probe.against if is_theirs else None,
        "expected": " ".join(first.expected)[:60],
        "said": " ".join(thinking.answer(first.text).split())[:60],
        "leak": _leak(probe, lost),
    }


def _leak(probe: ProbeReplies, replies: list[ProbeReply]) -> dict[str, Any] | None:
    """The first word in these replies that is from another request's image."""
    for reply in replies:
        for word in measures.foreign_words(reply):
            for other in probe.asked:
                if other.scene == reply.scene and word in other.shown:
                    return {"word": word, "source": other.index, "into": reply.index}
    return None


def _leak_on_both_attempts(probe: ProbeReplies, missed: list[ProbeReply]) -> dict[str, Any] | None:
    """A race hits another request each time, so any will do whose own image can be read."""
    first, again = [], []
    for reply in missed:
        theirs = probe.theirs.get(reply.key)
        is_legible = theirs.read if theirs else probe.legible.issuperset(reply.shown)
        if is_legible:
            first.append(reply)
            again += probe.attempts[reply.key][1:]
    return _leak(probe, first) if _leak(probe, again) else None


def _swapped_colours(probe: ProbeReplies, twice: list[ProbeReply]) -> list[str] | None:
    """No model is so weak as to call each of two colours the other, so nothing excuses it."""
    called = {}
    for reply in (reply for reply in twice if reply.probe == "colours"):
        said = [set(measures.words(own.text)) & {*COLOURS} for own in probe.attempts[reply.key]]
        called[reply.expected[0]] = set.intersection(*said) - {reply.expected[0]}
    for colour, others in called.items():
        for other in others:
            if colour in called.get(other, ()):
                return [colour.lower(), other.lower()]
    return None


def _is_blind(case: Case, twice: list[ProbeReply]) -> bool:
    """It can do the task, as the text shows, and fails it on every plain image."""
    reads_text = 2 * sum(map(measures.is_read, case.controls)) > len(case.controls)
    return case.asked[0].probe == "image" and len(twice) == len(case.asked) and reads_text
