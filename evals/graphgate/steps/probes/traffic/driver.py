"""Plays every scene, fixed or generated. What goes wrong is played again, and then shrunk."""

from pydantic import BaseModel

from graphgate.errors import ServerError, StalledError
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
        can_shrink = own_rule(self._own).limits.gates and not self._has_shrunk
        is_wrong = scene.probe != sampling.NAME and self._is_wrong(first)
        if is_wrong and await self._goes_wrong_again(scene) and can_shrink:
            self._has_shrunk = True
            self._say("shrinking the requests that went wrong")
            await shrink.shrink(scene, self._fails, self._player, self._own)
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
        """A fixed scene has failed already, and a race that does not recur must not clear it."""
        if scene.probe != TRAFFIC:
            return not self._has_shrunk and bool(await self._fails(scene))
        for attempt in range(1, _ATTEMPTS):
            if self._is_wrong(await self._player.play(scene, attempt)):
                return True
        return False

    def _is_wrong(self, replies: list[ProbeReply]) -> bool:
        rule = own_rule(self._own)
        return not all(map(rule.excuses, mismatches.from_copies(replies, rule)))

    async def _fails(self, scene: Scene) -> Played | None:
        played = await self._player.trial(scene)
        return played if self._is_wrong(played.replies) else None


def note_crash(own: VariantFolder, error: ServerError) -> None:
    """Only if the server named a fault of its own. It may also have been killed, or starved."""
    in_flight = own.read(Flight).in_flight
    if in_flight and is_crash(error):
        own.write(Crash(crashed_on=in_flight, crash=str(error)))


def is_crash(error: ServerError) -> bool:
    return error.has_raised and not (error.shortage or isinstance(error, StalledError))
