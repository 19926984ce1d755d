"""The real daemon, and the UI in a real browser."""

import re
import shutil
import signal
import sys
from contextlib import contextmanager
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import sync_playwright

from ab_pipeline.assets.graph import STEPS
from ab_pipeline.assets.launch import run_project
from ab_pipeline.warehouse.models import shipped
from tests.operations import mishaps
from tests.operations.servers import PATIENCE, eventually, serving
from tests.operations.shop import COMMAND, query, settings, write_settings

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
needs_browser = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@contextmanager
def browsing(server):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(PATIENCE * 1000)
        page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
        yield page


def launch(page, server, button, status="SUCCESS"):
    """Presses a button, and gives its run once that has ended. To watch it would take a core."""
    page.get_by_role("button", name=re.compile(button)).first.click()
    link = page.get_by_role("link", name="View", exact=True).get_attribute("href")
    page.goto("about:blank")
    run = link.split("/")[-1].partition("?")[0]
    eventually(lambda: server.status(run) in ("SUCCESS", "FAILURE"), every=1)
    assert server.status(run) == status
    return run


def materialize_all(page, server, status="SUCCESS"):
    page.goto(f"{server.url}/asset-groups")
    return launch(page, server, "Materialize all", status)


def test_the_daemon_fires_the_sensor_and_an_edited_schedule(shop):
    store = mishaps.Shop(shop)
    (shop / "ab.yaml").write_text("schedule: {cron: off, on_new_files: no}\na mistake: [")
    with serving([*COMMAND, "ui", shop], shop.parent) as server:
        write_settings(shop, settings() | {"schedule": {"cron": "off", "settle": "1s"}})
        assert server.successes(), "the run from before the server started is in its history"
        eventually(lambda: server.successes("dagster/sensor_name"), every=2)
        store.deliver()
        # These hours are half a day from UTC's, so only the right zone can fire now.
        now = datetime.now(ZoneInfo("Pacific/Auckland"))
        cron = f"* {now.hour},{(now + timedelta(minutes=10)).hour} * * *"
        eventually(lambda: store.purchases_published() == 1, every=2)
        schedule = {"cron": cron, "timezone": "Pacific/Auckland", "on_new_files": False}
        write_settings(shop, settings() | {"schedule": schedule})
        store.deliver()
        eventually(lambda: server.successes("dagster/schedule_name"), every=3)
        assert store.purchases_published() == 2


@needs_browser
def test_the_ui_shows_steps_failures_and_checks_and_runs_one_step_alone(shop):
    config = settings() | {"schedule": {"cron": "off", "on_new_files": False}}
    config["experiments"]["early"]["split"] = {"control": 9, "new": 1}
    write_settings(shop, config)
    shop = shop.rename(shop.with_name("Q3 [draft]"))
    run_project(shop)
    store = mishaps.Shop(shop)
    with (
        serving([*COMMAND, "ui"], shop, on_interrupt=signal.SIG_IGN) as server,
        browsing(server) as page,
    ):
        assert not server.ask("{ instance { info } }")["instance"]["info"].count("enabled: true")
        store.deliver()
        page.goto(f"{server.url}/runs/{server.successes()[0]['id']}")
        page.get_by_text(f"Succeeded ({len(STEPS) + 1})").wait_for()
        page.get_by_role("button", name=re.compile("Re-execute all")).first.click()
        eventually(lambda: server.successes("dagster/parent_run_id"), every=1)
        assert store.purchases_published() == 1

        page.goto(f"{server.url}/assets/synthesis")
        assert server.steps(launch(page, server, "Materialize$")) == {"synthesis": "SUCCESS"}
        page.goto(f"{server.url}/assets/health?view=checks&checkDetail=sample_ratio")
        page.get_by_text("1 of 3 experiments failed.").first.wait_for()

        (shop / "events/8.csv").write_text("who,event,timestamp\n1,buy,2026-03-01\n")
        steps = server.steps(run := materialize_all(page, server, "FAILURE"))
        assert (steps["events"], steps["assignments"]) == ("FAILURE", "SUCCESS")
        page.goto(f"{server.url}/runs/{run}")
        page.get_by_text("Failure", exact=True).first.wait_for()
        page.goto(f"{server.url}/assets/events")
        page.get_by_text(re.compile("[Ff]ailed")).first.wait_for()


@needs_browser
def test_dagsters_own_dev_command_runs_the_demo_in_a_checkout(tmp_path):
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(shipped("sql").parent / name, tmp_path)
    with (
        serving([sys.executable, "-m", "dagster", "dev"], tmp_path) as server,
        browsing(server) as page,
    ):
        assert len(server.steps(materialize_all(page, server))) == len(STEPS) + 1
    assert query(tmp_path / "demo", "select count(*) > 10 from experiments") == [(True,)]
