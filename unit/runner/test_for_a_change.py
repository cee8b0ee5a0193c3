"""What a run with no suite leaves out to be quick, and that no wrong pass comes of it."""

from dataclasses import replace

import pytest

from checkout import GRAPH, Checkout, suite
from graphgate import verdict
from graphgate.launch import twins
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.reports import sentences
from graphgate.runner.run import Run
from graphgate.steps.probes.asking import oracle
from graphgate.steps.probes.records import CANCELLED, ProbeState
from graphgate.steps.probes.sizes import Sizes
from graphgate.store.variant_folder import VariantFolder
from made_runs import TWIN, as_oracle, make, probe, refused, scenes_of, steps, traffic

HEALTHY = probe("text") + probe("image")
SIZES = Sizes(plain=90, image=64, chunk=512, window=128, ranks=1, context=4096, drift_only=True)


def without_the_oracle(tmp_path, ours, theirs, **manifest_keys):
    """Judge a run with no suite in which the oracle was asked about neither build."""
    options = TWIN | {"oracle": as_oracle(theirs)}
    folder = make(tmp_path, {"base": ours}, other_build={"base": theirs}, **options)
    for file in list(tmp_path.rglob("oracle.json")):
        file.unlink()
    keys = {"only_the_change": True, "demands": []} | manifest_keys
    for run in (folder, folder.against):
        run.save_manifest(run.manifest().model_copy(update=keys))
    return folder


def described(folder):
    return sentences.describe(verdict.judge(folder))


def lost_files(folder):
    findings = verdict.judge(folder).variants["base"].findings
    return [finding.facts["file"] for finding in findings if finding.kind == "file_lost"]


def test_builds_that_agree_need_no_oracle_and_the_pass_does_not_claim_one(tmp_path):
    result = described(without_the_oracle(tmp_path, HEALTHY, HEALTHY))
    assert result.verdict == "pass"
    assert "nats from base on main" in result.reason
    assert "transformers" not in result.reason


def test_a_named_suite_needs_its_oracle_though_the_builds_agree(tmp_path):
    folder = without_the_oracle(tmp_path, HEALTHY, HEALTHY, only_the_change=False, demands=None)
    assert lost_files(folder) == ["oracle.json"]


def test_we_need_the_oracle_once_the_other_build_has_its_replies(tmp_path):
    folder = without_the_oracle(tmp_path, HEALTHY, HEALTHY)
    theirs = VariantFolder.all_in(folder.against)["base"]
    theirs.oracle_file.write_text(as_oracle(HEALTHY).text())
    assert lost_files(folder) == ["oracle.json"]


def test_one_reply_that_drifts_too_little_to_fail_needs_the_oracle(tmp_path):
    ours = probe("text", drift=[0] * 7 + [0.0015]) + probe("image")
    folder = without_the_oracle(tmp_path, ours, HEALTHY)
    assert described(folder).verdict == "error"
    assert lost_files(folder) == ["oracle.json"]


def test_a_request_that_only_our_build_answers_needs_the_oracle(tmp_path):
    ours = HEALTHY + probe("video", is_optional=True)
    theirs = HEALTHY + [reply.model_copy(update=refused()) for reply in ours[len(HEALTHY) :]]
    assert lost_files(without_the_oracle(tmp_path, ours, theirs)) == ["oracle.json"]


def test_a_variant_that_the_other_build_could_not_run_needs_the_oracle(tmp_path):
    folder = without_the_oracle(tmp_path, HEALTHY, HEALTHY)
    theirs = VariantFolder.all_in(folder.against)["base"]
    theirs.state.done = []
    theirs.state.error = "it has no such flag"
    theirs.save()
    assert described(folder).verdict == "error"


def test_a_request_that_was_cancelled_in_time_on_one_build_needs_no_oracle(tmp_path):
    theirs = traffic()
    theirs[0] = theirs[0].model_copy(update=refused(None, CANCELLED))
    assert lost_files(without_the_oracle(tmp_path, traffic(), theirs)) == []


@pytest.mark.parametrize(("only_models", "lost"), [(True, []), (False, ["oracle.json"])])
def test_sampled_replies_that_part_need_the_oracle_unless_only_models_changed(
    tmp_path, only_models, lost
):
    top = {"cat": -0.7, "dog": -0.7}
    sampled = {"fields": {"temperature": 1}}
    ours = probe("text", steps=[("cat", top), *steps("A")], **sampled)
    theirs = probe("text", steps=[("dog", top), *steps("B")], **sampled)
    assert lost_files(without_the_oracle(tmp_path, ours, theirs, only_models=only_models)) == lost


def test_probes_that_were_cut_off_leave_no_pass(tmp_path):
    folder = without_the_oracle(tmp_path, HEALTHY, HEALTHY)
    ours = VariantFolder.all_in(folder)["base"]
    ours.write(ours.read(ProbeState).model_copy(update={"probes_cut_off": ["image"]}))
    assert described(folder).variants["base"].lead("error").kind == "probes_cut_off"


@pytest.mark.parametrize("name", ["same-text", "prefix", "repeat", "traffic"])
def test_a_change_outside_the_models_is_asked_every_request_about_the_caches(name):
    sizes = replace(SIZES, requests=100)
    for_a_change = scenes_of(name, replace(sizes, is_for_a_change=True))
    assert for_a_change == scenes_of(name, sizes)


def test_a_model_with_experts_is_asked_more_like_requests_than_may_be_ties():
    sizes = replace(SIZES, is_brief=True, has_experts=True)
    assert len(sizes.few(range(9))) == 3


class ScriptedChange:
    """Runs a checkout of the scripted server as a twin that was chosen for its change is run."""

    def __init__(self, project):
        self.project = project
        self.checkout = Checkout(project)
        self.oracle_calls = 0
        self._runs = 0

    def run(self):
        self._runs += 1
        self.project.forget()
        out = self.project.path / f"run-{self._runs}"
        request = Request(self.project.file, out, against="main", repo=self.checkout.path)
        run = Run(preflight(request))
        run.manifest.only_the_change = True
        run.manifest.demands = []
        return run.execute()

    @property
    def launches(self):
        return len(self.project.events("launch"))

    def give_it_an_oracle(self):
        """Put in the place of transformers an oracle that has no reply to anything."""

        async def no_replies(plan, requests):
            self.oracle_calls += 1
            return {key: {"steps": []} for key in requests}

        self.project.monkeypatch.setattr(twins, "has_torch", lambda _: True)
        self.project.monkeypatch.setattr(oracle, "run", no_replies)


@pytest.fixture
def change(project):
    suite(project, probes=["text", "image", "colours"])
    return ScriptedChange(project)


@pytest.mark.slow
def test_the_oracle_is_asked_about_both_builds_only_once_they_differ(project, change):
    suite(project, oracle="transformers")
    change.give_it_an_oracle()
    change.checkout.behave(comment="only")
    assert change.run().verdict == "pass"
    assert change.oracle_calls == 0

    change.checkout.behave(image_drift=2)
    assert change.run().verdict == "fail"
    assert change.launches == 1
    assert change.oracle_calls == 2


@pytest.mark.slow
def test_a_settled_fail_ends_the_probes(change):
    change.checkout.behave(image_drift=2)
    result = change.run()
    assert result.verdict == "fail"
    assert result.variants["base"].probes["colours"].findings[0].kind == "cut_off"


@pytest.mark.slow
def test_a_difference_that_mends_the_other_build_ends_nothing_and_passes(project, change):
    suite(project, GRAPH, probes=["text", "image", "colours"])
    change.checkout.behave(fault="blind", fault_needs=["cuda-graph-backend-prefill"])
    change.checkout.commit("Break the graph")
    change.checkout.behave(comment="mended")
    result = change.run()
    assert result.verdict == "pass"
    assert result.variants["graph"].origin == "fixed"


@pytest.mark.slow
def test_cached_answers_outlive_a_commit_only_if_it_leaves_the_package_alone(change):
    checkout = change.checkout
    checkout.behave(image_drift=2)
    checkout.commit("Drift")
    change.run()
    checkout.write("docs/index.md", "# More\n")
    checkout.commit("Write docs")
    change.run()
    assert change.launches == 1

    checkout.behave(comment="mended")
    checkout.commit("Mend the drift")
    checkout.behave(image_drift=2)
    assert change.run().verdict == "fail"
