"""The pages of the docs, and the examples on them."""

import re

from tests.conftest import CHECKOUT

PAGES = {path.stem: path for path in sorted((CHECKOUT / "docs").rglob("*.md"))}
PAGES |= {"index": PAGES["README"], "README": CHECKOUT / "README.md"}
PAGES |= {"CHANGELOG": CHECKOUT / "CHANGELOG.md", "examples": CHECKOUT / "examples" / "README.md"}
BLOCK = re.compile(r"(?ms)^```(\w+)\n(.*?)^```")


def page(name):
    return PAGES[name].read_text(encoding="utf-8")


def examples(language, but=""):
    """Each block of a language with its page's name, but for those of one page."""
    blocks = [
        (name, *block) for name in PAGES if name != but for block in BLOCK.findall(page(name))
    ]
    return [(name, text) for name, kind, text in blocks if kind == language]
