from tests.experiments import test_entries as designs
from tests.projects import run_project


def test_the_page_says_what_each_design_did(read, tmp_path):
    reader = read(run_project(tmp_path / "p", designs.CONFIG, **designs.simulate()), width=390)
    reader.go("experiment", "triggered")
    assert "first checkout (page: pay) once assigned" in reader.text(".current #design")
    (row,) = reader.rows(".current #overall tbody tr")
    assert row[1:4] == ["20% of 4,000 users", "14.00%", "+2 pp"] and row[4].startswith("+14.3%")
    assert "1,600 not triggered" in reader.text(".current #populations")
    assert not reader.layout_faults()
    for name, place, words in (
        ("followed", "design", "Entries stop on 8 Mar 2026, and users are followed for 28d more"),
        ("late", "design", "logged up to 1m late"),
        ("stopped", "populations", "400 ignored by the split"),
    ):
        reader.go("experiment", name)
        assert words in reader.text(f".current #{place}")
        assert not reader.texts(".current #overall")
