"""The `image` probe: one word in one image, with nothing else in the way."""

from collections.abc import Iterator

from graphgate.engine.settings import REPLAY_WINDOW
from graphgate.steps.probes import measures
from graphgate.steps.probes.fixed.asks import SHARED, read, read_padded
from graphgate.steps.probes.judge.fixed import FixedJudge
from graphgate.steps.probes.judge.known_answers import Misses
from graphgate.steps.probes.probe import IMAGES, Probe
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.store.result import Finding


def scenes(sizes: Sizes) -> Iterator[Scene]:
    """Ask four short prompts, and four that are longer than the window of bounded replay."""
    case = "image prompts"
    asks = [read(picture, case) for picture in sizes.few(SHARED[:4], 2)]
    shortest = max(sizes.plain, REPLAY_WINDOW) + 24
    for number, picture in enumerate(sizes.few(SHARED[4:])):
        asks.append(read_padded(picture, case, shortest + 8 * number))
    yield Scene(tuple(asks))


class ImageJudge(FixedJudge):
    def diagnose(self, misses: Misses) -> Finding | None:
        """Fail a variant with no other side that misses every image, and reads the text controls.

        Those show that its model can do the task.
        """
        if self.evidence.side or self.evidence.variant.is_the_measure:
            return None
        case = misses.case
        controls_read = sum(measures.is_read(reply) for reply in case.controls)
        if len(misses.twice) < len(case.asked) or 2 * controls_read <= len(case.controls):
            return None
        return Finding(
            verdict="fail",
            kind="blind",
            facts={"total": len(case.asked), "scene": case.asked[0].scene},
            request=case.asked[0].as_scene(),
            symptom=(len(case.asked),),
        )


PROBE = Probe(
    name="image",
    finds="image features or masks that a graph leaves out",
    scenes=scenes,
    needs=(IMAGES,),
    judge=ImageJudge,
    is_easy=True,
    is_general=True,
)
