"""Scenes in which each request has a copy: the same prompt, sent alone, whole and cold.

A healthy server answers both alike, so such a scene can be judged with no other side. Generated
requests come in these scenes, and so does any failing scene while it is shrunk.
"""

import json
from dataclasses import replace

from graphgate.common.drawing import Clip, Picture
from graphgate.engine.replies import NO_LIMITS
from graphgate.steps.probes.scene import Ask, Scene

# The caps of their answers, in tokens.
SHORT_ANSWER = 10
LONG_ANSWER = 60
# SGLang answers 400 or 500 to a request that it can't take, and 200 if a stream had begun.
ANY_REFUSAL = (200, 400, 500)
_LONGEST_VALUE = 20  # in characters, of a field that is described


def with_copies(asks: list[Ask], probe: str = "") -> Scene:
    """Make a scene of these requests and then their copies, which their `echo` points to."""
    originals = []
    copies: list[Ask] = []
    for ask in asks:
        if ask.gives_up is not None:  # it leaves no reply to compare
            originals.append(ask)
            continue
        index_of_copy = len(asks) + len(copies)
        copy = _copy_of(ask)
        if ask.tested:
            copy = replace(copy, bare=index_of_copy + 1)
        originals.append(replace(ask, echo=index_of_copy, bare=copy.bare))
        copies.append(copy)
        if ask.tested:
            copies.append(_bare_copy_of(ask))
        if not ask.has_logprobs:  # drift from another side counts only if two replies show it
            copies.append(replace(copy, echo=index_of_copy))
    return Scene(
        (*originals, *copies),
        probe=probe,
        controlled=False,
        has_copies=True,
        is_optional=True,
        for_oracle=not any(has_video(ask) for ask in asks),
        refusals=ANY_REFUSAL,
    )


def _copy_of(ask: Ask) -> Ask:
    """Return a request that asks for the same, but is sent alone, whole and cold."""
    return Ask(
        ask.parts,
        (),
        ask.case,
        ask.length,
        ask.max_tokens,
        after=ask.after,
        effort=ask.effort,
        marks_prompt=ask.marks_prompt,
        has_exact_cap=ask.has_exact_cap,
        adapter=ask.adapter,
        tested=ask.tested,
        fields_json=ask.fields_json,
        earlier_json=ask.earlier_json,
        for_oracle=ask.for_oracle,
    )


def _bare_copy_of(ask: Ask) -> Ask:
    """Return a request's copy without the fields whose effect is to be measured."""
    copy = replace(_copy_of(ask), tested=())
    for name in ask.tested:
        copy = copy.without_field(name)
    return copy


def without_copies(scene: Scene) -> list[Ask]:
    """Return any scene's own requests, as `with_copies` takes them."""
    count = len(scene.asks)
    for ask in scene.asks:
        if scene.has_copies and ask.echo is not None:
            count = min(count, ask.echo)  # the first copy's index
    return [replace(ask, echo=None, expected=()) for ask in scene.asks[:count]]


def describe(ask: Ask) -> str:
    """Put a request in words, such as "a request with a 35x781 WEBP (streamed)"."""
    words = "a request"
    if ask.after is not None:
        words = "a later turn"
    media = _describe_media(ask)
    if media:
        words += f" with {' and '.join(media)}"
    else:
        words += " of text"
    manners = _describe_settings(ask) + _describe_manners(ask)
    if manners:
        words += f" ({', '.join(manners)})"
    return words


def _describe_media(ask: Ask) -> list[str]:
    media = []
    for part in ask.parts:
        if isinstance(part, Picture):
            words = f"a {part.size[0]}x{part.size[1]} {part.saved_as}"
            if part.patch is not None:
                words += " with one patch changed"
            media.append(words)
        elif isinstance(part, Clip):
            media.append(f"a {part.size[0]}x{part.size[1]} video")
    return media


def _describe_settings(ask: Ask) -> list[str]:
    """Name what a request asks for beyond its prompt. A value is shown only if it is short."""
    settings = []
    for name, value in ask.fields.items():
        shown = json.dumps(value)
        if (name, value) in NO_LIMITS.items() or name.startswith("return_"):
            continue
        if len(shown) <= _LONGEST_VALUE:
            settings.append(f"{name} {shown}")
        else:
            settings.append(name)
    roles = [message["role"] for message in ask.earlier_messages]
    if roles:
        settings.append(f"after messages of {' and '.join(dict.fromkeys(roles))}")
    if ask.effort is not None:
        settings.append(f"thinking at {ask.effort} effort")
    if ask.adapter:
        settings.append(f"with the adapter {ask.adapter}")
    return settings


def _describe_manners(ask: Ask) -> list[str]:
    manners = []
    if ask.length:
        manners.append(f"{ask.length} tokens long")
    if ask.cache is not None:
        manners.append("sharing the prefix cache")
    if ask.is_late:
        manners.append("sent while others run")
    elif ask.wave is not None:
        manners.append("sent with others")
    if ask.streams:
        manners.append("streamed")
    if not ask.has_logprobs:
        manners.append("without log-probabilities")
    if ask.gives_up is not None:
        manners.append("cancelled")
    return manners


def has_video(ask: Ask) -> bool:
    return any(isinstance(part, Clip) for part in ask.parts)
