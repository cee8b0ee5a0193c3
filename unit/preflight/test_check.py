"""What preflight finds before a launch."""

import json
import shutil

import pytest

from graphgate import InputError
from graphgate.engine import rules
from graphgate.engine.installed import Installed
from graphgate.engine.settings import Settings
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from support import ROOT, SCRIPTED, scripted

V41 = {"model_type": "deepseek_v41", "max_position_embeddings": 4096}
DEEPSEEK = "deepseek-v41-flash-gb300"
TRTLLM = {"dsv4-attn-backend": "trtllm", "cuda-graph-backend-prefill": "breakable"}
DSPARK_WITH_DP = {"speculative-algorithm": "DSPARK", "attn-dp-size": "2", "enable-dp-lm-head": True}
REGISTERED = """\
import unittest
{line}
from graphgate.mixins import GSM8KMixin, main
from graphgate.registry import register_cpu_ci
register_cpu_ci(est_time=1, suite="s")
class TestIt(GSM8KMixin{base}):
    suite, variant = "../suite.yaml", "{variant}"
if __name__ == "__main__":
    main()
"""
SOUND = {"line": "", "base": ", unittest.TestCase", "variant": "base"}


def checked(project):
    return preflight(Request(project.file), to_run=False)


def stand_in(project, version):
    """A copy of the scripted SGLang that calls itself this version."""
    shutil.copytree(SCRIPTED, project.path / version)
    project.write(f"{version}/sglang/__init__.py", f'__version__ = "{version}"\nBUILT_IN = {{}}')
    project.monkeypatch.setenv("PYTHONPATH", str(project.path / version))
    return project.path / version / "sglang"


@pytest.mark.slow
def test_every_problem_is_reported_at_once_with_its_line_and_fix(project):
    project.installed(config=V41)
    project.file.write_text(
        """\
model: model
preset: deepseek-ai/DeepSeek-V4.1-Flsh
sever: {}
variants:
  a:
    args:
      tp-sise: 4
      mem-fraction-static: 7
      cuda-graph-backend-prefill: brakable
      trust-remote-code: yes
      cuda-graph-config: "{oops"
      pp-size: 2
      port: 1
      cuda-graph-max-bs: 4
evals:
  gsm8k: {max_tokens: 8192, threshold: 90, data: gone.jsonl}
"""
    )
    done = project.cli("check", project.file)
    expected = {
        2: "did you mean deepseek-ai/DeepSeek-V4.1-Flash",
        3: "did you mean server",
        7: "did you mean tp-size",
        8: "between 0 and 1",
        9: "did you mean breakable",
        10: "write true or false",
        11: "invalid loads value",
        12: "refused for DeepSeek-V4.1",
        13: "is set by graphgate",
        14: "is ambiguous",
        16: "no room in a context of 4096",
    }
    problems = done.stderr.split("error: ")
    for line, says in expected.items():
        at_that_line = [problem for problem in problems if f"suite.yaml:{line}: " in problem]
        assert any(says in problem and "fix: " in problem for problem in at_that_line), says
    assert "gone.jsonl: can't be read" in done.stderr
    assert done.returncode == 2
    assert project.cli("run", project.file).returncode == 2
    assert not project.events("launch")


@pytest.mark.slow
def test_too_few_gpus_is_a_note_for_check_and_stops_run(project):
    project.suite({"a": scripted({"tp-size": 4})}, **project.installed(gpus=2))
    done = project.cli("check", project.file)
    assert done.returncode == 0
    assert "needs 4 GPUs, and this machine shows 2" in done.stdout
    assert project.cli("run", project.file).returncode == 2


@pytest.mark.slow
def test_a_variant_that_this_sglang_cannot_run_is_an_error_and_the_others_run(project):
    project.suite(
        {"base": scripted(), "new": scripted(TRTLLM)},
        **project.installed(config=V41 | {"max_position_embeddings": 9999}),
    )
    stand_in(project, "0.5.22")
    assert project.cli("run", project.file, "--out", project.out).returncode == 3
    base, new = project.result()["variants"].values()
    assert base["verdict"] == "pass"
    assert new["verdict"] == "error"
    assert "SGLang 0.5.22 can't run it" in new["reason"]
    assert len(project.events("launch")) == 1


@pytest.mark.slow
def test_on_a_version_that_the_tables_lack_rules_only_warn(project):
    project.suite({"a": scripted({"pp-size": 2})}, probes="all", **project.installed(2, config=V41))
    assert project.cli("check", project.file).returncode == 2
    stand_in(project, "0.0.0.dev0")
    done = project.cli("check", project.file)
    assert done.returncode == 0
    assert "`pp-size` is refused" in done.stdout


def test_the_parser_is_cached_by_its_source(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.path / "cache"))
    package = stand_in(project, "0.0.0.dev0")
    ask = Installed._ask
    asked = []

    def count_and_ask(*args):
        asked.append(args)
        return ask(*args)

    def knows(flag, value):
        engine = Installed(package)
        engine.learn([{flag: value}])
        return not engine.refusal(flag, value)

    monkeypatch.setattr(Installed, "_ask", count_and_ask)
    assert knows("tp", "2")
    assert not knows("page-size", "x")
    assert not knows("brand-new", "1")
    assert len(asked) == 1
    source = package / "srt/server_args.py"
    source.write_text(source.read_text().replace("page-size", "brand-new"))
    assert knows("brand-new", "1")
    assert len(asked) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "says"),
    [
        (
            {"line": "from graphgate.mixins import Gone"},
            r"test_it\.py:2: does not import: ImportError",
        ),
        ({"line": "def ("}, r"test_it\.py:2: does not import"),
        ({"base": ""}, "holds no test"),
        ({"variant": "bsae"}, "did you mean base"),
    ],
)
def test_registered_files_must_import_and_hold_a_test(project, fields, says):
    project.suite()
    project.write("registered/test_it.py", REGISTERED.format(**SOUND | fields))
    with pytest.raises(InputError, match=says):
        checked(project)


@pytest.mark.slow
def test_a_sound_registered_file_is_accepted(project):
    project.suite()
    project.write("registered/test_it.py", REGISTERED.format(**SOUND))
    assert list(checked(project).variants) == ["base"]


@pytest.mark.parametrize(
    ("args", "refused_on"),
    [
        ({"enable-dp-attention": True}, ["1.0.1"]),
        (TRTLLM, ["0.5.21", "0.5.22"]),
        (
            {"enable-decoder-swa-bounded-replay": True, "cuda-graph-backend-prefill": "breakable"},
            ["0.5.21"],
        ),
        (
            {"enable-encoder-swa-bounded-replay": True, "attn-dp-size": "2", "tp": "2"},
            ["0.5.21", "0.5.22"],
        ),
        ({"speculative-algorithm": "DSPARK", "attn-dp-size": "2", "tp": "2"}, rules.KNOWN_VERSIONS),
        (
            {"enable-encoder-swa-bounded-replay": True, "chunked-prefill-size": "256"},
            ["0.5.23", "1.0.1"],
        ),
        (DSPARK_WITH_DP | {"tp": "2"}, []),
        (DSPARK_WITH_DP | {"tp": "4"}, rules.KNOWN_VERSIONS),
        ({"speculative-algorithm": "NOPE"}, rules.KNOWN_VERSIONS),
        ({"ep": "3", "tp-size": "4"}, rules.KNOWN_VERSIONS),
        ({"enable-deterministic-inference": False}, []),
    ],
)
def test_the_tables(args, refused_on):
    for version in rules.KNOWN_VERSIONS:
        broken = rules.broken_rules(Settings(args), version, "deepseek_v41")
        assert bool(broken) == (version in refused_on), version


def test_the_deepseek_suite_means_the_same_on_each_release(project, monkeypatch):
    (project.path / "cache/deepseek-ai/DeepSeek-V4.1-Flash").mkdir(parents=True)
    monkeypatch.setenv("DEFAULT_MODEL_CACHE_DIR", str(project.path / "cache"))

    def plan(version):
        done = project.cli("plan", DEEPSEEK, "--json", "--sglang-version", version)
        launches = json.loads(done.stdout)["include"]
        return {launch["variant"]: " ".join(launch["command"]) for launch in launches}

    old = plan("0.5.22")
    new = plan("1.0.1")
    assert list(old) == ["tp4-ep4", "dp4-ep4", "replay-bcg", "dp2-replay-bcg"]
    assert list(new) == [*old, "trtllm-replay-bcg"]
    assert "bounded-replay" not in old["tp4-ep4"]
    assert new["tp4-ep4"] == old["tp4-ep4"] + " --no-enable-decoder-swa-bounded-replay"
    assert f"--model-path {project.path}/cache/deepseek-ai/" in new["replay-bcg"]


@pytest.mark.engine
def test_sglangs_own_ci_reads_our_registrations():
    from sglang.test.ci.ci_register import collect_tests

    tests = collect_tests([str(path) for path in ROOT.glob("registered/**/test_*.py")])
    by_name = {test.filename.rpartition("/")[2]: test for test in tests}
    main = by_name["test_deepseek_v41_flash_gb300.py"]
    assert main.effective_suite == "base-c-test-4-gpu-gb300"
    assert main.est_time == 2940
    assert all(test.est_time < 3600 for test in tests)
