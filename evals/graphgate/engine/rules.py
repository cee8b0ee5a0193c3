"""Values and combinations that SGLang's parser lets through, and that it refuses later."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from graphgate.engine import variables
from graphgate.engine.flags import KNOWN_VERSIONS
from graphgate.engine.settings import (
    DECODER_REPLAY,
    ENCODER_REPLAY,
    MEMORY_FRACTION,
    PREFILL_BACKEND,
    REPLAY_WINDOW,
    Settings,
)

_SPECULATION = "speculative-algorithm"
_ALGORITHMS = "DFLASH DFLY DSPARK EAGLE EAGLE3 FROZEN_KV_MTP NEXTN NGRAM NONE STANDALONE UNO"
_ATTENTION = "dsv4-attn-backend"
_NOT_WITH_REPLAY = ("enable-lora", "lora-paths", "enable-mixed-chunk", "enable-prefill-cp")
_LEAST_REPLAY_CHUNK = REPLAY_WINDOW + 256  # the window and one page
_NOT_FOR_V41 = "is refused for DeepSeek-V4.1"
# The releases that a rule holds for, where that is not all of them.
_UP_TO_21 = KNOWN_VERSIONS[:1]
_UP_TO_22 = KNOWN_VERSIONS[:2]
_FROM_23 = KNOWN_VERSIONS[2:]
_FROM_1_0 = KNOWN_VERSIONS[3:]


@dataclass(frozen=True)
class Rule:
    """One thing that SGLang refuses, with what to tell the user whose settings have it."""

    flag: str  # the flag or variable to point at; the rule applies only when it is set
    broken: Callable[[Settings], object]
    message: str
    fix: str = "remove one of the two"
    versions: tuple[str, ...] = KNOWN_VERSIONS

    @property
    def lifted_later(self) -> bool:
        """Say whether a newer SGLang accepts it, so that the suite is not at fault."""
        return KNOWN_VERSIONS[-1] not in self.versions


def _always(_: Settings) -> bool:
    return True


def _algorithm(settings: Settings) -> str:
    return (settings.text(_SPECULATION) or "NONE").upper()


def _trtllm(settings: Settings) -> bool:
    return settings.text(_ATTENTION) == "trtllm"


def _outside_0_to_1(settings: Settings) -> bool:
    fraction = settings.number(MEMORY_FRACTION)
    return fraction is not None and not 0 < fraction <= 1


def _dspark_lacks_dp_lm_head(settings: Settings) -> bool:
    if _algorithm(settings) != "DSPARK":
        return False
    return settings.attention_dp > 1 and not settings.on("enable-dp-lm-head")


def _trtllm_with_graph_or_replay(settings: Settings) -> bool:
    return _trtllm(settings) and (settings.prefill_graph or settings.on(DECODER_REPLAY))


def _attention_tp_inside_dp(settings: Settings) -> bool:
    return settings.attention_dp not in (1, settings.size("tp-size"))


def _dp_attention_unfit_for_replay(settings: Settings) -> bool:
    if settings.attention_dp <= 1:
        return False
    if _attention_tp_inside_dp(settings):
        return True
    return settings.text("moe-a2a-backend") not in (None, "none", "megamoe")


def _conflicts_with_encoder_replay(settings: Settings) -> bool:
    if _trtllm(settings) or settings.size("attn-cp-size") > 1:
        return True
    return any(settings.on(flag) for flag in _NOT_WITH_REPLAY)


def _positive(flag: str) -> Rule:
    return Rule(
        flag,
        lambda settings: settings.count(flag, 1) < 1,
        "must be at least 1",
        "set it to 1 or more",
    )


def _divides_tp(flag: str) -> Rule:
    return Rule(
        flag,
        lambda settings: settings.size("tp-size") % settings.size(flag) != 0,
        "must divide tp-size",
        "fix one",
    )


def _removed(flag: str, successor: str) -> Rule:
    return Rule(flag, _always, "was removed", f"use {successor}", _FROM_1_0)


def _without_graph_or_dp(flag: str, versions: tuple[str, ...]) -> Rule:
    return Rule(
        flag,
        lambda settings: settings.prefill_graph or settings.attention_dp > 1,
        "can't be combined with a prefill graph or DP attention",
        versions=versions,
    )


def _only_with_breakable_graph(flag: str) -> Rule:
    return Rule(
        flag,
        lambda settings: settings.prefill_graph and settings.prefill_backend != "breakable",
        "allows no prefill graph but the breakable one",
        f"set `{PREFILL_BACKEND}: breakable`",
    )


_ANY_MODEL = (
    Rule(MEMORY_FRACTION, _outside_0_to_1, "must be between 0 and 1", "write it as 0.8"),
    _positive("tp-size"),
    _positive("dp-size"),
    _positive("ep-size"),
    _positive("pp-size"),
    _positive("attn-dp-size"),
    _divides_tp("ep-size"),
    _divides_tp("attn-dp-size"),
    Rule(
        _SPECULATION,
        lambda settings: _algorithm(settings) not in _ALGORITHMS.split(),
        "is not a known algorithm",
        f"use one of: {_ALGORITHMS}",
    ),
    Rule(
        _SPECULATION,
        _dspark_lacks_dp_lm_head,
        "DSPARK with DP attention needs the DP LM head",
        "add `enable-dp-lm-head: true`",
    ),
    _removed("enable-dp-attention", "attn-dp-size"),
    _removed("disable-cuda-graph", "disable-decode-cuda-graph and disable-prefill-cuda-graph"),
    Rule(
        "moe-a2a-backend",
        lambda settings: settings.text("moe-a2a-backend") == "flashinfer",
        "`flashinfer` was renamed",
        "use flashinfer_nvlink_one_sided",
        _FROM_1_0,
    ),
    _removed(variables.HOST_TABLE, "`engram-config: {placement: cpu}`"),
    _removed(variables.HOST_LAYOUT, "`engram-config: {placement: cpu}`"),
)

_OTHER_MODELS = (
    Rule(ENCODER_REPLAY, _always, "needs DeepSeek-V4.1", "remove it"),
    Rule("engram-config", _always, "needs DeepSeek-V4.1", "remove it"),
)

_DEEPSEEK_V41 = (
    Rule("pp-size", lambda settings: settings.size("pp-size") > 1, _NOT_FOR_V41, "remove it"),
    Rule("enable-two-batch-overlap", _always, _NOT_FOR_V41, "remove it"),
    Rule("enable-deterministic-inference", _always, _NOT_FOR_V41, "remove it"),
    Rule("enable-hisparse", _always, _NOT_FOR_V41, "remove it"),
    Rule(
        _SPECULATION,
        lambda settings: _algorithm(settings) != "DSPARK",
        "DeepSeek-V4.1 speculates only with DSPARK",
        "use DSPARK",
    ),
    Rule(
        _SPECULATION,
        _attention_tp_inside_dp,
        "with DP attention, needs attn-dp-size equal to tp-size",
        "change those, or turn speculation off",
    ),
    Rule(_ATTENTION, _trtllm, "trtllm is refused for DeepSeek-V4.1", versions=_UP_TO_21),
    Rule(
        _ATTENTION,
        _trtllm_with_graph_or_replay,
        "trtllm can't be combined with a prefill graph or bounded replay",
        versions=_UP_TO_22,
    ),
    _without_graph_or_dp(DECODER_REPLAY, _UP_TO_21),
    Rule(
        DECODER_REPLAY,
        _dp_attention_unfit_for_replay,
        "with DP attention, needs attn-dp-size equal to tp-size and all-to-all none or megamoe",
        "change those, or turn replay off",
    ),
    _only_with_breakable_graph(DECODER_REPLAY),
    _only_with_breakable_graph(ENCODER_REPLAY),
    _without_graph_or_dp(ENCODER_REPLAY, _UP_TO_22),
    Rule(
        ENCODER_REPLAY,
        _conflicts_with_encoder_replay,
        "can't be combined with LoRA, mixed chunks, context parallelism or trtllm",
    ),
    Rule(
        ENCODER_REPLAY,
        lambda settings: settings.chunk(sys.maxsize) < _LEAST_REPLAY_CHUNK,
        f"needs a chunk of at least {_LEAST_REPLAY_CHUNK} tokens on each DP rank",
        "raise chunked-prefill-size",
        _FROM_23,
    ),
)


def broken_rules(settings: Settings, version: str | None, model_type: str | None) -> list[Rule]:
    """List the rules that these settings break. An unknown release counts as the newest."""
    if version not in KNOWN_VERSIONS:
        version = KNOWN_VERSIONS[-1]
    rules = list(_ANY_MODEL)
    if model_type == "deepseek_v41":
        rules += _DEEPSEEK_V41
    elif model_type:
        rules += _OTHER_MODELS
    broken = []
    for rule in rules:
        is_set = settings.on(rule.flag) or rule.flag in settings.env
        if is_set and version in rule.versions and rule.broken(settings):
            broken.append(rule)
    return broken


def model_type(model: str, config: dict[str, object] | None) -> str | None:
    """Return the config's `model_type`. Without one, DeepSeek-V4.1 is still known by its name."""
    if config and "model_type" in config:
        return str(config["model_type"])
    if "deepseek-v4.1" in model.lower():
        return "deepseek_v41"
    return None
