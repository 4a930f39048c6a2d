"""Rewrites the control topic without the deleted projects and the erased annotators and items."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import msgspec
from msgspec.structs import replace

from livetally.settings import Settings
from livetally_stream.control import entries
from livetally_stream.control.copies import read_standing, write_copies
from livetally_stream.control.entries import FORMAT, ControlEntry, Declaration
from livetally_stream.control.topic import ControlTopic
from livetally_stream.log.base import CONTROL_TOPIC, Log, Message

History: TypeAlias = Sequence[tuple[int, ControlEntry]]
"""Entries in order, each with its revision."""

_BLANK = Settings("number")  # what a deleted project is left with


def rewrite(log: Log) -> int:
    """Rewrite the control topic without erased data: copy the rest, and delete the originals.

    Returns the position in the topic up to which it was rewritten.
    """
    while True:
        cut = log.seal([CONTROL_TOPIC])[CONTROL_TOPIC][0]
        messages = [it for it in read_standing(log).messages if it.offset < cut]
        write_copies(log, cut, [*_kept(messages, history_of(log, messages))])
        # If a later rewrite has overtaken this one, our copies may hold what that one erased.
        if read_standing(log).cut == cut:
            log.erase(CONTROL_TOPIC, {0: cut})
            return cut


def history_of(log: Log, messages: Sequence[Message]) -> History:
    """Decode control messages of any format into (position, entry) pairs, skipping bad ones."""
    history: list[tuple[int, ControlEntry]] = []
    topic = ControlTopic(log, lambda entry, message: history.append((message.offset + 1, entry)))
    for message in messages:
        topic.take(message)
    return history


def annotators_in(entry: ControlEntry) -> set[str]:
    """Return the annotators that an entry is about."""
    if isinstance(entry, Declaration):
        return {*(entry.settings.starting_quality or ())}
    return entry.annotators if isinstance(entry, entries.Action) else set()


def _kept(messages: Sequence[Message], history: History) -> Iterator[Message]:
    """Yield the control messages that survive a rewrite, with erased data taken out.

    An entry that needs no change keeps its exact bytes, and so does an undecodable message.
    """
    before = dict(history)
    after = dict(_without_erased([*_without_deleted(history)]))
    for message in messages:
        revision = message.offset + 1
        if after.get(revision) is before.get(revision):
            yield message
        elif entry := after.get(revision):
            yield message._replace(value=msgspec.json.encode(replace(entry, format=FORMAT)))


def _without_deleted(history: History) -> Iterator[tuple[int, ControlEntry]]:
    """Yield the entries, stripping each deleted project down to its name and topics.

    Those are kept because a later project of the same name reuses the topics.
    """
    deleted_at = {it.project: at for at, it in history if isinstance(it, entries.ProjectDeletion)}
    existing, creators = set[str](), set[str]()
    for at, entry in history:
        match entry:
            case Declaration(name) if at < deleted_at.get(name, 0):
                if name not in existing and not entry.replaces:
                    existing.add(name)
                    creators.add(entry.uid)
                    yield at, replace(entry, settings=_BLANK, play=None, rules=None, group=None)
            case entries.ProjectDeletion(name):
                existing.discard(name)
                yield at, entry
            case entries.TokenAddition(token) if at < deleted_at.get(token.project or "", 0):
                # It is revoked, but the service must go on knowing that it has had a token.
                yield at, entries.TokenAddition(replace(token, name=""))
            case entries.PlayerKey(uid) if uid in creators:
                pass
            case _ if at > deleted_at.get(getattr(entry, "project", ""), 0):
                yield at, entry


def _without_erased(history: History) -> Iterator[tuple[int, ControlEntry]]:
    """Yield the control entries that remain once finished erasures are applied to them.

    Each such erasure's request is left out, as are earlier entries about what it erased.
    """
    requests = defaultdict[str, dict[int, entries.Erasure]](dict)
    finished, erased_at = set[int](), dict[tuple[str, str], int]()
    for at, entry in history:
        if isinstance(entry, entries.Erasure):
            requests[entry.project][at] = entry
        elif isinstance(entry, entries.Dropped):
            for covered in [it for it in requests[entry.project] if it <= entry.covers]:
                finished.add(covered)
                for name in requests[entry.project].pop(covered).annotators:
                    erased_at[entry.project, name] = entry.compacted_at
    numbers = {key: number for number, key in enumerate(erased_at)}
    for at, entry in history:
        project = getattr(entry, "project", "")
        erased = {it for it in annotators_in(entry) if at < erased_at.get((project, it), 0)}
        if not erased and at not in finished:
            yield at, entry
        elif isinstance(entry, Declaration):
            # Deleting the names could make two versions of the settings identical, so rename them.
            qualities = dict(entry.settings.starting_quality or {})
            for name in erased:
                stand_in = f"erased {erased_at[project, name]}.{numbers[project, name]}"
                qualities[stand_in] = qualities.pop(name)
            yield at, replace(entry, settings=replace(entry.settings, starting_quality=qualities))
