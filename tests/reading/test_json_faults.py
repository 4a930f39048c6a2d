"""A fault in a JSON file is reported in plain words, with its place."""

import json
import re

import pytest

from livetally.errors import InputError
from livetally.io.options import ReadOptions
from livetally.io.readers.source import Source
from livetally.settings import Settings

ANSWER = '{"item": "a", "annotator": "p1", "value": "cat"}'


def coco(**annotation):
    return json.dumps({"images": [{"id": 1}], "annotations": [annotation]})


def label_studio(result):
    return json.dumps([{"id": 1, "data": {}, "annotations": [{"result": result}]}])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"[{ANSWER}\n{ANSWER}]", "line 2, column 1: not valid JSON: a comma or a closing bracket"),
        (f'[{ANSWER},\n{{"item": "a', "line 2, column 10: not valid JSON: a quote opens here"),
        (
            f'{ANSWER}\n{{"item": "a"\n',
            "it ends too soon, so it may have been cut short (column 13)",
        ),
        (f'{ANSWER}\n{{"item": "C:\\pets"}}\n', "a backslash in a text must be doubled"),
        (
            coco(image_id=1, bbox=[1, 2, 3]),
            "'bbox' of entry 1 of 'annotations' must have 4 entries",
        ),
        (coco(), "entry 1 of 'annotations' has no 'image_id'"),
        (label_studio({}), "'result' must be a list, not an object"),
    ],
)
def test_a_fault_is_explained(tmp_path, text, message):
    path = tmp_path / "answers.json"
    path.write_text(text)

    def read():
        for _, record in Source(path, ReadOptions()).records(Settings()):
            if isinstance(record, InputError):
                raise record

    with pytest.raises(InputError, match=re.escape(message)):
        read()
