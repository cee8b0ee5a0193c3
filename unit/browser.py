"""A page of ours in a real browser."""

import contextlib
import shutil

import pytest


@contextlib.contextmanager
def opened(path, width=1200):
    """It must raise no error, and fetch nothing."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH; .ci/run installs it")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, errors, fetched = browser.new_page(viewport={"width": width, "height": 800}), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(path.as_uri())
        yield page
        assert errors == []
        assert all(url.startswith(("file:", "data:")) for url in fetched)
