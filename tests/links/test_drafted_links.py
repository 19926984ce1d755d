"""`init` finds the links between ids and the ids of orders, and `check` says how many ids match."""

import json

import pandas as pd
import pytest

from tests.reading.commands import arms, command, drafted

PEOPLE = range(120)
ASSIGNED = [
    {
        "anonymous_id": f"c-{n}",
        "variant": ["control", "new"][n % 2],
        "timestamp": "2026-03-02 10:00",
    }
    for n in PEOPLE
]
BUYERS = [n for n in PEOPLE if n % 6 < 2 or n % 12 == 3]
BOUGHT = [(20, 60), (30, 60)]


def csv(rows):
    return pd.DataFrame(rows).to_csv(index=False)


@pytest.mark.parametrize("name", ["identities.csv", "export_7.csv"])
def test_a_table_of_links_brings_the_orders_under_logins(tmp_path, name):
    orders = [{"user_id": f"U{n}", "timestamp": "2026-03-03 11:00", "amount": 5} for n in BUYERS]
    links = [{"cookie_id": f"c-{n}", "login_id": f"U{n}"} for n in range(110)]
    files = {"test.csv": csv(ASSIGNED), "orders.csv": csv(orders), name: csv(links)}
    config = drafted(tmp_path, files)
    columns = {"user_id": "login_id", "anonymous_id": "cookie_id"}
    assert config.sources.identities[0].columns == columns
    # The 3 buyers from 110 on have no link: 114 in the control, and 111 and 115 in the other.
    assert arms(tmp_path / "project", "orders_rate") == [(19, 60), (28, 60)]
    told = command("check", tmp_path / "project")
    assert "0% of its 50 ids are assigned, and 94% are linked to one" in told


def test_segments_identify_rows_link_a_servers_orders_to_the_cookies(tmp_path):
    rows = [
        {"type": "track", "event": "Experiment Viewed", "anonymousId": row["anonymous_id"]}
        | {"properties": {"experiment_name": "pay", "variation_name": row["variant"]}}
        | {"timestamp": row["timestamp"]}
        for row in ASSIGNED
    ]
    for n in BUYERS:
        login = {"userId": f"U{n}", "timestamp": "2026-03-03 11:00"}
        rows.append({"type": "identify", "anonymousId": f"c-{n}"} | login)
        rows.append({"type": "track", "event": "Order Completed"} | login)
    drafted(tmp_path, {"segment.jsonl": "\n".join(map(json.dumps, rows))})
    assert arms(tmp_path / "project", "order_completed_rate") == BOUGHT


def test_a_log_with_both_ids_is_its_own_table_of_links(tmp_path):
    rows = []
    for n in BUYERS:
        login = {"user_id": n + 1000, "timestamp": "2026-03-03 11:00"}
        rows.append({"anonymous_id": f"c-{n}", "event": "sign_in"} | login)
        rows.append({"anonymous_id": f"c-{n}" if n % 4 else None, "event": "purchase"} | login)
    drafted(tmp_path, {"test.csv": csv(ASSIGNED), "events.csv": csv(rows)})
    assert arms(tmp_path / "project", "purchase_rate") == BOUGHT


@pytest.mark.parametrize(("second_item", "revenue"), [("hat", 150), ("scarf", 300)])
def test_an_orders_id_is_the_event_id_unless_its_rows_are_line_items(
    tmp_path, second_item, revenue
):
    rows = [
        {"anonymous_id": f"c-{n}", "event": "purchase", "timestamp": f"2026-03-03 11:0{copy}"}
        | {"transaction_id": f"T{n}", "item": item, "amount": 5}
        for n in BUYERS
        for copy, item in enumerate(["hat", second_item][: 1 + n % 2])
    ]
    drafted(tmp_path, {"test.csv": csv(ASSIGNED), "events.csv": csv(rows)})
    assert arms(tmp_path / "project", "purchase_amount_per_user") == [(100, 60), (revenue, 60)]
