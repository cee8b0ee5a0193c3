import errno
import json
import resource
import signal

import pytest

from graphgate import InputError
from graphgate.store import jsonfiles
from support import alive, scripted, wait_for

pytestmark = pytest.mark.slow


def stored(project, variant="base"):
    path = project.out / f"variants/{variant}/answers-gsm8k.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


def missing(project, count):
    """The questions with no stored reply. One that still waits for its grade is stored too."""
    kept = set()
    for path in project.out.glob("variants/base/answers-gsm8k.*"):
        kept |= {json.loads(line)["id"] for line in path.read_bytes().split(b"\n")[:-1]}
    return [number for number in range(count) if f"gsm8k-{number}" not in kept]


@pytest.mark.parametrize(
    ("count", "threshold", "script", "verdict", "says"),
    [
        (200, 0.75, {"right": 139, "hang_from": 198}, "fail", "139 of 198 right"),
        (40, 0.9, {"hang_from": 38}, "pass", "38 of 38 right"),
        (40, 0.9, {"hang_from": 30}, "error", "between 75.0% and 100.0%"),
    ],
)
def test_the_deadline_gives_the_verdict_that_is_settled(
    project, count, threshold, script, verdict, says
):
    project.suite(evals={"gsm8k": project.math(count, threshold)})
    with project.serving(**script) as (url, _):
        gsm8k = project.run(deadline="8s", base_url=url).variants["base"].evals["gsm8k"]
        wait_for(lambda: len(project.events("disconnected")) == count - script["hang_from"])
    assert (project.result()["verdict"], gsm8k.score) == (verdict, None)
    assert says in gsm8k.reason


def test_the_deadline_covers_start_up_and_the_variants_to_come(project):
    project.suite({"base": scripted(warm_up=600), "next": scripted()}, deadline="2s")
    result = project.run()
    assert [variant.verdict for variant in result.variants.values()] == ["error", "error"]
    assert "the deadline passed" in result.variants["next"].reason
    assert not (project.out / "variants/next/server.log").exists()
    assert not any(alive(launch["pids"]) for launch in project.events("launch"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_resume_after_a_signal_asks_only_what_is_missing(project, number):
    variants = {"done": scripted(), "base": scripted(delay=0.2, stubborn=True)}
    suite = project.suite(variants, evals={"gsm8k": project.math(20, concurrency=2)})
    run = project.start("run", suite)
    (project.out,) = wait_for(lambda: list(project.path.glob("runs/suite-*")))
    wait_for(lambda: stored(project) >= 3)
    run.send_signal(number)
    output = run.communicate()[0]
    if number != signal.SIGKILL:
        assert (run.returncode, "Traceback" in output) == (3, False)
        assert f"interrupted by {number.name}" in project.result()["reason"]
    pids = project.events("launch")[1]["pids"]
    assert len(pids) == 3
    wait_for(lambda: not alive(pids), 20)

    left = missing(project, 20)
    assert 0 < len(left) <= 17
    with (project.out / "variants/base/answers-gsm8k.jsonl").open("ab") as file:
        file.write(b'{"id": "gsm8k-19", "te')
    project.forget()
    assert project.cli("run", suite, "--resume").returncode == 0
    assert (len(project.events("launch")), sorted(project.questions_asked())) == (1, left)
    assert (
        stored(project) == project.result()["variants"]["base"]["evals"]["gsm8k"]["correct"] == 20
    )


def test_a_file_that_can_grow_no_more_is_no_verdict_and_can_be_resumed(project):
    texts = {n: "word " * 4000 + f"\\boxed{{{n + 1}}}" for n in range(4)}
    project.suite(evals={"gsm8k": project.math(threshold=1)})
    with project.serving(texts=texts) as (url, _):
        command = ("run", project.file, "--out", project.out, "--base-url", url)
        run = project.start(
            *command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        )
        output = run.communicate()[0]
        assert (run.returncode, "Traceback" in output, "File too large" in output) == (
            3,
            False,
            True,
        )
        left = missing(project, 10)
        project.forget()
        assert project.cli(*command, "--resume").returncode == 0
    assert sorted(project.questions_asked()) == left != []


def test_a_full_disk_stops_the_run_and_its_server(project, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(jsonfiles, "append", full)
    project.suite({"base": scripted(), "next": scripted()})
    result = project.run()
    assert (result.verdict, "No space left" in result.reason) == ("error", True)
    assert not any(alive(launch["pids"]) for launch in project.events("launch"))


def test_a_folder_is_never_overwritten_nor_resumed_with_other_settings(project):
    project.suite()
    project.run()
    before = project.result()
    with pytest.raises(InputError, match="already holds a run"):
        project.run()
    project.suite(
        {"base": scripted({"tp-size": 2})}, evals={"gsm8k": project.math(11, temperature=1)}
    )
    with pytest.raises(InputError) as refused:
        project.run(resume=True)
    for what in (
        "args.tp-size: unset against 2",
        "content_hash",
        "sampling.temperature: 0.0 against 1.0",
    ):
        assert what in str(refused.value)
    assert project.result() == before
    project.suite()
    project.forget()
    assert project.run(resume=True).verdict == "pass"
    assert not project.events("launch")


def test_another_engine_version_is_not_resumed(project):
    project.suite()
    with project.serving() as (url, _):
        project.run(base_url=url)
    refused = pytest.raises(InputError, match=r"sglang: 0\.5\.23 against 1\.0\.1")
    with project.serving(version="1.0.1") as (url, _), refused:
        project.run(base_url=url, resume=True)


def test_two_runs_cannot_share_a_folder(project):
    first = project.start("run", project.suite({"base": scripted(hang=[0])}), "--out", project.out)
    try:
        wait_for(lambda: project.events("launch"))
        with pytest.raises(InputError, match="in use by another run"):
            project.run(resume=True)
    finally:
        first.terminate()
        first.communicate()
