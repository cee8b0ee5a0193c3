"""Someone else's server, with no suite, or one that is not SGLang."""

import re

import pytest

import graphgate
from graphgate.plan.request import Request
from graphgate.preflight import preflight

pytestmark = pytest.mark.slow
OPENAI = ["model", "messages", "max_tokens", "temperature", "top_p", "logprobs", "top_logprobs"]
STRICT = {"gateway": True, "knows_only": OPENAI}


def test_with_no_suite_it_says_what_it_sends_and_what_it_skips(project):
    with project.serving(**STRICT) as (url, _):
        probes = "text,image,prefix,window,decode,traffic,dp-ranks"
        done = project.cli("run", "--base-url", url, "--probes", probes, "--out", project.out)
    said = done.stdout + done.stderr
    assert done.returncode == 3, said  # as probes that were named are skipped
    announced = int(re.search(r"about (\d+) requests, for 4 probes", said)[1])
    assert announced == pytest.approx(len(project.events("chat")), rel=0.25)
    assert "skipping traffic: it needs SGLang's cache_salt" in said
    assert "skipping dp-ranks: there is one DP rank" in said
    assert "it is not SGLang" in said
    assert project.result()["invocation"]["suite"] == ""


def test_sglang_is_known_by_its_list_of_models_too(project):
    pages = {"/v1/models": {"data": [{"id": "org/seen", "owned_by": "sglang"}]}}
    with project.serving(gateway=True, odd_pages=pages) as (url, _):
        result = graphgate.run(base_url=url, out=project.out, overrides=["probes=[text]"])
    assert result.model == "org/seen"
    assert "cache_salt" in project.events("chat")[-1]["body"]


def test_a_misspelt_model_is_not_replaced_by_another(project):
    pages = {"/v1/models": {"data": [{"id": "first"}, {"id": "second"}]}}
    with project.serving(gateway=True, odd_pages=pages) as (url, _):
        done = project.cli("run", "--base-url", url, "--model", "secnod")
    assert done.returncode == 2
    assert "did you mean second" in done.stderr


def test_a_server_without_logprobs_is_asked_the_known_answers(project):
    with project.serving(gateway=True, knows_only=OPENAI[:5]) as (url, _):
        result = graphgate.run(base_url=url, out=project.out, overrides=["probes=[image]"])
    assert result.verdict == "pass"
    assert result.variants["default"].probes["image"].verdict == "warn"


def test_a_blind_server_that_is_not_sglang_does_not_pass(project):
    with project.serving(fault="blind", **STRICT) as (url, _):
        result = graphgate.run(base_url=url, out=project.out, overrides=["probes=[text,image]"])
    assert result.verdict != "pass"


def test_what_the_user_sets_is_sent_and_null_takes_it_out(project):
    project.suite(preset={"top_k": 20})
    with project.serving(**STRICT) as (url, _):
        refused = project.cli("run", project.file, "--base-url", url).stdout
        overrides = ["evals.gsm8k.top_k=null", "evals.gsm8k.top_p=null"]
        assert project.run(base_url=url, overrides=overrides).verdict == "pass"
    assert "supplied: top_k" in refused
    assert "set it to null" in refused
    assert "--resume" not in refused
    assert project.events("chat")[-1]["body"].keys() == set(OPENAI[:4])


def test_a_null_over_the_suites_own_value_gives_the_presets(project):
    project.suite(preset={"top_k": 20}, evals={"gsm8k": project.math(top_k=5)})
    plan = preflight(Request(project.file, overrides=["evals.gsm8k.top_k=null"]), to_run=False)
    assert plan.evals["gsm8k"].sampling["top_k"] == 20


def test_there_is_no_log_to_read_of_someone_elses_server(project):
    with project.serving() as (url, _):
        pass
    said = project.cli("run", "--base-url", url).stdout
    assert "Next: check that the server runs" in said
    assert "server.log" not in said


CUDA_ERROR = "CUDA error: no kernel image is available, as this device is not supported"


def run_with_no_suite(project, probes, **script):
    with project.serving(gateway=True, **script) as (url, _):
        return graphgate.run(base_url=url, out=project.out, overrides=[f"probes={probes}"])


@pytest.mark.parametrize("probes", ["[text,image]", "all"])
def test_an_error_on_each_image_is_not_read_as_a_model_of_text_alone(project, probes):
    result = run_with_no_suite(project, probes, image_error=[400, CUDA_ERROR])
    assert result.verdict == "error"
    assert CUDA_ERROR in result.reason


def test_an_error_on_log_probabilities_is_not_read_as_a_lack_of_them(project):
    result = run_with_no_suite(project, "[text]", logprobs_error=[400, CUDA_ERROR])
    assert result.verdict == "error"
    assert CUDA_ERROR in result.reason


def test_a_server_that_says_that_it_takes_no_images_is_tested_on_text(project):
    result = run_with_no_suite(project, "all", text_only=True)
    assert result.verdict == "pass"
    assert "refuses images" in result.reason


def test_a_probe_that_was_named_and_could_not_be_asked_leaves_no_verdict(project):
    result = run_with_no_suite(project, "[text,image]", text_only=True)
    assert result.verdict == "error"
    assert "was not asked the probe image" in result.reason


def test_a_named_probe_that_does_not_apply_to_a_variant_of_ours_warns(project):
    project.suite(probes=["text"])
    result = project.run(overrides=["probes=[text,dp_ranks]"])
    assert result.verdict == "pass"
    assert "was not asked the probe dp-ranks" in result.reason
