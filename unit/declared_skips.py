"""A pytest plugin for CI, under which a skip is a failure unless `DECLARED` has it.

A test that skips for want of a program or a right would otherwise stop gating, unnoticed.
`.ci/run` loads it with `-p declared_skips`.
"""

from dataclasses import dataclass
from fnmatch import fnmatchcase

import pytest


@dataclass(frozen=True)
class DeclaredSkip:
    """Some tests that may skip in CI, for one reason only."""

    tests: tuple[str, ...]  # patterns of their ids
    says: str  # a pattern of the skip's message
    why: str

    def covers(self, test_id, message):
        is_listed = any(fnmatchcase(test_id, pattern) for pattern in self.tests)
        return is_listed and fnmatchcase(message, self.says)


WITHOUT_DOWNLOADED_DATA = DeclaredSkip(
    tests=(
        "unit/questions/test_contract.py::test_the_request_bodies_are_equal*",
        "unit/questions/test_load.py::test_complete_sends_every_named_image_in_place",
        "unit/test_real_engine.py::test_real_questions_go_through_without_a_request_error",
    ),
    says="the public data * is missing",
    why="Not every machine reaches the Hub. On GitHub they never skip, as `make data` runs first.",
)
DECLARED = (
    DeclaredSkip(
        tests=("registered/e2e/models/*",),
        says="* needs * GPU*, and this machine shows *",
        why="They need four GB300s. `/rerun-test` runs them there, and the nightly their suite.",
    ),
    DeclaredSkip(
        tests=("registered/e2e/cpu/*::test_zz_memory",),
        says="the suite asks for no long_prompts or largest_image",
        why="Every class inherits it. unit/test_real_engine.py runs those checks on real SGLang.",
    ),
    DeclaredSkip(
        tests=("registered/e2e/cpu/*::TestOneRank::test_features",),
        says="the suite asks for no features",
        why="Every class inherits it, and a baseline with no flags has no feature to prove.",
    ),
    DeclaredSkip(
        tests=(
            "unit/cpu/gpu/test_operators.py::test_the_real_*",
            "unit/cpu/interpreter/test_language.py::*",
            "unit/cpu/test_recorder_on_a_gpu.py::*",
        ),
        says="it needs a GPU*",
        why="They compare our stand-ins with a real GPU, which CI does not have.",
    ),
    WITHOUT_DOWNLOADED_DATA,
    DeclaredSkip(
        tests=(
            "unit/questions/test_grading.py::test_the_published_gpt_4o_responses_replayed",
            "unit/steps/memory/test_log.py::*",
        ),
        says="the public data * is missing",
        why="These replies and logs are in no data set of the Hub, and are not ours to commit.",
    ),
)


def _fail_unless_declared(report):
    """Turn the report of an undeclared skip, or of an expected failure, into that of a failure."""
    if not report.skipped:
        return report
    if hasattr(report, "wasxfail"):
        message = f"it is expected to fail: {report.wasxfail}"
        del report.wasxfail
    else:
        _, _, message = report.longrepr
        message = message.removeprefix("Skipped: ")
    if not any(skip.covers(report.nodeid, message) for skip in DECLARED):
        report.outcome = "failed"
        report.longrepr = f"This skip is not declared in unit/declared_skips.py: {message}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_unless_declared((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    """A whole file can skip as it is imported."""
    return _fail_unless_declared((yield))
