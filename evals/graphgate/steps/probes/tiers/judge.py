"""The judge of `tiers`: each tier was hit, and no request got another's cache."""

from collections.abc import Iterator

from graphgate.engine.tiers import HOST, STORAGE
from graphgate.steps.probes.judge import leaks
from graphgate.steps.probes.judge.of_a_feature import FeatureJudge
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.tiers.scenes import NOWHERE
from graphgate.store.result import Finding, finding


class TiersJudge(FeatureJudge):
    """Adds to the rules of a fixed probe, by which each hit must equal its cold answer."""

    def of_the_feature(self) -> Iterator[Finding]:
        yield from leaks.findings(self.evidence)
        reached = set()
        missed_cases = set()
        for alike in self._by_prompt():
            first = alike[0]
            wanted = set(first.tiers)
            if any(self._has_come_from(reply, wanted) for reply in alike):
                reached |= wanted
            elif first.case not in missed_cases:
                missed_cases.add(first.case)
                facts = {"case": first.case, "cached": first.cached_in}
                yield finding("error", "tier_missed", evicts=NOWHERE in wanted, **facts)
        if reached:
            yield finding("pass", "tiers_reached", tiers=sorted(reached - {NOWHERE}))

    def _by_prompt(self) -> list[list[ProbeReply]]:
        """Group the replies that are to come from a tier. Of two in one batch, only one does."""
        by_prompt: dict[str, list[ProbeReply]] = {}
        for reply in self.evidence.asked:
            if reply.tiers:
                by_prompt.setdefault(reply.echo_key, []).append(reply)
        return list(by_prompt.values())

    def _has_come_from(self, reply: ProbeReply, tiers: set[str]) -> bool:
        """Say whether a reply hit all these tiers, and could be compared with its cold answer."""
        if self.evidence.drift_from_self(reply) is None:
            return False
        if NOWHERE in tiers:  # but for the template's first tokens, which another may have cached
            return 2 * reply.cached_tokens < reply.prompt_tokens
        hit = set(reply.cached_in)
        sizes = self.evidence.variant.state.sizes
        if HOST in hit and sizes and sizes.tiers.is_linked:
            hit.add(STORAGE)
        return tiers <= hit
