"""The generated reference pages, and the descriptions in the code that they are made from."""

import pytest

from scripts.reference import FOLDER, PAGES


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_current(name):
    written = (FOLDER / name).read_text(encoding="utf-8")
    assert written.splitlines() == PAGES[name]().splitlines(), "run: make reference"
