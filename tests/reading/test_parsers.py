"""Whatever they are given, the parsers either parse it or refuse it clearly."""

import csv
import io
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco

from livetally import InputError
from livetally.engine.model import Model
from livetally.io import writers as writing
from livetally.io.cells import brush as brush_rle
from livetally.io.formats import documents
from livetally.io.options import ReadOptions
from livetally.io.readers.source import Source
from livetally.kinds.mask import parse_mask
from livetally.records.intake import Intake, Skipped
from livetally.settings import Settings
from tests.properties import examples
from tests.reading.label_studio import annotation, brush, result
from tests.records import answer, as_csv

PICTURES = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12))
RISKY = st.text("a1,;\"'=+-@\r\n\t\\é ", max_size=6)
KINDS = st.sampled_from(
    ["categorical", "multilabel", "number", "vector", "boxes", "mask", "ranking"]
)
KEYS = st.sampled_from(
    [
        "x",
        "y",
        "r",
        "rx",
        "ry",
        "width",
        "height",
        "angle",
        "rotation",
        "points",
        "pathX",
        "pathY",
        "rle",
        "choices",
        "choice",
        "ranker",
        "task",
        "value",
        "size",
        "counts",
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=5),
    max_leaves=10,
)


def read(path, kind="categorical"):
    return list(Source(path, ReadOptions()).records(Settings(kind)))


def check_read_or_refused(path, kind):
    try:
        source, skipped = Source(path, ReadOptions()), Skipped("line")
        source.value_counts().guess()
        edits = list(
            Intake(Model(Settings(kind)).kind).edits(source.records(Settings(kind)), skipped)
        )
    except InputError as error:
        said = str(error)
    else:
        said = " ".join(skipped.notices()) or "nothing was skipped"
        json.dumps([getattr(edit, "value", None) for edit in edits], allow_nan=False)
    assert len(said.split()) > 2
    said.encode()


@examples(300)
@given(
    st.sampled_from([b"", b"item,annotator,value,time\n", b'{"', b"[{", b"\xff\xfe", b"\x1f\x8b"]),
    st.binary() | st.text('a1.,;:/"[]{}\n\r\t ').map(str.encode),
    KINDS,
)
def test_any_bytes(file, start, rest, kind):
    check_read_or_refused(file(start + rest), kind)


@examples(200)
@given(st.text("019.,:/-+ eTZ[](')", max_size=14), st.text("0129.:/-+ TZJanPM", max_size=20), KINDS)
def test_any_cells(file, value, time, kind):
    table = as_csv(
        [["item", "annotator", "value", "time"], ["i", "p", value, ""], ["i", "q", "1", time]]
    )
    check_read_or_refused(file(table), kind)


@examples(200)
@given(
    JSON, st.sampled_from(["rectangle", "polygon", "brush", "ellipse", "ranker", "choices"]), KINDS
)
def test_any_answer_in_an_export(file, value, sort, kind):
    given = result(sort) | {"value": value}
    task = {"id": 1, "data": {}, "annotations": [annotation(1, 1, given)]}
    check_read_or_refused(file(json.dumps([task])), kind)
    header = ["classification_id", "user_name", "subject_ids", "annotations"]
    row = [1, "a", "s", json.dumps([{"task": "T0", "value": [value]}])]
    check_read_or_refused(file(as_csv([header, row])), kind)


@examples(100)
@given(st.lists(st.dictionaries(st.just("item"), JSON) | JSON, min_size=2), st.integers(8, 40))
def test_a_json_list_reads_the_same_when_it_is_streamed(monkeypatch, records, piece):
    monkeypatch.setattr(documents, "_TOP", piece)
    monkeypatch.setattr(documents, "_READ_WHOLE", 4)
    text = json.dumps(records, indent=1)
    found = list(documents.read_json(io.StringIO(text)).rows)
    assert json.dumps([record for _, record in found], indent=1) == text


def test_deep_nesting_is_refused_when_it_is_streamed(monkeypatch):
    monkeypatch.setattr(documents, "_READ_WHOLE", 4)
    with pytest.raises(InputError, match="nests too deeply"):
        documents.read_json(io.StringIO("[" * 100_000))


@examples(200)
@given(
    st.recursive(RISKY, lambda inner: st.lists(inner) | st.dictionaries(RISKY, inner), max_leaves=6)
)
def test_any_csv_reader_gets_a_json_cell_back_and_no_formula(value):
    changed = []
    content = b"".join(
        writing.encode([{"estimate": [value]}], ["estimate"], "csv", "", changed.append)
    ).decode()
    [row] = csv.DictReader(io.StringIO(content, newline=""))
    assert (json.loads(row["estimate"]), changed) == ([value], [])
    assert not any(
        cell.strip("'\" ").startswith(("=", "@", "+", "-")) for cell in content.split(";")
    )


@examples(100)
@given(st.lists(RISKY.filter(bool), min_size=1))
def test_any_csv_reader_gets_text_back_unless_the_change_is_reported(texts):
    changed = []
    content = b"".join(
        writing.encode([{"item": it} for it in texts], ["item"], "csv", "", changed.append)
    )
    found = [row["item"] for row in csv.DictReader(io.StringIO(content.decode(), newline=""))]
    assert changed == [text for text, cell in zip(texts, found, strict=True) if text != cell]


@examples(100)
@given(PICTURES)
def test_a_brush_and_pixels_decode_as_coco_does(picture):
    assert (brush_rle.decode(brush(picture * 255), picture.shape) == picture).all()
    assert (brush_rle.decode(brush_rle.encode(picture), picture.shape) == picture).all()
    wanted = coco.encode(np.asfortranarray(picture.astype(np.uint8)))["counts"].decode()
    assert parse_mask(picture)["counts"] == parse_mask(picture.tolist())["counts"] == wanted


@examples(200)
@given(PICTURES, st.integers(0), st.integers(-1, 256), st.booleans())
def test_a_damaged_brush_or_rle_keeps_its_size_or_is_refused(picture, at, byte, cut):
    def damaged(data):
        place = at % len(data)
        return [*data[:place], byte, *data[place + 1 :] * (not cut)]

    with suppress(InputError):
        assert brush_rle.decode(damaged(brush(picture * 255)), picture.shape).shape == picture.shape
    counts = "".join(chr(abs(code)) for code in damaged(parse_mask(picture)["counts"].encode()))
    with suppress(InputError):
        assert coco.area(parse_mask({"size": picture.shape, "counts": counts})) <= picture.size


@examples(200)
@given(st.text("a1,;\"'=+-@\r\n\t\x00é ").filter(lambda text: text.strip() == text != ""))
def test_what_is_written_reads_back_and_starts_no_formula(file, text):
    record = answer(text, text, text)
    content = b"".join(writing.encode([record], list(record), "csv"))
    assert read(file(content)) == [(2, record)]
    for row in content.decode().splitlines():
        assert not any(cell.strip('" ').startswith(("=", "@")) for cell in row.split(";"))
