"""The texts that a reasoning parser is given."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from graphgate.steps.parsers import splits
from graphgate.steps.parsers.cases import (
    ANSWER,
    THOUGHT,
    Case,
    cut_off,
    jumbles,
    reading,
)
from graphgate.steps.parsers.formats import ThoughtFormat

_SWITCHES = ("thinking", "enable_thinking", "reasoning")  # each family reads one of these
_ON = dict.fromkeys(_SWITCHES, True) | {"thinking_mode": "enabled"}
_OFF = dict.fromkeys(_SWITCHES, False) | {"thinking_mode": "disabled"}
THINKING: dict[str, Any] = {"chat_template_kwargs": _ON, "reasoning_effort": "high"}
_NOT_THINKING: dict[str, Any] = {"chat_template_kwargs": _OFF}


def plain_thought(form: ThoughtFormat) -> Case:
    expected = reading(content=ANSWER, reasoning=THOUGHT)
    text = form.write(THOUGHT, ANSWER)
    return Case("a thought and an answer", text, expected, THINKING, is_plain=True)


def of_thoughts(form: ThoughtFormat) -> Iterator[Case]:
    """Yield the cases of a reasoning parser, the plainest first."""
    plain = plain_thought(form)
    yield replace(plain, splits=splits.everywhere)
    unopened = plain.text.removeprefix(form.start)
    answer = form.answer_start + ANSWER + form.answer_end
    resumed = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": form.start}]
    texts = {
        "an empty thought": (form.write("", ANSWER), reading(content=ANSWER)),
        "no answer": (form.write(THOUGHT, ""), reading(reasoning=THOUGHT)),
        "new lines": (form.write(f"\n{THOUGHT}\n", f"\n\n{ANSWER}"), plain.expected),
        "a thought that the prompt opened": (unopened, None),
        "no thought": (answer, None),
        "text before the thought": ("Hm. " + plain.text, None),
        "two thoughts": (plain.text + plain.text, None),
        "half of the end marker": (form.write(form.end[:-2] + " x", ANSWER), None),
        "a tool call in the thought": (f"{form.start}So.\n{form.tool_start}f{form.end}x", None),
    }
    for name, (text, expected) in texts.items():
        yield Case(name, text, expected, THINKING)
    requests = {
        "by default": {},
        "with thinking off": _NOT_THINKING,
        "without stream_reasoning": THINKING | {"stream_reasoning": False},
        "with force_nonempty_content": {
            "chat_template_kwargs": _ON | {"force_nonempty_content": True}
        },
        "with continue_final_message": THINKING
        | {"messages": resumed, "continue_final_message": True},
        "without separate_reasoning": THINKING | {"separate_reasoning": False},
    }
    for how, request in requests.items():
        yield Case(f"a thought {how}", plain.text, None, request)
        yield Case(f"no thought {how}", answer, None, request)
        yield Case(f"an open thought {how}", form.start + THOUGHT, None, request, is_cut_off=True)
    yield from cut_off(plain, range(1, len(plain.text)))
    yield from jumbles([form.start, form.end, *form.markers], THINKING)
