"""Requests that want log-probabilities switch some of SGLang's paths off, and probes all want them.

So the same prompts are asked alone with them, and then at once without, and the tokens compared.
"""

import asyncio
import math
import time
from typing import NamedTuple

from pydantic import BaseModel

from graphgate.common.drawing import WORDS, Picture
from graphgate.engine import replies
from graphgate.engine.replies import Token
from graphgate.engine.settings import MIXED_CHUNKS, REPLAY_WINDOW, Settings
from graphgate.launch.server import Server
from graphgate.plan.outline import Outline
from graphgate.steps.probes import drift
from graphgate.steps.probes.measures import first_difference
from graphgate.steps.prompts import Filler, Part, cold
from graphgate.steps.step import UNFINISHED, Context, Judgement, Load, Prerequisite, Step
from graphgate.store.result import Finding, Verdict, finding
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant

_REQUESTS = 8
_TOKENS = 24  # of each reply
_ROUNDS = 2
_LISTED = 20  # no rounding makes a greedy server choose a token beyond these
_COUNTERS_TRAIL = 0.2  # seconds, after a reply
_STORY = "Write a long story about the word."


class Crowd(BaseModel):
    """The replies to the same prompts, asked alone and together."""

    alone: list[list[Token]]
    together: list[list[str]]  # each round's texts
    # Of each prompt. Where they were not kept, all count as longer than the window of replay.
    prompt_tokens: list[int] = [REPLAY_WINDOW + 1] * _REQUESTS
    # None without --enable-metrics.
    mixed_tokens: int | None = None  # those that were generated in a prefill batch
    retractions: int | None = None


class _CrowdState(BaseModel):
    crowd: Crowd | None = None


class _Parting(NamedTuple):
    """How much less likely a reply's first other token was, and how much it may be, in nats."""

    gap: float
    limit: float

    def share(self) -> float:
        return self.gap / self.limit


class WithoutLogprobs(Step):
    """The step for variants with a path that only requests without log-probabilities take."""

    name = "without_logprobs"
    is_quick = True

    def planned(self, plan: Outline, variant: Variant) -> list[str]:
        is_expected = variant.expect.mixed_chunks or variant.expect.retraction
        is_needed = plan.probes and Settings(variant.args).depends_on_logprobs
        return [self.name] if is_expected or is_needed else []

    def load(self, plan: Outline, variant: Variant) -> Load:
        requests = _REQUESTS * (1 + _ROUNDS)
        return Load(requests, requests * _TOKENS)

    def prerequisites(self) -> list[Prerequisite]:
        return [
            Prerequisite("mixed_chunks", in_metrics="mixed chunks"),
            Prerequisite("retraction", in_metrics="retraction"),
        ]

    async def ask(self, names: list[str], context: Context) -> None:
        server = await context.server()
        context.say("asking without log-probabilities")
        context.folder.write(_CrowdState(crowd=await server.guard(_ask(server))))

    def judge(self, variant: VariantFolder) -> dict[str, Judgement]:
        crowd = variant.read(_CrowdState).crowd
        if not crowd:
            return {self.name: Judgement([UNFINISHED])}
        findings = [_compare_tokens(crowd, drift.limits(variant))]
        expect = variant.variant.expect
        if expect.mixed_chunks or Settings(variant.variant.args).on(MIXED_CHUNKS):
            findings.append(_proof("mixed chunks", crowd.mixed_tokens, expect.mixed_chunks))
        if expect.retraction:
            findings.append(_proof("retraction", crowd.retractions, is_expected=True))
        return {self.name: Judgement(findings)}


def _body(server: Server, number: int) -> replies.Body:
    """Make one of the requests. They differ in length, and every other one has an image."""
    word = WORDS[number]
    shown: Part = f"The card says {word}."
    if server.info.sees_images and number % 2 == 0:
        shown = Picture((word,))
    body = cold(Filler(word, 8 * number + 1), shown, _STORY, max_tokens=_TOKENS)
    return replies.of_fixed_length(body) | replies.VERBATIM


async def _ask(server: Server) -> Crowd:
    """Ask each prompt alone, and then all of them together, and read what the counters show."""
    crowd = Crowd(alone=[], together=[], prompt_tokens=[])
    quickest = math.inf
    for number in range(_REQUESTS):
        started = time.monotonic()
        reply = await server.client.chat(replies.with_logprobs(_body(server, number), _LISTED))
        quickest = min(quickest, time.monotonic() - started)
        crowd.alone.append(reply.steps)
        crowd.prompt_tokens.append(reply.prompt_tokens)

    async def join(number: int) -> replies.Reply:
        await asyncio.sleep(number * quickest / 4)  # so that its prefill meets the others' decoding
        return await server.client.chat(_body(server, number))

    await asyncio.sleep(_COUNTERS_TRAIL)
    before = await server.client.metrics()
    decoded = 0
    for _ in range(_ROUNDS):
        together = await asyncio.gather(*map(join, range(_REQUESTS)))
        crowd.together.append([reply.text for reply in together])
        decoded += sum(reply.completion_tokens - 1 for reply in together)
    await asyncio.sleep(_COUNTERS_TRAIL)
    after = await server.client.metrics()
    if before and after:
        crowd.retractions = after.retractions - before.retractions
        # SGLang counts no mixed batch. But its tokens are missing from those of decode batches.
        in_decode = after.decode_tokens - before.decode_tokens
        crowd.mixed_tokens = 0
        if in_decode:
            crowd.mixed_tokens = max(0, decoded - in_decode - crowd.retractions)
    return crowd


def _compare_tokens(crowd: Crowd, limits: drift.Limits) -> Finding:
    """Fail if every round has a token that was far less likely when its prompt was asked alone."""
    if not (crowd.together and all(replies.is_measured(steps) for steps in crowd.alone)):
        return finding("error", "no_logprobs", count=_REQUESTS, total=_REQUESTS, against=None)
    alike = 0
    worst_of_rounds = []
    for texts in crowd.together:
        partings = []
        for steps, text, tokens in zip(crowd.alone, texts, crowd.prompt_tokens, strict=False):
            count, gap = first_difference(steps, text)
            alike += count
            # Each of two tokens may drift as far as the limit towards the other.
            partings.append(_Parting(gap, 2 * limits.of_prompt(tokens)))
        worst_of_rounds.append(max(partings, key=_Parting.share))
    worst, limit = max(worst_of_rounds, key=_Parting.share)
    facts = {"gap": worst if worst < math.inf else None, "limit": limit, "alike": alike}
    if all(parting.share() > 1 for parting in worst_of_rounds):
        return Finding(
            verdict=limits.gated("fail"),
            kind="other_tokens",
            facts=facts,
            sizes=(worst, limit),
            symptom=(alike,),
        )
    if alike < 2 * _REQUESTS * _ROUNDS:  # each first token comes from a prefill
        return finding(limits.gated("error"), "few_tokens", **facts)
    if worst > limit:
        return finding("warn", "other_tokens", **facts)
    return finding("pass", "same_tokens", **facts)


def _proof(feature: str, count: int | None, is_expected: bool) -> Finding:
    """Say whether a feature ran, by its count. That is None if the server has no counters."""
    if count:
        return finding("pass", "feature_ran", feature=feature, count=count)
    verdict: Verdict = "error" if is_expected else "warn"
    return finding(verdict, "feature_idle", feature=feature, has_metrics=count is not None)
