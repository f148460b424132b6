"""Strategies that take sound records, and damage their values and their bytes."""

import copy
import json

from hypothesis import strategies as st

ODD_TEXTS = [
    "", " ", "\n", "\r\n", "\0", "\ud83d", "\ufeff", "é", "日本語", "İ", "{", '"', "\\", "<", ">", "..", "/", "C:\\",
    "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59Z", "2026-03-31T12:30:00Z", '{"cmd":["a",1]}', '{"a":"\\ud83d"}',
    "<system-reminder>", "</system-reminder>", "<command-name>", "</command-name>", "<bash-input>", "<session_context>",
    "*** Add File: ", "*** Update File: a\n", "Exit code: 1", "[a](", ")", "## My request for Codex:", "Warmup",
    "The user rejected", "User has answered your question", "projects/p/memory/a.md", "user", "assistant",
]  # fmt: skip
texts = st.lists(st.sampled_from(ODD_TEXTS) | st.text(max_size=8), max_size=4).map("".join)
scalars = st.none() | st.booleans() | st.integers() | st.sampled_from([2**64, -(2**70)]) | st.floats() | texts
_KEYS = st.sampled_from(["type", "text", "content", "id", "name", "input", "command", "file_path", "path"]) | texts
values = st.recursive(
    scalars, lambda each: st.lists(each, max_size=3) | st.dictionaries(_KEYS, each, max_size=3), max_leaves=5
)
_JUNK = st.sampled_from(
    [b"\n", b"\r\n", b"\0" * 9, b"\xff", b"\xef\xbb\xbf", b'{"', b"[" * 3000, b'{"a":' * 3000, b"9" * 5000]
)


def _slots(value):
    """Each place in it that holds a value, as its container and its key."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(value[key])


@st.composite
def records(draw, sound):
    """The first of the sound records comes first, and then any of them in any order."""
    chosen = copy.deepcopy(sound[:1]) + [
        copy.deepcopy(each) for each in draw(st.lists(st.sampled_from(sound), max_size=6))
    ]
    for _ in range(draw(st.integers(0, 4))):
        slots = list(_slots(chosen))
        container, key = slots[draw(st.integers(0, len(slots) - 1))]
        container[key] = draw(values)
    return chosen


@st.composite
def spliced(draw, data):
    for _ in range(draw(st.integers(0, 2))):
        start = draw(st.integers(0, len(data)))
        data = data[:start] + draw(_JUNK | st.binary(max_size=4)) + data[start + draw(st.integers(0, 40)) :]
    return data


def transcripts(sound):
    lines = records(sound).map(lambda chosen: "".join(json.dumps(each) + "\n" for each in chosen).encode())
    return lines.flatmap(spliced)
