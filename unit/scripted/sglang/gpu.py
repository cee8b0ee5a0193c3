"""A simulated L4 serving LightOnOCR-3-4B, from its three published launches."""

import os
from pathlib import Path

FRACTIONS = (0.70, 0.75, 0.85)
USED_MIB = (16_946, 18_082, 20_602)
KV_TOKENS = (112_898, 131_081, 169_018)
TOTAL_MIB = 21_859 + 733
PAGE_MIB = 21_859 - 16_946  # the vision encoder's peak on a 4096 x 4096 page


def at(fraction, figures):
    low = 0 if fraction <= FRACTIONS[1] else 1
    slope = (figures[low + 1] - figures[low]) / (FRACTIONS[low + 1] - FRACTIONS[low])
    return round(figures[low] + slope * (fraction - FRACTIONS[low]))


def use(mebibytes, count=1):
    """Take memory on this server's GPUs, for as long as it lives."""
    if folder := os.environ.get("SCRIPTED_GPUS"):
        for index in os.environ.get("CUDA_VISIBLE_DEVICES", "0,1,2,3").split(",")[:count]:
            file = Path(folder, f"gpu-{index}")
            draft = file.with_name(f"draft-{index}")
            draft.write_text(f"{file.read_text().split()[0]} {mebibytes} {os.getpid()}")
            draft.replace(file)
