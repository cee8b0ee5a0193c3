"""The `text` probe: prompts so short that bounded replay is exact, so any drift is a fault."""

from collections.abc import Iterator
from dataclasses import replace

from graphgate.common.drawing import WORDS
from graphgate.steps.probes.fixed.asks import optional_scene, recall
from graphgate.steps.probes.probe import Probe
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Sizes

_END_BIASES = (3, 4, 5, 6, 7, 30)  # from a nudge, which ends a reply midway, to a certainty


def scenes(sizes: Sizes) -> Iterator[Scene]:
    """Ask for a word from a card. A twin is also led to end its replies early."""
    asks = [recall(word, "text prompts") for word in sizes.few(WORDS[:6], 2)]
    yield Scene(tuple(asks), controlled=False)
    if sizes.end_token is None:
        return
    # Random weights may never choose the token that ends a reply, so it is made likelier.
    ending_early = []
    for word, bias in zip(WORDS, _END_BIASES, strict=False):
        ask = recall(word, "prompts whose replies end early")
        ending_early.append(replace(ask, max_tokens=40, bias=(sizes.end_token, bias)))
    yield optional_scene(ending_early)


PROBE = Probe(name="text", finds="faults that have nothing to do with images", scenes=scenes)
