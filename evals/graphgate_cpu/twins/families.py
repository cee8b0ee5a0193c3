"""The record of a model family, in families.yaml."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml


@dataclass(frozen=True)
class Family:
    # These stand in for a model's own small files, where the twin is made from a type alone.
    image: str = ""  # what the chat template writes for an image
    video: str = ""  # and for a video
    template: str = ""  # the whole of it, where SGLang would put a built-in one in its place
    tokens: dict[str, str] = field(default_factory=dict)  # special ones, by their key in the config
    named: dict[str, str] = field(default_factory=dict)  # those that the tokenizer knows by name
    config: dict[str, Any] = field(default_factory=dict)  # laid over transformers' defaults
    pixels: dict[str, Any] = field(default_factory=dict)  # the image processor's settings
    processor: dict[str, Any] = field(default_factory=dict)
    processor_of: str = ""  # the type whose processor it uses, if transformers lists none for it
    # These undo what transformers saves unlike the published checkpoints, which SGLang expects.
    renamed: dict[str, str] = field(default_factory=dict)  # weights, by a pattern
    transposed: str = ""  # a pattern of weights
    has_index: bool = False  # of its weights, as if there were several files
    also_saved: dict[str, Any] = field(default_factory=dict)  # keys of config.json


def of(model_type: str) -> Family:
    records = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    return Family(**records.get(model_type, {}))
