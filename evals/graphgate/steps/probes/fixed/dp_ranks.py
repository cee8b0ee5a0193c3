"""The `dp-ranks` probe: each data-parallel rank alone, and then all of them loaded."""

from collections.abc import Iterator
from dataclasses import replace

from graphgate.common.drawing import WORDS
from graphgate.steps.probes.fixed.asks import SHARED, read, recall
from graphgate.steps.probes.probe import Probe, ServerNeed
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes

_RANKS = ServerNeed(
    "there is one DP rank to send requests to", lambda sizes, _server: sizes.ranks > 1
)


def scenes(sizes: Sizes) -> Iterator[Scene]:
    yield _on_every_rank(sizes, "image", [read(picture, "") for picture in sizes.few(SHARED[:3])])
    yield _on_every_rank(sizes, "text", [recall(word, "") for word in sizes.few(WORDS[:3])])


def _on_every_rank(sizes: Sizes, kind: str, prompts: list[Ask]) -> Scene:
    """Send the prompts to one rank after another, and then to all ranks at once.

    No text control is needed: every rank has the same settings, and is compared with rank 0.
    """
    alone: list[Ask] = []
    loaded = []
    for rank in range(sizes.ranks):
        where = f"{kind} prompts on DP rank {rank}"
        for index, prompt in enumerate(prompts):
            ask = replace(prompt, rank=rank)
            loaded.append(replace(ask, case=f"{where} with all loaded", wave=0, echo=len(alone)))
            if rank > 0:
                ask = replace(ask, echo=index)
            alone.append(replace(ask, case=f"{where} alone"))
    return Scene((*alone, *loaded), controlled=False)


PROBE = Probe(name="dp-ranks", finds="one bad data-parallel rank", scenes=scenes, needs=(_RANKS,))
