"""The texts that a parser is given, with the requests that they answer, and how each is split."""

import json
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from graphgate.steps.parsers import splits, tools
from graphgate.steps.parsers.formats import Call, CallFormat, ThoughtFormat
from graphgate.steps.parsers.records import Reading
from graphgate.steps.parsers.splits import Splits
from graphgate.steps.parsers.tools import NOTE, TIME, WEATHER

THOUGHT = "Is 1 < 2? Yes."
ANSWER = "It is [so]."
_JUMBLES = 8
_SWITCHES = ("thinking", "enable_thinking", "reasoning")  # each family reads one of these
_ON = dict.fromkeys(_SWITCHES, True) | {"thinking_mode": "enabled"}
_OFF = dict.fromkeys(_SWITCHES, False) | {"thinking_mode": "disabled"}
THINKING: dict[str, Any] = {"chat_template_kwargs": _ON, "reasoning_effort": "high"}
_NOT_THINKING: dict[str, Any] = {"chat_template_kwargs": _OFF}
WITH_TOOLS: dict[str, Any] = {"tools": tools.SIMPLE}
REQUIRED: dict[str, Any] = {"tools": tools.strict(tools.SIMPLE), "tool_choice": "required"}


def no_splits(_text: str) -> Splits:
    return {}


@dataclass(frozen=True)
class Case:
    """One output of the model. The fields that it shares with `Trial` are explained there."""

    name: str
    text: str
    expected: Reading | None = None
    request: dict[str, Any] = field(default_factory=dict)  # its fields, beside the usual ones
    splits: Callable[[str], Splits] = splits.usual
    is_cut_off: bool = False
    should_be_allowed: bool | None = None
    is_plain: bool = False


def call_in_words(name: str, arguments: str) -> str:
    """Write a call so that two which mean the same are equal."""
    try:
        arguments = json.dumps(json.loads(arguments), ensure_ascii=False, sort_keys=True)
    except ValueError:
        arguments = f"not JSON: {arguments}"
    return f"{name}({arguments})"


def reading(calls: Sequence[Call] = (), content: str = "", reasoning: str = "") -> Reading:
    """Return what a client should get from a finished reply with these parts."""
    return Reading(
        reasoning=reasoning,
        content=content,
        calls=tuple(call_in_words(call.name, json.dumps(call.arguments)) for call in calls),
        finish_reason="tool_calls" if calls else "stop",
    )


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
    yield from _cut_off(plain, range(1, len(plain.text)))
    yield from _jumbles([form.start, form.end, *form.markers], THINKING)


def of_calls(form: CallFormat, name: str, *calls: Call, before: str = "", after: str = "") -> Case:
    text = before + form.write(calls) + after
    return Case(name, text, reading(calls, before + after), WITH_TOOLS)


def plain_call(form: CallFormat) -> Case:
    return replace(of_calls(form, "one call", WEATHER), is_plain=True)


def of_tool_calls(form: CallFormat) -> Iterator[Case]:
    """Yield the cases of a tool-call parser, the plainest first."""
    plain = plain_call(form)
    yield plain
    yield Case("no call", ANSWER, reading(content=ANSWER), WITH_TOOLS, is_plain=True)
    calls = [WEATHER, NOTE] if form.takes_several else [WEATHER]
    longest = of_calls(form, "text and calls", *calls, before="Let me see.\n")
    yield replace(longest, splits=splits.everywhere)
    yield of_calls(form, "text after a call", WEATHER, after="\nDone.")
    yield of_calls(form, "a call without arguments", TIME)
    if form.takes_several:
        yield of_calls(form, "one tool three times", NOTE, Call("note", {"text": "c"}), NOTE)
    for name, text in tools.AWKWARD_STRINGS.items():
        yield of_calls(form, f"a string of {name}", Call("note", {"text": text}))
    for name, call in tools.OF_EACH_TYPE.items():
        yield replace(of_calls(form, name, call), request={"tools": tools.TYPED})
    tangle = of_calls(form, "references into its schema", tools.TANGLE)
    yield replace(tangle, request={"tools": tools.TANGLED}, splits=splits.by_token)
    unsound = {
        "an unknown tool": form.write([Call("other", {"text": "a"}), NOTE]),
        "an unknown argument": form.write([Call("note", {"text": "a", "more": 1})]),
        "a missing argument": form.write([Call("weather", {"days": 1})]),
        "a wrong type": form.write([Call("weather", {"city": "Oslo", "days": "few"})]),
        "half of a marker": f"See {plain.text[:3]} here.",
    }
    for name, text in unsound.items():
        yield Case(name, text, None, WITH_TOOLS, is_cut_off=True)  # or some parsers rightly raise
    yield Case(
        "a call under tool_choice: none", plain.text, None, WITH_TOOLS | {"tool_choice": "none"}
    )
    yield from _under_a_grammar(form.required or form)
    yield from _cut_off(plain, splits.token_ends(plain.text))
    yield from _jumbles([plain.text, *form.markers], WITH_TOOLS)


def _under_a_grammar(form: CallFormat) -> Iterator[Case]:
    """Yield calls that the request demands, and texts that its grammar should then refuse."""
    named = REQUIRED | {"tool_choice": {"type": "function", "function": {"name": "note"}}}
    single = REQUIRED | {"parallel_tool_calls": False}
    typed = REQUIRED | {"tools": tools.strict(tools.TYPED)}
    tangled = REQUIRED | {"tools": tools.strict(tools.TANGLED)}
    allowed = {
        "required calls": (REQUIRED, [TIME, WEATHER]),
        "a named call": (named, [NOTE]),
        "the only call allowed": (single, [WEATHER]),
        "a required call with references into its schema": (tangled, [tools.TANGLE]),
    }
    for name, call in tools.OF_EACH_TYPE.items():
        allowed[f"a required call with {name}"] = (typed, [call])
    for name, (request, calls) in allowed.items():
        case = of_calls(form, name, *calls)
        yield replace(case, request=request, splits=splits.by_token, should_be_allowed=True)
    refused = {
        "text in place of a required call": (REQUIRED, ANSWER),
        "a required call of an unknown tool": (REQUIRED, form.write([Call("other", {})])),
        "a required call that lacks an argument": (REQUIRED, form.write([Call("weather", {})])),
        "a required call with a wrong type": (typed, form.write([Call("links", {"size": "x"})])),
        "a required call out of range": (typed, form.write([Call("links", {"size": -6})])),
        "another call than the named one": (named, form.write([WEATHER])),
        "two calls where one is allowed": (single, form.write([TIME, WEATHER])),
    }
    for name, (request, text) in refused.items():
        yield Case(name, text, None, request, no_splits, is_cut_off=True, should_be_allowed=False)


def of_both(thought: ThoughtFormat, form: CallFormat) -> Iterator[Case]:
    """Yield the cases of a model that has both parsers."""
    calls = form.write([WEATHER])
    request = THINKING | WITH_TOOLS
    answered = thought.write(THOUGHT, ANSWER)
    yield Case(
        "a thought, then a call", thought.start + THOUGHT + thought.end + calls, None, request
    )
    yield Case(
        "a thought that the prompt opened, then a call",
        THOUGHT + thought.end + calls,
        None,
        request,
    )
    yield Case("a thought, an answer and a call", answered + calls, None, request)
    yield Case("a call that ends a thought", f"{thought.start}{THOUGHT}\n{calls}", None, request)
    yield Case("a thought and an answer, with tools", answered, None, request)


def _cut_off(case: Case, places: Sequence[int]) -> Iterator[Case]:
    for place in places:
        name = f"{case.name}, cut off after {place} characters"
        yield Case(name, case.text[:place], None, case.request, splits.by_token, is_cut_off=True)


def _jumbles(parts: list[str], request: dict[str, Any]) -> Iterator[Case]:
    """Yield markers and words in no sound order, to reach what a format's rarer markers do."""
    chance = random.Random(0)
    for number in range(1, _JUMBLES + 1):
        text = ""
        for part in [parts[0], *chance.choices(parts, k=4)][number % 2 :]:
            text += part + chance.choice(("", "\n", "so ", '{"a": 1}'))
        yield Case(f"jumble {number} of its markers", text, None, request, is_cut_off=True)
