"""The docs' links, keys and examples of ab.yaml. report/test_docs.py runs their commands."""

import re

import numpy as np
import pandas as pd
import pytest
import typer
import yaml

from ab_pipeline.analysis.health import CHECKS
from ab_pipeline.cli import app
from ab_pipeline.config.experiments import Experiment
from ab_pipeline.config.loading import parse_config
from ab_pipeline.config.operations import Alerts
from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Source
from ab_pipeline.metrics.types import TYPES
from docs import make_tables
from tests.manual import PAGES, examples, page
from tests.projects import Tables, run_project

BASE = {
    "sources": {"assignments": {"path": "assignments.csv"}, "events": {"path": "events.csv"}},
    "metrics": {
        "purchase_rate": {"type": "conversion", "event": "purchase"},
        "revenue_per_user": {"type": "mean", "event": "purchase", "value": "amount"},
    },
}
# The metrics, the tutorial and the switchback are run by tests that know their answers.
SETTINGS = [
    (name, yaml.load(text, yaml.BaseLoader))
    for name, text in examples("yaml")
    if name not in ("metrics", "tutorial", "switchbacks")
]


def completed(example):
    return example | {key: BASE[key] | example.get(key, {}) for key in BASE}


def test_the_page_of_tables_is_up_to_date():
    assert make_tables.PAGE.read_text(encoding="utf-8") == make_tables.page()


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_to_files_and_headings_that_exist(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_index_lists_every_page():
    listed = {*re.findall(r"([\w-]+)\.md\)", page("index")), "index", "examples", "CHANGELOG"}
    assert set(PAGES) - listed == set()


def test_the_docs_name_every_key_check_and_command():
    manual = "".join(page(name) for name in PAGES if name != "CHANGELOG")
    models = (Config, Experiment, Source, *TYPES.values())
    assert [k for m in models for k in m.model_fields if not re.search(rf"`{k}\b", manual)] == []
    assert all(f"{key}:" in page("alerts") for key in Alerts.model_fields)
    assert [c.__name__ for c in CHECKS if f"`{c.__name__}`" not in page("health-checks")] == []
    commands = typer.main.get_command(app).commands
    assert [name for name in commands if f"`ab-pipeline {name} " not in page("commands")] == []


@pytest.mark.parametrize(("name", "example"), SETTINGS)
def test_an_example_of_ab_yaml_is_valid(name, example):
    config = parse_config(yaml.safe_dump(completed(example)))
    assert set(example) <= config.model_fields_set


def logs(experiments):
    """Users who enter from 1 to 20 March, and events of every name that the examples use."""
    rng, people = np.random.default_rng(0), np.arange(400)
    start = pd.Timestamp("2026-03-01")
    assignments = pd.concat(
        pd.DataFrame(
            {
                "user_id": people,
                "experiment": name,
                "variant": np.where(people % 2, *variants),
                "timestamp": start + pd.to_timedelta(people // 20, "D"),
                "account_id": people // 4 * 2 + people % 2,
            }
        )
        for name, variants in experiments.items()
    )
    names = ["purchase", "renew", "view_checkout", "page_view", "click", "view"]
    events = pd.DataFrame(
        {
            "user_id": rng.choice(people, 6000),
            "event": rng.choice(names, 6000),
            "timestamp": start + pd.to_timedelta(rng.integers(60 * 86_400, size=6000), "s"),
            "amount": rng.integers(1, 50, 6000),
            "page": "pricing",
        }
    )
    return {"assignments": assignments, "events": events}


def test_every_example_of_an_experiment_gets_a_result(tmp_path):
    """In one project. Per-user effects take long, and have tests of their own."""
    own = [each for _, each in SETTINGS if set(each) <= {"experiments", "metrics"}]
    metrics = {k: v for example in own for k, v in completed(example)["metrics"].items()}
    experiments = {
        f"{name}_{at}": {key: value for key, value in settings.items() if key != "covariates"}
        for at, example in enumerate(own)
        for name, settings in example.get("experiments", {}).items()
    }
    others = [name for each in experiments.values() for name in each.get("interactions", ())]
    splits = {name: experiments.get(name, {}).get("split") for name in [*experiments, *others]}
    arms = {name: list(split or ["control", "new"]) for name, split in splits.items()}
    config = {"metrics": metrics, "experiments": experiments}
    config |= dict(SETTINGS)["operations"] | dict(SETTINGS)["synthesis"]
    config["defaults"] = {"tags": {"area": "cart", "platform": "web", "discount": "none"}}
    tables = run_project(tmp_path, config, **logs(arms))
    assert len(experiments) > 10
    assert set(tables.results.dropna(subset="lift")["experiment"]) == set(arms)
    assert tables.row("synthesis", synthesis="checkout", model="calibrated")["k"] > 1


def test_the_example_of_a_whole_ab_yaml_gets_a_verdict(tmp_path):
    frames, data = logs({"one_click": ["old", "new"]}), tmp_path / "data"
    for source in frames:
        (data / source).mkdir(parents=True)
    frames["assignments"].to_parquet(data / "assignments" / "1.parquet")
    events = frames["events"].rename(columns={"user_id": "uid"}).eval("load_ms = 10 * amount")
    events.to_csv(data / "events" / "1.csv.gz", index=False)
    (tmp_path / "ab.yaml").write_text(dict(examples("yaml"))["config"])
    assert Tables(tmp_path).row("guardrail_results", variant="new")["metric"] == "p95_load_time"


@pytest.mark.parametrize(
    ("name", "example"),
    [each for each in SETTINGS if each[0] in ("counting", "linked-ids") and "sources" in each[1]],
)
def test_an_example_of_sources_reads_its_files(tmp_path, name, example):
    frames = logs({"one_click": ["control", "new"]})
    events = frames["events"].assign(anonymous_id=lambda e: e["user_id"] + 1000)
    files = {
        "assignments": frames["assignments"],
        "exposures": frames["assignments"].rename(columns={"user_id": "anonymous_id"}),
        "events": events.assign(transaction_id=range(len(events))),
        "orders": events,
        "identifies": events[["anonymous_id", "user_id"]],
    }
    for file, rows in files.items():
        rows.to_csv(tmp_path / f"{file}.csv", index=False)
    (tmp_path / "ab.yaml").write_text(yaml.safe_dump(completed(example)))
    read = Tables(tmp_path).source_files
    assert set(example["sources"]) <= set(read.query("rows > 0 and rejected == 0")["source"])
