"""The scripted model: it reads graphgate's drawn images, and answers numbered questions."""

import base64
import functools
import io
import itertools
import random
import re
from dataclasses import dataclass

from PIL import Image

from graphgate.drawing import WORDS, Picture, png

IMAGE_TOKENS = 64
draw = functools.cache(png)  # there are more candidates than its own cache holds


@functools.cache
def look(url):
    """The words in a drawn image, found by drawing the candidates again, and its size."""
    data = base64.b64decode(url.partition(",")[2])
    size = Image.open(io.BytesIO(data)).size
    lists = (WORDS[start : start + 6] for start in range(len(WORDS)))
    candidates = itertools.chain(((word,) for word in WORDS), lists) if 200 < size[0] < 1400 else ()
    return next((words for words in candidates if draw(Picture(words, size)) == data), ()), size


@dataclass
class Prompt:
    text: str
    urls: list
    image_starts: list
    tokens: int

    @classmethod
    def of(cls, body):
        content = body["messages"][-1]["content"]
        parts = [{"text": content}] if isinstance(content, str) else content
        prompt = cls("", [], [], tokens=4)
        for part in parts:
            if "text" in part:
                prompt.text += part["text"]
                prompt.tokens += len(part["text"].split())
            else:
                prompt.urls.append(part["image_url"]["url"])
                prompt.image_starts.append(prompt.tokens)
                prompt.tokens += IMAGE_TOKENS
        prompt.tokens += 4
        return prompt

    @property
    def number(self):
        found = re.search(r"Question (\d+):", self.text)
        return int(found[1]) if found else None


def probe_answer(prompt, urls):
    if "Count from" in prompt.text:
        return [str(number) for number in range(1, 21)]
    if urls:
        return [word for url in urls for word in look(url)[0]] or ["nothing"]
    return [word for word in re.findall(r"[A-Z]+", prompt.text.upper()) if word in WORDS] or ["Hi"]


def eval_answer(prompt, script):
    """Question N's answer is N + 1, or B. `right` is how many get it, from the first on."""
    kind = "choice" if "multiple choice" in prompt.text else "math"
    right = script.get(f"right_{kind}", script.get("right", 10**9))
    correct = prompt.number < right and prompt.number not in script.get("wrong", ())
    if kind == "choice":
        return f"Answer: {'B' if correct else 'C'}"
    return f"\\boxed{{{prompt.number + 1 if correct else 0}}}"


def logprobs(words, shift, noise):
    """The runner-up tokens' log-probabilities move by `shift`, and by up to `noise` at random."""
    content = []
    for word in words:
        moved = shift + random.uniform(0, noise)
        top = [(word, -0.2), ("the", -3 - moved), ("a", -4 - moved)]
        entries = [{"token": token, "logprob": value} for token, value in top]
        content.append(entries[0] | {"top_logprobs": entries})
    return {"content": content}
