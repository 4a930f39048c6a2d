"""The wheel and the manual's examples, against the code as it is."""

import os
import re
import subprocess
import sys
from collections import Counter

import pytest

from livetally_stream.cli import main
from tests.pages import ROOT, blocks, run_blocks

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.system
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


def test_the_readmes_example_runs(tmp_path):
    [example] = [block for block in blocks("README.md") if block[0] == "python"]
    run_blocks([example], tmp_path)


def test_the_manual_names_only_options_that_exist():
    commands = [*main.commands.values(), *main.commands["token"].commands.values()]
    options = [option for it in commands for option in it.params]
    flags = {flag for it in options for flag in (*it.opts, *it.secondary_opts)}
    of_our_commands = [page for page in MANUAL if page.stem not in ("benchmarks", "faults")]
    named = {it for page in of_our_commands for it in re.findall(r"`(--[a-z-]+)", page.read_text())}
    assert named - flags - {"--help", "--version"} == set()


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in MANUAL[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_source_names_only_pages_that_exist():
    folders = [ROOT / name for name in ("core", "stream", "deploy", "benchmarks", "scripts")]
    files = [it for folder in folders for it in folder.rglob("*") if it.suffix in (".py", ".yaml")]
    named = {it for file in files for it in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert [page for page in named if not (ROOT / page).exists()] == []


def prose_of(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.S | re.M)


def anchors_of(page):
    """The anchors that GitHub gives the page's headings. Repeats are numbered from 1."""
    anchors, seen = set(), Counter()
    for heading in re.findall(r"^#+ (.*)", prose_of(page), re.M):
        text = re.sub(r"\]\(.*?\)", "", heading).strip().lower()
        slug = re.sub(r"[^\w -]", "", text).replace(" ", "-")
        anchors.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
        seen[slug] += 1
    return anchors


def dead_links(page):
    """The links to a file or a heading that does not exist. Other sites are not asked."""

    def is_alive(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if anchor and target.suffix == ".md" and target.exists():
            return anchor in anchors_of(target)
        return target.exists()

    links = re.findall(r"\]\((?!https?:|mailto:)([^)\s]+)", prose_of(page))
    return [link for link in links if not is_alive(link)]


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert dead_links(page) == []


def test_dead_files_and_anchors_are_noticed(file):
    file("# The `kind`, again\n# Twice\n# Twice\n```sh\n# comment\n```\n", "other.md")
    alive = ["#own", "other.md", "other.md#the-kind-again", "other.md#twice-1"]
    dead = ["#twice", "gone.md", "gone.md#own", "other.md#comment", "other.md#twice-2"]
    page = file("# Own\n" + " ".join(f"[text]({link})" for link in alive + dead), "page.md")
    assert dead_links(page) == dead
