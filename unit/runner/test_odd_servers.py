"""What a server may send that SGLang never does, and logs that can't be written."""

import subprocess
import sys
from pathlib import Path

import pytest

from graphgate.engine import client
from support import scripted

pytestmark = pytest.mark.slow


def acceptance(value):
    return {"odd_reply": {"sglext": {"spec_tokens_details": {"spec_accept_length": value}}}}


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ({"odd_reply": {"usage": {"completion_tokens": float("inf")}}}, "error"),
        ({"odd_reply": {"choices": []}}, "error"),
        (acceptance("many"), "pass"),
        (acceptance([2, 3]), "pass"),
        ({"odd_pages": {"/v1/models": {"data": ["a", "b"]}}}, "pass"),
        ({"odd_pages": {"/v1/models": {"data": [{"id": "a", "max_model_len": "4096"}]}}}, "pass"),
        ({"odd_pages": {"/v1/models": {"data": [{"id": "a", "max_model_len": "long"}]}}}, "pass"),
        ({"version": 0.5}, "pass"),
        ({"odd_pages": {"/server_info": {"dp_size": [], "internal_states": [1]}}}, "pass"),
    ],
)
def test_an_odd_reply_is_never_a_traceback(project, monkeypatch, script, verdict):
    monkeypatch.setattr(client, "BACKOFF_SECONDS", ())
    project.suite({"base": scripted(**script)}, probes=["text"], evals={"gsm8k": project.math()})
    assert project.run().verdict == verdict


@pytest.mark.parametrize(("right", "suite", "code"), [(10, "suite.yaml", 0), (0, "none.yaml", 2)])
def test_a_full_disk_under_the_log_leaves_the_exit_code_as_it_is(project, right, suite, code):
    project.suite({"base": scripted(right=right)})
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "graphgate", "run", suite]
        assert subprocess.run(command, stdout=full, stderr=full).returncode == code
