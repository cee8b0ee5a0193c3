"""The device that a CPU server shows SGLang: the CPU itself, or a GPU that is not there."""

from collections.abc import Mapping

from graphgate.engine.settings import Settings
from graphgate.twins.twin import Twin

CPU = "cpu"
CUDA = "cuda"
BOTH = (CPU, CUDA)

CARD_VARIABLE = "GRAPHGATE_CPU_CARD"
CARDS = ("H100", "GB300")  # the first is the default


def shown_to(twin: Twin | None, settings: Settings) -> str:
    """Return the device that a CPU server shows SGLang. A flag decides, or else the twin."""
    if settings.text("device") == CUDA:
        return CUDA
    if twin and twin.needs_cuda and not settings.on("device"):
        return CUDA
    return CPU


def card(env: Mapping[str, str]) -> str:
    """Return the name of the GPU that a server with these variables is shown."""
    return env.get(CARD_VARIABLE) or CARDS[0]
