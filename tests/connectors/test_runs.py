"""Whole runs on each kind of source: the same results, and one message when a source fails."""

import shlex
import traceback
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from ab_pipeline.cli import app
from ab_pipeline.config.loading import parse_config
from ab_pipeline.errors import UserError
from tests.connectors import servers
from tests.connectors.stores import names, to_duckdb, to_postgres, to_sqlite
from tests.manual import examples
from tests.projects import Tables

SETTINGS = {
    "metrics": {
        "bought": {"type": "conversion", "event": "purchase"},
        "revenue": {"type": "mean", "event": "purchase", "value": "amount"},
    },
    "experiments": {"checkout": {"end": "2026-03-10", "segments": ["device"]}},
}


def simulated_shop(users=600, events=6_000):
    random, start = np.random.default_rng(5), pd.Timestamp("2026-03-01")

    def times(count, days):
        return start + pd.to_timedelta(random.integers(0, days * 86_400, count), "s")

    ids = np.array([f"{number:04}" for number in range(users)])
    bought = random.random(events) < 0.1
    return {
        "assignments": pd.DataFrame(
            {"user_id": ids, "experiment": "checkout", "timestamp": times(users, 6)}
            | {"variant": ["control", "new"] * (users // 2)}
        ),
        "events": pd.DataFrame(
            {"user_id": random.choice(ids, events), "timestamp": times(events, 14)}
            | {"event": np.where(bought, "purchase", "view")}
            | {"amount": np.where(bought, random.gamma(2, 20, events).round(3), np.nan)}
        ),
        "users": pd.DataFrame({"user_id": ids, "device": random.choice(["web", "ios"], users)}),
    }


SHOP = simulated_shop()


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def project(folder, sources):
    settings = yaml.safe_dump({"sources": sources} | SETTINGS, sort_keys=False)
    (folder / "ab.yaml").write_text(settings)
    return folder


def published(folder, select):
    with closing(duckdb.connect(folder / "output/ab.duckdb", read_only=True)) as connection:
        return connection.sql(select).df()


def results(folder):
    command("run", folder)
    return published(folder, "from results order by metric, method")


def computed(folder):
    """Without publishing, which is quicker."""
    return Tables(folder).results.sort_values(["metric", "method"], ignore_index=True)


def stored(kind, folder, request):
    """Stores the shop, and gives its `sources`."""
    sources = {}
    bucket = request.getfixturevalue("bucket") if "s3" in kind else None
    for name, frame in SHOP.items():
        if kind in ("parquet", "csv"):
            getattr(frame, f"to_{kind}")(folder / f"{name}.{kind}", index=False)
            sources[name] = {"path": f"{name}.{kind}"}
        elif kind in ("duckdb", "sqlite"):
            (to_duckdb if kind == "duckdb" else to_sqlite)(folder / "shop.db", name, frame)
            sources[name] = {"database": "shop.db", "table": name}
        elif kind == "postgres":
            to_postgres(request.getfixturevalue("warehouse"), name, frame)
            sources[name] = {"database": "${WAREHOUSE_URL}", "table": f"public.{name}"}
        elif kind == "s3":
            bucket.put_object(Key=f"{name}/1.parquet", Body=frame[::2].to_parquet(index=False))
            bucket.put_object(Key=f"{name}/2.csv", Body=frame[1::2].to_csv(index=False))
            sources[name] = {"path": f"s3://{bucket.name}/{name}/"}
        else:
            write = pytest.importorskip("deltalake").write_deltalake
            for mode in ("error", "overwrite"):
                write(
                    folder / name,
                    frame,
                    mode=mode,
                    partition_by=frame.columns.intersection(["event"]).tolist() or None,
                )
            sources[name] = {"path": name}
    return sources


@pytest.fixture(scope="module")
def from_parquet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    return computed(project(folder, stored("parquet", folder, None)))


def test_the_results_from_parquet_are_those_of_pandas(from_parquet):
    joined = SHOP["events"].merge(SHOP["assignments"], on="user_id", suffixes=("", "_entry"))
    counted = joined.query("timestamp >= timestamp_entry and timestamp < '2026-03-11'")
    row = from_parquet.query("metric == 'revenue' and method == 'delta'").iloc[0]
    expected = counted.groupby("variant")["amount"].sum() / 300
    assert [row.control_value, row.variant_value] == pytest.approx(expected.tolist())


@pytest.mark.parametrize("kind", ["csv", "duckdb", "sqlite", "postgres", "s3", "delta"])
def test_every_kind_of_source_gives_the_same_results(tmp_path, request, from_parquet, kind):
    project(tmp_path, stored(kind, tmp_path, request))
    pd.testing.assert_frame_equal(computed(tmp_path), from_parquet, rtol=1e-9)


def fails(folder, message):
    """The run stops with one message, with no secret in it or chained to it."""
    before = (folder / "output/ab.duckdb").read_bytes()
    with pytest.raises(UserError, match=message) as raised:
        command("run", folder)
    assert servers.PASSWORD[:9] not in "".join(traceback.format_exception(raised.value))
    assert (folder / "output/ab.duckdb").read_bytes() == before


def files_with_the_password(folder):
    files = filter(lambda path: path.is_file() and path.name != "ab.yaml", folder.rglob("*"))
    return [path for path in files if servers.PASSWORD[:9].encode() in path.read_bytes()]


def test_a_warehouse_that_fails_leaves_the_last_results_and_no_secret(
    tmp_path, request, warehouse, postgres_port, monkeypatch
):
    sources = stored("postgres", tmp_path, request)
    sources["users"]["database"] = warehouse
    before = results(project(tmp_path, sources))
    servers.execute(warehouse, "update events set amount = 2 * amount")
    with servers.relay(postgres_port, most_bytes=100_000) as port:
        monkeypatch.setenv("WAREHOUSE_URL", servers.url(port))
        fails(tmp_path, r"public.events cannot be read from \$\{WAREHOUSE_URL\}.*connection")
    monkeypatch.setenv("WAREHOUSE_URL", servers.url(postgres_port, f"{servers.PASSWORD}@/#%"))
    fails(tmp_path, "password authentication failed")
    monkeypatch.setenv("WAREHOUSE_URL", warehouse)
    servers.execute(warehouse, "alter table users rename to people")
    fails(tmp_path, r'analyst:\*\*\*@.*relation "public.users" does not exist')
    servers.execute(warehouse, "alter table people rename to users")
    doubled = results(tmp_path).query("metric == 'revenue'")["control_value"]
    assert doubled.tolist() == pytest.approx((2 * before["control_value"][doubled.index]).tolist())
    assert "purchase" in command("explain", "checkout", BUYER, "--project", tmp_path)
    command("archive", tmp_path)
    assert files_with_the_password(tmp_path) == []
    command("archive", tmp_path, "--restore", "checkout")


BUYER = SHOP["events"].query("event == 'purchase'")["user_id"].iloc[0]


def test_an_expired_key_leaves_the_last_results_and_no_secret(tmp_path, request, monkeypatch):
    results(project(tmp_path, stored("s3", tmp_path, request)))
    with servers.s3_with_expired_keys() as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        fails(tmp_path, "s3://.* cannot be read.*have not expired")
    assert files_with_the_password(tmp_path) == []


def test_days_that_expire_in_a_table_stop_the_run_until_they_are_archived(tmp_path, request):
    before = results(project(tmp_path, stored("duckdb", tmp_path, request)))
    with duckdb.connect(tmp_path / "shop.db") as connection:
        for table in ("assignments", "events"):
            connection.execute(f"delete from {table} where timestamp < '2026-03-03'")
    fails(tmp_path, "events/2026-03-01.*gone .*since the last run")
    command("archive", tmp_path)
    with pytest.raises(UserError, match="2026-03-01: it is gone"):
        command("archive", tmp_path, "--restore", "checkout")
    pd.testing.assert_frame_equal(results(tmp_path), before, rtol=1e-9)


def test_a_delta_table_may_be_rewritten_but_not_lose_its_days(tmp_path, request, from_parquet):
    deltalake = pytest.importorskip("deltalake")
    sources = stored("parquet", tmp_path, request) | {"events": {"path": "events"}}
    early, late = (SHOP["events"][start::2].reset_index(drop=True) for start in (0, 1))
    deltalake.write_deltalake(tmp_path / "events", early)
    results(project(tmp_path, sources))
    deltalake.write_deltalake(tmp_path / "events", late, mode="append")
    table = deltalake.DeltaTable(tmp_path / "events")
    table.optimize.compact()
    assert results(tmp_path)["lift"].tolist() == pytest.approx(from_parquet["lift"].tolist())
    whole = table.version()
    table.delete("timestamp < '2026-03-03'")
    fails(tmp_path, "gone .*since the last run")
    table.restore(whole)
    command("archive", tmp_path)
    table.delete("timestamp > '2026-03-14'")
    table.vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(UserError, match="run first if its Delta table was only rewritten"):
        command("archive", tmp_path, "--restore", "checkout")
    command("run", tmp_path)
    command("archive", tmp_path, "--restore", "checkout")


def test_a_password_in_its_own_variable_needs_no_escaping(
    tmp_path, warehouse, postgres_port, monkeypatch
):
    odd = "p@ss/w%41rd#?"
    servers.execute(warehouse, "drop role if exists odd", f"create role odd login password '{odd}'")
    monkeypatch.setenv("SECRET", odd)
    url = f"postgresql+psycopg2://odd:${{SECRET}}@127.0.0.1:{postgres_port}/postgres"
    assert names(tmp_path, database=url, sql="select 1") == ["events.sql"]
    with pytest.raises(UserError, match="invalid input") as raised:
        names(tmp_path, database=url, sql=f"select '{odd}'::int")
    assert ("p@ss" in str(raised.value), raised.value.__context__) == (False, None)


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("{path: 's3://id:hunter2@logs/e'}", "takes no keys"),
        ("{path: 'az://logs/e?sig=hunter2'}", "takes no keys"),
        ("{database: 'postgresql://u:hunter2@127.0.0.1'}", "either a `table` or `sql`"),
        ("{database: a.db, table: t, path: a.csv}", "give `path` or `database`"),
        ("{path: a.csv, sql: select 1}", "On files, write `query`"),
        ("{path: a.csv, refetch: 7d}", "`refetch` is for a `database`"),
    ],
)
def test_a_block_whose_keys_do_not_fit_gets_a_message(block, message):
    with pytest.raises(UserError, match=message) as raised:
        parse_config(f"sources: {{summaries: {block}}}")
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "s3", "delta"])
def test_init_drafts_each_kind_of_source(tmp_path, request, kind):
    sources = stored(kind, tmp_path, request)
    paths = [block.get("path", "shop.db") for block in sources.values()]
    given = paths if kind == "s3" else [tmp_path / path for path in paths]
    if kind == "postgres":
        given = [request.getfixturevalue("warehouse")]
    command("init", tmp_path, *dict.fromkeys(given))
    drafted = yaml.safe_load((tmp_path / "ab.yaml").read_text())
    assert next(iter(drafted["metrics"])) == "purchase_rate"
    for name, block in sources.items():
        assert drafted["sources"][name] == {key: value.rstrip("/") for key, value in block.items()}


def test_init_writes_no_password(tmp_path, request, warehouse, monkeypatch):
    stored("postgres", tmp_path, request)
    monkeypatch.delenv("WAREHOUSE_URL")
    said = command("init", tmp_path, warehouse, "--table", "assignments", "--table", "events")
    assert servers.PASSWORD not in said + (tmp_path / "ab.yaml").read_text()
    monkeypatch.setenv("DATABASE_PASSWORD", servers.PASSWORD)
    assert "ab.yaml is valid" in command("check", tmp_path)


@pytest.fixture
def as_in_the_docs(tmp_path, warehouse, bucket, monkeypatch):
    """The shop under the names that the docs use. Gives their examples, with this bucket's name."""
    monkeypatch.chdir(tmp_path)
    servers.execute(warehouse, "drop schema if exists analytics cascade", "create schema analytics")
    for name, source in {"exposures": "assignments", "events": "events"}.items():
        to_postgres(warehouse, name, SHOP[source])
        servers.execute(warehouse, f"alter table {name} set schema analytics")
    views, orders = (SHOP["events"].query(f"event == '{name}'") for name in ("view", "purchase"))
    bucket.put_object(Key="page_views/1.parquet", Body=views.to_parquet(index=False))
    for source in ("assignments", "events"):
        bucket.put_object(Key=f"posthog/{source}.csv", Body=SHOP[source].to_csv(index=False))
    to_duckdb("shop.duckdb", "exposures", SHOP["assignments"])
    to_duckdb("shop.duckdb", "orders", orders.rename(columns={"timestamp": "paid_at"}))
    return lambda language, page: [
        text.replace("s3://logs/", f"s3://{bucket.name}/")
        for name, text in examples(language)
        if name == page
    ]


def test_the_docs_example_of_mixed_sources(tmp_path, as_in_the_docs, from_parquet):
    pytest.importorskip("deltalake").write_deltalake(tmp_path / "lake" / "users", SHOP["users"])
    (example,) = as_in_the_docs("yaml", "warehouses")
    project(tmp_path, yaml.safe_load(example)["sources"])
    pd.testing.assert_frame_equal(computed(tmp_path), from_parquet, rtol=1e-9)


def test_the_docs_commands_that_need_a_server(tmp_path, as_in_the_docs):
    """The fixture sets WAREHOUSE_URL, in place of the line that exports it."""
    text = "".join([*as_in_the_docs("sh", "warehouses"), *as_in_the_docs("sh", "init")[1:]])
    lines = dict.fromkeys(line for line in text.splitlines() if line.startswith("ab-pipeline "))
    assert len(lines) == 4
    for _, name, folder, *arguments in map(shlex.split, lines):
        if name == "init":
            (tmp_path / folder / "ab.yaml").unlink(missing_ok=True)
            assert "The first, 'purchase_rate'" in command(name, folder, *arguments)
        else:
            assert "checkout / new" in command(name, folder, *arguments)
