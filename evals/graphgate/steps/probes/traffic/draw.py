"""What a draw is: something that a request can ask for, with the rule that says it was obeyed."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.store.result import Finding

# Returns the request with something more that it asks for.
Way = Callable[[random.Random, Sizes, Ask], Ask]


@dataclass(frozen=True)
class Draw:
    """One kind of thing to ask for. It is a global of a module in draws/.

    Whatever is drawn is compared with its copy and with the other side. `rule` and `is_seen` get
    every answered request of `traffic`, so they tell their own by `ProbeReply.fields`.
    """

    name: str  # as a report has it
    ways: tuple[Way, ...]  # each makes one request in a hundred
    applies: Callable[[Sizes], bool] = lambda _sizes: True
    share_of_others: float = 0  # one of its ways is added to this share of other draws' requests
    # Returns a fail, if a reply breaks what its request asked for.
    rule: Callable[[ProbeReply, Limits], Finding | None] = lambda _reply, _limits: None
    # The same for a request with `Ask.tested`, and its copy that lacks those fields.
    effect: Callable[[ProbeReply, ProbeReply, Limits], Finding | None] = lambda *_: None
    # Says whether a reply shows an effect. If none does, a warning names the draw.
    is_seen: Callable[[ProbeReply], bool] = lambda _reply: True
    # That its requests have. There is no such warning if the server lacks it. If only the other
    # build breaks the rule, requests with this field are not compared with that build's.
    field: str = ""
