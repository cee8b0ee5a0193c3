"""The kinds of value in a suite, each read as people write it."""

import contextlib
import json
import math
import re
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, WithJsonSchema

from graphgate.errors import BadValueError
from graphgate.suite.document import BareSwitch

ArgValue = bool | str | list[str] | None
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_SPAN = re.compile(r"(\d+(?:\.\d+)?) *(ms|s|m|h)(?:in|ec)? *")


def seconds(value: Any) -> float:
    """Read a length of time, such as `90`, `90s`, `55m` or `1h30m`, as seconds."""
    text = str(value).strip().lower()
    if re.fullmatch(r"[\d.]+(e\d+)?", text):
        text = f"{float(text):f}s"
    total = sum(float(amount) * _UNITS[unit] for amount, unit in _SPAN.findall(text))
    if _SPAN.sub("", text) or not 0 < total < math.inf:
        raise BadValueError(f"`{value}` is not a length of time", "write it as 90s, 55m or 1h30m")
    return total


def _rate(value: Any) -> float:
    """Read `0.75` or `75%` as a number from 0 to 1."""
    text = str(value).strip()
    divisor = 100 if text.endswith("%") else 1
    try:
        rate = float(Decimal(text.removesuffix("%")) / divisor)
    except (InvalidOperation, ArithmeticError):
        raise BadValueError(f"`{text}` is not a rate", "write it as 0.75 or 75%") from None
    if not 0 <= rate <= 1:
        fix = "write it as 0.75 or 75%"
        if 1 < rate <= 100:
            fix = f"write {rate / 100:g} or {rate:g}%"
        raise BadValueError(f"{text} is not between 0 and 1", fix)
    return rate


def _margin(value: Any) -> float | str:
    """Read a margin: a rate, or `off`."""
    if str(value).lower() in ("off", "none", "false"):
        return "off"
    rate = _rate(value)
    if rate >= 0.5 and "%" not in str(value):
        raise BadValueError(f"{value} could be a share or points", f"write {value}% for points")
    return rate


def _tolerance(value: Any) -> float | str:
    """Read a drift tolerance: a number of nats, or `warn`."""
    if value == "warn":
        return "warn"
    with contextlib.suppress(ValueError):
        if 0 < float(str(value)) < math.inf:
            return float(value)
    raise BadValueError(f"`{value}` is not a tolerance", "give a number of nats above 0, or warn")


def _number(value: Any) -> Any:
    """Prepare a number for pydantic: refuse a boolean, and take the commas out of `1,000`."""
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {str(value).lower()}")
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", value):
        return value.replace(",", "")
    return value


def _text(value: Any) -> Any:
    """Turn a scalar into text, and leave anything else for pydantic to judge."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and "\0" in value:
        raise ValueError("holds a NUL character")
    if isinstance(value, int | float | str):
        return str(value)
    return value


def _json(value: Any) -> Any:
    """Return a value as plain JSON data. An unquoted yes, no, on or off in it is refused."""
    if isinstance(value, BareSwitch):
        fix = "write true or false, or quote it"
        raise BadValueError(f"`{value}` could be text or a switch", fix)
    if isinstance(value, dict):
        return {key: _json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_json(item) for item in value]
    if isinstance(value, float):
        return float(value)  # a WrittenFloat loses its spelling
    return value


def _word(value: Any) -> str:
    """Return a value as one word of a command line."""
    if isinstance(value, dict | list | None):
        return json.dumps(_json(value))
    return str(_text(value))


def _arg(value: Any) -> ArgValue:
    """Read a flag's value: null, a switch, a list of words, or one word."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, list):
        return [_word(item) for item in value]
    return _word(value)


def _name(value: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,99}", value):
        fix = "use letters, digits, `-`, `_`, `+` and `.`"
        raise BadValueError(f"{value!r} can't name a folder", fix)
    return value


def _several(value: Any) -> Any:
    """Let a single text stand for a list of one."""
    if isinstance(value, str):
        return [value]
    return value


def _written_as(*types: str, **more: Any) -> WithJsonSchema:
    """Tell editors the JSON types in which people may write a value."""
    return WithJsonSchema({"type": list(types), **more})


_SCALAR = ("string", "number", "boolean")
_SHARE = _written_as("number", "string", minimum=0, maximum=1, pattern=r"^[\d.]+ ?%?$")
_WHOLE = _written_as("integer", "string", pattern=r"^-?[\d,]+$")

Text = Annotated[str, BeforeValidator(_text), Field(min_length=1), _written_as(*_SCALAR)]
EnvValue = Annotated[str | None, BeforeValidator(_text), _written_as(*_SCALAR, "null")]
Name = Annotated[str, BeforeValidator(_text), AfterValidator(_name)]
Texts = Annotated[list[Text], BeforeValidator(_several), _written_as("array", "string")]
Integer = Annotated[int, BeforeValidator(_number), _WHOLE]
Count = Annotated[Integer, Field(gt=0, le=10**9)]
Number = Annotated[
    float, BeforeValidator(_number), Field(ge=0, allow_inf_nan=False), _written_as("number")
]
Penalty = Annotated[float, Field(ge=-2, le=2), BeforeValidator(_number)]
Rate = Annotated[float, BeforeValidator(_rate), _SHARE]
Margin = Annotated[float | Literal["off"], BeforeValidator(_margin), _written_as(*_SCALAR)]
Tolerance = Annotated[float | Literal["warn"], BeforeValidator(_tolerance)]
Seconds = Annotated[float, BeforeValidator(seconds), _written_as("number", "string")]
Arg = Annotated[ArgValue, PlainValidator(_arg), WithJsonSchema({})]
JsonMapping = Annotated[dict[str, Any], BeforeValidator(_json)]
