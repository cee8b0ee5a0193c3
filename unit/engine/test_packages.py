"""A build is served with what it requires. The real pip gets it, from a folder of wheels."""

import json
import sys

import pytest
from packaging.requirements import Requirement

import wheels
from checkout import Checkout, suite
from graphgate import InputError, load_suite
from graphgate.common.git import Repository
from graphgate.engine import builds, packages, releases
from graphgate.plan.making import make_outline
from graphgate.plan.request import Request
from graphgate.preflight import packages as preflight_packages
from graphgate.preflight import preflight
from graphgate.preflight.remarks import Remarks
from graphgate.twins import architectures
from support import SCRIPTED


@pytest.fixture
def index(project, monkeypatch):
    (project.path / "index").mkdir()
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(project.path / "index"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.path / "cache"))
    return project.path / "index"


@pytest.fixture
def site(project, monkeypatch):
    """A folder of installed packages, which hide those of the tests' own environment."""
    folder = project.path / "site"
    wheels.install(folder, "torch", "2.13.0")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return folder


@pytest.fixture
def only_site(site, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(site)])
    return site


def require(checkout, *lines):
    checkout.write("python/pyproject.toml", f"[project]\ndependencies = {json.dumps(lines)}\n")


def fate(line, *, on_gpus):
    unmet = packages.unmet([Requirement(line)], on_gpus=on_gpus)
    return {kind: str(listed[0]) for kind, listed in vars(unmet).items() if listed}


def versions_in(folder):
    return sorted(about.name.removesuffix(".dist-info") for about in folder.glob("*.dist-info"))


@pytest.mark.parametrize(
    ("line", "on_twins", "on_gpus"),
    [
        ("grammar>=1", None, None),
        ("grammar==2", "supplied", "supplied"),
        ("brand-new", "supplied", "supplied"),
        ("transformers==5.19", "kept", "kept"),  # the user chose another than their SGLang pins
        ("transformers==5.20", "supplied", "supplied"),
        ("torch==2.15.0", "kept", "kept"),  # likewise
        ("torch==2.16.0", "kept", "blocking"),
        ("sglang-kernel==0.4.12", None, "blocking"),
        ("sglang-kernel==0.4.9", None, "kept"),
        ("flashinfer_python[cu13]==0.7.7", None, "blocking"),
        ("sgl-deepseek-recipe==0.2.3", "kept", "supplied"),
    ],
)
def test_what_is_done_about_a_requirement(only_site, line, on_twins, on_gpus):
    wheels.install(only_site, "sglang", "1.0.2.dev5", ["transformers==5.19", "torch==2.15.0"])
    installed = {"grammar": "1", "transformers": "6.0.dev0", "sglang-kernel": "0.4.10"}
    for name, version in (installed | {"deepseek-recipe": "0.2.0"}).items():
        wheels.install(only_site, name, version)
    assert fate(line, on_gpus=False) == ({on_twins: line} if on_twins else {})
    assert fate(line, on_gpus=True) == ({on_gpus: line} if on_gpus else {})


def test_torch_itself_is_never_put_in_the_cache(monkeypatch):
    monkeypatch.setattr(sys, "path", [])
    assert fate("torch==2.15.0", on_gpus=False) == {"blocking": "torch==2.15.0"}


def test_a_missing_torchvision_is_not_held_to_the_pin_for_another_torch(only_site):
    required = [Requirement("torch==2.15.0"), Requirement("torchvision==0.30")]
    assert packages.unmet(required, on_gpus=False).supplied == [Requirement("torchvision")]


@pytest.mark.slow
def test_pip_takes_the_version_that_fits_the_installed_torch(index, site):
    for torch, vision in (("2.13.0", "98"), ("2.15.0", "99")):
        wheels.write(index, "torch", torch)
        wheels.write(index, "vision", vision, [f"torch=={torch}", "its-helper"])
    wheels.write(index, "its-helper", "1")
    assert versions_in(packages.supply([Requirement("vision")])) == ["its_helper-1", "vision-98"]


@pytest.mark.slow
@pytest.mark.parametrize("has_fork", [True, False])
def test_an_index_that_lacks_sglangs_fork_gives_the_original(index, site, monkeypatch, has_fork):
    monkeypatch.setitem(packages.requirements.FORKED_FROM, "sgl-recipe", "recipe")
    wheels.write(index, "recipe", "1")
    if has_fork:
        wheels.write(index, "sgl-recipe", "2")
    folder = packages.supply([Requirement("sgl-recipe==2")])
    assert versions_in(folder) == ["sgl_recipe-2" if has_fork else "recipe-1"]


@pytest.mark.slow
def test_each_side_is_served_with_its_own_pin_and_a_new_dependency(project, index):
    checkout = Checkout(project)
    for version in ("1", "2"):
        wheels.write(index, "grammar", version)
    wheels.write(index, "brand-new", "1")
    init = "import {}\nassert grammar.__version__ == '{}'\n"
    init += "__version__ = '0.5.23'\nBUILT_IN = {{}}\n"
    checkout.write("python/sglang/__init__.py", init.format("grammar", 1))
    require(checkout, "grammar==1", "sglang-kernel==9", "for-a-mac; sys_platform == 'darwin'")
    checkout.commit("Use a grammar")
    checkout.write("python/sglang/__init__.py", init.format("grammar, brand_new", 2))
    require(checkout, "grammar==2", "sglang-kernel==9", "brand-new")
    suite(project, probes=["text"])
    result = project.run(against="main", repo=checkout.path)
    assert result.variants["base"].verdict == "pass", result.reason
    assert len(project.events("launch")) == 2


@pytest.mark.slow
@pytest.mark.parametrize("side", ["the checkout", "main"])
def test_a_package_that_pip_cannot_get_stops_the_run_before_any_launch(project, index, side):
    checkout = Checkout(project)
    require(checkout, "misspelt>=1")
    if side == "main":
        checkout.commit("Require it")
        require(checkout)
    checkout.behave(comment="too")
    suite(project)
    with pytest.raises(InputError, match=f"for {side}, pip could not get misspelt>=1") as raised:
        project.run(against="main", repo=checkout.path)
    assert f"{sys.executable} -m pip install 'misspelt>=1'" in str(raised.value)
    assert not project.events("launch")


def test_a_gpu_suite_stops_with_the_command_for_a_kernel_that_is_too_old(project, index, site):
    checkout = Checkout(project)
    wheels.install(site, "sglang-kernel", "0.4.9")
    project.suite({"base": {}}, **project.installed())
    with pytest.raises(InputError, match=r"this environment has sglang-kernel 0\.4\.9") as raised:
        project.run(engine="main", repo=checkout.path)
    assert raised.value.problems[0].fix.endswith("-m pip install sglang-kernel==0.4.10")
    assert not project.events("launch")


@pytest.mark.slow
def test_a_torch_that_is_not_the_pinned_one_is_named(project, index, site):
    checkout = Checkout(project)
    require(checkout, "torch==2.15.9")
    plan = preflight(Request(suite(project), repo=checkout.path))
    assert "SGLang requires torch==2.15.9, but this environment has torch 2.13.0" in plan.notes


@pytest.mark.slow
@pytest.mark.parametrize("where", ["the checkout", "sglang==1.0.1"])
def test_with_no_sglang_installed_a_cpu_suite_gets_one(project, index, monkeypatch, where):
    checkout = Checkout(project)
    wheel = wheels.write(index, "sglang", "1.0.1", ["brand-new"])
    wheels.add_modules(wheel, SCRIPTED, "sglang/srt")
    wheels.write(index, "brand-new", "1")
    require(checkout, "brand-new")
    monkeypatch.setitem(
        sys.modules, "sglang", None
    )  # which is how Python is told of no such module
    monkeypatch.chdir(checkout.path if where == "the checkout" else project.path)
    file = suite(project, server={"command": ["python", "-m", "graphgate_cpu"]})
    plan = preflight(Request(file))
    assert f"SGLang is not installed, so this serves {where}" in plan.notes
    assert versions_in(plan.packages) == ["brand_new-1"]


@pytest.mark.slow
def test_a_models_twin_is_found_before_transformers_has_been_supplied(project, index, monkeypatch):
    table = '\nMODEL_FOR_CAUSAL_LM_MAPPING_NAMES = OrderedDict([("phi", "PhiForCausalLM")]\n)'
    project.write("source/transformers/models/auto/modeling_auto.py", table)
    wheel = wheels.write(index, "transformers", releases.TRANSFORMERS)
    wheels.add_modules(wheel, project.path / "source", "transformers")
    monkeypatch.setitem(sys.modules, "transformers", None)
    monkeypatch.setattr(architectures, "_types_by_class", architectures._types_by_class.__wrapped__)
    model = project.write("phi.py", "EntryClass = PhiForCausalLM\n")
    assert architectures.served_by(model) == ["phi"]


@pytest.mark.engine
def test_the_versions_that_we_keep_of_the_lead_release_are_its_own():
    lead = builds.resolve(f"sglang=={releases.LEAD}", None)
    assert f"transformers=={releases.TRANSFORMERS}" in map(str, lead.requires)
    kernel = lead.record.compiled["sglang-kernel"]
    assert releases.of_checkout("0.0.0.dev0", kernel) == f"{releases.LEAD}+checkout"


@pytest.mark.slow
@pytest.mark.parametrize("is_split", [False, True])
def test_only_a_split_server_gets_mooncake(project, index, monkeypatch, is_split):
    checkout = Checkout(project)
    wheels.write(index, "mooncake-transfer-engine-non-cuda", "99")
    monkeypatch.setitem(sys.modules, "mooncake", None)
    # At a version that the tests' own environment lacks.
    monkeypatch.setattr(preflight_packages, "_KV_TRANSFER", "mooncake-transfer-engine-non-cuda==99")
    variant = "decode-apart" if is_split else "eager"
    request = Request("cpu-qwen3-vl", variants=[variant], repo=checkout.path)
    plan = make_outline(request, load_suite("cpu-qwen3-vl"), [])
    build = builds.default(Repository(checkout.path))
    folder = preflight_packages.supply(plan, build, Remarks(), to_run=True)
    assert bool(folder) == is_split
