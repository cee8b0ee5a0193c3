"""docs/development.md's recipe for a new feature, applied to a copy of the package."""

import json
import math
import subprocess
import sys

import pytest

import recipes

pytestmark = pytest.mark.engine

# What the launcher and SGLang do before a server starts, and then one call of the kernel, which
# raises in Triton's interpreter.
SERVER = """
import json, os
from graphgate_cpu import launch

def set_up(model):
    return launch.set_up(["--model-path", model, "--dist-init-addr", "unused:1"], os.environ)

seen = {}
for model in ("capped", "plain"):
    seen[model] = [feature.name for feature in set_up(model).features]
os.environ.update(set_up("capped").env)

import torch
from sglang.kernels.ops.activation import softcap
from sglang.srt.plugins import load_plugins

load_plugins()
logits = torch.tensor([[-90.0, 1.0, 20.0]])
softcap.softcap_inplace_logits(logits, 30.0)
seen["logits"] = logits[0].tolist()
print(json.dumps(seen))
"""


def test_one_new_file_is_chosen_for_its_models_and_patches_sglang(tmp_path, monkeypatch):
    (code,) = recipes.blocks("Adding a feature")
    source = recipes.copy_of_the_source(tmp_path, monkeypatch)
    (source / "graphgate_cpu/features/logit_cap.py").write_text(code)
    for model, config in {"capped": {"final_logit_softcapping": 30.0}, "plain": {}}.items():
        (tmp_path / model).mkdir()
        (tmp_path / model / "config.json").write_text(json.dumps(config))

    output = subprocess.check_output([sys.executable, "-c", SERVER], cwd=tmp_path)
    seen = json.loads(output.splitlines()[-1])
    assert "logit_cap" in seen["capped"]
    assert "logit_cap" not in seen["plain"]
    assert seen["logits"] == pytest.approx([30 * math.tanh(x / 30) for x in (-90, 1, 20)])
