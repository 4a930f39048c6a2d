"""The steps from opened files to a fit, which the commands and `livetally.fit` share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from propcache.api import cached_property

from livetally.batch.listener import Listener
from livetally.content.notes import notes_on
from livetally.decisions.audits import check_can_audit, draw
from livetally.engine.answer_table import AnswerTable
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.copies import COPIED
from livetally.engine.model import Model
from livetally.engine.store.standing import StandingAnswers, standing_answers
from livetally.errors import InputError, SettingsError, quoted
from livetally.evaluation.replay import Replay
from livetally.io.column_names import item_columns
from livetally.io.file_parts import SourceReport, count_values, load_files, read_edits
from livetally.io.platforms.submission import ALL
from livetally.io.readers.feature_tables import FEATURES
from livetally.io.readers.files import Files
from livetally.io.readers.inference import Guess, guess_kind
from livetally.kinds import KINDS
from livetally.mapreduce.parts import Executor, InProcess
from livetally.records import Edit
from livetally.records.edits import Edits
from livetally.records.features import NO_FEATURES
from livetally.records.intake import Intake, Skipped
from livetally.settings import Settings


class Job:
    """One batch run: the files and settings for one question, and methods to read and fit them."""

    def __init__(
        self,
        inputs: Sequence[Files],
        settings: Mapping[str, Any],
        listener: Listener,
        *,
        name: str | None = None,
        ban: Collection[str] = (),
        strict: bool = False,
        executor: Executor | None = None,
    ) -> None:
        """Set up the job. No answers are read yet.

        Args:
            inputs: Any files of known values, followed by the files of answers.
            settings: The arguments of `Settings.of`. Any that are None come from a backup among the
                inputs, or are inferred.
            listener: Gets the notices on how the files were read and what was chosen.
            name: The question's name, if the files have several questions.
        """
        self.name, self.listener, self.strict, self.executor = name, listener, strict, executor
        inputs = _keyed_alike(inputs)
        self.inputs = [it for it in inputs if it.role != "truth"]
        self.truth = next((it for it in inputs if it.role == "truth"), None)
        self.settings: dict[str, Any] = dict.fromkeys(Settings.__struct_fields__) | {**settings}
        self.ban, self._given_bans = {*ban}, {*ban}
        self.metadata: dict[str, dict[str, Any]] = {}  # by item, once the answers have been read
        for heading in filter(None, (it.backup for it in self.answers.sources)):
            self._take_defaults(heading.settings)
            self.ban |= {*heading.bans}

    @property
    def answers(self) -> Files:
        return self.inputs[-1]

    def guess(self) -> Guess:
        """Infer the kind from the values."""

        def values() -> Any:
            with self.listener.working("reading"):
                return count_values(self.executor or InProcess(), self.inputs)

        classes, positive = self.settings["classes"], self.settings["positive"]
        return guess_kind(values, classes, positive, are_typed=not self.answers.are_on_disk)

    @cached_property
    def model(self) -> Model:
        if not self.settings["kind"]:
            self.listener.announce_kind(guess := self.guess())
            self.settings["kind"] = guess.kind
        model = Model(Settings.of(**self.settings))
        if not model.kind.takes_features and any(it.role == FEATURES for it in self.inputs):
            raise SettingsError(f"{NO_FEATURES}, and the kind is {model.kind.name}")
        return model

    def standing(self) -> StandingAnswers:
        """Read the files, and return each annotator's latest answer on each item, with the gold."""
        kind, edits = self.model.kind, list[Edits]()
        intake = Intake(kind)
        for files in self.inputs:
            reports = []
            for source in files.sources:
                skipped = files.skipped(source, strict=self.strict)
                with self.listener.working("reading"):
                    edits += read_edits(source, kind, intake, skipped)
                reports.append(SourceReport(source.notes, skipped))
            self.report_reading(files, reports)
        standing = standing_answers(edits, self.ban)
        self.metadata = standing.metadata
        self.report_repeats(standing.repeats)
        if self._given_bans and (absent := sorted(self._given_bans - {*standing.annotators})):
            self.listener.say(f"--ban has no effect on {quoted(absent)}, who gave no answer")
        return standing

    def edits(self, inputs: Sequence[Files]) -> list[Edit]:
        """Read every record as an `Edit`, in the files' order, including any that are replaced."""
        kind, edits = self.model.kind, list[Edit]()
        intake = Intake(kind)
        for files in inputs:
            reports = []
            for source in files.sources:
                skipped = files.skipped(source, strict=self.strict)
                intake.kind = kind.verbatim() if source.backup else kind
                with self.listener.working("reading"):
                    for batch in source.batches(kind.settings):
                        batch.edits(intake, skipped)  # only to count and check the rows
                        edits += intake.edits(batch.records(), Skipped(""))
                reports.append(SourceReport(source.notes, skipped))
            self.report_reading(files, reports)
        return edits

    def fit(self, standing: StandingAnswers | None = None) -> Fit:
        """Run the batch. Pass `standing` if the answers have been read already."""
        model = self.model
        if self.executor:
            with self.listener.working("estimating"):
                parts, repeats = load_files(
                    self.executor, model, self.inputs, self.ban, self.strict, self.report_reading
                )
                self.report_repeats(repeats)
                fit = Fit(model, parts)
        else:
            part = BatchPart(*(standing or self.standing())[:2])
            with self.listener.working("estimating"):
                fit = Fit.of(model, part)
        if not fit.converged:
            self.listener.say(
                f"the method did not converge; these are the results of sweep {fit.sweeps}"
            )
        self.announce(fit)
        return fit

    def draw(self, size: int, seed: int) -> list[str]:
        """Draw items at random, from those with answers, to bring the audit up to `size` items."""
        check_can_audit(compares=self.model.kind.compares)
        table = AnswerTable(self.model, *self.standing()[:2])
        return draw(table.block.ids, {table.items[at] for at in table.audited}, size, seed)

    def announce(self, results: Fit | Replay) -> None:
        """Tell the listener what the method found, and which answers it set aside."""
        listener = self.listener
        listener.announce_classes(self.model.settings, results.model.settings)
        listener.announce_method(results)
        listener.announce_leaderboard(results.overview)
        for note in notes_on(results.calibration.content) if isinstance(results, Fit) else ():
            listener.say(note)
        self.report_set_aside(results)

    def report_set_aside(self, results: Fit | Replay) -> None:
        skipped, copies = Skipped("item", strict=self.strict), 0
        for item, odd in results.set_aside().items():
            for annotator, reason in odd.items():
                if reason == COPIED:
                    copies += 1
                else:
                    skipped.add(f"{quoted(item)}, annotator {quoted(annotator)}", reason)
        if copies:
            self.listener.say(f"set aside {copies:,} answers that only copy a suggestion")
        is_read = not all(it.holds_records for it in self.answers.sources)
        if is_read and isinstance(results, Fit) and skipped.count > results.annotation_count:
            raise InputError(f"most answers do not fit their items; {skipped.notices()[-1]}")
        self.listener.report(skipped)

    def report_reading(self, files: Files, reports: Sequence[SourceReport]) -> None:
        """Tell the listener how the files were read. Raise InputError if they hold no answers."""
        notes, skipped = files.joined_notes([it.notes for it in reports]), Skipped("")
        for it in reports:
            skipped.include(it.skipped)
        if files.role and not skipped.rows:
            notes.say(f"the {files.role} file has no values")
        for line in notes.lines():
            self.listener.say(
                f"{files.role}: " * bool(files.role) + line, is_warning=line in notes.warnings()
            )
        files.check_answers(skipped)
        self.listener.report(skipped)

    def report_repeats(self, repeats: int) -> None:
        if repeats:
            self.listener.say(
                f"repeats: {repeats:,}; only an annotator's latest answer on an item counts"
            )

    def _take_defaults(self, stored: Mapping[str, Any]) -> None:
        """Fill in any settings that the caller did not give, from those `stored` in a backup.

        The backup's method options are not used if the caller chose a different method.
        """
        if self.settings["kind"] not in (None, stored.get("kind")):
            raise SettingsError(f"the backup is of the kind {quoted(stored.get('kind'))}")
        is_same_method = self.settings["method"] in (None, stored.get("method"))
        for name, given in self.settings.items():
            if given in (None, {}) and (is_same_method or name != "options"):
                self.settings[name] = stored.get(name)


def each_question(
    inputs: Sequence[Files], questions: Sequence[str], *, keep: bool = True
) -> list[tuple[str | None, str | None, list[Files]]]:
    """Split the inputs by question, and return (name, kind, inputs) for each question.

    Each of `questions` is a name, `NAME=KIND` or `all`. The returned name is None if there is only
    one question, and the kind is None unless it was given. With `keep`, the files are held in
    memory, so that several questions need only one reading.
    """
    kinds = dict(map(_with_kind, questions))
    if len(kinds) < 2 and ALL not in kinds:
        name, kind = next(iter(kinds.items()), (None, None))
        return [(None, kind, [it.with_options(question=name) if name else it for it in inputs])]
    for files in inputs if keep else ():
        files.keep()
    if ALL in kinds:
        if not (names := inputs[-1].questions()):
            raise InputError(
                f"{inputs[-1].sources[0].name or 'it'} has no questions to choose from"
            )
        kinds = dict.fromkeys(names, kinds.pop(ALL)) | kinds
    for files in inputs:
        if files.role not in ("", FEATURES) and not kinds.keys() & {*files.questions()}:
            raise SettingsError(
                f"{files.sources[0].name or files.role} does not say which question it is for; "
                "give it a column named question, or one for each"
            )
    return [
        (name, kind, [it.with_options(question=name) for it in inputs])
        for name, kind in kinds.items()
    ]


def fit_edits(declared: Model, edits: Iterable[Edit]) -> Fit:
    """Fit a model to convergence on edits (validated records) that are already in memory."""
    answers, annotators, *_ = standing_answers([Edits.of(edits).as_stored()])
    return Fit.of(declared, BatchPart(answers, annotators))


def _keyed_alike(inputs: Sequence[Files]) -> Sequence[Files]:
    """If several columns make up the answers' item ids, read gold and audit files the same way."""
    *known, answers = inputs
    with suppress(InputError):  # it is reported when the answers are read
        if known and (names := item_columns(answers.sources[0].columns("")))[1:]:
            return [*(it.with_options(item_column=(*names,)) for it in known), answers]
    return inputs


def _with_kind(question: str) -> tuple[str, str | None]:
    name, _, kind = question.rpartition("=")
    return (name, kind) if name and kind in KINDS else (question, None)
