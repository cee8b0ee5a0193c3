"""Builds a model of transformers with seeded random weights, on which a fault would show."""

from typing import Any

import torch
import transformers

from graphgate.errors import GraphgateError
from graphgate.twins import families
from graphgate_cpu.make import shrink

_MOST_WEIGHTS = 170_000_000  # a real vocabulary takes up to 140 million of a quantised twin's
_LEANING = 0.65  # the cosine between a row of the head and the embedding of the token before


def of(config: Any) -> Any:
    """Return the model of a shrunk config. Raise GraphgateError if it can't be a twin."""
    builder = auto_class(config)
    if type(config) not in builder._model_mapping:
        raise GraphgateError(f"{config.model_type} is no model that generates text")
    with torch.device("meta"):
        count = builder.from_config(config).num_parameters()
    if count > _MOST_WEIGHTS:
        cause = "its config has sizes that graphgate_cpu/make/shrink.py does not know"
        raise GraphgateError(f"it would still have {count:,} weights, as {cause}")
    torch.manual_seed(0)
    model = builder.from_config(config, dtype=torch.float32)
    with torch.no_grad():
        _randomise(model)
        _lengthen_memory(model)
        for key in families.of(config.model_type).blank:
            model.get_input_embeddings().weight[getattr(config, key)] = 0
        if families.of(config.model_type).is_predictable:
            _lean_head(model)
    return model


def auto_class(config: Any) -> Any:
    """Return the class of transformers that builds and loads a model with this config."""
    if getattr(config, "vision_config", None):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def _lean_head(model: Any) -> None:
    """Make the head favour the token whose id follows the last one's, which a draft can foresee."""
    head = model.get_output_embeddings().weight
    before = model.get_input_embeddings().weight.roll(1, 0)
    head.copy_((1 - _LEANING**2) ** 0.5 * head + _LEANING * head.std() * before)


def _randomise(model: Any) -> None:
    """Draw all weights afresh.

    Matrices keep their input's scale. No bias is 0 and no norm is 1, so a lost one shows.
    """
    head = model.get_output_embeddings().weight
    embeddings = set()
    for module in model.modules():
        if isinstance(module, torch.nn.Embedding):
            embeddings.add(id(module.weight))
    for weight in model.parameters():
        if weight is head:  # scaled up, or all tokens would be about as likely
            weight.normal_(std=3 / shrink.WIDTH**0.5)
        elif id(weight) in embeddings:
            weight.normal_()
        elif weight.ndim <= 1:
            weight.add_(0.1 * torch.randn_like(weight))
        elif weight.ndim <= 3:
            weight.normal_(std=weight.shape[-1] ** -0.5)
        else:  # a convolution, whose input is all but its first dimension
            weight.normal_(std=weight[0].numel() ** -0.5)
    saved = model.state_dict()
    for name, buffer in model.named_buffers():  # such as a router's bias
        if name in saved and buffer.is_floating_point() and buffer.ndim == 1:
            buffer.add_(0.1 * torch.randn_like(buffer))
    if id(head) in embeddings:
        _stop_echo(model.get_decoder())


def _lengthen_memory(model: Any) -> None:
    """Let the heads of a recurrent layer keep their states for ten to a thousand tokens.

    As transformers starts them, they forget all within a few, and a wrong state would not show.
    """
    for name, weight in model.named_parameters():
        if name.endswith(".A_log"):
            weight.copy_(torch.linspace(-2.5, -7, weight.numel()).view_as(weight))


def _stop_echo(decoder: Any) -> None:
    """Turn half of the last norm's gains from 1 to -1, whether it stores them as 1 or as 0.

    A head that is tied to the embedding would otherwise repeat the last token so surely that no
    fault could show.
    """
    norms = [module for module in decoder.children() if "Norm" in type(module).__name__]
    if getattr(decoder, "norm", None) in norms:  # Gemma 4 has another one after it
        norms = [decoder.norm]
    if norms and getattr(norms[-1], "weight", None) is not None:
        norms[-1].weight[::2] -= 2
