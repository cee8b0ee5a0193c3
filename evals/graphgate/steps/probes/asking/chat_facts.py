"""Finds out what a model's chat requests may have: a system message, tools and grammars.

Of a server that we launch, this goes by the model's files and the variant's flags. SGLang turns
grammars off if their backend fails to load, and such a server must still be asked for them.
"""

import re

from graphgate.engine.server_info import ServerInfo
from graphgate.engine.settings import Settings
from graphgate.errors import InputError
from graphgate.model import files, traits
from graphgate.plan import Plan
from graphgate.steps.probes import chat_support
from graphgate.steps.probes.asking import model_facts
from graphgate.steps.probes.chat_support import ChatSupport
from graphgate.twins import families

_REFUSES_A_SYSTEM_MESSAGE = re.compile(r"system \w+ (?:is |are )?not supported", re.IGNORECASE)
_READS_TOOLS = re.compile(r"\{[{%][^}]*\btools\b")
_JSON_WHITESPACE = " \t\n\r"


def support(plan: Plan, info: ServerInfo) -> ChatSupport:
    """Return what a chat request may have, unless a variant's flags rule it out."""
    template = _template(plan)
    is_built_in = model_facts.has_built_in_encoding(plan)
    live = info.settings(chat_support.FLAGS)
    has_grammars = "grammar-backend" in live  # whichever it came to
    of_model = ChatSupport(
        takes_a_system_message=is_built_in or _takes_a_system_message(template),
        takes_tools=is_built_in or _takes_tools(template),
        takes_a_start=True,
        takes_grammars=has_grammars,
        takes_ebnf=has_grammars,
        is_plain_twin=_is_plain_twin(plan),
        whitespace=_whitespace(plan),
    )
    if not plan.base_url:
        return of_model
    live_flags = {}
    for flag, value in live.items():
        if isinstance(value, str):
            live_flags[flag] = value
    return of_model.under(Settings(live_flags))


def _template(plan: Plan) -> str:
    """Return the model's chat template, or "" if its files are not at hand."""
    if not plan.model_config:
        return ""
    try:
        return traits.chat_template(plan.model)
    except InputError:
        return ""


def _takes_a_system_message(template: str) -> bool:
    """Say whether a template has a place for one, or else writes a turn of any role."""
    if not template or _REFUSES_A_SYSTEM_MESSAGE.search(template):
        return False
    return "system" in template or "raise_exception" not in template


def _takes_tools(template: str) -> bool:
    return bool(_READS_TOOLS.search(template)) and "tool_calls" in template


def _is_plain_twin(plan: Plan) -> bool:
    if not plan.twin or plan.twin.original:
        return False
    family = families.of(plan.twin.model_type)
    return not (family.template or family.layout)


def _whitespace(plan: Plan) -> tuple[int, ...]:
    """Return the ids of a twin's tokens for whitespace, if it spells text by characters."""
    if not plan.twin or plan.twin.original:
        return ()
    tokenizer = files.read_json(plan.model, "tokenizer.json") or {}
    vocabulary = tokenizer.get("model", {}).get("vocab", {})
    return tuple(vocabulary[space] for space in _JSON_WHITESPACE if space in vocabulary)
