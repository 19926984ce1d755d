"""Each feature through each interface, on a small input and on a large one."""

import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd

from ab_pipeline.assets.definitions import JOB
from benchmarks.reference_job import Job
from benchmarks.timing import AB, cold, forget_results, timed
from tests.operations.servers import eventually, serving

_QUERIES = {
    "verdicts": "from decisions",
    "one metric by day": "from daily_results where metric = 'revenue' order by day",
    "top ten users": "from user_metrics order by revenue desc limit 10",
    "means of all users": "select experiment, variant, avg(revenue) from user_metrics group by all",
}
_LAUNCH = f"""mutation {{ launchRun(executionParams: {{selector: {{
    repositoryLocationName: "ab_pipeline.definitions",
    repositoryName: "__repository__",
    jobName: "{JOB}"
}}}}) {{ __typename }} }}"""


def interfaces(work):
    _row("`--help`", lambda _: timed(*AB, "--help"), [None])
    _row("`demo`", _demo, [work / "demo"])
    small = Job(users=200, experiments=1, events=4000).write(work / "small")
    projects = [small, Job().write(work / "large")]
    for name, measure in _on_projects().items():
        _row(name, measure, projects)
    totals = [_write_totals(work, tests) for tests in (100, 10_000)]
    _row("`synthesize`", lambda file: timed(*AB, "synthesize", file), totals)
    _row("`api.synthesize`", lambda file: _api(f"synthesize({str(file)!r})"), totals)
    times = " | ".join(f"{_launched_from_the_ui(project):.2f} s" for project in projects)
    print(f"| a run launched from the UI | {times} |", flush=True)


def _on_projects():
    explain = ("explain", "experiment_0", "0")
    measures = {
        "`run`": cold,
        "`run`, unchanged": lambda project: timed(*AB, "run", project),
        "`init`": _init,
        "`check`": lambda project: timed(*AB, "check", project),
        "`plan`": lambda project: timed(*AB, "plan", project, "--lift", "5%"),
        "`api.plan`": lambda project: _api(f"plan({str(project)!r}, lift='5%')"),
        "`explain`": lambda project: timed(*AB, *explain, "--project", project),
    }
    return measures | {f"a query: {name}": _asking(sql) for name, sql in _QUERIES.items()}


def _row(name, measure, inputs):
    best = (min(measure(each) for _ in range(2)) for each in inputs)
    print(f"| {name} | {' | '.join(map(str, best))} |", flush=True)


def _demo(folder):
    shutil.rmtree(folder, ignore_errors=True)
    return timed(*AB, "demo", folder)


def _init(project):
    shutil.rmtree(project.with_name("new"), ignore_errors=True)
    return timed(*AB, "init", project.with_name("new"), *project.glob("*.parquet"))


def _api(call):
    return timed(sys.executable, "-c", f"from ab_pipeline import api; api.{call}")


def _asking(sql):
    code = f"import duckdb; duckdb.connect('output/ab.duckdb', True).sql({sql!r}).fetchall()"
    return lambda project: timed(sys.executable, "-c", code, cwd=project)


def _write_totals(work, tests):
    arms = pd.DataFrame({"experiment": np.arange(2 * tests) // 2, "users": 5000})
    conversions = np.random.default_rng(0).binomial(5000, 0.1, len(arms))
    file = work / f"{tests} tests.csv"
    arms.assign(variant=["control", "b"] * tests, conversions=conversions).to_csv(file, index=False)
    return file


def _launched_from_the_ui(project):
    """From the request that the button sends until the server says that the run succeeded."""
    with (project / "ab.yaml").open("a") as config:
        config.write("schedule: {cron: 'off', on_new_files: false}\n")
    seconds = []
    with serving([*AB, "ui", project], project, log=subprocess.DEVNULL) as server:
        for _ in range(3):
            forget_results(project)
            before, started = len(server.successes()), time.perf_counter()
            server.ask(_LAUNCH)
            eventually(lambda before=before: len(server.successes()) > before)
            seconds.append(time.perf_counter() - started)
    return min(seconds)
