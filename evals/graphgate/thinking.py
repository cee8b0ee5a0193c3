"""A reply's thoughts, where the server has left them in its text."""

OPEN, CLOSE = "<think>", "</think>"


def answer(text: str) -> str:
    """What follows the thoughts. The chat template may have opened them, so OPEN can be absent."""
    return text.rpartition(CLOSE)[2].partition(OPEN)[0]
