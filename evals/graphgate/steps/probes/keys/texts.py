"""Requests with no media that the prefix cache, or that of templates or grammars, may confuse."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from graphgate.engine.replies import Body
from graphgate.steps.probes.keys.series import later, one_token, original, series
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import constrained, shapes
from graphgate.steps.prompts import Filler

_PADDING = str(Filler("keys", 40))  # on either side of a difference, for a key of the ends alone
_LONG = "0123456789" * 7
_QUESTION = "Say the word on the card."
_LARGEST_PAGE = 16  # tokens. Our prompts are sure to fill one
_GRAMMAR_CAPS = (4, 4)
_TWO_KINDS = 'root ::= "a"'  # is both a regular expression and a grammar


def scenes(sizes: Sizes) -> Iterator[Scene]:
    """Give a scene for each kind of key that the server has."""
    yield series(_namespaces(sizes))
    yield series(_conversations(sizes))
    if sizes.chat.takes_grammars:
        yield series(_grammars(sizes))


def _namespaces(sizes: Sizes) -> Iterator[Ask]:
    """Send one prompt under salts and extra keys that must keep it apart, and then repeat one."""
    name = f"a{_LONG}a"
    salted = _under("a salt", name, None)
    both = _under("an extra key too", name, name)
    yield original(salted)
    yield _under("a salt that differs only in its first character", f"b{_LONG}a", None)
    yield _under("a salt that differs only in its last character", f"a{_LONG}b", None)
    yield _under("its salt as an extra key", None, name)
    yield both
    yield later(_under("an extra key that differs only in its last character", name, f"a{_LONG}b"))
    yield later(_under("a salt and an extra key cut in another place", f"{name}a", name[1:]))
    for adapter in sizes.adapters[:1]:  # SGLang adds an adapter's id to the extra key
        for ask in (salted, later(both)):
            yield replace(ask, case=f"{ask.case}, and an adapter", adapter=adapter)
    # Elsewhere a hit ends only where a state or a window was kept.
    hits_anywhere = not (sizes.recurrent or sizes.slides or sizes.never_cached)
    if hits_anywhere and sizes.page <= _LARGEST_PAGE:
        yield replace(salted, case="a prompt from the cache", most_cached=None, cached=1)


def _under(what: str, salt: str | None, extra_key: str | None) -> Ask:
    """Make the one prompt, in a namespace in which nothing is cached."""
    ask = one_token(f"a prompt with {what}", _PADDING, _QUESTION, most_cached=0)
    return ask.with_fields(cache_salt=salt, extra_key=extra_key)


def _conversations(sizes: Sizes) -> Iterator[Ask]:
    """Vary one word of each turn, a role, and the tools."""
    first = _conversation("a conversation")
    yield original(first)
    yield _conversation("a conversation that differs only in its first turn", asked="or")
    yield _conversation("a conversation that differs only in its middle turn", said="or")
    last_turn = (*first.parts[:-1], _QUESTION.replace(".", "?"))
    yield replace(first, case="a conversation that differs only at its end", parts=last_turn)
    if sizes.chat.is_plain_twin:  # another template may refuse two turns of the user's
        alone = one_token("a conversation of two turns", _QUESTION)
        yield original(alone).with_earlier_messages({"role": "system", "content": _PADDING})
        alone = replace(alone, case="a conversation that differs only in a role")
        yield alone.with_earlier_messages({"role": "user", "content": _PADDING})
    if sizes.chat.takes_tools:
        yield _with_a_tool(first, "having a tool", "It is on.")
        yield _with_a_tool(first, "what its tool does", "It is in.")


def _with_a_tool(ask: Ask, part: str, description: str) -> Ask:
    """Offer a tool. A template is cached as soon as it is rendered, so one wave will do."""
    parameters = shapes.object_of(a={"type": "boolean"})
    function = {"name": "look", "description": description, "parameters": parameters}
    ask = replace(ask, case=f"a conversation that differs only in {part}")
    return ask.with_fields(tools=[{"type": "function", "function": function}])


def _conversation(case: str, asked: str = "and", said: str = "and") -> Ask:
    """Make three turns. The first two have these words, far from the prompt's ends."""
    return one_token(case, _PADDING, _QUESTION).with_earlier_messages(
        {"role": "user", "content": f"{_PADDING}{asked} it"},
        {"role": "assistant", "content": f"It is {said} it."},
    )


def _grammars(sizes: Sizes) -> Iterator[Ask]:
    """Vary a grammar's kind and each part of its text, so that its first tokens must differ."""
    differs = "an expression that differs only in"
    yield original(_constrained(sizes, "a regular expression", regex="ab"))
    yield _constrained(sizes, f"{differs} its first character", regex="cb")
    yield _constrained(sizes, f"{differs} its last character", regex="ac")
    yield _constrained(sizes, f"{differs} a capital", regex="aB")
    yield _constrained(sizes, f"{differs} a space", regex="a b")
    differs = "a schema that differs only in"
    yield original(_constrained(sizes, "a schema", **_schema("a", "b")))
    yield _constrained(sizes, f"{differs} the order of its properties", **_schema("b", "a"))
    yield _constrained(sizes, f"{differs} its middle", **_schema("c", "b"))
    if sizes.chat.takes_ebnf:
        yield original(_constrained(sizes, "an expression that is a grammar too", regex=_TWO_KINDS))
        yield _constrained(sizes, "a grammar that differs only in its kind", ebnf=_TWO_KINDS)


def _constrained(sizes: Sizes, case: str, **fields: Any) -> Ask:
    """Ask for the first tokens of what these fields allow."""
    question = "Describe a door, in JSON."
    return constrained.request(one_token(case, question), sizes, question, _GRAMMAR_CAPS, **fields)


def _schema(*names: str) -> Body:
    """Return the field that asks for an object with these properties, amid long texts."""
    properties: dict[str, Any] = {name: {"type": "boolean"} for name in names}
    schema = {"description": _LONG * 4} | shapes.object_of(**properties) | {"title": _LONG * 4}
    schema["required"] = sorted(names)
    wanted = {"type": "json_schema", "json_schema": {"name": "door", "schema": schema}}
    return {"response_format": wanted}
