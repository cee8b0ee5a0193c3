"""Tells whether an edit lets code go on where it used to raise.

A new `raise` can't make an answer wrong. But a `raise` or an `assert` that goes, or is loosened,
lets the server answer where it did not.
"""

from collections import Counter

from graphgate.change.statements import Statement

_Trigger = tuple[int, tuple[str, ...]]  # a statement's depth, and the words that make it raise


def may_raise_less(removed: list[Statement], added: list[Statement]) -> bool:
    """Say whether some case might no longer raise, once `added` takes the place of `removed`."""
    for statement in added:
        clause = statement.next_clause
        if clause and clause not in added and _trigger(clause):
            return True  # this branch takes cases away from one that raises
    lost_triggers = _triggers(removed) - _triggers(added)
    return bool(lost_triggers)


def _triggers(statements: list[Statement]) -> Counter[_Trigger]:
    triggers: Counter[_Trigger] = Counter()
    for statement in statements:
        trigger = _trigger(statement)
        if trigger:
            triggers[trigger] += 1
    return triggers


def _trigger(statement: Statement) -> _Trigger | None:
    """Return what decides if a statement raises, without its message. None if it never does."""
    words = statement.words
    if words[0] == "raise":
        return statement.depth, ("raise",)
    if words[0] == "assert":
        return statement.depth, _without_message(words)
    if "raise" in words or "assert" in words:  # as in `if x: raise Error`
        return statement.depth, words
    governed = list(statement.body)
    if statement.next_clause:
        governed.append(statement.next_clause)
    if any(_trigger(other) for other in governed):
        return statement.depth, words
    return None


def _without_message(assertion: tuple[str, ...]) -> tuple[str, ...]:
    """Cut the words of an `assert` at the first comma that is in no brackets."""
    open_brackets = 0
    for index, word in enumerate(assertion):
        if word in ("(", "[", "{"):
            open_brackets += 1
        elif word in (")", "]", "}"):
            open_brackets -= 1
        elif word == "," and open_brackets == 0:
            return assertion[:index]
    return assertion
