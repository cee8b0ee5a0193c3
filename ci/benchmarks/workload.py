"""A simulated model on 200 questions: how often each is right, and how long its answers are."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphgate.stats.loss import Floats

QUESTIONS, MEAN, CAP, THRESHOLD, REPEATS = 200, 0.774, 32_768, 0.75, 8
FLIP_RATES = (0.05, 0.14)
# The share of the questions that a fault on "hard questions" falls on. With a mean of 0.774, the
# hardest fifth has almost nothing left to lose.
HARD_SHARE = 0.4


@dataclass(frozen=True)
class Workload:
    chance: Floats
    log_length: Floats

    @classmethod
    def draw(cls, rng: np.random.Generator, flip_rate: float) -> "Workload":
        """Chances follow the Beta under which that share of answers flips between two runs."""
        ratio = flip_rate / (2 * MEAN * (1 - MEAN))
        weight = ratio / (1 - ratio)
        while True:  # of the draws, keep one whose mean is the stated one
            chance = rng.beta(MEAN * weight, (1 - MEAN) * weight, QUESTIONS)
            if abs(chance.mean() - MEAN) < 0.002:
                break
        # The slope is set so that about 4% of answers reach the cap.
        slope = 2.05 if flip_rate < 0.1 else 2.35
        return cls(chance, 7.6 + slope * (1 - chance) + rng.normal(0, 0.7, QUESTIONS))

    def answers(self, rng: np.random.Generator) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
        lengths = np.exp(self.log_length + rng.normal(0, 0.6, QUESTIONS))
        return rng.random(QUESTIONS) < self.chance, np.minimum(CAP, lengths).astype(np.int64)

    def reference(self, rng: np.random.Generator) -> tuple[list[int], list[float]]:
        right, lengths = zip(*(self.answers(rng) for _ in range(REPEATS)), strict=True)
        return np.sum(right, axis=0).tolist(), np.mean(lengths, axis=0).tolist()

    def with_fault(self, drop: float, where: str) -> "Workload":
        """`where` is "all", or the "hardest" or the "longest" questions, by their true values."""
        order = np.argsort(-self.log_length if where == "longest" else self.chance)
        hit = order if where == "all" else order[: int(HARD_SHARE * QUESTIONS)]
        chance = self.chance.copy()
        chance[hit] *= max(0, 1 - drop * QUESTIONS / chance[hit].sum())
        return Workload(chance, self.log_length)
