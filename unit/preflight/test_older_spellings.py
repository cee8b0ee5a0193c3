"""A flag that older releases spelt as a variable: Engram's tables in host memory."""

import json
import shutil

import pytest

from support import SCRIPTED, scripted

HOST_TABLES = {"engram-config": {"placement": "cpu"}}
AS_FLAG = """--engram-config '{"placement": "cpu"}'"""
AS_VARIABLES = (
    "SGLANG_ENABLE_DSV41_ENGRAM_HOST_TABLE=1 SGLANG_DSV41_ENGRAM_HOST_TABLE_LAYOUT=per_rank"
)
V41 = {"model_type": "deepseek_v41", "max_position_embeddings": 9999}


def write_suite(project, args=HOST_TABLES, sglang=SCRIPTED, **script):
    variant = scripted(args | {"device": "cpu"}, **script) | {"expect": {"settings": args}}
    variant["env"]["PYTHONPATH"] = str(sglang)
    project.suite({"base": variant}, **project.installed(config=V41))


def checkout(project, has_the_flag):
    """Return the folder of a copy of the scripted SGLang, whose version tells nothing."""
    package = shutil.copytree(SCRIPTED, project.path / "checkout") / "sglang"
    (package / "__init__.py").write_text('__version__ = "0.0.0.dev0"\nBUILT_IN = {}')
    if has_the_flag:
        parser = package / "srt/server_args.py"
        parser.write_text(parser.read_text().replace("mm-process-config", "engram-config"))
    return package.parent


def host_tables_check(result):
    return result.variants["base"].features["engram-config"].verdict


@pytest.mark.parametrize(
    ("version", "given", "not_given"),
    [("0.5.22", AS_VARIABLES, "--engram-config"), ("1.0.1", AS_FLAG, "HOST_TABLE")],
)
def test_plan_spells_it_for_the_release(project, version, given, not_given):
    write_suite(project)
    printed = project.cli("plan", project.file, "--sglang-version", version).stdout
    assert given in printed
    assert not_given not in printed


def test_a_value_that_no_variable_spells_is_not_planned_on_an_older_release(project):
    write_suite(project, {"engram-config": {"placement": "cpu", "lookup": "all_reduce"}})
    done = project.cli("plan", project.file, "--json", "--sglang-version", "0.5.23")
    assert json.loads(done.stdout)["include"] == []
    assert "has no --engram-config" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("has_the_flag", [True, False])
def test_a_checkout_gets_what_its_parser_takes_and_shows_it(project, has_the_flag):
    write_suite(project, sglang=checkout(project, has_the_flag))
    result = project.run()
    assert ("--engram-config" in result.variants["base"].command) == has_the_flag
    assert host_tables_check(result) == "pass"


@pytest.mark.slow
def test_a_server_that_ignores_the_variable_has_no_verdict(project):
    write_suite(project, ignores_host_tables=True)
    result = project.run()
    assert host_tables_check(result) == "error"
    assert result.verdict == "error"


@pytest.mark.slow
def test_someone_elses_older_server_cannot_show_it_which_warns(project):
    write_suite(project)
    with project.serving("--device", "cpu") as (url, _):
        assert host_tables_check(project.run(base_url=url)) == "warn"


def test_a_value_that_came_later_is_not_planned_on_an_older_release(project):
    write_suite(project, {"radix-eviction-policy": "joint_lru"})
    done = project.cli("plan", project.file, "--json", "--sglang-version", "0.5.23")
    assert json.loads(done.stdout)["include"] == []
    assert "has no --radix-eviction-policy joint_lru" in done.stderr
