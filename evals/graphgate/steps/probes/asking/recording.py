"""Makes the record of a request, and fills it in with a reply, a refusal or an error."""

import re

from graphgate.common import files, secrets, thinking
from graphgate.engine.replies import NO_LOGPROB, WITH_PROMPT_IDS, Body, Reply, Token
from graphgate.errors import RequestError
from graphgate.steps.probes.records import TOO_LONG, ProbeReply
from graphgate.steps.probes.scene import Scene

# SGLang's words for a request that does not fit, which may be no fault of the server.
_DOES_NOT_FIT = re.compile(r"context (?:length|size)|maximum allowed length|too long")


def new_record(scene: Scene, index: int, attempt: int) -> ProbeReply:
    """Return the record of a request that has not been answered yet."""
    ask = scene.asks[index]
    return ProbeReply(
        probe=scene.probe,
        scene=scene.key,
        index=index,
        attempt=attempt,
        case=ask.case,
        control=scene.is_control,
        expected=list(ask.expected),
        shown=scene.shown(index),
        echo=ask.echo,
        like=ask.like,
        is_optional=scene.is_optional,
        is_repeated=scene.is_repeated,
        for_oracle=scene.for_oracle and ask.for_oracle,
        only_warns=scene.only_warns,
        shares_cache=scene.shares_cache(index),
        must_be_cached=ask.cached,
        tiers=ask.tiers,
        most_cached=ask.most_cached,
        has_logprobs=ask.has_logprobs,
        fields=ask.fields,
        adapter=ask.adapter,
        bare=ask.bare,
    )


def with_reply(record: ProbeReply, reply: Reply, body: Body, model_thinks: bool) -> ProbeReply:
    """Fill in the server's reply to a request with this body."""
    record = record.model_copy()
    record.cap = body["max_tokens"]
    record.text = secrets.hide(reply.text)
    record.finish_reason = reply.finish_reason
    record.cut_off_thinking = _is_cut_off_thinking(reply, model_thinks)
    record.prompt_tokens = reply.prompt_tokens
    record.completion_tokens = reply.completion_tokens
    record.cached_tokens = reply.cached_tokens
    record.cached_in = reply.cached_in
    record.accept_length = reply.accept_length
    if not body["temperature"]:  # or chance would have a part in what is accepted
        record.accepted_drafts = reply.accepted_drafts
    if reply.output_ids:
        record.token_ids = reply.prompt_ids + reply.output_ids
    marks_prompt = WITH_PROMPT_IDS.keys() <= body.keys()
    if marks_prompt or body.get("separate_reasoning"):
        record.reasoning = secrets.hide(reply.reasoning or "")
    if marks_prompt and reply.prompt_ids:
        record.prompt_mark = files.digest_of(reply.prompt_ids)[:8]
    record.tool_calls = [(name, secrets.hide(written)) for name, written in reply.tool_calls]
    record.further_choices = []
    listed = len(reply.steps)
    for choice in reply.further_choices:
        kept = {"text": secrets.hide(choice.text), "steps": _without_masked(choice.steps)}
        record.further_choices.append(choice.model_copy(update=kept))
        listed += len(choice.steps)
    if body.get("stream") and listed != reply.completion_tokens:
        # SGLang streams none for a token whose text it holds back, so the rest are misplaced.
        record.has_logprobs = False
        for choice in record.further_choices:
            choice.steps = []
    elif record.fields:
        record.steps = _without_masked(reply.steps)
    else:
        record.steps = reply.steps
    return record


def _without_masked(steps: list[Token]) -> list[Token]:
    """Leave out the candidates that a request's own settings rule out. The chosen one stays."""
    kept = []
    for token, top in steps:
        possible = {token: top[token]}
        for candidate, logprob in top.items():
            if logprob > NO_LOGPROB:
                possible[candidate] = logprob
        kept.append((token, possible))
    return kept


def with_error(record: ProbeReply, error: RequestError, refusals: tuple[int, ...]) -> ProbeReply:
    """Fill in an error, or else a refusal, which is compared with the other side like an answer.

    A server that can't continue a reply, or has no decoder for video, need not be broken.
    """
    record = record.model_copy()
    may_be_refused = record.is_optional or record.decoded
    if may_be_refused and error.status in refusals and not error.shortage:
        record.refusal = str(error)
        if _DOES_NOT_FIT.search(record.refusal):
            record.finish_reason = TOO_LONG
    else:
        record.error = str(error)
        record.refused_with = error.refusal
        record.has_raised = error.is_crash
    return record


def _is_cut_off_thinking(reply: Reply, model_thinks: bool) -> bool:
    """Say whether a reply reached its cap in a thought, which its template may have opened."""
    if reply.cut_off_thinking:
        return True
    has_ended_a_thought = reply.reasoning or thinking.CLOSE.search(reply.text)
    return model_thinks and reply.finish_reason == "length" and not has_ended_a_thought
