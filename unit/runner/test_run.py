"""The main job, on real processes and sockets."""

import json
import os
import pty
import subprocess
import sys

import pytest

from graphgate import InputError
from support import scripted

pytestmark = pytest.mark.slow


def test_one_variants_failure_does_not_stop_the_others(project):
    variants = {"ok": scripted(right=8), "bad": scripted(right=7), "dead": scripted(crash_with=[])}
    done = project.cli("run", project.suite(variants | {"last": scripted()}), "--out", project.out)
    result = project.result()
    assert (done.returncode, result["format"], result["verdict"]) == (1, 2, "fail")
    verdicts = {name: variant["verdict"] for name, variant in result["variants"].items()}
    assert verdicts == {"ok": "pass", "bad": "fail", "dead": "error", "last": "pass"}
    assert result["reason"] == (
        "bad scores under its threshold on gsm8k. 7 of 10 right; the threshold 0.8 needs 8 of 10."
        " No verdict: dead."
    )
    row = next(line.split() for line in done.stdout.splitlines() if line.startswith(" bad"))
    assert row[:9] == ["bad", "gsm8k", "70.0%", "7/10", "39.7%", "to", "89.2%", "0", "145"]
    assert "ok gsm8k: 10/10 answered, 80.0% right so far" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr
    for name in ("summary.md", "junit.xml", "report.html", "variants/bad/server.log"):
        assert (project.out / name).stat().st_size


def test_the_result_records_what_was_run(project):
    variant = scripted({"tp-size": 2, "trust-remote-code": True, "disable-radix-cache": False})
    project.suite({"base": variant}, preset={"temperature": 0.6}, evals={"gsm8k": project.math()})
    result = project.run()
    base, launch = result.variants["base"], project.events("launch")[0]
    assert base.command[1:] == launch["argv"]
    assert base.command[-3:] == ["--tp-size", "2", "--trust-remote-code"]
    assert (result.versions["sglang"], result.versions["sgl_eval"]) == ("0.5.23", "0.1.3")
    sent = project.events("chat")[-1]["body"]
    assert base.evals["gsm8k"].sampling == {k: sent[k] for k in sent.keys() - {"model", "messages"}}
    assert (sent["temperature"], sent["max_tokens"]) == (0.6, 4096)
    manifest = json.loads((project.out / "run.json").read_text())
    assert manifest["settings"]["evals"]["gsm8k"]["ids"][:2] == ["gsm8k-0", "gsm8k-1"]


def test_odd_replies_keep_their_grades_and_are_counted(project):
    script = scripted(cut_off=[0, 1], texts={"1": "Let me th", "2": "", "3": "I refuse."})
    project.suite(
        {"base": script}, evals={"gsm8k": project.math(threshold=0.7, max_truncated="10%")}
    )
    gsm8k = project.run().variants["base"].evals["gsm8k"]
    assert (gsm8k.correct, gsm8k.truncated, gsm8k.empty, gsm8k.unparsed) == (7, 2, 1, 1)
    assert (gsm8k.verdict, gsm8k.reason) == (
        "fail",
        "base has too many truncated replies on gsm8k. "
        "2 of 10 replies truncated; the limit allows 1.",
    )
    assert sorted(project.questions_asked()) == list(range(10))


def test_nothing_is_asked_before_a_generation_succeeds(project):
    project.suite({"base": scripted(warm_up=1.5)})
    gsm8k = project.run().variants["base"].evals["gsm8k"]
    assert (gsm8k.verdict, gsm8k.retries) == ("pass", 0)


def test_only_named_variants_and_evals_run(project):
    variants = {"base": scripted(), "extra": scripted() | {"optional": True}}
    project.suite(variants, evals={"gsm8k": project.math(), "mmmu_pro": project.choice()})
    result = project.run(evals=["MMMU-Pro"])
    assert [(name, [*v.evals]) for name, v in result.variants.items()] == [("base", ["mmmu_pro"])]
    assert [*project.run(out="other", variants=["extra"], evals=["gsm8k"]).variants] == ["extra"]
    with pytest.raises(InputError, match="did you mean extra"):
        project.run(variants=["exrta"])


@pytest.mark.parametrize("suffix", ["", "/v1/"])
def test_a_running_server_is_used_and_left_running(project, monkeypatch, suffix):
    project.suite({"base": scripted(), "other": scripted()})
    with project.serving("--api-key", "letmein-123") as (url, server):
        assert "401" in project.run(base_url=url + suffix, out="no-key").reason
        monkeypatch.setenv("GRAPHGATE_API_KEY", "letmein-123\r")
        result = project.run(base_url=url + suffix)
        assert server.poll() is None
    assert (result.verdict, [*result.variants]) == ("pass", ["base"])
    assert project.events("chat")[-1]["body"]["model"] == "served/name"
    assert len(project.events("launch")) == 1
    assert result.notes == ["the server answers as served/name, not org/model"]


def test_a_reader_that_goes_away_costs_neither_the_run_nor_its_exit_code(project):
    with project.start("run", project.suite(), "--out", project.out) as run:
        run.stdout.close()
    assert (run.returncode, project.result()["verdict"]) == (0, "pass")


def test_one_eval_fills_the_slots_that_anothers_tail_leaves(project):
    evals = {"gsm8k": project.math(6, 1, concurrency=2), "mmmu_pro": project.choice(1, 1)}
    project.suite({"base": scripted(choice_delay=3, delay=0.2)}, evals=evals)
    assert project.run().verdict == "pass"
    asked = [event for event in project.events("chat") if event["number"] is not None]
    assert sorted(event["body"]["max_tokens"] for event in asked) == [4096] * 6 + [32768]
    assert [event["running"] for event in asked[1:]].count(1) > 1  # each beside the long answer


def test_concurrency_is_a_ceiling(project):
    project.suite({"base": scripted(delay=0.2)}, evals={"gsm8k": project.math(concurrency=3)})
    project.run()
    assert max(event["running"] for event in project.events("chat")) == 2


def test_variants_run_side_by_side_on_gpus_of_their_own(project):
    variants = {name: scripted({"tp-size": 2}, delay=2) for name in ("a", "b", "c")}
    keys = project.installed(gpus=5)
    project.write("gpus/gpu-1", "22592 9000")  # someone else's
    assert project.cli("run", project.suite(variants, **keys)).returncode == 0
    launches = project.events("launch")
    assert {launch["env"]["CUDA_VISIBLE_DEVICES"] for launch in launches[:2]} == {"0,2", "3,4"}
    first_done = min(e["time"] for e in project.events("chat") if e["number"] is not None) + 2
    assert launches[1]["time"] < first_done < launches[2]["time"]


def test_a_terminal_gets_a_live_bar(project):
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "graphgate",
        "run",
        project.suite({"base": scripted(delay=0.5)}),
    ]
    env = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env) as run:
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):
            while True:
                shown += os.read(ours, 4096)
    os.close(ours)
    assert run.returncode == 0
    assert b"\x1b[?25l" in shown
    assert b"100.0% right so far" in shown
