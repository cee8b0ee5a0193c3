"""The `decode` probe: a token must be as likely when its prefix was generated as when it was read.

The server writes a long answer. It is then given beginnings of that answer, the cuts, and asked
for the next token. So it is compared with itself, and needs no baseline. No request asks for its
prompt's log-probabilities, as those bypass bounded replay, and kill SGLang 0.5.22 under it.
"""

from collections.abc import Iterator
from typing import Any

from graphgate.engine import replies
from graphgate.engine.replies import Body
from graphgate.steps.probes import drift, measures
from graphgate.steps.probes.asking.driver import Driver
from graphgate.steps.probes.asking.player import new_salt
from graphgate.steps.probes.asking.recording import new_record
from graphgate.steps.probes.fixed.asks import SHARED, optional_scene
from graphgate.steps.probes.judge import case_drift
from graphgate.steps.probes.judge.base import Judge
from graphgate.steps.probes.probe import IMAGES, Probe, ServerNeed, sglang
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.prompts import Filler
from graphgate.store.result import Finding, finding

Cut = tuple[int, Body]  # how many of an answer's tokens are given back, and the request that does

_CUTS = 6  # of each answer
_EARLIEST = 4  # tokens before the first cut
_ENOUGH = 4  # cuts that could be compared, in all
_QUESTION = "Describe the image, and then write a long story about the word in it."
_STORY = "Write a long story."
_TOKENS_OF_TEXT = 32  # in an answer that is given back as tokens
_SOMETHING_TO_ASK = ServerNeed(
    IMAGES.why_not,
    lambda sizes, server: server.sees_images or sizes.drift_only or bool(sizes.indexed),
)


def scenes(sizes: Sizes) -> Iterator[Scene]:
    """Ask only for the long answers. What is asked next depends on what they say.

    An answer about an image can be given back only as text, which random weights don't write.
    """
    if sizes.drift_only:
        yield _of_text("answers to short prompts", None)
    else:
        for picture in SHARED[:2]:
            ask = Ask((picture, _QUESTION), (), "the middle of long answers", max_tokens=160)
            yield Scene((ask,), controlled=False)
    if sizes.indexed:
        yield _of_text("answers to prompts long enough for the indexer", sizes.indexed)


def _of_text(case: str, length: int | None) -> Scene:
    return optional_scene([Ask((Filler("decode"), _STORY), (), case, length, _TOKENS_OF_TEXT)])


class DecodeDriver(Driver):
    async def play(self, scene: Scene) -> list[Scene]:
        """Ask for the long answer, and then for one token after each of its cuts."""
        body = await self.player.body(scene, 0, new_salt()) | replies.VERBATIM
        body["max_tokens"] = scene.asks[0].max_tokens
        beginnings_of = _beginnings_as_text
        if not scene.has_images:
            body = replies.of_fixed_length(body) | replies.WITH_TOKEN_IDS
            beginnings_of = _beginnings_as_tokens
        whole = await self.player.send(scene, new_record(scene, 0, 0), body)
        # The cuts of a long prompt share its prefill, to save time, unless a hit would be inexact.
        shares_cache = scene.asks[0].length and not drift.limits(self.folder).replays_hits
        salt = new_salt()
        for index, (tokens, cut) in enumerate(_evenly_spaced(beginnings_of(whole, body)), 1):
            record = new_record(scene, 0, 0)
            record.index = index
            record.decoded = [whole.steps[tokens]]
            record.offset = tokens
            if not shares_cache:
                salt = new_salt()
            await self.player.send(scene, record, cut | {"max_tokens": 1, "cache_salt": salt})
        return [scene]


def _beginnings_as_text(whole: ProbeReply, body: Body) -> list[Cut]:
    """Return the beginnings of a reply that its text shows, each as a request to go on from it."""
    beginnings = []
    end = 0
    for count, (token, _) in enumerate(whole.steps[:-1], 1):
        start = whole.text.find(token, end)
        if start < 0 or whole.text[end:start].strip():
            break  # a part of a character, or a token that the text leaves out
        end = start + len(token)
        if count >= _EARLIEST:
            beginnings.append((count, replies.continuing(body, whole.text[:end])))
    return beginnings


def _beginnings_as_tokens(whole: ProbeReply, body: Body) -> list[Cut]:
    """Return the beginnings of a reply, each as a request with the very tokens so far."""
    if len(whole.token_ids) != whole.prompt_tokens + len(whole.steps):
        return []
    plain = body | dict.fromkeys(replies.WITH_TOKEN_IDS, False)
    beginnings = []
    for count in range(_EARLIEST, len(whole.steps)):
        so_far = whole.token_ids[: whole.prompt_tokens + count]
        beginnings.append((count, replies.of_tokens(plain, so_far)))
    return beginnings


def _evenly_spaced(beginnings: list[Cut]) -> list[Cut]:
    if not beginnings:
        return []
    last = len(beginnings) - 1
    picks = {last * number // _CUTS for number in range(1, _CUTS + 1)}
    return [beginnings[pick] for pick in sorted(picks)]


class DecodeJudge(Judge):
    def depending_on_a_side(self) -> Iterator[Finding]:
        """Compare each cut's next token with the one that was decoded there. No side is used."""
        evidence = self.evidence
        limits = evidence.variant.own_limits
        for case in case_drift.drifting(evidence, self._drift_of_a_sound_cut, None, [], limits):
            yield case.typed(finding(case.verdict, "decode_drift", **case.facts()))
        sound = [reply for reply in evidence.asked if self._is_sound(reply)]
        unmeasured = [reply for reply in sound if _drift(reply) is None]
        if unmeasured:
            verdict = evidence.limits.gated("error")
            yield finding(verdict, "logprobs_not_finite", count=len(unmeasured), total=len(sound))
        elif self._has_an_uncut_answer(sound):
            yield finding(evidence.limits.gated("error"), "no_token_ids")
        elif not sound:
            yield finding("skip", "few_cuts", count=0)
        elif len(sound) < _ENOUGH:
            yield finding("warn", "few_cuts", count=len(sound))

    def drift_figures(self) -> dict[str, Any]:
        evidence = self.evidence
        limits = {evidence.variant.own_limits.of(reply) for reply in evidence.asked}
        drifts = case_drift.rounded(evidence.asked, _drift)
        return {"drift": drifts, "drift_is_from_itself": True, "limits": sorted(limits)}

    def _has_an_uncut_answer(self, sound: list[ProbeReply]) -> bool:
        """Say whether an answer that was to be given back as tokens could not be, at any place."""
        scenes_with_cuts = {cut.scene for cut in sound}
        for reply in self.evidence.asked:
            had_no_room = reply.refusal and not reply.decoded
            if not (reply.shown or had_no_room) and reply.scene not in scenes_with_cuts:
                return True
        return False

    def _is_sound(self, reply: ProbeReply) -> bool:
        """Say whether this is a cut that the server split into as many tokens as it had decoded.

        Where it is sent text, and splits that into other tokens, the cut shows nothing.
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
    needs=(sglang("continue_final_message, to go on with a reply"), _SOMETHING_TO_ASK),
    driver=DecodeDriver,
    judge=DecodeJudge,
    needs_other_side=False,
)
