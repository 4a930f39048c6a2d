"""Splits text into words. In a script with no spaces, each character is one."""

import re
import unicodedata
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from livetally.memo import Memo

_CHUNK = re.compile(r"\S+\s*")
# Unicode's line breaking classes for ideographs and kana, and for Thai and its neighbours.
_UNSPACED = r"\p{lb=ID}\p{lb=CJ}\p{lb=SA}\p{Script=Tibetan}"
_WORD = rf"(?!\p{{P}})(?=[{_UNSPACED}])\X|(?:(?![\s\p{{P}}{_UNSPACED}])\X|(?<=\w)['’](?=\w))+"
_BYTES_A_WORD = 240  # besides its characters


class Word(NamedTuple):
    key: str  # what it is compared by
    typed: str  # with the punctuation round it, and the space after it


def split_words(text: str) -> list[Word]:
    """Split text into one or more words, each with a key to compare and its form as typed.

    >>> [tuple(word) for word in split_words("“Don’t” - 猫だ!")]
    [("don't", '“Don’t” - '), ('猫', '猫'), ('だ', 'だ!')]
    """
    chunks = _CHUNK.findall(text)
    if not all(found := [*map(_words_in, chunks)]):
        found = [*map(_words_in, _with_punctuation_joined(chunks))]
    return [*chain.from_iterable(found)] or [Word(text, text)]


def keys_of(text: str) -> list[str]:
    return [word.key for word in split_words(text)]


def joined(words: list[str]) -> str:
    """Join typed words into a text, adding a space wherever two would otherwise run together."""
    pairs = zip(words, [*words[1:], ""], strict=True)
    return "".join([it if it[-1].isspace() else _spaced(it, after) for it, after in pairs]).strip()


def _with_punctuation_joined(chunks: list[str]) -> list[str]:
    """Attach each piece of text that is only punctuation to the piece before it.

    Punctuation at the very start is attached to the piece after it.
    """
    groups: list[list[str]] = [[]]
    has_begun = False
    for chunk in chunks:
        if has_begun and _words_in(chunk):
            groups.append([])
        has_begun |= bool(_words_in(chunk))
        groups[-1].append(chunk)
    return [*map("".join, groups)]


def _spaced(word: str, after: str) -> str:
    """Put a space after the word if it would otherwise merge with the next."""
    return word + " " * (len(_words_in(word + after)) < 2)


def _split_chunk(chunk: str) -> tuple[Word, ...]:
    if (bare := chunk.rstrip()).isascii() and bare.isalnum():  # by far the commonest case
        return (Word(bare.lower(), chunk),)
    before, *parts = _word_pattern().split(chunk)  # then each word, and what follows it
    words = [*map(_word_of, zip(parts[::2], parts[1::2], strict=True))]
    if words and before:
        words[0] = Word(words[0].key, before + words[0].typed)
    return tuple(words)


def _new_word(typed: tuple[str, str]) -> Word:
    word, after = typed
    return Word(unicodedata.normalize("NFKC", word).casefold().replace("’", "'"), word + after)


def _size(chunk: str, words: tuple[Word, ...]) -> int:
    """Estimate the bytes needed to cache a piece of text and the words that it splits into.

    Every word is counted in full, even if another cache entry shares it.
    """
    return _BYTES_A_WORD * len(words) + 12 * len(chunk)


# A live item's answers are split again whenever it gets another. In a script with no spaces a
# chunk may be a whole answer, whose words are then mostly ones that have been seen before.
_words_in = Memo(_split_chunk, 32 * 2**20, _size).__getitem__
_word_of = Memo(_new_word, 8 * 2**20).__getitem__


@cache
def _word_pattern() -> Any:
    import regex  # only text pays for the import

    return regex.compile(f"({_WORD})")
