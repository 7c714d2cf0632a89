import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("there is no chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    """Open a page, or a result's report, offline. An error, or a request for anything but a page, fails the test."""
    contexts, faults = [], []

    def opened(what, width=1280, **settings):
        if not isinstance(path := what, Path):
            what.report(path := tmp_path / "report.html")
        contexts.append(browser.new_context(viewport={"width": width, "height": 720}, offline=True, **settings))
        contexts[-1].set_default_timeout(120_000)
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        page.goto(path.resolve().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []
