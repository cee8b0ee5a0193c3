"""Requests with the logit processor that SGLang has built in, against repeats in a transcript.

It needs no flag and no code from the client. It reads the tokens so far, which overlap scheduling
and speculation have yet to commit. Only twins get it, as it was made for one model.
"""

import itertools
import random
from dataclasses import replace
from typing import Any

from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import steering
from graphgate.steps.probes.traffic.draw import Draw
from graphgate.store.result import Finding, finding

_FIELD = "custom_logit_processor"
_PROCESSOR = "sglang:uocr-page-guard"
_CAP = 16
_FEW_TOKENS = 3  # which make too few pairs for a reply of that length
_REPEATS = 4
_PAGE = 3  # tokens


def _processed(ask: Ask, **parameters: Any) -> Ask:
    ask = replace(ask, max_tokens=_CAP, streams=False, for_oracle=False)
    return ask.with_fields(custom_logit_processor=_PROCESSOR, custom_params=parameters)


def _no_pair_twice(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    tokens = rng.sample(steering.PLAIN_TOKENS, _FEW_TOKENS)
    ask = steering.among_plain_tokens(rng, sizes, ask, tokens)
    return _processed(ask, ngram_size=2, window_size=_CAP + rng.randint(1, 8))


def _ending_a_loop(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    ask = steering.always_saying(rng.choice(steering.PLAIN_TOKENS), ask)
    end = sizes.end_token
    return _processed(ask, rep_max_pattern_size=2, rep_min_count=_REPEATS, eos_token_id=end)


def _turning_pages(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    """Have it write a page for each marker in its prompt. The end of a turn serves as a marker."""
    last = rng.choice(steering.PLAIN_TOKENS)
    earlier = [{"role": "user", "content": "on"}, {"role": "assistant", "content": "it"}]
    ask = ask.with_earlier_messages(*earlier, *earlier).with_fields(ignore_eos=True)
    return _processed(ask, page_token_id=sizes.end_token, eos_token_id=last, max_page_tokens=_PAGE)


def _rule(reply: ProbeReply, limits: Limits) -> Finding | None:
    if _FIELD not in reply.fields or not reply.steps:
        return None
    parameters = reply.fields.get("custom_params", {})
    tokens = [token for token, _ in reply.steps]
    pairs = list(itertools.pairwise(tokens))
    is_obeyed = True
    if "ngram_size" in parameters and "".join(tokens).isascii():
        is_obeyed = len(set(pairs)) == len(pairs)
    elif "rep_min_count" in parameters and steering.forced_token(reply.fields):
        is_obeyed = len(tokens) == _REPEATS + 1
    if is_obeyed:
        return None
    return finding("fail", "processor_ignored", case=reply.case, said=repr(reply.text))


DRAW = Draw(
    f"`{_FIELD}`",
    (_no_pair_twice, _ending_a_loop, _turning_pages),
    applies=lambda sizes: sizes.end_token is not None,
    rule=_rule,
    is_seen=lambda reply: _FIELD in reply.fields,
    field=_FIELD,
)
