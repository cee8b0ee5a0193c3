"""A live server's account of itself. Empty where it is not SGLang, or sits behind a router."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, PositiveInt, model_validator

from graphgate.engine.replies import AcceptLength, OrNone
from graphgate.engine.settings import canonical

_REPORTED_AS = {  # flags that SGLang keeps under another name
    "fp8-gemm-backend": "fp8-gemm-runner-backend",
    "fp4-gemm-backend": "fp4-gemm-runner-backend",
}
# What differs from launch to launch, or follows the free memory, or changes no answer.
_PASSING = re.compile(
    r"\b(ports?|host|addr|urls?|endpoint|pids?|id|seed|key|password|time|startup|status|states|command"
    r"|log|metrics|mem|memory)\b|^max-(total|req|running|mamba)|^cuda-graph-config$"
)


class _Lenient(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Model(_Lenient):
    id: str
    max_model_len: OrNone[PositiveInt] = None
    owned_by: OrNone[str] = None

    @model_validator(mode="before")
    @classmethod
    def _plain_name(cls, entry: Any) -> Any:
        """Accept a model that is listed by its name alone."""
        if isinstance(entry, str):
            return {"id": entry}
        return entry


class Models(_Lenient):
    """/v1/models"""

    data: OrNone[list[_Model]] = None


class _Rank(_Lenient):
    avg_spec_accept_length: OrNone[AcceptLength] = None


class ServerInfo(_Lenient):
    model: str = ""  # the name that it answers under
    model_context: int | None = None
    listed: list[str] = []  # all its models
    is_sglang: bool = True
    enable_lora: OrNone[bool] = None
    resolved: dict[str, Any] = {}  # all of /server_info, of which the fields below are a part
    version: OrNone[str] = None
    device: OrNone[str] = None
    dp_size: OrNone[PositiveInt] = None
    attn_dp_size: OrNone[PositiveInt] = None
    chunked_prefill_size: OrNone[int] = None
    page_size: OrNone[PositiveInt] = None
    disable_radix_cache: OrNone[bool] = None
    uses_mamba_radix_cache: OrNone[bool] = None
    enable_cache_report: OrNone[bool] = None
    max_req_input_len: OrNone[PositiveInt] = None
    max_total_num_tokens: OrNone[PositiveInt] = None
    cuda_graph_config: OrNone[dict[str, OrNone[dict[str, Any]]]] = None
    internal_states: OrNone[list[_Rank]] = None
    has_image_understanding: OrNone[bool] = None  # from /model_info
    others: dict[str, "ServerInfo"] = {}  # by role, where this is one server of several

    @property
    def sees_images(self) -> bool:
        return self.has_image_understanding is not False

    @property
    def adapters(self) -> tuple[str, ...]:
        """Return the names of its LoRA adapters, which SGLang lists as further models."""
        if not self.enable_lora:
            return ()
        return tuple(sorted(name for name in self.listed if name != self.model))

    @property
    def context(self) -> int | None:
        """Return the length of the longest prompt that fits both the model and the KV pool."""
        limits = [limit for limit in (self.model_context, self.max_req_input_len) if limit]
        return min(limits, default=None)

    @property
    def whole_chunk(self) -> int:
        """Return the size of a prefill chunk before DP attention divided it among its ranks."""
        return (self.chunked_prefill_size or 0) * (self.attn_dp_size or 1)

    @property
    def dp_ranks(self) -> int:
        return (self.dp_size or 1) * (self.attn_dp_size or 1)

    @property
    def pinned_ranks(self) -> list[int | None]:
        """List the ranks that a request can be pinned to, or just None where there is no choice.

        A split server's router passes one rank to both sides, so decode must have it too.
        """
        if self.dp_ranks == 1:
            return [None]
        decode = self.others.get("decode", self)
        return list(range(min(self.dp_ranks, decode.dp_ranks)))

    @property
    def prefill_buckets(self) -> tuple[int, ...]:
        """Return the sizes that the prefill graph is captured for. There are none if it is off."""
        phases = self.cuda_graph_config or {}
        config = phases.get("prefill") or {}
        sizes = config.get("bs")
        if config.get("backend") == "disabled" or not isinstance(sizes, list):
            return ()
        return tuple(size for size in sizes if isinstance(size, int))

    @property
    def on_cpu(self) -> bool:
        return self.device == "cpu"

    @property
    def accept_length(self) -> float | None:
        """Return the best DP rank's mean draft acceptance since the last flush.

        An idle rank has none.
        """
        lengths = []
        for rank in self.internal_states or []:
            if rank.avg_spec_accept_length:
                lengths.append(rank.avg_spec_accept_length)
        for other in self.others.values():
            if other.accept_length:
                lengths.append(other.accept_length)
        return max(lengths, default=None)

    def settings(self, flags: Iterable[str]) -> dict[str, Any]:
        """Return what these flags resolved to, for those that the server reports."""
        reported = self._by_flag()
        for role, other in self.others.items():
            for flag, value in other._by_flag().items():
                reported[f"{role}.{flag}"] = value
        values = {}
        for flag in flags:
            name = _REPORTED_AS.get(flag) or canonical(flag)
            if name in reported:
                values[flag] = reported[name]
        return values

    def lasting_settings(self) -> dict[str, Any]:
        """Return all that the server says of itself which a second launch would say again.

        Another role's setting is listed, as `role.flag`, only where it differs from this one's.
        """
        lasting = {}
        for flag, value in self._by_flag().items():
            if not _PASSING.search(flag):
                lasting[flag] = value
        for role, other in self.others.items():
            for flag, value in other.lasting_settings().items():
                if value != lasting.get(flag):
                    lasting[f"{role}.{flag}"] = value
        return lasting

    def _by_flag(self) -> dict[str, Any]:
        """Return the resolved settings under the names of their flags.

        SGLang folds the graph flags into one config, which is unfolded here.
        """
        known = dict(self.resolved)
        for phase, config in (self.cuda_graph_config or {}).items():
            for key, value in (config or {}).items():
                known[f"cuda_graph_{key}_{phase}"] = value
        return {name.replace("_", "-"): value for name, value in known.items()}
