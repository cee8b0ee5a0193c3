"""Flags that older releases of SGLang spelt as variables. A suite writes the flag for all."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from graphgate.suite.values import ArgValue


@dataclass(frozen=True)
class Spelling:
    """One value of a flag, as the releases that lack the flag take it."""

    flag: str
    value: Any  # as JSON
    variables: Mapping[str, str]
    logged: str  # a pattern of the log line which shows it, as a server reports no variable

    def spells(self, flag: str, value: ArgValue) -> bool:
        """Say whether this stands for exactly that flag and value."""
        try:
            return flag == self.flag and json.loads(str(value)) == self.value
        except ValueError:
            return False


HOST_TABLE = "SGLANG_ENABLE_DSV41_ENGRAM_HOST_TABLE"
HOST_LAYOUT = "SGLANG_DSV41_ENGRAM_HOST_TABLE_LAYOUT"
SPELLINGS = (
    # By default the flag gives each rank its own rows, and the variable one table to all ranks.
    Spelling(
        "engram-config",
        {"placement": "cpu"},
        {HOST_TABLE: "1", HOST_LAYOUT: "per_rank"},
        "engram host table .*: layout=per_rank",
    ),
    Spelling(
        "engram-config",
        {"placement": "cpu", "replication": "per_node"},
        {HOST_TABLE: "1", HOST_LAYOUT: "shared"},
        "engram host table .*: layout=shared",
    ),
)


def standing_for(flag: str, value: ArgValue) -> Mapping[str, str]:
    """Return the variables that say the same as a flag. There are none for most flags."""
    for spelling in SPELLINGS:
        if spelling.spells(flag, value):
            return spelling.variables
    return {}


def shown_in(log: Iterable[str]) -> dict[str, Any]:
    """Return the values of the flags whose variables a server's log shows at work."""
    text = "\n".join(log)
    values = {}
    for spelling in SPELLINGS:
        if re.search(spelling.logged, text):
            values[spelling.flag] = spelling.value
    return values
