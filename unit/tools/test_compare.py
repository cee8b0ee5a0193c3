"""Variants and runs are compared question by question."""

import json

import pytest

from support import scripted

pytestmark = pytest.mark.slow

BASE = scripted(wrong=[0])
WORSE = scripted(wrong=[1, 3, 5, 7, 9, 11, 13], cut_off=[1])


def run(project, variants, out):
    project.suite(variants, evals={"mmmu_pro": project.choice(20, 0.5)})
    return project.run(out=out)


def test_a_variant_is_compared_with_the_baseline(project):
    result = run(project, {"base": BASE, "v": WORSE, "same": BASE}, "a")
    assert result.verdict == "pass"
    comparison = result.variants["v"].evals["mmmu_pro"].comparison
    assert comparison.difference == -0.3
    assert comparison.gained == ["q0"]
    assert comparison.truncated == (0, 1)
    assert comparison.p_value == 18 / 256
    assert comparison.p_corrected == 2 * 18 / 256
    assert comparison.by_subject["Art"].model_dump() == {
        "questions": 10,
        "correct_before": 10,
        "correct_after": 3,
        "difference": -0.7,
    }
    assert comparison.by_images["1"].questions == 20


def test_a_variant_of_another_run_is_compared_with_the_first_runs_baseline(project):
    run(project, {"base": BASE}, "a")
    run(project, {"other": WORSE}, "b")
    printed = json.loads(project.cli("compare", "a", "b", "--json").stdout)
    assert printed["mmmu_pro"]["other"]["against"] == "base"
    assert printed["mmmu_pro"]["other"]["lost"] == ["q1", "q3", "q5", "q7", "q9", "q11", "q13"]

    done = project.cli("compare", "a", "b")
    assert done.returncode == 0
    assert "7 right to wrong: q1, q3" in done.stdout
    about_a, about_b, _, header, _, row, *_ = done.stdout.splitlines()
    assert about_a.endswith("org/model, on SGLang 0.5.23")
    assert about_b.endswith("org/model, on SGLang 0.5.23")
    assert header.split()[0] == "eval"
    assert row.split()[:5] == ["mmmu_pro", "base", "other", "95.0%", "65.0%"]
    assert project.cli("compare", "a", project.path).returncode == 2
