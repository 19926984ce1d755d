"""The package, as a newcomer gets it."""

import os
import re
import subprocess
import sys
import zipfile

from tests.conftest import CHECKOUT
from tests.operations.shop import query


def test_the_wheel_runs_the_demo_outside_the_checkout_and_finds_the_true_effects(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    script = "import ab_pipeline.cli as cli; print(cli.__file__); cli.main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "demo", tmp_path / "demo"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(tmp_path / "site"))
    assert re.search(r"\nship +one_click_checkout", done.stdout)
    assert "output/ab.duckdb" in done.stdout and "output/report.html" in done.stdout
    verdicts = dict(query(tmp_path / "demo", "select experiment, verdict from decisions"))
    assert len(verdicts) == 16
    for shown in (
        "select experiment = 'forced_sign_in' from review where agreement = 'against'",
        "select experiment = 'animated_badges' from health"
        " where check_name = 'novelty' and not passed",
        "select bool_and(p_heterogeneity < 0.01) from segment_results"
        " where dimension = 'experiment:compact_list' and metric = 'click_through'",
        "select agrees and launches = 3 from synthesis_holdouts",
        "select metric = 'revenue' from metric_relations where ci_low > 0",
    ):
        assert query(tmp_path / "demo", shown) == [(True,)]
    assert verdicts["one_click_checkout"] == "ship"
    assert verdicts["forced_sign_in"] == "do_not_ship"
    assert verdicts["trust_badges"] == "invalid"


def test_help_imports_nothing_heavy():
    script = "import sys, ab_pipeline.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"dagster", "duckdb", "numpy", "pandas", "pydantic"} & set(loaded)
