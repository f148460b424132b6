"""The words of a text that carry its meaning."""

import re
import unicodedata

_COMMON = """
a about after again all also am an and any are as at be because been before being both but by can could did do does
doing don done each else even ever every for from get gets go got had has have he her here him his how i if in into is
it its just let ll me more most much must my need needs no nor not now of off on once one only or other our out over
own please re same see she should so some still such than that the their them then there these they this those through
to too under until up us use used uses using ve very via vs want was we were what when where which while who why will
with without would yet you your
"""
COMMON = frozenset(_COMMON.split())
CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
_WORD = f"[{CJK}]+|[^\\W_{CJK}]+"  # not compiled here: that takes milliseconds, and most prompts are ASCII


def split(text: str) -> list[str]:
    """In lower case. Text that has no spaces between words comes as overlapping pairs of characters."""
    if text.isascii():
        return re.findall("[a-z0-9]+", text.lower())
    words = []
    for word in re.findall(_WORD, unicodedata.normalize("NFKC", text).lower()):
        words += [word[n : n + 2] for n in range(max(1, len(word) - 1))] if word[0] >= "\u3040" else [word]
    return words


def gist(text: str) -> set[str]:
    """The first letters of each uncommon word, so that `deploys` and `deployment` are one."""
    return {word[:5].removesuffix("s") for word in split(text) if len(word) > 1 and word not in COMMON}
