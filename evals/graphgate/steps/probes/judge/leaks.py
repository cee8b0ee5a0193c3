"""The rule that no request may take from the prefix cache what is another's."""

from collections.abc import Iterator

from graphgate.steps.probes.judge.evidence import ProbeEvidence
from graphgate.store.result import Finding


def findings(evidence: ProbeEvidence) -> Iterator[Finding]:
    """Fail the first request of each case that hit more of the cache than was its own."""
    for case in evidence.cases:
        for reply in case.asked:
            if reply.most_cached is None or reply.cached_tokens <= reply.most_cached:
                continue
            yield Finding(
                verdict="fail",
                kind="cache_leak",
                facts={"case": case.name, "scene": reply.scene, "cached": reply.cached_in},
                request=reply.as_scene(),
                symptom=(case.name, *sorted(reply.cached_in)),
            )
            break
