"""Whatever a name holds, it stays text."""

from xml.etree import ElementTree

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from ab_pipeline.report import forest_image, render_report
from ab_pipeline.report.display import plain
from tests.report.reader import one_line
from tests.report.samples import NAMES

SHOWN = sorted(map(one_line, NAMES))


def test_names_stay_text_on_every_page(read, oddly_named):
    reader = read(render_report(oddly_named.frames, NAMES[0]))
    assert reader.page.title() == NAMES[0]
    assert sorted(reader.listed()) == SHOWN
    for name in NAMES:
        reader.page.fill("#search", one_line(name))
        link = reader.page.locator("#experiments tbody a").nth(
            reader.listed().index(one_line(name))
        )
        reader.follow(link.click, name)
        assert reader.text(".current .decision h2") == f"Ship {one_line(name)} against control"
        assert f"area: {one_line(name)}" in reader.text(".current .facts")
        assert sorted(row[0] for row in reader.rows("#segments details[open] tr:has(td)")) == SHOWN
        assert reader.page.locator("img").count() == 0
        reader.follow(reader.page.go_back, NAMES[0])
    reader.go("synthesis", NAMES[1])
    assert sorted(reader.texts(".current .forest .test a")) == SHOWN
    reader.follow(reader.page.locator(".current .forest").get_by_text(NAMES[2]).click, NAMES[2])


def test_names_stay_text_in_the_picture_of_the_forest_plot(oddly_named):
    picture = ElementTree.fromstring(forest_image(oddly_named.frames, NAMES[0]))
    rows = [row for row in picture.iter() if row.get("class") == "test"]
    assert sorted(row[0].text for row in rows) == SHOWN


@given(st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("\u202e\ufffe\x00\n")))
def test_any_name_can_stand_in_xml_and_cannot_reorder_what_follows(name):
    element = ElementTree.Element("name")
    element.text = plain(name)
    assert (ElementTree.fromstring(ElementTree.tostring(element)).text or "") == plain(name)
    assert "\u202e" not in plain(name)


def test_names_that_look_alike_keep_their_own_pages(read, shop):
    alike = {"winner": "a b", "faster": "a\nb"}
    tables = {
        name: table.assign(experiment=pd.Series.replace(table["experiment"], alike))
        for name, table in shop.frames.items()
        if "experiment" in table
    }
    reader = read(render_report(shop.frames | tables, "Shop"))
    reader.go("experiment", "a\nb")
    assert reader.text(".current .reason").startswith("wait is")
