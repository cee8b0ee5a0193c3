"""What a variant's flags mean, and what a live server says that it resolved them to."""

import json
from collections.abc import Mapping
from typing import Any

from graphgate.suite import layout
from graphgate.suite.values import ArgValue

MEMORY_FRACTION = "mem-fraction-static"
PREFILL_BACKEND = "cuda-graph-backend-prefill"
PREFILL_GRAPH_SIZE = "cuda-graph-max-bs-prefill"
DECODER_REPLAY = "enable-decoder-swa-bounded-replay"
ENCODER_REPLAY = "enable-encoder-swa-bounded-replay"
MIXED_CHUNKS = "enable-mixed-chunk"
METRICS = "enable-metrics"
REPLAY_WINDOW = 128  # bounded replay is exact up to this many prompt tokens
# Flags that make a server another configuration altogether, and that SGLang reports as given.
DEFINING = (
    *(PREFILL_BACKEND, DECODER_REPLAY, ENCODER_REPLAY, "dsv4-attn-backend", "quantization"),
    *("tp-size", "ep-size", "pp-size", "attn-dp-size", "speculative-algorithm", "dtype"),
)

_ALIASES = {
    "tp": "tp-size",
    "tensor-parallel-size": "tp-size",
    "dp": "dp-size",
    "data-parallel-size": "dp-size",
    "ep": "ep-size",
    "expert-parallel-size": "ep-size",
    "pp": "pp-size",
    "pipeline-parallel-size": "pp-size",
    "attention-data-parallel-size": "attn-dp-size",
    "attention-context-parallel-size": "attn-cp-size",
}
# The default ladder of prefill graph buckets: from each start, in steps, up to the next start.
_LADDER = ((4, 4), (48, 16), (288, 32), (576, 64), (1280, 256), (4608, 512))
_LADDER_ENDS = (32, 256, 512, 1024, 4096)


def canonical(flag: str) -> str:
    return _ALIASES.get(flag, flag)


def is_same(wanted: ArgValue, resolved: Any) -> bool:
    """Whether a flag's value, as a suite spells it, is what the server reports."""
    if isinstance(wanted, bool):
        return wanted == bool(resolved)
    if isinstance(wanted, list):
        is_as_long = isinstance(resolved, list) and len(wanted) == len(resolved)
        return is_as_long and all(map(is_same, wanted, resolved))
    try:
        return _is_part(json.loads(wanted or ""), resolved) or wanted == resolved
    except ValueError:
        return str(wanted).lower() == str(resolved).lower()


def _is_part(given: Any, resolved: Any) -> bool:
    """SGLang fills in the keys that a JSON value leaves out."""
    if isinstance(given, dict) and isinstance(resolved, dict):
        return all(_is_part(value, resolved.get(key)) for key, value in given.items())
    return bool(given == resolved)


class Settings:
    """A variant's args, read by meaning. A malformed value is unset; preflight reports it."""

    def __init__(self, args: Mapping[str, ArgValue], env: Mapping[str, str] | None = None) -> None:
        """Of several roles, that of the one which reads the prompt."""
        front = next((role for role in layout.roles(args) if role in layout.FRONT_ROLES), None)
        self.args = {canonical(flag): value for flag, value in layout.plain(args, front).items()}
        self.env = env or {}

    def on(self, flag: str) -> bool:
        return bool(self.args.get(flag))

    def text(self, flag: str) -> str | None:
        value = self.args.get(flag)
        return value if isinstance(value, str) else None

    def number(self, flag: str) -> float | None:
        try:
            return float(self.text(flag) or "")
        except ValueError:
            return None

    def count(self, flag: str, default: int = 0) -> int:
        text = self.text(flag) or ""
        return int(text) if text.removeprefix("-").isdecimal() else default

    def size(self, flag: str) -> int:
        return max(1, self.count(flag))

    @property
    def api_key(self) -> str | None:
        return self.text("api-key")

    @property
    def context_length(self) -> int | None:
        return self.count("context-length") or None

    @property
    def attention_dp(self) -> int:
        return self.size("dp-size" if self.on("enable-dp-attention") else "attn-dp-size")

    @property
    def replicas(self) -> int:
        return 1 if self.on("enable-dp-attention") else self.size("dp-size")

    @property
    def dp_ranks(self) -> int:
        return self.attention_dp * self.replicas

    @property
    def replays(self) -> bool:
        return self.on(DECODER_REPLAY) or self.on(ENCODER_REPLAY)

    @property
    def depends_on_logprobs(self) -> bool:
        """Whether a request that wants log-probabilities takes another path than one without."""
        joins_the_graph = self.attention_dp > 1 and self.prefill_graph  # a rank that is decoding
        is_dflash = (self.text("speculative-algorithm") or "").upper() == "DFLASH"
        return self.on(MIXED_CHUNKS) or joins_the_graph or is_dflash

    @property
    def ranks(self) -> int:
        return self.size("tp-size") * self.size("pp-size") * self.replicas

    @property
    def layout(self) -> tuple[int, ...]:
        """What decides how many GPUs work on one prompt."""
        return self.size("tp-size"), self.size("pp-size"), self.attention_dp

    @property
    def gpus(self) -> int:
        """How many of this machine's NVIDIA GPUs the server takes."""
        if self.text("device") not in (None, "cuda"):
            return 0
        return max(1, self.ranks // self.size("nnodes"))

    @property
    def on_later_gpus(self) -> bool:
        return self.on("base-gpu-id") or self.on("gpu-id-step")

    @property
    def picks_own_gpus(self) -> bool:
        return "CUDA_VISIBLE_DEVICES" in self.env or self.on_later_gpus

    def chunk(self, default: int) -> int:
        """Tokens in a prefill chunk on one rank, or 0. `default` is for all ranks together."""
        return max(0, self.count("chunked-prefill-size", default)) // self.attention_dp

    @property
    def prefill_backend(self) -> str | None:
        """The JSON config wins over the backend flag, which wins over the switch."""
        switch = "disabled" if self.on("disable-prefill-cuda-graph") else None
        return self._prefill_config().get("backend") or self.text(PREFILL_BACKEND) or switch

    @property
    def prefill_graph(self) -> bool:
        """Whether a prefill graph is asked for in so many words."""
        return self.prefill_backend not in (None, "disabled")

    def buckets(self, default_chunk: int, on_cpu: bool) -> list[int]:
        """The prefill graph's buckets. On a GPU there is one unless the flags turn it off."""
        if self.prefill_backend == "disabled":
            return []
        listed = self._prefill_config().get("bs") or self.args.get("cuda-graph-bs-prefill")
        if isinstance(listed, list | str):
            return sorted(map(int, [listed] if isinstance(listed, str) else listed))
        largest = self._prefill_config().get("max_bs") or self.count(PREFILL_GRAPH_SIZE)
        if on_cpu and not (largest or self.prefill_graph):
            return []
        largest = largest or self.chunk(default_chunk)
        sizes: list[int] = []
        for (start, step), end in zip(_LADDER, (*_LADDER_ENDS, largest), strict=True):
            sizes += range(start, min(end, largest) + 1, step)
        return sizes

    @property
    def max_pixels(self) -> int | None:
        """The server's own override of the image processor's limit."""
        return self._section("mm-process-config", "image").get("max_pixels")

    def _prefill_config(self) -> dict[str, Any]:
        return self._section("cuda-graph-config", "prefill")

    def _section(self, flag: str, key: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self.text(flag) or "{}").get(key, {}))
        except (ValueError, TypeError, AttributeError):
            return {}
