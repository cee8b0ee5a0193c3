"""The scripted model: it reads graphgate's drawn images, and answers numbered questions."""

import base64
import functools
import hashlib
import io
import itertools
import json
import math
import os
import random
import re
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image, ImageChops, ImageColor, ImageOps, ImageSequence

from graphgate.common.drawing import WORDS, Picture, encode, png
from graphgate.common.files import write_atomic

IMAGE_TOKENS = 64
DRAWN_NUMBERS = (876, 365, 514)  # those of the first 12 questions of `drawn`
draw = functools.cache(png)  # there are more candidates than its own cache holds


COLOURS = {
    ImageColor.getrgb(name): name for name in ("red", "green", "blue", "yellow", "purple", "orange")
}


def sketch(data):
    return ImageOps.autocontrast(Image.open(io.BytesIO(data)).convert("L").resize((56, 56)))


@functools.cache
def sketches(size):
    return {word: sketch(draw(Picture((word,), size))) for word in WORDS}


@functools.cache
def look(url):
    """What a drawn image shows, and its size. The servers of a test run share what they found."""
    if not (folder := os.environ.get("SCRIPTED_SIGHTS")):
        return recognise(url)
    file = Path(folder, hashlib.sha256(url.encode()).hexdigest())
    if not file.exists():
        write_atomic(file, json.dumps(recognise(url)))
    return tuple(map(tuple, json.loads(file.read_text())))


def nearest(data, size):
    own, known = sketch(data), sketches(size)
    gaps = {word: sum(ImageChops.difference(own, known[word]).tobytes()) for word in WORDS}
    return min(gaps, key=gaps.get)


def frames(video):
    for frame in ImageSequence.Iterator(video):
        yield "nothing" if is_textured(frame) else nearest(encode(frame, "PNG"), frame.size)


def is_textured(image):
    """Such images are `traffic`'s, which has no known answers."""
    return image.convert("RGB").getpixel((0, 0)) != image.convert("RGB").getpixel((-1, 0))


def recognise(url):
    """By drawing the candidates again."""
    data = base64.b64decode(url.partition(",")[2])
    image = Image.open(io.BytesIO(data))
    size = image.size
    if getattr(image, "is_animated", False):
        return tuple(word for word, _ in itertools.groupby(frames(image))), size
    if is_textured(image):
        return (), size
    if size == (448, 448) and (colour := COLOURS.get(image.getpixel((0, 0)))):
        return (colour.upper(),), size
    if image.format == "JPEG" or size == (112, 112):
        return (nearest(data, size),), size
    lists = (WORDS[start : start + 6] for start in range(len(WORDS)))
    numbers = ((str(number),) for number in DRAWN_NUMBERS)
    if data == draw(Picture(WORDS[:4], (672, 448), columns=2)):
        return WORDS[:4], size
    candidates = itertools.chain(((word,) for word in WORDS), lists, numbers)
    candidates = candidates if 200 < size[0] < 1400 else ()
    return next((words for words in candidates if draw(Picture(words, size)) == data), ()), size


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
        return prompt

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
    return [word for word in re.findall(r"[A-Z]+", prompt.text.upper()) if word in WORDS] or ["Hi"]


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
