"""The report on paper, on a phone, in the dark, with scripts off and in Firefox."""

import os
import re
import shutil
import socket

import pytest
from marionette_driver import Wait
from marionette_driver.marionette import Marionette

from tests.report.reader import LAYOUT, one_line

# Each visible text, with its luminance and its background's.
_CONTRASTS = """() => {
    const brush = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const light = (...colours) => {
        for (brush.fillStyle of colours) brush.fillRect(0, 0, 1, 1);
        const linear = (c) => (c <= 10 ? c / 3294 : ((c / 255 + 0.055) / 1.055) ** 2.4);
        const [r, g, b] = [...brush.getImageData(0, 0, 1, 1).data].map(linear);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (e) =>
        e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
    const hasText = (e) => [...e.childNodes].some((node) => node.nodeValue?.trim());
    return [...document.querySelectorAll("body *")]
        .filter((e) => e.checkVisibility() && hasText(e))
        .map((e) => [e.textContent, light(getComputedStyle(e).color), light("#fff", ...behind(e))]);
}"""


@pytest.mark.parametrize(
    ("scheme", "media", "is_dark"),
    [("light", "screen", False), ("dark", "screen", True), ("dark", "print", False)],
)
def test_all_text_has_the_contrast_that_wcag_asks_for(read, shop, scheme, media, is_dark):
    reader = read(shop, color_scheme=scheme)
    reader.page.emulate_media(media=media)
    found = reader.page.evaluate(_CONTRASTS)
    assert (found[0][1] > found[0][2]) == is_dark
    for address in (("experiment", "slower"), ("experiment", "broken"), ("synthesis", "bought")):
        reader.go(*address)
        found += reader.page.evaluate(_CONTRASTS)
    assert [text for text, *lights in found if max(lights) / min(lights) < 4.5] == []


def test_a_term_explains_itself_where_it_stands(read, shop):
    reader = read(shop)
    reader.page.click("#overview .term:text-is('lift')")
    assert "share of the control's value" in reader.text(":popover-open")


def test_on_a_phone_print_and_every_term_are_within_reach(read, shop):
    reader = read(shop)
    reader.go("experiment", "winner")
    wide = reader.texts(".term:visible")
    reader.page.set_viewport_size({"width": 360, "height": 700})
    assert reader.texts(".term:visible") == wide and "Bayes factor" in wide
    assert reader.texts("#printing button:visible") == ["Print", "Print all"]
    for name in ("Adjusted p", "Learnt lift", "Chance to be better"):
        reader.page.locator(f".current .term:text-is('{name}')").first.click()
        box = reader.page.locator(":popover-open").bounding_box()
        assert 0 <= box["x"] <= 360 - box["width"] and 0 <= box["y"] <= 700 - box["height"]
        reader.page.keyboard.press("Escape")


def test_with_scripts_off_every_verdict_reason_and_decision_can_be_read(read, shop):
    reader = read(shop, scripts=False)
    text = reader.text("main")
    for decision in shop.frames["decisions"].itertuples():
        verdict = decision.verdict.replace("_", " ").capitalize()
        reason = decision.reason.replace("`", '"')
        assert f"{decision.variant}: {verdict}. {reason}" in text
    for words in ("Forest plot", "Fewer steps", "Shipped new on 26 Mar", "Scripts are off"):
        assert words in text
    assert reader.texts(":is(input, button.control):visible") == []


def test_a_printed_experiment_has_its_folded_tables_and_the_terms_but_no_controls(read, shop):
    reader = read(shop, at="#experiment/winner")
    assert len(reader.texts("#methods table:visible")) == 1
    sheets = len(re.findall(rb"/Type /Page\b", reader.page.pdf(format="A4")))
    assert 2 <= sheets <= 6
    reader.page.emulate_media(media="print")
    assert len(reader.texts("#methods table:visible")) == 4
    assert reader.texts("h1:visible") == ["winner", "Terms"]
    assert reader.texts(":is(nav, .back, .control):visible") == []


def test_print_all_lays_out_every_page_whatever_the_filter(read, shop):
    reader = read(shop, at="#overview?verdict=ship")
    reader.page.evaluate("() => { window.print = () => document.body.id = 'printed' }")
    reader.page.click("#print-all")
    reader.page.wait_for_selector("#printed")
    reader.page.emulate_media(media="print")
    reader.page.set_viewport_size({"width": 718, "height": 1000})
    names = set(shop.frames["experiments"].experiment)
    assert set(reader.texts("h1:visible")) >= {"Shop", *names, "bought", "Terms"}
    assert set(reader.listed()) == names and reader.layout_faults() == []
    reader.page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert set(reader.listed()) == {"winner", "faster"}


@pytest.fixture
def firefox(tmp_path):
    """Playwright cannot drive Debian's Firefox, so Mozilla's own Marionette does."""
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is absent")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # With no names to look up and no proxy, Firefox cannot call home.
    offline = {"network.dns.disabled": True, "network.proxy.type": 0}
    options = {"headless": True, "prefs": offline, "gecko_log": str(tmp_path)}
    driver = Marionette("127.0.0.1", port, bin=os.path.realpath(program), **options)
    try:
        driver.start_session()
        driver.set_window_rect(width=500, height=900)
        yield driver
    finally:
        driver.cleanup()


def test_firefox_shows_what_chromium_does(read, shop, firefox):
    reader = read(shop, width=500, at="#overview?search=guardrail")
    wait, listed = Wait(firefox, timeout=30), reader.listed()
    firefox.navigate(reader.page.url)

    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)"
        return list(map(one_line, firefox.execute_script(script, [selector])))

    wait.until(lambda _: texts(".current h1") == ["Shop"])
    assert texts("#experiments tbody a") == listed == ["slower"]
    firefox.find_element("css selector", "#experiments tbody a").click()
    wait.until(lambda _: texts(".current h1") == ["slower"])
    reader.go("experiment", "slower")
    assert firefox.execute_script(f"const faults = {LAYOUT}\nreturn faults()") == []
    assert reader.layout_faults() == []
    assert texts("#experiment :is(.figure, td)") == reader.texts("#experiment :is(.figure, td)")
    firefox.go_back()
    wait.until(lambda _: texts("#experiments a:focus") == ["slower"])
    assert texts("#experiments tbody a") == listed
