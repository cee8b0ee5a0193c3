import json

import pytest

from support import scripted

pytestmark = pytest.mark.slow


def test_runs_and_variants_are_compared_question_by_question(project):
    variants = {
        "base": scripted(wrong=[0]),
        "v": scripted(wrong=[1, 3, 5, 7, 9, 11, 13], cut_off=[1]),
    }
    project.suite(
        variants | {"same": scripted(wrong=[0])}, evals={"mmmu_pro": project.choice(20, 0.5)}
    )
    result = project.run()
    within = result.variants["v"].evals["mmmu_pro"].comparison
    assert (result.verdict, within.difference, within.gained, within.truncated) == (
        "pass",
        -0.3,
        ["q0"],
        (0, 1),
    )
    assert (within.p_value, within.p_corrected) == (18 / 256, 2 * 18 / 256)
    assert within.by_subject["Art"].model_dump() == {
        "questions": 10,
        "correct_before": 10,
        "correct_after": 3,
        "difference": -0.7,
    }
    assert within.by_images["1"].questions == 20

    project.suite({"other": variants["v"]}, evals={"mmmu_pro": project.choice(20, 0.5)})
    project.run(out="b")
    between = json.loads(project.cli("compare", project.out, "b", "--json").stdout)["mmmu_pro"][
        "other"
    ]
    assert (between["against"], between["lost"]) == ("base", within.lost)
    done = project.cli("compare", project.out, "b")
    assert (done.returncode, "7 right to wrong: q1, q3" in done.stdout) == (0, True)
    first, second, _, header, _, row, *_ = done.stdout.splitlines()
    assert [line.endswith("org/model, on SGLang 0.5.23") for line in (first, second)] == [True] * 2
    assert (header.split()[0], row.split()[:5]) == (
        "eval",
        ["mmmu_pro", "base", "other", "95.0%", "65.0%"],
    )
    assert project.cli("compare", project.out, project.path).returncode == 2
