"""--against and bisect on real SGLang on a CPU: `python ci/benchmarks/builds.py OUT [PART...]`.

It makes a git repository from a release's sources. All parts take about 35 minutes on
two cores. It exits 1 if any outcome is wrong.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import yaml

import graphgate
from graphgate.engine import builds, flags
from graphgate.plan.request import Request
from graphgate.reports import terminal
from graphgate.tools.bisect import bisect

TWIN = "cpu-deepseek-v41"
COMMITS, CULPRIT, BROKEN = 16, 10, 7
# With these a commit has the same hash each time, so its answers are found in the cache.
DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-01-01T00:00:00Z")
BUILT = ("__pycache__", "*.so", "_version.py")
PYPROJECT = '[project]\nname = "sglang"\ndynamic = ["version"]\ndependencies = {}\n'
RUNNER = "srt/model_executor/runner/prefill_cuda_graph_runner.py"
UNDO_THE_FIX = """
PrefillCudaGraphRunner.is_dsv41_model = property(lambda _: False, lambda _, value: None)
"""
SCALE = """
_unscaled = get_embedding_and_mask


def get_embedding_and_mask(*args, **kwargs):
    embedding, *rest = _unscaled(*args, **kwargs)
    return None if embedding is None else 0.6 * embedding, *rest
"""


class Checkout:
    """A release as a clone has it: its sources and its pyproject.toml, and nothing that is built.

    Like many a fork, it has no tags.
    """

    def __init__(self, path: Path, release: str = flags.KNOWN_VERSIONS[-1]) -> None:
        self.path = path
        self.package = path / "python/sglang"
        shutil.rmtree(path, ignore_errors=True)
        wheel = builds.resolve(f"sglang=={release}", None).package
        shutil.copytree(wheel, self.package, ignore=shutil.ignore_patterns(*BUILT))
        (path / ".gitignore").write_text("\n".join([*BUILT, "*.swp", ""]))
        [about] = metadata.distributions(name="sglang", path=[str(wheel.parent)])
        required = [line for line in about.requires or () if "extra ==" not in line]
        project = PYPROJECT.format(json.dumps(required, indent=2))
        (path / "python/pyproject.toml").write_text(project)
        self.git("init", "-q", "-b", "main")
        self.first = self.append("README.md", "", f"SGLang {release}")

    def edit(self, file: str, old: str, new: str) -> None:
        """Replace the first `old` in one of the package's files, which must have it."""
        source = (self.package / file).read_text()
        assert old in source
        (self.package / file).write_text(source.replace(old, new, 1))

    def git(self, *args: str) -> str:
        who = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
        command = ["git", "-C", str(self.path), *who, *args]
        return subprocess.check_output(command, env=os.environ | DATES, text=True).strip()

    def append(self, name: str, text: str, subject: str) -> str:
        with (self.package / name).open("a") as file:
            file.write(text)
        self.git("add", "-A")
        self.git("commit", "-qm", subject)
        return self.git("rev-parse", "HEAD")


def releases(out: Path) -> Iterator[str]:
    for ours, theirs, wanted in (
        ("0.5.22", "0.5.23", ("fail", "brought")),
        ("0.5.23", "0.5.22", ("pass", "fixed")),
    ):
        sides = f"sglang=={ours}", f"sglang=={theirs}"
        result = graphgate.run(TWIN, out=out / ours, engine=sides[0], against=sides[1], resume=True)
        terminal.show(result)
        eager, bcg = result.variants.values()
        if (eager.verdict, bcg.probes["text"].verdict, bcg.verdict, bcg.origin) != (
            "pass",
            "pass",
            *wanted,
        ):
            yield f"{ours} against {theirs}"


def one_variant(out: Path) -> Iterator[str]:
    checkout, suite = Checkout(out / "scaled-checkout"), out / "one-variant.yaml"
    spec = {
        "model": "HuggingFaceTB/SmolVLM-256M-Instruct",
        "server": {"command": "python -m graphgate_cpu"},
        "probes": "none",
        "evals": {"quick": {"benchmark": "drawn", "scoring": "likelihood", "examples": 48}},
    }
    suite.write_text(yaml.safe_dump(spec))
    file = "srt/managers/mm_schedule.py"
    comment = checkout.append(file, "# A comment.\n", "Edit a comment")
    scaled = checkout.append(file, SCALE, "Scale the image embeddings")
    for commit, wanted in ((scaled, "fail"), (checkout.first, "pass")):
        result = graphgate.run(
            suite, out=out / commit, engine=commit, against=comment, repo=checkout.path
        )
        terminal.show(result)
        if result.verdict != wanted:
            yield f"a commit that should {wanted}"


def search(out: Path) -> Iterator[str]:
    checkout, commits = Checkout(out / "history", "0.5.23"), []
    for number in range(COMMITS):
        if number == CULPRIT:
            commits.append(checkout.append(RUNNER, UNDO_THE_FIX, "Undo the fix"))
        elif number == BROKEN:
            commits.append(checkout.append("srt/server_args.py", "\nimport sglang.later\n", "Half"))
        else:  # the first of these after the broken one fixes it
            name = "later.py" if number > BROKEN else "utils.py"
            commits.append(checkout.append(name, f"# {number}\n", f"Change {number}"))
    found = bisect(Request(TWIN, out / "bisect", repo=checkout.path), checkout.first, "main", 9)
    for trial in found.table:
        print(trial.commit[:12], trial.variant, trial.check, trial.verdict, trial.reason[:90])
    print(f"{found.subject}, in {found.launches} launches")
    if found.commit != commits[CULPRIT]:
        yield "bisect"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (releases, search, one_variant)}
    (folder := Path(sys.argv[1]).absolute()).mkdir(parents=True, exist_ok=True)
    wrong: list[str] = []
    for chosen in sys.argv[2:] or parts:
        wrong += parts[chosen](folder)
    sys.exit(f"not as it must be: {', '.join(wrong)}" if wrong else 0)
