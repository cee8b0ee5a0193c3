"""The texts that a tool-call parser is given."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from graphgate.steps.parsers import splits, tools
from graphgate.steps.parsers.cases import (
    ANSWER,
    THOUGHT,
    Case,
    cut_off,
    jumbles,
    no_splits,
    reading,
)
from graphgate.steps.parsers.formats import Call, CallFormat, ThoughtFormat
from graphgate.steps.parsers.thought_cases import THINKING
from graphgate.steps.parsers.tools import NOTE, TIME, WEATHER

WITH_TOOLS: dict[str, Any] = {"tools": tools.SIMPLE}
REQUIRED: dict[str, Any] = {"tools": tools.strict(tools.SIMPLE), "tool_choice": "required"}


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
    odd = of_calls(form, "dots and hyphens in names", tools.ODD_CALL)
    later_turn = {"tools": tools.ODDLY_NAMED, "messages": tools.HISTORY}
    yield replace(odd, request=later_turn, splits=splits.by_token)
    yield from _unsound_calls(form)
    yield from _under_a_grammar(form.required or form)


def _unsound_calls(form: CallFormat) -> Iterator[Case]:
    """Yield texts with no known right answer. Most count as cut off, or a parser may raise."""
    plain = plain_call(form)
    last_marker = "".join(splits.MARKER.findall(form.call)[-1:])
    texts = {
        "an unknown tool": form.write([Call("other", {"text": "a"}), NOTE]),
        "an unknown argument": form.write([Call("note", {"text": "a", "more": 1})]),
        "a missing argument": form.write([Call("weather", {"days": 1})]),
        "a wrong type": form.write([Call("weather", {"city": "Oslo", "days": "few"})]),
        "half of a marker": f"See {plain.text[:3]} here.",
        "a marker in a string": form.write([Call("note", {"text": f"<![CDATA[a{last_marker}]]>"})]),
        "text between two calls": f"{plain.text} and {form.write([NOTE])}",
        "no new lines": plain.text.replace("\n", "").replace(": ", ":"),
        "new lines between arguments": plain.text.replace(', "days"', ',\n"days"'),
        "more new lines": splits.MARKER.sub("\\g<0>\n", plain.text),
    }
    for name, text in texts.items():
        yield Case(name, text, None, WITH_TOOLS, is_cut_off=True)
    unfinished = plain.text[: plain.text.index("Oslo") + 2]
    yield Case(
        "a call that the model gave up", unfinished, None, WITH_TOOLS | {"tool_choice": "auto"}
    )
    yield Case("a call that is not wanted", plain.text, None, WITH_TOOLS | {"tool_choice": "none"})
    yield from cut_off(plain, splits.token_ends(plain.text))
    yield from jumbles([plain.text, *form.markers], WITH_TOOLS)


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
