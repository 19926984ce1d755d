import shutil
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from ab_pipeline.report import render_report
from tests.report import samples
from tests.report.reader import Reader


@cache
def report_of(build):
    return render_report(build.frames, "Shop")


@pytest.fixture(scope="module")
def browser():
    """For one module at a time, because Playwright holds the thread's event loop."""
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(path).exists():
            pytest.skip("Chromium is absent; install it, or run `playwright install chromium`")
        yield playwright.chromium.launch(executable_path=path)


def reports(browser, tmp_path_factory):
    """Opens a build's report, or a page. Any console message or request fails the test."""
    readers = []

    def open_report(source, **options):
        path = tmp_path_factory.mktemp("report") / "report.html"
        html = source if isinstance(source, str) else report_of(source)
        path.write_text(html, encoding="utf-8")
        readers.append(Reader(browser, path, **options))
        return readers[-1]

    yield open_report
    for reader in readers:
        reader.page.close()
        assert not reader.problems


read = pytest.fixture(reports, name="read")
read_for_module = pytest.fixture(reports, name="read_for_module", scope="module")


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return samples.shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def oddly_named(tmp_path_factory):
    return samples.oddly_named(tmp_path_factory.mktemp("names"))


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    return samples.awkward(tmp_path_factory.mktemp("awkward"))
