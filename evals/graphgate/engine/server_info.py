"""A live server's account of itself. Empty where it is not SGLang, or sits behind a router."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, PositiveInt, model_validator

from graphgate.engine.replies import AcceptLength, OrNone
from graphgate.engine.settings import canonical

# What differs from launch to launch, or follows the free memory, or changes no answer.
_PASSING = re.compile(
    r"\b(ports?|host|addr|urls?|endpoint|pid|id|seed|key|password|time|startup|status|states|command"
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
        return {"id": entry} if isinstance(entry, str) else entry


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
    def context(self) -> int | None:
        """The longest prompt that fits both the model and the KV pool."""
        return min(filter(None, [self.model_context, self.max_req_input_len]), default=None)

    @property
    def whole_chunk(self) -> int:
        """Before DP attention divided it among its ranks."""
        return (self.chunked_prefill_size or 0) * (self.attn_dp_size or 1)

    @property
    def dp_ranks(self) -> int:
        return (self.dp_size or 1) * (self.attn_dp_size or 1)

    @property
    def pinned_ranks(self) -> list[int | None]:
        """The ranks that a request can be pinned to, or just None where there is no choice.

        A split server's router passes one rank to both sides, so decode must have it too.
        """
        if self.dp_ranks == 1:
            return [None]
        decode = self.others.get("decode", self)
        return list(range(min(self.dp_ranks, decode.dp_ranks)))

    @property
    def prefill_buckets(self) -> tuple[int, ...]:
        config = (self.cuda_graph_config or {}).get("prefill") or {}
        listed = config.get("bs") if config.get("backend") != "disabled" else None
        return tuple(n for n in listed if isinstance(n, int)) if isinstance(listed, list) else ()

    @property
    def on_cpu(self) -> bool:
        return self.device == "cpu"

    @property
    def accept_length(self) -> float | None:
        """The best DP rank's mean draft acceptance since the last flush. An idle rank has none."""
        lengths = [rank.avg_spec_accept_length for rank in self.internal_states or []]
        lengths += [other.accept_length for other in self.others.values()]
        return max(filter(None, lengths), default=None)

    def settings(self, flags: Iterable[str]) -> dict[str, Any]:
        """What these flags resolved to, where it says."""
        known = self._by_flag()
        for role, other in self.others.items():
            known |= {f"{role}.{flag}": value for flag, value in other._by_flag().items()}
        return {flag: known[canonical(flag)] for flag in flags if canonical(flag) in known}

    def lasting_settings(self) -> dict[str, Any]:
        """All that it says of itself which a second launch of the same would say again."""
        own = {flag: value for flag, value in self._by_flag().items() if not _PASSING.search(flag)}
        for role, other in self.others.items():
            for flag, value in other.lasting_settings().items():
                own |= {f"{role}.{flag}": value} if value != own.get(flag) else {}
        return own

    def _by_flag(self) -> dict[str, Any]:
        """SGLang folds the graph flags into one config, which is unfolded here."""
        known = dict(self.resolved)
        for phase, config in (self.cuda_graph_config or {}).items():
            for key, value in (config or {}).items():
                known[f"cuda_graph_{key}_{phase}"] = value
        return {name.replace("_", "-"): value for name, value in known.items()}
