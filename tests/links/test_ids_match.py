"""`ids_match` fails where ids miss each other, and passes where few users are in a test."""

import re
import uuid
from base64 import urlsafe_b64encode as b64

import numpy as np
import pandas as pd
import pytest

from tests.experiments.small import DAY, ENTRY, check
from tests.projects import run_project

BOUGHT = "metrics: {bought: {type: conversion, event: purchase}}\n"
USERS = np.arange(1, 4001)
FORMS = {
    "numbers": int,
    "prefixed": "user_{}".format,
    "uuids": lambda n: str(uuid.uuid5(uuid.NAMESPACE_OID, str(n))),
    "base62": lambda n: "".join("0aAbBcCdDe"[int(digit)] for digit in f"{n:05}"),
    "base64": lambda n: b64(uuid.uuid5(uuid.NAMESPACE_OID, str(n)).bytes).decode()[:20],
}


def entering(ids, experiment="test"):
    variants = np.resize(["control", "new"], len(ids))
    rows = {"user_id": list(ids), "experiment": experiment, "variant": variants}
    return pd.DataFrame(rows | {"timestamp": ENTRY})


def doing(ids, event="purchase"):
    times = ENTRY + DAY * np.linspace(0.1, 3, len(ids))
    return pd.DataFrame({"user_id": list(ids), "event": event, "timestamp": times})


@pytest.mark.parametrize(
    ("assigned", "stray", "cause"),
    [
        ("u{}x".format, "U{}X".format, "only in letter case"),
        ("{:07}".format, str, "leading zeros"),
        ("anon-{:x}".format, "U{}".format, "of a kind that the experiment did not assign"),
        (lambda n: 10**12 + n, int, "short numbers"),
        (lambda n: 10**17 + 1001 * n + 1, lambda n: 10**17 + 1000 * n, "a spreadsheet has rounded"),
        (str, lambda _: None, "have no user id"),
        (int, lambda _: 0, "such as guest or 0"),
    ],
)
def test_orders_whose_ids_miss_in_one_arm_give_no_verdict(tmp_path, assigned, stray, cause):
    """A fifth buy in each arm, and half of the new arm's orders have the stray id."""
    buyers = USERS[USERS % 10 < 2]
    events = doing([stray(n) if n % 20 == 0 else assigned(n) for n in buyers])
    tables = run_project(
        tmp_path, BOUGHT, assignments=entering([*map(assigned, USERS)]), events=events
    )
    found = check(tables, "ids_match")
    assert not found.passed and cause in found.detail and "accept: [ids_match]" in found.detail
    assert found.value == pytest.approx(0.25, abs=0.01)
    assert tables.decisions.verdict.item() == "invalid"


@pytest.mark.parametrize("stray", ["U{}", "login:{}"])
def test_outcomes_in_a_table_of_users_must_match_too(tmp_path, stray):
    ids = [(stray if n % 4 == 0 else "u{}").format(n) for n in USERS]
    tables = run_project(
        tmp_path,
        "metrics: {paid: {type: conversion, column: paid}}",
        assignments=entering([f"u{n}" for n in USERS]),
        users=pd.DataFrame({"user_id": ids, "paid": USERS % 10 < 2}),
    )
    assert "1,000 ids in `users`" in check(tables, "ids_match").detail
    assert tables.decisions.verdict.item() == "invalid"


@pytest.mark.parametrize("form", FORMS)
def test_small_tests_beside_everyones_events_pass(tmp_path, form):
    """On 1% or 10% of the traffic, on the newest users, and at the checkout."""
    random, ids = np.random.default_rng(1), np.array([*map(FORMS[form], range(20_000))])
    buyers = random.choice(ids, 2000, replace=False)
    samples = {f"{n} users": random.choice(ids, n, replace=False) for n in (20, 200, 2000)}
    samples |= {"newest": ids[-2000:], "checkout": buyers}
    tables = run_project(
        tmp_path,
        "metrics: {seen: {type: mean, event: view}, bought: {type: mean, event: purchase}}",
        assignments=pd.concat(entering(own, name) for name, own in samples.items()),
        events=pd.concat([doing(ids, "view"), doing(buyers)]),
    )
    assert list(tables.health.query("check_name == 'ids_match'").passed) == [True] * 5


def test_an_app_and_a_site_each_have_their_own_ids_and_tests(tmp_path):
    site, app = ([*map(FORMS[form], USERS)] for form in ("prefixed", "uuids"))
    assignments = pd.concat([entering(site, "site"), entering(app, "app")])
    tables = run_project(tmp_path, BOUGHT, assignments=assignments, events=doing((site + app)[::5]))
    assert list(tables.health.query("check_name == 'ids_match'").passed) == [True, True]


def test_an_event_that_no_user_has_fails_but_invalidates_only_if_it_decides(tmp_path):
    tables = run_project(
        tmp_path,
        "metrics: {seen: {type: mean, event: view}, bought: {type: mean, event: purchase}}",
        assignments=entering(USERS),
        events=pd.concat([doing(USERS, "view"), doing(USERS[:500] + 10_000)]),
    )
    found = check(tables, "ids_match")
    assert not found.passed and not found.invalidates and "None of the 500 events" in found.detail


def logins(name, seed, rates, *, is_timed=True, elsewhere=0.3, users=3000):
    """Nobody buys more. People buy under their cookie and, on other devices, their login."""
    random, number = np.random.default_rng(seed), np.arange(users)
    cookies, accounts = (np.char.add(f"{kind}-{name}-", number.astype(str)) for kind in "cu")
    is_linked = random.random(users) < np.resize(rates, users)
    times = ENTRY + DAY * random.uniform(0, 2, users)
    links = pd.DataFrame({"anonymous_id": cookies, "user_id": accounts, "timestamp": times})
    who = [*cookies[random.random(users) < 0.3], *accounts[random.random(users) < elsewhere]] * 2
    times = ENTRY + DAY * random.uniform(-7, 7, len(who))
    return {
        "assignments": entering(cookies, name),
        "identities": links[is_linked].assign(**{} if is_timed else {"timestamp": pd.NaT}),
        "events": doing(who).assign(timestamp=times),
    }


def together(*logs):
    return {source: pd.concat([each[source] for each in logs]) for source in logs[0]}


def test_a_treatment_that_only_makes_people_log_in_gets_no_verdict(tmp_path):
    logs = together(
        logins("prompt", 1, [0.3, 0.7]),
        logins("untimed", 2, [0.3, 0.7], is_timed=False),
        logins("alike", 3, [0.5, 0.5]),
    )
    tables = run_project(tmp_path, BOUGHT, **logs)
    verdicts = dict(tables.decisions[["experiment", "verdict"]].to_numpy())
    assert {name for name in verdicts if verdicts[name] == "invalid"} == {"prompt", "untimed"}
    assert not {"ship", "do_not_ship"} & set(verdicts.values())


def test_more_logins_alone_are_no_fault(tmp_path):
    logs = logins("one_device", 4, [0.3, 0.7], elsewhere=0)
    assert check(run_project(tmp_path, BOUGHT, **logs), "ids_match").passed


def test_health_counts_the_people_whose_ids_are_in_different_variants(tmp_path):
    """Users alternate between the arms, so 30 people are in both, and 20 twice in one."""
    pairs = [(n, n + 1) for n in range(1, 61, 2)] + [(n, n + 2) for n in range(100, 180, 4)]
    rows = [(cookie, f"login{pair[0]}") for pair in pairs for cookie in pair]
    identities = pd.DataFrame(rows, columns=["anonymous_id", "user_id"])
    logs = {"assignments": entering(USERS), "events": doing(USERS[::3]), "identities": identities}
    found = check(run_project(tmp_path, BOUGHT, **logs), "linked_variants")
    assert found.value == 30 and "30, of 50 who" in found.detail


def test_the_query_in_the_advice_makes_the_ids_match(tmp_path):
    logs = {
        "assignments": entering([f"{n:05}X" for n in USERS]),
        "events": doing([f"{n:05}X" if n % 2 else f"{n}x" for n in USERS[:1000]]),
    }
    detail = check(run_project(tmp_path / "before", BOUGHT, **logs), "ids_match").detail
    block = f'{{query: "{re.search("`(select .*?)`", detail)[1]}"}}'
    config = f"{BOUGHT}sources: {{assignments: {block}, events: {block}}}"
    assert run_project(tmp_path / "after", config, **logs).user_metrics.bought.sum() == 1000
