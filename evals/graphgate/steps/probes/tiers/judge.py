"""The judge of `tiers`: each tier was hit, and no request got another's cache."""

from collections.abc import Iterator

from graphgate.steps.probes.judge.fixed import FixedJudge
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.tiers.scenes import NOWHERE
from graphgate.store.result import Finding, finding


class TiersJudge(FixedJudge):
    """Adds to the rules of a fixed probe, by which each hit must equal its cold answer."""

    def in_any_case(self) -> Iterator[Finding]:
        yield from self._leaks()
        reached = set()
        for case in self.evidence.cases:
            wanted = set(case.asked[0].tiers)
            if any(self._has_come_from(reply, wanted) for reply in case.asked):
                reached |= wanted
            elif wanted:
                facts = {"case": case.name, "cached": case.asked[0].cached_in}
                yield finding("error", "tier_missed", evicts=NOWHERE in wanted, **facts)
        if reached:
            yield finding("pass", "tiers_reached", tiers=sorted(reached - {NOWHERE}))

    def _has_come_from(self, reply: ProbeReply, tiers: set[str]) -> bool:
        """Say whether a reply hit all these tiers, and could be compared with its cold answer."""
        if self.evidence.drift_from_self(reply) is None:
            return False
        if NOWHERE in tiers:  # but for the template's first tokens, which another may have cached
            return 2 * reply.cached_tokens < reply.prompt_tokens
        return tiers <= reply.cached_in.keys()

    def _leaks(self) -> Iterator[Finding]:
        """Fail the first request of each case that hit more of the cache than was its own."""
        for case in self.evidence.cases:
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
