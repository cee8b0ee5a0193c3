"""A request as a run folder keeps it. Every command that graphgate prints is rendered here."""

import re
import shlex
from collections.abc import Iterable
from itertools import pairwise

from pydantic import BaseModel

# The options of `run` that decide which server answers. A command that lost one would test another.
_OF_THE_SERVER = {"--engine", "--repo", "--base-url", "--set"}
# Those that each other command takes. It can test the same server only if no others were given.
_OPTIONS_TAKEN = {
    "isolate": {"--engine", "--repo", "--reference", "--set"},
    "bisect": {"--repo", "--set"},
    "calibrate": set(),
}
_REHEARSING = ("isolate", "bisect")  # these take --twin too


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
        """Render the command that runs these variants again."""
        words = []
        for name in dict.fromkeys(variants):
            words += ["--variant", name]
        return self.command("run", *words, *self.options)

    def command(self, name: str, *words: str) -> str:
        """Render a command on the same suite, with the options that it shares with `run`.

        It is empty if that command can't test the same server.
        """
        line = ["graphgate", name]
        if self.suite:
            line.append(self.suite)
        line += words
        if "--twin" in self.options and name != "run":  # whose words have all the options
            if name not in _REHEARSING:
                return ""
            line.append("--twin")
        given = list(pairwise(self.options))
        for override in self.overrides:
            given.append(("--set", override))
        for option, value in given:
            is_replaced = name == "bisect" and option == "--engine"  # by its two ends
            if option in _OPTIONS_TAKEN.get(name, {"--set"}):
                line += [option, value]
            elif name in _OPTIONS_TAKEN and option in _OF_THE_SERVER and not is_replaced:
                return ""
        return shlex.join(line)
