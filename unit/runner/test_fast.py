import pytest

from graphgate import InputError
from support import scripted

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("right", "verdict"), [(8, "pass"), (5, "fail")])
def test_it_stops_once_settled_and_aborts_the_rest(project, right, verdict):
    project.suite({"base": scripted(right=right, hang=[8, 9])})
    gsm8k = project.run(fast=True).variants["base"].evals["gsm8k"]
    assert (gsm8k.verdict, gsm8k.score, gsm8k.interval) == (verdict, None, None)
    assert gsm8k.bounds == (right / 10, (right + 2) / 10)
    rids = {event["body"]["rid"] for event in project.events("chat") if event["number"] in (8, 9)}
    assert {event["rid"] for event in project.events("abort")} == rids
    assert f"{right}0.0% to " in (project.out / "summary.md").read_text()


def test_a_fast_run_can_be_resumed_to_the_exact_score(project):
    project.suite(evals={"gsm8k": project.math(200, 0.01, concurrency=1)}, fast=False)
    with project.serving(delay=0.02) as (url, _):
        assert project.run(fast=True, base_url=url).variants["base"].evals["gsm8k"].answered < 200
        assert project.run(resume=True, base_url=url).variants["base"].evals["gsm8k"].score == 1


def test_a_failed_probe_ends_its_variant(project):
    variants = {"base": scripted(), "blind": scripted(fault="blind")}
    project.suite(variants, probes=["image"], evals={"gsm8k": project.math(threshold=1)}, fast=True)
    blind = project.run().variants["blind"]
    assert (blind.verdict, blind.evals["gsm8k"].verdict) == ("fail", "skip")
    assert len(project.questions_asked()) == 10


def test_record_then_gate_against_the_reference(project):
    wrong = list(range(0, 200, 5))
    variants = {"base": scripted(wrong=wrong), "worse": scripted(wrong=[*wrong, *range(1, 200, 7)])}
    variants["blind"] = scripted(wrong=wrong, fault="blind")
    evals = {"gsm8k": project.math(200, 0.6, concurrency=4)}
    project.suite(variants, probes=["image"], evals=evals)
    done = project.cli("record", project.file, "--repeats", 4, "--to", "refs/a.json")
    assert (done.returncode, len(project.events("launch"))) == (0, 1)
    assert len(project.questions_asked()) == 800
    assert "false-alarm rate of 0.00%" in done.stdout
    assert "Suggested threshold: 0.7" in done.stdout
    text = (project.path / "refs/a.json").read_text()
    assert '"gsm8k-1": [4,[11,11,11,11]]' in text
    assert "add one" not in text

    result = project.run(fast=True, reference="refs/a.json", variants=["base", "worse"])
    base, worse = (result.variants[name].evals["gsm8k"] for name in ("base", "worse"))
    assert (base.verdict, worse.verdict) == ("pass", "fail")
    assert worse.reason.startswith("worse answers gsm8k worse than the reference")

    project.forget()
    result = project.run(out="alone", reference="refs/a.json", variants=["blind"])
    assert "the reference reads" in result.variants["blind"].probes["image"].reason
    assert result.variants["blind"].evals["gsm8k"].score == 0.8
    assert set(project.questions_asked()[:2]) <= {199, 198, 197, 196}  # the long ones first

    project.suite({"base": variants["blind"]}, probes=["image"], evals=evals)
    assert "unlike the reference" in project.run(out="itself", reference="refs/a.json").reason

    evals = {"gsm8k": project.math(199, 0.6, temperature=1)}
    project.suite(variants, model="other/model", evals=evals)
    with pytest.raises(InputError) as refused:
        project.run(out="refused", reference="refs/a.json")
    for why in ("the model was org/model", "the questions differ", "temperature was 0.0"):
        assert why in str(refused.value)


def test_a_variant_stops_early_where_the_reference_is_like_the_baseline(project):
    evals = {"gsm8k": project.math(200, 0.6, concurrency=4)}
    project.suite({"base": scripted(), "v": scripted(delay=0.01)}, evals=evals)
    assert project.cli("record", project.file, "--repeats", 2, "--to", "a.json").returncode == 0
    result = project.run(fast=True, reference="a.json")
    assert result.verdict == "pass"
    assert result.variants["v"].evals["gsm8k"].answered < 150


def test_record_writes_nothing_over_another_file_or_from_a_broken_run(project):
    project.suite({"base": scripted(failures={1: ["400"]})})
    assert project.cli("record", project.file, "--to", project.file).returncode == 2
    assert not project.events("launch")
    assert project.cli("record", project.file, "--repeats", 2, "--to", "ref.json").returncode == 3
    assert not (project.path / "ref.json").exists()
