"""Simulated error rates of the two gates: `python ci/benchmarks/error_rates.py`.

Every trial draws new questions, a new reference of 8 runs, and a new run.
"""

import bisect

import numpy as np
from numpy.typing import NDArray

from graphgate.stats import counts
from graphgate.stats.sequential import SequentialTest
from workload import CAP, FLIP_RATES, QUESTIONS, REPEATS, THRESHOLD, Workload

CASES = ((0, "all"), (0.09, "all"), (0.09, "hardest"), (0.09, "longest"), (0.04, "all"))


def verdict_after(test: SequentialTest, right: NDArray[np.bool_], count: int) -> str | None:
    """Return the test's verdict, if it has one, once it has read this many of the answers."""
    seen = np.full(QUESTIONS, np.nan)
    read = test.order[:count]
    seen[read] = right[read]
    return test.decide(seen)


def first_verdict(test: SequentialTest, right: NDArray[np.bool_]) -> str | None:
    """Return the verdict at which a run would stop.

    More answers never leave it undecided again, so the place can be found by bisection.
    """

    def is_decided(count: int) -> bool:
        return verdict_after(test, right, count) is not None

    stop = bisect.bisect_left(range(QUESTIONS), True, key=is_decided)
    return verdict_after(test, right, stop)


def fail_rates(
    flip_rate: float, drop: float, where: str, trials: int
) -> tuple[float, float, float]:
    """How often the sequential test and the threshold fail, and the share of capped answers."""
    rng, totals = np.random.default_rng(0), np.zeros(3)
    for _ in range(trials):
        workload = Workload.draw(rng, flip_rate)
        test = SequentialTest(*workload.reference(rng), REPEATS, false_alarm=0.01)
        right, lengths = workload.with_fault(drop, where).answers(rng)
        verdict = first_verdict(test, right)
        fixed = right.sum() < counts.needed(THRESHOLD, QUESTIONS)
        totals += [verdict == "fail", fixed, np.mean(lengths == CAP)]
    sequential, fixed_rate, capped = totals / trials
    return sequential, fixed_rate, capped


if __name__ == "__main__":
    print(
        "| Flips | Server | Sequential test fails | Threshold fails | Capped |\n" + "|---" * 5 + "|"
    )
    for flips in FLIP_RATES:
        for size, place in CASES:
            rates = fail_rates(flips, size, place, 2000 if size else 4000)
            server = f"{100 * size:g} points down, {place}" if size else "healthy"
            print(
                f"| {flips:.0%} | {server} | " + " | ".join(f"{rate:.2%}" for rate in rates) + " |"
            )
