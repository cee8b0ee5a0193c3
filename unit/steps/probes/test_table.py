"""The table of probes, and what comes of one that is named and can't be asked."""

import re
from dataclasses import replace

import pytest

from graphgate import verdict
from graphgate.engine.tiers import Tiers
from graphgate.reports import sentences
from graphgate.steps.probes.probe import IMAGES
from graphgate.steps.probes.records import ProbeState
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.table import PROBES
from graphgate.store.invocation import Invocation
from graphgate.store.variant_folder import VariantFolder
from made_runs import judged, make, probe, scenes_of
from support import ROOT, scripted

AMPLE = Sizes(
    85,
    64,
    400,
    128,
    2,
    32_768,
    buckets=(128,),
    has_video=True,
    requests=20,
    indexed=1280,
    efforts=("default",),
    adapters=("a",),
    tiers=Tiers(2048),
)


@pytest.mark.parametrize("name", PROBES)
def test_a_probe_needs_images_if_it_has_nothing_to_ask_without_them(name):
    of_text = replace(AMPLE, image=0)
    of_a_twin = replace(of_text, drift_only=True, on_cpu=True, fields=("messages",))
    scenes = scenes_of(name, of_text) or scenes_of(name, of_a_twin)
    assert scenes
    assert (IMAGES in PROBES[name].needs) == all(scene.has_images for scene in scenes)


def test_the_manual_has_every_probe_in_order():
    page = (ROOT / "docs/reference/probes.md").read_text()
    assert re.findall(r"^\| `([\w-]+)` \|", page.partition("\n## ")[0], re.MULTILINE) == [*PROBES]


def test_a_probe_of_a_later_release_gives_no_verdict(tmp_path):
    result = judged(tmp_path, {"base": probe("text") + probe("yet-to-come")})
    assert result.verdict == "error"
    assert "yet-to-come" in result.reason


def without_dp_ranks(tmp_path, names, is_listed, **about_the_run):
    """Judge a run whose variants were all asked `text`, and none of them `dp-ranks`."""
    folder = make(tmp_path, dict.fromkeys(names, probe("text")), probes=["text", "dp-ranks"])
    folder.save_manifest(folder.manifest().model_copy(update=about_the_run))
    for variant in VariantFolder.all_in(folder).values():
        left_out = {"dp-ranks": "there is one DP rank"}
        variant.write(
            ProbeState(
                probe_scenes=["text-a"], probes_left_out=left_out, probes_are_listed=is_listed
            )
        )
    return sentences.describe(verdict.judge(folder))


def warned(result):
    return [name for name, variant in result.variants.items() if variant.lead("warn")]


@pytest.mark.parametrize(
    ("names", "is_listed", "expected"),
    [(["base", "v"], True, ["base"]), (["v"], True, ["v"]), (["base", "v"], False, [])],
)
def test_a_probe_that_the_suite_lists_is_not_left_out_silently(
    tmp_path, names, is_listed, expected
):
    result = without_dp_ranks(tmp_path, names, is_listed)
    assert result.verdict == "pass"
    assert warned(result) == expected


def test_a_probe_that_the_command_line_names_must_be_asked_of_someone_elses_server(tmp_path):
    invocation = Invocation(suite="suite.yaml", overrides=["probes=[text, dp-ranks]"])
    url = "http://127.0.0.1:1"
    assert (
        without_dp_ranks(tmp_path, ["base"], True, invocation=invocation, base_url=url).verdict
        == "error"
    )


@pytest.mark.slow
def test_the_verdict_names_a_listed_probe_that_no_variant_was_asked(project):
    project.suite({"base": scripted()}, probes=["text", "dp-ranks"])
    assert "was not asked dp-ranks, which the suite lists" in project.run().reason
