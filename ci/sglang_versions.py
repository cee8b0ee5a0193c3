"""Checks graphgate against other releases of SGLang: `python ci/sglang_versions.py [VERSION...]`.

Each release is laid over the installed one, without its dependencies. On each, the CPU
regressions must be red or green as the table says, and the real parser must accept the DeepSeek
suite's command for every variant that the release supports.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from graphgate import files, project
from graphgate.engine import flags
from graphgate.store.records import RegressionRun

REGRESSIONS = project.SHIPPED / "registered/unit/models/test_deepseek_v41_bcg_multimodal.py"
SUITE = "deepseek-v41-flash-gb300"
_REPLAY = {
    f"TestImageTokenIds.test_{name}"
    for name in (
        "replay_reads_ids_passed_by_position",
        "replay_reads_ids_passed_by_keyword",
        "several_images",
        "padded_bucket",
        "text_batch_after_an_image_batch",
        "the_constructor_turns_it_on_for_this_model",
    )
}
_ENGRAM = {
    "TestEngramImageMask.test_capture_batch",
    "TestEngramImageMask.test_the_layer_gives_engram_the_image_token",
}
RED = {"0.5.21": _REPLAY, "0.5.22": _REPLAY | _ENGRAM, "0.5.23": set(), "1.0.1": set()}
_ALL = ["tp4-ep4", "dp4-ep4", "replay-bcg", "trtllm-replay-bcg", "bcg", "encoder-replay-bcg"]
SUPPORTED = {
    "0.5.21": [],
    "0.5.22": ["tp4-ep4", "dp4-ep4", "replay-bcg", "bcg"],
    "0.5.23": _ALL,
    "1.0.1": _ALL,
}


def overlay(version: str) -> dict[str, str]:
    """An environment in which `import sglang` gives this release."""
    target = files.cache_folder() / "sglang" / version
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        packages = [f"sglang=={version}", *(["meteorjson", "blake3"] if version == "1.0.1" else [])]
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile"]
            subprocess.run([*pip, "--target", f"{scratch}/new", *packages], check=True)
            Path(scratch, "new").rename(target)
    env = os.environ | {"PYTHONPATH": str(target)}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    return env


def _python(env: dict[str, str], *args: str, text_in: str = "") -> str:
    done = subprocess.run(
        [sys.executable, *args], env=env, input=text_in, text=True, capture_output=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def regression_faults(version: str) -> list[str]:
    output = _python(overlay(version), "-m", "graphgate.registry.worker", "run", str(REGRESSIONS))
    run = RegressionRun.model_validate_json(output.splitlines()[-1])
    red = {failure.partition(":")[0] for failure in run.failed}
    print(f"{version}: {len(red)} regressions red on their assertions, {run.passed} green")
    wrong = [f"{name} should be {'green' if name in red else 'red'}" for name in red ^ RED[version]]
    return wrong + run.errors


def parser_faults(version: str) -> list[str]:
    env, variants = overlay(version), [word for name in _ALL for word in ("--variant", name)]
    plan = ("-m", "graphgate", "plan", SUITE, "--json", *variants)
    learned = json.loads(_python(env, *plan))["include"]
    faults = []
    if [entry["variant"] for entry in learned] != SUPPORTED[version]:
        faults.append(f"it plans {[entry['variant'] for entry in learned]}")
    if learned != json.loads(_python(env, *plan, "--sglang-version", version))["include"]:
        faults.append("our tables and its parser give different commands")
    with tempfile.NamedTemporaryFile("r") as file:
        words = json.dumps([entry["command"][len(flags.LAUNCHER) :] for entry in learned])
        _python(env, "-m", "graphgate.engine.ask_parser", file.name, text_in=words)
        answer = json.load(file)
    names = (name for option in answer["options"] for name in option["names"])
    if {name[5:] for name in names if name.startswith("--no-")} != flags.negatable(version):
        faults.append("our table of --no- flags differs from its parser's")
    print(
        f"{version}: its parser accepts {answer['refusals'].count(None)} of {len(learned)} commands"
    )
    return faults + [refusal for refusal in answer["refusals"] if refusal]


if __name__ == "__main__":
    found = [
        f"{version}: {fault}"
        for version in sys.argv[1:] or RED
        for fault in regression_faults(version) + parser_faults(version)
    ]
    sys.exit("\n".join(found) or 0)
