"""Which subset of the differences to try next, so that few launches find the smallest that fails.

The differences are flags for `isolate`, hunks for `bisect` and requests for `traffic`. It assumes
that a set which fails still fails with more added.
"""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

Subset = frozenset[str]
_PRIOR = {1: 0.8, 2: 0.15, 3: 0.05}  # how likely a culprit of each size is
_ALL_SUBSETS_UP_TO = 10  # in a failing set of up to this size, any subset may be tried
_SAMPLES = 300  # the random subsets to choose from, in a larger failing set
_MOST_SUSPECTS = 5000  # culprits of two or three are not weighed if there could be more of them


@dataclass
class Search:
    """What the trials so far have shown. Try `next_trial`, and give its verdict to `learn`."""

    failing: Subset  # the smallest set that is known to fail
    allowed: Callable[[Subset], bool]
    passing: list[Subset] = field(default_factory=lambda: [frozenset()])
    unknown: list[Subset] = field(default_factory=list)  # their servers crashed

    def learn(self, subset: Subset, verdict: str) -> None:
        if verdict == "fail":
            self.failing = subset
        elif verdict == "pass":
            self.passing.append(subset)
        else:
            self.unknown.append(subset)

    def next_trial(self) -> Subset | None:
        """Return the subset whose outcome is hardest to foresee, or None if no smaller could fail.

        That is the one whose chance of holding the culprit is nearest to a half.
        """
        suspects = self._suspects()
        half = sum(suspects.values()) / 2
        chances = {}
        for trial in dict.fromkeys(self._smaller()):
            if self._is_open(trial) and trial not in self.unknown:
                held = [chance for suspect, chance in suspects.items() if suspect <= trial]
                chances[trial] = sum(held)
        best_first = sorted(chances, key=lambda trial: (abs(chances[trial] - half), -len(trial)))
        for trial in best_first:
            if self.allowed(trial):
                return trial
        return None

    def _suspects(self) -> dict[Subset, float]:
        """Return each small set that may still be the culprit, with how likely it was at first."""
        suspects = {}
        for size, prior in _PRIOR.items():
            count = math.comb(len(self.failing), size)
            if size > 1 and count > _MOST_SUSPECTS:
                continue
            for items in itertools.combinations(sorted(self.failing), size):
                suspect = frozenset(items)
                if self._is_open(suspect):
                    suspects[suspect] = prior / count
        return suspects

    @property
    def has_doubts(self) -> bool:
        """Say whether a crash hides the outcome of a smaller set."""
        return any(subset < self.failing and self._is_open(subset) for subset in self.unknown)

    def _is_open(self, subset: Subset) -> bool:
        """Say whether a set could still fail, which it can't if it lies within one that passed."""
        return not any(subset <= passed for passed in self.passing)

    def _smaller(self) -> Iterator[Subset]:
        """Yield the subsets to choose among: all of a small failing set, or some of a large one."""
        items = sorted(self.failing)
        if len(items) <= _ALL_SUBSETS_UP_TO:
            for size in range(1, len(items)):
                yield from map(frozenset, itertools.combinations(items, size))
            return
        for size in (1, len(items) - 1):
            yield from map(frozenset, itertools.combinations(items, size))
        for stretches in (2, 4, 8):  # neighbours are likely to need each other
            size = math.ceil(len(items) / stretches)
            for start in range(0, len(items), size):
                neighbours = frozenset(items[start : start + size])
                yield neighbours
                yield self.failing - neighbours
        rng = random.Random(len(self.passing))
        for _ in range(_SAMPLES):
            size = rng.randrange(1, len(items))
            yield frozenset(rng.sample(items, size))
