"""Each measured rule of the index cap. tests/client/test_what_loads.py holds the model against the real client."""

import pytest

from retain.agents.claude.loader import LARGEST_FILE, Cap, load

FULL = "- entry\n" * 200
# 200 of these lines fit if a line's end costs one unit. If it costs two, 198 do.
CRLF = ("x" * 124 + "\r\n") * 200
REST = "a" * 24_990 + "\n"  # leaves 9 units

# The text, the last line of the file that loads, and whether all of it does.
CASES = {
    "an empty index": ("", 0, True),
    "200 lines fit": (FULL, 200, True),
    "line 201 is cut": (FULL + "- late", 200, False),
    "25,000 units fit": (REST + "b" * 9, 2, True),
    "unit 25,001 costs its whole line": (REST + "b" * 10, 1, False),
    "a line that ends at the cap stays": (REST + "b" * 9 + "\nc", 2, False),
    "a later long line takes all after it": ("a\n" + "b" * 25_000 + "\nc", 1, False),
    "CJK costs one unit": (REST + "中" * 9, 2, True),
    "an emoji costs two": (REST + "😀" * 5, 1, False),
    "a BOM and white space at both ends are free": ("\ufeff\n \n  " + REST + "b" * 9 + "  \n\n", 4, True),
    "inner blank lines count": ("a\n\n" * 101, 200, False),
    "only LF ends a line": ("a\rb\u2028c\n" * 200, 200, True),
    "CRLF costs two": (CRLF, 198, False),
    "the CR of the last kept line counts": (REST + "b" * 9 + "\r\nc", 1, False),
    "CRLF costs one beside a block comment": ("<!-- a -->\r\n" + CRLF, 201, True),
    "CRLF costs two beside an inline comment": ("x<!---->" + CRLF[8:], 198, False),
    "CRLF costs two beside an unclosed comment": (CRLF + "<!--", 198, False),
    "a lone CR ends a line beside a block comment": ("<!-- a -->\n" + "a\rb\n" * 120, 101, False),
    "front matter is free": ("---\nname: a\n---\n" + FULL, 203, True),
    "front matter with a BOM and CRLF is free": ("\ufeff---\r\nname: a\r\n---\r\n" + FULL, 203, True),
    "front matter below line 1 counts": ("\n---\nname: a\n---\n" + FULL, 201, False),
    "unclosed front matter counts": ("---\n" + FULL, 200, False),
    "a block comment and the blank lines after it are free": ("# A\n<!-- a\n\nb -->\n\n\n" + FULL, 205, False),
    "an inline comment counts": (REST + "b <!-- c -->", 1, False),
    "a comment under a list item counts": ("- a\n  <!-- b -->\n" + FULL, 200, False),
    "a comment in a fence counts": ("```\n<!-- a -->\n```\n" + FULL, 200, False),
    "an unclosed comment counts": ("<!-- a\n" + FULL, 200, False),
    "a comment right after a BOM counts": ("\ufeff<!-- a -->\n" + FULL, 200, False),
    "a file of 4 MiB loads": ("a" + "\n" * (LARGEST_FILE - 1), 1, True),
    "a larger one does not": ("a" + "\n" * LARGEST_FILE, 0, False),
}


def kept(text):
    return load(text.encode(), Cap()).kept


@pytest.mark.parametrize("name", CASES)
def test_the_cap(name):
    text, last_line, is_whole = CASES[name]
    loaded = load(text.encode(), Cap())
    assert (loaded.last_line, loaded.is_whole) == (last_line, is_whole)


def test_entries_between_two_rules_at_the_top_vanish_up_to_the_first_three_dashes():
    assert kept("---\n- a\n- b --- c\n- d\n") == [(3, "c"), (4, "- d")]


def test_text_after_a_comment_stays():
    assert kept("# A\n<!-- a\nb --> c <!-- d -->\ne") == [(1, "# A"), (3, " c "), (4, "e")]


def test_a_long_first_line_is_cut_but_never_within_a_pair():
    assert kept("a" * 30_000 + "\nb") == [(1, "a" * 25_000)]
    assert kept("a" + "😀" * 13_000) == [(1, "a" + "😀" * 12_499)]


def test_invalid_utf8_loads_as_the_replacement_character():
    assert load(b"a\xffb", Cap()).kept == [(1, "a\ufffdb")]


@pytest.mark.parametrize(
    ("unit", "size", "start"), [("characters", 4, "é😀a"), ("utf-16", 5, "é😀"), ("bytes", 8, "é")]
)
def test_the_cap_can_have_another_unit(unit, size, start):
    loaded = load("é😀ab".encode(), Cap(200, 3, unit))
    assert (loaded.size, loaded.kept) == (size, [(1, start)])
