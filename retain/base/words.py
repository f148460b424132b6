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

# The scripts of Chinese, Japanese and Korean, as ranges for a character class: kana, ideographs and hangul.
CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
FIRST_CJK = "\u3040"
FIRST_KATAKANA = "\u30a0"
# A run of those scripts, or a run of other letters and digits: "請求書", "café" or "utf8".
# It is not compiled here, since that takes milliseconds of the prompt hook and most prompts are ASCII.
_WORD = f"[{CJK}]+|[^\\W_{CJK}]+"
_ASCII_WORD = "[a-z0-9]+"
_GIST_LETTERS = 5  # "deploys" and "deployment" both give "deplo"
# Letters that are the same word in another spelling, and that SQLite does not fold.
_RESPELLED = {"ß": "ss", "ı": "i"}
# SQLite's stemmer would keep `deploy` and `deployment` apart.
NOUN_OF_Y = "yment"


def split(text: str) -> list[str]:
    """A text's words in lower case. A script that puts no spaces between words gives overlapping pairs instead."""
    if text.isascii():
        return re.findall(_ASCII_WORD, text.lower())
    words = []
    for word in re.findall(_WORD, unicodedata.normalize("NFKC", text).lower()):
        if word[0] >= FIRST_CJK and len(word) > 1:
            words += _pairs(word)
        else:
            words.append(word)
    return words


def gist(text: str) -> set[str]:
    """The first letters of each uncommon word, so that the forms of one word count as the same."""
    uncommon = set(split(text)) - COMMON
    return {word[:_GIST_LETTERS].removesuffix("s") for word in uncommon if len(word) > 1}


def respelled(text: str) -> str:
    """`Straße` gives `Strasse`."""
    for letter, spelling in _RESPELLED.items():
        text = text.replace(letter, spelling)
    return text


def base_letter(letter: str) -> str:
    """Always one letter, so that a text keeps its length: `é` gives `e`, and `ß` stays."""
    spelling = respelled(letter)
    return unicodedata.normalize("NFKD", spelling)[0] if len(spelling) == 1 else letter


def in_any_spelling(word: str) -> str:
    """A pattern that finds a respelled word among base letters: `strasse` also finds `straße`."""
    pattern = re.escape(word)
    for letter, spelling in _RESPELLED.items():
        if len(spelling) > 1:
            pattern = pattern.replace(spelling, f"(?:{spelling}|{letter})")
    return pattern


def start_of_any_spelling(word: str) -> str:
    """What each match of `in_any_spelling` begins with: `stra` for `strasse`."""
    for spelling in _RESPELLED.values():
        if len(spelling) > 1:
            word = word.partition(spelling)[0] or word
    return word


def verb_of(noun: str) -> str | None:
    """`deployment` and `deployments` give `deploy`. A word with another ending gives None."""
    singular = noun.removesuffix("s")
    return singular.removesuffix(NOUN_OF_Y) + "y" if singular.endswith(NOUN_OF_Y) else None


def _pairs(run: str) -> list[str]:
    """`請求書` gives `請求` and `求書`."""
    return [run[start : start + 2] for start in range(len(run) - 1)]
