"""Proposes formats for a detector, the likeliest first. Its own whole replies then choose one."""

import re
from collections.abc import Iterator

from graphgate.engine.forcing import NAME, Detector
from graphgate.steps.parsers import grammars
from graphgate.steps.parsers.formats import ARGUMENTS, CallFormat, Notation, ThoughtFormat
from graphgate.steps.parsers.splits import MARKER

_PYTHON = Notation(argument="{key}={value}", separator=", ", values="python")
_CLOSING_TAG = re.compile(r"</([\w:|\uff5c▁-]+)>")
_LIST = re.compile(rf"(.*\[)((?:\{{|{NAME}).*[}})])(\].*)", re.DOTALL)
_OPENS_AN_ANSWER = re.compile("response|text|final|user|answer", re.IGNORECASE)
_CLOSES = re.compile(r"end|close|return|eo[mt]|</", re.IGNORECASE)
# Some formats are a row of messages, each with a header that says whom it is for.
_MESSAGE = "<|message|>"
_NEXT_MESSAGE = "<|start|>assistant"
_LONGEST_FRAME = 80  # characters; a longer string is a docstring


def markers(detector: Detector) -> tuple[str, ...]:
    """Return the markers that a detector holds or spells out, and that are no patterns."""
    spelt = set()
    for text in [*detector.tokens.values(), *detector.strings]:
        spelt.update(MARKER.findall(text))
    return tuple(sorted(marker for marker in spelt if not re.search(r"[\\(*{^]", marker)))


def of_thoughts(detector: Detector) -> Iterator[ThoughtFormat]:
    """Yield formats with the detector's two tokens: first those that frame the answer as well."""
    tokens = detector.tokens
    plain = ThoughtFormat(
        start=tokens.get("think_start_token", "") + tokens.get("think_start_self_label", ""),
        end=tokens.get("think_end_token", ""),
        tool_start=tokens.get("tool_start_token", ""),
        markers=markers(detector),
    )
    frames = _frames(detector)
    for opener in _answer_openers(frames):
        for closer in [*filter(_CLOSES.search, frames), ""]:
            if closer != plain.end and _stem(closer) in ("", _stem(opener)):
                yield plain.model_copy(update={"answer_start": opener, "answer_end": closer})
    if plain.start.endswith(_MESSAGE):
        to_the_user = plain.start.replace("analysis", "final").replace("self", "user")
        yield plain.model_copy(update={"answer_start": _NEXT_MESSAGE + to_the_user})
    yield plain


def _frames(detector: Detector) -> list[str]:
    """Return the detector's short strings that end in a marker."""
    texts = {*detector.tokens.values(), *detector.strings}
    return sorted(text for text in texts if len(text) < _LONGEST_FRAME and text.endswith(">"))


def _answer_openers(frames: list[str]) -> list[str]:
    return [text for text in frames if _OPENS_AN_ANSWER.search(text) and not _CLOSES.search(text)]


def _stem(frame: str) -> str:
    """Return the word by which a marker that opens an answer is paired with one that closes it."""
    word = _OPENS_AN_ANSWER.search(frame)
    if word:
        return word[0]
    return frame


def declared(detector: Detector, known_tags: list[grammars.Node]) -> Iterator[CallFormat]:
    """Yield the formats that the detector states, and those of xgrammar that share its marker."""
    start, end = _outer_markers(detector)
    own_format = grammars.format_of(detector.structural_tag or {"type": "any_text"})
    if own_format:
        yield own_format
        yield own_format.model_copy(update={"start": own_format.separator})
        yield from _in_each_notation(own_format, detector)
        yield from _in_each_notation(CallFormat(call=own_format.call + end), detector)
    for tag in known_tags:
        known = grammars.format_of(tag)
        if known and start in known.start + known.call:
            yield known
    if detector.structure:
        stated = _as_list(CallFormat(call=ARGUMENTS.join(detector.structure)))
        yield stated
        yield from _in_each_notation(stated, detector)
        if _MESSAGE in detector.strings:
            header = f"{_NEXT_MESSAGE} to={NAME}{_MESSAGE}"
            for closer in filter(_CLOSES.search, _frames(detector)):
                if closer not in stated.call:
                    addressed = CallFormat(call=header + stated.call + closer)
                    yield from _in_each_notation(addressed, detector)


def pieced_together(detector: Detector) -> Iterator[CallFormat]:
    """Yield the usual shapes of a call, with the detector's own tags and markers."""
    start, end = _outer_markers(detector)
    as_json = f'{{"name": "{NAME}", "arguments": {ARGUMENTS}}}'
    for call in _tagged_calls(detector):
        framings = [CallFormat(call=call, separator="\n")]
        if start:
            framings.append(CallFormat(call=f"{start}\n{call}\n{end}", separator="\n"))
        if "calls" in start:  # one pair of markers is around all of them
            whole = CallFormat(start=f"{start}\n", call=call, separator="\n", end=f"\n{end}")
            framings.insert(0, whole)
        for framing in framings:
            yield from _in_each_notation(framing, detector)
    for head in (f"{NAME}\n", f"call:{NAME}"):
        yield from _in_each_notation(CallFormat(call=start + head + ARGUMENTS + end), detector)
    yield _as_list(CallFormat(call=f"{start}[{NAME}({ARGUMENTS})]{end}", notation=_PYTHON))
    yield CallFormat(call=start + as_json + end)
    for marker in markers(detector):
        yield CallFormat(call=marker + as_json)


def _outer_markers(detector: Detector) -> tuple[str, str]:
    tokens = {name.lower(): token for name, token in detector.tokens.items()}
    for start, end in (
        ("bot_token", "eot_token"),
        ("tool_call_start_token", "tool_call_end_token"),
    ):
        if start in tokens or end in tokens:
            return tokens.get(start, ""), tokens.get(end, "")
    return "", ""


def _tags(detector: Detector) -> list[str]:
    """Name the tags that the detector's code closes somewhere."""
    text = "\n".join([*detector.tokens.values(), *detector.strings])
    return sorted(set(_CLOSING_TAG.findall(text)))


def _tagged_calls(detector: Detector) -> Iterator[str]:
    """Yield each way in which one of the detector's tags could hold a call."""
    tokens = detector.tokens
    separators = [token for name, token in tokens.items() if "sep" in name and "<" in token]
    for tag in _tags(detector):
        if not re.search("call|invoke|function", tag):
            continue
        named = f'<{tag} name="{NAME}">\n{ARGUMENTS}</{tag}>'
        for separator in separators:
            yield f"<{tag}>{NAME}{separator}\n{ARGUMENTS}</{tag}>"
            if "tool_call_begin" in tokens:
                begin = f"{tokens['tool_call_begin']}function{separator}"
                yield begin + named + tokens.get("tool_call_end", "")
        yield named
        yield f"<{tag}={NAME}>\n{ARGUMENTS}</{tag}>"
        yield f"<{tag}>{NAME}\n{ARGUMENTS}</{tag}>"


def _in_each_notation(framing: CallFormat, detector: Detector) -> Iterator[CallFormat]:
    for notation in _notations(detector):
        yield framing.model_copy(update={"notation": notation})


def _notations(detector: Detector) -> Iterator[Notation]:
    """Yield each way in which one of the detector's tags could hold an argument, then others."""
    for tag in _tags(detector):
        if "param" in tag:
            yield Notation(argument=f'<{tag} name="{{key}}">{{value}}</{tag}>\n')
            yield Notation(argument=f'<{tag} name="{{key}}">\n{{value}}\n</{tag}>')
            yield Notation(argument=f"<{tag}={{key}}>\n{{value}}\n</{tag}>\n")
            yield Notation(argument=f"<{tag}={{key}}>{{value}}</{tag}>\n")
            typed = f'<{tag} name="{{key}}" string="{{is_string}}">{{value}}</{tag}>\n'
            yield Notation(argument=typed)
        if "key" in tag:
            value = tag.replace("key", "value")
            yield Notation(argument=f"<{tag}>{{key}}</{tag}>\n<{value}>{{value}}</{value}>\n")
    yield _PYTHON
    yield from grammars.STYLES.values()


def _as_list(single: CallFormat) -> CallFormat:
    """Let further calls join the list, if the call is the only item of one."""
    parts = _LIST.fullmatch(single.call)
    if not parts:
        return single
    start, call, end = parts.groups()
    return single.model_copy(update={"start": start, "call": call, "separator": ", ", "end": end})
