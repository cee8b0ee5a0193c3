"""The `chunk-edge` probe: images that lie across the edge between two prefill chunks."""

import math
from collections.abc import Iterator
from dataclasses import replace

from graphgate.steps.probes.fixed.asks import FEW_TOKENS, SHARED, optional_scene, read_padded
from graphgate.steps.probes.probe import IMAGES, Probe, ServerNeed
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import AFTER_IMAGE, Sizes
from graphgate.steps.prompts import Filler

_SHARES_PAST_THE_EDGE = (0.35, 0.5, 0.65)  # of the image
_TEMPLATE_END = 8  # more tokens than most chat templates put after the user's turn
_CHUNKS = ServerNeed("no prefill chunk size is known", lambda sizes, _server: bool(sizes.chunk))


def scenes(sizes: Sizes) -> Iterator[Scene]:
    """Cut an image at three places. Random weights also get images that end near the edge."""
    edge = math.ceil(sizes.plain / sizes.chunk) * sizes.chunk
    case = f"prompts with an image across the chunk edge at {edge} tokens"
    across = []
    for picture, share in zip(SHARED, sizes.few(_SHARES_PAST_THE_EDGE), strict=False):
        across.append(read_padded(picture, case, edge + round(share * sizes.image) + AFTER_IMAGE))
    yield Scene(tuple(across))

    if sizes.drift_only:  # the image comes last, so only the template's few tokens follow it
        case = f"prompts with an image that ends near the chunk edge at {edge} tokens"
        ask = Ask((Filler("edge"), SHARED[0]), SHARED[0].words, case, max_tokens=FEW_TOKENS)
        lengths = sizes.few(range(edge + 1, edge + _TEMPLATE_END))
        yield optional_scene(replace(ask, length=length) for length in lengths)


PROBE = Probe(
    name="chunk-edge",
    finds="an image that chunked prefill cuts wrongly",
    scenes=scenes,
    needs=(_CHUNKS, IMAGES),
)
