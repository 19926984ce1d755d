"""The translation alone, which needs no Java."""

from ab_pipeline.warehouse.models import Statement
from ab_pipeline.warehouse.spark.dialect import translate_model


def translated(sql, name="model"):
    return translate_model(name, Statement(sql, {}))


def test_a_table_is_sorted_when_it_is_read_and_not_when_it_is_made():
    model = translated("select a from t order by a")
    assert (model.rows.sql, model.order) == ("SELECT a FROM t", "ORDER BY a NULLS LAST")


def test_a_sort_that_chooses_rows_stays():
    assert "ORDER BY" in translated("select a from t order by a limit 1").rows.sql


def test_users_are_not_numbered():
    model = translated("select row_number() over (order by h) as user_key from t", "user_keys")
    assert model.rows.sql == "SELECT user_id AS user_key FROM t"


def test_events_are_not_joined_for_a_key_that_is_their_own_id():
    lookup = "from e inner join user_keys as k on e.user_id = k.user_id"
    assert (
        translated(f"select k.user_key {lookup}").rows.sql == "SELECT e.user_id AS user_key FROM e"
    )
    assert "JOIN" in translated(f"select k.user_key, k.bucket {lookup}").rows.sql


def test_a_join_that_asks_whether_a_user_was_assigned_stays():
    shared = "select 1 from e inner join user_keys as k on e.user_id = k.user_id"
    assert "JOIN" in translated(shared).rows.sql
