"""The real daemon, and the UI in a real browser."""

import re
import shutil
import signal
import sys
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import sync_playwright

from ab_pipeline.warehouse.models import shipped
from tests.operations import mishaps
from tests.operations.servers import PATIENCE, eventually, serving
from tests.operations.shop import COMMAND, query, settings, write_settings

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
needs_browser = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


def materialize_all(server):
    """Follows the lineage of `synthesis` to the files, then presses the button and sees it end."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1600, "height": 1000})
        page.set_default_timeout(PATIENCE * 1000)
        page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
        page.goto(f'{server.url}/assets?asset-selection=%2Bkey:"synthesis" and key:"*_files"')
        for source in ("assignments", "events", "users", "summaries"):
            page.get_by_text(f"{source}_files", exact=True).first.wait_for()
        page.goto(f"{server.url}/asset-groups")
        page.get_by_role("button", name=re.compile("Materialize all")).click()
        link = page.get_by_role("link", name="View", exact=True).get_attribute("href")
        page.goto(server.url + link)
        page.get_by_text("Success", exact=True).first.wait_for()


def test_the_daemon_fires_the_sensor_and_an_edited_schedule(shop):
    store = mishaps.Shop(shop)
    write_settings(shop, settings() | {"schedule": {"cron": "off", "settle": "1s"}})
    store.recover()
    with serving([*COMMAND, "ui", shop], shop.parent) as server:
        assert server.successes(), "the run from before the server started is in its history"
        eventually(lambda: server.successes("dagster/sensor_name"))
        store.deliver()
        # These hours are half a day from UTC's, so only the right zone can fire now.
        now = datetime.now(ZoneInfo("Pacific/Auckland"))
        cron = f"* {now.hour},{(now + timedelta(minutes=10)).hour} * * *"
        eventually(lambda: store.purchases_published() == 1)
        schedule = {"cron": cron, "timezone": "Pacific/Auckland", "on_new_files": False}
        write_settings(shop, settings() | {"schedule": schedule})
        store.deliver()
        eventually(lambda: server.successes("dagster/schedule_name"))
        assert store.purchases_published() == 2


@needs_browser
def test_materialize_all_succeeds_in_the_projects_ui(shop):
    write_settings(shop, settings() | {"schedule": {"cron": "off", "on_new_files": False}})
    store = mishaps.Shop(shop)
    store.deliver()
    with serving([*COMMAND, "ui"], shop, on_interrupt=signal.SIG_IGN) as server:
        materialize_all(server)
    assert store.purchases_published() == 1


@needs_browser
def test_dagsters_own_dev_command_runs_the_demo_in_a_checkout(tmp_path):
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(shipped("sql").parent / name, tmp_path)
    with serving([sys.executable, "-m", "dagster", "dev"], tmp_path) as server:
        materialize_all(server)
    assert query(tmp_path / "demo", "select count(*) from experiments") == [(12,)]
