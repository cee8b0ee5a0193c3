"""Each option's probability, from the log-probabilities of a short greedy reply."""

import math
import re
import string

from graphgate.common import thinking
from graphgate.engine.replies import Step

_LETTER = re.compile(r"[\W_]*([A-Z])[\W_]*")
# A reply with less than this on all the options together gave no answer, and its share of the
# right one counts for that much less.
_ANSWERED = 0.1


def after_thinking(steps: list[Step]) -> list[Step]:
    """A model that can't stop thinking may still leave its thoughts empty."""
    tokens = [token.strip() for token, _ in steps]
    ends = [index for index, token in enumerate(tokens) if thinking.CLOSE.fullmatch(token)]
    return steps[ends[0] + 1 :] if ends else steps


def options(steps: list[Step], count: int) -> dict[str, float]:
    """The chance that each letter is the first one to be said, along the greedy reply.

    So "B", " B" and "Answer: B" all count for B. A letter that the server does not list has none.
    """
    found, reach = dict.fromkeys(string.ascii_uppercase[:count], 0.0), 1.0
    following = [token for token, _ in steps[1:]] + [""]
    for (said, top), after in zip(steps, following, strict=False):
        is_word = _starts_a_word(said, after)
        for token, logprob in top.items():
            if (letter := _letter(token)) in found and not (is_word and token == said):
                found[letter] += reach * math.exp(min(0, logprob))
        if _letter(said) in found and not is_word:
            break
        reach *= math.exp(min(0, top[said]))
    return {letter: round(chance, 6) for letter, chance in found.items()}


def _letter(token: str) -> str:
    return found[1] if (found := _LETTER.fullmatch(token)) else ""


def _starts_a_word(token: str, after: str) -> bool:
    """As in "A cat", "I'm" and "C" + "ertainly"."""
    if not token[-1:].isupper():
        return False
    return bool(re.match(r"[ '\u2019]?[a-z]" if token[-1] in "AI" else r"[a-z]", after))


def likelihood(chances: dict[str, float], right: str) -> float:
    return min(1, chances.get(right, 0) / max(sum(chances.values()), _ANSWERED))


def likeliest(chances: dict[str, float]) -> str | None:
    return max(chances, key=chances.__getitem__) if sum(chances.values()) >= _ANSWERED else None
