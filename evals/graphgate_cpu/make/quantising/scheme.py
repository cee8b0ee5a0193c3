"""What a quantisation scheme is, and how the one for a twin is found."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from torch import Tensor

from graphgate.errors import GraphgateError, suggest
from graphgate.twins import schemes
from graphgate_cpu.make.shrink import Config

# The linear modules of a language model's layers, but for the routers of its experts.
IN_LAYERS = r"^(?!.*(visual|vision|audio)).*layers\.\d+\.(?!.*([._]gate|router|embed\w*)$)"

# With these, a weight has two blocks of 128 each way, or a misplaced scale would be the right one.
# The heads are as wide as real ones, as some kernels take no others.
SIZES = {
    "hidden_size": 256,
    "intermediate_size": 256,
    "moe_intermediate_size": 256,
    "shared_expert_intermediate_size": 256,
    "head_dim": 128,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "q_lora_rank": 256,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
}


class UnfitError(GraphgateError):
    """A twin can't be stored in a scheme. The message is a clause that says why."""


@dataclass(frozen=True)
class Stored:
    """One module's weight, as a checkpoint has it."""

    tensors: dict[str, Tensor]  # by their whole names. They take the place of `MODULE.weight`
    values: Tensor  # exactly what those stand for, in float32 and in the weight's shape


@dataclass(frozen=True)
class Scheme:
    """One way to quantise a model."""

    config: Config  # the twin's `quantization_config`
    # Say whether `store` can follow a real model's config, which then takes the place of `config`.
    recognises: Callable[[Config], bool]
    # Store a module's weight as the config says, or return None to leave it as it is. It gets the
    # module's name, the weight and the config. torch is seeded for each module.
    store: Callable[[str, Tensor, Config], Stored | None]
    left_out_key: str  # under which the config lists the modules that are not quantised
    modules: str = IN_LAYERS  # a pattern of those that `store` gets, unless the config lists them
    sizes: Mapping[str, int] = field(default_factory=lambda: SIZES)  # where the config has the key
    takes_stacked_experts: bool = False  # `store` takes all of a layer's experts in one tensor


def named(name: str) -> Scheme:
    """Return the scheme of this name. Raise GraphgateError if there is none."""
    if name not in schemes.names():
        hint = suggest(name, [*schemes.names(), schemes.NONE])
        raise GraphgateError(f"there is no quantisation scheme {name}; {hint}")
    module = importlib.import_module(f"{__package__}.schemes.{name.replace('-', '_')}")
    scheme: Scheme = module.SCHEME
    return scheme
