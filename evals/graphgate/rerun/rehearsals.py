"""Rehearses the GPU jobs' suites on their twins, and reads what came of that.

A rehearsal is not a job: it has no job's folder, and is never merged. It can stop the GPU jobs,
and can do nothing else to the verdict.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from graphgate.common import files
from graphgate.common.children import end_with_parent
from graphgate.engine.settings import Phase, Settings, canonical, is_same
from graphgate.rerun import folders
from graphgate.rerun.job_record import Job
from graphgate.store.folder import RunFolder
from graphgate.store.result import Check, Result, VariantResult
from graphgate.store.variant_folder import VariantFolder

MINUTES = 15  # about the most that one takes, on one build
_LONGEST_REASON = 1000  # characters


@dataclass(frozen=True)
class Rehearsed:
    """What came of one rehearsal."""

    suite: str
    result: Result | None = None
    why_none: str = ""  # if it has no result
    mistake: str | None = None  # one in the suite, which would cost the GPU jobs their verdict

    @property
    def objection(self) -> Check | None:
        """Return the fail or the error for which it stops the GPU jobs, if it does."""
        if self.result and self.result.verdict == "fail":
            return Check(verdict="fail", reason=f"On the twin, on a CPU: {self.result.reason}")
        if self.mistake:
            return Check(verdict="error", reason=self.mistake)
        return None

    def account(self) -> str:
        """Say what it came to, and what that means for the GPU jobs."""
        subject = f"The rehearsal of {self.suite} on its twin, on a CPU,"
        if self.result and self.result.verdict == "fail":
            return f"{subject} failed, which stops the GPU jobs."
        if self.mistake:
            return f"{subject} showed a mistake in the suite, which stops the GPU jobs."
        if self.result and self.result.verdict == "pass":
            sentences = [f"{subject} found nothing wrong. That is no verdict on GPUs."]
            for variant in self.result.variants.values():
                if variant.verdict == "skip":
                    sentences.append(variant.reason)
            return " ".join(sentences)
        why = self.result.reason if self.result else self.why_none
        return f"{subject} has no verdict, which does not stop the GPU jobs: {why}"


@dataclass(frozen=True)
class Rehearsal:
    """The run of one suite under `--twin`, with the variants that its GPU jobs have."""

    number: int
    suite: str
    command: list[str]

    def _folder(self, out: Path) -> Path:
        return out / f"rehearsal-{self.number}"

    def _errors_file(self, out: Path) -> Path:
        return self._folder(out).with_suffix(".txt")

    def run(self, root: Path, out: Path, against: str | None, deadline: str) -> None:
        """Run it in `root`. Pass its progress on, and keep the error that it ends with, if any."""
        options = ["--out", str(self._folder(out).absolute()), "--deadline", deadline]
        if against:
            options += ["--against", against]
        env = os.environ | {"GRAPHGATE_REQUIRE_GPUS": "1"}  # so it prints paths as the jobs do
        errors: list[str] = []
        with subprocess.Popen(
            [sys.executable, *self.command[1:], *options],
            cwd=root,
            env=env,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            preexec_fn=end_with_parent,
        ) as process:
            assert process.stderr
            for line in process.stderr:
                sys.stderr.write(line)
                if errors or line.startswith("error: "):
                    errors.append(line.removeprefix("error: "))
        why = "".join(errors) or f"it ended with exit code {process.returncode}; see its log"
        files.write_atomic(self._errors_file(out), why)

    def read(self, out: Path, commit: str | None = None) -> Rehearsed:
        """Judge the folder that it left in `out`, or else say why there is none."""
        folder = RunFolder(self._folder(out))
        if not folder.holds_a_run:
            return Rehearsed(self.suite, why_none=self._why_no_run(out))
        try:
            with tempfile.TemporaryDirectory() as scratch:
                result = folders.judge_a_copy(folder.path, Path(scratch, "run"))
            if not result.twin_of or commit not in (None, result.commit):
                return Rehearsed(self.suite, why_none="its folder holds another run")
            return Rehearsed(self.suite, result, mistake=_impossible_expectation(folder, result))
        except folders.UNREADABLE as error:
            return Rehearsed(self.suite, why_none=f"its folder can't be read: {error}")

    def _why_no_run(self, out: Path) -> str:
        path = self._errors_file(out)
        if not path.is_file():
            return "it did not run"
        return " ".join(path.read_text(errors="replace")[:_LONGEST_REASON].split())


def before(jobs: list[Job]) -> list[Rehearsal]:
    """List the rehearsals that go before these jobs: one for each suite that needs GPUs."""
    commands = {job.suite: job.rehearsal for job in jobs if job.suite and job.rehearsal}
    rehearsals = []
    for number, (suite, command) in enumerate(commands.items(), 1):
        rehearsals.append(Rehearsal(number, suite, command))
    return rehearsals


def _impossible_expectation(folder: RunFolder, result: Result) -> str | None:
    """Describe an `expect` that a variant's own flags rule out, if there is one.

    Any other that a twin misses may hold on GPUs, where SGLang has other defaults.
    """
    for name, variant in VariantFolder.all_in(folder).items():
        clash = _clash_with_flags(variant, result.variants[name])
        if clash:
            fix = "Make its `args` and its `expect` agree."
            return f"{name} would have no verdict on GPUs: {clash}. {fix}"
    return None


def _clash_with_flags(folder: VariantFolder, judged: VariantResult) -> str | None:
    """Say how a variant expects the opposite of what its flags ask for, if it does."""
    args = folder.variant.args
    expect = folder.variant.expect
    graphs: dict[Phase, bool] = {"prefill": expect.prefill_graph, "decode": expect.decode_graph}
    for phase, is_expected in graphs.items():
        if is_expected and Settings(args).graph_backend(phase) == "disabled":
            return f"it turns the {phase} graph off, and expects it to run"
    for flag, expected in expect.settings.items():
        given = args.get(flag)
        check = judged.features.get(flag)
        if given in (None, "auto") or not (check and check.verdict == "error"):
            continue
        # SGLang rewrites some flags. Those that follow the free memory are not stored.
        live = folder.state.resolved.get(canonical(flag), given)
        if is_same(given, live) and not is_same(expected, live):
            return f"it sets {flag} to {given}, which SGLang keeps, and expects {expected}"
    return None
