"""The weeks since entry, as the browser shows them."""

from benchmarks.calibration.exposure import Weeks, simulated
from tests.projects import run_project


def test_a_fading_lift_is_drawn_week_by_week_under_a_warning(read, tmp_path):
    config, sources = simulated({"fading": Weeks(4000, 3, 1, (0.6, 0.1, -0.3, -0.3))}, 1)
    tables = run_project(tmp_path, config, **sources)
    reader = read(tables)
    reader.go("experiment", "fading 0")
    assert reader.texts("#weeks .lift") == [f"{lift:+.1%}" for lift in tables.exposure_results.lift]
    assert reader.page.locator("#weeks .bar").count() == 4
    assert "in week 4" in " ".join(reader.texts(".alert.warning"))
    assert not reader.layout_faults()
