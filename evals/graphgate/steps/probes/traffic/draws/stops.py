"""Requests that stop at a string, a pattern or a token.

No one knows what a model will write, so a stop string is put in a text that a `regex` forces.
"""

import random
import re
from dataclasses import replace

from graphgate.engine.replies import WITH_TOKEN_IDS
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import steering
from graphgate.steps.probes.traffic.draw import Draw
from graphgate.steps.probes.traffic.draws.sampled import sampling
from graphgate.store.result import Finding, finding

# It first has a false start of the stop, which a stream must hold back and then let go. The stop
# begins and ends inside a word, and so may begin and end inside a token.
_TEXT = "the or the on it is"
_STOP = "he on i"
# SGLang looks for stops only in about as many tokens as the longest is encoded in. This one has
# more than `_STOP` has characters, so that `_STOP` is seen however the model spells it.
_NEVER_SAID = "or the end, 1, 2, 3"
_PATTERN = "e o[mn] i"
_STOP_TOKENS = 8  # of the plain ones


def _saying_the_text(ask: Ask) -> Ask:
    return replace(ask, max_tokens=len(_TEXT) + 1, for_oracle=False).with_fields(regex=_TEXT)


def _at_a_string(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    stops = rng.sample([_STOP, _NEVER_SAID], 2)
    return _saying_the_text(replace(ask, streams=False)).with_fields(stop=stops)


def _at_a_string_in_a_stream(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    return replace(_at_a_string(rng, sizes, ask), streams=True)


def _after_a_string(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    return _saying_the_text(ask).with_fields(stop=[_STOP, _NEVER_SAID], no_stop_trim=True)


def _at_a_pattern(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    return _saying_the_text(replace(ask, streams=False)).with_fields(stop_regex=_PATTERN)


def _stop_in_the_text(reply: ProbeReply) -> re.Match[str] | None:
    """Return where a request's stop is in the text that it must write, if it has both."""
    if reply.fields.get("regex") != _TEXT:
        return None
    if "stop_regex" in reply.fields:
        return re.search(_PATTERN, _TEXT)
    if "stop" in reply.fields:
        return re.search(_STOP, _TEXT)
    return None


def _has_kept_to_the_text(reply: ProbeReply) -> bool:
    """Say whether the text was forced. It is not while a model that always thinks does so."""
    if reply.cut_off_thinking:
        return False
    return reply.finish_reason == "stop" or _TEXT.startswith(reply.text.lstrip())


def _rule_of_strings(reply: ProbeReply, limits: Limits) -> Finding | None:
    """Fail a reply that does not end at its stop, or that has other text than comes before it."""
    stop = _stop_in_the_text(reply)
    if not stop or not (limits.is_twin or _has_kept_to_the_text(reply)):
        return None
    right_texts = [_TEXT[: stop.start()]]
    if reply.fields.get("no_stop_trim"):
        right_texts = [_TEXT[: stop.end()]]
    if "stop_regex" in reply.fields:  # SGLang keeps what matched, and the rest of its token
        right_texts += [_TEXT[:end] for end in range(stop.end(), len(_TEXT))]
    if reply.finish_reason == "stop" and reply.text.lstrip() in right_texts:
        return None
    texts = {"said": repr(reply.text), "right": repr(right_texts[0])}
    return finding("fail", "missed_stop", case=reply.case, ending=reply.finish_reason, **texts)


def _at_a_sampled_token(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    """Stop at any of several tokens, which may come in the middle of a verify pass."""
    ask = sampling(rng, sizes, replace(ask, streams=False), top_k=len(steering.PLAIN_TOKENS))
    tokens = rng.sample(steering.PLAIN_TOKENS, _STOP_TOKENS)
    return ask.with_fields(stop_token_ids=tokens, **WITH_TOKEN_IDS)


def _after_a_token(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    token = rng.choice(steering.PLAIN_TOKENS)
    ask = steering.always_saying(token, replace(ask, streams=False))
    return ask.with_fields(stop_token_ids=[token], no_stop_trim=True, **WITH_TOKEN_IDS)


def _first_stop_token(reply: ProbeReply) -> int | None:
    """Return how many tokens a reply has up to its first stop token, and with it."""
    for count, token in enumerate(reply.output_ids, start=1):
        if token in reply.fields.get("stop_token_ids", ()):
            return count
    return None


def _rule_of_tokens(reply: ProbeReply, limits: Limits) -> Finding | None:
    """Fail a reply that goes on after a stop token, or whose text has it when it should not."""
    count = _first_stop_token(reply)
    if not count:
        return None
    # Releases differ on why a reply ends whose last allowed token is a stop token.
    has_stopped = reply.finish_reason == "stop" or count == reply.cap
    if count != reply.completion_tokens or not has_stopped:
        return finding("fail", "missed_stop_token", case=reply.case, count=count)
    if not (limits.is_twin and reply.steps) or count == reply.cap:
        return None
    tokens = [token for token, _ in reply.steps]
    if not reply.fields.get("no_stop_trim"):
        tokens.pop()
    right = "".join(tokens)
    if reply.text.strip() != right.strip() and right.isascii():
        texts = {"said": repr(reply.text), "right": repr(right)}
        return finding("fail", "missed_stop", case=reply.case, ending=reply.finish_reason, **texts)
    return None


STRINGS = Draw(
    "`stop`",
    (_at_a_string, _at_a_string_in_a_stream, _after_a_string, _at_a_pattern),
    applies=lambda sizes: sizes.chat.takes_grammars,
    rule=_rule_of_strings,
    is_seen=lambda reply: bool(_stop_in_the_text(reply)) and _has_kept_to_the_text(reply),
    field="stop",
)
TOKENS = Draw(
    "`stop_token_ids`",
    (_at_a_sampled_token, _after_a_token),
    rule=_rule_of_tokens,
    is_seen=lambda reply: _first_stop_token(reply) is not None,
    field="stop_token_ids",
)
