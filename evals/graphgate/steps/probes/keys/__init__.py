"""The `keys` probe: requests that differ in one small part, which a cache's key may have lost.

A request that is taken for an earlier one drifts from the other side's, or hits the prefix cache.
docs/reference/probes.md lists the keys, and the parts of each that are tested.
"""

from collections.abc import Iterator
from typing import Any

from graphgate.steps.probes.asking.driver import Driver
from graphgate.steps.probes.judge import leaks
from graphgate.steps.probes.judge.fixed import FixedJudge
from graphgate.steps.probes.keys import media, texts
from graphgate.steps.probes.probe import Probe, ServerNeed
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.store.result import Finding

_A_TWIN = ServerNeed(
    "only a twin on the CPU shows so slight a difference",
    lambda sizes, _server: sizes.drift_only and sizes.on_cpu and not sizes.is_rehearsal,
)
_NOT_A_SECOND = ServerNeed(
    "only a model has changed, and the baseline is asked it", lambda sizes, _: not sizes.is_briefest
)


def scenes(sizes: Sizes) -> Iterator[Scene]:
    """Give the scenes of each kind of key."""
    yield from texts.scenes(sizes)
    yield from media.scenes(sizes)


class KeysDriver(Driver):
    repeats_on_the_baseline = False

    async def play(self, scene: Scene) -> list[Scene]:
        """Play a scene, unless it has fixed salts, which someone else's server may have cached."""
        has_fixed_salts = any("cache_salt" in ask.fields for ask in scene.asks)
        if has_fixed_salts and self.folder.manifest.base_url:
            return []
        return await super().play(scene)


class KeysJudge(FixedJudge):
    def in_any_case(self) -> Iterator[Finding]:
        """Fail a request that took another's prefix from the cache."""
        return leaks.findings(self.evidence)

    def figures(self) -> dict[str, Any]:
        """Give the usual figures. It has both images and text, so it speaks for neither."""
        return super().figures() | {"on_images": None}


PROBE = Probe(
    name="keys",
    finds="a cache key that leaves out a part of a request, such as one pixel",
    scenes=scenes,
    needs=(_A_TWIN, _NOT_A_SECOND),
    driver=KeysDriver,
    judge=KeysJudge,
    needs_other_side=False,
)
