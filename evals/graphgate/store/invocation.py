"""A request as a run folder keeps it. Every command that graphgate prints is rendered here."""

import re
import shlex
from collections.abc import Iterable
from itertools import pairwise

from pydantic import BaseModel

# The options of `run` that decide which server answers. A command that lost one would test another.
_OF_THE_SERVER = {"--engine", "--repo", "--base-url", "--set"}
_TAKES = {
    "isolate": {"--engine", "--repo", "--reference", "--set"},
    "bisect": {"--repo", "--set"},
    "calibrate": set(),
}


class Invocation(BaseModel):
    """How to make the run again, but for the choice of variants."""

    suite: str
    options: list[str] = []  # of `graphgate run`
    overrides: list[str] = []  # each KEY=VALUE, as --set takes it

    @property
    def named_probes(self) -> list[str]:
        """Return the names that `--probes` gave, or `--set probes=`."""
        names = []
        for override in self.overrides:
            key, _, value = override.partition("=")
            if key.strip() == "probes":
                names = re.findall(r"[\w-]+", value.lower().replace("_", "-"))
        return names

    def repeat(self, variants: Iterable[str]) -> str:
        words = []
        for name in dict.fromkeys(variants):
            words += ["--variant", name]
        return self.command("run", *words, *self.options)

    def command(self, name: str, *words: str) -> str:
        """With the options that it shares with `run`. Empty if it can't test the same server."""
        given = [*pairwise(self.options), *(("--set", value) for value in self.overrides)]
        line = ["graphgate", name, *filter(None, [self.suite]), *words]
        for option, value in given:
            is_replaced = name == "bisect" and option == "--engine"  # by its two ends
            if option in _TAKES.get(name, {"--set"}):
                line += [option, value]
            elif name in _TAKES and option in _OF_THE_SERVER and not is_replaced:
                return ""
        return shlex.join(line)
