"""A twin's tight limit of drift, between two of its servers and between two replies of one."""

import pytest

from graphgate import verdict
from graphgate.engine import replies
from graphgate.reports import phrases
from graphgate.steps.probes import measures
from graphgate.steps.probes.drift import BETWEEN_SERVERS, Limits
from graphgate.steps.probes.records import ProbeState
from graphgate.steps.probes.sizes import Sizes
from graphgate.store.variant_folder import VariantFolder
from made_runs import REPLAY, TWIN, as_oracle, judged, make, probe, reference, steps, traffic

TIGHT = TWIN | {"tolerance_between_servers": BETWEEN_SERVERS}
SLIGHT = 0.00014  # it would read as 0.0001 with four digits
HEALTHY = 0.00001


def beside_a_build(tmp_path, drift, count=8, **options):
    ours = {"base": probe("text", count, drift=drift)}
    return make(tmp_path, ours, other_build={"base": probe("text", count)}, **options)


@pytest.mark.parametrize(
    ("drift", "expected"),
    [
        (HEALTHY, "pass"),
        (SLIGHT, "fail"),
        ([0.00045] + [0] * 7, "pass"),
        ([0.00054] + [0] * 7, "fail"),
    ],
)
def test_two_builds_are_held_to_the_tight_limit(tmp_path, drift, expected):
    assert verdict.judge(beside_a_build(tmp_path, drift, **TIGHT)).verdict == expected


def test_a_variant_is_held_to_it_beside_its_baseline(tmp_path):
    sides = {"base": probe("text"), "v": probe("text", drift=SLIGHT)}
    assert judged(tmp_path, sides, **TIGHT).verdict == "fail"


def test_one_hit_is_held_to_it_beside_its_cold_copy(tmp_path):
    sides = {"base": traffic(from_copy=[0.0008] + [0] * 7)}
    assert judged(tmp_path, sides, **TIGHT).verdict == "fail"


def test_a_run_of_an_older_release_keeps_its_verdict(tmp_path):
    assert verdict.judge(beside_a_build(tmp_path, 0.0004, **TWIN)).verdict == "pass"


def test_another_build_that_an_older_release_ran_gets_the_loose_limit(tmp_path):
    folder = beside_a_build(tmp_path, SLIGHT, **TIGHT)
    theirs = folder.against.manifest()
    theirs.settings.tolerance_between_servers = None
    folder.against.save_manifest(theirs)
    assert verdict.judge(folder).verdict == "pass"


@pytest.mark.parametrize(
    "side", [{"oracle": as_oracle(probe("text"))}, {"reference": reference(probes=probe("text"))}]
)
def test_transformers_and_a_reference_get_the_loose_limit(tmp_path, side):
    sides = {"base": probe("text", drift=0.0004)}
    assert judged(tmp_path, sides, **side, **TIGHT).verdict == "pass"


def test_two_builds_under_replay_get_the_loose_limit(tmp_path):
    folder = beside_a_build(tmp_path, SLIGHT, shared_args=REPLAY, **TIGHT)
    assert verdict.judge(folder).verdict == "pass"


@pytest.mark.parametrize(
    ("drift", "expected"),
    [
        ([0.003] + [0] * 7, "pass"),
        ([0.006] + [0] * 7, "fail"),
        ([0.0004] * 2, "pass"),
        ([0.002] * 2, "fail"),
        ([SLIGHT] * 3, "fail"),
    ],
)
def test_with_experts_a_few_requests_may_have_met_a_tie(tmp_path, drift, expected):
    folder = beside_a_build(tmp_path, drift, len(drift), **TIGHT)
    variant = VariantFolder(folder, folder.manifest(), "base")
    state = variant.read(ProbeState)
    state.sizes = Sizes(80, 0, 0, 128, 1, 4096, has_experts=True)
    variant.write(state)
    assert verdict.judge(folder).verdict == expected


def test_likelihoods_keep_the_loose_limit():
    assert Limits(BETWEEN_SERVERS, loose_tolerance=0.001).of_divergence(80) == 0.001


def test_a_stored_logprob_is_far_finer_than_the_limit():
    assert 10**-replies.DIGITS <= BETWEEN_SERVERS / 100


def test_the_limit_is_not_shown_as_nothing():
    assert phrases.nats(BETWEEN_SERVERS) == "0.0001"


@pytest.mark.parametrize(("drift", "is_same"), [(HEALTHY, True), (0.0001, False)])
def test_rounding_does_not_hide_that_two_replies_are_the_same(drift, is_same):
    assert measures.are_same(steps("a"), steps("a", drift)) is is_same
