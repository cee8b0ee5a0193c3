"""What all the requests share whose replies a grammar constrains."""

from dataclasses import replace
from typing import Any

from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes

_AVOIDED = -40  # as a bias
_STOPS = ("stop", "stop_regex", "stop_token_ids")


def request(ask: Ask, sizes: Sizes, question: str, caps: tuple[int, int], **fields: Any) -> Ask:
    """Return a request with these fields, whose text is only what the grammar constrains.

    `caps` are a real model's and a twin's, which spells by characters. A twin would also pad its
    JSON up to the cap, so it is kept from whitespace that the grammar does not demand.
    """
    cap, cap_of_a_twin = caps
    if sizes.chat.whitespace:
        cap = cap_of_a_twin
        ask = ask.with_fields(logit_bias=dict.fromkeys(map(str, sizes.chat.whitespace), _AVOIDED))
    ask = ask.with_fields(separate_reasoning=True, skip_special_tokens=True, **fields)
    return replace(
        ask,
        parts=(*ask.parts[:-1], question),
        max_tokens=cap,
        # A parser may cut a real model's thoughts otherwise in a stream, if they reach the cap.
        streams=ask.streams and sizes.drift_only,
        for_oracle=sizes.chat.is_plain_twin,
    )


def may_be_stopped(reply: ProbeReply) -> bool:
    """Say whether the request has stops, which take no heed of a grammar."""
    return any(field in reply.fields for field in _STOPS)


def is_finished(reply: ProbeReply, finish_reason: str) -> bool:
    """Say whether the grammar ended a choice, and not the cap, a stop or the model in a thought."""
    if finish_reason == "length" or may_be_stopped(reply):
        return False
    return bool(reply.text.strip() or reply.tool_calls or not reply.reasoning)


def texts_of(reply: ProbeReply) -> list[tuple[str, bool]]:
    """Return the text of each choice, and whether it is finished."""
    texts = [(reply.text.strip(), is_finished(reply, reply.finish_reason))]
    for choice in reply.further_choices:
        if choice.text:  # or it may be all thought, which is not kept of a further choice
            texts.append((choice.text.strip(), is_finished(reply, choice.finish_reason)))
    return texts
