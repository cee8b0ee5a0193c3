"""What every twin is served with."""

import re

from graphgate.model.files import text_setting
from graphgate.twins.devices import BOTH
from graphgate_cpu.feature import Feature, Launch


def _without_dynamo(launch: Launch) -> str | None:
    """Turn torch.compile off unless it is asked for, or the first request waits for a compiler."""
    if re.search("compile|piecewise", str(launch.settings.args)):
        return None
    return "1"


def _attends_in_chunks(launch: Launch) -> bool:
    """Say whether it is like Llama 4, of whose chunks `torch_native` would read the freed ones."""
    return bool(text_setting(launch.config, "attention_chunk_size"))


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.twin is not None,
    devices=BOTH,
    flags={
        "skip-server-warmup": True,  # it only sleeps, and graphgate's first request does it
        # Without this, SGLang drops some families' images, with no error.
        "enable-multimodal": lambda launch: bool(launch.config.get("vision_config")),
        "disable-hybrid-swa-memory": _attends_in_chunks,
    },
    env={"TORCHDYNAMO_DISABLE": _without_dynamo},
)
