"""How fast a server is taken to be, until a run has measured it.

docs/reference/running.md gives the source of each figure, and says which are assumed.
"""

import os
from dataclasses import dataclass, replace

from graphgate.engine.settings import Settings
from graphgate.plan.outline import Outline
from graphgate.preflight.timing.work import EvalWork, Work
from graphgate.suite import layout
from graphgate.suite.load import Variant

_PLAIN_REPLY = 300  # tokens
_THINKING_REPLY = 4000


@dataclass(frozen=True)
class Speed:
    """A server's time is its start, a price for each request, and its reply tokens over a rate."""

    source: str  # completes "an estimate ..."
    start: float  # seconds
    request: float  # seconds
    alone: float  # tokens a second, with one request in flight
    batched: float  # and with many
    ends_replies: bool = True  # random weights go on to the cap

    def seconds(self, work: Work, *, at_the_caps: bool = False) -> float:
        """Estimate the time from the launch to the last answer."""
        seconds = self.start + work.requests * self.request
        for load in work.checks.values():
            seconds += load.tokens / self.alone
        for asked in work.evals.values():
            reply = asked.cap if at_the_caps else self._reply_tokens(asked)
            questions = asked.questions or 0
            in_flight = max(1, min(questions, asked.in_flight))
            seconds += questions * reply / min(self.batched, in_flight * self.alone)
        return seconds

    def _reply_tokens(self, asked: EvalWork) -> int:
        if not self.ends_replies:
            return asked.cap
        return min(asked.cap, _THINKING_REPLY if asked.thinks else _PLAIN_REPLY)

    @property
    def in_words(self) -> str:
        """The basis of an estimate that was made with it."""
        replies = "replies that run to their caps"
        if self.ends_replies:
            replies = (
                f"assumed replies of {_PLAIN_REPLY} tokens, or {_THINKING_REPLY:,} with thinking"
            )
        return (
            f"an estimate {self.source}: {self.start:.0f} s to start, {self.request:.2g} s for "
            f"each request, and up to {self.batched:,.0f} tokens a second for {replies}"
        )


GPU = Speed(
    source="that has not been checked on a GPU, fitted to DeepSeek's times on four GB300s",
    start=255,
    request=0.06,
    alone=763,
    batched=1810,
)
_TWIN = Speed(
    source="from twins that we timed on a CPU",
    start=27,
    request=0.1,
    alone=175,
    batched=175,
    ends_replies=False,
)


def of(part: Outline, variant: Variant) -> Speed | None:
    """Choose a variant's speed. It is None for a kind of server of which we have no figures."""
    if part.base_url or part.uses_gpus is None:
        return None
    settings = Settings(variant.args)
    if part.uses_gpus and settings.gpus:
        return GPU
    if not part.twin:
        return None
    ranks = settings.ranks * len(layout.servers(variant.args))
    turns = max(1, ranks / len(os.sched_getaffinity(0)))  # that the ranks take on each core
    return replace(
        _TWIN,
        start=_TWIN.start * turns,
        request=_TWIN.request * turns,
        alone=_TWIN.alone / turns,
        batched=_TWIN.batched / turns,
    )
