"""A rehearsal's verdict says whose it is, and nothing takes it for the GPU's."""

from datetime import timedelta

import pytest

from graphgate import InputError, verdict
from graphgate.reports import junit, markdown, sentences, write_reports
from graphgate.store.folder import RunFolder
from graphgate.store.invocation import Invocation
from graphgate.store.merge import merge
from graphgate.tools.history import history
from made_runs import answers, make, probe

UNGATED = {"threshold": None, "gated": {"margin": None, "known_answers": False}}


def as_rehearsal(folder, **more):
    manifest = folder.manifest()
    invocation = Invocation(suite=manifest.suite, options=["--twin"])
    fields = {"twin_of": "org/real", "not_rehearsed": ["dtype"], "invocation": invocation}
    folder.save_manifest(manifest.model_copy(update=fields | more))
    return folder


def judged(folder):
    return sentences.describe(verdict.judge(folder))


def pair(path, drift=0.0):
    variants = {"base": probe("image"), "graph": probe("image", drift=drift)}
    return make(path, variants, args={"a": "1", "b": "2"})


@pytest.mark.parametrize("drift", [0, 3])
def test_a_pass_and_a_fail_both_say_whose_they_are(tmp_path, drift):
    result = judged(as_rehearsal(pair(tmp_path, drift)))
    summary = markdown.summary(result)
    assert summary.splitlines()[0].endswith(f"{result.verdict}, on the twin")
    assert "This is the verdict on a twin of org/real" in summary
    assert b'classname="graph on the twin"' in junit.document(result)


def test_a_pass_names_what_only_gpus_can_test(tmp_path):
    result = judged(as_rehearsal(pair(tmp_path)))
    assert result.reason.startswith("On the twin, every gate held")
    assert "Not rehearsed: dtype." in sentences.headline(result, None)


def test_a_pass_says_which_variants_took_the_cuda_branches(tmp_path):
    folder = pair(tmp_path)
    manifest = folder.manifest()
    manifest.settings.variants["graph"].args = {"device": "cuda"}
    folder.save_manifest(manifest)
    lines = sentences.headline(judged(as_rehearsal(folder)), None)
    (line,) = [line for line in lines if "CUDA" in line]
    assert line.startswith("graph took SGLang's CUDA branches")
    assert "base took the CPU's" in line


def test_the_commands_after_a_fail_stay_on_the_twin(tmp_path):
    result = judged(as_rehearsal(pair(tmp_path, drift=3), skipped={"trtllm": "graph"}))
    assert result.repeat_command == "graphgate run suite.yaml --variant base --variant graph --twin"
    next_step = sentences.headline(result, "graph")[-1]
    assert next_step == "Next: graphgate isolate suite.yaml --variant graph --twin"


def test_a_skipped_variant_is_in_the_result_with_its_reason(tmp_path):
    result = judged(as_rehearsal(pair(tmp_path), skipped={"trtllm": "graph"}))
    assert result.verdict == "pass"
    assert result.variants["trtllm"].verdict == "skip"
    assert result.variants["trtllm"].reason.endswith("it is the same as graph.")


def test_a_twins_score_gates_nothing(tmp_path):
    variants = {"base": probe("image") + answers(20), "graph": probe("image") + answers(0)}
    result = judged(as_rehearsal(make(tmp_path, variants, **UNGATED)))
    assert result.verdict == "pass"
    assert result.variants["graph"].evals["e"].verdict == "skip"
    assert "0.0%" not in markdown.summary(result)  # nor is it shown, as if it meant something


def test_nor_is_it_evidence(tmp_path):
    variants = {"base": answers(20), "graph": answers(20)}
    result = judged(as_rehearsal(make(tmp_path, variants, **UNGATED)))
    assert result.variants["graph"].lead("error").kind == "nothing_checked"


def test_a_question_that_got_no_answer_is_an_error(tmp_path):
    variants = {"base": probe("image") + answers(20), "graph": probe("image") + answers(20)[1:]}
    assert judged(as_rehearsal(make(tmp_path, variants, **UNGATED))).verdict == "error"


def test_its_shard_does_not_fill_in_for_a_gpus(tmp_path):
    shards = [pair(tmp_path / "gpu"), as_rehearsal(pair(tmp_path / "twin"))]
    for shard, name in zip(shards, ("base", "graph"), strict=True):
        shard.save_manifest(shard.manifest().model_copy(update={"steps": {name: ["probes"]}}))
    merged = RunFolder(tmp_path / "merged")
    merge(shards, merged)
    result = judged(merged)
    assert result.verdict == "error"
    assert "twin_of" in result.reason


def test_its_pass_does_not_end_a_gpus_fail_in_the_history(tmp_path):
    on_gpus = pair(tmp_path / "gpu", drift=3)
    later = on_gpus.manifest().started + timedelta(days=1)
    write_reports(on_gpus)
    write_reports(as_rehearsal(pair(tmp_path / "twin"), started=later, skipped={"trtllm": "graph"}))
    told = history([tmp_path])
    assert [(trouble.suite, trouble.variant) for trouble in told.troubles] == [("suite", "graph")]
    assert {series.suite for series in told.series} == {"suite.yaml", "suite.yaml --twin"}


def test_a_real_run_is_not_compared_with_it(project):
    project.suite()
    project.run(out="rehearsed")
    as_rehearsal(RunFolder(project.path / "rehearsed"))
    with pytest.raises(InputError, match="a rehearsal on a twin and a run on the real model"):
        project.run(against="rehearsed")
