"""Generates the manual's reference pages from the help texts and docstrings in the code.

The pages are rendered from the fields of options, schemas and signatures, and never from a
library's formatted help. So they are the same with any terminal, Python and library version.
"""

from pathlib import Path

from scripts.reference import commands, public_names, routes

FOLDER = Path(__file__).resolve().parents[2] / "docs" / "reference"
PAGES = {"commands.md": commands.page, "http.md": routes.page, "python.md": public_names.page}
