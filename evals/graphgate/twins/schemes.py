"""The names of the quantisation schemes, and what a quantised twin's folder holds.

Each scheme is a file of graphgate_cpu/make/quantising/schemes. Those import torch, so this only
lists them.
"""

import functools
import re
from importlib import resources
from pathlib import Path

from graphgate.engine.settings import Settings
from graphgate.twins import families

NONE = "float32"  # in a twin's name, it sets a real model's own quantisation aside
DEQUANTISED = "dequantised"  # a folder in the twin's, with the values that its weights stand for
WHY_NOT_KEPT = "not-quantised.txt"  # a file in the twin of a quantised model, if the twin is not

# The flags with which every quantised twin is served. Some others work only on the CPU's branches.
_FLAGS_THAT_SUIT = re.compile(
    "host|port|api-key|served-model-name|trust-remote-code|random-seed|log-.*|enable-metrics"
    "|cuda-graph-.*|page-size|chunked-prefill-size|enable-mixed-chunk|disable-radix-cache"
    "|context-length|max-total-tokens|max-running-requests|mem-fraction-static|mm-process-config"
    "|.*-parser|chat-template|kv-cache-dtype|quantization|fp8-gemm-backend"
)


@functools.cache
def names() -> list[str]:
    """Return the name of each scheme, as a twin's name spells it."""
    folder = Path(str(resources.files("graphgate_cpu.make")), "quantising", "schemes")
    return sorted(families.dashed(file.stem) for file in folder.glob("[!_]*.py"))


def split_off(name: str) -> tuple[str, str]:
    """Split a name that ends in `-in-SCHEME` into the rest and the scheme, if that is known."""
    rest, separator, scheme = name.rpartition("-in-")
    if separator and families.dashed(scheme) in (NONE, *names()):
        return rest, families.dashed(scheme)
    return name, ""


def dequantised(folder: Path) -> Path:
    """Return the folder with a twin's weights in float32, which is its own if they are so there."""
    if (folder / DEQUANTISED).is_dir():
        return folder / DEQUANTISED
    return folder


def why_not_kept(folder: Path) -> str | None:
    """Return why the twin in a folder lacks its real model's quantisation, if it does."""
    if (folder / WHY_NOT_KEPT).is_file():
        return (folder / WHY_NOT_KEPT).read_text()
    return None


def flags_in_the_way(settings: Settings) -> list[str]:
    """Name the flags of a variant with which a quantised twin might not be served."""
    names = []
    for flag, value in settings.args.items():
        is_a_gpus_attention = flag == "attention-backend" and value != "torch_native"
        if not (is_a_gpus_attention or _FLAGS_THAT_SUIT.fullmatch(flag)):
            names.append(flag)
    return names
