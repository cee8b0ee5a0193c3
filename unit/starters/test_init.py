"""`graphgate init MODEL`. ci/benchmarks/first_gate.py takes it to a verdict on real SGLang."""

import json
import subprocess
import sys

import httpx
import huggingface_hub
import jsonschema
import pytest
import yaml
from huggingface_hub import errors

from graphgate import InputError, load_suite, starters
from graphgate.cli.starting import init
from graphgate.engine.installed import Installed
from graphgate.launch import twins
from graphgate.model import presets, serving_files, traits
from graphgate.plan.request import Request
from graphgate.preflight import preflight, preview
from graphgate.starters.model import start
from graphgate.suite import json_schema, layout
from support import ROOT

TEXT = {"num_attention_heads": 32, "max_position_embeddings": 262144}
VISION = {"vision_config": {"depth": 1}, "text_config": TEXT}
THINKS = "{% if add_generation_prompt %}<think>\n{% endif %}"
MAY_THINK = "{% if add_generation_prompt and enable_thinking is false %}<think></think>{% endif %}"


@pytest.fixture(autouse=True)
def sglang_is_not_imported(request, monkeypatch):
    if not request.node.get_closest_marker("engine"):
        monkeypatch.setattr(Installed, "reasoning_parser", lambda *_: None)


def model(project, name, config, template="", gibibytes=16):
    index = {"metadata": {"total_size": gibibytes * 2**30}}
    project.write(f"{name}/config.json", json.dumps(config))
    project.write(f"{name}/model.safetensors.index.json", json.dumps(index))
    project.write(f"{name}/chat_template.jinja", template)
    return f"./{name}"


def written(name, gpus=None):
    made = start(name, gpus)
    starters.write_new(made.files)
    return load_suite(made.suite_file)


@pytest.mark.parametrize(
    ("config", "template", "gpus", "variants", "evals"),
    [
        (VISION, "", 1, "eager graph", "quick gsm8k ocrbench"),
        (VISION, THINKS, 1, "eager graph", "mmmu_pro gsm8k ocrbench"),
        (TEXT, MAY_THINK, 2, "eager graph tp dp", "quick gsm8k"),
        (TEXT | {"num_experts": 8}, "", 4, "eager graph tp ep dp", "quick gsm8k"),
        (VISION, "", 0, "eager graph", "quick"),
    ],
)
def test_the_suite_fits_the_model_and_the_gpus(project, config, template, gpus, variants, evals):
    suite = written(model(project, "m", config, template), gpus)
    assert (" ".join(suite.variants), " ".join(suite.spec.evals)) == (variants, evals)
    assert all(own.threshold is None for own in suite.spec.evals.values())
    assert ("reasoning-parser" in suite.variants["graph"].args) == bool(template)
    for kind, file in (("suite", suite.path), ("preset", project.path / "configs/presets/m.yaml")):
        pointer = file.read_text().partition("$schema=")[2].partition("\n")[0]
        assert (file.parent / pointer).read_text() == json_schema.text(kind)
        jsonschema.validate(yaml.safe_load(file.read_text()), json.loads(json_schema.text(kind)))


@pytest.mark.parametrize(
    ("config", "is_forced"),
    [
        (TEXT, True),
        (VISION | {"architectures": ["Listed"]}, True),
        (VISION | {"architectures": ["Unlisted"]}, False),
        (TEXT | {"linear_attn_config": {"kda_layers": [1]}}, False),
    ],
)
def test_the_prefill_graph_is_named_only_where_sglang_uses_it(
    project, monkeypatch, config, is_forced
):
    listed = 'multimodal_breakable_cuda_graph_supported_model_archs = [\n "Listed",\n]\n'
    project.write("sglang/srt/configs/model_config.py", f'{listed}others = ["Unlisted"]')
    monkeypatch.setattr(Installed, "find", lambda _: Installed(project.path / "sglang"))
    graph = written(model(project, "m", config), 1).variants["graph"]
    assert graph.args.get("cuda-graph-backend-prefill") == ("breakable" if is_forced else None)
    assert graph.expect.prefill_graph == is_forced
    assert graph.expect.decode_graph == (not is_forced)


def test_it_says_why_a_model_has_no_twin(project, capsys):
    init(model(project, "m", VISION | {"architectures": ["Some"]}), 1)
    said = capsys.readouterr().out
    assert "because the model's twin can't be made: it has no tokenizer.\n" in said
    assert "run m --twin" not in said


def test_the_rehearsal_comes_first_and_needs_no_second_suite(project, monkeypatch, capsys):
    monkeypatch.setattr(twins, "make", lambda *_: None)
    project.write("m/tokenizer_config.json", "{}")
    init(model(project, "m", TEXT | {"architectures": ["Some"]}), 1)
    assert capsys.readouterr().out.splitlines()[-2:] == [
        "Next, with no GPU: graphgate run m --twin",
        "Then, on a machine with 1 GPU: graphgate run m",
    ]
    assert [file.name for file in project.path.glob("configs/suites/*")] == ["m.yaml"]
    assert [file.name for file in project.path.glob("registered/*/*/*")] == ["test_m.py"]


def test_a_suite_for_the_cpu_gets_a_cpu_test_and_no_rehearsal(project, capsys):
    init(model(project, "m", TEXT, gibibytes=1))
    assert capsys.readouterr().out.endswith("Next: graphgate run m\n")
    assert "register_cpu_ci(" in (project.path / "registered/e2e/cpu/test_m.py").read_text()


def test_the_rehearsal_has_the_oracle_and_the_familys_known_gaps(project):
    written(model(project, "m", VISION | {"model_type": "gemma3"}), 1)
    rehearsed = preview(Request("m", twin=True), "1.0.1").outline.suite.spec
    assert rehearsed.oracle == "transformers"
    assert rehearsed.known_gaps == load_suite("cpu-gemma3").spec.known_gaps


def test_a_twins_suite_from_an_earlier_release_is_an_ordinary_suite(project):
    model(project, "m", TEXT)
    text = "extends: cpu-twin\nmodel: tiny-random-of-../../m\nvariants:\n  bcg: null\n"
    project.write("configs/suites/m-twin.yaml", text)
    planned = preview(Request("m-twin"), "1.0.1")
    assert planned.launched == ["eager"]
    assert planned.outline.twin.original == str(project.path / "m")


SGLANG = {
    "models/base.py": "EntryClass = BaseForCausalLM\n",
    "models/eye.py": "",
    "models/host.py": (
        "from sglang.srt.models.eye import Eye\nEntryClass = [\n    Host,\n    Guest,\n]\n"
    ),
    "models/guest_lookalike.py": "EntryClass = GuestLookalike\n",
    "multimodal/processors/pictures.py": "models = [Guest]\n",
    "multimodal/processors/others.py": "models = [GuestLookalike]\n",
    "configs/heir.py": 'model_type = "heir"\nRENAMED = {"HeirForCausalLM": "BaseForCausalLM"}\n',
}


@pytest.mark.parametrize(
    ("architecture", "model_type", "files"),
    [
        ("Guest", "guest", "models/host.py models/eye.py multimodal/processors/pictures.py"),
        ("HeirForCausalLM", "heir", "models/base.py"),
        ("Unknown", "base", ""),
    ],
)
def test_guards_has_the_files_that_sglangs_registry_leads_to(
    project, architecture, model_type, files
):
    for name, text in SGLANG.items():
        project.write(f"python/sglang/srt/{name}", text)
    config = TEXT | {"architectures": [architecture], "model_type": model_type}
    made = start(model(project, "m", config), 1)
    guards = yaml.safe_load(made.files[made.suite_file])["guards"]
    of_the_model = [guard for guard in guards if guard.endswith(".py")]
    assert of_the_model == [f"srt/{name}" for name in files.split()]
    assert any("registry does not list" in caution for caution in made.cautions) == (not files)


@pytest.mark.engine
@pytest.mark.parametrize(
    ("architecture", "model_type", "file"),
    [
        ("Phi3ForCausalLM", "phi3", "llama.py"),
        ("Olmo3ForCausalLM", "olmo3", "olmo2.py"),
        ("DeepseekV41ForCausalLM", "deepseek_v41", "deepseek_v4.py"),
    ],
)
def test_real_sglang_serves_a_model_from_a_file_of_another_name(architecture, model_type, file):
    files = serving_files.find(Installed.find([]).package, architecture, model_type)
    assert files[0] == f"srt/models/{file}"


def test_large_weights_get_ranks_and_a_short_context_gets_a_cap(project):
    config = VISION | {"text_config": TEXT | {"max_position_embeddings": 8192}}
    init(model(project, "Qwen3-VL-235B-Instruct", config, gibibytes=200))
    suite = load_suite("qwen3-vl-235b-instruct")
    assert (suite.variants["eager"].args["tp-size"], suite.spec.evals["gsm8k"].max_tokens) == (
        "4",
        4096,
    )
    assert presets.preset_of(suite).sampling.presence_penalty == 1.5
    assert '"4-gpu-gb300"' in next(project.path.glob("registered/*/*/test_*.py")).read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gibibytes", "nodes"),
    [(470, {"eager": 2, "graph": 2}), (16, {"eager": 1, "graph": 1, "tp": 2})],
)
def test_gpus_on_several_nodes_get_a_suite_of_slurm_jobs(project, gibibytes, nodes):
    made = start(model(project, "m", VISION, gibibytes=gibibytes), 16, 2)
    starters.write_new(made.files)
    suite = load_suite(made.suite_file)
    assert suite.spec.slurm["gpus_per_node"] == "8"
    assert {name: layout.nodes(one.args, None) for name, one in suite.variants.items()} == nodes
    for variant in suite.variants.values():
        assert int(variant.args["tp-size"]) == 8 * nodes[variant.name]
    with pytest.raises(InputError, match="needs the number of GPUs"):
        start("./m", 7, 2)


def test_what_it_writes_works_as_it_is_and_is_never_overwritten(project):
    project.installed(gpus=2, mebibytes=80_000)
    said = project.cli("init", model(project, "my-model", VISION)).stdout
    assert said.endswith("Then: graphgate run my-model\n")
    checked = project.cli("check", "my-model")
    assert checked.returncode == 0, checked.stderr
    assert "not checked: the questions of gsm8k" in checked.stdout
    assert checked.stdout.endswith("as far as it could be checked (see above)\n")
    jobs = json.loads(project.cli("rerun-test", "/rerun-test test_my_model.py", "--json").stdout)
    assert [job["runner"] for job in jobs["include"]] == ["2-gpu-h100"] * 4
    test = project.path / "registered/e2e/models/test_my_model.py"
    assert subprocess.run([sys.executable, "-m", "ruff", "check", "-q", test]).returncode == 0
    test.write_text(edited := test.read_text().replace("2-gpu-large", "2-gpu-lagre"))
    assert project.cli("init", "./my-model").stdout.count("kept, as it exists") == 5
    assert test.read_text() == edited
    with pytest.raises(InputError, match=r"runner `2-gpu-lagre`.*\n.*2-gpu-large"):
        preflight(Request("my-model"), to_run=False)


def case(name):
    return str(ROOT / "unit/cases/models" / name)


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("omni", {"sees_images": True, "experts": 64, "heads": 16, "weights": None}),
        ("no-vision-key", {"sees_images": True, "images_need_a_flag": False}),
        ("off-by-default", {"images_need_a_flag": True}),
        ("experts", {"weights": pytest.approx(470e9, rel=0.02)}),
        ("channels", {"thinks": True, "can_stop_thinking": False, "sees_images": False}),
        ("budget", {"thinks": True}),
    ],
)
def test_models_whose_files_do_not_say_it_plainly(project, name, facts):
    found = traits.read(case(name), Installed.find([]))
    assert {key: getattr(found, key) for key in facts} == facts


@pytest.mark.engine
def test_sglang_knows_marks_of_thought_that_we_do_not(project):
    name = model(project, "m", TEXT, "<|start|>assistant<|channel|>{{ channel }}")
    assert not traits.read(name, None).thinks
    assert traits.read(name, Installed.find([])).thinks


def test_a_second_folder_of_the_same_name_gets_a_suite_of_its_own(project):
    days = ("monday", "tuesday", "monday", "tuesday")
    suites = [written(model(project, f"{day}/final", TEXT), 1) for day in days]
    assert [suite.path.stem for suite in suites] == ["final", "tuesday-final"] * 2
    assert suites[1].spec.model.endswith("tuesday/final")
    assert suites[0].spec.preset != suites[1].spec.preset


def test_more_gpus_than_any_runner_has_still_pass_check(project):
    project.installed(mebibytes=80_000)
    said = project.cli("init", case("experts"), "--gpus", "16").stdout
    assert "No runner in ci/runners.yaml has 16 GPUs" in said
    checked = project.cli("check", "experts")
    assert checked.returncode == 0, checked.stderr


@pytest.mark.parametrize("config", [{"text_config": "gemma"}, {"architectures": 3}])
def test_a_config_of_the_wrong_shape_is_bad_input(project, config):
    with pytest.raises(InputError, match=f"`{next(iter(config))}` is not a"):
        start(model(project, "m", config), 1)


@pytest.mark.parametrize(("size", "thinks"), [("0.8B", False), ("2B", False), ("122B-A10B", True)])
def test_the_smallest_qwens_do_not_think(size, thinks):
    assert presets.load_preset(f"Qwen/Qwen3.5-{size}").sampling.thinking == thinks


def test_thinking_is_turned_on_under_both_of_its_names(project):
    project.suite(evals={"gsm8k": project.math(thinking=True)})
    sent = project.check().evals["gsm8k"].sampling
    assert sent["chat_template_kwargs"] == {"thinking": True, "enable_thinking": True}


def refusal(kind, status):
    request = httpx.Request("HEAD", "http://127.0.0.1/")
    return kind("no", response=httpx.Response(status, request=request))


@pytest.mark.parametrize(
    ("error", "says"),
    [
        (refusal(errors.RepositoryNotFoundError, 401), "no such model on the Hub"),
        (refusal(errors.GatedRepoError, 403), "it is gated"),
        (httpx.ConnectError("no route"), r"no answer from the Hub \(no route\)"),
    ],
)
def test_a_model_that_cannot_be_reached(project, monkeypatch, error, says):
    def ask(*args, **options):
        raise error

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", ask)
    with pytest.raises(InputError, match=says):
        start("nobody/Qwen3-VL-8B-Instruct", 1)


@pytest.mark.slow
def test_preset_add_invents_nothing(project, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = project.cli("preset", "add", "nobody/model")
    assert (done.returncode, "can't be reached" in done.stderr) == (2, True)
    assert not (project.path / "configs").exists()


def test_the_schemas_take_what_is_shipped_and_refuse_a_slip():
    for kind in ("suite", "preset"):
        schema = jsonschema.Draft202012Validator(json.loads(json_schema.text(kind)))
        for file in ROOT.glob(f"configs/{kind}s/*.yaml"):
            schema.validate(yaml.safe_load(file.read_text()))
        assert not schema.is_valid({"model": "m", "temprature": 1})
    schema = jsonschema.Draft202012Validator(json.loads(json_schema.text("suite")))
    loose = {"margin": "2%", "largest-image": True, "evals": {"gsm8k": {"threshold": "75%"}}}
    schema.validate({"model": "m", "variants": {"a": None}, "deadline": "55m"} | loose)
    assert not schema.is_valid({"model": "m", "evals": {"gsm8k": {"threshold": 75}}})
    assert "too small to matter" in schema.schema["properties"]["margin"]["description"]


def test_sglangs_bot_finds_the_suite_from_its_test_folder(project, monkeypatch):
    project.write("python/sglang/__init__.py", "")
    project.write("test/registered/test_other.py", "")
    path = written(model(project, "m", VISION), 1).path
    monkeypatch.chdir("test")
    assert load_suite("m").path == path == project.path / "test/graphgate/configs/suites/m.yaml"
