import pytest

from graphgate.engine import client
from support import scripted

KINDS = ["reset", "429", "500", "503", "abort", "stream-error", "garbage"]


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(client, "BACKOFF_SECONDS", (0.01,) * len(client.BACKOFF_SECONDS))


def test_each_kind_of_failure_is_retried_and_counted(project):
    project.suite({"base": scripted(failures={n: [kind] * 2 for n, kind in enumerate(KINDS)})})
    gsm8k = project.run().variants["base"].evals["gsm8k"]
    assert (gsm8k.verdict, gsm8k.correct, gsm8k.errors) == ("pass", 10, 0)
    assert gsm8k.retries == 2 * len(KINDS)


def test_what_keeps_failing_is_an_error_and_never_a_wrong_answer(project):
    failures = {n: [kind] * 9 for n, kind in enumerate([*KINDS, "400", "huge"])}
    project.suite(
        {"base": scripted(failures=failures)}, evals={"gsm8k": project.math(threshold=0.1)}
    )
    result = project.run()
    gsm8k = result.variants["base"].evals["gsm8k"]
    assert (result.exit_code, gsm8k.answered, gsm8k.errors, gsm8k.score) == (3, 1, 9, None)
    asked = project.questions_asked()
    assert [asked.count(number) for number in range(10)] == [4] * 7 + [1, 1, 1]
    assert "limit of 64 MiB" in (project.out / "variants/base/answers-gsm8k.jsonl").read_text()


def test_a_gate_that_is_lost_whatever_the_failed_requests_would_say_fails(project):
    project.suite({"base": scripted(right=5, failures={0: ["400"]})})
    assert project.run().verdict == "fail"


def test_resume_asks_the_failed_requests_again(project):
    project.suite()
    with project.serving(failures={3: ["400"]}) as (url, _):
        assert project.run(base_url=url).verdict == "error"
        project.forget()
        assert project.run(base_url=url, resume=True).verdict == "pass"
    assert project.questions_asked() == [3]
