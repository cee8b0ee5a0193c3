"""The `long-prompt` probe: a word at the start of one long prompt, and at the end of another."""

from collections.abc import Iterator

from graphgate.common.drawing import WORDS
from graphgate.steps.probes.fixed.asks import RECALL, optional_scene
from graphgate.steps.probes.probe import Probe
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.prompts import Filler

_TOKENS = 20_000


def scenes(_sizes: Sizes) -> Iterator[Scene]:
    case = "very long prompts"
    filler = Filler("long")
    early = Ask((f"The card says {WORDS[0]}.", filler, RECALL), (WORDS[0],), case, _TOKENS)
    late = Ask((filler, f"The card says {WORDS[1]}.", RECALL), (WORDS[1],), case, _TOKENS)
    yield optional_scene([early, late], for_oracle=False)


PROBE = Probe(name="long-prompt", finds="faults past 16,000 prompt tokens", scenes=scenes)
