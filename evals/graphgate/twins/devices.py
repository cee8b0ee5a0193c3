"""The device that a CPU server shows SGLang: the CPU itself, or a GPU that is not there."""

from collections.abc import Mapping

from graphgate.engine.settings import Settings
from graphgate.twins import schemes
from graphgate.twins.twin import Twin

CPU = "cpu"
CUDA = "cuda"
BOTH = (CPU, CUDA)
FIRST_RELEASE_AS_CUDA = "0.5.23"  # older ones call operators that have no stand-ins

CARD_VARIABLE = "GRAPHGATE_CPU_CARD"
CARDS = ("H100", "GB300")  # the first is the default


def shown_to(twin: Twin | None, settings: Settings) -> str:
    """Return the device that a CPU server shows SGLang. A flag decides, or else the twin."""
    if settings.text("device") == CUDA:
        return CUDA
    if not twin or settings.on("device"):
        return CPU
    if twin.needs_cuda:
        return CUDA
    # Nobody asked for the scheme that a twin has from its model, so it must cost no verdict.
    if twin.is_quantised and not schemes.flags_in_the_way(settings):
        return CUDA
    return CPU


def card(env: Mapping[str, str]) -> str:
    """Return the name of the GPU that a server with these variables is shown."""
    return env.get(CARD_VARIABLE) or CARDS[0]
