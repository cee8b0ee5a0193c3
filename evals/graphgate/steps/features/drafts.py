"""Proof that speculation works: drafts are accepted and, on a twin, others are turned down."""

from pydantic import BaseModel

from graphgate.engine import replies
from graphgate.steps.evals.ask import EvalState
from graphgate.steps.features.proof import Proof, Witness
from graphgate.steps.prompts import cold
from graphgate.store.answers import Answers
from graphgate.store.result import Finding, finding
from graphgate.store.variant_folder import VariantFolder
from graphgate.twins.twin import Twin

_LAST_NUMBERS = range(30, 38)  # one for each try. A twin with a real vocabulary accepts few drafts


class AcceptLength(BaseModel):
    """The tokens for each verify pass of one request, which counts only where no eval does."""

    accept_length: float | None = None
    accepted_drafts: list[int] | None = None  # its passes that accepted none, one, and so on


async def _gather(witness: Witness) -> AcceptLength:
    """Ask until a reply shows drafts that were accepted, and others that were not."""
    for last in _LAST_NUMBERS:
        body = cold(f"Count from 1 to {last}, separated by commas.", max_tokens=64)
        await witness.server.client.chat(body)  # n-grams are drafted from what was said before
        reply = await witness.server.client.chat(body | replies.WITH_ACCEPTANCE)
        if not reply.accept_length:
            return AcceptLength(accept_length=await witness.server.accept_length())
        if reply.accept_length > 1 and not _is_uniform(reply.accepted_drafts):
            break
    return AcceptLength(accept_length=reply.accept_length, accepted_drafts=reply.accepted_drafts)


def _is_uniform(accepted_drafts: list[int] | None) -> bool:
    """Say whether a reply is known to have accepted as many drafts in each of its passes."""
    return bool(accepted_drafts and sum(accepted_drafts) == max(accepted_drafts))


def _judge(evidence: AcceptLength, folder: VariantFolder) -> Finding | dict[str, Finding]:
    """Judge each eval that has whole answers, or else this proof's own request."""
    length = evidence.accept_length
    # A real model may rightly accept all of so easy an answer.
    if Twin.named(folder.model) and length and length > 1 and _is_uniform(evidence.accepted_drafts):
        return finding("error", "no_draft_rejected", length=length)
    reported_by_server = folder.read(EvalState).accept_lengths
    findings = {}
    for name, record in folder.evals.items():
        answers = Answers.of_variant(folder, name)
        if answers and answers.by_id and record.scoring == "answer":
            length = _mean_length(answers) or reported_by_server.get(name)
            findings[f"draft_acceptance {name}"] = _judge_length(length)
    if findings:
        return findings
    return _judge_length(evidence.accept_length)


def _judge_length(length: float | None) -> Finding:
    if length and length > 1:
        return finding("pass", "drafts_accepted", length=length)
    return finding("error", "no_draft_accepted", length=length)


def _mean_length(answers: Answers) -> float | None:
    """Return an eval's tokens for each verify pass, or None if its replies do not say.

    Unlike the server's figure, those of the replies are reset by no flush, and diluted by no
    other eval.
    """
    tokens = 0
    passes = 0.0
    for (answer,) in answers.by_id.values():
        if answer.accept_length:
            tokens += answer.completion_tokens
            passes += answer.completion_tokens / answer.accept_length
    if not passes:
        return None
    return tokens / passes


DRAFT_ACCEPTANCE = Proof("draft_acceptance", AcceptLength, _gather, _judge)
