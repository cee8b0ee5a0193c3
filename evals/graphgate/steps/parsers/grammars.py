"""Reads the format of tool calls from one of xgrammar's structural tags."""

import re
from typing import Any

from graphgate.engine.forcing import NAME
from graphgate.steps.parsers.formats import ARGUMENTS, CallFormat, Notation

Node = dict[str, Any]

# Put around the part of a sample that may be repeated, and between it and its separator.
_FIRST = "\x01"
_SEPARATOR = "\x02"
_LAST = "\x03"
_REPEATED = re.compile(f"(.*){_FIRST}(.*?){_SEPARATOR}(.*?){_LAST}(.*)", re.DOTALL)
_DSML = "\uff5cDSML\uff5c"  # between two wide bars


def _deepseek(tag: str) -> Notation:
    return Notation(argument=f'<{tag} name="{{key}}" string="{{is_string}}">{{value}}</{tag}>\n')


# What each `style` of xgrammar's JSON schemas stands for. Any other is left to guesses.py.
STYLES = {
    "json": Notation(),
    "qwen_xml": Notation(argument="<parameter={key}>\n{value}\n</parameter>", separator="\n"),
    "minimax_xml": Notation(argument='<parameter name="{key}">{value}</parameter>\n'),
    "glm_xml": Notation(argument="<arg_key>{key}</arg_key><arg_value>{value}</arg_value>"),
    "deepseek_xml": _deepseek(f"{_DSML}parameter"),
    "deepseek_v4_1_xml": _deepseek(f"{_DSML} parameter"),
    "minimax_m3_xml": Notation(
        argument="]<]minimax[>[<{key}>{value}]<]minimax[>[</{key}>", values="nested"
    ),
    "kimi_k3_xml": Notation(
        argument='<|open|>argument key="{key}" type="{type}"<|sep|>{value}<|close|>argument<|sep|>'
    ),
    "gemma": Notation(
        argument="{key}:{value}", separator=",", around=("{", "}"), values="nested", quote='<|"|>'
    ),
}


def format_of(tag: Node) -> CallFormat | None:
    """Return the format of a tag for one required call, or None if its shortest text has none."""
    sampler = _Sampler()
    sample = sampler.shortest(tag)
    if NAME not in sample:
        return None
    if ARGUMENTS not in sample:
        sample += ARGUMENTS
    parts = _REPEATED.fullmatch(sample)
    if not parts:
        return CallFormat(call=sample, notation=sampler.notation)
    start, call, separator, end = parts.groups()
    return CallFormat(
        start=start, call=call, separator=separator, end=end, notation=sampler.notation
    )


class _Sampler:
    """Writes the shortest text of a grammar, and keeps the notation of the arguments in it."""

    def __init__(self) -> None:
        self.notation = Notation()

    def shortest(self, node: Node | str | list[str]) -> str:
        if isinstance(node, str):
            return node
        if isinstance(node, list):
            return node[0]
        match node["type"]:
            case "const_string":
                return str(node["value"])
            case "token":
                return str(node["token"])
            case "json_schema":
                self.notation = STYLES.get(node["style"], self.notation)
                return ARGUMENTS
            case "sequence":
                return "".join(self.shortest(element) for element in node["elements"])
            case "or":
                return self._first_with_a_call(node["elements"])
            case "tag":
                return self._tag(node)
            case "tags_with_separator" | "triggered_tags" | "token_triggered_tags":
                separator = node.get("separator", "\n")  # where any text may be between
                return _repeated(self._first_with_a_call(node["tags"]), separator)
            case "plus" | "repeat":
                return _repeated(self.shortest(node["content"]), "")
            case "regex":
                return _shortest_match(node["pattern"])
        return ""  # free text, or something that may be left out

    def _first_with_a_call(self, choices: list[Node]) -> str:
        samples = [self.shortest(choice) for choice in choices]
        return next((sample for sample in samples if NAME in sample), samples[0])

    def _tag(self, node: Node) -> str:
        """Write a tag. If it opens a call and spells each argument out, they go at its end."""
        begin = self.shortest(node["begin"])
        content = self.shortest(node["content"])
        if NAME in begin and ARGUMENTS not in content:
            content += ARGUMENTS
        return begin + content + self.shortest(node["end"])


def _repeated(sample: str, separator: str) -> str:
    """Mark a call as the part that is repeated, unless a smaller part is marked already."""
    if NAME not in sample or _FIRST in sample:
        return sample
    return _FIRST + sample + _SEPARATOR + separator + _LAST


def _shortest_match(pattern: str) -> str:
    """Write what formats leave to a regular expression: spaces, a call's number, or its head."""
    literal = pattern.replace("\\", "")
    try:
        return next((text for text in ("", "1", literal) if re.fullmatch(pattern, text)), "")
    except re.error:
        return ""
