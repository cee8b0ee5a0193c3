"""What `--twin` makes of a suite, before any launch."""

import json

import pytest
import yaml

from graphgate import InputError, load_suite
from graphgate.engine.settings import Settings
from graphgate.plan.request import Request
from graphgate.preflight import preview
from graphgate.twins.rehearsal import left_out

GB300 = "deepseek-v41-flash-gb300"
AS_CUDA = "trtllm-replay-bcg"
ON_THE_CPU = "server.args.device=cpu"
NO_GRAPHS = {"cuda-graph-backend-prefill": "disabled", "cuda-graph-backend-decode": "disabled"}
IMAGES = {"vision_config": {"depth": 2}, "architectures": ["Port"]}
LLAMA = {"model_type": "llama"}
IN_FP8 = LLAMA | {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}}


@pytest.fixture
def rehearse(project):
    """Give a function that outlines the rehearsal of a GPU suite with these flags and keys."""

    def outline_of(args=None, *, config=None, options=None, **keys):
        project.write("model/config.json", json.dumps(config or LLAMA))
        spec = {"model": "./model", "preset": "none", "server": {"args": args or {}}} | keys
        project.file.write_text(yaml.safe_dump(spec, sort_keys=False))
        return preview(Request(project.file, twin=True, **options or {}), "1.0.1").outline

    return outline_of


def args_of(outline, name="default"):
    return outline.variants[name].args


@pytest.fixture(scope="module")
def gb300():
    return preview(Request(GB300, twin=True), "1.0.1").outline


def test_the_gb300_suite_keeps_its_ranks_its_draft_and_its_parsers(gb300):
    written = load_suite(GB300).variants
    for name, variant in gb300.variants.items():
        kept = ["attn-dp-size", "speculative-algorithm", "reasoning-parser", "engram-config"]
        if name != AS_CUDA:
            kept += ["tp-size", "ep-size"]
        for flag in kept:
            assert variant.args.get(flag) == written[name].args.get(flag), (name, flag)
        assert variant.expect.draft_acceptance


def test_on_the_cpus_branches_its_trtllm_variant_has_nothing_left_of_its_own(project):
    project.file.write_text(f"extends: {GB300}\nserver: {{args: {{device: cpu}}}}")
    printed = project.cli("plan", project.file, "--twin", "--sglang-version", "1.0.1").stdout
    assert f"#   dsv4-attn-backend: trtllm is not rehearsed (in {AS_CUDA})" in printed
    assert f"# {AS_CUDA} is skipped. Without what a twin can't rehearse" in printed


def test_a_variant_is_not_skipped_for_one_that_does_not_run():
    request = Request(GB300, twin=True, variants=["tp4-ep4", AS_CUDA], overrides=[ON_THE_CPU])
    assert preview(request, "1.0.1").launched == ["tp4-ep4", AS_CUDA]


def test_its_evals_keep_the_real_models_preset(gb300):
    real = preview(Request(GB300), "1.0.1").outline
    assert gb300.evals["mmmu_pro"].sampling == real.evals["mmmu_pro"].sampling | {"max_tokens": 16}
    assert gb300.evals["mmmu_pro"].sampling["reasoning_effort"] == "high"


def test_drift_gates_though_the_suite_only_warns(gb300):
    assert gb300.suite.spec.drift_tolerance is None
    assert not gb300.known_answers


def test_plan_lists_every_flag_that_it_changes(project, gb300):
    printed = project.cli("plan", GB300, "--twin", "--sglang-version", "1.0.1").stdout
    written = load_suite(GB300).variants
    for name, variant in gb300.variants.items():
        for flag in variant.args.keys() | written[name].args.keys():
            is_listed = f"#   {flag}: " in printed
            assert is_listed or variant.args.get(flag) == written[name].args.get(flag), flag
    assert f"#   device: cuda is added (in {AS_CUDA})" in printed


def devices_of(outline):
    return {name: variant.args.get("device") for name, variant in outline.variants.items()}


def test_of_the_gb300_suite_only_the_variant_that_names_a_gpus_backend_is_cuda(gb300):
    on_the_cpu = dict.fromkeys(["tp4-ep4", "dp4-ep4", "replay-bcg", "dp2-replay-bcg"], "cpu")
    assert devices_of(gb300) == on_the_cpu | {AS_CUDA: "cuda"}


def test_that_variant_has_fp8_and_its_backend(gb300):
    assert gb300.model == "tiny-random-deepseek-v41-in-deepseek-fp8"
    assert gb300.variants[AS_CUDA].expect.settings["dsv4-attn-backend"] == "trtllm"
    assert "quantization_config" not in gb300.rehearsal.not_rehearsed
    assert "FP4 experts" in gb300.rehearsal.not_rehearsed


def test_without_that_variant_quantisation_is_named_as_not_rehearsed():
    outline = preview(Request(GB300, twin=True, variants=["replay-bcg"]), "1.0.1").outline
    assert "quantization_config" in outline.rehearsal.not_rehearsed


def test_a_release_with_no_stand_ins_gets_the_plain_twin_and_is_never_served_as_cuda():
    asked = ["variants.replay-bcg.args.device=cuda"]
    outline = preview(Request(GB300, twin=True, overrides=asked), "0.5.22").outline
    assert outline.model == "tiny-random-deepseek-v41"
    assert set(devices_of(outline).values()) == {None}


@pytest.mark.parametrize(
    ("args", "config", "device"),
    [
        ({}, LLAMA, None),
        ({"device": "cuda"}, LLAMA, "cuda"),
        ({"kv-cache-dtype": "fp8_e4m3"}, LLAMA, "cuda"),
        ({"kv-cache-dtype": "fp4_e2m1"}, LLAMA, None),
        ({"attention-backend": "fa3", "pp-size": 2}, LLAMA, None),
        ({"tp-size": 8, "mem-fraction-static": 0.8}, IN_FP8, "cuda"),
        ({"pp-size": 2}, IN_FP8, "cpu"),
        ({"device": "cpu"}, IN_FP8, "cpu"),
    ],
)
def test_a_variant_is_cuda_if_that_shows_more_and_is_known_to_work(rehearse, args, config, device):
    assert devices_of(rehearse(args, config=config)) == {"default": device}


def test_a_variant_as_cuda_keeps_only_the_settings_that_have_stand_ins(rehearse):
    kept = {"attention-backend": "trtllm_mha", "kv-cache-dtype": "fp8_e4m3"}
    args = kept | {"sampling-backend": "flashinfer"}
    outline = rehearse(variants={"a": {"args": args, "expect": {"settings": args}}})
    assert outline.variants["a"].expect.settings == kept
    assert outline.variants["a"].env == {"GRAPHGATE_CPU_CARD": "GB300"}
    assert outline.rehearsal.not_rehearsed == ["sampling-backend"]


def test_quantisation_that_no_variant_has_is_named_as_not_rehearsed(rehearse):
    outline = rehearse({"pp-size": 2}, config=IN_FP8)
    assert outline.rehearsal.not_rehearsed == ["quantization_config"]


def test_a_variant_does_not_become_cuda_by_its_familys_known_gaps(rehearse):
    graphs = {"cuda-graph-backend-prefill": "breakable", "cuda-graph-backend-decode": "full"}
    outline = rehearse(graphs, config={"model_type": "qwen3_vl"} | IMAGES)
    assert devices_of(outline) == {"default": None}


def test_plans_json_stays_a_matrix(project):
    printed = project.cli("plan", GB300, "--twin", "--json", "--sglang-version", "1.0.1").stdout
    assert json.loads(printed)["include"][0]["variant"] == "tp4-ep4"


def test_plan_hides_a_secret_that_it_leaves_out(project, rehearse):
    rehearse(slurm={"export": "ALL,HF_TOKEN=hf_verysecretvalue123"})
    printed = project.cli("plan", project.file, "--twin", "--sglang-version", "1.0.1").stdout
    assert "slurm" in printed
    assert "verysecret" not in printed


@pytest.mark.parametrize(
    ("setting", "value", "is_kept"),
    [
        ("attention-backend", "fa3", False),
        ("attention-backend", "triton", True),
        ("moe-a2a-backend", "deepep", False),
        ("moe-a2a-backend", "none", True),
        ("prefill.kv-cache-dtype", "fp8_e4m3", False),
        ("grammar-backend", "xgrammar", True),
        ("cuda-graph-backend-prefill", "breakable", True),
        ("page-size", "64", True),
        ("a-flag-that-a-change-adds", True, True),
        ("NCCL_DEBUG", "INFO", False),
        ("SGLANG_TEST_RETRACT", "1", True),
    ],
)
def test_what_a_cpu_can_take_is_kept(setting, value, is_kept):
    assert (left_out.why(setting, value) is None) == is_kept


@pytest.mark.parametrize(
    ("written", "ranks"),
    [
        ({"tp": 8, "ep": 8}, {"tp-size": "2", "ep-size": "2"}),
        ({"tp-size": 16, "attn-dp-size": 4}, {"tp-size": "2", "attn-dp-size": "2"}),
        ({"tp-size": 3}, {"tp-size": "2"}),
        ({"dp-size": 8}, {"dp-size": "2"}),
        ({"tp-size": 8, "pp-size": 4}, {"tp-size": "2", "pp-size": "2"}),
    ],
)
def test_too_many_ranks_are_cut_and_no_kind_of_parallelism_is_lost(rehearse, written, ranks):
    assert args_of(rehearse(written)).items() >= ranks.items()


def test_attention_keeps_its_share_of_the_ranks(rehearse):
    outline = rehearse({"tp-size": 16, "attn-dp-size": 8}, model="tiny-random-deepseek-v41")
    settings = Settings(args_of(outline))
    assert settings.layout == (4, 1, 2)
    assert settings.chunk(0) == 512


def test_replay_that_only_a_gpu_would_turn_on_is_named_as_not_rehearsed(rehearse, gb300):
    replay = "enable-decoder-swa-bounded-replay"
    assert rehearse(model="tiny-random-deepseek-v41").rehearsal.not_rehearsed == [replay]
    assert replay not in gb300.rehearsal.not_rehearsed


def test_expect_follows_the_flags(rehearse):
    args = {"tp": 8, "quantization": "fp8", "page-size": 16}
    settings = args | {"attention-backend": "fa3"}
    outline = rehearse(variants={"a": {"args": args, "expect": {"settings": settings}}})
    assert outline.variants["a"].expect.settings == {"tp-size": "2", "page-size": "16"}


def test_the_graphs_that_a_gpu_has_unasked_are_on_and_must_be_seen_to_run(rehearse):
    variant = rehearse({"enable-metrics": True}).variants["default"]
    assert Settings(variant.args).prefill_graph
    assert Settings(variant.args).decode_graph
    assert variant.expect.decode_graph


def test_no_prefill_graph_is_added_where_sglang_would_turn_it_off(rehearse):
    outline = rehearse(config={"model_type": "llava"} | IMAGES)
    assert not Settings(args_of(outline)).prefill_graph


def test_graphs_that_are_off_stay_off(rehearse):
    assert args_of(rehearse(NO_GRAPHS)) == NO_GRAPHS


def test_a_graph_config_keeps_its_backends_and_loses_its_sizes(rehearse):
    config = {"prefill": {"backend": "full", "max_bs": 8192}, "decode": {"backend": "disabled"}}
    settings = Settings(args_of(rehearse({"cuda-graph-config": config})))
    assert settings.prefill_backend == "full"
    assert max(settings.buckets(512, on_cpu=True)) == 512
    assert not settings.decode_graph


def speculating(algorithm):
    """Return the variants of a suite that has one with this algorithm, and one without."""
    args = {"speculative-algorithm": algorithm, "speculative-draft-model-path": "org/draft"}
    return {"plain": {}, "drafts": {"args": args, "expect": {"draft_acceptance": True}}}


@pytest.mark.parametrize(
    ("algorithm", "config"),
    [
        ("NGRAM", {"model_type": "llama"}),
        ("EAGLE", {"model_type": "llama"}),
        ("DFLASH", {"model_type": "llama"}),
        ("eagle3", {"model_type": "qwen3_vl"} | IMAGES),
        ("NEXTN", {"model_type": "deepseek_v3"}),
        ("EAGLE", {"model_type": "glm4_moe"}),
    ],
)
def test_speculation_is_rehearsed_with_the_twins_own_draft(rehearse, algorithm, config):
    outline = rehearse(config=config, variants=speculating(algorithm))
    assert args_of(outline, "drafts")["speculative-algorithm"] == algorithm
    assert "speculative-draft-model-path" not in args_of(outline, "drafts")
    assert outline.variants["drafts"].expect.draft_acceptance
    assert outline.rehearsal.not_rehearsed == []


@pytest.mark.parametrize(
    ("algorithm", "config"),
    [
        ("STANDALONE", {"model_type": "llama"}),
        ("NEXTN", {"model_type": "llama"}),
        ("EAGLE", {"model_type": "qwen3_vl"} | IMAGES),
    ],
)
def test_speculation_that_the_twin_lacks_is_left_out_whole(rehearse, algorithm, config):
    outline = rehearse(config=config, variants=speculating(algorithm))
    assert outline.rehearsal.skipped == {"drafts": "plain"}


def test_lora_is_rehearsed_with_the_twins_own_adapters(rehearse):
    args = {"lora-paths": ["mine=org/adapter"], "max-lora-rank": 4, "max-loras-per-batch": 2}
    outline = rehearse(variants={"a": {"args": args, "expect": {"adapter": True}}})
    of_lora = {flag: value for flag, value in args_of(outline, "a").items() if "lora" in flag}
    assert of_lora == {"enable-lora": True, "max-loras-per-batch": "2"}
    assert outline.variants["a"].expect.adapter
    assert [gap.adapter for gap in outline.variants["a"].known_gaps] == ["rslora"]


def test_a_variant_without_lora_gets_none_from_its_familys_suite(rehearse):
    assert "enable-lora" not in args_of(rehearse())


def test_a_cluster_and_a_container_become_this_machine(rehearse):
    server = {"nodes": 2, "command": "srun python -m sglang.launch_server", "args": {"tp-size": 16}}
    outline = rehearse(server=server, slurm={"gpus_per_node": 8})
    assert outline.slurm is None
    assert outline.uses_gpus is False
    assert len(outline.processes(outline.variants["default"])) == 1
    assert outline.rehearsal.not_rehearsed == ["command", "layout.nodes", "slurm"]


def test_each_role_is_cut_down_by_itself(rehearse):
    roles = {"prefill": {"args": {"tp-size": 8}}, "decode": {}}
    outline = rehearse(variants={"apart": {"roles": roles}})
    processes = outline.processes(outline.variants["apart"])
    ranks = {process.name: Settings(process.variant.args).ranks for process in processes}
    assert ranks.items() >= {"prefill": 2, "decode": 1}.items()


def test_a_variant_with_evals_of_its_own_is_run_and_one_with_only_its_own_model_is_not(
    project, rehearse
):
    project.write("fp8/config.json", '{"model_type": "llama"}')
    variants = {
        "base": {},
        "fp8": {"model": "./fp8"},
        "other": {"model": "tiny-random-qwen2", "args": {"page-size": 2}},
        "more": {"evals": {"drawn": {"threshold": 0.5}}},
    }
    outline = rehearse(variants=variants)
    assert outline.rehearsal.skipped == {"fp8": "base", "other": None}
    assert outline.of("more").model == outline.model
    assert outline.of("more").evals["drawn"].spec.examples == 4


def test_transformers_is_the_oracle_with_the_familys_known_gaps(rehearse):
    outline = rehearse(config={"model_type": "gemma3"} | IMAGES)
    shipped = load_suite("cpu-gemma3")
    assert outline.suite.spec.oracle == "transformers"
    assert outline.suite.spec.known_gaps == shipped.spec.known_gaps
    assert outline.variants["default"].known_gaps == shipped.variants["decode-graph"].known_gaps
    assert args_of(outline)["prefill-max-requests"] == "1"


def test_plan_lists_the_known_gaps_that_loosen_its_gates(project, rehearse):
    rehearse(config={"model_type": "gemma3"} | IMAGES)
    printed = project.cli("plan", project.file, "--twin", "--sglang-version", "1.0.1").stdout
    shipped = load_suite("cpu-gemma3")
    for gap in [*shipped.spec.known_gaps, *shipped.variants["decode-graph"].known_gaps]:
        assert gap.reason in printed


def test_no_oracle_is_added_that_would_not_get_the_servers_template(rehearse):
    assert rehearse({"chat-template": "mine.jinja"}).suite.spec.oracle is None


def test_with_no_oracle_a_variant_brings_its_baseline():
    request = Request(GB300, twin=True, variants=["replay-bcg"])
    assert preview(request, "1.0.1").launched == ["tp4-ep4", "replay-bcg"]


def test_the_twin_is_that_of_the_baselines_model(rehearse):
    assert rehearse(variants={"a": {"model": "tiny-random-qwen2"}}).model == "tiny-random-qwen2"


def test_a_variant_that_forgot_the_flag_which_it_expects_is_launched(rehearse):
    forgetful = {"expect": {"settings": {"page-size": 16}}}
    outline = rehearse(variants={"base": {}, "paged": forgetful})
    assert outline.variants["paged"].expect.settings == {"page-size": "16"}


@pytest.mark.parametrize(
    ("variant", "expected", "adapted"),
    [
        ({"args": {"tp-size": 4}}, {"tp-size": 8}, {"tp-size": "8"}),  # a mistake stays one
        ({"args": {"tp": 4}, "roles": {"prefill": {}, "decode": {}}}, {"tp": 4}, {"tp-size": "2"}),
        (
            {"args": {"tp": 8, "attention-data-parallel-size": 8}},
            {"attn-dp-size": 8},
            {"attn-dp-size": "2"},
        ),
        ({"args": {"speculative-algorithm": "STANDALONE"}}, {"speculative-eagle-topk": 1}, {}),
        ({}, {"chunked-prefill-size": 8192}, {}),  # a GPU's default
    ],
)
def test_expect_follows_roles_spellings_and_defaults(rehearse, variant, expected, adapted):
    outline = rehearse(variants={"a": variant | {"expect": {"settings": expected}}})
    assert outline.variants["a"].expect.settings == adapted


def test_sizes_with_a_suffix_are_cut_and_context_parallelism_is_left_out(rehearse):
    outline = rehearse({"tp-size": 4, "dcp-size": 4, "context-length": "32k"})
    assert args_of(outline)["context-length"] == "4096"
    assert outline.rehearsal.not_rehearsed == ["dcp-size"]


def test_a_pipeline_is_split_as_the_familys_twin_needs(rehearse):
    outline = rehearse({"pp-size": 4}, config={"model_type": "qwen3_vl"} | IMAGES)
    assert outline.variants["default"].env == {"SGLANG_PP_LAYER_PARTITION": "3,1"}


def test_a_suite_may_turn_the_oracle_off(rehearse):
    assert rehearse(oracle=None).suite.spec.oracle is None


def test_a_suite_with_no_probes_gets_some_as_its_scores_show_nothing(rehearse):
    outline = rehearse(probes="none", evals={"drawn": {"threshold": 0.9}})
    assert outline.probes == ["text", "image"]


def test_a_mistake_in_a_flag_that_is_not_rehearsed_is_still_found():
    eager = "variants.tp4-ep4.args"
    overrides = [f"{eager}.enable-two-batch-overlap=true"]
    with pytest.raises(InputError, match="enable-two-batch-overlap"):
        preview(Request(GB300, twin=True, overrides=overrides), "1.0.1")


def test_an_eval_that_nothing_would_gate_on_gpus_is_still_refused(rehearse):
    with pytest.raises(InputError, match="`threshold` is missing"):
        rehearse(evals={"drawn": {}})


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--against", "main"], "none is named"),
        ([GB300, "--base-url", "http://127.0.0.1:1"], "launches its own servers"),
        ([GB300, "--reference", "real.json"], "has the real model's answers"),
    ],
)
def test_options_that_it_cannot_go_with_are_refused(project, words, cause):
    done = project.cli("run", "--twin", *words)
    assert done.returncode == 2
    assert cause in done.stderr
