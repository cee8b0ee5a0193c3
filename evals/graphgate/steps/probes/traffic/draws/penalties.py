"""Requests with a frequency, presence or repetition penalty.

Some choose their tokens freely, and only another answer can judge them. Others are made to repeat
one token, with a few rivals far behind. How much their penalty takes from that token's lead can
then be read off, beside a copy that has no penalty.
"""

import itertools
import random
import statistics
from dataclasses import replace
from functools import partial

from graphgate.engine.replies import PENALTIES, Token, is_measured
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.measures import TOP_TOKENS
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import steering
from graphgate.steps.probes.traffic.draw import Draw
from graphgate.store.result import Finding, finding

_RIVALS = 40  # their bias. They are too far behind to count as drift
_SHORTEST = 12  # tokens of a reply that repeats one
_PAST_ANY_DRAFT = 24  # tokens, which take a real server more than one verify pass
_LAST = 3  # positions, at which any server has counted the token
_MOST_LATE = 2  # tokens, that a server which does not speculate may have yet to count
# In nats: what rounding may do to a twin's lead, and what a tie in its indexer may.
_ROUNDING = 0.001
SLACK = 0.12
_LEAST_ON_A_MODEL = 0.5  # nats, which is well under any penalty that it is sent


def _repeating(name: str, value: float, rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    token, *rivals = rng.sample(steering.PLAIN_TOKENS, TOP_TOKENS)
    biases = {str(token): steering.IRRESISTIBLE} | dict.fromkeys(map(str, rivals), _RIVALS)
    cap = _SHORTEST + rng.randrange(6) if sizes.drift_only else _PAST_ANY_DRAFT
    ask = replace(ask, max_tokens=cap, streams=False, tested=(name,))
    return ask.with_fields(logit_bias=biases, **{name: value})


def _free(rng: random.Random, sizes: Sizes, ask: Ask, *, names: tuple[str, ...]) -> Ask:
    """Leave a request so few tokens that it repeats some, with penalties that may be rewards."""
    tokens = rng.sample(steering.PLAIN_TOKENS, TOP_TOKENS)
    ask = steering.among_plain_tokens(rng, sizes, ask, tokens)
    values = {
        "frequency_penalty": rng.choice((-0.1, 0.3, 0.6)),
        "presence_penalty": rng.choice((-0.4, 0.5, 0.9)),
        "repetition_penalty": rng.choice((0.7, 1.3, 1.8)),
    }
    return ask.with_fields(**{name: values[name] for name in names})


def lead_lost(step: Token, other_step: Token) -> float | None:
    """Return by how much less a token leads its rivals than in the other step, if that has it."""
    token, top = step
    other_token, other_top = other_step
    rivals = (top.keys() & other_top.keys()) - {token}
    if token != other_token or not rivals:
        return None
    gained_by_rivals = statistics.median(top[rival] - other_top[rival] for rival in rivals)
    return gained_by_rivals - (top[token] - other_top[token])


def _losses(reply: ProbeReply, bare: ProbeReply) -> list[float]:
    """Return the lead that the repeated token lost at each position, or none if it was not that."""
    if not (_repeats_one_token(reply) and _repeats_one_token(bare)):
        return []
    losses = []
    for step, bare_step in zip(reply.steps, bare.steps, strict=False):
        loss = lead_lost(step, bare_step)
        if loss is None:
            return []
        losses.append(loss)
    return losses


def _repeats_one_token(reply: ProbeReply) -> bool:
    tokens = [token for token, _ in reply.steps]
    return len(tokens) >= _SHORTEST and len(set(tokens)) == 1 and is_measured(reply.steps)


def _effect(name: str, reply: ProbeReply, bare: ProbeReply, limits: Limits) -> Finding | None:
    """Fail a penalty that has no effect, or on a twin one that no count of the token explains."""
    losses = _losses(reply, bare)
    is_noisy = not limits.is_twin and reply.echo is not None  # as it was sent with others
    if name not in reply.fields or not losses or is_noisy:
        return None
    value = reply.fields[name]
    if limits.is_twin:
        has_effect = max(map(abs, losses)) > _ROUNDING
    else:
        has_effect = statistics.median(losses[-_LAST:]) > _LEAST_ON_A_MODEL
    if not has_effect:
        return finding(limits.gated("fail"), "penalty_ignored", case=reply.case, name=name)
    if limits.is_twin and not _is_as_specified(name, value, losses, reply):
        shown = [round(loss, 2) + 0 for loss in losses]
        return finding("fail", "wrong_penalty", case=reply.case, name=name, losses=shown)
    return None


def _is_as_specified(name: str, value: float, losses: list[float], reply: ProbeReply) -> bool:
    """Say whether the losses are those of a count that may be late, but is never early or lost."""
    if abs(losses[0]) > SLACK:
        return False
    if name == "repetition_penalty":  # it scales a logit, which log-probabilities do not show
        return min(losses) > -SLACK and max(losses[1:]) > max(_ROUNDING, 2 * abs(losses[0]))
    counts = [round(loss / value) for loss in losses]
    for position, (loss, count) in enumerate(zip(losses, counts, strict=True)):
        if abs(loss - count * value) > SLACK or count > position:
            return False
    if any(later < earlier for earlier, later in itertools.pairwise(counts)):
        return False
    if name == "presence_penalty":
        return counts[-1] == 1
    if reply.accept_length:
        return counts[-1] > 0
    return counts[-1] >= len(counts) - 1 - _MOST_LATE


def _of_penalty(name: str, value: float) -> Draw:
    ways = (partial(_repeating, name, value), partial(_free, names=(name,)))

    def is_seen(reply: ProbeReply) -> bool:
        return name in reply.fields and _repeats_one_token(reply)

    return Draw(f"`{name}`", ways, effect=partial(_effect, name), is_seen=is_seen, field=name)


FREQUENCY = _of_penalty("frequency_penalty", 1.25)
PRESENCE = _of_penalty("presence_penalty", 1.9)
REPETITION = _of_penalty("repetition_penalty", 2.0)
# On a twin: a second value beside the first shows whose row a request gets.
REWARD = Draw(
    "a negative penalty",
    (partial(_repeating, "frequency_penalty", -0.7), partial(_free, names=PENALTIES)),
    applies=lambda sizes: sizes.drift_only,
)
