"""The scripted model: it reads graphgate's drawn images, and answers numbered questions."""

import functools
import hashlib
import json
import math
import os
import random
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path

IMAGE_TOKENS = 64
GENERATED_ID = 0  # the one id of every generated token


@functools.cache
def look(url):
    """Return what a drawn image shows, and its size.

    Recognising one is slow, so all servers keep what they saw in the folder $SCRIPTED_SIGHTS.
    """
    folder = os.environ.get("SCRIPTED_SIGHTS")
    if not folder:
        return _recognise(url)
    file = Path(folder, hashlib.sha256(url.encode()).hexdigest())
    if not file.exists():
        draft = file.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(_recognise(url)))
        draft.replace(file)
    words, size = json.loads(file.read_text())
    return tuple(words), tuple(size)


def _recognise(url):
    from sglang import sight

    return sight.recognise(url)


def _drawable_words(text):
    """Return those words of a text that graphgate also draws."""
    from graphgate.common.drawing import WORDS

    return [word for word in re.findall(r"[A-Z]+", text.upper()) if word in WORDS]


@dataclass
class Prompt:
    text: str
    urls: list
    image_starts: list
    tokens: int
    cached: int = field(default=0, compare=False)
    turns: int = 0
    begun: list = ()  # the words of the reply that it is to continue

    @classmethod
    def of(cls, body):
        parts, prompt = [], cls("", [], [], tokens=4)
        for content in (m["content"] for m in body["messages"] if m["role"] == "user"):
            parts += [{"text": content}] if isinstance(content, str) else content
            prompt.turns += 1
        for part in parts:
            if "text" in part:
                prompt.text += part["text"]
                prompt.tokens += len(part["text"].split())
            else:
                prompt.urls.append(part[part["type"]]["url"])
                prompt.image_starts.append(prompt.tokens)
                prompt.tokens += IMAGE_TOKENS
        prompt.tokens += 4
        if body.get("continue_final_message"):
            prompt.begun = body["messages"][-1]["content"].split()
            prompt.tokens += len(prompt.begun)
        if ids := body.get("input_ids"):  # SGLang then takes no image from the messages
            prompt.urls, prompt.tokens = [], len(ids)
            prompt.begun = ["blah"] * ids.count(GENERATED_ID)
        return prompt

    def ids(self, effort):
        """One for each word, between those of a template whose first says how hard to think."""
        words = [str(effort), *"<<<", *self.text.split(), *">>>>"]
        return [1 + zlib.crc32(word.encode()) for word in words]

    @property
    def number(self):
        found = re.search(r"Question (\d+):", self.text)
        return int(found[1]) if found else None


def probe_answer(prompt, urls):
    if count := re.search(r"Count from 1 to (\d+)", prompt.text):
        return [str(number + 1) for number in range(int(count[1]))]
    if urls and (corner := re.search(r"(top|bottom) (left|right) corner", prompt.text)):
        return list(look(urls[0])[0][2 * (corner[1] == "bottom") + (corner[2] == "right") :][:1])
    if urls and (second := re.search(r"at (\d+) seconds", prompt.text)):
        return list(look(urls[0])[0][int(second[1]) // 2 :][:1])
    if "a story" in prompt.text:
        return [f"word{number}" for number in range(32)]
    if "long story" in prompt.text:
        return [f"word{number}" for number in range(150)][len(prompt.begun) :]
    if urls:
        return [word for url in urls for word in look(url)[0]] or ["nothing"]
    return _drawable_words(prompt.text) or ["Hi"]


def eval_answer(prompt, script):
    """Question N's answer is N + 1, or B. `right` is how many get it, from the first on."""
    kind = "choice" if "multiple choice" in prompt.text else "math"
    right = script.get(f"right_{kind}", script.get("right", 10**9))
    correct = prompt.number < right and prompt.number not in script.get("wrong", ())
    if kind == "choice":
        return f"Answer: {'B' if correct else 'C'}"
    return f"\\boxed{{{prompt.number + 1 if correct else 0}}}"


def likely_answer(prompt, script):
    """Tokens with their alternatives. B's probability is `sure`, give or take `jitter`.

    `letters` take B's place, in turn. To the first `babbles` questions it says "!!!!!".
    """
    rng = random.Random(f"{prompt.number} {script.get('seed')}")
    sure = script.get("sure", 0.8) if prompt.number not in script.get("wrong", ()) else 0.01
    sure = min(0.998, max(0.001, sure + rng.gauss(0, script.get("jitter", 0))))
    letters = script.get("letters", "B")
    said = letters[prompt.number % len(letters)]
    chances = {f" {said}": 0.9 * sure, said: 0.1 * sure, " B" if said == "C" else " C": 1 - sure}
    letter = sorted(((token, math.log(p)) for token, p in chances.items()), key=lambda e: -e[1])
    tops = [[(token, 0.0)] for token in script.get("lead", ["Answer", ":"])] + [letter]
    if prompt.number < script.get("babbles", 0):
        faint = [(token, value + math.log(0.03)) for token, value in letter]
        tops = [[("!", math.log(0.97)), *faint]] * 5
    content = []
    for top in tops:
        entries = [{"token": token, "logprob": value} for token, value in top]
        content.append(entries[0] | {"top_logprobs": [] if script.get("no_top") else entries})
    return content


def histogram(drafts, passes):
    """Share the accepted drafts among the passes evenly, and count the passes with each share."""
    least, with_more = divmod(drafts, passes)
    counts = [0] * least + [passes - with_more]
    if with_more:
        counts.append(with_more)
    return counts


def sample(logprobs, seed):
    """Each word gives way to one of its runners-up now and then."""
    rng = random.Random(seed)
    for position in logprobs["content"]:
        position |= rng.choices(position["top_logprobs"], (0.8, 0.1, 0.1))[0]
    return [position["token"] for position in logprobs["content"]]


def logprobs(words, shift, noise):
    """The runner-up tokens' log-probabilities move by `shift`, and by up to `noise` at random."""
    content = []
    for word in words:
        moved = shift + random.uniform(0, noise)
        top = [(word, -0.2), ("the", -3 - moved), ("a", -4 - moved)]
        entries = [{"token": token, "logprob": value} for token, value in top]
        content.append(entries[0] | {"top_logprobs": entries})
    return {"content": content}
