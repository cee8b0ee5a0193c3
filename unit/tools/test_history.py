import json
import shutil

import numpy as np
import pytest
import yaml

import from_wheel
import nights
from browser import opened
from graphgate.stats import step_changes
from graphgate.tools.history import history
from support import ROOT, scripted


@pytest.mark.slow
@pytest.mark.parametrize("step_at", [37, None])
def test_the_page_finds_a_planted_step_and_none_in_flat_nights(project, step_at):
    nights.write(project.path / "kept", 60, 2, step_at)
    done = project.cli("history", "kept", "--out", "site")
    with opened(project.path / "site/history.html", width=375) as page:
        found = page.locator("p.found").all_inner_texts()
        assert (page.locator("path.step").count(), page.locator("svg").count()) == (len(found), 8)
        assert page.evaluate("() => document.documentElement.scrollWidth") == 375
        if step_at is None:
            assert (found, page.inner_text("#headline")) == ([], "No step change in 60 runs")
            return
    (sentence,) = found
    assert sentence.startswith("variant-1: mmmu_pro fell from 77.")
    assert f"between commits {nights.commit(36)} and {nights.commit(37)}" in sentence
    assert (sentence in done.stdout, "Next: graphgate bisect simulated" in done.stdout) == (
        True,
        True,
    )


def test_steps_are_found_within_their_stated_place_and_seldom_by_luck():
    rng, planted = np.random.default_rng(0), 3.0 * (np.arange(60) >= 20)
    flat = [step_changes.find(rng.normal(0, 0.9, 60), 0.5, 0.01) for _ in range(300)]
    found = [step_changes.find(rng.normal(0, 0.9, 60) - planted, 0.5, 0.01) for _ in range(100)]
    assert sum(map(bool, flat)) <= 6
    assert sum(any(s.earliest <= 20 <= s.latest for s in steps) for steps in found) >= 95
    there_and_back = np.repeat([80.0, 77, 80], [20, 25, 15])
    assert [step.at for step in step_changes.find(there_and_back, 0.5, 0.01)] == [20, 45]


def edit(path, change):
    result = json.loads(path.read_text())
    change(result)
    path.write_text(json.dumps(result))


def test_other_settings_damaged_runs_and_false_alarms(project):
    nights.write(project.path, 6, 1)
    files = [project.path / f"night-{night}/result.json" for night in range(6)]
    for path, verdict in zip(files, ["pass", "fail", "pass", "fail"], strict=False):
        edit(
            path,
            lambda r, v=verdict: r["variants"]["variant-0"]["evals"]["mmmu_pro"].update(verdict=v),
        )
    for path in files[:3]:  # the fourth fails on a commit of its own, which is no false alarm
        edit(path, lambda result: result.update(commit="c" * 40))
    edit(files[4], lambda result: result["variants"]["variant-0"].update(args={"tp-size": "2"}))
    files[5].write_text(files[5].read_text()[:100])
    found = history([project.path, files[0]])
    assert [(len(own.runs), own.differs_in) for own in found.series] == [(4, []), (1, ["flags"])]
    assert found.series[0].false_alarms["eval mmmu_pro"].model_dump() == {"runs": 3, "fails": 1}
    assert [str(files[5]) in cause for cause in found.left_out] == [True]
    assert [project.cli("history", path).returncode for path in (files[5], "nowhere")] == [2, 2]


@pytest.mark.slow
def test_real_run_folders_of_this_release_and_of_the_first(project):
    shutil.copytree(ROOT / "unit/store/format-1", project.path / "runs/old-20260102-030405-1")
    quick = project.choice(40, None) | {"benchmark": "mmmu_pro", "scoring": "likelihood"}
    project.suite(
        {"base": scripted(), "v": scripted(sure=0.795)}, probes="text", evals={"q": quick}
    )
    project.run(out="runs/new")
    (project.path / "runs/new/result.json").unlink()  # as if it had been killed
    found = json.loads(project.cli("history", "runs", "--json").stdout)
    old, _, base, variant = (own["runs"][0] for own in found["series"])
    assert (old["date"][:7], old["figures"]["mmmu_pro"]["kind"]) == ("2026-01", "score")
    assert base["figures"]["q, since the first run"]["value"] == 0
    assert variant["figures"]["q, against base"]["value"] == pytest.approx(-0.5, abs=0.01)
    assert {"median drift", "memory", "time"} < variant["figures"].keys()


def test_the_nightly_workflow_keeps_each_nights_results(project):
    steps = yaml.safe_load((ROOT / ".github/workflows/nightly.yml").read_text())["jobs"]["keep"][
        "steps"
    ]
    assert any(step.get("run", "").startswith("ci/keep-results runs kept") for step in steps)
    from_wheel.run("git", "init", "-q", "--bare", "remote")
    for night in "12":
        project.write("runs/suite/result.json", night)
        from_wheel.run(
            ROOT / "ci/keep-results", "runs", f"kept-{night}", project.path / "remote", night
        )
    assert [path.read_text() for path in sorted(project.path.glob("kept-2/suite/*/*"))] == [
        "1",
        "2",
    ]
