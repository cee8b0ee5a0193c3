"""Tells whether the two builds answer alike, in which case a run with no suite needs no oracle.

The oracle would find the same in both, and there a fault that both builds have only warns.
"""

from graphgate.steps.probes import measures, records, table
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.judge.evidence import VariantEvidence
from graphgate.steps.probes.judge.whole_reply import mismatch_of
from graphgate.steps.probes.records import CANCELLED, ProbeReply
from graphgate.store.records import BaselineReply
from graphgate.store.sides import resolve
from graphgate.store.variant_folder import VariantFolder


def lacks_the_oracle(variant: VariantFolder) -> bool:
    """Say whether the variant's verdict needs the oracle's replies, and they are not stored."""
    manifest = variant.manifest
    if not manifest.settings.oracle or variant.oracle_file.exists():
        return False
    if manifest.demands is None:  # a suite was named
        return True
    if manifest.for_comparison:  # the run that is compared with it asks, if it has to
        return False
    sides = resolve(variant)
    side = sides.of("build")
    if not (side and sides.other_build):
        return True
    if sides.other_build.oracle_file.exists():  # or a fault that it shows there would seem mended
        return True
    cancelled = set()  # only timing decides whether such a request is answered
    for reply in records.replies(sides.other_build):
        if reply.finish_reason == CANCELLED:
            cancelled.add(reply.key)
    evidence = VariantEvidence(variant, side)
    for reply in evidence.replies:
        if reply.key not in cancelled and not _is_vouched_for(reply, evidence):
            return True
    return False


def differs(reply: ProbeReply, theirs: BaselineReply | None, limits: Limits) -> bool:
    """Say whether a reply is unlike the other build's, as far as both chose the same tokens."""
    if not theirs or theirs.history != reply.history or reply.error:
        return True
    if reply.refusal:
        return bool(theirs.prompt_tokens or theirs.steps)
    if mismatch_of(reply, theirs, limits):
        return True
    if not reply.steps:
        return False
    nats = measures.drift(theirs.steps, reply.steps)
    return nats is None or nats > limits.of(reply)


def _is_vouched_for(reply: ProbeReply, evidence: VariantEvidence) -> bool:
    """Say whether the other build shows all about this reply that the oracle could."""
    probe = table.PROBES.get(reply.probe)
    is_for_oracle = probe and probe.needs_other_side and reply.for_oracle and not reply.attempt
    if not (is_for_oracle and (reply.steps or reply.refusal)):
        return True
    theirs = evidence.theirs.get(reply.key)
    if not theirs or differs(reply, theirs, evidence.limits):
        return False
    # Only the oracle can follow a sampled reply past the token at which chance parts the builds.
    # But a model's file is given the same for it as for a greedy one.
    if reply.is_sampled and evidence.folder.manifest.only_models:
        return True
    return [token for token, _ in reply.steps] == [token for token, _ in theirs.steps]
