"""The two ways in which a probe reply is measured: its known answer, and its drift."""

import math
import re
import statistics
from collections.abc import Iterable

from graphgate.common import thinking
from graphgate.common.drawing import WORDS
from graphgate.engine.replies import Token, is_measured
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.records import Baseline, BaselineReply

TOP_TOKENS = 5  # how many of the likeliest tokens a reply lists at each position
SAMPLED_FROM = 3  # the `top_k` of sampled requests
PART_OF_A_CHARACTER = "\ufffd"  # what a token shows as, if it has only some of a character's bytes
# Below this, a log-probability is noise that no sampler acts on: one draw in 3,000.
_FLOOR = -8.0
_WORST_POSITIONS = 3
_ROUNDING = 0.00002  # nats: more than a batch or a cache hit moves a value of float32
_NEAR_TIE = 0.7  # nats: one token at most twice as likely as the other


def words(text: str) -> list[str]:
    """Return the words and numbers of a reply's answer, in capitals."""
    return re.findall(r"[A-Z]+|\d+", thinking.answer(text).upper())


def foreign_words(reply: ProbeReply) -> list[str]:
    """Return the words of a reply that belong to some other request's image."""
    its_words = {*reply.shown, *reply.expected}
    return [word for word in words(reply.text) if word in WORDS and word not in its_words]


def is_read(reply: ProbeReply) -> bool:
    """Say whether the known answer is there, in order, with nothing from another image."""
    if reply.error or reply.cut_off_thinking or not reply.expected:
        return False
    said = words(reply.text)
    for word in reply.expected:
        if word not in said:
            return False
        said = said[said.index(word) + 1 :]
    return not foreign_words(reply)


def drift(first: list[Token], second: list[Token], excused: float = 0) -> float | None:
    """Measure how far two outputs' log-probabilities lie apart, in nats, up to where they part.

    At each position this is the largest gap among either side's top tokens. The result is the
    mean of the three worst positions, which neither a lone spike nor a long calm answer sways.
    It is None if either output lacks log-probabilities. The worst of several positions is left out,
    if its gap is less than `excused`.
    """
    if not (is_measured(first) and is_measured(second)):
        return None
    gaps = []
    for (token, top), (other_token, other_top) in zip(first, second, strict=False):
        gaps.append(max(_gap(top, other_top), _gap(other_top, top)))
        if token != other_token:
            break
    gaps.sort()
    if len(gaps) > 1 and gaps[-1] < excused:
        gaps.pop()
    return statistics.fmean(gaps[-_WORST_POSITIONS:])


def _gap(top: dict[str, float], other_top: dict[str, float]) -> float:
    """Return the most by which a token of the first list is known to differ in the second."""
    largest = 0.0
    for token, value in top.items():
        if token in other_top:
            other_value = other_top[token]
        else:
            other_value = min(value, _most_if_unlisted(other_top))
        if other_value != value:
            largest = max(largest, abs(max(value, _FLOOR) - max(other_value, _FLOOR)))
    return largest


def _most_if_unlisted(top: dict[str, float]) -> float:
    """Return the highest log-probability that a token can have, if it is not among these.

    It is at most as likely as the last that is listed, and as what they leave over. The chosen
    token comes first, and a sampled one may be less likely than many that are not listed.
    """
    chosen, *likeliest = top.values()
    left_over = 1 - sum(math.exp(min(0, value)) for value in top.values())
    return min(min(likeliest, default=chosen), math.log(max(left_over, 1e-9)))


def are_same(first: list[Token], second: list[Token]) -> bool:
    """Say whether two outputs have the same tokens and log-probabilities, but for rounding."""
    if not is_measured(first) or len(first) != len(second):
        return False
    for (token, top), (other_token, other_top) in zip(first, second, strict=True):
        if token != other_token or top.keys() != other_top.keys():
            return False
        if any(abs(value - other_top[listed]) > _ROUNDING for listed, value in top.items()):
            return False
    return True


def is_near_tie(first: list[Token], second: list[Token]) -> bool:
    """Say whether two outputs part on tokens that both find about as likely, as rounding allows."""
    if not (is_measured(first) and is_measured(second)):
        return False
    for (token, top), (other_token, other_top) in zip(first, second, strict=False):
        if token != other_token:
            margin = top.get(token, 0) - top.get(other_token, -math.inf)
            other_margin = other_top.get(other_token, 0) - other_top.get(token, -math.inf)
            return max(margin, other_margin) < _NEAR_TIE
    return False


def first_difference(steps: list[Token], text: str) -> tuple[int, float]:
    """Count the tokens that the text starts with, and say how much less likely its next one was.

    That gap is infinite if the text goes on with none of the tokens that are listed.
    """
    # The token before may have been only the start of the one that was said.
    gap_before = math.inf
    for count, (token, top) in enumerate(steps):
        if PART_OF_A_CHARACTER in token:  # the text does not show such a token by itself
            return count, 0
        text = text.lstrip()
        if thinking.CLOSE.fullmatch(token) and not text.startswith(token):
            continue  # DeepSeek's parser keeps it out of the text, whatever a request asks
        gap = math.inf
        for other_token, value in top.items():
            if other_token != token and text.startswith(other_token.strip()):
                gap = min(gap, top[token] - value)
        if not text.startswith(token.strip()):
            return count, min(gap, gap_before)
        gap_before = gap
        text = text.removeprefix(token.strip())
    return len(steps), 0


def lead_at_parting(first: list[Token], second: list[Token]) -> float:
    """Return at least how much likelier the first finds its own token, where the second parts.

    Drift alone would not show a wrong choice among the same log-probabilities, or an early end.
    """
    for position, (token, top) in enumerate(first):
        rivals = [value for listed, value in top.items() if listed != token]
        if position == len(second):
            return top[token] - max(rivals, default=top[token])
        other_token = second[position][0]
        if other_token != token:
            least_listed = min(rivals, default=top[token])
            return top[token] - top.get(other_token, least_listed)
    return 0


def least_lead(steps: list[Token], text: str, tokens: int) -> float:
    """Return at least how much less likely the text's first other token was, listed or not.

    `tokens` is the length of the reply that has this text.
    """
    count, gap = first_difference(steps, text)
    if gap < math.inf:
        return gap
    best, *rivals = sorted(steps[count][1].values(), reverse=True)
    if count >= tokens - 1:
        # The token that ends a reply is not in its text, so it may be any of those listed.
        return best - max(rivals, default=best)
    return best - min(rivals, default=best)


def attempts(replies: Iterable[ProbeReply]) -> dict[str, list[ProbeReply]]:
    """Group the replies that are no errors by their request's key, the first attempt first."""
    by_key: dict[str, list[ProbeReply]] = {}
    for reply in sorted(replies, key=lambda reply: reply.attempt):
        if not reply.error:
            by_key.setdefault(reply.key, []).append(reply)
    return by_key


def as_baseline(name: str, replies: Iterable[ProbeReply]) -> Baseline:
    """Sum up each request's attempts, for other replies to be compared with."""
    summaries = {}
    for key, (first, *again) in attempts(replies).items():
        summary = as_other_side(first)
        summary.read = summary.read and all(is_read(reply) for reply in again)
        if again and again[0].history == first.history:
            summary.noise = drift(first.steps, again[0].steps)
        summaries[key] = summary
    return Baseline(name=name, replies=summaries)


def as_other_side(reply: ProbeReply) -> BaselineReply:
    """Keep those parts of one reply that another reply is compared with."""
    kept = BaselineReply(
        read=is_read(reply),
        noise=None,
        history=reply.history,
        steps=reply.steps,
        accept_length=reply.accept_length,
        accepted_drafts=reply.accepted_drafts,
    )
    if reply.prompt_tokens:  # it was neither refused nor cancelled
        kept.prompt_tokens = reply.prompt_tokens
        kept.prompt_mark = reply.prompt_mark
        kept.text = reply.text
        kept.reasoning = reply.reasoning
        kept.finish_reason = reply.finish_reason
        kept.completion_tokens = reply.completion_tokens
        kept.cap = reply.cap
        if reply.fields:  # or it can have none of these
            kept.tool_calls = reply.tool_calls
            kept.further_choices = reply.further_choices
            kept.is_seeded = reply.is_seeded
    return kept
