"""Makes the pictures of the README and the docs from the demo: python docs/images/make.py"""

import io
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from ab_pipeline.assets.serving import PROJECT_VARIABLE
from ab_pipeline.warehouse.private_folder import dagster_home

HERE = Path(__file__).parent


def save(screenshot, name):
    picture = Image.open(io.BytesIO(screenshot)).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(HERE / name, optimize=True)


def report(browser, project):
    page = browser.new_page(viewport={"width": 1200, "height": 900}, device_scale_factor=1.5)

    def save_down_to(selector, name):
        box = page.locator(selector).first.bounding_box()
        clip = {"x": 0, "y": 0, "width": 1200, "height": box["y"] + box["height"]}
        save(page.screenshot(clip=clip, full_page=True), name)

    page.goto((project / "output" / "report.html").as_uri())
    save_down_to("#overview.current tr:has(.keep_running)", "report.png")
    page.emulate_media(color_scheme="dark")
    page.get_by_role("link", name="autoplay_video").first.click()
    save_down_to("#days", "experiment.png")


def lineage(browser, address):
    # Dagster zooms out only so far, so the window must be large enough for the whole graph.
    page = browser.new_page(viewport={"width": 1700, "height": 1400}, device_scale_factor=1)
    page.route(lambda url: not url.startswith(address), lambda request: request.abort())
    page.goto(f"{address}/asset-groups")
    page.get_by_role("button", name="Hide navigation").click()
    page.get_by_text("1_loading").first.wait_for()
    page.keyboard.press("Alt+e")
    page.wait_for_timeout(3000)
    page.reload()
    page.get_by_text("published_results").first.wait_for()
    page.wait_for_timeout(10_000)
    for name in ("1_loading", "published_results", "synthesis_holdouts"):
        expect(page.get_by_text(name).last).to_be_in_viewport(ratio=1)
    save(page.screenshot(), "lineage.png")


@contextmanager
def dagster_ui(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # With no daemon, whose sensor would start a run in the middle of the picture.
    command = ["-m", "dagster_webserver", "-m", "ab_pipeline.definitions", "-h", "127.0.0.1"]
    settings = {PROJECT_VARIABLE: str(project), "DAGSTER_HOME": str(dagster_home(project))}
    server = subprocess.Popen(
        [sys.executable, *command, "-p", str(port)], env=os.environ | settings
    )
    try:
        while server.poll() is None and not is_listening(port):
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        project = Path(folder) / "shop"
        demo = [sys.executable, "-m", "ab_pipeline", "demo", project]
        subprocess.run(demo, check=True, stdout=subprocess.DEVNULL)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        report(browser, project)
        with dagster_ui(project) as address:
            lineage(browser, address)


if __name__ == "__main__":
    main()
