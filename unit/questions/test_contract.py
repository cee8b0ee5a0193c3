"""Under `protocol: sgl-eval`, a server can't tell us from the real sgl-eval."""

import json
import urllib.request

import datasets
import pytest
from sgl_eval import cli
from sgl_eval.evals import _loader

from support import shared

pytestmark = pytest.mark.slow
MODEL = "deepseek-ai/DeepSeek-V4.1-Flash"


def bodies(project):
    sent = [event["body"] for event in project.events("chat") if event["body"]["max_tokens"] > 1]
    project.forget()
    return sorted(sent, key=lambda body: json.dumps(body["messages"]))


@pytest.fixture
def sources(project, monkeypatch):
    """Both tools' downloads, served from the public data."""
    gsm8k, parquet = shared("gsm8k/test.jsonl"), shared("mmmu-pro/standard-sample.parquet")
    tables = {
        "openai/gsm8k": datasets.Dataset.from_json(str(gsm8k), cache_dir=str(project.path)),
        "MMMU/MMMU_Pro": datasets.Dataset.from_parquet(str(parquet), cache_dir=str(project.path)),
    }
    calls = []
    monkeypatch.setattr(
        datasets, "load_dataset", lambda *a, **k: calls.append((a, k)) or tables[a[0]]
    )
    monkeypatch.setattr(
        urllib.request, "urlretrieve", lambda _, to: project.write(to, gsm8k.read_bytes())
    )
    monkeypatch.setattr(_loader, "_CACHE_ROOT", project.path / "sgl-cache")
    return calls


@pytest.mark.parametrize(
    ("name", "count", "ours", "theirs"),
    [
        ("gsm8k", 25, {"preset": "none", "thinking": False}, ["--no-thinking"]),
        ("mmmu_pro", 15, {"revision": "abc123"}, ["--load-preset-from-model-id", MODEL]),
        ("aime24", 5, {"preset": "none"}, ["--n-repeats", "1"]),
    ],
)
def test_the_request_bodies_are_equal(project, sources, name, count, ours, theirs):
    spec = {"examples": count, "max_tokens": 99, "threshold": 0, "protocol": "sgl-eval", **ours}
    project.suite(preset=MODEL, evals={name: spec})
    with project.serving() as (url, _):
        project.run(base_url=url)
        sent = bodies(project)
        options = ["--model", "served/name", "--num-examples", str(count), "--max-tokens", "99"]
        assert (
            cli.main(
                ["run", name, "--base-url", f"{url}/v1", "--out-dir", "sgl", *options, *theirs]
            )
            == 0
        )
    assert len(sent) == count
    assert sent == bodies(project)
    if "revision" in ours:
        assert sources[0] == (
            ("MMMU/MMMU_Pro", "standard (10 options)"),
            {"split": "test", "revision": "abc123"},
        )
    compared = json.loads(project.cli("compare", "sgl", project.out, "--json").stdout)[name]["base"]
    assert (compared["against"], compared["questions"], compared["difference"]) == (
        "sgl-eval",
        count,
        0,
    )
