import sys
from types import SimpleNamespace

import pytest

import graphgate_cpu
from graphgate.engine import logs
from graphgate_cpu.patching import Patch, apply, by, in_order, rivals


@pytest.fixture
def engine(monkeypatch):
    module = SimpleNamespace(old_name=1, Layer=SimpleNamespace(size=2), __spec__=None)
    monkeypatch.setitem(sys.modules, "an_engine", module)
    return module


def test_only_the_needed_patches_apply_under_either_name(engine):
    patches = {
        "graph": [
            Patch("an_engine:Layer.size", "why", lambda size: size * 10),
            Patch("an_engine:new_name", "why", by(7), formerly="an_engine:old_name"),
        ],
        "other": [Patch("an_engine:gone", "why", by(0))],
    }
    apply(patches, {"graph"})
    assert (engine.Layer.size, engine.old_name) == (20, 7)


@pytest.mark.parametrize("order", [("wraps", "replaces"), ("replaces", "wraps")])
def test_a_wrapper_wraps_the_replacement_whichever_is_listed_first(engine, order):
    changes = {"wraps": lambda size: size * 10, "replaces": by(7)}
    apply({need: [Patch("an_engine:Layer.size", "why", changes[need])] for need in order}, order)
    assert engine.Layer.size == 70


def test_a_patch_that_two_needs_share_applies_once(engine):
    shared = Patch("an_engine:Layer.size", "why", lambda size: size * 10)
    apply({"graph": [shared], "other": [shared]}, {"graph", "other"})
    assert engine.Layer.size == 20


def test_two_replacements_of_one_target_stop_the_server(engine, capsys):
    patches = {need: [Patch("an_engine:old_name", "why", by(need))] for need in ("graph", "other")}
    with pytest.raises(SystemExit) as stopped:
        apply(patches, {"graph", "other"})
    assert stopped.value.code == 3
    assert "2 patches replace an_engine:old_name" in capsys.readouterr().err


@pytest.mark.engine
def test_no_two_shipped_patches_replace_one_target():
    pytest.importorskip("torch", reason="needs the extra `cpu`")
    from graphgate_cpu.patches import PATCHES

    assert rivals(in_order(PATCHES, PATCHES)) == []


@pytest.mark.parametrize(
    "target", ["an_engine:gone", "an_engine:Layer.gone", "an_engine:Gone.size", "no_engine:name"]
)
def test_a_target_that_has_moved_is_named_with_exit_3(engine, capsys, target):
    with pytest.raises(SystemExit) as stopped:
        apply({"graph": [Patch(target, "it is a GPU kernel", by(0))]}, {"graph"})
    cause = logs.first_cause(capsys.readouterr().err.splitlines())
    assert stopped.value.code == 3
    assert f"has moved or changed {target}" in cause
    assert cause.endswith("it is a GPU kernel")


def test_patches_that_cannot_even_be_imported_stop_the_server(monkeypatch, capsys):
    monkeypatch.setenv("SGLANG_PLATFORM", "graphgate_cpu")
    monkeypatch.setitem(sys.modules, "graphgate_cpu.patches", None)
    monkeypatch.delattr(graphgate_cpu, "patches", raising=False)
    with pytest.raises(SystemExit) as stopped:
        graphgate_cpu.install_hooks()
    assert stopped.value.code == 3
    assert "can't be loaded" in logs.first_cause(capsys.readouterr().err.splitlines())
