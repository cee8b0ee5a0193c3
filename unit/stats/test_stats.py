import numpy as np
import pytest
from scipy import stats

import paired_gate
from error_rates import fail_rates, first_verdict, verdict_after
from graphgate.stats import counts, difficulty
from graphgate.stats.sequential import SequentialTest
from workload import QUESTIONS, REPEATS, Workload


def test_intervals_and_tests_agree_with_scipy():
    assert counts.wilson(136, 200) == pytest.approx(
        stats.binomtest(136, 200).proportion_ci(method="wilson")
    )
    assert counts.mcnemar(3, 14) == pytest.approx(stats.binomtest(3, 17).pvalue)
    assert (counts.mcnemar(0, 0), counts.holm([0.04, 0.01, 0.03])) == (1, [0.06, 0.03, 0.06])


def test_the_paired_interval_covers_the_true_difference():
    draws = np.random.default_rng(0).multinomial(200, [0.03, 0.08, 0.89], 2000)
    intervals = np.array([counts.mean_change(np.repeat([1, -1, 0], draw))[0] for draw in draws])
    assert 0.93 < np.mean((intervals[:, 0] < -0.05) & (intervals[:, 1] > -0.05)) < 0.98


def test_what_a_threshold_does():
    risk = difficulty.threshold_risk(np.full(200, 0.8), 0.75, budget=0.01)
    assert risk.false_alarm == pytest.approx(stats.binom.cdf(149, 200, 0.8))
    assert stats.binom.cdf(149, 200, 0.8 - risk.visible_drop) == pytest.approx(0.95, abs=0.002)
    assert risk.suggested * 200 == stats.binom.ppf(0.01, 200, 0.8)


def test_identical_greedy_repeats_leave_room_for_another_builds_noise():
    """In sglang-jax#1333, 61 greedy runs with a mean of 0.86 ran from 0.84 to 0.88."""
    chances = difficulty.chances([8] * 172 + [0] * 28, [100] * 200, 8)
    risk = difficulty.threshold_risk(chances, 0.855, budget=0.01)
    assert (round(risk.mean, 2), 0.8 < risk.suggested <= 0.84) == (0.86, True)


@pytest.mark.slow
@pytest.mark.parametrize("flip_rate", [0.05, 0.14])
def test_calibration(flip_rate):
    """A quick, seeded cut of ci/benchmarks/error_rates.py."""
    assert fail_rates(flip_rate, 0, "all", 1000)[0] <= 0.01
    assert fail_rates(flip_rate, 0.09, "all", 1000)[0] >= 0.95
    assert fail_rates(flip_rate, 0.09, "hardest", 1000)[0] >= 0.90


@pytest.mark.parametrize("drop", [0, 0.04, 0.09])
def test_once_it_has_a_verdict_more_answers_never_leave_it_undecided(drop):
    rng = np.random.default_rng(0)
    for _ in range(10):
        workload = Workload.draw(rng, 0.14)
        test = SequentialTest(*workload.reference(rng), REPEATS, 0.01)
        right, _ = workload.with_fault(drop, "all").answers(rng)
        verdicts = [verdict_after(test, right, count) for count in range(QUESTIONS + 1)]
        from_the_first = verdicts[verdicts.count(None) :]
        assert None not in from_the_first
        assert first_verdict(test, right) == from_the_first[0]


def test_the_paired_gate_sees_4_points_within_its_budget():
    """A quick, seeded cut of ci/benchmarks/paired_gate.py."""
    healthy, _, like_real, whole_answers, *_ = paired_gate.CASES.values()
    assert paired_gate.rate(healthy, 200) <= 0.01
    assert min(paired_gate.rate(case, 200) for case in (like_real, whole_answers)) >= 0.95


def test_answers_that_arrive_first_because_they_are_right_prove_nothing():
    rng, passes = np.random.default_rng(0), 0
    for _ in range(100):
        workload = Workload.draw(rng, 0.14)
        test = SequentialTest(*workload.reference(rng), REPEATS, 0.01)
        right, _ = workload.with_fault(0.09, "all").answers(rng)
        passes += test.decide(np.where(right, 1, np.nan)) == "pass"
    assert passes <= 5


def test_the_cheap_sure_questions_alone_never_pass():
    rng = np.random.default_rng(0)
    successes, lengths = Workload.draw(rng, 0.14).reference(rng)
    easy = (np.array(successes) == REPEATS) & (lengths < np.median(lengths))
    assert (
        SequentialTest(successes, lengths, REPEATS, 0.01).decide(np.where(easy, 1, np.nan)) is None
    )


@pytest.mark.parametrize("successes", [[0] * 5, [2] * 5, [1], [2] * QUESTIONS, [0, 1, 2] * 4])
def test_any_reference_decides_on_all_answers_and_passes_only_with_enough(successes):
    test = SequentialTest(successes, [0] * len(successes), 2, 0.01)
    assert sorted(test.order) == list(range(len(successes)))
    like_it = test.decide(np.array(successes, dtype=bool).astype(float))
    assert like_it == ("pass" if len(successes) == QUESTIONS else "too few")
    if min(successes) == 2:
        assert test.decide(np.zeros(len(successes))) == "fail"


def test_twelve_questions_never_pass_a_loss_of_15_points():
    test, rng = SequentialTest([8] * 12, [10] * 12, 8, 0.01), np.random.default_rng(0)
    verdicts = {test.decide((rng.random(12) < 0.85).astype(float)) for _ in range(60)}
    assert verdicts == {"fail", "too few"}


def test_a_mean_change_of_whole_flips_has_the_paired_interval():
    interval, p_value = counts.mean_change([1.0] * 3 + [-1.0] * 20 + [0.0] * 177)
    assert interval == pytest.approx((-0.13025363, -0.0380632))
    assert p_value == pytest.approx(0.0004, abs=0.0001)
