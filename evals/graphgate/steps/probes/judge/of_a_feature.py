"""What the judges of `adapters` and `tiers` share. Each tests one feature, on text and images."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from graphgate.steps.probes.judge.fixed import FixedJudge
from graphgate.store.result import Finding, finding


class FeatureJudge(FixedJudge):
    """Needs every request answered, though its scenes are optional beside another side."""

    def in_any_case(self) -> Iterator[Finding]:
        for reply in self.evidence.asked:
            if reply.refusal:
                yield finding("error", "probe_refused", case=reply.case, refusal=reply.refusal)
                return
        yield from self.of_the_feature()

    @abstractmethod
    def of_the_feature(self) -> Iterator[Finding]:
        """Return what the replies show of the feature, with no other side."""

    def figures(self) -> dict[str, Any]:
        # It has both images and text, so it speaks for neither.
        return super().figures() | {"on_images": None}
