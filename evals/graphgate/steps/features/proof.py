"""What a proof is: how the evidence for one key of `expect` is gathered, and how it is judged."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from graphgate.launch.server import Server
from graphgate.store.result import Finding, finding
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import Expect

SETTLING_SECONDS = 0.2  # after which the server's counters have counted an earlier request
_LOOKS = 10
_SECONDS_BETWEEN_LOOKS = 0.1

Evidence = TypeVar("Evidence", bound=BaseModel)


@dataclass(frozen=True)
class Witness:
    """The live server that evidence is gathered from."""

    server: Server
    expect: Expect
    takes_images: bool


@dataclass(frozen=True)
class Proof(Generic[Evidence]):
    """How one key of `expect` is proved. A feature that is not shown to have run is an error."""

    key: str
    # Its fields are keys of `evidence` in state.json, which all proofs share. Their defaults must
    # show nothing, so that lost evidence is no pass.
    evidence: type[Evidence]
    gather: Callable[[Witness], Coroutine[Any, Any, Evidence]]
    # It gives one finding, for the check that is named after the key, or else findings by check.
    judge: Callable[[Evidence, VariantFolder], Finding | dict[str, Finding]]
    in_metrics: str = ""  # these two are those of its `Prerequisite`
    role: str = ""

    def is_expected(self, expect: Expect) -> bool:
        return bool(getattr(expect, self.key))


async def wait_for_count(count: Callable[[], Awaitable[int]], at_least: int = 1) -> int:
    """Count again until there are enough, or for a second. Counters and logs trail a reply."""
    counted = 0
    for _ in range(_LOOKS):
        counted = await count()
        if counted >= at_least:
            break
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
    return counted


def shown_by_metrics(feature: str, count: int | None) -> Finding:
    """Judge a feature by how often the server's metrics counted it. None is for no metrics."""
    if count:
        return finding("pass", "feature_ran", feature=feature, count=count)
    return finding("error", "feature_idle", feature=feature, has_metrics=count is not None)
