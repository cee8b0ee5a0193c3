"""The `video` probe: the order of the words in a drawn clip, and the word at a given second."""

from collections.abc import Iterator
from dataclasses import replace

from graphgate.common.drawing import SECONDS_A_WORD, WORDS, Clip
from graphgate.steps.probes.copies import ANY_REFUSAL
from graphgate.steps.probes.fixed.asks import ONE_WORD, optional_scene
from graphgate.steps.probes.probe import IMAGES, Probe, ServerNeed
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes

_ORDER = "List the words in the video, in order, with no other text."
_VIDEO = ServerNeed(
    "the model's config names no video token", lambda sizes, _server: sizes.has_video
)


def scenes(_sizes: Sizes) -> Iterator[Scene]:
    forwards = Clip(WORDS[:3])
    backwards = Clip(forwards.words[::-1])
    asks = []
    for clip in (forwards, backwards):
        asks.append(Ask((clip, _ORDER), clip.words, "the order of a video", max_tokens=24))
    for number, word in enumerate(backwards.words):
        second = number * SECONDS_A_WORD + SECONDS_A_WORD // 2
        question = f"What word does the video show at {second} seconds? Answer with the word only."
        asks.append(
            Ask((backwards, question), (word,), "the timing of a video", max_tokens=ONE_WORD)
        )
    # A server without FFmpeg may answer with any status, and would do so again.
    yield replace(optional_scene(asks, for_oracle=False), refusals=ANY_REFUSAL, is_retried=False)


PROBE = Probe(
    name="video",
    finds="frames in the wrong order, or at the wrong times",
    scenes=scenes,
    needs=(_VIDEO, IMAGES),
)
