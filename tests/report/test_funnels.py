"""A funnel's steps, as the browser shows them."""

from tests.experiments.small import logs
from tests.projects import run_project


def test_each_step_shows_both_arms_rates_and_its_name_stays_text(read, tmp_path):
    cart = "<b>cart</b>"
    reached = {"control": (150, 60, 30), "new": (160, 80, 20)}
    events = [
        (arm, range(users), name, day, None)
        for arm, counts in reached.items()
        for day, (name, users) in enumerate(zip(("view", cart, "buy"), counts, strict=True))
    ]
    metrics = {
        "checkout": {"type": "funnel", "steps": ["view", cart, "buy"]},
        "bought": {"type": "conversion", "event": "buy"},
    }
    reader = read(run_project(tmp_path, {"metrics": metrics}, **logs(200, *events)))
    reader.go("experiment", "test")
    assert reader.texts("#funnels h3") == ["checkout"]
    assert reader.rows("#funnels tr:has(td)") == [
        ["1. view", "75.0% 150 users", "", "80.0% 160 users", ""],
        [f"2. {cart}", "30.0% 60 users", "40.0%", "40.0% 80 users", "50.0%"],
        ["3. buy", "15.0% 30 users", "50.0%", "10.0% 20 users", "25.0%"],
    ]
    assert not reader.layout_faults()
