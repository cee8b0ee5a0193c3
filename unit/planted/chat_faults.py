"""Faults in how SGLang 1.0.1 encodes a chat, and in how it constrains a reply."""


def _never_set():
    return property(lambda _self: False, lambda _self, _value: None)


def image_prompts_get_a_second_bos():
    from sglang.srt.multimodal.processors.base_processor import BaseMultimodalProcessor

    BaseMultimodalProcessor._tokenizer_auto_adds_specials = _never_set()


def rendered_chats_get_a_second_bos():
    from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat

    OpenAIServingChat._tokenizer_auto_adds_specials = _never_set()


def only_the_first_row_is_masked():
    from sglang.srt.constrained.xgrammar_backend import XGrammarGrammar

    fill = XGrammarGrammar.fill_vocab_mask

    def fill_the_first_row(self, vocab_mask, idx):
        if idx == 0:
            fill(self, vocab_mask, idx)

    XGrammarGrammar.fill_vocab_mask = fill_the_first_row


def earlier_arguments_stay_text():
    from sglang.srt.entrypoints.openai import serving_chat

    serving_chat.parse_tool_call_arguments = lambda arguments: arguments


FAULTS = {
    "bos-of-images": image_prompts_get_a_second_bos,
    "bos-of-chats": rendered_chats_get_a_second_bos,
    "first-mask": only_the_first_row_is_masked,
    "text-arguments": earlier_arguments_stay_text,
}
