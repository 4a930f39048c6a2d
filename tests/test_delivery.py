"""The wheel and the manual's examples, against the code as it is."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from livetally_stream.cli import main
from livetally_stream.config import DEFAULT_URL

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_wheel_works_outside_the_checkout(redis_installed, tmp_path):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site]
    subprocess.run([*install, ROOT], check=True)

    def run(*command):
        variables = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)

    locate = "import livetally as a, livetally_stream as b; print(a.__file__, b.__file__)"
    assert run(sys.executable, "-c", locate).count(str(site)) == 2
    game = ["demo", "--port", "0", "--items", "50", "--seconds", "0", "--exit"]
    assert run(site / "bin" / "livetally", *game).splitlines()[-1].split()[:2] == ["exact", "50"]


@pytest.mark.parametrize("page", ["README.md", "docs/interface.md", "docs/crowd-kit.md"])
def test_the_python_examples_run(page, url):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
    assert examples
    subprocess.run(
        [sys.executable, "-c", "\n".join(examples).replace(DEFAULT_URL, url)], check=True
    )


def test_the_manual_names_every_command_and_option():
    pages = ("interface", "files", "access", "operations")
    text = "".join((ROOT / "docs" / f"{name}.md").read_text() for name in pages)
    commands = [*main.commands.values(), *main.commands["token"].commands.values()]
    flags = {flag for it in commands for option in it.params for flag in option.opts if "-" in flag}
    assert [name for name in sorted({*main.commands, *flags}) if f"`{name}" not in text] == []
    assert set(re.findall(r"`(--[a-z-]+)", text)) <= flags | {"--help"}


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
