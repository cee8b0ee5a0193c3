"""Plays `traffic`. What goes wrong is played again, and shrunk if it goes wrong twice."""

from pydantic import BaseModel

from graphgate.errors import ServerError, StalledError
from graphgate.steps.probes import drift, known_gaps
from graphgate.steps.probes.player import Played, Player
from graphgate.steps.probes.records import ProbeReply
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
        self._has_shrunk = False

    async def play(self, scene: Scene) -> list[str]:
        shrink.store_script(scene, self._own)
        words = [ask.case for ask in generate.without_copies(scene)]
        self._own.write(Flight(in_flight=InFlight(scene=scene.key, requests=words)))
        wrong = 0
        for attempt in range(_ATTEMPTS):
            wrong += self._is_wrong(await self._player.play(scene, attempt))
            if wrong != 1:
                break
        if wrong == 2 and not self._has_shrunk and own_rule(self._own).limits.gates:
            self._has_shrunk = True
            self._say("shrinking the requests that went wrong")
            await shrink.shrink(scene, self._fails, self._player, self._own)
        self._own.write(Flight())
        return [scene.key]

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
