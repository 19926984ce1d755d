from tests.designs import test_units_and_phases as designs


def test_the_page_says_what_was_randomised_and_in_which_phases(read, tmp_path):
    chosen = {name: designs.DESIGNS[name] for name in ("both", "plain")}
    tables = designs.run(tmp_path / "p", chosen, metrics={"bought": designs.METRICS["bought"]})
    reader = read(tables, width=390)
    reader.go("experiment", "both")
    said = reader.text(".current #design")
    assert "randomised by account" in said and "500 units" in said and "3 phases" in said
    rows = reader.rows(".current #phases tbody tr")
    assert [row[:3] for row in rows[:2]] == [
        ["2026-03-01", "control", "90%"],
        ["2026-03-01", "new", "10%"],
    ]
    assert len(rows) == 6 and not reader.layout_faults()
    reader.go("experiment", "plain")
    assert not reader.texts(".current #phases")
