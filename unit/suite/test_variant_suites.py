"""Variants with their own model, command, preset or evals."""

import json

import pytest

from graphgate import InputError
from support import SERVER, scripted


def tokenizer(project, model, *tokens):
    vocabulary = {token: number for number, token in enumerate(tokens)}
    project.write(f"{model}/tokenizer.json", json.dumps({"model": {"vocab": vocabulary}}))


@pytest.mark.slow
def test_a_quantised_copy_is_held_against_the_full_model(project):
    own = {
        "model": "org/model-FP8",
        "command": [*SERVER, "--dtype", "half"],
        "preset": {"temperature": 0.5},
        "evals": {
            "gsm8k": {"threshold": 0.7, "margin": "30%"},
            "MMMU-Pro": None,
            "drawn": {"threshold": 1},
        },
    }
    variants = {"base": scripted(), "fp8": scripted(right=45) | own, "child": {"extends": "fp8"}}
    evals = {"gsm8k": project.math(60, 0.9), "mmmu_pro": project.choice()}
    file = project.suite(variants, evals=evals)
    done = project.cli("run", file, "--out", project.out)
    assert (done.returncode, "org/model-FP8 keeps 75.0% of what org/model gets" in done.stdout) == (
        0,
        True,
    )
    results = project.result()["variants"]
    assert [[*own["evals"]] for own in results.values()] == [
        ["gsm8k", "mmmu_pro"],
        *[["gsm8k", "drawn"]] * 2,
    ]
    assert [
        "org/model-FP8" in e["argv"] and "half" in e["argv"] for e in project.events("launch")
    ] == [False, True, True]
    sent = [e["body"]["temperature"] for e in project.events("chat") if e["number"] == 59]
    assert sent == [0, 0.5, 0.5]
    for name in variants:
        project.run(variants=[name], out=name)
    assert project.cli("report", *variants).returncode == 0
    assert project.cli("isolate", file, "--variant", "fp8").returncode == 2


@pytest.mark.slow
@pytest.mark.parametrize(("tokens", "verdict"), [("ab", "fail"), ("ba", "pass")])
def test_drift_is_skipped_where_the_tokenizers_differ(project, tokens, verdict):
    tokenizer(project, "full", *"ab")
    tokenizer(project, "other", *tokens)
    variants = {"base": scripted(), "v": scripted(image_drift=2) | {"model": "other"}}
    project.suite(variants, model="full", probes=["image"])
    variant = project.run().variants["v"]
    assert (variant.verdict, "different tokenizers" in str(variant.notes)) == (
        verdict,
        verdict == "pass",
    )


@pytest.mark.slow
def test_a_reference_of_another_model_needs_leave(project):
    evals = {"gsm8k": project.math(100, None)}
    assert (
        project.cli(
            "record", project.suite(evals=evals), "--repeats", 2, "--to", "r.json"
        ).returncode
        == 0
    )
    project.suite({"base": scripted(right=60)}, model="org/model-FP8", evals=evals)
    with pytest.raises(InputError, match="--reference-model org/model"):
        project.run(reference="r.json")
    result = project.run(reference="r.json", reference_model="org/model")
    comparison = result.variants["base"].evals["gsm8k"].comparison
    assert (result.verdict, comparison.models, comparison.kept) == (
        "fail",
        ("org/model", "org/model-FP8"),
        0.6,
    )


@pytest.mark.parametrize(
    ("own", "says"),
    [
        ({"evals": {"gsm8k": {"examples": 5}}}, "with its own `examples`, v could not be compared"),
        ({"evals": {"gsm8k": {"treshold": 1}}}, "did you mean threshold"),
        ({"evals": {"drawn": {}}}, "nothing to compare it with"),
        ({"preset": "nobody/has-this"}, r"suite.yaml:\d+: there is no preset"),
        ({"command": ["no-such-program"]}, "there is no program"),
    ],
)
def test_what_is_refused(project, own, says):
    project.suite({"base": scripted(), "v": own})
    with pytest.raises(InputError, match=says):
        project.run()
