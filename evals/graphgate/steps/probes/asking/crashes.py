"""Keeps track of the generated scene that is being sent, so that a crash can be put down to it."""

from pydantic import BaseModel

from graphgate.errors import ServerError
from graphgate.steps.probes import copies
from graphgate.steps.probes.scene import Scene
from graphgate.store.variant_folder import VariantFolder


class InFlight(BaseModel):
    """A scene that has been begun, and not finished."""

    scene: str
    requests: list[str]  # in words


class _FlightState(BaseModel):
    in_flight: InFlight | None = None


class CrashState(BaseModel):
    """The keys of state.json for a crash. It stands through a resume, as a race may not recur."""

    crashed_on: InFlight | None = None
    crash: str | None = None


def begin_flight(variant: VariantFolder, scene: Scene) -> None:
    requests = [ask.case for ask in copies.without_copies(scene)]
    variant.write(_FlightState(in_flight=InFlight(scene=scene.key, requests=requests)))


def clear_flight(variant: VariantFolder) -> None:
    variant.write(_FlightState())


def note(variant: VariantFolder, error: ServerError) -> None:
    """Store that the scene in flight crashed the server, if that died of a fault of its own."""
    in_flight = variant.read(_FlightState).in_flight
    if in_flight and is_crash(error):
        variant.write(CrashState(crashed_on=in_flight, crash=str(error)))


def is_crash(error: ServerError) -> bool:
    """Say whether the server named a fault of its own, and was not killed or out of memory."""
    return error.is_crash and not error.shortage
