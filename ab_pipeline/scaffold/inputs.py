"""What `init` is given: files and tables, what their names say, and the paths that cover them."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Source, Sources
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.scaffold import vocabulary as usual
from ab_pipeline.sources.origins import Part, is_database, parts_at, parts_of, tables_in
from ab_pipeline.wording import listed

_MOST_TABLES = 8


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    """A file's whole path or address, or a table's name."""
    parts: Sequence[Part]
    given: str
    """The file, folder, glob or database that the user named."""
    is_table: bool = False

    @property
    def series(self) -> str:
        """Its name without the extensions, or the date or number of a part; else its folder's."""
        return self._names[0]

    @property
    def above_series(self) -> str:
        return self._names[1]

    @property
    def _names(self) -> list[str]:
        if self.is_table:
            return [self.name.rpartition(".")[2], "experiment"]
        *folders, file = PurePosixPath(self.name).parts[1:]
        stem = re.sub(r"[-_ ]*(\d{4}[-_]?\d\d[-_\dT]*|part[-_]?\d+.*)$", "", file.partition(".")[0])
        names = [stem, *(folder for folder in reversed(folders) if "=" not in folder)]
        return [*dict.fromkeys(filter(None, names)), "experiment", "experiment"]


def find_inputs(folder: Path, arguments: Iterable[str], tables: Sequence[str]) -> list[Input]:
    found = {each.name: each for given in arguments for each in _inputs(folder, given, tables)}
    if tables and not any(each.is_table for each in found.values()):
        raise UserError("--table: no database is named.", "Add its file or URL after the folder.")
    return list(found.values())


def _inputs(folder: Path, argument: str, tables: Sequence[str]) -> Iterator[Input]:
    is_local = "://" not in argument and not argument.startswith("${")
    given = Path(os.path.abspath(Path(argument).expanduser())).as_posix() if is_local else argument  # noqa: PTH100
    if not is_database(folder, given):
        if not (parts := parts_at(Path("/") if is_local else folder, given)):
            beside = map(str, Path(argument).parent.glob("*")) if is_local else ()
            raise UserError(f"{argument}: there is no such file.{did_you_mean(argument, beside)}")
        yield from (Input(part.name, [part], given) for part in parts)
        return
    if not tables and not 0 < len(names := tables_in(folder, given)) <= _MOST_TABLES:
        raise UserError(
            f"the database has {listed(names) or 'no tables'}.",
            "Name those of assignments and events, each with `--table NAME`.",
        )
    for table in tables or names:
        block = Source(database=given, table=table)
        config = Config.model_construct(sources=Sources(events=(block,))).in_folder(folder)
        yield Input(table, parts_of(config, "events", block), given, is_table=True)


def are_variants(inputs: Iterable[Input], controls: Collection[str]) -> bool:
    """As `control.csv` and `blue.csv` are, or `group_a.csv` and `group_b.csv`."""
    names = {each.series for each in inputs}
    endings = {word for name in names for word in usual.words(name)[-1:]}
    told = {control.casefold() for control in controls}
    has_control = any(name in usual.CONTROL or name.casefold() in told for name in names)
    are_arms = endings == {"old", "new"} or usual.are_letters(endings)
    return len(names) > 1 and (has_control or are_arms)


def origin_keys(folder: Path, own: Sequence[Input], inputs: Sequence[Input]) -> dict[str, object]:
    """`path`, or `database` and `table`. Folders and globs stay, so that later files are read."""
    if own[0].is_table:
        return {"database": _relative(own[0].given, folder), "table": own[0].name}
    others = [f"{folder}/ab.yaml", *(each.name for each in set(inputs) - set(own))]
    shared = {above for name in others for above in _folders_above(name)}
    mixed = {each.given for each in set(inputs) - set(own) if "*" in each.given}
    paths, loose = [], []
    for each in own:
        given = each.given.rstrip("/")
        within = (f for f in _folders_above(each.name) if f"{f}/".startswith(f"{given}/"))
        if whole := next((above for above in within if above not in shared), None):
            paths.append(whole)
        elif "*" in given and each.given not in mixed:
            paths.append(given)
        else:
            loose.append(each)
    paths = [_relative(path, folder) for path in [*dict.fromkeys(paths), *_series(loose)]]
    return {"path": paths if paths[1:] else paths[0]}


def _folders_above(name: str) -> list[str]:
    return [name[: slash.start()] for slash in re.finditer("/", name)]


def _series(files: Sequence[Input]) -> list[str]:
    """A glob for files that differ only in their numbers, if it matches no others."""
    names = [each.name for each in files]
    if len(files) > 1 or (files and files[0].name != files[0].given):
        above, _, name = glob.escape(names[0]).rpartition("/")
        pattern = above + "/" + re.sub(r"\d[-\d_T]*\d(?=.*\.)|\d(?=.*\.)", "*", name)
        if {part.name for part in parts_at(Path("/"), pattern)} == set(names):
            return [pattern]
    return names


def _relative(path: str, folder: Path) -> str:
    is_near = Path(path).is_relative_to(folder.parent)
    return Path(os.path.relpath(path, folder)).as_posix() if is_near else path
