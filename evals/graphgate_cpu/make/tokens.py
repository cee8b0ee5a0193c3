"""A twin's tokenizer and processor, where it has no model to take them from."""

import math
import string
from typing import Any

import tokenizers
import transformers

from graphgate.twins.families import Family
from graphgate_cpu.make import chat_template

_PAD = "<pad>"
_START = "<|im_start|>"
_END = "<|im_end|>"
_UNKNOWN = "\ufffd"
_VOCABULARY_MULTIPLE = 64
# These are one token each, so that probes are as long as on a real model. The rest is spelt out.
_WORDS = """the of and to in is it on as at by we or be What word words written image each card
    says The Answer answer with only List them order no other text all"""
_ROLES = ["user", "assistant"]  # the template writes these


def with_template(family: Family) -> Any:
    """Return a tokenizer that has the family's special tokens, and a chat template."""
    template = chat_template.of(family)
    settings = {"pad_token": _PAD, "bos_token": _START, "eos_token": _END} | family.tokenizer
    if family.tokenizer_class:
        tokenizer_class = getattr(transformers, family.tokenizer_class)
        return tokenizer_class(
            vocab=_vocabulary_of_bytes(),
            merges=[],
            unk_token=_PAD,
            chat_template=template,
            **settings,
        )
    spelling = _spelling_out([_PAD, _END], _WORDS.split() + _ROLES)
    spelling.add_special_tokens([_START, *_special_tokens(family)])
    if family.adds_bos or not family.image:
        spelling.post_processor = tokenizers.processors.TemplateProcessing(
            single=f"{_START} $A", special_tokens=[(_START, spelling.token_to_id(_START))]
        )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=spelling,
        extra_special_tokens=family.named,
        chat_template=template,
        **settings,
    )


def without_template(family: Family) -> Any:
    """Return a tokenizer for a family that names its own BOS and EOS, and that SGLang encodes."""
    spelling = _spelling_out(list(family.named.values()), _WORDS.split())
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=spelling, **family.named)
    tokenizer.add_tokens(_special_tokens(family), special_tokens=True)
    pad(tokenizer)
    return tokenizer


def pad(tokenizer: Any) -> None:
    """Add tokens up to the size to which SGLang pads a vocabulary, as published models do."""
    size = math.ceil(len(tokenizer) / _VOCABULARY_MULTIPLE) * _VOCABULARY_MULTIPLE
    tokenizer.add_tokens([f"<{number}>" for number in range(len(tokenizer), size)])


def ids(tokenizer: Any, family: Family) -> dict[str, int]:
    """Return the keys of the config that hold the ids of special tokens."""
    return {key: tokenizer.convert_tokens_to_ids(token) for key, token in family.tokens.items()}


def processor(model_type: str, family: Family, tokenizer: Any) -> Any:
    """Return transformers' processor for a type with images, around this tokenizer."""
    from transformers.models.auto import image_processing_auto, video_processing_auto

    config_class = transformers.CONFIG_MAPPING[family.processor_of or model_type]
    processor_class = transformers.PROCESSOR_MAPPING[config_class]
    image_class = image_processing_auto.IMAGE_PROCESSOR_MAPPING[config_class]["torchvision"]
    parts = {"tokenizer": tokenizer, "image_processor": image_class(**family.pixels)}
    if "video_processor" in processor_class.get_attributes():
        video_class = video_processing_auto.VIDEO_PROCESSOR_MAPPING[config_class]
        if isinstance(video_class, dict):
            video_class = video_class["torchvision"]
        parts["video_processor"] = video_class()
    if "feature_extractor" in processor_class.get_attributes():  # for audio, which no probe sends
        parts["feature_extractor"] = transformers.FEATURE_EXTRACTOR_MAPPING[config_class]()
    return processor_class(**parts, chat_template=tokenizer.chat_template, **family.processor)


def _special_tokens(family: Family) -> list[str]:
    return [*family.tokens.values(), *family.named.values(), *family.markup]


def _spelling_out(first_tokens: list[str], words: list[str]) -> Any:
    """Return a tokenizer of these tokens and words, which spells any other text by characters."""
    spaced_words = [f" {word}" for word in words]
    tokens = [*first_tokens, _UNKNOWN, *string.printable, *words, *spaced_words]
    model = tokenizers.models.BPE(_numbered(tokens), [], unk_token=_UNKNOWN, ignore_merges=True)
    tokenizer = tokenizers.Tokenizer(model)
    word = tokenizers.Regex(r" ?\w+")
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Split(word, "isolated")
    tokenizer.decoder = tokenizers.decoders.Fuse()
    return tokenizer


def _vocabulary_of_bytes() -> dict[str, int]:
    """Return the printable characters, as a byte-level tokenizer spells them."""
    byte_level = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    ((characters, _span),) = byte_level.pre_tokenize_str(string.printable)
    return _numbered([_PAD, _END, _START, *characters])


def _numbered(tokens: list[str]) -> dict[str, int]:
    return {token: number for number, token in enumerate(tokens)}
