"""What a server's chat requests may have, beyond plain turns."""

from dataclasses import dataclass, replace

from graphgate.engine.replies import Body
from graphgate.engine.settings import Settings

FLAGS = ("grammar-backend", "speculative-algorithm", "chat-template")  # that bear on it
_GRAMMAR_FLAGS = (
    "reasoning-parser",  # a grammar waits for the end of the thoughts
    "grammar-backend",
    "constrained-json-whitespace-pattern",
    "constrained-json-disable-any-whitespace",
    "constrained-json-max-whitespace-cnt",
)
# The flags that may rightly change the answer to a request which has this field.
_FLAGS_BY_FIELD = {
    "regex": _GRAMMAR_FLAGS,
    "ebnf": _GRAMMAR_FLAGS,
    "response_format": _GRAMMAR_FLAGS,
    "tools": (*_GRAMMAR_FLAGS, "tool-call-parser"),
    "chat_template_kwargs": ("default-chat-template-kwargs",),
}


@dataclass(frozen=True)
class ChatSupport:
    """What the model's files and the server's flags allow. asking/chat_facts.py finds it out."""

    takes_a_system_message: bool = False
    takes_tools: bool = False  # their definitions, and earlier calls with their results
    takes_a_start: bool = False  # of the reply, to go on from
    takes_grammars: bool = False
    takes_ebnf: bool = False
    # It has a twin's own template and vocabulary, in which transformers can follow any request.
    is_plain_twin: bool = False
    whitespace: tuple[int, ...] = ()  # of a twin: the ids of the tokens that may pad JSON

    def under(self, flags: Settings) -> "ChatSupport":
        """Return what is left of it on a server with these flags."""
        support = self
        backend = flags.text("grammar-backend")
        algorithm = flags.text("speculative-algorithm") or ""
        if backend == "none" or algorithm.upper() == "UNO":
            support = replace(support, takes_grammars=False, takes_ebnf=False)
        if backend == "outlines":
            support = replace(support, takes_ebnf=False)
        if flags.text("chat-template"):  # so the model's own says nothing
            support = replace(
                support, takes_a_system_message=False, takes_tools=False, is_plain_twin=False
            )
        if flags.on("default-chat-template-kwargs"):  # of which transformers is not told
            support = replace(support, is_plain_twin=False)
        return support


def answer_alike(fields: Body, ours: Settings, theirs: Settings) -> bool:
    """Say whether servers with these flags must give one answer to a request with these fields."""
    for field in fields.keys() & _FLAGS_BY_FIELD.keys():
        for flag in _FLAGS_BY_FIELD[field]:
            if ours.args.get(flag) != theirs.args.get(flag):
                return False
    return True
