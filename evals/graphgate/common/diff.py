"""How two mappings differ."""

from collections.abc import Mapping
from typing import Any


def changes(then: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Return both values of each key that differs, with None for unset. Nested keys are dotted."""
    changed = {}
    for key in {**now, **then}:
        before = then.get(key)
        after = now.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            for inner, values in changes(before, after).items():
                changed[f"{key}.{inner}"] = values
        elif before != after:
            changed[key] = before, after
    return changed


def describe(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Return a line for each key that differs, with both of its values."""
    lines = []
    for key, (before, after) in changes(then, now).items():
        lines.append(f"{key}: {_brief(before)} against {_brief(after)}")
    return lines


def _brief(value: Any) -> str:
    if value is None:
        return "unset"
    text = str(value)
    if len(text) > 70:
        return f"{text[:66]} ..."
    return text
