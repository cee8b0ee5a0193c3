"""The recipe for a probe, as docs/development.md prints it, on the scripted server."""

import pytest

import recipes
from support import scripted

pytestmark = pytest.mark.slow


def test_one_file_and_one_line_give_a_probe_that_is_listed_asked_and_judged(project):
    probe, line = recipes.blocks("Adding a probe")
    source = recipes.copy_of_the_source(project.path / "copy", project.monkeypatch)
    folder = source / "graphgate/steps/probes"
    (folder / "fixed/slivers.py").write_text(probe)
    table = (folder / "table.py").read_text()
    (folder / "table.py").write_text(table.replace('    "traffic",\n', f'{line}    "traffic",\n'))

    assert "slivers" in project.cli("list", "probes").stdout

    variants = {"base": scripted(), "blind": scripted(fault="blind")}
    project.suite(variants, probes=["image", "slivers"])
    project.cli("run", project.file, "--out", project.out)
    results = project.result()["variants"]
    assert results["base"]["probes"]["slivers"]["verdict"] == "pass"
    assert results["blind"]["probes"]["slivers"]["verdict"] == "fail"
    assert "blind misreads very wide images" in results["blind"]["probes"]["slivers"]["reason"]
