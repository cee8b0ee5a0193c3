"""A live server's account of itself. Empty where it is not SGLang, or sits behind a router."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, PositiveInt, model_validator

from graphgate.engine.lenient import AcceptLength, OrNone
from graphgate.engine.settings import canonical


class _Lenient(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Model(_Lenient):
    id: str
    max_model_len: OrNone[PositiveInt] = None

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
    resolved: dict[str, Any] = {}  # all of /server_info, of which the fields below are a part
    version: OrNone[str] = None
    device: OrNone[str] = None
    dp_size: OrNone[PositiveInt] = None
    attn_dp_size: OrNone[PositiveInt] = None
    chunked_prefill_size: OrNone[int] = None
    page_size: OrNone[PositiveInt] = None
    disable_radix_cache: OrNone[bool] = None
    enable_cache_report: OrNone[bool] = None
    max_req_input_len: OrNone[PositiveInt] = None
    max_total_num_tokens: OrNone[PositiveInt] = None
    cuda_graph_config: OrNone[dict[str, OrNone[dict[str, Any]]]] = None
    internal_states: OrNone[list[_Rank]] = None
    has_image_understanding: OrNone[bool] = None  # from /model_info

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
    def on_cpu(self) -> bool:
        return self.device == "cpu"

    @property
    def accept_length(self) -> float | None:
        """The best DP rank's mean draft acceptance since the last flush. An idle rank has none."""
        lengths = [rank.avg_spec_accept_length for rank in self.internal_states or []]
        return max(filter(None, lengths), default=None)

    def settings(self, flags: Iterable[str]) -> dict[str, Any]:
        """What these flags resolved to, where it says. Graph flags are folded into one config."""
        known = dict(self.resolved)
        for phase, config in (self.cuda_graph_config or {}).items():
            for key, value in (config or {}).items():
                known[f"cuda_graph_{key}_{phase}"] = value
        names = {flag: canonical(flag).replace("-", "_") for flag in flags}
        return {flag: known[name] for flag, name in names.items() if name in known}
