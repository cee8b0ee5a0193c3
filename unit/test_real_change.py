"""From an edit in a checkout of real SGLang to the line that broke it, with no suite named."""

import json
import re
import shlex

import pytest

from builds import Checkout
from edits import apply
from faults import read_faults
from support import ROOT

pytestmark = pytest.mark.engine

MODEL = "srt/models/qwen3_vl.py"
BATCH = "srt/managers/schedule_batch.py"
REQUEST = "srt/managers/req.py"


def edit(checkout, name, old, new):
    """Gives the line."""
    text = (checkout.package / name).read_text()
    (checkout.package / name).write_text(text.replace(old, new, 1))
    return text[: text.index(old)].count("\n") + 1


def test_from_an_edit_to_its_line(project):
    checkout = Checkout(project.path / "sglang", "0.5.23")
    project.monkeypatch.chdir(checkout.path)
    edit(checkout, MODEL, "x_fc1, _ = self.linear_fc1(x)", "x_fc1 = self.linear_fc1(x)[0]")
    edit(checkout, BATCH, "self.retraction_count += 1", "self.retraction_count -= -1")
    on_an_npu = edit(checkout, MODEL, "self.forward_with_npu_graph(x, grid_thw)", "None")
    command = re.search(r"```sh\ngraphgate (.*)", (ROOT / "docs/before-a-merge.md").read_text())
    words = [*shlex.split(command[1]), "--probes", "colours", "--out"]
    done = project.cli(*words, project.out)
    assert done.returncode == 3, done.stdout + done.stderr
    assert "ERROR Nothing failed, but a part of your change was not tested" in done.stdout
    assert f"{MODEL}:{on_an_npu} never ran. That takes another vendor's" in done.stdout
    assert "The other 2 lines were tested" in done.stdout
    chosen = [run["variants"] for run in project.result()["chosen"]]
    assert chosen == [["eager", "bcg", "retraction"]]

    checkout.git("checkout", "-q", f"python/sglang/{BATCH}")
    wrong = edit(checkout, MODEL, "x += pos_embeds", "x -= pos_embeds")
    done = project.cli(*words, project.path / "wrong")
    assert done.returncode == 1, done.stdout + done.stderr
    assert "differs from eager on main is that of visual.blocks.0.norm1" in done.stdout
    advice = [line for line in done.stdout.splitlines() if "Next:" in line][-1]
    found = json.loads(project.cli(*shlex.split(advice)[2:], "--json").stdout)
    assert found["hunks"] == [{"file": MODEL, "line": wrong}]


def test_a_model_that_never_stops_fails_and_a_harmless_edit_passes(project):
    checkout = Checkout(project.path / "sglang")
    words = ["run", "--against", "main", "--repo", checkout.path, "--probes", "text", "--out"]
    ends = "if matched_eos:\n"
    edit(checkout, REQUEST, ends, "if bool(matched_eos):\n")
    done = project.cli(*words, project.path / "harmless")
    assert done.returncode == 0, done.stdout + done.stderr

    edit(checkout, REQUEST, "bool(matched_eos)", "matched_eos and i < 0")
    done = project.cli(*words, project.out)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "it gives `length` after 8 tokens, and the other gives `stop`" in done.stdout


def test_a_model_whose_twin_cannot_be_made_has_no_verdict(project):
    checkout = Checkout(project.path / "sglang")
    edit(checkout, "srt/models/gemma4_mtp.py", "config = text_config", "config = text_config or 0")
    done = project.cli("run", "--against", "main", "--repo", checkout.path, "--out", project.out)
    assert done.returncode == 3, done.stdout + done.stderr
    assert "tiny-random-gemma4-assistant can't be made: transformers' default" in done.stdout


@pytest.mark.long
@pytest.mark.parametrize(("name", "exit_code"), [("knob-new-flag", 1), ("refactor-new-flag", 0)])
def test_a_flag_that_the_change_adds_is_turned(project, name, exit_code):
    checkout = Checkout(project.path / "sglang")
    apply(checkout.package, read_faults()[name].replacements)
    words = ["run", "--against", "main", "--repo", checkout.path, "--probes", "text"]
    done = project.cli(*words, "--out", project.out)
    assert done.returncode == exit_code, done.stdout + done.stderr
    assert project.result()["chosen"][-1]["turned"] == "--enable-split-silu"
