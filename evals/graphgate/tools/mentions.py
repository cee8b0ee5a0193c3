"""Which variants a change mentions: by a flag of theirs, or a function that only they call."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from graphgate.change import words
from graphgate.change.coverage import Coverage, Guess
from graphgate.change.source import Source
from graphgate.common import diff
from graphgate.suite.load import Suite


@dataclass(frozen=True)
class Mention:
    """A name in or above a changed line, which means something else on some variants."""

    file: str
    name: str
    mask: int  # those variants
    possible: int  # the ones that may run the line


class Mentions:
    def __init__(self, recorded: Coverage, suites: dict[str, Suite]) -> None:
        self._map = recorded
        self.all: list[Mention] = []
        self.names: dict[str, list[str]] = defaultdict(list)  # by file, in its changed statements
        self._stems = defaultdict[str, int](int)  # of flags, with the variants that change them
        for index, one in enumerate(recorded.candidates):
            suite = suites[one.suite]
            flags = suite.variants[one.variant].args
            changed = diff.changes(suite.variants[suite.baseline].args, flags)
            for stem in words.stems({flag: flags.get(flag) for flag in changed}):
                self._stems[stem] |= 1 << index

    def note(
        self, file: str, source: Source, lines: Iterable[int], guesses: dict[int, Guess]
    ) -> None:
        for statement in dict.fromkeys(filter(None, map(source.by_line.get, lines))):
            self.names[file] += words.names(statement)
            found = [(name, self._map.callers_of(name)) for name in words.called(statement)]
            for name in words.around(statement):
                stems = [stem for stem in self._stems if words.has_stem(name, stem)]
                found += [(name, self._stems[stem]) for stem in stems]
            possible = guesses[statement.line].possible
            self.all += [Mention(file, name, mask, possible) for name, mask in found if mask]

    def variants(
        self, mentioned: list[Mention], name: str, suite: Suite, chosen: list[str]
    ) -> dict[str, str]:
        """The optional ones of a suite that these need, each with the name that asks for it.

        Those on record are among the chosen already. Most twins' are not, and go by their names.
        """
        candidates, wanted = self._map.candidates, dict[str, str]()
        recorded = {one.variant for one in candidates if one.suite == name}
        for mention in mentioned:
            fit = [one.variant for index, one in enumerate(candidates) if mention.mask >> index & 1]
            fit = [variant for variant in fit if variant in suite.variants]
            if all(suite.variants[variant].optional for variant in fit):
                at_hand = [variant for variant in fit if variant in (*chosen, *wanted)]
                for variant in (at_hand or [one for one in fit if one not in recorded])[:1]:
                    wanted.setdefault(variant, mention.name)
        return wanted
