"""The rules that hold for every probe, whatever its own judge says."""

from collections.abc import Iterator

from graphgate.engine import logs
from graphgate.steps.probes.judge.evidence import ProbeEvidence
from graphgate.steps.probes.judge.fixed import refused_by_us_alone
from graphgate.store.result import Finding, finding


def in_any_case(evidence: ProbeEvidence) -> Iterator[Finding]:
    """Report failed requests, refusals that tell of a fault, and a cache that was never hit."""
    failed = [reply for reply in evidence.replies if reply.error]
    if failed:
        yield finding(
            "error",
            "requests_failed",
            count=len(failed),
            total=len(evidence.replies),
            first=failed[0].error,
            status=failed[0].refused_with,
        )
    for reply in evidence.replies:
        if reply.refusal and logs.tells_of_a_fault(reply.refusal):
            yield finding("error", "refusal_is_a_fault", case=reply.case, refusal=reply.refusal)
            break
    yield from _proof_of_a_hit(evidence)


def depending_on_a_side(evidence: ProbeEvidence) -> Iterator[Finding]:
    """Fail if our build raises on a request that the other build answers."""
    if evidence.side != "build":
        return
    for reply in evidence.replies:
        theirs = evidence.theirs.get(reply.key)
        if reply.has_raised and theirs and theirs.finish_reason:
            yield refused_by_us_alone(evidence, reply, reply.error)
            return


def _proof_of_a_hit(evidence: ProbeEvidence) -> Iterator[Finding]:
    """Say whether the requests that were meant to hit the prefix cache did, or tested nothing."""
    server = evidence.variant.state
    meant_to_hit = [reply for reply in evidence.asked if reply.must_be_cached]
    if not (meant_to_hit and server.has_cache):
        return
    best = max(meant_to_hit, key=lambda reply: reply.cached_tokens)
    facts = {"cached": best.cached_tokens, "tokens": best.prompt_tokens}
    has_told_of_a_hit = any(reply.cached_tokens for reply in evidence.variant.replies)
    if not (server.reports_cache or has_told_of_a_hit):
        yield finding("pass", "hit_not_reported")
    elif best.cached_tokens >= best.must_be_cached:
        yield finding("pass", "cache_hit", **facts)
    elif server.is_sglang:
        yield finding("error", "cache_missed", **facts)
    else:  # only of SGLang do we know what it caches
        yield finding("warn", "cache_missed", **facts)
