"""What preflight says of a twin whose model's quantisation goes untested."""

from dataclasses import replace

import pytest
import yaml

from graphgate.plan.request import Request
from graphgate.preflight import preview, twins
from graphgate.preflight.remarks import Remarks
from graphgate.twins import schemes


@pytest.fixture
def outline(project, monkeypatch):
    """Return the outline of a suite on a real model's twin, whose folder is still empty."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.path / "cache"))
    monkeypatch.setattr(twins.twins, "has_torch", lambda _supplied: False)
    project.write("model/config.json", '{"model_type": "qwen3"}')
    variants = {"plain": {}, "lora": {"args": {"enable-lora": True}}}
    spec = {"model": "tiny-random-of-./model", "variants": variants}
    project.file.write_text(yaml.safe_dump(spec, sort_keys=False))
    made = preview(Request(project.file), "1.0.1").outline
    made.twin.folder.mkdir(parents=True)
    return made


def notes_on(outline):
    remarks = Remarks()
    twins.check(outline, remarks, to_run=False)
    return remarks.notes


def test_nothing_is_said_of_a_model_that_is_not_quantised(outline):
    assert notes_on(outline) == []


def test_it_says_why_a_twin_is_not_quantised(outline):
    (outline.twin.folder / schemes.WHY_NOT_KEPT).write_text("the reason")
    (note,) = notes_on(outline)
    assert note.endswith("tests no quantisation, though its model has one: the reason")


def test_it_names_the_variants_that_get_float32(outline):
    (outline.twin.folder / schemes.DEQUANTISED).mkdir()
    (note,) = notes_on(outline)
    assert note.startswith("quantisation is not tested under lora, where")


def test_it_says_how_to_get_a_plain_twin(outline):
    (outline.twin.folder / schemes.DEQUANTISED).mkdir()
    (note,) = notes_on(replace(outline, variants={"plain": outline.variants["plain"]}))
    assert note.endswith("end its name with -in-float32")
