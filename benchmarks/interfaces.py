"""Each feature through each interface, on a small input and on a large one."""

import shutil
import subprocess
import sys
import time

import duckdb
import numpy as np
import pandas as pd
import yaml

from ab_pipeline.assets.definitions import JOB
from benchmarks.reference_job import VisitLogs
from benchmarks.timing import AB, cold, forget_everything, forget_results, run, timed
from tests.operations.servers import eventually, serving

_QUERIES = {
    "verdicts": "from decisions",
    "one metric by day": "from daily_results where metric = 'revenue' order by day",
    "top ten users": "from user_metrics order by revenue desc limit 10",
    "means of all users": "select experiment, variant, avg(revenue) from user_metrics group by all",
}
_LOGS = ("assignments", "events")
_EMBEDDED = f"""
from ab_pipeline.assets import build_definitions
build_definitions(".").resolve_job_def("{JOB}").execute_in_process()
"""
_ANALYZE = f"""
import pandas, yaml
from ab_pipeline import api
settings = yaml.safe_load(open("ab.yaml"))
del settings["sources"]
api.analyze(settings, *map(pandas.read_parquet, {_LOGS}))
"""
_LAUNCH = f"""mutation {{ launchRun(executionParams: {{selector: {{
    repositoryLocationName: "ab_pipeline.definitions",
    repositoryName: "__repository__",
    jobName: "{JOB}"
}}}}) {{ __typename }} }}"""


def interfaces(work, turns):
    def row(name, measure, inputs):
        best = (min(measure(each) for _ in range(turns)) for each in inputs)
        print(f"| {name} | {' | '.join(map(str, best))} |", flush=True)

    row("`--help`", lambda _: timed(*AB, "--help"), [None])
    row("`demo`", _demo, [work / "demo"])
    jobs = {"small": VisitLogs(users=200, experiments=1), "large": VisitLogs(users=50_000)}
    projects = [job.write(work / name) for name, job in jobs.items()]
    for name, measure in _on_projects().items():
        row(name, measure, projects)
    totals = [_write_totals(work, tests) for tests in (100, 10_000)]
    row("`synthesize`", lambda file: timed(*AB, "synthesize", file), totals)
    row("`api.synthesize`", lambda file: _api(f"synthesize({str(file)!r})"), totals)
    row("a run launched from the UI", _launched_from_the_ui, projects)


def _on_projects():
    measures = {
        "an embedded Dagster job": lambda project: _script(_EMBEDDED, project, forget=True),
        "`api.analyze`": lambda project: _script(_ANALYZE, project),
        "`run`, from a DuckDB database": _from_a_database,
        "`run`": cold,
        "`run`, unchanged": run,
        "`export`": lambda at: timed(*AB, "export", at, "--to", at / "tables.xlsx"),
        "`init`": _init,
        "`check`": lambda project: timed(*AB, "check", project),
        "`plan`": lambda project: timed(*AB, "plan", project, "--lift", "5%"),
        "`api.plan`": lambda project: _api(f"plan({str(project)!r}, lift='5%')"),
        "`explain`": _explain,
    }
    return measures | {f"a query: {name}": _asking(sql) for name, sql in _QUERIES.items()}


def _script(code, project, forget=False):
    if forget:
        forget_everything(project)
    return timed(sys.executable, "-c", code, cwd=project, stderr=subprocess.DEVNULL)


def _from_a_database(project):
    twin = project.with_name(f"{project.name} in a database")
    settings = yaml.safe_load((project / "ab.yaml").read_text())
    twin.mkdir(exist_ok=True)
    with duckdb.connect(twin / "logs.duckdb") as logs:
        for name, source in settings["sources"].items():
            logs.execute(f"create or replace table {name} as from '{project / source['path']}'")
            settings["sources"][name] = {"database": "logs.duckdb", "table": name}
    (twin / "ab.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    return cold(twin)


def _explain(project):
    first = pd.read_parquet(min((project / "assignments").iterdir())).iloc[0]
    return timed(*AB, "explain", first.experiment, str(first.user_id), "--project", project)


def _demo(folder):
    shutil.rmtree(folder, ignore_errors=True)
    return timed(*AB, "demo", folder)


def _init(project):
    shutil.rmtree(project.with_name("new"), ignore_errors=True)
    return timed(*AB, "init", project.with_name("new"), *(project / name for name in _LOGS))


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
    settings = (project / "ab.yaml").read_text().partition("schedule:")[0]
    (project / "ab.yaml").write_text(settings + "schedule: {cron: 'off', on_new_files: false}\n")
    with serving([*AB, "ui", project], project, log=subprocess.DEVNULL) as server:
        forget_results(project)
        before, started = len(server.successes()), time.perf_counter()
        server.ask(_LAUNCH)
        eventually(lambda: len(server.successes()) > before)
        return round(time.perf_counter() - started, 1)
