"""A twin's BOS, tools, thinking and constraints on real SGLang, healthy and with planted faults."""

import pytest
import yaml

from support import ROOT

pytestmark = [pytest.mark.engine, pytest.mark.long]


def run(project, extends, probes, faults):
    """Run the baseline, and a variant with each of these faults."""
    variants = {}
    for fault in faults:
        env = {"PYTHONPATH": str(ROOT / "unit/planted"), "GRAPHGATE_FAULT": fault}
        variants[fault] = {"extends": "eager", "env": env}
    spec = {"extends": extends, "probes": probes, "variants": variants}
    project.file.write_text(yaml.safe_dump(spec))
    return project.run(variants=["eager", *faults]).variants


def test_a_second_bos_fails_on_images_and_on_text(project):
    variants = run(project, "cpu-gemma3", ["text", "image"], ["bos-of-images", "bos-of-chats"])
    assert variants["eager"].verdict == "pass"
    assert variants["bos-of-images"].probes["image"].verdict == "fail"
    assert variants["bos-of-images"].probes["text"].verdict == "pass"
    assert variants["bos-of-chats"].probes["text"].verdict == "fail"


def test_a_lost_mask_and_a_misrendered_call_fail(project):
    variants = run(project, "cpu-twin", ["traffic"], ["first-mask", "text-arguments"])
    assert variants["eager"].verdict == "pass"
    assert variants["first-mask"].probes["traffic"].verdict == "fail"
    assert variants["text-arguments"].probes["traffic"].verdict == "fail"
