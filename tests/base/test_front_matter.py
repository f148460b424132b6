import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from notes import note
from retain.base.markdown import front_matter
from world import retain

REMARK = "# Cache\n\n---\nWarning: never flush on Fridays\n---\n\nIt is shared.\n"
CLEAN = "---\nname: Deploy traps\ndescription: why deploys hang\ntype: project\n---\n\nThe details.\n"

AWKWARD = [*"\"'\\:#-|>, \n\r\t\0\x85\xa0\u2028\ufeff\udce9a1é長😀", "---", "\\n", "\\u0041", "- ", "yes"]
VALUES = st.text() | st.lists(st.sampled_from(AWKWARD)).map("".join)
TEXTS = [
    "",
    "No front matter.\n",
    CLEAN,
    REMARK,
    "\ufeff" + CLEAN.replace("\n", "\r\n"),
    CLEAN.replace("\n", "\r"),
    "# Title\n\n" + CLEAN,
    "---\nsuccessor: |\n  an old\n  value\n# a comment\nmetadata:\n  type: user\n---\nText",
]


@given(VALUES)
@example("")
@example("".join(AWKWARD))
@example("a\n---\nindex: never")
@example("2026-12-25")
def test_any_value_is_read_back_as_it_was_written(value):
    for text in TEXTS:
        written = front_matter.with_fields(text, {"successor": value})
        assert front_matter.fields(written) == {**front_matter.fields(text), "successor": value}
        assert front_matter.body(written) == front_matter.body(text)


@pytest.mark.parametrize("value", ["yes", "null", "2.3", "1e3", "a: b", "a #b", "[a]", "*a", " a", "a\tb", 'a"\\'])
def test_what_yaml_would_misread_is_quoted(value):
    _, line, _ = front_matter.with_fields("", {"key": value}).splitlines()
    assert json.loads(line.removeprefix("key: ")) == value  # YAML reads a JSON string as JSON does.


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"C:\new\users"', r"C:\new\users"),
        (r'"caf\u00e9 \ud83d\ude00"', "café 😀"),
        (r'"\ud83d alone"', r"\ud83d alone"),
    ],
)
def test_only_unmistakable_escapes_are_read(written, meant):
    assert front_matter.fields(note(written))["description"] == meant


@pytest.mark.parametrize(
    "remark",
    [
        REMARK,
        REMARK.replace("\n", "\r\n"),
        REMARK.replace("Warning", "note"),
        REMARK.replace("Fridays", "Fridays\nSee also: the runbook"),
        REMARK.replace("Fridays", "Fridays\nStatus: it broke twice\nand nobody knows why"),
    ],
    ids=["plain", "crlf", "lower case", "two remarks", "a known key among prose"],
)
def test_a_remark_between_rules_below_a_title_is_text(memory, remark):
    memory.fill(["cache", "ops"])
    memory.write("cache.md", remark)
    assert "cache.md" in retain("memory", "recall", "never flush Fridays").out
    retain("memory", "retire", "cache", "--into", "ops", "--yes")
    files = memory.files()
    assert remark.replace("\r", "").encode() in files["ops.md"]
    assert files["retired/cache.md"].endswith(remark.encode())


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(": ", ":\xa0"),
        CLEAN.replace(": ", "\xa0: "),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("\n", "\xa0\n"),
        CLEAN.replace(": ", ":\u3000"),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r", 3),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("why deploys hang", r'"why\u000adeploys hang"'),
        "# Deploy\n\n" + CLEAN,
    ],
    ids=range(11),
)
def test_odd_spaces_and_line_ends_give_the_clean_index_line(memory, text):
    memory.write("deploy.md", text)
    retain("memory", "index", "--yes")
    assert "- [Deploy traps](deploy.md) — why deploys hang" in memory.index.splitlines()
