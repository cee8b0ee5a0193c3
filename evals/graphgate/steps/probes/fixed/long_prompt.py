"""The `long-prompt` probe: words at the far start of a long prompt, and at its end."""

from collections.abc import Iterator

from graphgate.common.drawing import WORDS, Picture
from graphgate.steps.probes.fixed.asks import RECALL, optional_scene
from graphgate.steps.probes.probe import Probe
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.prompts import Filler

_TOKENS = 20_000
_LISTED_WORDS = WORDS[23:29]
_LIST_CAP = 64


def scenes(sizes: Sizes) -> Iterator[Scene]:
    case = "very long prompts"
    filler = Filler("long")
    early = Ask((f"The card says {WORDS[0]}.", filler, RECALL), (WORDS[0],), case, _TOKENS)
    late = Ask((filler, f"The card says {WORDS[1]}.", RECALL), (WORDS[1],), case, _TOKENS)
    yield optional_scene([early, late], for_oracle=False)
    if sizes.indexed:
        yield from _past_the_indexer(sizes)


def _past_the_indexer(sizes: Sizes) -> Iterator[Scene]:
    """Ask for a list of words, which takes some decoding, from a text and from an image.

    The two lengths are one apart, so that one prompt ends inside a compressed row.
    """
    length = sizes.indexed
    filler = Filler("indexer")
    card = f"The card says {' '.join(_LISTED_WORDS)}."
    parts = (card, filler, "List all the words on the card, in order.")
    case = "text prompts long enough for the indexer"
    if not (sizes.is_rehearsal and sizes.image):  # the prompt with an image has text too
        yield optional_scene([Ask(parts, _LISTED_WORDS, case, length, _LIST_CAP)])

    shown = (Picture(_LISTED_WORDS), filler, "List all the words in the image, in order.")
    case = "image prompts long enough for the indexer"
    yield optional_scene([Ask(shown, _LISTED_WORDS, case, length + 1, _LIST_CAP)])


PROBE = Probe(
    name="long-prompt", finds="faults in the indexer, or past 16,000 prompt tokens", scenes=scenes
)
