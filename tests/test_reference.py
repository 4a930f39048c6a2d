"""The generated reference pages, and the descriptions in the code that they are made from."""

import re

import pytest

import livetally
from livetally.batch.arguments import Options
from livetally.batch.reading_help import READING_HELP
from livetally_stream.api.app import create_routes
from scripts.reference import FOLDER, PAGES
from scripts.reference.commands import each_command, options_of
from scripts.reference.markdown import paragraphs
from scripts.reference.public_names import members_of, public_names
from scripts.reference.routes import objects_of, routes_of

SENTENCE = re.compile(r"(?!Likewise|The same|Of )[A-Z`].* .*\.")


@pytest.fixture(scope="module")
def openapi():
    return create_routes().openapi()


def undescribed(texts):
    """The names whose text does not begin with a sentence that stands on its own."""
    openings = {name: " ".join([*paragraphs(it), ""][0].split()) for name, it in texts.items()}
    return [name for name, it in openings.items() if not SENTENCE.fullmatch(it)]


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_current(name):
    written = (FOLDER / name).read_text(encoding="utf-8")
    assert written.splitlines() == PAGES[name]().splitlines(), "run: make reference"


def test_every_command_and_option_is_described():
    texts = {}
    for name, command in each_command():
        texts[name] = command.help
        texts |= {f"{name} {it.opts[0]}": it.help for it in options_of(command)}
    assert undescribed(texts) == []


def test_the_list_of_commands_shows_each_summary_whole():
    main = dict(each_command())
    width = 72 - max(len(name) for name in main if " " not in name)  # on a terminal of 80
    cut = [name for name, it in main.items() if it.get_short_help_str(width).endswith("...")]
    assert cut == []


def test_every_route_and_parameter_is_described(openapi):
    topics, texts = {it["name"] for it in openapi["tags"]}, {}
    for route in routes_of(openapi):
        assert topics & {*route.operation["tags"]}, f"{route.heading} would be on no page"
        # The last paragraph is added to every route, and says which token it needs.
        texts[route.heading] = route.operation["description"].rpartition("\n\n")[0]
        for it in route.operation.get("parameters", ()):
            texts[f"{route.heading} {it['name']}"] = it.get("description")
        for status, it in route.operation["responses"].items():
            if it["description"] != "Successful Response":
                texts[f"{route.heading} {status}"] = it["description"]
    assert undescribed(texts) == []


def test_every_object_and_field_is_described(openapi):
    texts = {}
    for name, schema in objects_of(openapi).items():
        texts[name] = schema.get("description")
        texts |= {
            f"{name}.{key}": it.get("description") for key, it in schema["properties"].items()
        }
    assert undescribed(texts) == []


def test_every_public_name_in_python_is_described():
    texts = {}
    for name, public in public_names().items():
        texts[name] = public.__doc__
        texts |= {f"{name}.{key}": it.__doc__ for key, it in members_of(public).items()}
    assert undescribed(texts) == []
    keywords = Options.__annotations__.keys() - READING_HELP.keys()
    assert [it for it in keywords if f" {it}: " not in livetally.fit.__doc__] == []
