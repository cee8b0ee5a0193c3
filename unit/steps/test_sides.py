"""Each step's `judge` and `compare`, as functions of records, and the resolver of sides."""

import shutil

import pytest

from graphgate.steps.evals import Evals
from graphgate.steps.memory import LargestImageStep, LongPromptsStep
from graphgate.steps.probes import Probes
from graphgate.steps.step import WHOLE_VARIANT
from graphgate.store.sides import ReferenceSide, VariantSide, resolve
from graphgate.store.variant_folder import VariantFolder
from made_runs import answers, headroom, judged, likelihoods, make, probe, reference, sweep

# A step, its check, a healthy side's records, and records that only a comparison shows to be bad.
FAULTS = {
    "drift": (Probes(), "image", probe("image"), probe("image", drift=2)),
    "worse answers": (Evals("answer"), "e", answers(190, 200), answers(160, 200)),
    "worse likelihoods": (Evals("likelihood"), "e", likelihoods(0.8), likelihoods(0.6)),
    "cliff": (LongPromptsStep(), "long_prompts", sweep(900, 900, 900), sweep(900, 900, 400)),
}
EACH_FAULT = pytest.mark.parametrize(("step", "check", "good", "bad"), FAULTS.values(), ids=FAULTS)


def folders(path, variants, **options):
    return VariantFolder.all_in(make(path, variants, **options))


def failures(judgement):
    return [found.kind for found in judgement.findings if found.verdict in ("fail", "error")]


@EACH_FAULT
@pytest.mark.parametrize("role", ["baseline", "build"])
def test_compare_finds_what_judge_cannot_whatever_the_side(tmp_path, step, check, good, bad, role):
    made = folders(tmp_path, {"base": good, "same": good, "v": bad})
    side = VariantSide(role, "them", made["base"])
    assert failures(step.judge(made["v"])[check]) == []
    assert step.compare(made["same"], side)[check].verdict == "pass"
    compared = step.compare(made["v"], side)[check]
    assert compared.verdict == "fail"
    assert "them" in [found.facts.get("against") for found in compared.findings]


def test_a_reference_is_read_like_any_other_side(tmp_path):
    recorded = reference(190, 200, probe("image"))
    records = probe("image", drift=2) + answers(160, 200)
    own = folders(tmp_path, {"v": records}, reference=recorded)["v"]
    side = ReferenceSide(recorded)
    assert failures(Probes().compare(own, side)["image"]) == ["drift"]
    assert "worse" in failures(Evals("answer").compare(own, side)["e"])
    assert LongPromptsStep().compare(own, side) == {}


@pytest.mark.parametrize(
    ("step", "check", "records", "kind"),
    [
        (Evals("answer"), "e", answers(10), "under_threshold"),
        (Evals("likelihood"), "e", likelihoods(0.8, babbles=range(60)), "no_letters"),
        (Probes(), WHOLE_VARIANT, probe("text", missed=range(8)), "nothing_read"),
        (LargestImageStep(), "largest_image", headroom(100), "margin_thin"),
    ],
)
def test_judge_needs_no_side(tmp_path, step, check, records, kind):
    own = folders(tmp_path, {"v": records})["v"]
    assert failures(step.judge(own)[check]) == [kind]


@EACH_FAULT
def test_judging_changes_no_file(tmp_path, step, check, good, bad):
    made = folders(tmp_path, {"base": good, "v": bad})
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.json*")}
    first, second = (step.compare(made["v"], *resolve(made["v"]).usable) for _ in range(2))
    assert first[check] == second[check]
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.json*")} == before


@EACH_FAULT
@pytest.mark.parametrize(
    ("mine", "main", "verdict", "origin"),
    [
        ("good", "good", "pass", None),
        ("bad", "good", "fail", "brought"),
        ("bad", "bad", "fail", "inherited"),
        ("good", "bad", "pass", "fixed"),
    ],
)
def test_the_origin_of_a_fault(tmp_path, step, check, good, bad, mine, main, verdict, origin):
    records = {"good": good, "bad": bad}
    ours, theirs = ({"base": good, "v": records[which]} for which in (mine, main))
    variant = judged(tmp_path, ours, other_build=theirs).variants["v"]
    assert getattr(variant, step.section)[check].verdict == verdict
    assert variant.origin == origin


def test_the_resolver_finds_every_side(tmp_path):
    variants = dict.fromkeys(["base", "v"], answers(20))
    made = folders(tmp_path, variants, reference=reference(20), other_build=variants)
    labels = {name: [side.label for side in resolve(own).usable] for name, own in made.items()}
    assert labels["base"] == ["the reference", "base on main"]
    assert labels["v"] == ["base", "the reference", "v on main"]


def test_a_side_that_should_be_there_and_is_not_is_an_error(tmp_path):
    variants = {"base": answers(20)}
    own = folders(tmp_path, variants, other_build=variants)["base"]
    shutil.rmtree(own.run.against.path)
    sides = resolve(own)
    assert sides.usable == []
    assert [(found.verdict, found.kind) for found in sides.problems] == [("error", "file_lost")]


def test_random_weights_diverge_if_all_options_lose_alike(tmp_path):
    sides = {"base": likelihoods(0.8), "v": likelihoods(0.8, babbles=range(60))}
    result = judged(tmp_path, sides, gated={"known_answers": False})
    assert result.variants["v"].lead("fail").kind == "diverges"


@pytest.mark.parametrize(("tokens", "verdict"), [(128, "fail"), (129, "pass")])
def test_bounded_replay_may_diverge_more_only_where_it_is_inexact(tmp_path, tokens, verdict):
    babbling = likelihoods(0.8, babbles=range(60))
    ours = [answer.model_copy(update={"prompt_tokens": tokens}) for answer in babbling]
    replay = {"enable-decoder-swa-bounded-replay": True}
    sides = {"base": likelihoods(0.8), "v": ours}
    result = judged(tmp_path, sides, args=replay, gated={"known_answers": False})
    assert result.variants["v"].verdict == verdict
