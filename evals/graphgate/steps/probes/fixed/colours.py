"""The `colours` probe: images of one plain colour."""

from collections.abc import Iterator

from graphgate.common.drawing import Picture
from graphgate.steps.probes import measures
from graphgate.steps.probes.fixed.asks import ONE_WORD
from graphgate.steps.probes.judge.fixed import FixedJudge
from graphgate.steps.probes.judge.known_answers import Misses
from graphgate.steps.probes.probe import IMAGES, Probe
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.store.result import Finding

_COLOURS = ("RED", "BLUE", "GREEN", "YELLOW")
_QUESTION = "What colour is the image? Answer with one word."


def scenes(sizes: Sizes) -> Iterator[Scene]:
    asks = []
    for colour in sizes.few(_COLOURS):
        picture = Picture((), background=colour.lower())
        asks.append(
            Ask((picture, _QUESTION), (colour,), "images of one colour", max_tokens=ONE_WORD)
        )
    yield Scene(tuple(asks), controlled=False)


class ColourJudge(FixedJudge):
    def diagnose(self, misses: Misses) -> Finding | None:
        """Fail a server that calls each of two colours the other. No model is as weak as that."""
        wrong_names = {reply.expected[0]: self._wrong_names(reply) for reply in misses.twice}
        for colour, names in wrong_names.items():
            for other in sorted(names):
                if colour in wrong_names.get(other, ()):
                    return Finding(
                        verdict="fail",
                        kind="colours_swapped",
                        facts=misses.facts() | {"colours": [colour.lower(), other.lower()]},
                        request=misses.once[0].as_scene(),
                        symptom=(len(misses.once), colour, other),
                    )
        return None

    def _wrong_names(self, reply: ProbeReply) -> set[str]:
        """Return the other colours that the server named for this image on every attempt."""
        names = set(_COLOURS) - {reply.expected[0]}
        for attempt in self.evidence.attempts[reply.key]:
            names &= set(measures.words(attempt.text))
        return names


PROBE = Probe(
    name="colours",
    finds="swapped colour channels",
    scenes=scenes,
    needs=(IMAGES,),
    judge=ColourJudge,
    is_easy=True,
    can_be_guessed=True,
)
