"""A reply's thoughts, where the server has left them in its text."""

import re

# As SGLang's reasoning parsers spell them.
OPEN = re.compile(
    r"<(?:\w+:)?think(?:ing)?>|\u25c1think\u25b7|\[THINK\]|<\|START_THINKING\|>"
    r"|<\|channel\|>analysis|<\|channel>"
)
CLOSE = re.compile(
    r"</(?:\w+:)?think(?:ing)?>|\u25c1/think\u25b7|\[/THINK\]|<\|END_THINKING\|>"
    r"|<\|channel\|>final<\|message\|>|<channel\|>"
)


def answer(text: str) -> str:
    """Return what follows a reply's thoughts, up to any further thoughts that were left open.

    The chat template may have opened the thoughts, so OPEN can be absent.
    """
    after_thoughts = CLOSE.split(text)[-1]
    return OPEN.split(after_thoughts)[0]
