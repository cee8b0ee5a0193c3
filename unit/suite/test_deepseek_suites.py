"""The shipped suites of DeepSeek-V4.1: the one for GPUs, and the cheap one that extends it."""

import pytest

from graphgate.engine import rules
from graphgate.engine.settings import DECODER_REPLAY, Settings
from graphgate.plan.making import make_outline
from graphgate.plan.rehearsing import rehearsed
from graphgate.plan.request import Request
from graphgate.suite.load import load_suite

GPU = "deepseek-v41-flash-gb300"
CPU = "cpu-deepseek-v41"
HOST_TABLES = '{"placement": "cpu"}'
SIZES = {"max-running-requests", "chunked-prefill-size", "attn-dp-size"}


def flags_in(variants):
    """Return each flag that any of these variants has, with its value, but for the sizes."""
    flags = set()
    for variant in variants.values():
        for flag, value in variant.args.items():
            if flag not in SIZES:
                flags.add((flag, str(value)))
    return flags


@pytest.mark.parametrize("suite", [GPU, CPU])
def test_host_tables_go_with_decoder_replay_and_must_be_shown(suite):
    for variant in load_suite(suite).variants.values():
        wanted = HOST_TABLES if variant.args[DECODER_REPLAY] else None
        assert variant.args.get("engram-config") == wanted, variant.name
        assert variant.expect.settings.get("engram-config") == wanted, variant.name


@pytest.mark.parametrize("suite", [GPU, CPU])
@pytest.mark.parametrize("release", ["0.5.23", "1.0.1"])
def test_no_variant_is_one_that_sglang_refuses(suite, release):
    for variant in load_suite(suite).variants.values():
        assert rules.broken_rules(Settings(variant.args), release, "deepseek_v41") == []


def test_the_cpu_suite_has_every_flag_of_the_rehearsal_but_those_of_its_cuda_variant():
    suite = load_suite(GPU)
    rehearsal = rehearsed(make_outline(Request(GPU), suite, []))
    lacking = flags_in(rehearsal.suite.variants) - flags_in(load_suite(CPU).variants)
    assert lacking == {("device", "cpu"), ("device", "cuda"), ("dsv4-attn-backend", "trtllm")}


def test_unasked_the_cpu_suite_runs_one_rank_with_no_speculation_and_no_data_set():
    outline = make_outline(Request(CPU), load_suite(CPU), [])
    assert list(outline.variants) == ["eager", "bcg"]
    for variant in outline.variants.values():
        assert Settings(variant.args).ranks == 1
        assert "speculative-algorithm" not in variant.args
    assert [planned.spec.benchmark for planned in outline.evals.values()] == ["drawn"]


def test_the_cpu_suite_inherits_nothing_that_would_keep_its_probes_from_failing_it():
    suite = load_suite(CPU)
    assert suite.spec.drift_tolerance is None
    for variant in suite.variants.values():
        assert variant.regressions == (), variant.name
