import json
import shutil

import numpy as np
import pytest

import nights
from browser import opened
from graphgate.stats import step_changes
from graphgate.tools.history import history, showing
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


def night(project, number):
    return project.path / f"night-{number}/result.json"


def own(result):
    return result["variants"]["variant-0"]


def crash(result):
    own(result).update(verdict="error", reason="It ran out of memory.", evals={}, probes={})


def fall(result):
    own(result).update(verdict="fail", reason="It loses 14 points.")
    own(result)["evals"]["mmmu_pro"].update(verdict="fail", score=0.63, interval=[0.56, 0.7])


@pytest.mark.slow
def test_the_morning_after_a_fall(project):
    nights.write(project.path, 14, 1)
    edit(night(project, 12), fall)
    edit(night(project, 13), crash)
    project.write("night-12/report.html", "the report")
    said = project.cli("history", ".", "--out", "site").stdout
    assert said.startswith("variant-0 of simulated is failing.")
    assert "failing since 2026-01-13 (1 run).\n  It loses 14 points." in said
    assert "last on 2026-01-14: It ran out of memory." in said
    assert f"--good {nights.commit(11)} --bad {nights.commit(12)}" in said
    assert "No step change" not in said
    with opened(project.path / "site/history.html", width=375) as page:
        assert page.evaluate("() => document.documentElement.scrollWidth") == 375
        assert page.locator("circle.fail").count() == 1  # not GSM8K's too
        assert page.locator(f"a[href$='/commit/{nights.commit(11)}']").count() == 2
        page.get_by_role("link", name="2026-01-13").click()
        assert page.inner_text("body") == "the report"


def test_a_fail_stands_until_the_same_check_passes(project):
    nights.write(project.path, 4, 2)
    for number in range(4):
        edit(night(project, number), lambda result: result.update(suite="qwen2.5-vl"))
    edit(night(project, 1), fall)
    edit(night(project, 2), lambda result: own(result).update(evals={}))
    edit(night(project, 3), lambda result: result["variants"].pop("variant-0"))
    assert showing.tonight(history([project.path])) == "variant-0 of qwen2.5-vl is failing"
    night(project, 1).write_text("{")
    assert showing.tonight(history([project.path])).startswith("1 of the runs could not be read")


def test_nights_with_no_verdict_are_no_sign_of_health(project):
    nights.write(project.path, 24, 1)
    for number in range(12, 24):
        edit(night(project, number), crash)
    found = history([project.path])
    assert showing.tonight(found) == "variant-0 of simulated has no verdict"
    assert "No verdict in 12 runs" in showing.about(found.troubles[0])[1]
    assert found.troubles[0].bisect is None


def test_no_fall_is_lost_to_links_stray_files_or_a_new_eval(project):
    nights.write(project.path / "all", 40, 1, step_at=20)
    for number in range(40):
        folder = project.path / f"all/night-{number}"
        if number < 20:
            edit(folder / "result.json", lambda result: own(result)["evals"].pop("gsm8k"))
        (project.path / "kept").mkdir(exist_ok=True)
        (project.path / f"kept/{number}").symlink_to(folder)
    project.write("kept/result.json", "{}")
    (project.path / "kept/again").symlink_to(project.path / "kept")
    found = history([project.path / "kept"])
    assert [step.figure for step in found.series[0].steps] == ["mmmu_pro"]
    assert len(found.series[0].runs) == 40
    assert len(found.left_out) == 1


def test_a_run_that_cannot_be_true_is_named_and_left_out(project):
    nights.write(project.path, 6, 1)
    for number, score in enumerate((float("nan"), 1e308)):
        edit(night(project, number), lambda r, s=score: own(r)["evals"]["gsm8k"].update(score=s))
    edit(night(project, 2), lambda result: result.update(started="0001-01-01T00:00:00+02:00"))
    night(project, 3).unlink()
    night(project, 3).symlink_to(night(project, 3))
    found = history([project.path])
    assert [f"night-{n}" in cause for n, cause in enumerate(found.left_out)] == [True] * 4
    assert "2 runs" in showing.page(found, project.path)


def test_bisect_is_not_offered_for_a_gain(project):
    nights.write(project.path, 40, 1, step_at=20)
    for number in range(40):
        date = f"{2066 - number}-01-01T00:00:00Z"
        edit(night(project, number), lambda result, date=date: result.update(started=date))
    (step,) = history([project.path]).series[0].steps
    assert step.after > step.before
    assert step.bisect is None


@pytest.mark.parametrize(
    ("version", "commit"), [("0.5.23", "v0.5.23"), ("0.5.24.dev9+gabc1234de", "abc1234de")]
)
def test_the_commit_is_sglangs_and_not_that_of_the_suites(project, version, commit):
    nights.write(project.path, 1, 1)
    edit(night(project, 0), lambda result: result.update(engine={"ref": "the installed SGLang"}))
    edit(night(project, 0), lambda result: own(result).update(sglang_version=version))
    assert history([project.path]).series[0].runs[0].commit == commit
