"""The `decode` probe: a token must be as likely when its prefix was generated as when it was read.

The server writes a long answer. It is then given beginnings of that answer, the cuts, and asked
for the next token. So it is compared with itself, and needs no baseline.
"""

from collections.abc import Iterator
from typing import Any

from graphgate.engine.replies import VERBATIM, continuing
from graphgate.steps.probes import measures
from graphgate.steps.probes.asking.driver import Driver
from graphgate.steps.probes.asking.player import new_salt
from graphgate.steps.probes.asking.recording import new_record
from graphgate.steps.probes.fixed.asks import SHARED
from graphgate.steps.probes.judge import case_drift
from graphgate.steps.probes.judge.base import Judge
from graphgate.steps.probes.probe import IMAGES, Probe, sglang
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.store.result import Finding, finding

_CUTS = 6  # of each answer
_EARLIEST = 4  # tokens before the first cut
_ENOUGH = 4  # cuts that could be compared, in all
_QUESTION = "Describe the image, and then write a long story about the word in it."


def scenes(_sizes: Sizes) -> Iterator[Scene]:
    """Ask only for the long answers. What is asked next depends on what they say."""
    for picture in SHARED[:2]:
        ask = Ask((picture, _QUESTION), (), "the middle of long answers", max_tokens=160)
        yield Scene((ask,), controlled=False)


class DecodeDriver(Driver):
    async def play(self, scene: Scene) -> list[Scene]:
        """Ask for the long answer, and then for one token after each of its cuts."""
        body = await self.player.body(scene, 0, new_salt()) | VERBATIM
        body["max_tokens"] = scene.asks[0].max_tokens
        whole = await self.player.send(scene, new_record(scene, 0, 0), body)
        for index, (tokens, beginning) in enumerate(_cuts(whole), 1):
            record = new_record(scene, 0, 0)
            record.index = index
            record.decoded = [whole.steps[tokens]]
            record.offset = tokens
            one_token = body | {"max_tokens": 1, "cache_salt": new_salt()}
            await self.player.send(scene, record, continuing(one_token, beginning))
        return [scene]


def _cuts(whole: ProbeReply) -> list[tuple[int, str]]:
    """Return evenly spaced beginnings of a reply, each as its count of tokens and its text."""
    beginnings = []
    end = 0
    for count, (token, _) in enumerate(whole.steps[:-1], 1):
        start = whole.text.find(token, end)
        if start < 0 or whole.text[end:start].strip():
            break  # a part of a character, or a token that the text leaves out
        end = start + len(token)
        if count >= _EARLIEST:
            beginnings.append((count, whole.text[:end]))
    if not beginnings:
        return []
    last = len(beginnings) - 1
    picks = {last * number // _CUTS for number in range(1, _CUTS + 1)}
    return [beginnings[pick] for pick in sorted(picks)]


class DecodeJudge(Judge):
    def depending_on_a_side(self) -> Iterator[Finding]:
        """Compare each cut's next token with the one that was decoded there. No side is used."""
        evidence = self.evidence
        for case in case_drift.drifting(evidence, self._drift_of_a_sound_cut, None, []):
            yield case.typed(finding(case.verdict, "decode_drift", **case.facts()))
        sound = [reply for reply in evidence.asked if self._is_sound(reply)]
        unmeasured = [reply for reply in sound if _drift(reply) is None]
        if unmeasured:
            verdict = evidence.limits.gated("error")
            yield finding(verdict, "logprobs_not_finite", count=len(unmeasured), total=len(sound))
        elif not sound:
            yield finding("skip", "few_cuts", count=0)
        elif len(sound) < _ENOUGH:
            yield finding("warn", "few_cuts", count=len(sound))

    def drift_figures(self) -> dict[str, Any]:
        drifts = case_drift.rounded(self.evidence.asked, _drift)
        return {"drift": drifts, "drift_is_from_itself": True}

    def _is_sound(self, reply: ProbeReply) -> bool:
        """Say whether this is a cut that the server split into as many tokens as it had decoded.

        It is sent text. Where it splits that into other tokens, the cut shows nothing.
        """
        for whole in self.evidence.asked:
            if reply.decoded and whole.scene == reply.scene and whole.index == 0:
                return reply.prompt_tokens == whole.prompt_tokens + reply.offset
        return False

    def _drift_of_a_sound_cut(self, reply: ProbeReply) -> float | None:
        if not self._is_sound(reply):
            return None
        return _drift(reply)


def _drift(cut: ProbeReply) -> float | None:
    return measures.drift(cut.decoded, cut.steps)


PROBE = Probe(
    name="decode",
    finds="decoding that disagrees with prefill",
    scenes=scenes,
    needs=(sglang("continue_final_message, to go on with a reply"), IMAGES),
    driver=DecodeDriver,
    judge=DecodeJudge,
    needs_other_side=False,
)
