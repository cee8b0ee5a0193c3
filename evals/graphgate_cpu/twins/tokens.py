"""A twin's tokenizer and processor, where it has no model to take them from."""

import string
from typing import Any

import tokenizers
import transformers

from graphgate_cpu.twins.families import Family

_PAD, _START, _END = "<pad>", "<|im_start|>", "<|im_end|>"
# These are one token each, so that probes are as long as on a real model. The rest is spelt out.
_WORDS = """the of and to in is it on as at by we or be What word words written image each card
    says The Answer answer with only List them order no other text all user assistant"""
_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% if m.content is string %}{{ m.content }}"
    "{% else %}{% for p in m.content %}{% if p.type in ('image', 'image_url') %}IMAGE"
    "{% elif p.type in ('video', 'video_url') %}VIDEO"
    "{% else %}{{ p.text }}{% endif %}{% endfor %}{% endif %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def spelling_out(first: list[str], words: list[str]) -> Any:
    """A few hundred tokens, each with a text of its own: these, and single characters."""
    tokens = [*first, "\ufffd", *string.printable, *words, *(f" {word}" for word in words)]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    model = tokenizers.models.BPE(vocabulary, [], unk_token="\ufffd", ignore_merges=True)
    plain = tokenizers.Tokenizer(model)
    plain.pre_tokenizer = tokenizers.pre_tokenizers.Split(tokenizers.Regex(r" ?\w+"), "isolated")
    plain.decoder = tokenizers.decoders.Fuse()
    return plain


def tokenizer(model_type: str, family: Family) -> Any:
    if model_type == "qwen2":
        return _spelling_qwen2()
    plain = spelling_out([_PAD, _END], _WORDS.split())
    template = (family.template or _TEMPLATE).replace("VIDEO", family.video)
    plain.add_special_tokens([_START, *family.tokens.values(), *family.named.values()])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=plain,
        pad_token=_PAD,
        bos_token=_START,
        eos_token=_END,
        extra_special_tokens=family.named,
        chat_template=template.replace("IMAGE", family.image),
    )


def _spelling_qwen2() -> Any:
    """For this type transformers builds its own tokenizer from a vocabulary of bytes."""
    as_bytes = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokens = [_PAD, _END, _START, *as_bytes.pre_tokenize_str(string.printable)[0][0]]
    return transformers.Qwen2Tokenizer(
        vocab={token: number for number, token in enumerate(tokens)},
        merges=[],
        unk_token=_PAD,
        pad_token=_PAD,
        bos_token=_START,
        eos_token=_END,
        chat_template=_TEMPLATE,
    )


def processor(model_type: str, family: Family, text: Any) -> Any:
    from transformers.models.auto import image_processing_auto, video_processing_auto

    config = transformers.CONFIG_MAPPING[family.processor_of or model_type]
    kind = transformers.PROCESSOR_MAPPING[config]
    images = image_processing_auto.IMAGE_PROCESSOR_MAPPING[config]["torchvision"]
    parts = {"tokenizer": text, "image_processor": images(**family.pixels)}
    if "video_processor" in kind.get_attributes():
        videos = video_processing_auto.VIDEO_PROCESSOR_MAPPING[config]
        parts["video_processor"] = (videos["torchvision"] if isinstance(videos, dict) else videos)()
    if "feature_extractor" in kind.get_attributes():  # for audio, which no probe sends
        parts["feature_extractor"] = transformers.FEATURE_EXTRACTOR_MAPPING[config]()
    return kind(**parts, chat_template=text.chat_template, **family.processor)
