"""What people read. Every report is made from the run folder alone."""

import contextlib
import os
from pathlib import Path

from graphgate import verdict
from graphgate.common import files
from graphgate.reports import html, junit, markdown, sentences
from graphgate.store.folder import RunFolder
from graphgate.store.result import Result


def write_reports(folder: RunFolder) -> Result:
    """Judge the folder, and write result.json, summary.md, junit.xml and report.html into it."""
    folder.manifest()  # a folder that this release can't read keeps its reports
    folder.remove_reports()
    result = sentences.describe(verdict.judge(folder))
    as_json, as_markdown, as_xml, as_html = folder.reports()
    files.write_atomic(as_json, result.model_dump_json(indent=1) + "\n")
    files.write_atomic(as_markdown, markdown.summary(result))
    files.write_atomic(as_xml, junit.document(result))
    files.write_atomic(as_html, html.page(result, folder))
    return result


def step_summary(text: str) -> None:
    """On GitHub Actions, show this Markdown on the job's page."""
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if path:
        with contextlib.suppress(OSError), Path(path).open("a", encoding="utf-8") as file:
            file.write(text + "\n")
