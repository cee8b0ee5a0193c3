"""Requests that want log-probabilities switch some of SGLang's paths off, and probes all want them.

So the same prompts are asked alone with them, and then at once without, and the tokens compared.
"""

import asyncio
import math
import time

from pydantic import BaseModel

from graphgate.common.drawing import WORDS, Picture
from graphgate.engine import replies
from graphgate.engine.replies import Token
from graphgate.engine.settings import MIXED_CHUNKS, Settings
from graphgate.launch.server import Server
from graphgate.plan.outline import Outline
from graphgate.steps.probes import drift
from graphgate.steps.probes.measures import first_difference
from graphgate.steps.prompts import Filler, Part, cold
from graphgate.steps.step import UNFINISHED, Context, Judgement, Step
from graphgate.store.result import Finding, Verdict, finding
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant

_REQUESTS, _TOKENS, _ROUNDS = 8, 24, 2
_LISTED = 20  # no rounding makes a greedy server choose a token beyond these
_STORY = "Write a long story about the word."


class Crowd(BaseModel):
    alone: list[list[Token]]
    together: list[list[str]]  # each round's texts
    # None without --enable-metrics.
    mixed_tokens: int | None = None  # those that were generated in a prefill batch
    retractions: int | None = None


class _State(BaseModel):
    crowd: Crowd | None = None


class WithoutLogprobs(Step):
    name, is_quick = "without_logprobs", True

    def planned(self, plan: Outline, variant: Variant) -> list[str]:
        flags, expect = Settings(variant.args), variant.expect
        is_expected = expect.mixed_chunks or expect.retraction
        return [self.name] if is_expected or (flags.depends_on_logprobs and plan.probes) else []

    async def ask(self, names: list[str], context: Context) -> None:
        server = await context.server()
        context.say("asking without log-probabilities")
        context.folder.write(_State(crowd=await server.guard(_ask(server))))

    def judge(self, own: VariantFolder) -> dict[str, Judgement]:
        crowd = own.read(_State).crowd
        if not crowd:
            return {self.name: Judgement([UNFINISHED])}
        findings, expect = [_tokens(crowd, drift.limits(own))], own.variant.expect
        if expect.mixed_chunks or Settings(own.variant.args).on(MIXED_CHUNKS):
            findings.append(_proof("mixed chunks", crowd.mixed_tokens, expect.mixed_chunks))
        if expect.retraction:
            findings.append(_proof("retraction", crowd.retractions, is_expected=True))
        return {self.name: Judgement(findings)}


async def _ask(server: Server) -> Crowd:
    def body(number: int) -> replies.Body:
        word, has_image = WORDS[number], server.info.sees_images and number % 2 == 0
        shown: Part = Picture((word,)) if has_image else f"The card says {word}."
        asked = cold(Filler(word, 8 * number + 1), shown, _STORY, max_tokens=_TOKENS)
        return replies.of_fixed_length(asked) | replies.VERBATIM

    async def joining(number: int) -> replies.Reply:
        await asyncio.sleep(number * pause)  # so that its prefill meets the others' decoding
        return await server.client.chat(body(number))

    crowd, pause = Crowd(alone=[], together=[]), math.inf
    for number in range(_REQUESTS):
        started = time.monotonic()
        reply = await server.client.chat(replies.with_logprobs(body(number), _LISTED))
        crowd.alone.append(reply.steps)
        pause = min(pause, (time.monotonic() - started) / 4)
    await asyncio.sleep(0.2)  # counters trail a reply by a moment
    before, decoded = await server.client.metrics(), 0
    for _ in range(_ROUNDS):
        got = await asyncio.gather(*map(joining, range(_REQUESTS)))
        crowd.together.append([reply.text for reply in got])
        decoded += sum(reply.completion_tokens - 1 for reply in got)
    await asyncio.sleep(0.2)
    after = await server.client.metrics()
    if before and after:
        crowd.retractions = after.retractions - before.retractions
        # SGLang counts no mixed batch. But its tokens are missing from those of decode batches.
        in_decode = after.decode_tokens - before.decode_tokens
        crowd.mixed_tokens = max(0, decoded - in_decode - crowd.retractions) if in_decode else 0
    return crowd


def _tokens(crowd: Crowd, limits: drift.Limits) -> Finding:
    if not (crowd.together and all(map(replies.is_measured, crowd.alone))):
        return finding("error", "no_logprobs", count=_REQUESTS, total=_REQUESTS, against=None)
    limit = 2 * limits.of_long_prompts  # each of two tokens may drift that far towards the other
    worst, alike = [], 0
    for texts in crowd.together:
        counts, gaps = zip(*map(first_difference, crowd.alone, texts), strict=True)
        worst.append(max(gaps))
        alike += sum(counts)
    facts = {"gap": max(worst) if max(worst) < math.inf else None, "limit": limit, "alike": alike}
    if min(worst) > limit:
        failure = finding(limits.gated("fail"), "other_tokens", **facts)
        failure.sizes = (max(worst), limit)
        failure.symptom = (alike,)
        return failure
    if alike < 2 * _REQUESTS * _ROUNDS:  # each first token comes from a prefill
        return finding(limits.gated("error"), "few_tokens", **facts)
    if max(worst) > limit:
        return finding("warn", "other_tokens", **facts)
    return finding("pass", "same_tokens", **facts)


def _proof(feature: str, count: int | None, is_expected: bool) -> Finding:
    if count:
        return finding("pass", "feature_ran", feature=feature, count=count)
    verdict: Verdict = "error" if is_expected else "warn"
    return finding(verdict, "feature_idle", feature=feature, has_metrics=count is not None)
