"""The LoRA adapters that a twin brings, for a server that enables LoRA and names none."""

from dataclasses import dataclass, replace

from graphgate.engine.settings import Settings
from graphgate.twins.twin import Twin

PART = "adapters"  # of a twin, which holds a folder for each
CONFIG = "adapter_config.json"  # as PEFT names it
_ATTENTION = ("q_proj", "k_proj", "v_proj", "qkv_proj", "o_proj")
_MLA = ("q_a_proj", "kv_a_proj_with_mqa", "q_b_proj")
MLP = ("gate_proj", "up_proj", "gate_up_proj", "down_proj")


@dataclass(frozen=True)
class Adapter:
    """One adapter with seeded random weights. It adapts those targets that the twin has."""

    name: str
    rank: int
    alpha: int
    targets: tuple[str, ...]
    is_rank_stabilised: bool = False  # rsLoRA, which scales by the root of the rank
    adapts_experts: bool = False  # without this, it leaves the MLPs of a model with experts alone


# In each set, no two have the same rank or scale, and each lacks a target of another. So one
# shows if it gets another's figures, or finds another's weights left in its slot.
_WIDE = Adapter(
    "wide",
    rank=16,
    alpha=8,
    targets=("embed_tokens", *_ATTENTION, *_MLA, *MLP, "lm_head"),
)
_QUERIES_AND_VALUES = ("q_proj", "v_proj", "qkv_proj", "q_b_proj")
_USUAL = (
    _WIDE,
    Adapter("narrow", rank=4, alpha=12, targets=("embed_tokens", *_QUERIES_AND_VALUES, "lm_head")),
    Adapter("rslora", rank=8, alpha=16, targets=("o_proj",), is_rank_stabilised=True),
)
_WITH_EXPERTS = (
    replace(_WIDE, name="wide-experts", adapts_experts=True),
    Adapter("experts", rank=8, alpha=16, targets=MLP, adapts_experts=True),
    # 0.5.23 gives this one the embedding of whichever adapter had its slot before. That depends
    # on timing, so among the usual ones it would make two builds of that release differ.
    Adapter("head", rank=4, alpha=12, targets=(*_QUERIES_AND_VALUES, "lm_head")),
)
ADAPTERS = (*_USUAL, *_WITH_EXPERTS)


def served(model: str, settings: Settings) -> dict[str, str]:
    """Return the path of each adapter that a server with these settings starts with, by name."""
    twin = Twin.named(model)
    if not (twin and are_the_twins_own(settings)):
        return settings.adapters
    chosen = _USUAL
    if (settings.text("moe-runner-backend") or "").startswith("lora"):
        chosen = _WITH_EXPERTS
    return {adapter.name: str(twin.folder_of(PART) / adapter.name) for adapter in chosen}


def are_the_twins_own(settings: Settings) -> bool:
    """Say whether a twin's server with these settings gets the adapters that the twin brings."""
    return settings.on("enable-lora") and not settings.on("lora-paths")
