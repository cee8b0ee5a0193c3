"""Sets the keys of a config that a twin's name turns on or off."""

import copy
from typing import Any

from graphgate.errors import GraphgateError, suggest
from graphgate.twins.twin import Twin, booleans, sections


def switched(config: dict[str, Any], twin: Twin) -> dict[str, Any]:
    """Return a copy of the config with the twin's switches set, in each section that has them."""
    config = copy.deepcopy(config)
    known = booleans(config)
    for key, is_on in twin.switches:
        if key not in known:
            raise GraphgateError(f"its config has no true or false {key}; {suggest(key, known)}")
        for section in sections(config):
            if key in section:
                section[key] = is_on
    return config
