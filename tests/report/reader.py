"""A report open in Chromium, with the network off."""

import re
from pathlib import Path
from urllib.parse import quote

LAYOUT = Path(__file__).with_name("layout.js").read_text(encoding="utf-8")
_NUMBER = re.compile(r"([<>]?) ?([+-]?\d[\d,]*(?:\.(\d+))?)(%| pp)?")


class Reader:
    def __init__(self, browser, path, width=1440, scripts=True, at="", **options):
        size = {"width": width, "height": 900}
        self.page = browser.new_page(
            viewport=size, offline=True, java_script_enabled=scripts, **options
        )
        self.page.set_default_timeout(15_000)
        self.problems = []
        for event in ("console", "pageerror", "dialog"):
            self.page.on(event, lambda problem: self.problems.append(problem))
        self.page.on("request", lambda r: r.url == path.as_uri() or self.problems.append(r.url))
        self.page.goto(path.as_uri() + at)
        if scripts:
            self.page.wait_for_selector(".current")

    def go(self, kind, name):
        """Opens an experiment or a synthesis by its address."""
        self.follow(
            lambda: self.page.evaluate("to => location.hash = to", address(kind, name)), name
        )

    def follow(self, action, name):
        action()
        heading = "name => document.querySelector('.current h1').textContent === name"
        self.page.wait_for_function(heading, arg=one_line(name))

    def texts(self, selector):
        return [one_line(text) for text in self.page.locator(selector).all_inner_texts()]

    def text(self, selector):
        (only,) = self.texts(selector)
        return only

    def rows(self, selector):
        """The text of each cell of each row."""
        script = "rows => rows.map(row => [...row.children].map(cell => cell.innerText))"
        return [
            list(map(one_line, row)) for row in self.page.eval_on_selector_all(selector, script)
        ]

    def listed(self):
        return self.texts("#experiments tbody a")

    def layout_faults(self):
        return self.page.evaluate(LAYOUT)


def address(kind, name):
    return f"{kind}/{quote(name, safe='')}"


def one_line(text):
    return " ".join(text.split())


def assert_shows(text, values):
    """Each number in the text is a value rounded, or a bound that the value keeps."""
    found = _NUMBER.findall(text)
    assert len(found) == len(values), (text, values)
    for (bound, digits, decimals, unit), value in zip(found, values, strict=True):
        shown, value = float(digits.replace(",", "")), value * (100 if unit else 1)
        if bound:
            assert (value < shown) if bound == "<" else (value > shown), (text, value)
        else:
            zeros = 0 if decimals or abs(shown) < 1000 else len(str(int(abs(shown)))) - 3
            zeros *= digits[0] in "+-" and not unit
            assert abs(shown - value) <= 0.5001 * 10.0 ** (zeros - len(decimals)), (text, value)
