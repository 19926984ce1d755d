"""`init`, and runs of what it drafts."""

import random
from datetime import datetime, timedelta

import pytest

from ab_pipeline.config.loading import load_config
from ab_pipeline.errors import UserError
from tests.projects import Tables
from tests.reading import forms
from tests.reading.commands import arms, command, drafted
from tests.reading.helpers import write


@pytest.mark.parametrize(
    ("name", "options", "metric", "expected"),
    [
        ("vanguard", [], "confirm_rate", [(11_366, 23_532), (15_030, 26_968)]),
        ("yammer", [], "send_message_per_user", [(4_660, 1_746), (3_460, 849)]),
        (
            "cookie_cats",
            ["--control", "gate_30"],
            "retention_7",
            [(8_502, 44_700), (8_279, 45_489)],
        ),
    ],
)
def test_a_draft_of_public_logs_gives_the_right_answer(
    tmp_path, shared_data, name, options, metric, expected
):
    command("init", tmp_path, shared_data / name, *options)
    assert arms(tmp_path, metric) == expected


def test_a_draft_of_public_totals_gives_the_right_synthesis(tmp_path, shared_data):
    command("init", tmp_path, shared_data / "asos" / "totals.csv")
    row = Tables(tmp_path).row("synthesis", model="dersimonian_laird")
    assert (row.k, row.ssmu, row.tau2) == pytest.approx((78, 0.00110664386, 2.31382982e-05))


START = datetime(2026, 3, 1)
IDS = [f"u{random.Random(number).getrandbits(40):x}" for number in range(120)]
ASSIGNED = {"who": IDS, "side": ["control", "blue"] * 60, "when": [START] * 120}
DONE = [
    (user, name, START + timedelta(hours=index + 1), 9.5 if name == "purchase" else None)
    for index, user in enumerate(IDS)
    for name in ["view", "view", "purchase"][: 3 if index % 3 == 0 or index % 8 == 1 else 2]
]
# Of each 24 users, the control has 4 buyers; blue has 4, and 2 more with index % 8 == 1.
BUYERS = [(20, 60), (30, 60)]


def events(*names):
    return dict(zip(names, map(list, zip(*DONE, strict=True)), strict=True))


def test_columns_with_unusual_names_are_known_by_their_values(tmp_path):
    done = {"row": list(range(len(DONE))), **events("k", "what", "t", "x")}
    done["t"] = [round((at - datetime(1970, 1, 1)).total_seconds() * 1000) for at in done["t"]]
    config = drafted(
        tmp_path, {"one.xlsx": forms.workbook(forms.grid(ASSIGNED)), "two.csv": forms.text(done)}
    )
    assert config.sources.events[0].columns == {"user_id": "k", "event": "what", "timestamp": "t"}
    assert next(iter(config.metrics)) == "purchase_rate"
    assert arms(tmp_path / "project", "purchase_x_per_user") == [(190, 60), (285, 60)]


def test_an_analytics_export_is_both_assignments_and_events(tmp_path):
    exposures = [
        {
            "event": "$experiment_started",
            "properties": {
                "distinct_id": user,
                "time": 1772323200,
                "Variant name": arm,
                "Experiment name": "x",
            },
        }
        for user, arm in zip(IDS, ASSIGNED["side"], strict=True)
    ]
    others = [
        {"event": name, "properties": {"distinct_id": user, "time": str(at)}}
        for user, name, at, _ in DONE
    ]
    drafted(tmp_path, {"export.jsonl": exposures + others})
    assert arms(tmp_path / "project", "purchase_rate") == BUYERS


def test_the_id_that_the_files_share_wins_over_a_better_name(tmp_path):
    done = {
        "user_id": [None, "7"] * (len(DONE) // 2),
        **events("user_pseudo_id", "event_name", "time", "value"),
    }
    config = drafted(tmp_path, {"a.csv": forms.text(ASSIGNED), "e.parquet": done})
    assert config.sources.events[0].columns["user_id"] == "user_pseudo_id"


def test_orders_with_the_date_and_time_apart_are_events(tmp_path):
    orders = [
        (user, f"{at:%d.%m.%Y}", f"{at:%H:%M}", "9,50")
        for user, name, at, _ in DONE
        if name == "purchase"
    ]
    text = "Customer;Date;Time;Amount\n" + "".join(";".join(row) + "\n" for row in orders)
    assigned = ASSIGNED | {"when": [START + timedelta(minutes=30)] * 120}
    drafted(tmp_path, {"a.csv": forms.text(assigned), "orders.csv": text}, typed="day_first\n")
    assert arms(tmp_path / "project", "orders_rate") == BUYERS


def test_daily_files_become_a_glob(tmp_path):
    done = events("user_id", "event", "timestamp", "amount")
    days = {
        f"logs/2026-03-0{day}.csv": forms.text({k: v[day::2] for k, v in done.items()})
        for day in (0, 1)
    }
    config = drafted(tmp_path, {"a.csv": forms.text(ASSIGNED), **days})
    assert config.sources.events[0].path == ("../logs/*.csv",)
    assert arms(tmp_path / "project", "purchase_rate") == BUYERS


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["control.csv", "blue.csv"], []),
        (["control/2026-03-01.csv", "blue/2026-03-01.csv"], []),
        (["group_a.csv", "group_b.csv"], ["--control", "group_a"]),
        (["red.csv", "blue.csv"], ["--control", "red"]),
    ],
)
def test_files_that_are_named_for_their_variants_are_one_experiment(tmp_path, names, options):
    tables = [
        {"device": ["ios", "web"] * 30, "bought": [0, 0, 1] * 20, "tip": [None] * 60},
        {"device": ["ios", "web"] * 30, "bought": [0, 1] * 30, "tip": [2.5] * 60},
    ]
    files = {f"home/{name}": forms.text(table) for name, table in zip(names, tables, strict=True)}
    config = drafted(tmp_path, files, *options)
    assert (list(config.experiments), list(config.metrics)) == (["home"], ["bought", "tip"])
    assert arms(tmp_path / "project", "bought") == [(20, 60), (30, 60)]


@pytest.mark.parametrize("has_column", [False, True])
def test_a_file_for_each_variant_is_joined_to_the_events(tmp_path, has_column):
    files = {"events.csv": forms.text(events("user_id", "event", "timestamp", "amount"))}
    for start, name in enumerate(["control", "blue"]):
        column = {"variant": [name] * 60} if has_column else {}
        files[f"{name}.csv"] = forms.text({"user_id": IDS[start::2], **column})
    drafted(tmp_path, files)
    assert arms(tmp_path / "project", "purchase_rate") == BUYERS


def test_a_file_of_totals_for_each_variant_is_one_test(tmp_path):
    totals = "users,conversions\n1000,{}\n".format
    drafted(tmp_path, {"control.csv": totals(10), "blue.csv": totals(14)})
    assert arms(tmp_path / "project", "conversion") == [(10, 1000), (14, 1000)]


def test_outcomes_in_one_of_several_files_are_not_taken_for_ids_or_flags(tmp_path):
    files = {
        f"{name}.csv": forms.text({"minutes": list(range(30, 50)), "revenue": [0, most] * 10})
        for name, most in {"control": 0, "blue": 2.5}.items()
    }
    assert set(drafted(tmp_path, files).metrics) == {"minutes", "revenue"}
    assert arms(tmp_path / "project", "revenue") == [(0, 20), (25, 20)]


@pytest.mark.parametrize("quiet_day", ["", "user_id,event,timestamp,amount\n"])
def test_a_day_with_no_events_does_not_stop_the_draft(tmp_path, quiet_day):
    done = forms.text(events("user_id", "event", "timestamp", "amount"))
    files = {"a.csv": forms.text(ASSIGNED), "logs/1.csv": quiet_day, "logs/2.csv": done}
    assert drafted(tmp_path, files).sources.events[0].path == ("../logs/*.csv",)


PLAYERS = {
    "p.csv": "group,Converted,revenue,age\n" + "on,yes,5,30\non,no,,31\nNO,no,,40\nNO,no,,25\n" * 9
}


def test_a_table_of_users_needs_no_id_and_the_control_is_asked_for(tmp_path):
    config = drafted(tmp_path, PLAYERS, typed="maybe\nno\n")
    assert (config.experiment("p").control, list(config.metrics)) == (
        "NO",
        ["converted", "revenue"],
    )
    assert arms(tmp_path / "project", "revenue") == [(0, 18), (45, 18)]


def test_with_no_answer_the_control_is_left_open_not_guessed(tmp_path):
    assert drafted(tmp_path, PLAYERS).experiment("p").control is None
    assert "No control is known for 'p'" in command("check", tmp_path / "project")


def test_totals_are_known_by_their_counts(tmp_path):
    text = "Test;Page;Seen;Bought\nhome;old;1.200;30\nhome;new;1.250;41\n"
    text += "cart;old;900;9\ncart;new;880;12\n"
    block = drafted(tmp_path, {"t.csv": text}, "--first-row-is-control").sources.summaries[0]
    assert block.columns == {
        "variant": "Page",
        "experiment": "Test",
        "users": "Seen",
        "conversions": "Bought",
    }
    assert Tables(tmp_path / "project").row(
        "odds_ratios", experiment="cart"
    ).odds_ratio == pytest.approx(12 / 868 / (9 / 891))


def test_names_from_the_data_stay_text_in_the_draft(tmp_path):
    odd = 'a: [b], "c" #d\ntimezone: x'
    table = {"experiment": [odd] * 4, "variant": [odd, "010"] * 2, "bought: y/n": [1, 0, 0, 1]}
    config = drafted(tmp_path, {"t.csv": forms.text(table)}, "--control", "010")
    assert (config.experiments[odd].control, config.metrics["bought_y_n"].column) == (
        "010",
        "bought: y/n",
    )


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        (PLAYERS, ["--control", "off"], "no such variant. The variants are 'NO' and 'on'"),
        (PLAYERS, ["--column", "variant=arm"], "no file has a column 'arm'"),
        (PLAYERS, ["--column", "arm"], "the columns that can be named"),
        (PLAYERS, ["other.csv"], "other.csv: there is no such file"),
        ({"a.csv": "user_id,variant\n1,a\n2,b\n"}, [], "no column is an outcome"),
        ({"a.csv": "user_id,spend\n1,2.5\n2,3\n"}, [], "--column variant=NAME"),
        ({"a.csv": "variant,date,bought\na,01/02/2026,1\n"}, [], "--date-order day_first"),
        ({"a.csv": "variant,bought\n"}, [], "no row"),
        ({"a.csv": ""}, [], "it is empty"),
    ],
)
def test_what_init_cannot_know_gets_a_message_and_writes_nothing(tmp_path, files, options, message):
    with pytest.raises(UserError, match=message):
        drafted(tmp_path, files, *options)
    assert not (tmp_path / "project").exists()


def test_init_overwrites_nothing(tmp_path):
    write(tmp_path, {"project/ab.schema.json": "mine"})
    drafted(tmp_path, PLAYERS)
    write(tmp_path, {"project/ab.yaml": "mine"})
    with pytest.raises(UserError, match="left as it is"):
        drafted(tmp_path, PLAYERS)
    assert [path.read_text() for path in (tmp_path / "project").iterdir()] == ["mine", "mine"]


def _draft_with_events_on(folder, days):
    entries = ASSIGNED | {"when": [START + timedelta(days=index // 6) for index in range(120)]}
    done = [(IDS[at % 120], "view", START + timedelta(days=day)) for at, day in enumerate(days)]
    columns = dict(zip(("who", "event", "time"), map(list, zip(*done, strict=True)), strict=True))
    write(folder, {"a.csv": forms.text(entries), "e.csv": forms.text(columns)})
    said = command("init", folder / "project", folder / "a.csv", folder / "e.csv")
    return said, [s.end for s in load_config(folder / "project").experiments.values()]


def test_init_says_how_many_events_a_guessed_end_leaves_out(tmp_path):
    said, ends = _draft_with_events_on(tmp_path, [*range(100)] * 2)
    assert ends == [datetime(2026, 3, 20).date()]
    assert "160 events after that day will not count" in said


def test_a_few_late_events_do_not_make_init_guess_an_end(tmp_path):
    assert _draft_with_events_on(tmp_path, [*range(40)] * 5 + [60, 20_000])[1] == [None]


def test_of_many_numbers_an_event_gets_metrics_for_five_with_money_among_them(tmp_path):
    start = {"event": "exposure", "timestamp": "2026-03-01 09:00:00"}
    rows = [{"user_id": f"u{n}", "variant": ["control", "b"][n % 2]} | start for n in range(40)]
    numbers = {f"p{n:02}": n + 0.5 for n in range(20)} | {"revenue": 9.5}
    rows += [{"user_id": "u1", "event": "buy", "timestamp": "2026-03-02 09:00:00"} | numbers]
    metrics = drafted(tmp_path, {"log.jsonl": rows}).metrics
    values = {measure.value for metric in metrics.values() for measure in metric.measures}
    assert values == {None, "revenue", "p00", "p01", "p02", "p03"}
