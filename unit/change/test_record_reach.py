"""ci/record_reach.py, and the records that it has shipped."""

import shutil

import pytest

import made_runs
import record_reach
from change.made_changes import EAGER, FILE, GRAPH, TUNING
from graphgate.change.reach.folder import SHIPPED, ReachFolder
from graphgate.change.reach.record import Candidate
from graphgate.change.reach.recording import Recorder
from graphgate.engine import flags
from graphgate.store.variant_folder import VariantFolder

SUITE = "cpu-qwen3-vl"
BASELINE = Candidate(SUITE, "eager")
BCG = Candidate(SUITE, "bcg")


def test_every_variant_that_can_be_chosen_has_a_record_and_no_other_has():
    assert SHIPPED.candidates() == sorted(record_reach.all_candidates())


def test_the_records_are_of_known_releases():
    releases = {record.sglang for record in SHIPPED.read_all().values()}
    assert releases
    assert releases.issubset(flags.KNOWN_VERSIONS)


def test_with_no_names_it_records_the_variants_that_have_no_file(tmp_path):
    records = ReachFolder(shutil.copytree(SHIPPED.path, tmp_path / "reach"))
    records.file(BCG).unlink()
    assert record_reach.to_record([], records) == [BCG]


def test_it_takes_suites_and_variants_by_name():
    chosen = record_reach.to_record(["cpu-gemma3", str(BCG)], SHIPPED)
    of_gemma = [("cpu-gemma3", name) for name in ("eager", "bcg", "cuda", "flashinfer")]
    assert chosen == [BCG, *of_gemma]


def test_a_gpu_suites_baseline_repeats_nothing_of_its_twins_own_suite():
    baseline = Candidate("deepseek-v41-flash-gb300", "tp4-ep4")
    assert record_reach.nearest_record(baseline, SHIPPED) == ("cpu-deepseek-v41", "eager")


def test_an_unknown_name_is_refused():
    with pytest.raises(SystemExit, match="did you mean cpu-glm4v"):
        record_reach.to_record(["cpu-glm4w"], SHIPPED)


@pytest.fixture
def recorder(tmp_path):
    (tmp_path / "sglang/srt").mkdir(parents=True)
    (tmp_path / "sglang" / FILE).write_text(TUNING)
    return Recorder(tmp_path / "sglang", "1.0.1")


@pytest.fixture
def out(tmp_path):
    """A folder in which `eager` and `bcg` have finished."""
    marks = {"eager": EAGER, "bcg": GRAPH}
    replies = dict.fromkeys(marks, made_runs.probe("text"))
    folder = made_runs.make(tmp_path / "out" / SUITE, replies, version="1.0.1")
    for name, variant in VariantFolder.all_in(folder).items():
        variant.lines_log.write_text("".join(f"{mark} {FILE}\n" for mark in marks[name]))
    return tmp_path / "out"


@pytest.fixture
def launched(monkeypatch):
    """The variants that the script asks to launch. None of them gets anywhere."""
    names = []
    monkeypatch.setattr(record_reach, "launch", lambda _, __, variants, ___: names.extend(variants))
    return names


def test_a_further_variant_is_written_alone_and_with_no_launch_if_it_has_finished(
    tmp_path, out, recorder, launched
):
    records = ReachFolder(tmp_path / "reach")
    record_reach.record(out, [BASELINE], recorder, records)
    written = records.file(BASELINE).stat()
    record_reach.record(out, [BCG], recorder, records)
    assert launched == []
    assert records.file(BASELINE).stat().st_mtime_ns == written.st_mtime_ns
    lines = records.file(BCG).read_text().splitlines()
    assert lines[2:] == ["like cpu-qwen3-vl/eager", "", FILE, "  script"]


@pytest.mark.parametrize("state", [{"done": []}, {"error": "died"}, {"sglang_version": "0.5.23"}])
def test_a_variant_that_has_not_finished_on_this_release_gets_no_file(
    tmp_path, out, recorder, launched, state
):
    variant = record_reach.finished(out, BCG, "1.0.1")
    variant.state = variant.state.model_copy(update=state)
    variant.save()
    records = ReachFolder(tmp_path / "reach")
    with pytest.raises(SystemExit, match="bcg did not finish"):
        record_reach.record(out, [BASELINE, BCG], recorder, records)
    assert launched == ["bcg"]
    assert records.candidates() == [BASELINE]
