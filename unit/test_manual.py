"""The manual's commands run, its links lead somewhere, and its generated pages are current.

The commands that need real SGLang are run by test_real_change.py.
"""

import json
import re
import shlex

import pytest
import typer
import yaml

import write_reference
from graphgate import cli, load_suite
from graphgate.engine import releases
from support import ROOT, png

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = ["before-a-merge", "new-model", "ci", "cluster", "own-questions", "failures"]
ON_REAL_SGLANG = ["run", "--against", "main"]
URL = "http://127.0.0.1:30000"
MODELS = {"Qwen/Qwen3-VL-8B-Instruct": 17, "Qwen/Qwen3-VL-235B-A22B-Instruct": 470}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    """Each as its words, and whether it needs GPUs."""
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("graphgate ") and "[" not in line.partition("'")[0]:
            yield shlex.split(line, comments=True)[1:], line.endswith("# needs GPUs")


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere_and_its_options_exist(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    for words, _ in commands(page):
        command = typer.main.get_command(cli.app).commands[words[0]]
        known = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known


def test_the_generated_pages_are_current():
    for path, text in write_reference.pages().items():
        assert path.read_text() == text, "run ci/write_reference.py"


def test_the_guides_take_a_quarter_of_an_hour_at_200_words_a_minute():
    words = [(ROOT / f"docs/{name}.md").read_text().split() for name in GUIDES]
    assert sum(map(len, words)) <= 15 * 200


@pytest.mark.slow
@pytest.mark.parametrize("name", GUIDES)
def test_a_guides_commands_run(project, name):
    page = ROOT / f"docs/{name}.md"
    for model, gigabytes in MODELS.items():
        config = (ROOT / "unit/cases/models/experts/config.json").read_text()
        project.write(f"hub/{model}/config.json", config)
        index = json.dumps({"metadata": {"total_size": gigabytes * 10**9}})
        project.write(f"hub/{model}/model.safetensors.index.json", index)
    project.monkeypatch.setenv("DEFAULT_MODEL_CACHE_DIR", str(project.path / "hub"))
    project.suite()
    if "runs" in "".join(blocks(page, "sh")):
        project.run(out="runs/my-run")
    for written in map(yaml.safe_load, blocks(page, "yaml")):
        project.suite(**written)
        load_suite(project.file)
    for table in blocks(page, "csv"):
        project.write("configs/suites/invoices.csv", table)
        for image in re.findall(r"\w+\.png", table):
            project.write(f"configs/suites/{image}", png())
        project.write("configs/suites/my-suite.yaml", project.file.read_text())
    project.installed(mebibytes=80_000)
    with project.serving() as (url, _):
        for words, needs_gpus in commands(page):
            if not needs_gpus and words != ON_REAL_SGLANG:
                if words[0] == "run" and "--twin" in words:  # which would launch real SGLang
                    words = ["plan", words[1], "--twin", "--sglang-version", releases.LEAD]
                done = project.cli(*(word.replace(URL, url) for word in words))
                # The stand-in can't read an invoice, so a verdict of either kind will do.
                allowed = (0, 1) if "my-suite" in words and URL in words else (0,)
                assert done.returncode in allowed, f"{words}: {done.stdout}{done.stderr}"
