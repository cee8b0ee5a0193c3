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
_ALL_SUBSETS_UP_TO = 10
_SAMPLES, _MOST_SUSPECTS = 300, 5000


@dataclass
class Search:
    failing: Subset  # the smallest set that is known to fail
    allowed: Callable[[Subset], bool]
    passing: list[Subset] = field(default_factory=lambda: [frozenset()])
    unknown: list[Subset] = field(default_factory=list)  # their servers crashed

    def learn(self, subset: Subset, verdict: str) -> None:
        if verdict == "fail":
            self.failing = subset
        else:
            (self.passing if verdict == "pass" else self.unknown).append(subset)

    def next_trial(self) -> Subset | None:
        """The one whose outcome is hardest to foresee. None when no smaller set could fail."""
        suspects = {
            culprit: prior / math.comb(len(self.failing), size)
            for size, prior in _PRIOR.items()
            if size == 1 or math.comb(len(self.failing), size) <= _MOST_SUSPECTS
            for culprit in map(frozenset, itertools.combinations(sorted(self.failing), size))
            if self._is_open(culprit)
        }
        half = sum(suspects.values()) / 2
        smaller = dict.fromkeys(self._smaller())
        trials = [s for s in smaller if self._is_open(s) and s not in self.unknown]
        chances = {t: sum(prior for s, prior in suspects.items() if s <= t) for t in trials}
        trials.sort(key=lambda trial: (abs(chances[trial] - half), -len(trial)))
        return next(filter(self.allowed, trials), None)

    @property
    def has_doubts(self) -> bool:
        """Whether a crash hides the outcome of a smaller set."""
        return any(subset < self.failing and self._is_open(subset) for subset in self.unknown)

    def _is_open(self, subset: Subset) -> bool:
        return not any(subset <= passed for passed in self.passing)

    def _smaller(self) -> Iterator[Subset]:
        items = sorted(self.failing)
        sizes = range(1, len(items)) if len(items) <= _ALL_SUBSETS_UP_TO else (1, len(items) - 1)
        for size in sizes:
            yield from map(frozenset, itertools.combinations(items, size))
        if len(items) > _ALL_SUBSETS_UP_TO:
            for parts in (2, 4, 8):  # neighbours are likely to need each other
                size = math.ceil(len(items) / parts)
                for start in range(0, len(items), size):
                    part = frozenset(items[start : start + size])
                    yield from (part, self.failing - part)
            rng = random.Random(len(self.passing))
            for _ in range(_SAMPLES):
                yield frozenset(rng.sample(items, rng.randrange(1, len(items))))
