"""Plays every scene, fixed or generated. What goes wrong is played again, and then shrunk."""

from pydantic import BaseModel

from graphgate.errors import ServerError
from graphgate.steps.probes import drift, known_gaps, measures, repeating, sampling
from graphgate.steps.probes.player import Played, Player
from graphgate.steps.probes.records import TRAFFIC, ProbeReply
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.traffic import generate, mismatches, shrink
from graphgate.steps.probes.traffic.mismatches import Rule
from graphgate.steps.step import Context
from graphgate.store.variant_folder import VariantFolder

_ATTEMPTS = 3


class InFlight(BaseModel):
    scene: str
    requests: list[str]  # in words


class Flight(BaseModel):
    in_flight: InFlight | None = None


class Crash(BaseModel):
    """It stands through a resume, in which a race may not come again."""

    crashed_on: InFlight | None = None
    crash: str | None = None


def own_rule(own: VariantFolder) -> Rule:
    return Rule(drift.limits(own), known_gaps.applying(own, None))


class Driver:
    def __init__(self, context: Context, player: Player) -> None:
        self._own, self._say, self._player = context.folder, context.say, player
        self._knows_answers, self._has_shrunk = context.plan.known_answers, False
        self._wrong: list[Scene] = []

    async def play(self, scene: Scene) -> list[str]:
        """Returns the keys of the scene and of its text control."""
        is_generated = scene.probe == TRAFFIC
        if is_generated or len(scene.waves()) < len(scene.asks):
            repeating.store_script(scene, self._own)
        if is_generated:
            words = [ask.case for ask in generate.without_copies(scene)]
            self._own.write(Flight(in_flight=InFlight(scene=scene.key, requests=words)))
        first = await self._player.play(scene, 0)
        if self._is_always_repeated(scene, first):
            await self._player.play(scene, 1)
        if self._is_wrong(first) and (not is_generated or await self._goes_wrong_again(scene)):
            self._wrong.append(scene)
        if is_generated:
            self._own.write(Flight())
        if not scene.controlled or any(reply.error for reply in first):
            return [scene.key]
        control = scene.control([reply.prompt_tokens for reply in first])
        await self._player.play(control, 0)
        return [scene.key, control.key]

    def _is_always_repeated(self, scene: Scene, first: list[ProbeReply]) -> bool:
        """To show the baseline's noise, or that a known answer was not missed by chance."""
        if scene.probe == TRAFFIC:
            return False  # its copies show the noise, and it has no known answers
        was_begun = (f"{scene.key}-0", 1) in self._player.stored
        # Random weights in float32 have no noise.
        may_be_noisy = self._knows_answers or not scene.is_optional
        # Even if the baseline misses it too: that may be fixed, and another build may read it.
        is_missed = any(r.expected and not (r.error or measures.is_read(r)) for r in first)
        return (
            was_begun
            or (self._own.is_baseline and may_be_noisy)
            or (self._knows_answers and is_missed)
        )

    async def _goes_wrong_again(self, scene: Scene) -> bool:
        for attempt in range(1, _ATTEMPTS):
            if self._is_wrong(await self._player.play(scene, attempt)):
                return True
        return False

    async def shrink_the_first_wrong(self) -> None:
        """A fixed scene has failed already, so its replay is not stored: a race may not recur."""
        wrong, self._wrong = self._wrong, []
        if self._has_shrunk or not (wrong and own_rule(self._own).limits.gates):
            return
        if wrong[0].probe == TRAFFIC or await self._fails(wrong[0]):
            self._has_shrunk = True
            self._say("shrinking the requests that went wrong")
            await shrink.shrink(wrong[0], self._fails, self._player, self._own)

    def _is_wrong(self, replies: list[ProbeReply]) -> bool:
        """Of a fixed scene, only what its own rules would fail too."""
        rule = own_rule(self._own)
        found = [one for one in mismatches.from_copies(replies, rule) if not rule.excuses(one)]
        if replies[0].probe == TRAFFIC:
            return bool(found)
        return replies[0].probe != sampling.NAME and any(one.drift for one in found)

    async def _fails(self, scene: Scene) -> Played | None:
        played = await self._player.trial(scene)
        return played if self._is_wrong(played.replies) else None


def note_crash(own: VariantFolder, error: ServerError) -> None:
    """Only if the server named a fault of its own. It may also have been killed, or starved."""
    in_flight = own.read(Flight).in_flight
    if in_flight and is_crash(error):
        own.write(Crash(crashed_on=in_flight, crash=str(error)))


def is_crash(error: ServerError) -> bool:
    """Say whether it fails the server with no other build to go by. A lack of memory does not."""
    return error.is_crash and not error.shortage
