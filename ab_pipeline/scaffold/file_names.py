"""What the names of files say."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from ab_pipeline.scaffold import vocabulary as usual


def series_of(path: Path) -> str:
    """A file's name without its extensions, and without the date or number of a part."""
    stem = path.name.partition(".")[0]
    return re.sub(r"[-_ ]*(\d{4}[-_]?\d\d[-_\dT]*|part[-_]?\d+.*)$", "", stem) or path.parent.name


def above_series(path: Path) -> str:
    """The folder's name, or the next one up where the folder names the series."""
    folder = path.parent.parent if series_of(path) == path.parent.name else path.parent
    return folder.name or "experiment"


def are_variants(paths: Iterable[Path], controls: Collection[str]) -> bool:
    """As `control.csv` and `blue.csv` are, or `group_a.csv` and `group_b.csv`."""
    names = {series_of(path) for path in paths}
    endings = {word for name in names for word in usual.words(name)[-1:]}
    told = {control.casefold() for control in controls}
    has_control = any(name in usual.CONTROL or name.casefold() in told for name in names)
    are_arms = endings == {"old", "new"} or usual.are_letters(endings)
    return len(names) > 1 and (has_control or are_arms)
