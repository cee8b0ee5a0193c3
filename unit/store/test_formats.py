"""What earlier releases stored opens whole, is still checked, and is not changed by reading it."""

import json
import os
import re
import shutil

import pytest

from graphgate import InputError, verdict
from graphgate.common import files
from graphgate.reports import write_reports
from graphgate.steps.probes.records import ProbeReply, ProbeState
from graphgate.store import answers, jsonfiles
from graphgate.store.folder import RunFolder
from graphgate.store.formats import reading
from graphgate.store.records import FORMAT, EvalRecord
from graphgate.store.reference import Reference
from graphgate.store.result import Result
from graphgate.store.variant_folder import VariantFolder
from graphgate.tools.history import history
from store.stored_runs import (
    FIRST,
    NO_SUITE,
    OLDER,
    SECOND,
    SHARD,
    STORED,
    TODAYS,
    contents,
    edit,
    unpack,
)

WORDS = ("reason", "notes", "findings", "format")  # how a verdict is explained may change


@pytest.fixture
def stored(tmp_path):
    """Give a copy of the stored run of a name."""
    return lambda name: RunFolder(unpack(name, tmp_path / name))


def raw(path):
    return json.loads(path.read_text())


def raw_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def as_json(record):
    return json.loads(record.model_dump_json())


def assert_kept(now, then, path=""):
    """Every field that had a value still has it. More may have come."""
    if isinstance(then, dict):
        for key, value in then.items():
            if value is not None:
                assert_kept(now[key], value, f"{path}.{key}")
    elif isinstance(then, list):
        for index, (kept, value) in enumerate(zip(now, then, strict=True)):
            assert_kept(kept, value, f"{path}.{index}")
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=1e-12), path
    else:
        assert now == then, path


def without_words(part):
    if not isinstance(part, dict):
        return part
    return {key: without_words(value) for key, value in part.items() if key not in WORDS}


def findings(result):
    """Return the verdict and the kind of each check's findings, by the check."""
    by_check = {}
    for name, variant in result["variants"].items():
        for section in ("evals", "probes", "features"):
            for key, check in variant[section].items():
                kinds = [(one["verdict"], one["kind"]) for one in check["findings"]]
                by_check[name, key] = sorted(kinds)
    return by_check


def runs_in(folder):
    """Return the run, and those that lie within it."""
    return [RunFolder(path.parent) for path in sorted(folder.path.rglob("run.json"))]


def test_every_older_format_has_a_migration():
    assert list(reading.MIGRATIONS) == list(range(1, FORMAT))


def test_the_next_migration_can_check_todays_hashes_on_raw_json(stored):
    folder = stored(TODAYS)
    manifest = folder.manifest()
    folder.save_change(folder.change(manifest))
    folder.save_reference(folder.reference())
    reference = raw(folder.path / "reference.json")
    del reference["format"]
    assert files.digest_of(reference) == manifest.settings.reference_hash
    assert files.digest_of(raw(folder.path / "change.json")) == manifest.change


# Whole


@pytest.mark.parametrize("name", STORED)
def test_every_answer_and_reply_is_read(stored, name):
    folder = stored(name)
    reply_files = list(folder.path.rglob("probes.jsonl"))
    assert reply_files
    for path in reply_files:
        then = raw_lines(path)
        for reply in then:
            reply.pop("is_recent", None)
        assert_kept([as_json(reply) for reply in jsonfiles.lines(ProbeReply, path)], then)
    for path in folder.path.rglob("answers-*.jsonl"):
        assert_kept([as_json(answer) for answer in answers.read(path).values()], raw_lines(path))


@pytest.mark.parametrize("name", STORED)
def test_every_manifest_state_and_reference_is_read(stored, name):
    folder = stored(name)
    for run in runs_in(folder):
        then = without_words(raw(run.path / "run.json"))
        del then["settings"]["reference_hash"]
        then.pop("change", None)
        assert_kept(as_json(run.manifest()), then)
        for variant in VariantFolder.all_in(run).values():
            assert_kept(as_json(variant.state), raw(variant.state_file))
    for path in [*folder.path.rglob("reference.json"), *folder.path.rglob("oracle.json")]:
        reference = jsonfiles.read(Reference, path, "a reference")
        assert_kept(as_json(reference), raw(path) | {"format": FORMAT})


@pytest.mark.parametrize("name", STORED)
def test_the_stored_result_is_read(stored, name):
    path = stored(name).path / "result.json"
    result = jsonfiles.read(Result, path, "a result")
    assert result.format == FORMAT
    assert_kept(as_json(result), raw(path) | {"format": FORMAT})


@pytest.mark.parametrize("name", [FIRST, SECOND, SHARD, TODAYS])
def test_a_report_gives_the_stored_verdicts_and_figures(stored, name):
    folder = stored(name)
    then = raw(folder.path / "result.json")
    assert_kept(as_json(write_reports(folder)), without_words(then))


@pytest.mark.parametrize("name", [SECOND, SHARD, NO_SUITE, TODAYS])
def test_a_report_gives_the_stored_findings(stored, name):
    """The first release stored none."""
    folder = stored(name)
    then = findings(raw(folder.path / "result.json"))
    assert findings(as_json(write_reports(folder))) == then


def test_a_run_with_no_suite_counts_both_twins_lines_and_names_what_it_left_out(stored):
    """Its release passed it with a warning. Today a variant that was left out is not tested."""
    folder = stored(NO_SUITE)
    then = without_words(raw(folder.path / "result.json"))
    result = write_reports(folder)
    assert_kept(as_json(result), then | {"verdict": "error"})
    assert [count.ran for count in result.change.values()] == [1, 1]
    assert result.untested
    assert "Not run: bcg of tiny-random-gpt2" in (folder.path / "summary.md").read_text()


def test_a_twin_that_passed_with_no_suite_still_passes(stored):
    part = RunFolder(stored(NO_SUITE).path / "parts/1-cpu-qwen3-vl")
    variants = verdict.judge(part).variants
    assert {name: variants[name].verdict for name in variants} == {"eager": "pass", "bcg": "pass"}


@pytest.mark.parametrize(("name", "evals"), [(FIRST, "mmmu_pro"), (SHARD, "gsm8k")])
def test_compare_takes_it_beside_a_run_in_todays_format(project, stored, name, evals):
    older = stored(name)
    newer = RunFolder(project.out)
    shutil.copytree(older.path, newer.path)
    newer.upgrade()
    path = newer.path / f"variants/base/answers-{evals}.jsonl"
    path.write_text(path.read_text().replace('"correct":true', '"correct":false', 1))
    compared = json.loads(project.cli("compare", older.path, newer.path, "--json").stdout)
    assert compared[evals]["base"]["lost"] == [raw_lines(path)[0]["id"]]


@pytest.mark.parametrize("name", STORED)
@pytest.mark.parametrize("was_killed", [False, True])
def test_history_takes_it(stored, name, was_killed):
    path = stored(name).path
    variants = list(raw(path / "result.json")["variants"])
    if was_killed:
        (path / "result.json").unlink()
    past = history([path])
    assert past.left_out == []
    assert [series.variant for series in past.series] == variants


@pytest.mark.parametrize("name", STORED)
def test_reading_changes_nothing(stored, name):
    folder = stored(name)
    before = contents(folder.path)
    verdict.judge(folder)
    history([folder.path])
    folder.copy_to(RunFolder(folder.path.with_name("copy")), folder.manifest().steps)
    assert contents(folder.path) == before


def test_a_report_adds_only_reports_and_can_be_made_again(stored):
    folder = stored(SHARD)
    before = contents(folder.path)
    result = write_reports(folder)
    assert write_reports(folder) == result
    assert jsonfiles.read(Result, folder.path / "result.json", "a result").verdict == "pass"
    folder.remove_reports()
    del before["result.json"]
    assert contents(folder.path) == before


# What only one release wrote


def test_a_run_with_no_date_gets_that_of_its_name_or_its_file(tmp_path):
    named = RunFolder(unpack(FIRST, tmp_path / "suite-20260115-120000-1"))
    assert f"{named.manifest().started:%Y-%m}" == "2026-01"
    plain = RunFolder(unpack(FIRST, tmp_path / "out"))
    os.utime(plain.path / "run.json", (1_800_000_000, 1_800_000_000))
    assert plain.manifest().started.timestamp() == 1_800_000_000


def test_a_result_with_no_flags_gets_those_of_its_command(stored):
    result = jsonfiles.read(Result, stored(FIRST).path / "result.json", "a result")
    assert result.variants["v"].args == {"": ["--tp-size", "2"]}


def test_a_run_with_no_command_is_repeated_fast_if_it_was(stored):
    folder = stored(FIRST)
    edit(folder.path / "run.json", lambda manifest: manifest.update(fast=True))
    edit(folder.path / "run.json", lambda run: run["settings"].update(reference_hash=None))
    assert folder.manifest().invocation.repeat([]) == "graphgate run suite.yaml --fast"


def test_a_model_that_was_said_to_take_no_images_sees_none(stored):
    variant = VariantFolder.all_in(stored(FIRST))["base"]
    left_out = {"image": "the model takes no images"}
    edit(variant.state_file, lambda state: state.update(probes_left_out=left_out))
    assert not variant.read(ProbeState).sees_images


def test_a_running_servers_settings_become_its_fingerprint(stored):
    folder = stored(SECOND)
    live = {"base_url": "http://127.0.0.1:1", "servers": {"base": {"tp_size": 2}}}
    edit(folder.path / "run.json", lambda manifest: manifest.update(live))
    assert folder.manifest().servers["base"].settings == {"tp_size": 2}


def make_it_a_trial(folder):
    """Make the first release's run one that borrowed replies, from which its own lie far off."""
    lent = raw(folder.path / "reference.json")["probes"]
    for reply in lent["replies"].values():
        reply["steps"][0][1]["the"] = -0.5
    (folder.path / "baseline-probes.json").write_text(json.dumps(lent))
    edit(folder.path / "run.json", lambda manifest: manifest["steps"].pop("base"))


@pytest.mark.parametrize("has_reference", [False, True])
def test_a_trial_is_compared_with_the_replies_that_it_borrowed(stored, has_reference):
    folder = stored(FIRST)
    make_it_a_trial(folder)
    if not has_reference:
        edit(folder.path / "run.json", lambda run: run["settings"].update(reference_hash=None))
        (folder.path / "reference.json").unlink()
    before = verdict.judge(folder)
    assert min(before.variants["v"].probes["same-text"].drift) > 1
    assert bool(before.variants["v"].evals["mmmu_pro"].comparison) == has_reference
    folder.upgrade()
    assert verdict.judge(folder) == before


@pytest.mark.parametrize(
    ("sent_now", "fits"),
    [
        ({"thinking": False}, True),
        ({"thinking": False, "enable_thinking": False}, True),
        ({"thinking": False, "enable_thinking": True}, False),
        ({"thinking": True, "enable_thinking": True}, False),
    ],
)
def test_a_reference_from_before_the_second_switch_for_thinking_fits(stored, sent_now, fits):
    folder = stored(FIRST)
    record = raw(folder.path / "run.json")["settings"]["evals"]["mmmu_pro"]
    then = record["sampling"] | {"chat_template_kwargs": {"thinking": False}}
    path = folder.path / "reference.json"
    edit(path, lambda reference: reference["evals"]["mmmu_pro"].update(sampling=then))
    record["sampling"]["chat_template_kwargs"] = sent_now
    differences = folder.reference().evals["mmmu_pro"].differences(EvalRecord(**record))
    assert (differences == []) == fits


# Altered, damaged, or from a later release


@pytest.mark.parametrize("is_upgraded", [False, True])
@pytest.mark.parametrize(
    ("name", "file", "then", "now"),
    [
        (FIRST, "reference.json", '"q1": [2,', '"q1": [1,'),
        (SECOND, "reference.json", "0.800005", "0.700005"),
        (SHARD, "reference.json", '"read":true', '"read":false'),
        (NO_SUITE, "change.json", '"501":', '"502":'),
        (TODAYS, "reference.json", '"read":true', '"read":false'),
        (TODAYS, "change.json", '"__init__.py":', '"other.py":'),
    ],
)
def test_an_altered_file_is_refused(stored, name, file, then, now, is_upgraded):
    folder = stored(name)
    path = folder.path / file
    path.write_text(path.read_text().replace(then, now, 1))
    if is_upgraded:
        folder.upgrade()
    with pytest.raises(InputError, match=rf"(?s){file}.*is not this run's"):
        verdict.judge(folder)


def test_the_lines_of_a_twin_with_another_change_do_not_count(stored):
    folder = stored(NO_SUITE)
    part = folder.path / "parts/1-cpu-qwen3-vl"
    other_change = raw(part / "change.json") | {"unchecked": {"a.cu": "not Python"}}
    (part / "change.json").write_text(json.dumps(other_change))
    edit(part / "run.json", lambda run: run.update(change=files.digest_of(other_change)))
    assert verdict.judge(folder).change["srt/models/qwen3_vl.py"].ran == 0


@pytest.mark.parametrize("damage", ['{"cut', "[]", '{"format": 1}', "\0\0\0\0\n"], ids=repr)
@pytest.mark.parametrize(
    ("name", "file"),
    [
        (FIRST, "run.json"),
        (FIRST, "reference.json"),
        (FIRST, "baseline-probes.json"),
        (SECOND, "against/run.json"),
        (NO_SUITE, "change.json"),
        (NO_SUITE, "variants/eager/oracle.json"),
    ],
)
def test_a_damaged_file_is_named(stored, name, file, damage):
    folder = stored(name)
    if file == "baseline-probes.json":
        make_it_a_trial(folder)
    (folder.path / file).write_text(damage)
    with pytest.raises(InputError, match=re.escape(f"{name}/{file}")):
        verdict.judge(folder)


@pytest.mark.parametrize("damage", ['{"cut', "[]", '{"probes_left_out": 1}', '{"done": 1}'])
def test_a_damaged_state_is_named(stored, damage):
    folder = stored(FIRST)
    (folder.path / "variants/v/state.json").write_text(damage)
    with pytest.raises(InputError, match=r"variants/v/state\.json"):
        verdict.judge(folder)


@pytest.mark.parametrize("damage", ['{"cut', "[]", '{"probe": "text"}'])
def test_a_damaged_line_is_named_by_its_number(stored, damage):
    folder = stored(FIRST)
    path = folder.path / "variants/v/probes.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join([lines[0], "\n", f"{damage}\n", *lines[1:]]))
    with pytest.raises(InputError, match=r"probes\.jsonl:3"):
        verdict.judge(folder)


@pytest.mark.parametrize("number", [FORMAT + 1, 0, "2", None, [1]], ids=repr)
@pytest.mark.parametrize("file", ["run.json", "reference.json", "against/run.json"])
def test_an_unknown_format_is_refused_by_name(stored, file, number):
    folder = stored(SECOND)
    edit(folder.path / file, lambda data: data.update(format=number))
    with pytest.raises(InputError, match=re.escape(f"{file}: has format {number}, and this")):
        verdict.judge(folder)


def test_history_leaves_out_a_result_of_a_later_format(stored):
    later = stored(SECOND).path
    edit(later / "result.json", lambda result: result.update(format=FORMAT + 1))
    (cause,) = history([later, stored(FIRST).path]).left_out
    assert f"has format {FORMAT + 1}" in cause


# Upgraded on disk


@pytest.mark.parametrize("name", OLDER)
def test_an_upgrade_on_disk_changes_no_verdict(stored, name):
    folder = stored(name)
    before = verdict.judge(folder)
    names = contents(folder.path).keys()
    for run in runs_in(folder):
        run.upgrade()
        assert raw(run.path / "run.json")["format"] == FORMAT
        assert verdict.judge(folder) == before
    assert contents(folder.path).keys() == names


def test_an_upgrade_can_be_cut_short_at_any_write(tmp_path, monkeypatch):
    """A trial's reference is rewritten, and then no longer has the hash in the older run.json."""

    def copy(label):
        folder = RunFolder(unpack(FIRST, tmp_path / label / "run-20260115-120000-1"))
        make_it_a_trial(folder)
        return folder

    written = []
    write_atomic = files.write_atomic

    def write_until_full(path, content):
        if len(written) == room:
            raise OSError("the disk is full")
        written.append(path)
        write_atomic(path, content)

    whole = copy("whole")
    before = verdict.judge(whole)
    with monkeypatch.context() as patched:
        room = None
        patched.setattr(files, "write_atomic", write_until_full)
        whole.upgrade()
    assert len(written) > 2
    for room in range(len(written)):
        folder = copy(f"cut-{room}")
        written.clear()
        with monkeypatch.context() as patched:
            patched.setattr(files, "write_atomic", write_until_full)
            with pytest.raises(OSError, match="the disk is full"):
                folder.upgrade()
        assert verdict.judge(folder) == before
        folder.upgrade()
        assert contents(folder.path) == contents(whole.path)


def test_a_damaged_folder_is_not_half_upgraded(stored):
    folder = stored(FIRST)
    (folder.path / "variants/v/state.json").write_text("{")
    before = contents(folder.path)
    with pytest.raises(InputError, match=r"state\.json"):
        folder.upgrade()
    assert contents(folder.path) == before


def test_saving_a_manifest_upgrades_the_files_that_it_speaks_for(stored):
    folder = stored(SHARD)
    folder.save_manifest(folder.manifest())
    assert "is_recent" not in (folder.path / "variants/base/probes.jsonl").read_text()
    assert verdict.judge(folder).verdict == "pass"


def test_a_copy_is_in_todays_format_and_follows_no_link(stored, tmp_path):
    folder = stored(FIRST)
    state_file = folder.path / "variants/v/state.json"
    state_file.symlink_to(state_file.rename(tmp_path / "elsewhere.json"))
    copy = RunFolder(tmp_path / "copy")
    folder.copy_to(copy, ["base", "v"])
    assert raw(copy.path / "run.json")["format"] == FORMAT
    assert VariantFolder.all_in(copy)["base"].reference == folder.reference()
    assert not (copy.path / "variants/v/state.json").exists()


def test_a_trial_that_says_that_it_borrowed_keeps_its_verdict(stored):
    folder = stored(FIRST)
    make_it_a_trial(folder)
    before = verdict.judge(folder).variants
    edit(folder.path / "run.json", lambda run: run.update(borrowed=True))
    assert verdict.judge(folder).variants == before


@pytest.mark.parametrize("sign", ["ran its own baseline", "says that it borrowed nothing"])
def test_stray_replies_of_a_baseline_do_not_replace_a_reference(stored, sign):
    folder = stored(FIRST)
    recorded = folder.reference()
    steps = raw(folder.path / "run.json")["steps"]
    make_it_a_trial(folder)
    keys = {"steps": steps} if sign == "ran its own baseline" else {"borrowed": False}
    edit(folder.path / "run.json", lambda run: run.update(keys))
    assert folder.reference() == recorded


@pytest.mark.parametrize("place", ["questions", "variants/first"])
def test_an_older_run_opens_in_a_folder_that_is_named_like_a_part_of_one(tmp_path, place):
    folder = RunFolder(unpack(FIRST, tmp_path / place))
    assert verdict.judge(folder).verdict == raw(folder.path / "result.json")["verdict"]
