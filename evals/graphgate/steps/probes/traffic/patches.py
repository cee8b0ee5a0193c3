"""Sends one image again and again, each time with another patch changed."""

import random
from dataclasses import replace

from graphgate.steps.probes.copies import describe
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.traffic import parts
from graphgate.steps.prompts import READ

_SIDE = 8  # cells
# The diagonal has a cell in every row and every column. With these, it has every corner too.
_CELLS = (*range(0, _SIDE**2, _SIDE + 1), _SIDE - 1, _SIDE**2 - _SIDE)
_CAP = 2
_SIZE = (224, 224)


def all_over(rng: random.Random) -> list[Ask]:
    """Make requests of which a cache confuses two, if its key leaves out any part of an image."""
    picture = replace(parts.usual_picture(rng), size=_SIZE)
    whole = Ask((picture, READ), (), "", max_tokens=_CAP, has_exact_cap=True, cache=0)
    asks = [whole]
    for cell in _CELLS:
        asks.append(replace(whole, parts=(replace(picture, patch=cell), READ), like=0))
    return [replace(ask, case=describe(ask)) for ask in asks]
