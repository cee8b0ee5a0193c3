"""What the judge says of the changed lines that ran and that did not, on records."""

import pytest

from change.made_changes import EAGER, FILE, GRAPH, change_of, run_of
from graphgate import InputError, verdict
from graphgate.change.evidence.demands import Demand, Hook
from graphgate.reports import sentences, write_reports
from graphgate.store.folder import RunFolder
from graphgate.store.records import Lead, Omission, Scope
from graphgate.store.result import LineCount
from graphgate.store.variant_folder import VariantFolder
from graphgate.verdict import changed_lines

RAN = ("b = 0", "b = 1")
NEVER_RAN = ("x = 0", "x = 1")
KERNEL = {"jit/add.cu": "// new\n"}


def judged(folder):
    """Return the result, and its words."""
    result = sentences.describe(verdict.judge(folder))
    return result, " ".join(sentences.headline(result, sentences.culprit(result)))


def with_no_suite(tmp_path, change, **scope):
    folder = run_of(tmp_path / "run", change, only_the_change=True, scope=Scope(**scope))
    return judged(folder)


def set_state(folder, **fields):
    variant = VariantFolder.all_in(folder)["base"]
    variant.state = variant.state.model_copy(update=fields)
    variant.save()


def test_the_line_of_a_pass_says_how_far_it_reaches(tmp_path):
    folder = run_of(tmp_path / "run", change_of(tmp_path, RAN, NEVER_RAN, new_files=KERNEL))
    result = write_reports(folder)
    assert result.verdict == "pass"
    shortfall = "but only 1 of 2 changed lines ran, and jit/add.cu (not Python) could not be"
    assert shortfall in result.reason
    summary = (folder.path / "summary.md").read_text()
    assert f"These did not run: {FILE}:20" in summary
    assert "jit/add.cu" in summary


def test_a_lost_recording_takes_the_pass_away(tmp_path):
    folder = run_of(tmp_path / "run", change_of(tmp_path, RAN))
    assert verdict.judge(folder).verdict == "pass"
    (folder.path / "variants/base/lines.log").unlink()
    assert verdict.judge(folder).verdict == "error"


def test_another_change_than_the_runs_is_refused(tmp_path):
    folder = run_of(tmp_path / "run", change_of(tmp_path, NEVER_RAN))
    (folder.path / "change.json").write_text("{}")
    with pytest.raises(InputError, match="is not this run's change"):
        verdict.judge(folder)


def test_a_kernel_alone_has_no_verdict_on_a_cpu(tmp_path):
    result, said = judged(run_of(tmp_path / "run", change_of(tmp_path, new_files=KERNEL)))
    assert result.exit_code == 3
    assert "Not checked: jit/add.cu" in said


def test_an_import_for_code_that_never_ran_is_no_evidence(tmp_path):
    change = change_of(tmp_path, ("import sys", "import sys, math"), ("x = 0", "x = math.e"))
    result, said = judged(run_of(tmp_path / "run", change))
    assert result.verdict == "error"
    assert "not tested: 1 of 2 changed lines ran, and those only import" in said


@pytest.mark.parametrize(("edits", "expected"), [([], "pass"), ([NEVER_RAN], "error")])
def test_a_gpu_is_trusted_with_a_kernel_and_not_with_python_that_never_ran(
    tmp_path, edits, expected
):
    folder = run_of(tmp_path / "run", change_of(tmp_path, *edits, new_files=KERNEL))
    set_state(folder, device_bytes=[2**30])
    assert verdict.judge(folder).verdict == expected


def test_lines_that_could_not_be_recorded_hold_back_only_a_run_with_no_suite(tmp_path):
    folder = run_of(tmp_path / "run", change_of(tmp_path, RAN), {"base": set()})
    set_state(folder, records_lines=False)
    result = verdict.judge(folder)
    assert result.verdict == "pass"
    assert result.change == {FILE: LineCount(changed=1, ran=None)}
    chosen = folder.manifest().model_copy(update={"only_the_change": True})
    assert verdict.judge(folder, chosen).verdict == "error"


def test_next_names_the_one_hunk_that_ran_and_no_bisect(tmp_path):
    change = change_of(tmp_path, ("a = 0", "a = 2"), NEVER_RAN)
    folder = run_of(tmp_path / "run", change, drifts={"base": 2.0})
    write_reports(folder)
    summary = (folder.path / "summary.md").read_text()
    assert f"look at {FILE}:7, the only changed code that ran" in summary


def test_one_line_that_did_not_run_holds_the_pass_back(tmp_path):
    result, said = with_no_suite(tmp_path, change_of(tmp_path, RAN, NEVER_RAN))
    assert result.verdict == "error"
    assert result.untested
    assert said.startswith("Nothing failed, but")
    assert f"{FILE}:20 never ran" in said


def test_a_line_that_only_logs_is_listed_and_holds_nothing_back(tmp_path):
    result, said = with_no_suite(tmp_path, change_of(tmp_path, ("x = 0", "x = 0\n    print('x')")))
    assert result.verdict == "pass"
    assert f"only log, raise or count metrics: {FILE}:21" in said


@pytest.mark.parametrize(("is_needed", "expected"), [(True, "error"), (False, "pass")])
def test_a_variant_that_the_change_needed_must_have_run(tmp_path, is_needed, expected):
    bcg = Omission(twin="cpu-qwen3-vl", variants=["bcg"], why="It crashed", is_needed=is_needed)
    result, said = with_no_suite(tmp_path, change_of(tmp_path, RAN), omitted=[bcg])
    assert result.verdict == expected
    assert ("Not run: bcg of cpu-qwen3-vl" in said) == is_needed


@pytest.mark.parametrize(
    ("only_the_change", "drift", "expected"),
    [(True, 2.0, "pass"), (True, 4.0, "fail"), (False, 2.0, "fail")],
)
def test_a_fault_that_main_has_too_only_warns_where_twins_were_chosen(
    tmp_path, only_the_change, drift, expected
):
    folder = run_of(
        tmp_path / "run",
        change_of(tmp_path, RAN),
        {"base": EAGER, "graph": GRAPH},
        drifts={"graph": drift},
        drifts_on_main={"graph": 2.0},
        only_the_change=only_the_change,
    )
    result = verdict.judge(folder)
    assert result.verdict == expected
    if not only_the_change:
        assert result.variants["graph"].origin == "inherited"


def demanding(tmp_path, *demands, leads=(), marks_on_main=()):
    """Judge a run with no suite whose changed line ran, and which has these demands."""
    scope = Scope(leads=list(leads))
    change = change_of(tmp_path, RAN)
    folder = run_of(
        tmp_path / "run", change, only_the_change=True, scope=scope, demands=list(demands)
    )
    on_main = VariantFolder.all_in(folder.against)["base"]
    on_main.lines_log.write_text("".join(f"{mark} {FILE}\n" for mark in marks_on_main))
    return judged(folder)


def demand(way, mark, **fields):
    hooks = (Hook(file=FILE, way=way, mark=mark),)
    return Demand(file=FILE, line=9, way=way, code="x < 0", hooks=hooks, **fields)


def test_a_condition_that_went_one_way_is_quoted_with_what_it_takes(tmp_path):
    place = {"file": FILE, "line": 9, "is_removed": False, "way": "true", "code": "x < 0"}
    lead = Lead(**place, settings=["--enable-symm-mem"], obstacle="gpu")
    result, said = demanding(tmp_path, demand("true", 99), demand("false", 9), leads=[lead])
    assert result.exit_code == 3
    assert (
        f"At {FILE}:9, `x < 0` was never true. That takes --enable-symm-mem, which only a" in said
    )


def test_the_report_and_the_pull_request_say_what_is_missing(tmp_path):
    demanding(tmp_path, demand("true", 99))
    write_reports(RunFolder(tmp_path / "run"))
    assert "was never true" in (tmp_path / "run/summary.md").read_text()
    page = (tmp_path / "run/report.html").read_text()
    assert "`x &lt; 0` was never true" in page
    assert "ran, but not tested</b><td>+     b = 1" in page


def test_a_condition_that_went_neither_way_was_never_evaluated(tmp_path):
    _, said = demanding(tmp_path, demand("true", 99), demand("false", 98))
    assert "`x < 0` was never evaluated" in said


def test_a_pass_counts_the_conditions_that_went_both_ways(tmp_path):
    result, said = demanding(tmp_path, demand("true", 8), demand("false", 9))
    assert result.verdict == "pass"
    assert "the changed condition went both ways" in said


def test_a_pass_does_not_wait_for_what_is_only_hoped_for(tmp_path):
    result, _ = demanding(tmp_path, demand("in use", 99, is_optional=True))
    assert result.verdict == "pass"


@pytest.mark.parametrize(("marks_on_main", "expected"), [([9], "pass"), ([], "error")])
def test_only_the_other_build_can_show_that_deleted_code_ran(tmp_path, marks_on_main, expected):
    deleted = demand("ran", 9, is_removed=True)  # our own line 9 ran
    result, _ = demanding(tmp_path, deleted, marks_on_main=marks_on_main)
    assert result.verdict == expected


def test_the_marks_of_a_server_on_main_that_was_never_compared_do_not_count(tmp_path):
    demands = [demand("ran", 9, is_removed=True)]
    change = change_of(tmp_path, RAN)
    folder = run_of(tmp_path / "run", change, only_the_change=True, demands=demands)
    on_main = VariantFolder.all_in(folder.against)["base"]
    on_main.lines_log.write_text(f"9 {FILE}\n")
    on_main.state.error = "the server exited"
    on_main.state.done = []
    on_main.save()
    lines = changed_lines.reach(folder, folder.manifest(), verdict.judge(folder).variants)
    assert lines.demands_left == demands
