import base64
import io
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from PIL import Image

from browser import opened
from graphgate.reports import answer_browser, html, markdown, terminal
from graphgate.store.folder import RunFolder
from support import scripted

HOSTILE = "</script><img src=x onerror=window.hacked=1> @octocat | `x` [a](b) #1 \x00\x1b[31m \n# h"


@pytest.fixture
def run(project):
    """A failed run whose model text, subject and server error are all hostile."""
    texts = {"1": HOSTILE + " Answer: C", "2": "no idea"}
    variants = {
        "base": scripted(),
        "v": scripted({"dtype": "<b>x</b>"}, texts=texts, cut_off=[3], image_drift=2),
    }
    project.suite(
        variants,
        model=HOSTILE.replace("\x00", ""),
        probes=["image"],
        evals={"mmmu_pro": project.choice(threshold=0.9)},
    )
    return project.run()


def test_markdown_shows_text_as_it_is_and_notifies_nobody():
    parser = MarkdownIt().enable("table")
    tokens = parser.parse(
        "\n".join(markdown.table(["h"], [[HOSTILE + " _a_ mmmu_pro http://a.b"]]))
    )
    (cell,) = [token for token in tokens if token.type == "inline"][1].children
    assert cell.type == "text"
    assert cell.content.replace("\u200b", "").startswith(HOSTILE.partition("\x00")[0])
    assert not any(text in cell.content for text in ("@octocat", "#1", "://", "\x1b"))


@pytest.mark.slow
def test_reports_are_made_again_from_the_folder_alone(project, run, monkeypatch):
    names = ("result.json", "summary.md", "junit.xml", "report.html")
    before = [(project.out / name).read_bytes() for name in names]
    for name in names:
        (project.out / name).unlink()
    project.file.unlink()
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.path / "step.md"))
    assert project.cli("report", project.out).returncode == 1
    assert [(project.out / name).read_bytes() for name in names] == before
    assert (project.path / "step.md").read_bytes().strip() == before[1].strip()
    assert b"@octocat" not in before[1]
    root = ElementTree.fromstring(before[2])
    failures = [
        case.get("name") for case in root.iter("testcase") if case.find("failure") is not None
    ]
    assert (root.get("tests"), root.get("failures"), failures) == (
        "4",
        "2",
        ["probe image", "mmmu_pro"],
    )


@pytest.mark.slow
def test_too_many_bytes_of_images_are_shrunk_and_none_is_left_out(project, run, monkeypatch):
    total = sum(path.stat().st_size for path in project.out.glob("images/*"))
    monkeypatch.setattr(answer_browser, "IMAGE_BYTES", total / 4)
    urls = re.findall(
        r'data:image/jpeg;base64,([^"]+)',
        html.page(run, RunFolder(project.out)).partition('id="data"')[2],
    )
    assert [Image.open(io.BytesIO(base64.b64decode(url))).size for url in urls] == [(4, 4)] * 10


@pytest.mark.slow
def test_the_page_in_a_browser(project, run):
    with opened(project.out / "report.html") as page:
        assert (page.inner_text("h1"), page.inner_text("#reason")) == ("FAIL", run.reason)
        assert "dtype: <b>x</b>" in page.inner_text("#variants")
        plots = [
            page.locator(f"svg.{kind}").count() for kind in ("score", "drift", "lengths", "memory")
        ]
        assert plots == [2, 1, 2, 2]
        shown = {}
        for choice in ("all", "truncated", "unparsed", "flipped"):
            page.select_option("#filter", choice)
            shown[choice] = page.locator("#questions > details").count()
        assert shown == {"all": 10, "truncated": 1, "unparsed": 1, "flipped": 2}
        page.click("#questions summary")
        page.wait_for_selector("#questions .sides")
        base, variant = page.locator("#questions .sides > div").all_inner_texts()
        assert ("Answer: B" in base, "<img src=x onerror" in variant) == (True, True)
        page.wait_for_function("() => document.querySelector('#questions img').naturalWidth === 8")
        assert page.evaluate("() => window.hacked") is None


def test_a_fail_says_what_how_sure_and_what_next(project, capsys):
    graph = {"cuda-graph-backend-prefill": "breakable"}
    variants = {"eager": scripted(right_choice=153), "bcg": scripted(graph, right_choice=136)}
    project.suite(variants, evals={"gsm8k": project.math(), "mmmu_pro": project.choice(200, 0.75)})
    terminal.show(project.run())
    assert capsys.readouterr().out.splitlines()[-7:] == [
        "FAIL  bcg answers image questions worse than eager. Text is not affected.",
        "      MMMU-Pro: 68.0% against 76.5% (95% interval of the loss: 4.5 to 12.4 points).",
        "      136 of 200 right; the threshold 0.75 needs 150 of 200.",
        "      64 of the 64 wrong answers are the same: C.",
        "      It differs from eager in: cuda-graph-backend-prefill, $SCRIPT.",
        "      Next: graphgate isolate suite.yaml --variant bcg --eval mmmu_pro",
        "To repeat it: graphgate run suite.yaml --variant eager --variant bcg",
    ]
