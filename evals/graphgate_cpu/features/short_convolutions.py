"""Models that keep a short convolution's state for each request, such as LFM2 and ZAYA1."""

from graphgate.twins.devices import BOTH
from graphgate_cpu.feature import Feature, Launch


def _applies(launch: Launch) -> bool:
    text = launch.config.get("text_config") or launch.config
    return "cca_time0" in text or "conv" in (text.get("layer_types") or [])


FEATURE = Feature(
    __name__,
    applies=_applies,
    devices=BOTH,
    flags={"max-mamba-cache-size": "64"},  # or it is sized from all free memory
    env={"SGLANG_MAMBA_CONV_DTYPE": "float32"},  # whatever --dtype says, it is not
)
