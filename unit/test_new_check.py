"""docs/development.md's recipe for a new kind of check, applied to a copy of the package."""

import json

import pytest

import recipes
from support import scripted

pytestmark = pytest.mark.slow


@pytest.fixture
def with_hello(project, tmp_path_factory, monkeypatch):
    step, key, sentences = recipes.blocks("Adding a kind of check")
    package = recipes.copy_of_the_source(tmp_path_factory.mktemp("copy"), monkeypatch) / "graphgate"
    (package / "steps/hello.py").write_text(step)
    (package / "reports/findings/hello.yaml").write_text(sentences)
    schema = package / "suite/schema.py"
    schema.write_text(schema.read_text() + key)
    steps = (package / "steps/__init__.py").read_text()
    steps = steps.replace("\n\nNames =", "\nfrom graphgate.steps.hello import Hello\n\nNames =")
    (package / "steps/__init__.py").write_text(steps.replace("Probes(),", "Probes(), Hello(),"))
    return project


def test_it_is_asked_judged_compared_and_merged(with_hello):
    project = with_hello
    variants = {"base": scripted(), "odd": scripted(rambles=True), "mute": scripted(thinks=True)}
    project.suite(variants, probes="none", hello=True)
    for name in variants:
        project.cli("run", project.file, "--variant", name, "--out", name)
    done = project.cli("report", *variants, "--out", project.out)
    assert done.returncode == 1
    checks = {name: own["checks"]["hello"] for name, own in project.result()["variants"].items()}
    assert checks["base"]["verdict"] == "pass"
    assert checks["odd"]["reason"].startswith("odd greets unlike base. It said")
    assert checks["mute"]["findings"][0]["kind"] == "silent"
    assert "odd greets unlike base" in (project.out / "report.html").read_text()
    project.forget()
    resumed = project.cli("run", project.file, "--variant", "base", "--out", "base", "--resume")
    assert resumed.returncode == 0
    assert project.events("chat") == []


def test_its_key_is_in_the_schema_and_older_runs_still_resume(with_hello):
    project = with_hello
    schema = json.loads(project.cli("schema").stdout)
    assert schema["properties"]["hello"]["description"] == "Check that the model says hello."
    project.suite()
    assert project.run().verdict == "pass"  # in this process, which has no such check
    assert project.cli("run", project.file, "--out", project.out, "--resume").returncode == 0
