"""The `many-images` probe: among hundreds of distinct images, none may be taken for another.

Under a hash of 16 bits, two of 800 images collide on 99% of servers.
"""

import asyncio
import math
import time
from collections.abc import Iterator
from dataclasses import replace

from graphgate.common.drawing import WORDS, Picture
from graphgate.steps.probes import measures
from graphgate.steps.probes.asking.driver import Driver
from graphgate.steps.probes.asking.player import new_salt
from graphgate.steps.probes.asking.recording import new_record
from graphgate.steps.probes.fixed.asks import FEW_TOKENS, read, read_paged
from graphgate.steps.probes.judge import case_drift
from graphgate.steps.probes.judge.base import Judge
from graphgate.steps.probes.judge.case_drift import CaseDrift
from graphgate.steps.probes.probe import IMAGES, Probe, ServerNeed
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import AFTER_IMAGE, Sizes
from graphgate.store.result import Finding, finding

_IMAGE_COUNT = 800
_SHADES = range(255, 215, -2)  # of the background's grey
_LOOK_ALIKES = ("HOUSE", "MOUSE", "NURSE", "PEACH", "MELON", "TRUCK", "WHEEL", "FENCE")
_WAVE = 8  # few enough in flight that a fault of crowds is not taken for this one
_SECONDS = 90
_HOPELESS = 10 * _SECONDS  # if all would take longer, too few would be sent to show anything
_TOKENS = 8800  # for all scenes that are not optional, which leaves the rest as many again
_TIME = ServerNeed(
    "its 800 images would take longer than the rest of a rehearsal",
    lambda sizes, _server: not sizes.is_rehearsal,
)


def scenes(sizes: Sizes) -> Iterator[Scene]:
    """Ask each word in 20 shades, so that no two images are alike. All share one prefix cache."""
    case = "one of many distinct images"
    words = [word for word in WORDS if word not in _LOOK_ALIKES]
    asks = []
    for shade in _SHADES:
        for word in words:
            picture = Picture((word,), (112, 112), f"rgb({shade},{shade},{shade})")
            if sizes.page > AFTER_IMAGE:  # a prompt that is shorter than a page is never cached
                ask = read_paged(sizes, [picture], case)
            else:
                ask = read(picture, case)
            asks.append(replace(ask, max_tokens=FEW_TOKENS, cache=0))
    yield Scene(tuple(asks), controlled=False)


class ManyImagesDriver(Driver):
    repeats_on_the_baseline = False

    async def play(self, scene: Scene) -> list[Scene]:
        """Send a few images at a time, for as long as time and tokens allow."""
        salt = new_salt()
        started = time.monotonic()
        budget = _TOKENS
        for reply in self.player.stored.values():
            if reply.scene != scene.key and not reply.is_optional:
                budget -= reply.completion_tokens
        replies: list[ProbeReply] = []
        for start in range(0, len(scene.asks), _WAVE):
            replies += await self._play_wave(scene, range(start, start + _WAVE), salt)
            seconds = time.monotonic() - started
            seconds_for_all = seconds * len(scene.asks) / len(replies)
            if seconds >= _SECONDS or seconds_for_all >= _HOPELESS:
                break
            if not self._is_worth_going_on(replies, budget):
                break
        return [scene]

    async def _play_wave(self, scene: Scene, wave: range, salt: str) -> list[ProbeReply]:
        """Send these at once. Ask one that got another's word again, from the same cache."""
        bodies = {index: await self.player.body(scene, index, salt) for index in wave}

        async def send(index: int, attempt: int) -> ProbeReply:
            return await self.player.send(scene, new_record(scene, index, attempt), bodies[index])

        first_replies = await asyncio.gather(*(send(index, 0) for index in wave))
        second_replies = []
        for reply in first_replies:
            if self.knows_answers and measures.foreign_words(reply):
                second_replies.append(await send(reply.index, 1))
        return second_replies + first_replies

    def _is_worth_going_on(self, replies: list[ProbeReply], budget: int) -> bool:
        """Say whether the server reads these images at all, and two more waves fit the budget."""
        if any(reply.error for reply in replies):
            return False
        if self.knows_answers and not any(measures.is_read(reply) for reply in replies):
            return False
        spent = sum(reply.completion_tokens for reply in replies)
        of_last_wave = sum(reply.completion_tokens for reply in replies[-_WAVE:])
        return spent + 2 * of_last_wave < budget


class ManyImagesJudge(Judge):
    def depending_on_a_side(self) -> Iterator[Finding]:
        """Look for a collision by the known answers or else by drift, and say how far that went."""
        evidence = self.evidence
        checked = len(evidence.asked)
        if evidence.variant.settings.known_answers:
            yield from self._collisions()
            checked = sum(evidence.always_reads(reply) for reply in evidence.asked)
        elif evidence.side:
            for case in self.drifting_cases:
                yield case.as_finding()
            checked = len(case_drift.rounded(evidence.asked, evidence.drift_from_side))
        if checked < 0.9 * _IMAGE_COUNT:
            pairs = checked * (checked - 1) / 2
            yield finding(
                "warn" if checked else "skip",
                "few_images",
                sent=len(evidence.asked),
                shown=checked,
                total=_IMAGE_COUNT,
                chance=1 - math.exp(-pairs / 2**16),
            )

    @property
    def drifting_cases(self) -> list[CaseDrift]:
        evidence = self.evidence
        if evidence.variant.settings.known_answers:
            return []
        limits = evidence.limits
        if (
            evidence.variant.own_limits.replays
        ):  # its result depends on how a wave falls into chunks
            limits = replace(limits, replays=True)
        return case_drift.drifting(evidence, evidence.drift_from_side, evidence.side, [], limits)

    def _collisions(self) -> Iterator[Finding]:
        """Report each image that got the same word of another image on both attempts."""
        for reply in self.evidence.asked:
            first, *again = self.evidence.attempts[reply.key]
            if again:
                said = set(measures.foreign_words(first)) & set(measures.foreign_words(again[0]))
                if said:
                    yield self._collision(reply, min(said))

    def _collision(self, reply: ProbeReply, said: str) -> Finding:
        """Fail the image if its word is clearly read in most other shades, and else warn."""
        shades = [other for other in self.evidence.asked if other.expected == reply.expected]
        shades_read = [other for other in shades if self.evidence.always_reads(other)]
        is_near_tie = any(measures.is_near_tie(other.steps, reply.steps) for other in shades_read)
        is_sure = 2 * len(shades_read) > len(shades) and not is_near_tie
        facts = {"scene": reply.scene, "expected": reply.expected[0], "said": said}
        return Finding(
            verdict="fail" if is_sure else "warn",
            kind="images_collide",
            facts=facts | {"index": reply.index, "read": len(shades_read)},
            request=reply.as_request(),
            symptom=(said, len(shades_read)),
        )


PROBE = Probe(
    name="many-images",
    finds="an image hash that is too short",
    scenes=scenes,
    needs=(IMAGES, _TIME),
    driver=ManyImagesDriver,
    judge=ManyImagesJudge,
    needs_other_side=False,
)
