"""A twin's tokenizer and chat template."""

from graphgate.twins import families
from graphgate_cpu.make import tokens

HELLO = [{"role": "user", "content": "Hello"}]
WITH_IMAGE = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Hello"}]}]
PLAIN = "<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n"


def tokenizer_of(model_type):
    return tokens.with_template(families.of(model_type))


def rendered(model_type, messages, **settings):
    return tokenizer_of(model_type).apply_chat_template(
        messages, tokenize=False, add_generation_prompt=True, **settings
    )


def test_a_plain_prompt_has_only_its_turns():
    assert rendered("llama", HELLO) == PLAIN
    assert rendered("llama", HELLO, enable_thinking=False, reasoning_effort="low") == PLAIN


def test_a_text_only_twin_adds_a_bos():
    tokenizer = tokenizer_of("llama")
    assert tokenizer.encode("") == [tokenizer.bos_token_id]


def test_a_twin_of_qwen_adds_none_like_the_real_one():
    assert tokenizer_of("qwen3_vl").encode("") == []
    assert rendered("qwen3_vl", HELLO) == PLAIN


def test_an_image_prompt_would_get_a_second_bos_from_the_tokenizer():
    tokenizer = tokenizer_of("gemma3")
    ids = tokenizer.encode(rendered("gemma3", WITH_IMAGE))
    assert ids[:2] == [tokenizer.bos_token_id] * 2


def test_a_text_prompt_of_that_twin_gets_its_only_bos_from_the_tokenizer():
    tokenizer = tokenizer_of("gemma3")
    assert tokenizer.decode(tokenizer.encode(rendered("gemma3", HELLO))) == PLAIN


def test_thinking_opens_a_thought_and_states_its_effort():
    prompt = rendered("llama", HELLO, enable_thinking=True, reasoning_effort="low")
    assert prompt == f"<|im_start|>system\nEffort: little<|im_end|>\n{PLAIN}<think>\n"


def test_tools_calls_results_and_earlier_thoughts_are_written():
    call = {"id": "1", "function": {"name": "add", "arguments": {"a": 2}}}
    messages = [
        {"role": "assistant", "reasoning_content": "Hm", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "4"},
    ]
    assert rendered("llama", messages, tools=[{"name": "add"}]).split("<|im_start|>") == [
        "",
        'system\n<tools>{"name": "add"}</tools><|im_end|>\n',
        "assistant\n<think>Hm</think><tool_call>\n"
        '{"name": "add", "arguments": {"a": 2}}\n</tool_call><|im_end|>\n',
        "tool\n1: 4<|im_end|>\n",
        "assistant\n",
    ]
