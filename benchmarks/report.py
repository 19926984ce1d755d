"""What the report and Dagster's metadata cost: python benchmarks/report.py [PROJECT...]

It measures the demo too.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright

from ab_pipeline.assets.graph import PUBLISHED, STEP_OF, run_steps
from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.config.loading import load_config
from ab_pipeline.demo import write_demo

# In a process of its own, so that importing and compiling the templates count.
RENDER = """
import pickle, sys, time, jinja2, scipy.special
tables = pickle.load(open(sys.argv[1], "rb"))
start = time.process_time()
from ab_pipeline.report import render_report
open(sys.argv[2], "w", encoding="utf-8").write(render_report(tables, "Benchmark"))
print(time.process_time() - start)
"""


def seconds(action, clock=time.perf_counter):
    start = clock()
    action()
    return clock() - start


def opening(browser, path):
    """The seconds until the overview is drawn, their CPU time, and those until an experiment is."""
    page = browser.new_page(offline=True)
    profiler = page.context.new_cdp_session(page)
    profiler.send("Performance.enable")
    drawn = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
    first = seconds(lambda: (page.goto(path.as_uri()), page.evaluate(drawn)))
    used = {m["name"]: m["value"] for m in profiler.send("Performance.getMetrics")["metrics"]}
    link = "document.querySelector('#experiments tbody a').click()"
    second = seconds(lambda: (page.evaluate(link), page.wait_for_selector("#experiment h1")))
    page.close()
    return first, used["ProcessTime"], second


def measure(project, work, browser):
    space = Workspace(load_config(project), work)
    analysis = seconds(lambda: run_steps(space, *STEP_OF), time.process_time)
    tables, path = work / "tables.pickle", work / "report.html"
    pd.to_pickle({table.name: space[table.name] for table in PUBLISHED}, tables)
    command = [sys.executable, "-c", RENDER, tables, path]
    render = statistics.median(float(subprocess.check_output(command)) for _ in range(3))
    opened = pd.DataFrame(opening(browser, path) for _ in range(5)).median()
    return {
        "experiments": len(space["experiments"]),
        "analysis, CPU s": analysis,
        "report, CPU s": render,
        "report / analysis": render / analysis,
        "size, MB": path.stat().st_size / 1e6,
        "overview opens, s": opened[0],
        "overview opens, CPU s": opened[1],
        "an experiment opens, s": opened[2],
    }


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        write_demo(demo := Path(folder) / "demo")
        figures = {
            project.name: measure(project, Path(folder) / f"{project.name}_work", browser)
            for project in (demo, *map(Path, sys.argv[1:]))
        }
    print(pd.DataFrame(figures).round(2))


if __name__ == "__main__":
    main()
