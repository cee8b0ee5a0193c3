"""What graphgate and a CPU server say to each other when a request brings the model's output.

An order travels in `custom_params` of a chat request, so SGLang's own route takes it.
"""

from typing import Any

from pydantic import BaseModel

VARIABLE = "GRAPHGATE_CPU_FORCED_OUTPUT"  # only a server that has it takes orders
KEY = "graphgate"  # of `custom_params`, and of a choice's `meta_info`
DESCRIBE = "describe"  # in place of an order, it asks for the `Registries`
NAME = "graphgate_tool"  # the tool whose calls the descriptions are of


class Output(BaseModel):
    """What the model is to have written, for one choice."""

    text: str
    cuts: list[int] = []  # where each chunk of a stream ends, except for the last
    is_cut_off: bool = False  # it ends by the limit on tokens


class Order(BaseModel):
    """The parsers that are to serve one request, and the output for each of its choices."""

    reasoning_parser: str | None
    tool_call_parser: str | None
    outputs: list[Output]


class Generation(BaseModel):
    """What SGLang would have told its engine, in order to get one output."""

    options: dict[str, Any] = {}  # those that decide which text the parser gets
    grammar: str = ""  # a digest of the constraint, if there is one
    is_allowed: bool | None = None  # by that constraint, if xgrammar can tell without a vocabulary


class Detector(BaseModel):
    """What one entry of a registry says of its format."""

    class_name: str
    source: str  # a digest of its code
    tokens: dict[str, str] = {}  # its attributes that are strings, by name
    strings: list[str] = []  # all others in its code, with docstrings and regular expressions
    structural_tag: dict[str, Any] | None = None
    structure: tuple[str, str] | None = None  # what comes before and after a call's arguments
    error: str = ""  # why it can't be built


class Registries(BaseModel):
    """All of a build's parsers by name, and the formats that its xgrammar knows."""

    reasoning: dict[str, Detector]
    tool_calls: dict[str, Detector]
    structural_tags: list[dict[str, Any]]
