"""Simulated error rates of the paired gate: `python ci/benchmarks/paired_gate.py`.

The run is shaped like the DeepSeek suite's: a baseline, three variants and three evals share one
budget of 1%. likelihood.yaml is the real run that the faults' shape is fitted to.
"""

from collections.abc import Callable

import numpy as np

from graphgate.stats import loss
from graphgate.stats.loss import Floats
from workload import QUESTIONS, Workload

ALL, MARGIN, FALSE_ALARM, VARIANTS = 1730, 0.01, 0.01 / 12, 3
INT8 = 0.078  # the largest SD of a question's change that we have seen on a healthy server
FAULT_MEAN, FAULT_SD = 0.121, 0.147  # of a question's loss, with SmolVLM's embeddings x 0.6
DROP = 0.04

Rng = np.random.Generator


def noise(rng: Rng, sd: float = INT8) -> Floats:
    """Most questions hardly move, and a few move much."""
    return rng.laplace(0, sd / np.sqrt(2), ALL)


def like_the_real_fault(rng: Rng) -> Floats:
    shape = (FAULT_MEAN / FAULT_SD) ** 2
    is_hit = rng.random(ALL) < DROP / FAULT_MEAN
    return noise(rng) + is_hit * rng.gamma(shape, FAULT_MEAN / shape, ALL)


def sampled(rng: Rng, flips: float, drop: float = 0) -> Floats:
    workload = Workload.draw(rng, flips)
    theirs, ours = workload.answers(rng)[0], workload.with_fault(drop, "all").answers(rng)[0]
    return np.asarray(theirs.astype(float) - ours)


def fails(losses: Floats) -> bool:
    return loss.p_value(losses.clip(-1, 1), MARGIN) <= FALSE_ALARM


def a_healthy_run_fails(rng: Rng, cost: float) -> bool:
    """Every variant loses `cost`. All of them share the baseline's luck."""
    found = [fails(noise(rng) + cost) for _ in range(VARIANTS)]
    for flips in (0.05, 0.14):
        workload = Workload.draw(rng, flips)
        theirs, lowered = workload.answers(rng)[0].astype(float), workload.with_fault(cost, "all")
        found += [fails(theirs - lowered.answers(rng)[0]) for _ in range(VARIANTS)]
    return any(found)


CASES: dict[str, Callable[[Rng], bool]] = {
    "A whole healthy run": lambda rng: a_healthy_run_fails(rng, 0),
    "The same, with every variant down by the margin": lambda rng: a_healthy_run_fails(rng, MARGIN),
    "Likelihood, 4 points, shaped like the real fault": lambda rng: fails(like_the_real_fault(rng)),
    "Likelihood, 4 points, as whole answers": lambda rng: fails(
        noise(rng) + (rng.random(ALL) < DROP)
    ),
    "Likelihood, 4 points, with a gross fault's SD of 0.28": lambda rng: fails(
        noise(rng, 0.28) + DROP
    ),
    f"{QUESTIONS} sampled answers, 4 points, 5% flips": lambda rng: fails(sampled(rng, 0.05, DROP)),
    f"{QUESTIONS} sampled answers, 9 points, 5% flips": lambda rng: fails(sampled(rng, 0.05, 0.09)),
    f"{QUESTIONS} sampled answers, 9 points, 14% flips": lambda rng: fails(
        sampled(rng, 0.14, 0.09)
    ),
}


def rate(case: Callable[[Rng], bool], trials: int) -> float:
    rng = np.random.default_rng(0)
    return sum(case(rng) for _ in range(trials)) / trials


if __name__ == "__main__":
    print("| Case | Fails |\n|---|---|")
    for name, drawn in CASES.items():
        print(f"| {name} | {rate(drawn, 5000):.2%} |")
