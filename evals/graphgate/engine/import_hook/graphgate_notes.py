"""What hooked code calls as it runs. It needs only Python. graphgate_hooks.py writes the calls."""

import inspect
from collections.abc import Callable
from typing import Any


def _does_nothing(value: object) -> bool:
    """Say whether a value is one with which most code has no effect."""
    if type(value) in (int, float):
        return value in (0, 1)
    return value is None or (type(value) in (bool, str, list, tuple, dict, set) and not value)


_TESTS: dict[str, Callable[[Any], bool]] = {
    "true": bool,
    "false": lambda value: not value,
    "not false": lambda value: value is not False,  # a tensor's mask goes both ways at once
    "not true": lambda value: value is not True,
    "evaluated": lambda _: True,
    "read": lambda _: True,
    "set": lambda value: value is not None,
    "in use": lambda value: not _does_nothing(value),
}


class _Default:
    """Stands for a parameter's default, to tell it from the same value given by a caller."""

    def __init__(self, value: object) -> None:
        self.value = value


class Notes:
    """What hooked code calls. Each method hands back the value that the code would have had."""

    default = _Default

    def __init__(self, note: Callable[[str, int], None]) -> None:
        self._note = note
        self._seen: set[str] = set()

    def mark(self, key: str) -> None:
        """Note the marks in a key, which reads `MARK,MARK FILE`."""
        if key not in self._seen:
            self._seen.add(key)
            marks, _, file = key.partition(" ")
            for mark in marks.split(","):
                self._note(file, int(mark))

    def test(self, key: str, test: str, value: Any) -> Any:
        """Note a mark if a value passes one of `_TESTS`."""
        if key not in self._seen and _TESTS[test](value):
            self.mark(key)
        return value

    def match(self, key: str, wanted: object, value: Any) -> Any:
        """Note a mark if a value is the wanted one."""
        if isinstance(value, str | int) and value == wanted:
            self.mark(key)
        return value

    def look_up(self, key: str, wanted: object, value: Any) -> Any:
        """Note a mark if a table is asked for one key, or for one of another type."""
        if value is not None and not isinstance(value, type(wanted)):
            self.mark(key)
        return self.match(key, wanted, value)

    def own(self, key: str, owner: str, holder: Any) -> Any:
        """Note a mark if the object whose attribute is read is of the class `owner`."""
        if key not in self._seen and any(each.__name__ == owner for each in type(holder).__mro__):
            self.mark(key)
        return holder

    def compare(self, key: str, left: Any, right: Any, compare: Callable[[Any, Any], Any]) -> Any:
        """Note a mark if two numbers are equal. Other values, such as tensors, count at once."""
        are_numbers = isinstance(left, int | float) and isinstance(right, int | float)
        if not are_numbers or left == right:
            self.mark(key)
        return compare(left, right)

    def argument(self, key: str, value: Any) -> Any:
        """Note a mark if a parameter was left to its default."""
        if isinstance(value, _Default):
            self.mark(key)
            return value.value
        return value

    def with_plain_defaults(self, function: Any) -> Any:
        """Let `inspect.signature` show a function's defaults as they were written."""
        signature = inspect.signature(function)
        parameters = []
        for parameter in signature.parameters.values():
            if isinstance(parameter.default, _Default):
                parameter = parameter.replace(default=parameter.default.value)
            parameters.append(parameter)
        function.__signature__ = signature.replace(parameters=parameters)
        return function
