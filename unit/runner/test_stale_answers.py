"""Stored answers count only for the server that gave them: on a resume, in shards, in the cache."""

import json
import os
import shutil
import sys
import time

import pytest

from checkout import Checkout, suite
from graphgate import InputError, verdict
from graphgate.common import cache
from graphgate.launch.ports import free_port
from graphgate.store.folder import RunFolder
from graphgate.store.merge import merge
from support import SCRIPTED

pytestmark = pytest.mark.slow


@pytest.fixture
def checkout(project):
    """A checkout that is also the installed SGLang, as after `pip install -e`."""
    made = Checkout(project)
    made.write(".gitignore", "*.so\n__pycache__\n")
    made.commit("Ignore what is built")
    project.monkeypatch.setenv("PYTHONPATH", str(made.path / "python"))
    project.monkeypatch.syspath_prepend(made.path / "python")  # for graphgate.run
    project.monkeypatch.delitem(sys.modules, "sglang", raising=False)
    return made


def small_suite(project, variants=None):
    return suite(project, variants, probes=["text"])


def against_main(project, checkout, out, **options):
    project.forget()
    return project.run(against="main", repo=checkout.path, out=out, **options)


def against_main_command(project, checkout, out):
    return ["run", project.file, "--against", "main", "--repo", checkout.path, "--out", out]


# --resume


@pytest.mark.parametrize("is_chosen", [False, True], ids=["installed", "chosen"])
def test_a_resume_is_refused_after_an_edit_to_a_data_file_of_sglang(project, checkout, is_chosen):
    repo = checkout.path if is_chosen else None
    small_suite(project)
    checkout.write("python/sglang/srt/configs/tuning.json", '{"block": 64}')
    assert project.run(repo=repo).verdict == "pass"
    checkout.write("python/sglang/srt/configs/tuning.json", '{"block": 32}')
    with pytest.raises(InputError, match=r"tuning\.json"):
        project.run(repo=repo, resume=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("model.safetensors", "other, longer weights"),
        ("model.safetensors", "new weights"),
        ("generation_config.json", "{}"),
    ],
    ids=["replaced", "same size", "added"],
)
def test_a_resume_is_refused_after_the_models_files_have_changed(project, checkout, name, content):
    small_suite(project)
    project.write("model/model.safetensors", "old weights")
    assert project.run().verdict == "pass"
    project.write(f"model/{name}", content)
    with pytest.raises(InputError, match=name):
        project.run(resume=True)


@pytest.mark.parametrize(("flag", "name"), [("chat-template", "t.jinja"), ("config", "more.yaml")])
def test_a_resume_is_refused_after_an_edit_to_a_file_that_a_flag_names(
    project, checkout, flag, name
):
    small_suite(project, {"base": {"args": {flag: name}}})
    project.write(name, "page-size: 1\n")
    assert project.run().verdict == "pass"
    project.write(name, "page-size: 2\n")
    with pytest.raises(InputError, match=name):
        project.run(resume=True)


def test_a_resume_may_add_probes_and_may_not_drop_any(project):
    project.suite(probes=["text"])
    project.run()
    resumed = project.run(resume=True, overrides=["probes=[text, colours]"])
    assert resumed.variants["base"].probes["colours"].verdict == "pass"
    with pytest.raises(InputError, match=r"probes: \['text', 'colours'\] against \['text'\]"):
        project.run(resume=True)


def test_a_resume_is_refused_after_a_package_was_upgraded(project, checkout, monkeypatch):
    def install(version):
        shutil.rmtree(project.path / "lib", ignore_errors=True)
        metadata = f"Metadata-Version: 2.1\nName: fastkernels\nVersion: {version}\n"
        project.write(f"lib/fastkernels-{version}.dist-info/METADATA", metadata)

    monkeypatch.setenv("PYTHONPATH", str(project.path / "lib"), prepend=os.pathsep)
    command = ["run", small_suite(project), "--out", project.out]
    install("1.0")
    assert project.cli(*command).returncode == 0
    install("2.0")
    done = project.cli(*command, "--resume")
    assert done.returncode == 2
    assert "fastkernels" in done.stderr


def test_a_resume_is_refused_after_a_running_servers_setting_has_changed(project):
    project.suite(probes=["text"])
    port = free_port()
    with project.serving(port=port, resolves={"kv_cache_dtype": "auto"}) as (url, _):
        assert project.run(base_url=url).verdict == "pass"
    refused = pytest.raises(InputError, match=r"kv.cache.dtype")
    with project.serving(port=port, resolves={"kv_cache_dtype": "fp8_e4m3"}) as (url, _), refused:
        project.run(base_url=url, resume=True)


def test_a_resume_goes_on_after_a_running_server_was_only_restarted(project):
    """SGLang draws a new seed at each start."""
    project.suite(probes=["text"])
    port = free_port()
    with project.serving(port=port, resolves={"random_seed": 1}) as (url, _):
        assert project.run(base_url=url).verdict == "pass"
    with project.serving(port=port, resolves={"random_seed": 2}) as (url, _):
        assert project.run(base_url=url, resume=True).verdict == "pass"


@pytest.mark.parametrize(
    ("flag", "value", "written"),
    [
        ("log-requests-target", "output/earlier.txt", "output/earlier.txt"),
        ("crash-dump-folder", "output", "output/dump.pkl"),
        ("extra-file", "output/new.json", "output/new.json"),
    ],
)
def test_what_the_server_writes_blocks_no_resume(
    project, checkout, monkeypatch, flag, value, written
):
    project.write("output/earlier.txt", "from an earlier launch\n")
    evals = {"mmmu_pro": project.choice(6, concurrency=1)}
    suite(project, {"base": {"args": {flag: value}}}, probes="none", evals=evals)
    monkeypatch.setenv("SCRIPT", json.dumps({"writes": written, "crash_at": 2}))
    assert project.run().verdict == "error"
    monkeypatch.setenv("SCRIPT", json.dumps({"writes": written, "crash_at": 4}))
    assert project.run(resume=True).verdict == "error"
    project.forget()
    monkeypatch.setenv("SCRIPT", json.dumps({"writes": written}))
    assert project.run(resume=True).verdict == "pass"
    assert 0 not in project.questions_asked()
    assert (project.path / written).read_text().count("launched") == 3


# Shards


@pytest.mark.parametrize(
    ("weights", "code"), [("new weights", 3), ("old weights", 0)], ids=["other", "copied"]
)
def test_shards_merge_only_if_their_weights_have_the_same_content(project, checkout, weights, code):
    small_suite(project, {"a": {}, "b": {}})
    project.write("model/model.safetensors", "old weights")
    assert project.run(out="a", variants=["a"]).verdict == "pass"
    project.write("model/model.safetensors", weights)
    for path in (project.path / "model").iterdir():
        os.utime(path, (1e9, 1e9))
    assert project.run(out="b", variants=["b"]).verdict == "pass"
    merge([RunFolder(project.path / name) for name in "ab"], RunFolder(project.out))
    assert verdict.judge(RunFolder(project.out)).exit_code == code


# --against


def test_an_edit_under_a_symlinked_folder_is_tested(project, checkout):
    small_suite(project)
    script = project.write("elsewhere/script.py", "BUILT_IN = {}\n")
    (checkout.package / "linked").symlink_to(script.parent)
    init = '__version__ = "0.5.23"\nfrom sglang.linked.script import BUILT_IN\n'
    checkout.write("python/sglang/__init__.py", init)
    assert against_main(project, checkout, "first").verdict == "pass"
    script.write_text("BUILT_IN = {'text_drift': 3}\n")
    assert against_main(project, checkout, "second").verdict == "fail"


def test_main_is_asked_afresh_after_an_edit_to_a_yaml_that_a_flag_names(project, checkout):
    small_suite(project, {"base": {"args": {"config": "more.yaml"}}})
    checkout.behave(comment="only")
    project.write("more.yaml", "page-size: 1\n")
    against_main(project, checkout, "first")
    against_main(project, checkout, "unchanged")
    assert len(project.events("launch")) == 1
    project.write("more.yaml", "page-size: 2\n")
    against_main(project, checkout, "changed")
    assert len(project.events("launch")) == 2


def extensions_seen(project, checkout, out):
    """What each server of a run against main found in native.so; False where it had none.

    By the command line, as the installed SGLang is the one on graphgate's own path.
    """
    project.forget()
    done = project.cli(*against_main_command(project, checkout, out))
    assert done.returncode == 0, done.stdout + done.stderr
    return [event["native"] for event in project.events("build")]


def install_elsewhere(project):
    """Makes a copy of the stand-in the installed SGLang, and gives its package."""
    project.monkeypatch.setenv("PYTHONPATH", str(project.path / "env"))
    return shutil.copytree(SCRIPTED / "sglang", project.path / "env/sglang")


@pytest.mark.parametrize("installed", ["the checkout", "elsewhere"])
def test_both_sides_run_an_installed_extension_that_was_rebuilt(project, checkout, installed):
    small_suite(project)
    checkout.behave(comment="only")
    package = checkout.package if installed == "the checkout" else install_elsewhere(project)
    (package / "native.so").write_text("old")
    assert extensions_seen(project, checkout, "first") == ["old", "old"]
    (package / "native.so").write_text("new")
    assert extensions_seen(project, checkout, "second") == ["new", "new"]


def test_a_checkout_that_is_not_installed_runs_its_own_rebuilt_extension(project, checkout):
    small_suite(project)
    checkout.behave(comment="only")
    (install_elsewhere(project) / "native.so").write_text("installed")
    (checkout.package / "native.so").write_text("old")
    assert "old" in extensions_seen(project, checkout, "first")
    (checkout.package / "native.so").write_text("new")
    assert "new" in extensions_seen(project, checkout, "second")


def test_an_extension_is_found_after_the_installed_sglang_has_moved(project, checkout, monkeypatch):
    small_suite(project)
    checkout.behave(comment="only")
    (install_elsewhere(project) / "native.so").write_text("built")
    assert extensions_seen(project, checkout, "first") == ["built", "built"]
    monkeypatch.setenv("PYTHONPATH", str((project.path / "env").rename("moved").resolve()))
    small_suite(project, {"base": {"args": {"page-size": 2}}})  # so that main is launched again
    assert extensions_seen(project, checkout, "second") == ["built", "built"]


@pytest.mark.parametrize("is_committed", [False, True], ids=["edited", "committed"])
def test_a_change_to_the_kernel_wheels_source_alone_has_no_verdict(project, checkout, is_committed):
    small_suite(project)
    checkout.write("python/sglang/kernels/aot/add.cu", "// a kernel\n")
    checkout.commit("Add a kernel")
    checkout.git("checkout", "-qb", "change")
    checkout.write("python/sglang/kernels/aot/add.cu", "// a faster kernel\n")
    if is_committed:
        checkout.commit("Make it faster")
    result = against_main(project, checkout, project.out, engine="change" if is_committed else None)
    assert result.exit_code == 3
    assert "kernels/aot" in result.reason


# The cache


def test_two_runs_against_main_at_once_both_get_a_verdict(project, checkout):
    small_suite(project)
    checkout.behave(warm_up=8)  # main's side is still at work when the second run needs it
    checkout.commit("Start slowly")
    checkout.behave()
    with project.start(*against_main_command(project, checkout, "first")) as first:
        second = project.cli(*against_main_command(project, checkout, "second"))
        output = first.communicate()[0]
    assert first.returncode == 0, output
    assert second.returncode == 0, second.stderr


def garbled(content):
    return b"? damaged\n" + content[10:]


def cut_short(content):
    return content[: len(content) // 2]


def test_a_damaged_file_in_the_cache_does_not_change_the_verdict(project, checkout):
    """Only main's answers show the fault, so it takes both builds to get the verdict."""
    suite(project, probes=["text"], evals={"mmmu_pro": project.choice(1, 1)})
    checkout.behave(text_drift=3)
    assert against_main(project, checkout, "first").verdict == "fail"
    kept = project.path / "cache/graphgate"
    entries = [*kept.glob("answers/*"), *kept.glob("builds/*")]
    assert len(entries) == 3  # main's answers, and both builds
    for entry in entries:
        assert unnoticed_damage(entry) == []

    for name in ("answers/*/probes.jsonl", "builds/*/sglang/launch_server.py"):
        for path in kept.glob(name):
            path.write_bytes(cut_short(path.read_bytes()))
    assert against_main(project, checkout, "second").variants["base"].origin == "brought"
    assert len(project.events("launch")) == 2


def unnoticed_damage(entry):
    """Damage each file of a cache entry in turn, and name those with which it still seems whole."""
    assert cache.is_whole(entry)
    unnoticed = []
    for path in entry.rglob("*"):
        if not path.is_file() or not path.stat().st_size or path.suffix == ".pyc":
            continue
        whole = path.read_bytes()
        for damage in (garbled, cut_short):
            path.write_bytes(damage(whole))
            if cache.is_whole(entry):
                unnoticed.append(path.name)
        path.write_bytes(whole)
    return unnoticed


def test_answers_that_were_not_used_for_a_month_are_pruned(project, checkout):
    def entries():
        return {path for path in project.path.glob("cache/graphgate/answers/*") if path.is_dir()}

    checkout.behave(comment="only")
    small_suite(project)
    against_main(project, checkout, "first")
    (old,) = entries()
    small_suite(project, {"base": {"args": {"page-size": 2}}})
    against_main(project, checkout, "second")
    (recent,) = entries() - {old}
    a_month_ago = time.time() - 30 * 24 * 3600
    for path in [*old.rglob("*"), old]:
        os.utime(path, (a_month_ago, a_month_ago))
    against_main(project, checkout, "third")
    assert entries() == {recent}
