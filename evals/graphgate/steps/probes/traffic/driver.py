"""Plays generated scenes. One that goes wrong is played again, to tell a fault from chance."""

from graphgate.steps.probes.asking import crashes
from graphgate.steps.probes.asking.driver import Driver
from graphgate.steps.probes.asking.scripts import store_script
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.traffic import rules

_ATTEMPTS = 3


class TrafficDriver(Driver):
    repeats_on_the_baseline = False  # the copies show its noise, and there are no known answers

    async def play(self, scene: Scene) -> list[Scene]:
        store_script(scene, self.folder)
        crashes.begin_flight(self.folder, scene)
        if await self._goes_wrong(scene, 0):
            for attempt in range(1, _ATTEMPTS):
                if await self._goes_wrong(scene, attempt):
                    self.wrong_scenes.append(scene)
                    break
        crashes.clear_flight(self.folder)
        return [scene]

    async def scene_to_shrink(self) -> Scene | None:
        """Return the first scene that went wrong, as it has done so twice already."""
        return self.wrong_scenes[0] if self.wrong_scenes else None

    def is_wrong(self, scene: Scene, replies: list[ProbeReply]) -> bool:
        """Say whether a reply differs from its copy, or breaks what its request asked for."""
        breaches = rules.breaches(replies, self.allowance.limits)
        return any(breaches) or super().is_wrong(scene, replies)

    async def _goes_wrong(self, scene: Scene, attempt: int) -> bool:
        return self.is_wrong(scene, await self.player.play(scene, attempt))
