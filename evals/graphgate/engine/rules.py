"""Values and combinations that SGLang's parser lets through, and that it refuses later."""

from collections.abc import Callable
from dataclasses import dataclass

from graphgate.engine.flags import KNOWN_VERSIONS
from graphgate.engine.settings import (
    DECODER_REPLAY,
    ENCODER_REPLAY,
    MEMORY_FRACTION,
    PREFILL_BACKEND,
    Settings,
)

_SPECULATION = "speculative-algorithm"
_ALGORITHMS = "DFLASH DFLY DSPARK EAGLE EAGLE3 FROZEN_KV_MTP NEXTN NGRAM NONE STANDALONE UNO"
_ENGRAM_TABLE = "SGLANG_ENABLE_DSV41_ENGRAM_HOST_TABLE"
_ATTENTION = "dsv4-attn-backend"
_NOT_WITH_REPLAY = ("enable-lora", "lora-paths", "enable-mixed-chunk", "enable-prefill-cp")
_NOT_FOR_V41 = "is refused for DeepSeek-V4.1"


@dataclass(frozen=True)
class Rule:
    flag: str  # the flag or variable to point at; the rule applies only when it is set
    broken: Callable[[Settings], object]
    message: str
    fix: str = "remove one of the two"
    versions: tuple[str, ...] = KNOWN_VERSIONS

    @property
    def lifted_later(self) -> bool:
        """Whether a newer SGLang accepts it, so that the suite is not at fault."""
        return KNOWN_VERSIONS[-1] not in self.versions


def _always(_: Settings) -> bool:
    return True


def _algorithm(s: Settings) -> str:
    return (s.text(_SPECULATION) or "NONE").upper()


def _trtllm(s: Settings) -> bool:
    return s.text(_ATTENTION) == "trtllm"


def _outside_0_to_1(s: Settings) -> bool:
    fraction = s.number(MEMORY_FRACTION)
    return fraction is not None and not 0 < fraction <= 1


def _positive(flag: str) -> Rule:
    return Rule(flag, lambda s: s.count(flag, 1) < 1, "must be at least 1", "set it to 1 or more")


def _divides_tp(flag: str) -> Rule:
    return Rule(flag, lambda s: s.size("tp-size") % s.size(flag), "must divide tp-size", "fix one")


def _removed(flag: str, successor: str) -> Rule:
    return Rule(flag, _always, "was removed", f"use {successor}", _FROM_1_0)


def _without_graph_or_dp(flag: str, versions: tuple[str, ...]) -> Rule:
    message = "can't be combined with a prefill graph or DP attention"
    return Rule(flag, lambda s: s.prefill_graph or s.attention_dp > 1, message, versions=versions)


_UP_TO_21, _UP_TO_22, _FROM_1_0 = KNOWN_VERSIONS[:1], KNOWN_VERSIONS[:2], KNOWN_VERSIONS[3:]

_ANY_MODEL = (
    Rule(MEMORY_FRACTION, _outside_0_to_1, "must be between 0 and 1", "write it as 0.8"),
    *map(_positive, ("tp-size", "dp-size", "ep-size", "pp-size", "attn-dp-size")),
    *map(_divides_tp, ("ep-size", "attn-dp-size")),
    Rule(
        _SPECULATION,
        lambda s: _algorithm(s) not in _ALGORITHMS.split(),
        "is not a known algorithm",
        f"use one of: {_ALGORITHMS}",
    ),
    Rule(
        _SPECULATION,
        lambda s: (
            _algorithm(s) == "DSPARK" and s.attention_dp > 1 and not s.on("enable-dp-lm-head")
        ),
        "DSPARK with DP attention needs the DP LM head",
        "add `enable-dp-lm-head: true`",
    ),
    _removed("enable-dp-attention", "attn-dp-size"),
    _removed("disable-cuda-graph", "disable-decode-cuda-graph and disable-prefill-cuda-graph"),
    Rule(
        "moe-a2a-backend",
        lambda s: s.text("moe-a2a-backend") == "flashinfer",
        "`flashinfer` was renamed",
        "use flashinfer_nvlink_one_sided",
        _FROM_1_0,
    ),
    _removed(_ENGRAM_TABLE, "`engram-config: {placement: cpu}`"),
)

_OTHER_MODELS = (Rule(ENCODER_REPLAY, _always, "needs DeepSeek-V4.1", "remove it"),)

_DEEPSEEK_V41 = (
    Rule("pp-size", lambda s: s.size("pp-size") > 1, _NOT_FOR_V41, "remove it"),
    Rule("enable-two-batch-overlap", _always, _NOT_FOR_V41, "remove it"),
    Rule("enable-deterministic-inference", _always, _NOT_FOR_V41, "remove it"),
    Rule("enable-hisparse", _always, _NOT_FOR_V41, "remove it"),
    Rule(
        _SPECULATION,
        lambda s: _algorithm(s) != "DSPARK",
        "DeepSeek-V4.1 speculates only with DSPARK",
        "use DSPARK",
    ),
    Rule(_ATTENTION, _trtllm, "trtllm is refused for DeepSeek-V4.1", versions=_UP_TO_21),
    Rule(
        _ATTENTION,
        lambda s: _trtllm(s) and (s.prefill_graph or s.on(DECODER_REPLAY)),
        "trtllm can't be combined with a prefill graph or bounded replay",
        versions=_UP_TO_22,
    ),
    _without_graph_or_dp(DECODER_REPLAY, _UP_TO_21),
    Rule(
        DECODER_REPLAY,
        lambda s: (
            s.attention_dp > 1
            and (
                s.attention_dp != s.size("tp-size")
                or s.text("moe-a2a-backend") not in (None, "none", "megamoe")
            )
        ),
        "with DP attention, needs attn-dp-size equal to tp-size and all-to-all none or megamoe",
        "change those, or turn replay off",
    ),
    *(
        Rule(
            replay,
            lambda s: s.prefill_graph and s.prefill_backend != "breakable",
            "allows no prefill graph but the breakable one",
            f"set `{PREFILL_BACKEND}: breakable`",
        )
        for replay in (DECODER_REPLAY, ENCODER_REPLAY)
    ),
    _without_graph_or_dp(ENCODER_REPLAY, _UP_TO_22),
    Rule(
        ENCODER_REPLAY,
        lambda s: _trtllm(s) or s.size("attn-cp-size") > 1 or any(map(s.on, _NOT_WITH_REPLAY)),
        "can't be combined with LoRA, mixed chunks, context parallelism or trtllm",
    ),
)


def broken_rules(settings: Settings, version: str | None, model_type: str | None) -> list[Rule]:
    """The rules that these settings break. A release that the tables lack counts as the newest."""
    version = version if version in KNOWN_VERSIONS else KNOWN_VERSIONS[-1]
    for_model = _DEEPSEEK_V41 if model_type == "deepseek_v41" else _OTHER_MODELS
    rules = _ANY_MODEL + for_model if model_type else _ANY_MODEL
    given = [rule for rule in rules if settings.on(rule.flag) or rule.flag in settings.env]
    return [rule for rule in given if version in rule.versions and rule.broken(settings)]


def model_type(model: str, config: dict[str, object] | None) -> str | None:
    """The config's `model_type`. Without a config, DeepSeek-V4.1 is still known by its name."""
    if config and "model_type" in config:
        return str(config["model_type"])
    return "deepseek_v41" if "deepseek-v4.1" in model.lower() else None
