"""What `plan` says of requests and time, and when `check` and `run` warn of a limit."""

import json
import shlex
from dataclasses import replace

import pytest

from graphgate.engine.builds import Build, BuildRecord
from graphgate.launch import gpus
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.plan.making import make_outline
from graphgate.plan.rehearsing import rehearsed
from graphgate.plan.request import Request
from graphgate.preflight.timing import ci_limits, limits, modelled_seconds
from graphgate.preflight.timing.estimates import Estimates
from graphgate.reports import launches
from graphgate.suite.load import read_suite

THINKING = {"benchmark": "gsm8k", "examples": 200, "thinking": True, "threshold": 0.5}
TEST_FILE = """
import unittest
from graphgate.mixins import {mixin}
from graphgate.registry import register_cuda_ci
register_cuda_ci(est_time=1, stage="base-c", runner_config="big")
"""
TEST_CLASS = """
class Test{variant}({mixin}, unittest.TestCase):
    suite = "../suite.yaml"
    variant = "{variant}"
"""


def outline_of(file, **options):
    suite, _ = read_suite(file, options.get("overrides", ()))
    return make_outline(Request(file, **options), suite, [])


def plan_of(file, unsupported=(), **options):
    fetched = {"questions": {}, "reference": None, "weights_estimate": None}
    remarks = {"notes": (), "unchecked": (), "unsupported": dict.fromkeys(unsupported, "")}
    return Plan(**vars(outline_of(file, **options)), **fetched, **remarks)


def on_gpus(project, variants="abc", **keys):
    """Write a suite for SGLang on GPUs. By default, the model gives each variant 709 s."""
    project.write("model/config.json", '{"model_type": "llama"}')
    if isinstance(variants, str):
        variants = {name: {} for name in variants}
    keys.setdefault("evals", {"hard": THINKING})
    return project.suite(variants, server={"command": None, "env": {}}, model="model", **keys)


def shown(file):
    outline = outline_of(file)
    return launches.of(outline, list(outline.variants), "1.0.1")


def first_row(file):
    matrix, _ = shown(file)
    return matrix["include"][0]


@pytest.fixture(autouse=True)
def no_gpus(monkeypatch):
    monkeypatch.setattr(gpus, "visible", lambda env=None: [])


@pytest.fixture
def deepseek(project, monkeypatch):
    (project.path / "cache/deepseek-ai/DeepSeek-V4.1-Flash").mkdir(parents=True)
    monkeypatch.setenv("DEFAULT_MODEL_CACHE_DIR", str(project.path / "cache"))
    return "deepseek-v41-flash-gb300"


def test_the_model_gives_the_one_time_that_is_known_of_a_gpu(deepseek):
    outline = outline_of(deepseek, evals=["gsm8k", "mmmu_pro"], overrides=["probes=none"])
    names = ["tp4-ep4", "dp4-ep4", "replay-bcg"]
    assert sum(modelled_seconds(outline, name) for name in names) == pytest.approx(2262, abs=1)


def test_deepseeks_plan_has_each_eval_with_its_preset(deepseek):
    row = first_row(deepseek)
    evals = row["evals"]
    assert [described["questions"] for described in evals.values()] == [1730, 200, 200]
    assert [described["max_tokens"] for described in evals.values()] == [5, 4096, 32768]
    assert evals["mmmu_pro"]["preset"] == "deepseek-ai/DeepSeek-V4.1-Flash"
    assert evals["mmmu_pro"]["sampling"]["temperature"] == 1
    assert evals["gsm8k"]["preset"] is None
    assert row["requests"] > 2130 + 800  # `many-images` alone has 800
    assert not row["measured"]
    assert "has not been checked on a GPU" in row["basis"]


def test_deepseek_does_not_fit_55_minutes(deepseek):
    (warning,) = limits.of_run(plan_of(deepseek, deadline="55m"))
    assert "run only --variant tp4-ep4 --variant dp4-ep4 --variant replay-bcg." in warning


def test_deepseeks_registered_files_fit_their_limits(deepseek):
    suite, _ = read_suite(deepseek)
    assert ci_limits.of_files(outline_of(deepseek, variants=list(suite.variants))) == []


def test_a_rehearsal_has_the_real_preset_and_a_cpus_time(deepseek):
    outline = rehearsed(outline_of(deepseek, twin=True))
    matrix, _ = launches.of(outline, ["tp4-ep4"], "1.0.1")
    (row,) = matrix["include"]
    assert row["evals"]["mmmu_pro"]["preset"] == "deepseek-ai/DeepSeek-V4.1-Flash"
    assert "on a CPU" in row["basis"]
    assert row["requests"] < 800  # it is not asked `many-images`


def test_the_matrix_has_no_key_that_would_multiply_its_jobs(project):
    matrix, _ = shown(on_gpus(project))
    assert list(matrix) == ["include"]


def test_only_the_commands_of_a_plan_are_not_comments(project):
    matrix, text = shown(on_gpus(project, "a", preset={"system_prompt": "Be brief.\nrm it"}))
    assert "Be brief." in text
    assert shlex.split(text, comments=True) == matrix["include"][0]["command"]


def test_a_secret_among_the_sampling_is_hidden(project):
    matrix, text = shown(on_gpus(project, preset={"extra_body": {"api_key": "hunter2-x"}}))
    assert "api_key" in text
    assert "hunter2" not in text
    assert "hunter2" not in json.dumps(matrix)


def test_a_files_questions_are_counted(project):
    assert first_row(on_gpus(project, evals={"gsm8k": project.math(7)}))["requests"] == 7


def test_what_cannot_be_counted_is_named(project):
    evals = {"mmmu_pro": {"subjects": ["Art"]}, "gsm8k": {"data": "absent.jsonl"}}
    file = on_gpus(project, evals=evals, long_prompts=True)
    assert first_row(file)["uncounted"] == ["mmmu_pro", "gsm8k", "long_prompts"]
    assert "That leaves out mmmu_pro, gsm8k" in shown(file)[1]


@pytest.mark.parametrize(
    "server",
    [{}, {"command": "python -m graphgate_cpu"}, {"command": None, "args": {"device": "cpu"}}],
)
def test_a_server_of_which_nothing_is_known_gets_no_time(project, server):
    assert first_row(project.suite(server=server))["minutes"] is None


@pytest.mark.parametrize(
    "args",
    [
        {"page-size": 0},
        {"cuda-graph-bs-prefill": ["x"]},
        {"cuda-graph-config": {"prefill": {"max_bs": "x"}}},
        {"cuda-graph-config": {"prefill": {"bs": [None]}}},
    ],
)
def test_a_malformed_size_does_not_break_the_count(project, args):
    outline = outline_of(on_gpus(project, {"a": {"args": args}}, probes=["prefix", "traffic"]))
    assert modelled_seconds(outline, "a")


def test_variants_share_the_idle_gpus_in_their_order(project, monkeypatch):
    idle = [gpus.Gpu(index, total=2**36, free=2**36) for index in range(2)]
    monkeypatch.setattr(gpus, "visible", lambda env=None: idle)
    variants = {"a": {}, "wide": {"args": {"tp-size": 2}}, "c": {}, "d": {}}
    estimates = Estimates(outline_of(on_gpus(project, variants)))
    assert estimates.total(list(variants)).seconds == pytest.approx(3 * estimates.of("a").seconds)


def test_slurm_jobs_take_as_long_as_the_longest(project):
    estimates = Estimates(outline_of(on_gpus(project, slurm={"partition": "gpu"})))
    assert estimates.total(["a", "b", "c"]).seconds == estimates.of("a").seconds


def test_another_build_doubles_the_time(project):
    other = Build(BuildRecord(ref="main"), project.path)
    estimates = Estimates(replace(outline_of(on_gpus(project)), builds=Builds(against=other)))
    assert estimates.total(["a"]).seconds == 2 * estimates.of("a").seconds


def test_a_warning_names_a_deadline_and_the_variants_that_fit(project):
    file = on_gpus(project, deadline="30m")
    (warning,) = limits.of_run(plan_of(file))
    assert "expect about 35 min for a, b, c, one after another" in warning
    assert "Give it --deadline 45m, or run only --variant a --variant b." in warning
    assert limits.of_run(plan_of(file, deadline="45m")) == []
    assert limits.of_run(plan_of(file, variants=["a", "b"])) == []


def test_a_variant_that_will_not_be_launched_takes_no_time(project):
    assert limits.of_run(plan_of(on_gpus(project, deadline="30m"), unsupported=["c"])) == []


def test_a_job_that_outlasts_its_time_gets_a_warning(project):
    (warning,) = limits.of_run(plan_of(on_gpus(project, slurm={"time": "00:10:00"})))
    assert "Set `time: 15` under `slurm`" in warning
    assert limits.of_run(plan_of(on_gpus(project, slurm={"time": 15}))) == []


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("90", 5400),
        ("2:30", 150),
        ("1:02:03", 3723),
        ("1-2", 93600),
        ("1-0:30", 88200),
        ("0", None),
        ("UNLIMITED", None),
    ],
)
def test_slurms_times(written, seconds):
    assert limits.slurm_seconds(written) == seconds


def register(project, variants, limit_minutes, mixin="AccuracyMixin"):
    text = TEST_FILE.format(mixin=mixin)
    for variant in variants:
        text += TEST_CLASS.format(variant=variant, mixin=mixin)
    project.write("registered/test_it.py", text)
    project.write(
        "ci/runners.yaml", f"runners: {{big: {{label: x, limit_minutes: {limit_minutes}}}}}"
    )


def test_a_file_is_timed_with_the_baseline_that_it_launches(project):
    register(project, "BCDE", limit_minutes=90)
    (warning,) = ci_limits.of_files(outline_of(on_gpus(project, "ABCDE")))
    assert "where it has 55 min: expect about 59 min" in warning
    assert "Move TestE to another file." in warning


def test_a_class_is_not_timed_for_evals_that_it_does_not_ask(project):
    register(project, "BCDE", limit_minutes=90, mixin="VariantMixin")
    assert ci_limits.of_files(outline_of(on_gpus(project, "ABCDE"))) == []


def test_a_class_is_held_to_its_runners_limit(project):
    register(project, "AB", limit_minutes=30)
    (warning,) = ci_limits.of_files(outline_of(on_gpus(project, "AB")))
    assert "test_it.py::TestB" in warning
    assert "`limit_minutes: 38`" in warning


@pytest.mark.slow
def test_check_warns_of_the_variants_that_run_by_default_and_passes(project):
    keys = project.installed()
    (project.path / "registered").mkdir()
    variants = {"a": {}, "b": {}, "extra": {"optional": True}}
    project.suite(variants, evals={"hard": THINKING}, **keys)
    done = project.cli("check", project.file, "--set", "deadline=15m")
    assert "warning: the run may reach its deadline of 15 min" in done.stdout
    assert "about 24 min for a, b, one" in done.stdout
    assert done.returncode == 0


@pytest.mark.slow
def test_a_finished_run_is_the_basis_of_the_next(project, capsys):
    """One test, as it takes a real run to make the folder."""
    project.suite(probes=["text"], evals={"gsm8k": project.math()})
    seconds = project.run(out="runs/first").variants["base"].seconds

    def estimate(*overrides):
        return Estimates(outline_of(project.file, overrides=overrides)).of("base")

    assert estimate().is_measured
    assert estimate().seconds == pytest.approx(seconds, abs=0.1)
    assert estimate().basis == "measured in runs/first"
    fewer = estimate("evals.gsm8k.examples=5")
    assert not fewer.is_measured
    assert 0 < fewer.seconds < estimate().seconds
    for other in (
        "model=org/other",
        "variants.base.args.page-size=2",
        "probes=[text,image]",
        "evals.gsm8k.max_tokens=9",
        "long_prompts=true",
    ):
        assert estimate(other).seconds is None, other

    run_file = project.path / "runs/first/run.json"
    manifest = json.loads(run_file.read_text())
    for unlike in ({"twin_of": "org/model"}, {"hardware": ["another GPU"]}, {"fast": True}):
        run_file.write_text(json.dumps(manifest | unlike))
        assert estimate().seconds is None, unlike
    run_file.write_text(json.dumps(manifest))

    state_file = project.path / "runs/first/variants/base/state.json"
    state = json.loads(state_file.read_text())
    state_file.write_text(json.dumps(state | {"seconds": 7200}))
    project.run(deadline="1h")
    said = capsys.readouterr().err
    assert said.index("warning: the run may reach its deadline") < said.rindex("base: ready")

    (state_file.parent / "answers-gsm8k.jsonl").unlink()
    assert estimate().seconds is None
    state_file.write_text("{")
    assert estimate().seconds is None
