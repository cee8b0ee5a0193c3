"""What a variant's flags mean, and what a live server says that it resolved them to."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from graphgate.engine import flags
from graphgate.suite import layout
from graphgate.suite.values import ArgValue

MEMORY_FRACTION = "mem-fraction-static"
PREFILL_BACKEND = "cuda-graph-backend-prefill"
PREFILL_GRAPH_SIZE = "cuda-graph-max-bs-prefill"
DECODER_REPLAY = "enable-decoder-swa-bounded-replay"
ENCODER_REPLAY = "enable-encoder-swa-bounded-replay"
PARSERS = ("reasoning-parser", "tool-call-parser")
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
    "nccl-init-addr": "dist-init-addr",
}
# The default ladder of prefill graph buckets, as (first, last, step). The last rung has no end.
_LADDER = (
    (4, 32, 4),
    (48, 256, 16),
    (288, 512, 32),
    (576, 1024, 64),
    (1280, 4096, 256),
    (4608, sys.maxsize, 512),
)

Phase = Literal["prefill", "decode"]


def canonical(flag: str) -> str:
    """Return the one spelling of a flag by which graphgate knows it."""
    return _ALIASES.get(flag, flag)


def is_same(wanted: ArgValue, resolved: Any) -> bool:
    """Say whether a flag's value, as a suite spells it, is what the server reports."""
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
    """Say whether a JSON value is the resolved one, but for the keys that SGLang fills in."""
    if isinstance(given, dict) and isinstance(resolved, dict):
        return all(_is_part(value, resolved.get(key)) for key, value in given.items())
    return bool(given == resolved)


class Settings:
    """A variant's args, read by meaning. A malformed value is unset; preflight reports it.

    Of a server with several roles, they are the args of the role that reads the prompt.
    """

    def __init__(self, args: Mapping[str, ArgValue], env: Mapping[str, str] | None = None) -> None:
        front = None
        for role in layout.roles(args):
            if role in layout.FRONT_ROLES:
                front = role
                break
        self.args = {canonical(flag): value for flag, value in layout.plain(args, front).items()}
        self.env = env or {}

    @classmethod
    def of_command(cls, line: Sequence[str], env: Mapping[str, str] | None = None) -> "Settings":
        """Read the settings of one server from its command line."""
        return cls(flags.args_in(line), env)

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
        """Return the width of a kind of parallelism, which is 1 unless the flag says more."""
        return max(1, self.count(flag))

    @property
    def api_key(self) -> str | None:
        return self.text("api-key")

    @property
    def has_lora(self) -> bool:
        return self.on("enable-lora") or self.on("lora-paths")

    @property
    def adapters(self) -> dict[str, str]:
        """Return each adapter's path by its name. SGLang takes PATH, NAME=PATH, or JSON."""
        entries = self.args.get("lora-paths") or []
        if not isinstance(entries, list):
            entries = [str(entries)]
        paths = {}
        for entry in entries:
            try:
                fields = json.loads(entry)
                paths[fields["lora_name"]] = fields["lora_path"]
            except (ValueError, LookupError, TypeError):
                name, _, path = entry.partition("=")
                paths[name] = path or name
        return paths

    @property
    def context_length(self) -> int | None:
        return self.count("context-length") or None

    @property
    def attention_dp(self) -> int:
        """Return into how many groups the TP ranks split for attention. They add no process."""
        if self.size("dwdp-size") > 1:
            return self.size("dwdp-size")
        if self._dp_size_means_attention:
            return self.size("dp-size")
        return self.size("attn-dp-size")

    @property
    def replicas(self) -> int:
        """Return how many whole copies of the model there are, each with ranks of its own."""
        if self.size("dwdp-size") > 1 or self._dp_size_means_attention:
            return 1
        return self.size("dp-size")

    @property
    def _dp_size_means_attention(self) -> bool:
        """Up to 0.5.23, `--dp-size N --enable-dp-attention` is a way to say `--attn-dp-size N`."""
        return self.on("enable-dp-attention") and self.size("attn-dp-size") == 1

    @property
    def dp_ranks(self) -> int:
        """Return how many ranks a request can be pinned to."""
        return self.attention_dp * self.replicas

    @property
    def replays(self) -> bool:
        return self.on(DECODER_REPLAY) or self.on(ENCODER_REPLAY)

    @property
    def depends_on_logprobs(self) -> bool:
        """Say whether a request for log-probabilities takes another path than one without."""
        joins_the_graph = self.attention_dp > 1 and self.prefill_graph  # a rank that is decoding
        is_dflash = (self.text("speculative-algorithm") or "").upper() == "DFLASH"
        return self.on(MIXED_CHUNKS) or joins_the_graph or is_dflash

    @property
    def ranks(self) -> int:
        """Return how many schedulers the server has, on all of its nodes together."""
        return self.size("tp-size") * self.size("pp-size") * self.replicas

    @property
    def ranks_per_node(self) -> int:
        return max(1, self.ranks // self.size("nnodes"))

    @property
    def layout(self) -> tuple[int, ...]:
        """Return the sizes that decide how many GPUs work on one prompt."""
        return self.size("tp-size"), self.size("pp-size"), self.attention_dp

    @property
    def gpus(self) -> int:
        """Return how many of this machine's NVIDIA GPUs the server takes."""
        if self.text("device") not in (None, "cuda"):
            return 0
        return self.ranks_per_node

    @property
    def on_later_gpus(self) -> bool:
        """Say whether the server may take other GPUs than the first ones that it sees."""
        return self.on("base-gpu-id") or self.on("gpu-id-step")

    @property
    def picks_own_gpus(self) -> bool:
        return "CUDA_VISIBLE_DEVICES" in self.env or self.on_later_gpus

    def chunk(self, default: int) -> int:
        """Return the tokens in a prefill chunk on one rank, or 0. `default` is for all ranks."""
        return max(0, self.count("chunked-prefill-size", default)) // self.attention_dp

    def graph_backend(self, phase: Phase) -> str | None:
        """Return the graph backend that the flags name for a phase, if they name one.

        The JSON config wins over the backend flag, which wins over the switch.
        """
        configured = self._graph_config(phase).get("backend")
        if configured:
            return str(configured)
        named = self.text(f"cuda-graph-backend-{phase}")
        if named:
            return named
        return "disabled" if self.on(f"disable-{phase}-cuda-graph") else None

    @property
    def prefill_backend(self) -> str | None:
        return self.graph_backend("prefill")

    @property
    def prefill_graph(self) -> bool:
        """Say whether a prefill graph is asked for in so many words."""
        return self.graph_backend("prefill") not in (None, "disabled")

    @property
    def decode_graph(self) -> bool:
        """Say whether a decode graph is asked for in so many words."""
        return self.graph_backend("decode") not in (None, "disabled")

    def buckets(self, default_chunk: int, on_cpu: bool) -> list[int]:
        """Return the prefill graph's buckets. A GPU has that graph unless the flags turn it off."""
        if self.prefill_backend == "disabled":
            return []
        config = self._graph_config("prefill")
        listed = config.get("bs") or self.args.get("cuda-graph-bs-prefill")
        if isinstance(listed, str):
            listed = [listed]
        if isinstance(listed, list):
            return sorted(int(size) for size in listed if str(size).isdecimal())
        largest = config.get("max_bs")
        if not (largest and isinstance(largest, int)):
            largest = self.count(PREFILL_GRAPH_SIZE)
        if not largest:
            if on_cpu and not self.prefill_graph:
                return []
            largest = self.chunk(default_chunk)
        sizes: list[int] = []
        for first, last, step in _LADDER:
            sizes += range(first, min(last, largest) + 1, step)
        return sizes

    @property
    def max_pixels(self) -> int | None:
        """Return the server's own override of the image processor's limit."""
        return self._section("mm-process-config", "image").get("max_pixels")

    def _graph_config(self, phase: Phase) -> dict[str, Any]:
        return self._section("cuda-graph-config", phase)

    def _section(self, flag: str, key: str) -> dict[str, Any]:
        """Return the object under one key of a flag whose value is JSON."""
        try:
            return dict(json.loads(self.text(flag) or "{}").get(key, {}))
        except (ValueError, TypeError, AttributeError):
            return {}
