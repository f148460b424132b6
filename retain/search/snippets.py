"""The part of a passage that shows best why it matched."""

from itertools import islice
from typing import NamedTuple

from retain.search.search_query import Plain, Sought

_LENGTH = 130  # characters
_LEAD_IN = 30  # of those, before the first word that matched
_MOST_PLACES = 100  # of one word, among which the best is chosen
_CUT = "..."

Span = tuple[int, int]


class Snippet(NamedTuple):
    text: str  # on one line
    highlights: list[Span]


def of(text: str, sought: list[Sought]) -> Snippet:
    plain = Plain.of(text)
    places = sorted((span, word) for word in sought for span in islice(word.places(plain), _MOST_PLACES))

    def words_in_view(start: int) -> int:
        return len({word for span, word in places if start <= span[0] and span[1] <= start + _LENGTH - _LEAD_IN})

    first = max((span[0] for span, _ in places), key=words_in_view, default=0)
    # White space takes no room, so more is taken than will be shown.
    before = " ".join(f"{plain.text[max(0, first - 10 * _LEAD_IN) : first]}.".split())[:-1]
    after = " ".join(plain.text[first : first + 10 * _LENGTH].split())
    lead_in = max(_LEAD_IN, _LENGTH - len(after))
    if len(before) > lead_in or first > 10 * _LEAD_IN:
        before = _CUT + _from_a_word_on(before[-lead_in:])
    room = _LENGTH - min(len(before), _LEAD_IN)
    shown = before + (after[:room] + _CUT if len(after) > room else after)
    return Snippet(shown, _merged([span for word in sought for span in word.places(Plain.of(shown))]))


def _from_a_word_on(text: str) -> str:
    return text.partition(" ")[2] or text


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged
