"""The `many-images` probe: among hundreds of distinct images, none may be taken for another.

Under a hash of 16 bits, two of 800 images collide on 99% of servers.
"""

import math
from collections.abc import Iterator

from graphgate.steps.probes import drift, measures
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.probe_replies import ProbeReplies
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Scene
from graphgate.store.result import Finding, Verdict, finding

NAME, IMAGES = "many-images", 800
_WAVE = 8  # few enough in flight that a fault of crowds is not taken for this one
_SECONDS = 90
_HOPELESS = 10  # times _SECONDS: at such a pace, too few would be sent to show anything


def waves(scene: Scene) -> Iterator[range]:
    for start in range(0, len(scene.asks), _WAVE):
        yield range(start, start + _WAVE)


def goes_on(
    scene: Scene, got: list[ProbeReply], seconds: float, tokens_left: int, known_answers: bool
) -> bool:
    in_time = seconds < _SECONDS and seconds * len(scene.asks) / len(got) < _HOPELESS * _SECONDS
    has_tokens = tokens_left > 2 * sum(reply.completion_tokens for reply in got[-_WAVE:])
    is_legible = not known_answers or any(map(measures.is_read, got))
    return in_time and has_tokens and is_legible and not any(reply.error for reply in got)


def findings(probe: ProbeReplies, limits: Limits, known_answers: bool) -> Iterator[Finding]:
    if known_answers:
        yield from _collisions(probe)
        shown = sum(probe.own[reply.key].read for reply in probe.asked)
    else:
        yield from drift.findings(probe, limits, probe.drift, probe.against)
        shown = len(drift.values(probe.asked, probe.drift) if probe.against else probe.asked)
    if shown < 0.9 * IMAGES:
        chance = 1 - math.exp(-shown * (shown - 1) / 2 / 2**16)
        facts = {"sent": len(probe.asked), "shown": shown, "total": IMAGES, "chance": chance}
        yield finding("warn" if shown else "skip", "few_images", **facts)


def _collisions(probe: ProbeReplies) -> Iterator[Finding]:
    """An image that twice gets another's word, though its own word is read in other shades."""
    for reply in probe.asked:
        attempts = probe.attempts[reply.key]
        said = set.intersection(*(set(measures.foreign_words(own)) for own in attempts))
        if len(attempts) < 2 or not said:
            continue
        shades = [other for other in probe.asked if other.expected == reply.expected]
        read = [other for other in shades if probe.own[other.key].read]
        is_sure = not any(measures.is_near_tie(other.steps, reply.steps) for other in read)
        facts = {"scene": reply.scene, "expected": reply.expected[0], "said": min(said)}
        verdict: Verdict = "fail" if 2 * len(read) > len(shades) and is_sure else "warn"
        yield finding(verdict, "images_collide", **facts, index=reply.index, read=len(read))
