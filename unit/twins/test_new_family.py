"""The recipe for a family, as docs/development.md prints it, on real SGLang."""

import shlex

import pytest

import recipes

pytestmark = pytest.mark.engine


def test_one_file_gives_a_family_a_twin_that_agrees_with_transformers(project):
    keys, command = recipes.blocks("Adding a family")
    words = shlex.split(command)[1:]
    source = recipes.copy_of_the_source(project.path / "copy", project.monkeypatch)
    families = source / "graphgate/twins/families"

    for file in families.glob("*.yaml"):
        file.unlink()
    refused = project.start(*words).communicate()[0]
    assert "add graphgate/twins/families/glm4v.yaml" in refused

    (families / "glm4v.yaml").write_text(keys)
    run = project.start(*words, "--out", project.out)
    output = run.communicate()[0]
    assert run.returncode == 0, output
    assert project.result()["variants"]["eager"]["probes_against"] == "transformers"
