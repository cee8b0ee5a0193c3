"""Ways to a pass without evidence, from end to end. Each stands for a kind."""

import json
import signal
import subprocess

import pytest

from graphgate import InputError
from graphgate.common.drawing import WORDS
from graphgate.launch.ports import free_port
from support import SCRIPTED, SERVER, scripted, wait_for

pytestmark = pytest.mark.slow

GRAPH = {"cuda-graph-backend-prefill": "breakable"}
BUCKETS = GRAPH | {"cuda-graph-bs-prefill": [128, 256]}


@pytest.mark.parametrize(
    ("base", "variant", "only", "verdict", "says"),
    [
        ({"rambles": True}, {"rambles": True, "no_logprobs": True}, [], "error", "none of"),
        ({}, {"rambles": True}, ["v"], "error", "none of"),
        ({"rambles": True}, {}, ["base"], "error", "none of"),
        ({"thinks": True}, {"thinks": True, "fault": "blind"}, [], "error", "still thinking"),
        ({}, {"text_only": True}, [], "error", "takes no images, though base does"),
        ({"text_only": True}, {"text_only": True}, [], "pass", ""),
        ({}, {"logprob": None}, [], "error", "null, NaN or infinite"),
        ({}, {"logprob": float("nan")}, [], "error", "null, NaN or infinite"),
        ({"logprob": float("-inf")}, {"logprob": float("-inf")}, [], "error", "null, NaN or"),
        ({}, {"image_drift": 6, "replay_drift": 2.5}, [], "fail", "image prompts"),
    ],
)
def test_probes(project, base, variant, only, verdict, says):
    variants = {"base": scripted(**base), "v": scripted(BUCKETS, **variant)}
    project.suite(variants, probes=["text", "image"], evals={"gsm8k": project.math(2)})
    assert project.run(variants=only).verdict == verdict
    assert says in (project.out / "summary.md").read_text()


def test_drift_in_one_graph_bucket_alone_fails(project):
    variants = {"base": scripted(), "v": scripted(BUCKETS, image_drift_at={256: 5})}
    project.suite(variants, probes=["buckets"])
    assert project.run().verdict == "fail"
    assert "256-token graph bucket" in (project.out / "summary.md").read_text()


@pytest.mark.parametrize(("probes", "verdict"), [(["text", "image"], "error"), (["text"], "pass")])
def test_a_build_that_has_lost_images_on_every_variant(project, probes, verdict):
    project.write("model/config.json", '{"model_type": "x", "vision_config": {}}')
    project.suite({"base": scripted(text_only=True)}, model="model", probes=probes)
    assert project.run().verdict == verdict


def test_a_server_that_says_one_word_for_every_image_reads_none(project):
    project.suite({"base": scripted(always=WORDS[0])}, probes=["text", "image"])
    result = project.run()
    assert result.verdict == "error"
    assert result.variants["base"].probes["image"].read == 1


def test_dummy_weights_whose_drift_only_warns_have_no_verdict(project):
    variants = {"base": scripted({"load-format": "dummy"}, rambles=True)}
    project.suite(variants, probes=["image"], drift_tolerance="warn")
    assert project.run().verdict == "error"


def record(project, script=None, count=40, threshold=0.75, **keys):
    evals = {"gsm8k": project.math(count, threshold)}
    project.suite({"base": scripted(**script or {})}, evals=evals, **keys)
    return project.cli("record", project.file, "--repeats", 2, "--to", "ref.json")


def test_a_reference_that_lacks_the_runs_image_probes(project):
    record(project, count=2, probes="text")
    variants = {"base": scripted(image_drift=6), "v": scripted(image_drift=6)}
    project.suite(variants, probes=["text", "image"], evals={"gsm8k": project.math(2)})
    result = project.run(variants=["v"], reference="ref.json")
    assert result.verdict == "error"
    assert "could not be compared" in result.reason


def test_a_broken_build_never_replaces_a_good_reference(project):
    record(project, count=40)
    good = (project.path / "ref.json").read_bytes()
    for threshold, says in ((0.75, "under its threshold"), (0, "and the file has 100.0%")):
        done = record(project, {"right": 0}, 40, threshold)
        assert done.returncode == 3
        assert says in done.stderr
        assert (project.path / "ref.json").read_bytes() == good
    assert record(project, {"right": 39}, 40).returncode == 0
    (kept,) = project.path.glob("runs/*/replaced-reference.json")
    assert kept.read_bytes() == good


def test_a_build_that_fails_a_references_probes_never_replaces_it(project):
    record(project, count=2, probes=["image"])
    good = (project.path / "ref.json").read_bytes()
    done = record(project, {"image_drift": 6}, 2, probes=["image"])
    assert done.returncode == 3
    assert "the probe image fails" in done.stderr
    assert (project.path / "ref.json").read_bytes() == good


def test_a_reference_under_the_suites_threshold_is_refused(project):
    assert record(project, {"right": 24}, 40, threshold=0.5).returncode == 0
    project.suite({"base": scripted(right=24)}, evals={"gsm8k": project.math(40, 0.75)})
    with pytest.raises(InputError, match=r"scores 60\.0%, under the threshold 0\.75"):
        project.run(fast=True, reference="ref.json")


@pytest.mark.parametrize(
    ("variant", "served", "verdict"),
    [
        ("graph", [], "error"),
        ("graph", ["--cuda-graph-backend-prefill", "breakable"], "pass"),
        ("eager", ["--cuda-graph-backend-prefill", "breakable"], "error"),
        ("chunked", [], "error"),
    ],
)
def test_someone_elses_server_is_held_against_the_variants_flags(project, variant, served, verdict):
    variants = {
        "eager": scripted({"cuda-graph-backend-prefill": "disabled"}),
        "graph": scripted(GRAPH),
        "chunked": scripted({"chunked-prefill-size": 32}),
    }
    project.suite(variants)
    with project.serving(*served) as (url, _):
        assert project.run(base_url=url, variants=[variant]).verdict == verdict


@pytest.mark.parametrize(
    ("variant", "served", "verdict"),
    [("plain", "breakable", "error"), ("plain", "disabled", "pass"), ("json", "breakable", "pass")],
)
def test_a_flag_that_is_left_out_or_given_as_json(project, variant, served, verdict):
    as_json = {"cuda-graph-config": {"prefill": {"backend": "breakable"}}}
    project.suite({"graph": scripted(GRAPH), "plain": scripted(), "json": scripted(as_json)})
    with project.serving("--cuda-graph-backend-prefill", served) as (url, _):
        assert project.run(base_url=url, variants=[variant]).verdict == verdict


def test_a_resume_needs_the_same_flags_once_the_server_has_answered(project):
    project.suite({"base": scripted({"chunked-prefill-size": 32})})
    port = free_port()
    assert project.run(base_url=f"http://127.0.0.1:{port}", deadline=2).verdict == "error"
    with project.serving("--chunked-prefill-size", "32", port=port) as (url, _):
        assert project.run(base_url=url, resume=True).verdict == "pass"
    refused = pytest.raises(InputError, match="chunked-prefill-size: 32 against")
    with project.serving(port=port) as (url, _), refused:
        project.run(base_url=url, resume=True)


def test_a_crash_stays_in_the_result_after_a_resume(project, monkeypatch):
    project.suite({"base": {}})
    monkeypatch.setenv("SCRIPT", '{"crash_at": 5}')
    assert project.run().verdict == "error"
    monkeypatch.setenv("SCRIPT", "{}")
    assert "Warning: base was resumed after an error" in project.run(resume=True).reason
    for report in ("result.json", "summary.md"):
        assert "CUDA out of memory" in (project.out / report).read_text()


def test_a_resume_is_refused_after_the_url_has_changed(project):
    project.suite()
    with project.serving() as (first, _), project.serving() as (second, _):
        project.run(base_url=first)
        with pytest.raises(InputError, match=f"base URL: {first} against {second}"):
            project.run(base_url=second, resume=True)


def test_a_resume_is_refused_after_the_commit_has_changed(project):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    commit = [*git, "commit", "-qm", "one more", "--allow-empty"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run(commit, check=True)
    project.suite()
    project.run()
    subprocess.run(commit, check=True)
    with pytest.raises(InputError, match="commit: "):
        project.run(resume=True)


@pytest.mark.parametrize("changed", ["serve.py", "plugins/kernel.py"])
def test_a_resume_is_refused_after_the_servers_code_has_changed(project, changed):
    project.write("serve.py", f"import runpy; runpy.run_path({SERVER[1]!r})\n")
    project.write("plugins/kernel.py", "")
    path = f"plugins:{SERVER[1].removesuffix('/sglang/launch_server.py')}"
    project.suite(server={"command": ["python", "serve.py"], "env": {"PYTHONPATH": path}})
    assert project.run().verdict == "pass"
    with (project.path / changed).open("a") as file:
        file.write("# edited\n")
    with pytest.raises(InputError, match=r"server of\.base\.code"):
        project.run(resume=True)


def test_a_resume_is_refused_after_an_installed_launcher_has_changed(project, monkeypatch):
    project.write("lib/serve.py", f"import runpy; runpy.run_path({SERVER[1]!r})\n")
    monkeypatch.setenv("PYTHONPATH", f"{project.path / 'lib'}:{SCRIPTED}")
    project.suite(server={"command": ["python", "-m", "serve"], "env": {}})
    assert project.cli("run", project.file, "--out", project.out).returncode == 0
    project.write("lib/serve.py", "raise SystemExit(1)\n")
    done = project.cli("run", project.file, "--out", project.out, "--resume")
    assert done.returncode == 2
    assert "server of.base.code" in done.stderr


def test_failed_probes_stay_failed_when_a_resume_meets_the_deadline(project, monkeypatch):
    project.suite({"base": scripted(), "v": {}}, probes=["long-answer"])
    monkeypatch.setenv("SCRIPT", '{"image_drift": 3, "refused_probes": [4]}')
    assert project.run().verdict == "fail"
    monkeypatch.setenv("SCRIPT", '{"hang_from_probe": 1}')
    assert project.run(resume=True, deadline="5s").verdict == "fail"


def test_a_resume_reaches_a_verdict_after_a_garbled_and_an_unserved_probe(project, monkeypatch):
    project.suite({"base": scripted(), "v": {}}, probes=["image"])
    monkeypatch.setenv("SCRIPT", '{"garbled_probes": [1], "refused_probes": [2, 10]}')
    assert project.run().verdict == "error"
    monkeypatch.setenv("SCRIPT", "{}")
    assert project.run(resume=True).verdict == "pass"


def test_shards_must_have_the_same_evals(project):
    evals = {"gsm8k": project.math(), "mmmu_pro": project.choice()}
    project.suite({"a": scripted(), "b": scripted(right_choice=0)}, evals=evals)
    project.run(out="a", variants=["a"])
    project.run(out="b", variants=["b"], evals=["gsm8k"])
    assert project.cli("report", "a", "b").returncode == 3


def test_shards_must_have_run_the_same_sglang(project):
    project.suite({"a": scripted(), "b": scripted(version="1.0.1")})
    assert [project.run(out=name, variants=[name]).verdict for name in "ab"] == ["pass"] * 2
    done = project.cli("report", "a", "b")
    assert done.returncode == 3
    assert "a: 0.5.23, b: 1.0.1" in done.stdout


def test_replies_that_wait_for_a_slow_grade_survive_a_kill(project):
    slow = "\\boxed{9^{9^{9^{9}}}}"
    project.suite(
        {"base": scripted(texts=dict.fromkeys(range(3), slow))}, evals={"gsm8k": project.math(60)}
    )
    run = project.start("run", project.file, "--out", project.out)

    def stored():
        files = project.out.glob("variants/base/answers-*")
        return {
            json.loads(line)["id"] for file in files for line in file.read_text().split("\n")[:-1]
        }

    try:
        wait_for(lambda: len(project.questions_asked()) == 60)
        wait_for(lambda: len(stored()) == 60, 5)
    finally:
        run.send_signal(signal.SIGKILL)
        run.communicate()
    assert not (project.out / "variants/base/answers-gsm8k.jsonl").exists()
    ungraded = project.out / "variants/base/answers-gsm8k.ungraded"
    ungraded.write_text(ungraded.read_text().replace("9^{9^{9^{9}}}", "9"))  # to save time
    project.forget()
    gsm8k = project.run(resume=True).variants["base"].evals["gsm8k"]
    assert gsm8k.correct == 57
    assert project.events("launch") == []
    assert not ungraded.exists()
