"""What a model's own files say about the probe requests that it needs.

These never come from the live server, so a server that has lost a feature is still asked for it.
"""

import re
from typing import Any

from graphgate.common import thinking
from graphgate.engine.replies import USUAL_EFFORT, Effort
from graphgate.errors import InputError
from graphgate.model import files, traits
from graphgate.plan import Plan

# By model type, for those whose chat encoding SGLang has built in. A number is a budget.
_BUILT_IN_EFFORTS: dict[str, tuple[Effort, ...]] = {
    "deepseek_v41": ("low", "high", "xhigh", "max", 0.3),
    "deepseek_v4": ("high", "max"),
}
_TIERS = ("minimal", "low", "medium", "high", "xhigh", "max")
_USUAL_TIERS = ("low", "medium", "high")
_LARGEST_INDEXED_RATIO = 4  # a layer that compresses more tokens into a row attends to every row


def efforts(plan: Plan) -> tuple[Effort, ...]:
    """Return the efforts at which the model can be asked to think. Most models have none."""
    if plan.model_type in _BUILT_IN_EFFORTS:
        return (USUAL_EFFORT, *_BUILT_IN_EFFORTS[plan.model_type])
    if not plan.model_config:
        return ()
    try:
        template = traits.chat_template(plan.model)
        has_a_switch = traits.read(plan.model, None).can_stop_thinking
    except InputError:
        return ()
    if re.search(r"\breasoning_effort\b", template):
        return (USUAL_EFFORT, *_tiers_of(template))
    if has_a_switch:
        return (USUAL_EFFORT,)
    return ()


def has_built_in_encoding(plan: Plan) -> bool:
    """Say whether SGLang encodes the model's chats itself, with no template."""
    return plan.model_type in _BUILT_IN_EFFORTS


def _tiers_of(template: str) -> tuple[str, ...]:
    """Return the tiers that a chat template takes. One that names only its default takes any."""
    quoted = set(re.findall(r"""['"](\w+)['"]""", template))
    if len(quoted.intersection(["none", *_TIERS])) < 2:
        return _USUAL_TIERS
    return tuple(tier for tier in _TIERS if tier in quoted)


def indexed_length(config: dict[str, Any]) -> int:
    """Return a length of prompt from which every indexer must drop a fifth, or 0 without one.

    An indexer keeps `index_topk` rows, and may first narrow them down to some blocks.
    """
    budget = files.text_setting(config, "indexer_budget")  # Qwen4's, in tokens
    rows = files.text_setting(config, "index_topk") or budget or 0
    blocks = files.text_setting(config, "candidate_topk_blocks") or 0
    candidate_rows = blocks * (files.text_setting(config, "candidate_block_size") or 0)
    text_config = config.get("text_config") or config
    ratios = text_config.get("compress_ratios") or [1]
    indexed_ratios = [ratio for ratio in ratios if ratio <= _LARGEST_INDEXED_RATIO]
    tokens = rows * max(indexed_ratios, default=0)
    candidate_layer = files.text_setting(config, "candidate_source_layer_id")
    if candidate_layer is not None and 0 <= candidate_layer < len(ratios):
        tokens = max(tokens, candidate_rows * ratios[candidate_layer])
    return tokens * 5 // 4


def end_token(plan: Plan) -> int | None:
    """Return the id of the token that ends a twin's reply. Real models choose theirs unaided."""
    if not plan.twin:
        return None
    settings = files.read_json(plan.model, "generation_config.json") or {}
    ids = settings.get("eos_token_id")
    if not isinstance(ids, list):
        ids = [ids]
    return next(iter(ids), None)


def end_of_thoughts(plan: Plan) -> int | None:
    """Return the id of the token that ends a twin's thoughts, if it has one."""
    if not plan.twin:
        return None
    tokenizer = files.read_json(plan.model, "tokenizer.json") or {}
    for token in tokenizer.get("added_tokens", []):
        if thinking.CLOSE.fullmatch(token["content"]):
            return int(token["id"])
    return None
