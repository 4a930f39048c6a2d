"""Previews of folders and of typed classes, and the list of uploads that stopped."""

import shutil
import threading
from pathlib import Path

import pytest

from livetally.io.formats.folder import File
from livetally.io.options import ReadOptions
from livetally.io.preview import preview
from livetally.io.readers.files import Files
from livetally_stream.errors import ConflictError
from livetally_stream.ingest.upload import Upload
from tests.records import answer

FOLDERS = sorted(it for it in (Path(__file__).parents[1] / "cases").iterdir() if it.is_dir())
ANSWERS = "item,annotator,value\ni,p,cat\ni,q,dog\nj,p,cat\n"


def preview_of(path):
    return preview(lambda: Files([File("", path)], ReadOptions()), None)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda it: it.name)
def test_a_zipped_folder_is_read_as_the_folder_is(folder, tmp_path):
    zipped = shutil.make_archive(tmp_path / "all", "zip", folder.parent, folder.name)
    found, expected = preview_of(Path(zipped)), preview_of(folder)
    assert found.problem is None
    assert found.kind == expected.kind
    assert (found.accepted, found.records) == (expected.accepted, expected.records)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"\x1f\x8b" + bytes(12), "the gzip data is damaged or cut short"),
        (b"PK\x03\x04...", "this zip file is damaged, or is not a readable xlsx workbook"),
        (b"PAR1xxxxxxxxPAR1", "the Parquet file is damaged, or holds values that cannot be read"),
        (b"<annotations><a></b>", "line 1, column 19: not usable XML"),
        (b"\xff\xfea\0b", "the file is cut short, or is not UTF-16; --encoding names another"),
        (b"\x89PNG\r\n\x1a\n", "this is a picture, not a table"),
    ],
)
def test_damage_is_not_told_in_a_decoders_words(file, content, problem):
    assert preview_of(file(content)).problem == problem


def test_a_preview_takes_classes_only_for_a_new_project(api, driver):
    query = {"classes": ["owl", "dog", "cat"]}
    found = api.post("/v1/projects/new/preview", params=query, content=ANSWERS).json()
    assert (found["kind"], found["classes"]) == ("categorical", query["classes"])
    path = f"/v1/projects/{driver.create().name}/preview"
    assert api.post(path, params=query, content=ANSWERS).status_code == 422


def test_an_upload_is_listed_until_its_file_has_been_taken_whole(api, driver):
    path = f"/v1/projects/{driver.create().name}"

    def listed():
        found = api.get(f"{path}/uploads").json()["uploads"]
        return [(it["name"], it["accepted"], it["total"], it["stopped"]) for it in found]

    upload = Upload(driver.service, driver.name, threading.Event(), "first", 0, "a.csv", 3)

    def take_a_part():
        upload.take([(2, answer("i", "p", "cat"))], "line")
        assert listed() == [("a.csv", 1, 3, False)]
        upload.cancelled.set()
        upload.take([(3, answer("i", "q", "dog"))], "line")

    with pytest.raises(ConflictError):
        upload.running()(take_a_part)()
    api.post(f"{path}/upload?upload=second&name=b.csv", content=ANSWERS)
    assert listed() == [("a.csv", 1, 3, True)]
    api.post(f"{path}/upload?upload=third&name=a.csv", content=ANSWERS)
    assert listed() == []
