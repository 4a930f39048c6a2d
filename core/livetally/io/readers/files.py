"""Reads files, folders and workbooks as one input. Every command and upload starts here."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from os.path import commonpath
from pathlib import Path
from typing import Any, Self

from livetally.errors import InputError, quoted
from livetally.io.column_names import is_truth
from livetally.io.formats import worker_responses
from livetally.io.formats.archive import members_of, open_file
from livetally.io.formats.base import unique_names
from livetally.io.formats.folder import File, files_in, names_in
from livetally.io.formats.tables_in_memory import Frame, RecordList
from livetally.io.item_columns import ITEMS_REMEMBERED, values_by_item, varying_columns
from livetally.io.layouts.odd_columns import is_summary
from livetally.io.options import Notes, ReadOptions
from livetally.io.readers.feature_tables import FEATURES
from livetally.io.readers.inference import ValueCounts
from livetally.io.readers.source import Source
from livetally.io.tasks import ShownItem
from livetally.kinds.base import Kind
from livetally.records.intake import Skipped

ALL_SHEETS = "all"


class Files:
    """Files or sheets that are read as one input.

    If there are several, each that has no column of annotators counts as one annotator's work.
    """

    def __init__(
        self,
        files: Sequence[File] | Frame | RecordList,
        options: ReadOptions,
        *,
        role: str = "",
        in_memory: bool = False,
    ) -> None:
        """List the sources to read.

        `role` is "gold", "audit", "truth" or "features", or is empty for answers.
        """
        self.role, self.options, self._in_memory, self._notes = role, options, in_memory, Notes()
        self._listed: list[File] = []
        if isinstance(files, Frame | RecordList):
            self.sources = [Source(files, options, role=role, in_memory=in_memory)]
            return
        self._listed = listed = [it for file in files for it in self._within(file)]
        paths = [it.path / it.member for it in listed]
        owners = _owners(paths) if listed[1:] and not role else [None] * len(listed)
        self.sources = [
            source
            for file, owner in zip(listed, owners, strict=True)
            for source in self._sheets(
                file,
                options
                if file.is_part
                else replace(options, answered_by=options.answered_by or owner),
            )
        ]

    @property
    def are_on_disk(self) -> bool:
        return bool(self._listed)

    def keep(self) -> None:
        """Hold the files in memory, so that reading several questions decodes them only once."""
        for source in self.sources if self.are_on_disk and self.role != FEATURES else ():
            source.keep()

    def with_options(self, **changes: Any) -> Self:
        """Return the same files, to be read for another question or with other columns."""
        files = copy(self)
        files.options = replace(self.options, **changes)
        files.sources = [source.with_options(**changes) for source in self.sources]
        return files

    def skipped(self, source: Source, *, strict: bool = False) -> Skipped:
        """Return a new tally of a source's bad records, whose messages name the file if needed."""
        name = f"{source.name}: " if source.name and (strict or self.sources[1:]) else ""
        return Skipped(name + f"{self.role} {source.unit}".strip(), strict=strict)

    def value_counts(self) -> ValueCounts:
        counts = ValueCounts(())
        for source in self.sources:
            counts.include(source.value_counts())
        return counts

    def questions(self) -> list[str]:
        return [*dict.fromkeys(name for source in self.sources for name in source.questions())]

    def tasks(
        self, kind: str, is_wanted: Callable[[ShownItem], object]
    ) -> Iterator[tuple[str, ShownItem]]:
        for source in self.sources if kind != "pairwise" else ():
            yield from source.tasks(kind, is_wanted)

    def shown_items(self, kind: str) -> dict[str, ShownItem]:
        """Map each item to what annotators were shown, such as its text or picture.

        All of an item's rows are merged, since the row of an empty annotation may lack the
        picture's size, or the Label Studio tag of its question.
        """
        found: dict[str, ShownItem] = {}
        for item, task in self.tasks(kind, ShownItem.metadata):
            known = found.get(item, task)
            found[item] = known._replace(
                size=known.size or task.size,
                control=max(known.control, task.control, key=lambda it: bool(it and it.type)),
            )
        return found

    def values_by_item(self, kind: str, column: str) -> dict[str, dict[str, Any]]:
        """Map each item to `{column: value}`, so that totals can be grouped by that column."""
        cells = (it for source in self.sources for it in source.cells_by_item(kind, column))
        return dict(values_by_item(cells, column))

    def registrations(self, kind: str) -> Iterator[dict[str, Any]]:
        """Yield a metadata record for each item, with its text, picture and descriptive columns.

        A column is descriptive if it has one value on all of an item's rows. Where records
        conflict, the latest wins. So these are dated 1970, which stops them from overwriting
        existing metadata or bringing back a deleted item.
        """
        if self.role:
            return
        cells = ((item, task.columns()) for item, task in self.tasks(kind, ShownItem.columns))
        seen, varying = set[int](), varying_columns(cells)

        def metadata_of(task: ShownItem) -> dict[str, Any]:
            shown, cells = task.metadata(), task.columns().items()
            texts = [shown.get("text"), shown.get("image_url")]
            return {k: it for k, it in cells if k not in varying and it not in texts} | shown

        for item, task in self.tasks(kind, metadata_of):
            if hash(item) not in seen and (metadata := metadata_of(task)):
                seen.add(hash(item))
                yield {"item": item, "metadata": metadata, "time": 0}
            if len(seen) == ITEMS_REMEMBERED:
                seen.clear()

    def hashes(self) -> dict[str, str]:
        """Return each file's SHA-256. A folder's is that of its files, in order of name."""
        found = {}
        for file in self._listed:
            digest = hashlib.sha256()
            members = [file.member] if file.member or file.path.is_file() else names_in(file.path)
            for member in members or ():
                with open_file(file.path, member) as content:
                    for chunk in iter(partial(content.read, 2**20), b""):
                        digest.update(chunk)
            found[file.name] = digest.hexdigest()
        return found

    def check_is_no_backup(self) -> None:
        if any(source.backup for source in self.sources):
            raise InputError("it is a backup of a whole project; `livetally restore` reads it")

    def check_readable(self, kind: Kind[Any]) -> None:
        """Raise InputError if the files are a backup, have no answers, or are mostly unreadable.

        Call this before sending any records, so that a misread file leaves the project untouched.
        """
        self.check_is_no_backup()
        skipped = Skipped("")
        for source in self.sources:
            source.try_first(kind, own := self.skipped(source))
            skipped.include(own)
        self.check_answers(skipped)

    def check_answers(self, skipped: Skipped) -> None:
        """Raise InputError if the files held no answers, or most non-empty answers were unreadable.

        A backup, or a Python list with only livetally's own fields, needs just one valid record,
        since no columns were guessed.
        """
        are_records = all(source.holds_records for source in self.sources)
        if 0 < skipped.count == skipped.rows:
            cause = f"no record was valid; {skipped.notices()[-1]}"
        elif skipped.are_most_answers and not are_records:
            cause = f"most answers cannot be read; {skipped.notices()[-1]}"
        elif not skipped.rows and self.are_on_disk and not (self.role or are_records):
            cause = "it holds no answers"
        else:
            return
        name = self.sources[0].name if len(self.sources) == 1 else ""
        raise InputError(f"{name}: {cause}" if name else cause)

    def _check_alike(self, notes: Sequence[Notes]) -> None:
        """Raise InputError if the files cannot be read as one input.

        That is so if they were read for different questions or keypoints, or if a file has no item
        ids, so that its items are named only by their row numbers.
        """
        for source, own in zip(self.sources, notes, strict=False):
            if own.rows_are_items and self.sources[1:]:
                raise InputError(
                    f"{source.name}: its rows cannot be the items, since each file "
                    "numbers its own from 0"
                )
        for option in {option for own in notes for option in own.choices}:
            chosen = [*dict.fromkeys(own.choices[option] for own in notes if option in own.choices)]
            if chosen[1:]:
                raise InputError(
                    f"the files differ, with {quoted(chosen[0])} and {quoted(chosen[1])}; "
                    f"choose with --{option}"
                )

    def joined_notes(self, notes: Sequence[Notes]) -> Notes:
        """Join the notes from reading each source. Raise InputError if the sources do not agree."""
        self._check_alike(notes)
        whole = Notes()
        for own in (self._notes, *notes):
            whole.include(own)
        if self.role:
            return whole
        if "answered_by" in whole.used and not self.options.answered_by:
            whole.say(
                "each file or sheet that names no annotators counts as one, under its own name"
            )
        where = "question" if self.options.question else "file"
        for name in (name for name in self.options.given() if name not in whole.used):
            whole.say(f"--{name.replace('_', '-')} has no effect on this {where}")
        return whole

    def notices(self) -> list[str]:
        """Return the lines that tell the user how the files were read in the latest pass."""
        lines = self.joined_notes([source.notes for source in self.sources]).lines()
        return [f"{self.role}: " * bool(self.role) + line for line in lines]

    def _within(self, file: File) -> list[File]:
        is_folder = file.path.is_dir() or members_of(file.path) is not None
        is_one_table = is_folder and worker_responses.are_in(file.path)
        return [file] if is_one_table else files_in(file, self._notes)

    def _sheets(self, file: File, options: ReadOptions) -> Iterator[Source]:
        """Yield the sources in a file: usually one, but a workbook may give one for each sheet.

        A workbook is split for `--sheet all`, or if several sheets hold answers but name no
        annotators.
        """
        whole = self._source(file, options)
        tops = whole.sheets() if not self.role and options.sheet in (None, ALL_SHEETS) else {}
        filled = [name for name, top in tops.items() if top]

        def with_header(source: Source) -> list[str]:
            return [
                it for it in filled if any(source.is_header(unique_names(row)) for row in tops[it])
            ]

        names = with_header(self._source(file, replace(options, answered_by="anyone")))
        if options.sheet is None:
            names = [it for it in names if not (is_truth(it) or is_summary(it))]
            is_split = names[1:] and not with_header(
                self._source(file, replace(options, answered_by=None))
            )
        else:
            names, is_split = names or filled, filled and ALL_SHEETS not in tops
        if not is_split:
            yield whole
            return
        if others := [name for name in filled if name not in names]:
            self._notes.say(f"passed over the sheets {quoted(others)}")
        for name in names:
            sheet = file._replace(name=f"{file.name}, " * bool(file.name) + f"sheet {quoted(name)}")
            yield self._source(
                sheet, replace(options, sheet=name, answered_by=self.options.answered_by or name)
            )

    def _source(self, file: File, options: ReadOptions) -> Source:
        return Source(
            file.path,
            options,
            name=file.name,
            role=self.role,
            member=file.member,
            constants=file.constants,
            in_memory=self._in_memory,
        )


def _owners(paths: Sequence[Path]) -> Sequence[str | None]:
    """Name each file's annotator after the file, or after its folder if two files have one name."""
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    if len({*stems}) == len(paths):
        return stems
    within = [
        path.absolute().relative_to(commonpath([it.absolute() for it in paths])) for path in paths
    ]
    folders = [str(path.parent) for path in within]
    return folders if len({*folders}) == len(paths) else [*map(str, within)]
