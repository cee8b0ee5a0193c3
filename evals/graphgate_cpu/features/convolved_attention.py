"""Models that convolve their queries and keys, and so keep a state for each request, as ZAYA1."""

from graphgate.twins.devices import BOTH
from graphgate_cpu.feature import Feature

FEATURE = Feature(
    __name__,
    applies=lambda launch: "cca_time0" in launch.config,
    devices=BOTH,
    flags={"max-mamba-cache-size": "64"},  # or it is sized from all free memory
    env={"SGLANG_MAMBA_CONV_DTYPE": "float32"},  # whatever --dtype says, it is not
)
