"""The two ways in which a probe reply is measured: its known answer, and its drift."""

import itertools
import math
import re
import statistics
from collections.abc import Iterable

from graphgate.common import thinking
from graphgate.common.drawing import WORDS
from graphgate.engine.replies import Token, is_measured
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.records import Baseline, BaselineReply

TOP_TOKENS = 5
SAMPLED_FROM = 3  # the `top_k` of sampled requests
# Below this, a log-probability is noise that no sampler acts on: one draw in 3,000.
_FLOOR = -8.0
_WORST_POSITIONS = 3
_NEAR_TIE = 0.7  # nats: one token at most twice as likely as the other


def words(text: str) -> list[str]:
    return re.findall(r"[A-Z]+|\d+", thinking.answer(text).upper())


def foreign_words(reply: ProbeReply) -> list[str]:
    """Words that belong to some other request's image."""
    own = {*reply.shown, *reply.expected}
    return [word for word in words(reply.text) if word in WORDS and word not in own]


def is_read(reply: ProbeReply) -> bool:
    """Whether the known answer is there, in order, with nothing from another image."""
    if reply.error or reply.cut_off_thinking or not reply.expected:
        return False
    said = iter(words(reply.text))
    return all(word in said for word in reply.expected) and not foreign_words(reply)


def drift(first: list[Token], second: list[Token]) -> float | None:
    """How far two greedy outputs' log-probabilities lie apart, in nats, up to where they part.

    At each position this is the largest gap among either side's top tokens. The result is the
    mean of the three worst positions, which neither a lone spike nor a long calm answer sways.
    """
    if not (is_measured(first) and is_measured(second)):
        return None
    gaps = []
    for (token, top), (other_token, other_top) in zip(first, second, strict=False):
        gaps.append(max(_gap(top, other_top), _gap(other_top, top)))
        if token != other_token:
            break
    return statistics.fmean(sorted(gaps)[-_WORST_POSITIONS:])


def _gap(top: dict[str, float], other: dict[str, float]) -> float:
    largest = 0.0
    for token, value in top.items():
        theirs = other[token] if token in other else min(value, _most_if_unlisted(other))
        if theirs != value:
            largest = max(largest, abs(max(value, _FLOOR) - max(theirs, _FLOOR)))
    return largest


def _most_if_unlisted(top: dict[str, float]) -> float:
    """Such a token is at most as likely as the last that is listed, and as what is left over."""
    left_over = 1 - sum(math.exp(min(0, value)) for value in top.values())
    return min(*top.values(), math.log(max(left_over, 1e-9)))


def is_near_tie(first: list[Token], second: list[Token]) -> bool:
    """Whether they part on two tokens that both find about as likely. Rounding can flip those."""
    if not (is_measured(first) and is_measured(second)):
        return False
    for (token, top), (other_token, other_top) in zip(first, second, strict=False):
        if token != other_token:
            margins = (
                top.get(token, 0) - top.get(other_token, -math.inf),
                other_top.get(other_token, 0) - other_top.get(token, -math.inf),
            )
            return max(margins) < _NEAR_TIE
    return False


def first_difference(steps: list[Token], text: str) -> tuple[int, float]:
    """How many of these tokens the text starts with, and how much less likely its next one was."""
    gaps: list[float] = []
    for count, (token, top) in enumerate(steps):
        if "\ufffd" in token:  # a piece of a character, which the text does not show by itself
            return count, 0
        text = text.lstrip()
        others = [top[other] for other in top if other != token and text.startswith(other.strip())]
        if not text.startswith(token.strip()):
            # The token before may have been only the start of the one that was said.
            return count, min([top[token] - max(others, default=-math.inf), *gaps])
        gaps = [top[token] - value for value in others]
        text = text.removeprefix(token.strip())
    return len(steps), 0


def lead_at_parting(first: list[Token], second: list[Token]) -> float:
    """At least how much likelier the first finds its own token, where the second has another.

    Drift alone would not show a wrong choice among the same log-probabilities, or an early end.
    """
    for (token, top), other in itertools.zip_longest(first, second[: len(first)]):
        rest = [value for listed, value in top.items() if listed != token] or [top[token]]
        if not other:
            return top[token] - max(rest)
        if other[0] != token:
            return top[token] - top.get(other[0], min(rest))
    return 0


def least_lead(steps: list[Token], text: str, tokens: int) -> float:
    """At least how much less likely the text's first other token was, even if it is not listed."""
    count, gap = first_difference(steps, text)
    if gap < math.inf:
        return gap
    best, *others = sorted(steps[count][1].values(), reverse=True)
    # The token that ends a reply is not in its text, so it may be any of those listed.
    return best - (max if count >= tokens - 1 else min)(others, default=best)


def attempts(replies: Iterable[ProbeReply]) -> dict[str, list[ProbeReply]]:
    """Each request's replies, the first attempt first."""
    found: dict[str, list[ProbeReply]] = {}
    for reply in sorted(replies, key=lambda reply: reply.attempt):
        found.setdefault(reply.key, []).append(reply)
    return found


def as_baseline(name: str, replies: Iterable[ProbeReply]) -> Baseline:
    """Sum up each request's attempts, for other replies to be compared with."""
    summary = {}
    for key, (first, *again) in attempts(reply for reply in replies if not reply.error).items():
        summary[key] = as_other_side(first)
        summary[key].read = all(map(is_read, (first, *again)))
        if again and again[0].history == first.history:
            summary[key].noise = drift(first.steps, again[0].steps)
    return Baseline(name=name, replies=summary)


def as_other_side(reply: ProbeReply) -> BaselineReply:
    """Keep those parts of one reply that another reply is compared with."""
    kept = BaselineReply(
        read=is_read(reply),
        noise=None,
        history=reply.history,
        steps=reply.steps,
        accept_length=reply.accept_length,
    )
    if reply.prompt_tokens:  # it was neither refused nor cancelled
        kept.prompt_tokens = reply.prompt_tokens
        kept.text = reply.text
        kept.finish_reason = reply.finish_reason
        kept.completion_tokens = reply.completion_tokens
        kept.cap = reply.cap
    return kept
