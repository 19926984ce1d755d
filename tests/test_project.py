"""The package and its docs, as a newcomer gets them."""

import os
import re
import subprocess
import sys
import zipfile

import pytest

from ab_pipeline.config.experiments import Experiment
from ab_pipeline.config.loading import load_config
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.types import TYPES
from docs import make_tables
from tests.conftest import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    script = "import ab_pipeline.cli as cli; print(cli.__file__); cli.main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "demo"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(tmp_path / "site"))
    assert re.search(r"\nship +one_click_checkout", done.stdout)


def test_help_imports_nothing_heavy():
    script = "import sys, ab_pipeline.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"dagster", "duckdb", "numpy", "pandas", "pydantic"} & set(loaded)


def test_the_page_of_tables_is_up_to_date():
    assert make_tables.PAGE.read_text(encoding="utf-8") == make_tables.page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_docs_name_every_key_and_their_example_is_valid(tmp_path):
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    keys = [key for model in (Config, Experiment, *TYPES.values()) for key in model.model_fields]
    assert [key for key in keys if not re.search(rf"`{key}\b", manual)] == []
    example = re.search(r"(?s)```yaml\n(.*?)```", (CHECKOUT / "docs/config.md").read_text("utf-8"))
    (tmp_path / "ab.yaml").write_text(example[1])
    assert load_config(tmp_path).experiment("one_click").guardrails == {"p95_load_time": 0.05}
