"""Write the generated pages of docs/reference.

Usage: make reference
"""

from scripts.reference import FOLDER, PAGES

for name, render in PAGES.items():
    (FOLDER / name).write_text(render(), encoding="utf-8")
