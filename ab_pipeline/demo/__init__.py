"""The demo project."""

import shutil
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from ab_pipeline.demo.shop import simulate_shop
from ab_pipeline.errors import UserError


def write_demo(folder: Path) -> None:
    """Writes the shop's logs, its ab.yaml and its true effects. A demo that is there is kept."""
    data, config = folder / "data", folder / "ab.yaml"
    truth = data / "true_effects.csv"
    if config.exists() and truth.exists():
        return
    if config.exists() or (data.exists() and not truth.exists()):
        raise UserError(
            f"{folder}: it already holds an ab.yaml or a data folder. Name a new folder."
        )
    shop = simulate_shop()
    data.mkdir(parents=True, exist_ok=True)
    shop.true_effects.to_csv(truth, index=False)
    shop.events.to_parquet(data / "events.parquet", index=False)
    assignments = pa.Table.from_pandas(shop.assignments, preserve_index=False)
    csv.write_csv(assignments, data / "assignments.csv", csv.WriteOptions(quoting_style="none"))
    shop.users.to_csv(data / "users.csv", index=False)
    shutil.copyfile(Path(__file__).with_name("ab.yaml"), config)
