"""Which files a fingerprint sees, wherever a flag hides them, and which belong to the server."""

import json
import shutil

import pytest

from graphgate import InputError, verdict
from graphgate.store.folder import RunFolder
from graphgate.store.merge import merge
from graphgate.store.variant_folder import VariantFolder
from made_runs import answers, make
from support import SCRIPTED, scripted

pytestmark = pytest.mark.slow
ADAPTERS = {"extra-file": json.dumps({"a": "./lora/a", "b": "./lora/b"})}


@pytest.mark.parametrize(
    ("file", "args", "env"),
    [
        ("lora/a/adapter.safetensors", ADAPTERS, {}),
        ("lora/b/adapter.safetensors", ADAPTERS, {}),
        ("moe/configs/triton_3_4_0/E=8.json", {}, {"SGLANG_MOE_CONFIG_DIR": "./moe"}),
        ("template.jinja", {"config": "flags.yaml"}, {}),
        ("plugins/kernel/ops.so", {}, {"PYTHONPATH": f"{SCRIPTED}:plugins"}),
    ],
)
def test_a_resume_is_refused_after_this_file_has_changed(project, file, args, env):
    for name in ("lora/a/adapter.safetensors", "lora/b/adapter.safetensors", file):
        project.write(name, "then")
    project.write("flags.yaml", "chat-template: template.jinja\n")
    project.suite({"base": {"args": args, "env": env}})
    assert project.run().verdict == "pass"
    project.write(file, "now")
    with pytest.raises(InputError, match=file.rpartition("/")[2]):
        project.run(resume=True)


def test_a_copy_of_a_run_does_not_take_a_new_file_for_the_servers_own(project):
    project.write("model/config.json", "{}")
    project.suite(model="model")
    assert project.run().verdict == "pass"
    project.write("model/chat_template.jinja", "new")
    copy = shutil.copytree(project.out, project.path / "copy", copy_function=shutil.copy)
    with pytest.raises(InputError, match="chat_template"):
        project.run(resume=True, out=copy)


def test_what_a_recorder_writes_does_not_block_a_resume(project):
    variant = scripted(writes=str(project.write("recorded/experts.pt", "earlier")))
    variant["env"]["SGLANG_EXPERT_DISTRIBUTION_RECORDER_DIR"] = "./recorded"
    project.suite({"base": variant})
    assert project.run().verdict == "pass"
    assert project.run(resume=True).verdict == "pass"


def test_shards_whose_weights_have_other_names_do_not_merge(project):
    project.write("model/config.json", "{}")
    weights = project.write("model/model.safetensors", "these")
    project.suite({"base": scripted(), "v": scripted()}, model="model")
    project.run(variants=["base"], out="a")
    weights.rename(weights.with_name("model-1-of-1.safetensors")).write_text("others")
    project.run(variants=["v"], out="b")
    merge([RunFolder(project.path / name) for name in "ab"], merged := RunFolder(project.out))
    assert verdict.judge(merged).findings[0].kind == "not_merged"


@pytest.mark.parametrize(("second", "kinds"), [("aaaa", []), ("bbbb", ["mixed_weights"])])
def test_servers_that_each_downloaded_the_model_need_the_same_revision(tmp_path, second, kinds):
    folder = make(tmp_path, dict.fromkeys(["base", "v"], answers(20)))
    for own, revision in zip(VariantFolder.all_in(folder).values(), ["aaaa", second], strict=True):
        own.state.resolved = {"revision": revision}
        own.save()
    assert [found.kind for found in verdict.judge(folder).findings] == kinds


@pytest.mark.parametrize("more", [{"probes": ["text"]}, {"long_prompts": True}], ids=str)
def test_a_stored_run_must_have_all_that_is_to_be_compared(project, more):
    project.suite()
    project.run()
    project.suite(evals={"gsm8k": project.math()}, **more)
    with pytest.raises(InputError, match=f"base was not asked {next(iter(more))}"):
        project.run(out="second", against=project.out)
