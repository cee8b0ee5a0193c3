"""What is particular to a family of models. Each YAML file here is one, named for its model type.

A text-only family that transformers knows usually needs no file. `like: TYPE` starts a file off
with the keys of another; a key that it gives itself replaces that one whole.
"""

import functools
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from graphgate.errors import GraphgateError

FOLDER = Path(__file__).parent


class Family(BaseModel, frozen=True, extra="forbid"):
    """The keys of a family's file."""

    # Where its model's code comes from, if not from transformers' type of the file's name.
    built_as: str = ""  # another type of transformers
    layout: str = ""  # a module of graphgate_cpu/make/layouts, if transformers has no such model

    # These stand in for a model's own small files, where the twin is made from a type alone.
    config: dict[str, Any] = {}  # laid over transformers' defaults, before they are shrunk
    config_of: str = ""  # the model on the Hub whose config that is, if it is a real one's
    scheme: str = ""  # of that model's quantisation, which its twin has in a rehearsal as CUDA
    beyond_scheme: dict[str, str] = {}  # the parts that the model stores otherwise, and how
    image: str = ""  # what the chat template writes for an image
    video: str = ""  # and for a video
    template: str = ""  # the whole of it, where SGLang would put a built-in one in its place
    tokens: dict[str, str] = {}  # special tokens, by the key of the config that holds their id
    named: dict[str, str] = {}  # those that the tokenizer knows by name
    markup: list[str] = []  # any others
    adds_bos: bool = False  # its tokenizer does, though it has images. A text-only twin's does too
    tokenizer_class: str = ""  # one over bytes, where transformers will load no other
    tokenizer: dict[str, Any] = {}  # its further settings
    pixels: dict[str, Any] = {}  # the image processor's settings
    processor: dict[str, Any] = {}
    processor_of: str = ""  # the type whose processor it uses, if transformers lists none for it

    # How it shrinks, beyond the general rules of graphgate_cpu/make/shrink.py.
    sizes: dict[str, Any] = {}  # keys of the language model's config, which get these values
    other_sizes: dict[str, Any] = {}  # laid over the whole config, as for a vision tower
    blank: list[str] = []  # keys of the config, for tokens that transformers embeds as padding
    counts_frames: bool = False  # its limit of pixels counts an image once for each frame
    is_predictable: bool = False  # its head leans to the next id, or few drafts would be accepted

    # These undo what transformers saves unlike the published checkpoints, which SGLang expects.
    renamed: dict[str, str] = {}  # weights, by a pattern
    transposed: str = ""  # a pattern of weights
    has_index: bool = False  # of its weights, as if there were several files
    also_in: str = ""  # a folder within the checkpoint, where SGLang looks for its weights
    also_saved: dict[str, Any] = {}  # keys of config.json
    more_files: dict[str, dict[str, Any]] = {}  # of JSON, by name

    # How SGLang serves it.
    served_as: str = ""  # its class there, if that is not the architecture in its config
    needs_cuda: bool = False  # SGLang serves it only on its CUDA branches
    served_since: str = ""  # the oldest release that is known to serve its twin, if not every one
    draft: str = ""  # the speculative algorithm whose draft model its checkpoint has
    gpu_defaults: list[str] = []  # flags that SGLang may turn on unasked, but only on a GPU
    most_ranks: int = 2  # over which its heads and experts can be split
    uses_other_models: bool = False  # it finds its parts among SGLang's other models


def dashed(name: str) -> str:
    """Spell a model type or a key as a twin's name does."""
    return name.lower().replace("_", "-")


def of(model_type: str) -> Family:
    """Return the family of a model type. One with no file has the defaults."""
    return all_families().get(dashed(model_type), Family())


@functools.cache
def all_families() -> dict[str, Family]:
    """Return every family that has a file, by its dashed type."""
    by_type = {}
    for file in sorted(FOLDER.glob("*.yaml")):
        try:
            by_type[dashed(file.stem)] = Family(**_keys_of(file))
        except (OSError, yaml.YAMLError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise GraphgateError(f"{file} is not a family's file: {cause}") from error
    return by_type


def _keys_of(file: Path, heirs: tuple[Path, ...] = ()) -> dict[str, Any]:
    """Read a family's keys, with those of the family that it is like.

    `heirs` are the files whose `like` has led to this one.
    """
    if file in heirs:
        raise ValueError(f"{file.stem} is like itself")
    keys = yaml.safe_load(file.read_bytes())
    if not isinstance(keys, dict):
        raise ValueError(f"{file.name} holds no mapping of keys")
    if "like" not in keys:
        return keys
    inherited = _keys_of(FOLDER / f"{keys.pop('like')}.yaml", (*heirs, file))
    return inherited | keys
