"""One experiment, as each analytics tool exports it.

Of 60 visitors in each arm, 12 and 24 buy for 25. Every other buyer logs in first.
"""

import json
from datetime import UTC, datetime, timedelta

import pandas as pd

START = datetime(2026, 3, 2, 10, tzinfo=UTC)
REVENUE = [(300, 60), (600, 60)]


def _steps():
    """Each visitor's number, arm, kind of step, time, and login if there is one by then."""
    for number in range(120):
        arm, at = ("control", "test")[number % 2], START + timedelta(hours=number)
        yield number, arm, "view", at, None
        yield number, arm, "exposure", at + timedelta(seconds=1), None
        if number // 2 % 5 <= number % 2:
            login = f"customer-{number}" if number // 10 % 2 else None
            yield number, arm, "order", at + timedelta(minutes=9), login


def _parquet(records, *as_json):
    frame = pd.DataFrame(records)
    return frame.assign(**{name: frame[name].map(json.dumps) for name in as_json}).to_parquet()


def _ga4_records(exposure):
    def parameter(name, value):
        kind = {str: "string_value", int: "int_value"}[type(value)]
        return {"key": name, "value": {"string_value": None, "int_value": None, kind: value}}

    names = {"view": "page_view", "exposure": "experience_impression", "order": "purchase"}
    for n, arm, step, at, login in _steps():
        title = {"page_title": ("Home", "Control panel")[step == "view"]}
        own = {"exposure": exposure(arm), "order": {"value": 25}}.get(step, {})
        yield {
            "event_date": f"{at:%Y%m%d}",
            "event_timestamp": int(at.timestamp()) * 10**6,
            "event_name": names[step],
            "event_params": [parameter(*p) for p in ({"ga_session_id": n} | title | own).items()],
            "user_id": login,
            "user_pseudo_id": f"{1400000000 + n * 7919}.{1772400000 + n * 10}",
            "app_info": {"version": ("1.0", "1.1")[n % 3 == 0]},
            "platform": ("WEB", "IOS")[n % 4 < 2],
        }


def ga4_json():
    return {"e.json": [*_ga4_records(lambda arm: {"experiment_id": "cart", "variation_id": arm})]}


def ga4_parquet():
    return {"e.parquet": _parquet(_ga4_records(lambda arm: {"exp_variant_string": f"cart-{arm}"}))}


def ga4_with_no_experiment():
    return {"e.parquet": _parquet(_ga4_records(lambda arm: {}))}


def _posthog_records():
    names = {"view": "$pageview", "exposure": "$feature_flag_called", "order": "purchase"}
    for row, (n, arm, step, at, login) in enumerate(_steps()):
        own = {"$feature_flag": "cart", "$feature_flag_response": arm} if step == "exposure" else {}
        record = {
            "uuid": f"0195-{row:08x}",
            "event": names[step],
            "distinct_id": login or f"anonymous-{n}",
            "person_id": f"person-{n}",
            "created_at": (START + timedelta(days=30)).isoformat(),
            "timestamp": at.isoformat(),
            "properties": own
            | {"$feature/cart": arm}
            | ({"revenue": 25} if step == "order" else {}),
        }
        yield record
        if step == "exposure":
            flag = {"$feature_flag": "dark_mode", "$feature_flag_response": n % 3 == 0}
            yield record | {"uuid": f"0196-{row:08x}", "properties": flag}


def posthog_json():
    return {"e.jsonl": list(_posthog_records())}


def posthog_parquet():
    return {"e.parquet": _parquet(_posthog_records(), "properties")}


def amplitude():
    """A file for each day, and a first one that has no exposure."""
    names = {"view": "Page Viewed", "exposure": "[Experiment] Exposure", "order": "Purchase"}
    files = {}
    for row, (n, arm, step, at, login) in enumerate(_steps()):
        exposure = {"[Experiment] Flag Key": "cart", "[Experiment] Variant": arm}
        at -= timedelta(days=9) * (step == "view")
        files.setdefault(f"export/1234_{at:%Y-%m-%d}_0#0.json", []).append(
            {
                "$insert_id": f"insert-{row}",
                "amplitude_id": 90_000_000_000 + n,
                "user_id": login,
                "device_id": f"device-{n}-{bool(login)}",
                "event_id": len(step),
                "event_type": names[step],
                "server_upload_time": "2026-04-01 00:00:00.000000",
                "event_time": f"{at:%Y-%m-%d %H:%M:%S.%f}",
                "version_name": "2.1",
                "event_properties": {"exposure": exposure, "order": {"$revenue": 25}}.get(step, {}),
            }
        )
    return files


def mixpanel():
    names = {"view": "$mp_web_page_view", "exposure": "$experiment_started", "order": "Purchase"}
    records = []
    for row, (n, arm, step, at, login) in enumerate(_steps()):
        own = {
            "exposure": {"Experiment name": "cart", "Variant name": arm},
            "order": {"amount": 25},
        }
        usual = {
            "time": int(at.timestamp()),
            "distinct_id": f"$device:{n}",
            "$insert_id": f"i{row}",
        }
        usual |= {"$user_id": login, "mp_processing_time_ms": 1775000000000 + row}
        records.append({"event": names[step], "properties": usual | own.get(step, {})})
    return {"e.jsonl": records}


def segment(orders_from_a_server=False):
    names = {"exposure": "Experiment Viewed", "order": "Order Completed"}
    records = []
    for row, (n, arm, step, at, login) in enumerate(_steps()):
        exposure = {"experiment_name": "cart", "variation_id": n % 2, "variation_name": arm}
        order = {"total": 25, "order_id": row, "variant": ("red", "blue")[n % 3 == 0]}
        records.append(
            {
                "type": "page" if step == "view" else "track",
                "event": names.get(step),
                "messageId": f"ajs-{row}",
                "anonymousId": None if login and orders_from_a_server else f"anonymous-{n}",
                "userId": login,
                "receivedAt": "2026-04-01T00:00:00.000Z",
                "timestamp": at.isoformat(),
                "properties": {"exposure": exposure, "order": order}.get(step, {"path": "/"}),
            }
        )
    return {"e.jsonl": records}


def snowplow():
    rows = [
        {
            "collector_tstamp": "2026-04-01 00:00:00",
            "event": "page_view" if step == "view" else "struct",
            "event_id": f"event-{row}",
            "user_id": login,
            "domain_userid": f"cookie-{n}",
            "se_category": {"exposure": "Experiment", "order": "Shop"}.get(step),
            "se_action": {"exposure": "Experiment Viewed", "order": "purchase"}.get(step),
            "se_label": {"exposure": "cart", "order": "shoes"}.get(step),
            "se_property": {"exposure": arm, "order": "card"}.get(step),
            "se_value": 25 if step == "order" else None,
            "derived_tstamp": f"{at:%Y-%m-%d %H:%M:%S}",
            "event_name": "page_view" if step == "view" else "event",
        }
        for row, (n, arm, step, at, login) in enumerate(_steps())
    ]
    return {"e.csv": pd.DataFrame(rows).to_csv(index=False)}


def optimizely():
    """A folder for each kind of row and each day, with some visitors held back."""
    files = {}
    for row, (n, arm, step, at, _) in enumerate(_steps()):
        usual = {"uuid": f"u{row}", "timestamp": at, "visitor_id": f"oeu{n}"}
        decision = usual | {"experiment_id": "cart", "variation_id": arm, "is_holdback": False}
        held = decision | {"visitor_id": f"held{n}", "is_holdback": True}
        kind, end, rows = ("decisions", "experiment=cart", [decision, held])
        if step != "exposure":
            name, revenue = ("purchase", 25) if step == "order" else ("view", 0)
            kind, end, rows = (
                "events",
                f"event={name}",
                [usual | {"event_name": name, "revenue": revenue}],
            )
        files.setdefault(f"export/type={kind}/date={at:%F}/{end}/part-0.parquet", []).extend(rows)
    return {name: _parquet(rows) for name, rows in files.items()}
