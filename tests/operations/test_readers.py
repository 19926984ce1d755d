import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import duckdb

from ab_pipeline.tables.results import RESULTS
from ab_pipeline.warehouse.published import read_published
from tests.operations.shop import assert_same, events, published, query
from tests.projects import run_and_publish

# Set AB_PIPELINE_OLD_PYTHON to a Python that has DuckDB 1.4, to make the analyst use that.
ANALYSTS_PYTHON = os.environ.get("AB_PIPELINE_OLD_PYTHON", sys.executable)
SESSION = """
import duckdb, sys
connection = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "True")
for line in sys.stdin:
    print(connection.execute(line).fetchall(), flush=True)
"""


@contextmanager
def analyst(folder, *, read_only):
    line = [ANALYSTS_PYTHON, "-c", SESSION, folder / "output/ab.duckdb", str(read_only)]
    with subprocess.Popen(
        line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as session:

        def ask(sql):
            print(sql, file=session.stdin, flush=True)
            return session.stdout.readline().strip()

        ask("select 1")
        yield ask


def versions(folder):
    return sorted(path.name for path in (folder / "output/.versions").iterdir())


def test_every_table_and_column_can_be_read_and_has_a_comment(shop):
    tables = {*published(shop), "runs"}
    assert {"populations", "results", "user_metrics", "synthesis"} <= tables
    with analyst(shop, read_only=True) as ask:
        for table in tables:
            scan = f"select count(*), count(t::varchar) from {table} as t"
            assert ask(scan) == str(query(shop, scan))
        for listing in ("duckdb_tables()", "duckdb_columns()"):
            assert ask(f"from {listing} where not internal and comment is null") == "[]"


def test_a_reader_keeps_its_results_while_runs_publish_and_old_versions_go(shop):
    with analyst(shop, read_only=True) as ask, duckdb.connect(shop / "output/ab.duckdb", True):
        for _ in range(3):
            run_and_publish(shop)
        assert ask("select max(run) from runs") == "[(1,)]"
        assert query(shop, "select max(run) from runs") == [(4,)]
    assert versions(shop) == ["3", "4", "current"]


def test_what_a_writer_changes_never_reaches_later_results(shop):
    before = published(shop)["user_metrics"].query("experiment != 'late'")
    with analyst(shop, read_only=False) as ask:
        ask("delete from user_metrics")
        assert len(read_published(shop, [RESULTS])["results"]) > 0
        events(8).to_csv(shop / "events/8.csv", index=False)
        assert run_and_publish(shop).notices == []
        with analyst(shop, read_only=True) as ask_anew:
            assert ask_anew("select count(distinct experiment) from user_metrics") == "[(3,)]"
    after = published(shop)["user_metrics"].query("experiment != 'late'")
    assert after.to_numpy().tolist() == before.to_numpy().tolist()


def test_a_table_that_an_analyst_makes_is_kept_even_if_made_runs_later(shop):
    with analyst(shop, read_only=False) as ask:
        run_and_publish(shop)
        run_and_publish(shop)
        ask("create table my_notes as select 42 as answer")
        (notice,) = run_and_publish(shop).notices
    assert "'my_notes'" in notice and "ab_1.duckdb" in notice
    run_and_publish(shop)
    assert versions(shop) == ["4", "5", "current"]
    with duckdb.connect(shop / "output/kept/ab_1.duckdb") as kept:
        assert kept.sql("from my_notes").fetchall() == [(42,)]


def test_a_copy_of_the_project_that_lost_its_links_goes_on_from_its_results(shop, tmp_path):
    copy = shutil.copytree(shop, tmp_path / "copy", symlinks=False)
    with duckdb.connect(copy / "output/ab.duckdb") as connection:
        connection.execute("create view mine as from results")
    assert "'mine'" in run_and_publish(copy).notices[0]
    assert query(copy, "select run, recomputed is null from runs") == [(1, False), (2, True)]
    assert_same(published(copy), published(shop))


def test_where_links_are_not_allowed_the_files_are_renamed(shop, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", refuse)
    for _ in range(2):
        assert run_and_publish(shop).notices == []
    assert not (shop / "output/ab.duckdb").is_symlink()
    assert query(shop, "select max(run) from runs") == [(3,)]
