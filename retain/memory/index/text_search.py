"""Looking for many strings in many texts, without reading all the texts for each string."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

_SEARCHES_WITHOUT_TABLES = 200  # To build the tables costs about as much as this many searches through everything.
_PIECE = 3  # Words are looked up by pieces of this many characters: "dep", "epl", "plo" and "loy" for "deploy".


class TextSearch:
    """`"some words" in search` is true if one of the texts holds exactly those characters."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = list(texts)
        self._answers: dict[str, bool] = {}

    def __contains__(self, wanted: str) -> bool:
        if wanted not in self._answers:
            self._answers[wanted] = any(wanted in text for text in self._worth_reading(wanted))
        return self._answers[wanted]

    def _worth_reading(self, wanted: str) -> Iterable[str]:
        if len(self._answers) < _SEARCHES_WITHOUT_TABLES:
            return self.texts
        words = wanted.split()
        # The first and the last word may be parts of longer ones in a text. Those between are whole words there.
        if whole_words := words[1:-1]:
            return min((self._texts_by_word.get(word, []) for word in whole_words), key=len)
        longest = max(words, key=len, default="")
        if len(longest) < _PIECE:
            return self.texts
        similar = min((self._words_by_piece.get(piece, []) for piece in _pieces(longest)), key=len)
        if words == [wanted]:
            return similar
        return (text for word in similar if longest in word for text in self._texts_by_word[word])

    @cached_property
    def _texts_by_word(self) -> dict[str, list[str]]:
        by_word = defaultdict(list)
        for text in self.texts:
            for word in set(text.split()):
                by_word[word].append(text)
        return dict(by_word)

    @cached_property
    def _words_by_piece(self) -> dict[str, list[str]]:
        by_piece = defaultdict(list)
        for word in self._texts_by_word:
            for piece in _pieces(word):
                by_piece[piece].append(word)
        return dict(by_piece)


def _pieces(word: str) -> set[str]:
    return {word[start : start + _PIECE] for start in range(len(word) - _PIECE + 1)}
