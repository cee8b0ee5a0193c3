"""Today's runs go on from what earlier releases stored: by --resume, --reference and merging."""

import json

import pytest

from graphgate import InputError
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.reports import write_reports
from graphgate.runner import fingerprints
from graphgate.store.folder import RunFolder
from graphgate.store.merge import merge
from graphgate.store.records import FORMAT
from store.stored_runs import FIRST, HERE, SHARD, contents, edit, restore_project, unpack
from support import SCRIPTED, scripted

pytestmark = pytest.mark.slow
FEW_PROBES = ["text", "colours", "repeat"]


def restore_first(project):
    """Put the first release's run in the project's `out`, with the suite that it was made from."""
    (project.path / "unit").mkdir()
    (project.path / "unit/scripted").symlink_to(SCRIPTED)
    server = {"command": ["python", "unit/scripted/sglang/launch_server.py"]}
    server["env"] = {"PYTHONPATH": "unit/scripted"}
    faulty = scripted({"tp-size": 2}, fault="cache-key", wrong=[2], cut_off=[2])
    variants = {"base": scripted(), "v": faulty | {"expect": {"settings": {"tp-size": 2}}}}
    project.suite(
        variants, server, probes=["same-text"], evals={"mmmu_pro": project.choice(3, 0.6)}
    )
    unpack(FIRST, project.out)


def restore_shard(project, out, baseline="base"):
    """Put the last release's shard at `out`, as if it had asked a few probes on this machine."""
    restore_project(SHARD, project)
    suite = project.file.read_text().replace("all", json.dumps(FEW_PROBES))
    project.file.write_text(f"{suite}baseline: {baseline}\n")
    here = fingerprints.take(preflight(Request(project.file, variants=["base"])))

    def move_here(manifest):
        manifest["servers"] = {name: server.model_dump() for name, server in here.items()}
        manifest["settings"]["baseline"] = baseline
        manifest["settings"]["probes"] = FEW_PROBES

    edit(unpack(SHARD, out) / "run.json", move_here)
    return RunFolder(out)


def lose_last_answer(variant_path, name):
    """Leave a variant as a kill would have, just before an eval's last answer."""
    path = variant_path / f"answers-{name}.jsonl"
    *kept, last = path.read_text().splitlines(keepends=True)
    path.write_text("".join(kept) + last[:20])
    edit(variant_path / "state.json", lambda state: state["done"].remove(name))
    edit(variant_path / "state.json", lambda state: state.pop("lines", None))
    return json.loads(last)["id"]


def test_a_run_of_the_first_release_is_resumed_with_a_note(project):
    restore_first(project)
    lost = lose_last_answer(project.out / "variants/base", "mmmu_pro")
    for _ in range(2):  # the doubt is as true after a second resume
        result = project.run(resume=True, reference=HERE / FIRST / "reference.json")
        assert sum("kept no record of the model's files" in note for note in result.notes) == 1
    assert [f"q{number}" for number in project.questions_asked()] == [lost]
    assert result.variants["base"].verdict == "pass"
    assert result.variants["v"].probes["same-text"].verdict == "fail"


def test_a_shard_of_the_last_release_is_resumed(project):
    folder = restore_shard(project, project.out)
    lost = lose_last_answer(project.out / "variants/base", "gsm8k")
    result = project.run(resume=True, reference="reference.json", variants=["base"])
    assert [f"gsm8k-{number}" for number in project.questions_asked()] == [lost]
    assert result.verdict == "pass"
    assert result.started.isoformat().startswith("2026-12-31T20:01:46")
    assert not any("kept no record" in note for note in result.notes)
    assert json.loads((project.out / "run.json").read_text())["format"] == FORMAT
    assert write_reports(folder).verdict == "pass"


def test_a_resume_that_is_refused_leaves_the_folder_as_it_was(project):
    restore_shard(project, project.out)
    edit(project.path / "reference.json", lambda reference: reference["provenance"].clear())
    before = contents(project.out)
    with pytest.raises(InputError, match="reference_hash"):
        project.run(resume=True, reference="reference.json", variants=["base"])
    assert contents(project.out) == before | {".lock": b""}


@pytest.mark.parametrize(("script", "verdict"), [({}, "pass"), ({"text_drift": 3}, "fail")])
def test_an_older_shard_is_the_baseline_of_a_new_one(project, monkeypatch, script, verdict):
    older = restore_shard(project, project.path / "older")
    before = contents(older.path)
    monkeypatch.setenv("SCRIPT", json.dumps(script))
    project.run(reference="reference.json", variants=["cut"], out="newer")
    shards = [older, RunFolder(project.path / "newer")]
    for order in (shards, shards[::-1]):
        merge(order, RunFolder(project.out))
        result = write_reports(RunFolder(project.out))
        assert result.variants["base"].verdict == "pass"
        assert result.variants["cut"].probes_against == "base"
        assert len(result.variants["cut"].probes["text"].drift) == 6
        assert result.verdict == verdict
    assert contents(older.path) == before


@pytest.mark.parametrize(("script", "verdict"), [({}, "pass"), ({"text_drift": 3}, "fail")])
def test_a_new_shard_is_the_baseline_of_an_older_one(project, monkeypatch, script, verdict):
    older = restore_shard(project, project.path / "older", baseline="cut")
    monkeypatch.setenv("SCRIPT", json.dumps(script))
    project.run(reference="reference.json", variants=["cut"], out="newer")
    merge([older, RunFolder(project.path / "newer")], RunFolder(project.out))
    text = write_reports(RunFolder(project.out)).variants["base"].probes["text"]
    assert text.verdict == verdict
    assert len(text.drift) == 6


@pytest.mark.parametrize(("script", "verdict"), [({}, "pass"), ({"text_drift": 3}, "fail")])
def test_an_older_reference_gates_a_run(project, monkeypatch, script, verdict):
    restore_project(SHARD, project)
    before = (project.path / "reference.json").read_bytes()
    monkeypatch.setenv("SCRIPT", json.dumps(script))
    result = project.run(reference="reference.json", variants=["base"], overrides=["probes=text"])
    assert result.variants["base"].probes["text"].verdict == verdict
    assert result.variants["base"].evals["gsm8k"].reference_comparison.questions == 6
    assert (project.path / "reference.json").read_bytes() == before


def test_an_older_run_stands_for_the_other_build(project):
    older = restore_shard(project, project.path / "older")
    before = contents(older.path)
    result = project.run(against=older.path, variants=["base"])
    assert result.verdict == "pass"
    assert result.variants["base"].evals["gsm8k"].build_comparison.questions == 6
    assert contents(older.path) == before
