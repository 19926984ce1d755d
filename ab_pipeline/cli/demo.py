"""`ab-pipeline demo`."""

from pathlib import Path
from typing import Annotated

import typer

from ab_pipeline.cli.run import run


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.")] = Path(
        "demo"
    ),
) -> None:
    """Write a simulated shop with 16 experiments and known effects, and run it."""
    from ab_pipeline.demo import write_demo

    write_demo(folder)
    run(folder)
    print(f"True effects: {folder / 'data' / 'true_effects.csv'}")
