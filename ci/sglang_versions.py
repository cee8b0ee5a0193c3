"""Checks graphgate against other releases of SGLang: `python ci/sglang_versions.py [VERSION...]`.

Each release is laid over the installed one, without its dependencies. On each, the CPU
regressions, the CPU twin and the DeepSeek suite's rehearsal must be red or green as the tables say,
and the real parser must accept that suite's command for every variant that the release supports.
"""

import json
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from graphgate import Result
from graphgate.common import project
from graphgate.engine import builds, flags, packages
from graphgate.launch.process import environment
from graphgate.launch.regressions import RegressionRun
from graphgate.plan.request import stamped_folder

REGRESSIONS = project.SHIPPED / "registered/unit/models/test_deepseek_v41_bcg_multimodal.py"
SUITE = "deepseek-v41-flash-gb300"
TWIN = "cpu-deepseek-v41"
# 0.5.21 can allocate KV pages only with a GPU kernel, so there the twin must give no verdict.
TWIN_VERDICT = {"0.5.21": "error", "0.5.22": "fail", "0.5.23": "pass", "1.0.1": "pass"}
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
_FROM_0_5_22 = ["tp4-ep4", "dp4-ep4", "replay-bcg", "dp2-replay-bcg", "bcg"]
_ALL = [*_FROM_0_5_22, "trtllm-replay-bcg", "encoder-replay-bcg"]
SUPPORTED = {
    "0.5.21": [],
    "0.5.22": _FROM_0_5_22,
    "0.5.23": _ALL,
    "1.0.1": _ALL,
}


@dataclass(frozen=True)
class LiveRun:
    """A run on the twin that shows the image bug, if SGLang has it."""

    words: tuple[str, ...]  # of `graphgate run`
    under_the_graph: str  # the variant that has the bug
    with_images: tuple[tuple[str, str], ...]  # its checks that show it, each after its section


ON_ONE_RANK = LiveRun((TWIN,), "bcg", (("probe", "image"), ("eval", "quick")))
# It needs no data set. The regressions are left out, so that only the probes can fail it.
REHEARSAL = LiveRun(
    (
        *(SUITE, "--twin", "--variant", "tp4-ep4", "--variant", "replay-bcg"),
        *("--probes", "text,image", "--eval", "none"),
        *("--set", "variants.replay-bcg.regressions=[]"),
    ),
    "replay-bcg",
    (("probe", "image"),),
)


def overlay(version: str) -> dict[str, str]:
    """Return an environment in which `import sglang` gives this release."""
    build = builds.resolve(f"sglang=={version}", None)
    supplied = packages.supply(packages.unmet(build.requires, on_gpus=False).supplied)
    return environment(packages.over(supplied, build.over({})))


def _python(env: dict[str, str], *args: str, text_in: str = "") -> str:
    """Run Python with these arguments, and return what it prints."""
    done = subprocess.run(
        [sys.executable, *args], env=env, input=text_in, text=True, capture_output=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def regression_faults(version: str) -> list[str]:
    """List the regressions that are not red or green on a release as the table says."""
    output = _python(overlay(version), "-m", "graphgate.launch.unittests", "run", str(REGRESSIONS))
    run = RegressionRun.model_validate_json(output.splitlines()[-1])
    red = {failure.partition(":")[0] for failure in run.failed}
    print(f"{version}: {len(red)} regressions red on their assertions, {run.passed} green")
    faults = [f"{name} should be green" for name in red - RED[version]]
    faults += [f"{name} should be red" for name in RED[version] - red]
    return faults + run.errors


def live_faults(live: LiveRun, version: str, out: Path) -> list[str]:
    """Do a run on a release, and list what is wrong. A fail must come from images alone."""
    words = ["run", *live.words, "--engine", f"sglang=={version}"]
    print(f"\n$ graphgate {shlex.join(words)}", flush=True)
    code = subprocess.run([sys.executable, "-m", "graphgate", *words, "--out", str(out)]).returncode
    if not (out / "result.json").exists():
        return [f"the run left no result, and exit code {code}"]
    result = Result.model_validate_json((out / "result.json").read_bytes())
    expected = TWIN_VERDICT[version]
    checks = [
        ("SGLang", result.versions["sglang"], version),
        ("the verdict", result.verdict, expected),
        ("the exit code", code, result.exit_code),
    ]
    if "error" not in (result.verdict, expected):
        verdicts = {}
        for section, name, check in result.variants[live.under_the_graph].parts():
            verdicts[section, name] = check.verdict
        checks.append(("the baseline", result.variants[result.baseline].verdict, "pass"))
        checks.append(("the text probe", verdicts.get(("probe", "text")), "pass"))
        for section, name in live.with_images:
            checks.append((f"the {section} {name}", verdicts.get((section, name)), expected))
    faults = []
    for what, got, wanted in checks:
        if got != wanted:
            faults.append(f"{what} is {got}, not {wanted}")
    return faults


def parser_faults(version: str) -> list[str]:
    """List where a release's own parser disagrees with our tables, or refuses a command."""
    env = overlay(version)
    plan = ["-m", "graphgate", "plan", SUITE, "--json"]
    for name in _ALL:
        plan += ["--variant", name]
    learned = json.loads(_python(env, *plan))["include"]
    faults = []
    planned = [entry["variant"] for entry in learned]
    if set(planned) != set(SUPPORTED[version]):
        faults.append(f"it plans {planned}")
    if learned != json.loads(_python(env, *plan, "--sglang-version", version))["include"]:
        faults.append("our tables and its parser give different commands")

    with tempfile.NamedTemporaryFile("r") as file:
        words = json.dumps([entry["command"][len(flags.LAUNCHER) :] for entry in learned])
        _python(env, "-m", "graphgate.engine.ask_parser", file.name, text_in=words)
        answer = json.load(file)
    negatable = set()
    for option in answer["options"]:
        for name in option["names"]:
            if name.startswith("--no-"):
                negatable.add(name.removeprefix("--no-"))
    if negatable != flags.negatable(version):
        faults.append("our table of --no- flags differs from its parser's")
    accepted = answer["refusals"].count(None)
    print(f"{version}: its parser accepts {accepted} of {len(learned)} commands")
    return faults + [refusal for refusal in answer["refusals"] if refusal]


def main() -> None:
    """Check the releases on the command line, or all, and exit with what is wrong."""
    faults = []
    for release in sys.argv[1:] or RED:
        live = live_faults(ON_ONE_RANK, release, stamped_folder(f"twin-{release}"))
        if REHEARSAL.under_the_graph in SUPPORTED[release]:
            live += live_faults(REHEARSAL, release, stamped_folder(f"rehearsal-{release}"))
        for fault in regression_faults(release) + parser_faults(release) + live:
            faults.append(f"{release}: {fault}")
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
