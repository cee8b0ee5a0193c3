import math

import pytest

from graphgate import InputError, verdict
from graphgate.steps.evals import likelihood
from graphgate.store.answers import Answer
from made_runs import likelihoods, make
from support import scripted


def steps(*tops):
    return [(next(iter(top)), {token: math.log(p) for token, p in top.items()}) for top in tops]


@pytest.mark.parametrize(
    ("reply", "of_b"),
    [
        (steps({"B": 0.5, " B": 0.3, "A": 0.2}), 0.8),
        (steps({" Answer": 0.9, " B": 0.1}, {":": 1}, {" A": 0.5, " B": 0.5}), 0.55),
        (steps({"**": 1}, {"(B": 0.6, "C.": 0.4}), 0.6),
        (steps({"A": 0.99}), 0),  # B is outside the top tokens
        (steps({"B": 0.7, "A": 0.3}, {")": 1}, {" C": 1}), 0.7),  # only the first letter counts
        (steps({"I": 1}, {" think": 1}, {" B": 0.9, " A": 0.1}), 0.9),
        (steps({"C": 1}, {"ertainly": 1}, {" B": 1}), 1),
        (steps({"Z": 1}, {" B": 1}), 1),  # no option
        (steps({"garbage": 0.99, "B": 0.01}), 0.1),
        (steps({"<think>": 1}, {"A": 1}, {"</think>": 1}, {"B": 1}), 1),
    ],
)
def test_the_probability_of_an_option(reply, of_b):
    chances = likelihood.options(likelihood.after_thinking(reply), 10)
    assert Answer(id="q").with_options(chances, "B").credit == pytest.approx(of_b)


def quick(project, count=300, **more):
    own = {"benchmark": "mmmu_pro", "scoring": "likelihood"}
    return project.choice(count, None) | own | more


@pytest.mark.slow
def test_a_loss_of_4_points_fails_and_healthy_noise_passes(project):
    variants = {
        "base": scripted(),
        "int8": scripted(jitter=0.078),
        "v": scripted(sure=0.76, jitter=0.078),
    }
    file = project.suite(variants, evals={"quick": quick(project)})
    done = project.cli("run", file, "--out", project.out)
    base, int8, worse = (v["evals"]["quick"] for v in project.result()["variants"].values())
    assert [scored["verdict"] for scored in (base, int8, worse)] == ["pass", "pass", "fail"]
    assert worse["score"] is None
    assert worse["completion_tokens"] == 900
    assert int8["visible_loss"] < 0.1
    change = worse["comparison"]
    assert change["difference"] == pytest.approx(-0.04, abs=0.01)
    assert change["scores"] is None
    assert 0.01 < change["divergence"] < 0.05
    assert change["flips"] == 0
    assert list(change["by_subject"]) == ["Art", "Music"]
    assert list(change["by_images"]) == ["1"]
    for says in ("points less likely", "Music", "moved most", change["moved"][0][0]):
        assert says in done.stdout
        assert says in (project.out / "report.html").read_text()
    assert "100.0%" not in done.stdout + done.stderr + (project.out / "summary.md").read_text()
    for body in (e["body"] for e in project.events("chat") if e["number"] is not None):
        assert body["max_tokens"] == 5
        assert body["chat_template_kwargs"]["thinking"] is False
        assert not {"logprob_start_len", "echo", "continue_final_message"} & body.keys()


@pytest.mark.slow
def test_it_goes_first_reads_the_same_data_and_under_fast_ends_the_variant(project):
    evals = {
        "mmmu_pro": project.choice(40),
        "quick": {"benchmark": "mmmu-pro", "scoring": "likelihood"},
    }
    project.suite({"base": scripted(), "v": scripted(sure=0.3)}, evals=evals)
    variant = project.run(fast=True).variants["v"]
    assert [(name, scored.verdict) for name, scored in variant.evals.items()] == [
        ("quick", "fail"),
        ("mmmu_pro", "skip"),
    ]
    assert variant.evals["mmmu_pro"].answered == 0


@pytest.mark.slow
def test_a_reference_holds_the_probabilities(project):
    project.suite({"base": scripted(), "v": scripted(sure=0.5)}, evals={"q": quick(project, 40)})
    assert project.cli("record", project.file, "--to", "ref.json").returncode == 0
    assert len(project.questions_asked()) == 40
    for name, expected in (("base", "pass"), ("v", "fail")):
        assert project.run(out=name, variants=[name], reference="ref.json").verdict == expected
    project.suite({"base": scripted(sure=0.5)}, evals={"q": quick(project, 40)})
    done = project.cli("record", project.file, "--to", "ref.json")
    assert done.returncode == 3
    assert "30.0 points under the file" in done.stderr


@pytest.mark.parametrize(
    ("evals", "says"),
    [
        ({"q": {"benchmark": "gsm8k", "scoring": "likelihood"}}, "gsm8k has no options"),
        ({"q": {"benchmark": "drawn", "scoring": "likelihood", "top_p": 0.5}}, "no effect here"),
        ({"q": {"benchmark": "mmmu"}}, "did you mean .*mmmu_pro"),
        ({"quick": {}}, "add `benchmark: "),
        ({"probes": {"benchmark": "drawn"}}, "another kind of check"),
        ({"../q": {"benchmark": "drawn"}}, "can't name a folder"),
    ],
)
def test_bad_evals_are_refused(project, evals, says):
    project.suite({"a": scripted(), "b": scripted()}, evals=evals)
    with pytest.raises(InputError, match=says):
        project.run()


def test_a_threshold_of_0_does_not_excuse_too_few_questions(tmp_path):
    folder = make(tmp_path, {"base": likelihoods(0.8, 5), "v": likelihoods(0.01, 5)})
    manifest = folder.manifest()
    manifest.settings.evals["e"].threshold = 0
    result = verdict.judge(folder, manifest)
    assert result.variants["v"].lead("error").kind == "too_few_to_compare"


@pytest.mark.slow
def test_with_random_weights_a_divergence_fails_from_end_to_end(project):
    keys = {"known_answers": False, "drift_tolerance": 0.02, "evals": {"q": quick(project, 8)}}
    project.suite({"base": scripted(), "v": scripted(sure=0.99)}, **keys)
    assert project.run().variants["v"].lead("fail").kind == "diverges"
