"""A made-up SGLang, for the tests of patches."""

import importlib
import sys
import textwrap
from types import ModuleType

import pytest


def is_made_up(module):
    return module.partition(".")[0] in ("sglang", "a_gpu_library")


@pytest.fixture
def write_sglang(tmp_path, monkeypatch):
    """Give a function that writes a module of the made-up SGLang, which hides any real one."""
    for name in list(filter(is_made_up, sys.modules)):
        monkeypatch.delitem(sys.modules, name)
    package = ModuleType("sglang")
    package.__path__ = [str(tmp_path)]
    package.__version__ = "1.0.1"
    sys.modules["sglang"] = package

    def write_module(name, text):
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
        importlib.invalidate_caches()

    yield write_module
    for name in list(filter(is_made_up, sys.modules)):
        del sys.modules[name]
