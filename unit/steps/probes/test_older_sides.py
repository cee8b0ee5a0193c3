"""Today's probes beside the references and run folders that releases wrote."""

import json
import shutil

import pytest

from graphgate.steps.probes import records
from made_runs import judged, probe, reference
from store.stored_runs import HERE, restore_project, unpack
from support import scripted


def kinds(check):
    return [one.kind for one in check.findings]


def with_stored_probes(project, fixture, probes, variants):
    """Run these probes against those of a stored reference, whose evals play no part."""
    stored = json.loads((HERE / fixture / "reference.json").read_text())
    project.write("reference.json", json.dumps(stored | {"evals": {}, "likelihoods": {}}))
    project.suite({"base": scripted()} | variants, probes=probes, model=stored["model"])
    return project.run(variants=list(variants), reference="reference.json")


@pytest.mark.slow
def test_every_reply_of_a_released_reference_is_compared(project):
    restore_project("format-1-reference", project)
    result = project.run(reference="reference.json", variants=["base"])
    stored = json.loads((HERE / "format-1-reference/result.json").read_text())
    assert result.verdict == "pass"
    for name, then in stored["variants"]["base"]["probes"].items():
        now = result.variants["base"].probes[name]
        warnings = [found.kind for found in now.findings if found.verdict == "warn"]
        if name == "traffic":  # it has more requests now
            assert warnings == ["settings_not_compared"]
        else:
            assert now.verdict == then["verdict"], name
        assert now.drift == then["drift"], name
        assert now.control == then["control"], name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fixture", "name", "fault"),
    [
        ("format-1", "same-text", {"image_drift": 2}),
        ("format-1-against", "text", {"text_drift": 2}),
        ("format-1-reference", "repeat", {"image_drift": 2}),
    ],
)
def test_each_released_reference_still_gates(project, fixture, name, fault):
    variants = {"healthy": scripted(), "drifting": scripted(**fault)}
    result = with_stored_probes(project, fixture, [name], variants)
    assert result.variants["healthy"].verdict == "pass"
    assert result.variants["drifting"].lead("fail").kind == "drift"


@pytest.mark.slow
def test_the_first_releases_reference_is_not_blamed_for_later_requests(project):
    names = ["colours", "same-text", "window"]
    probes = with_stored_probes(project, "format-1", names, {"v": scripted()}).variants["v"].probes
    assert kinds(probes["colours"]) == ["older_reference"]
    assert "older_reference" in kinds(probes["same-text"])
    assert probes["window"].verdict == "error"  # which that release had, and it lacks


@pytest.mark.parametrize(
    ("known_probes", "verdict", "kind"),
    [(["image"], "warn", "older_reference"), (["image", "window"], "error", "nothing_to_compare")],
)
def test_a_reference_may_lack_only_the_probes_that_its_release_lacked(
    tmp_path, known_probes, verdict, kind
):
    recorded = reference(probes=probe("image"))
    recorded.provenance["known_probes"] = known_probes
    result = judged(tmp_path, {"v": probe("image") + probe("window")}, reference=recorded)
    assert result.variants["v"].probes["window"].verdict == verdict
    assert kinds(result.variants["v"].probes["window"]) == [kind]


@pytest.mark.slow
def test_a_resumed_variant_keeps_the_replies_that_a_release_stored(project):
    """And a variant that has today's keys is compared with them."""
    project.suite({"base": scripted(), "v": scripted(image_drift=2)}, probes=["image"])
    project.run()
    stored = unpack("format-1-reference", project.path / "stored") / "variants/base"
    base = project.out / "variants/base"
    shutil.rmtree(base / "requests")
    lines = []
    for line in (stored / records.REPLIES).read_text().splitlines(keepends=True):
        if json.loads(line)["probe"] == "image":
            lines.append(line)
    (base / records.REPLIES).write_text("".join(lines))
    state = json.loads((base / "state.json").read_text())
    state |= {"done": [], "former_keys": {}, "probe_scenes": []}
    (base / "state.json").write_text(json.dumps(state))
    result = project.run(resume=True)
    assert (base / records.REPLIES).read_text() == "".join(lines)
    assert result.variants["v"].probes["image"].drift == [2] * 8
