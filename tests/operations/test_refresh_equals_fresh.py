"""AB_PIPELINE_EXAMPLES sets how many random sequences are tried."""

import os
import random
import shutil

import pandas as pd
import pytest

from ab_pipeline.incremental.archive import Archive
from ab_pipeline.incremental.archiving import archive_experiments
from tests.operations import shop
from tests.projects import run_and_publish


def any_file(folder, rng):
    return rng.choice(sorted(folder.glob("*/*.csv")))


def add_events(folder, config, rng):
    """Late ones, ones from before the logs, or a new week."""
    has_ids = "event_id" in min(folder.glob("events/*.csv")).read_text()
    rows = shop.events(rng.randrange(10), rng.randrange(10**6), 60, has_ids)
    rows["timestamp"] -= pd.Timedelta(weeks=1)
    rows.to_csv(folder / f"events/{rng.randrange(10**6)}.csv", index=False)


def add_assignments(folder, config, rng):
    """Before the start, after the end, with no time, spelt otherwise, or of a new experiment."""
    name = rng.choice([*shop.WEEKS, "Early", "unplanned"])
    rows = shop.assignments(name, rng.randrange(9), rng.randrange(10**6), 40)
    rows["variant"] = rows["variant"].replace("new", rng.choice(["new", "NEW", "third"]))
    if rng.random() < 0.2:
        rows = rows.drop(columns="timestamp")
    rows.to_csv(folder / f"assignments/{rng.randrange(10**6)}.csv", index=False)


def correct_a_file(folder, config, rng):
    """The size, the number of rows and the times all stay the same."""
    path = rng.choice([any_file(folder, rng), any_file(folder, rng), folder / "users.csv"])
    rows = pd.read_csv(path)
    rows["user_id"] = rng.sample(list(rows["user_id"]), len(rows))
    rows.to_csv(path, index=False)


def rename_a_file(folder, config, rng):
    path = any_file(folder, rng)
    path.rename(path.with_stem(f"renamed_{rng.randrange(10**6)}"))


def deliver_twice(folder, config, rng):
    path = any_file(folder, rng)
    shutil.copy(path, path.with_stem(f"{rng.randrange(10**6)}_again"))


def delete_a_file(folder, config, rng):
    any_file(folder, rng).unlink()


def edit_an_experiment(folder, config, rng):
    """An archived one that is extended would stop the run."""
    name = rng.choice([name for name in shop.WEEKS if name not in Archive.of(folder).entries])
    first = 7 * shop.WEEKS[name][0]
    edits = {
        "start": shop.day(first + rng.randrange(-3, 4)),
        "end": shop.day(first + rng.randrange(8, 30)),
        "control": rng.choice(["new", "control"]),
        "split": {"control": 1, "new": 2},
        "metrics": [rng.choice(list(config["metrics"]))],
        "segments": rng.choice([[], ["country"]]),
        "lookback": f"{rng.randrange(1, 30)}d",
        "trigger": rng.choice(["buy", {"event": "buy", "where": {"amount": {"above": 9}}}]),
        "follow_up": "9d",
        "entry_lag": "2d",
        "cuped": False,
        "alpha": 0.2,
        "planned_users": 200,
        "guardrails": {"revenue": "5%"},
        "tags": {"area": "cart"},
    }
    config["experiments"][name] |= dict(rng.sample(list(edits.items()), 2))


def edit_the_project(folder, config, rng):
    value = {"event": "buy", "value": "amount"}
    metric = rng.choice(
        [
            {"type": "conversion", "event": "buy", "within": "2d"},
            {"type": "percentile", "percentile": 75, **value},
            {"type": "mean", "cap": 40, **value},
        ]
    )
    config |= rng.choice(
        [
            {"timezone": "Asia/Tokyo"},
            {"as_of": shop.day(rng.randrange(30, 60))},
            {"metrics": config["metrics"] | {"extra": metric}},
        ]
    )


def archive(folder, config, rng):
    archive_experiments(folder, [rng.choice(list(shop.WEEKS))])


CHANGES = [
    *(add_events, add_assignments, correct_a_file, edit_an_experiment),
    *(rename_a_file, deliver_twice, delete_a_file, edit_the_project, archive),
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("AB_PIPELINE_EXAMPLES", 2))))
def test_a_refresh_equals_a_fresh_build_after_every_kind_of_change(tmp_path, seed):
    """Each sequence has every kind, in its own order. Odd seeds make two at a time."""
    rng, at_once = random.Random(seed), 1 + seed % 2
    folder, config = shop.write_shop(tmp_path / "shop", ids=bool(seed % 2)), shop.settings()
    run_and_publish(folder)
    changes = rng.sample(CHANGES, len(CHANGES))
    for first in range(0, len(changes), at_once):
        # Archiving comes first in its turn, since it refuses edits that no run has seen.
        for change in sorted(changes[first : first + at_once], key=lambda c: c is not archive):
            change(folder, config, rng)
        shop.write_settings(folder, config)
        run_and_publish(folder, accept_loss=True)
        shop.assert_same(shop.published(folder), shop.built_afresh(folder, tmp_path / "new"))
