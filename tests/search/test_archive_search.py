import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archives import S, found
from retain.search.archive_search import Query
from transcripts import Transcript
from world import P, apply, message, retain, stamp


@pytest.mark.parametrize("flags", [(), ("--compress",)])
@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_search_finds_text_as_it_was_typed(claude, archive, flags, ensure_ascii):
    said = f'She wrote "it’s C:\\tmp/<a>"\nthen {unicodedata.normalize("NFD", "Éé café")}, 認証エラー, Привет 😀'
    record = {"type": "assistant", "timestamp": stamp(40), "message": {"content": [{"type": "text", "text": said}]}}
    line = json.dumps(record, ensure_ascii=ensure_ascii).replace("/", "\\/").replace("<", "\\u003C")
    claude.write(f"{P}/{S}.jsonl", message(41, "pad " * 100_000) + line.encode())
    claude.session(40)
    apply(*flags)
    for text in ['"it\'s c:\\tmp/<a>" then', "CAFÉ", "éÉ", "認証", "пРИВЕТ", "😀", '"']:
        assert found(text) == [S], text
    assert found("cafe ") == found("timestamp") == []


@given(st.lists(st.sampled_from([b"ab", b"needle", b"\n", b"x" * 9]), max_size=12), st.integers(1, 9))
def test_the_picked_lines_do_not_depend_on_where_chunks_end(parts, size):
    data = b"".join(parts)
    chunks = (data[start : start + size] for start in range(0, len(data), size))
    assert list(Query("Needle").lines(chunks)) == [line for line in data.splitlines(True) if b"needle" in line]


def test_search_by_project_and_date_skips_tool_output(claude, archive):
    old, new = claude.session(90, "the token expired"), claude.session(20, "token again", cwd="/w/api")
    claude.write(f"{P}/{S}.jsonl", message(40, [{"type": "tool_result", "content": "token"}]))
    apply()
    assert found("token") == [new, old]
    assert found("token", "--project", "api") == found("token", "--since", stamp(30)) == [new]
    assert found("token", "--before", stamp(30)) == [old]
    assert "user: the token expired" in retain("archive", "search", "token").out


def test_search_takes_all_that_the_user_typed_and_no_notice(claude, archive):
    typed = Transcript(claude, 40).user("go").queue("enqueue", "mind the gap").queue("remove").attached("mind the gap")
    Transcript(claude, 40).user("<system-reminder>mind the gap</system-reminder>")
    apply()
    hits = retain("archive", "search", "mind the gap", "--json").json["results"]
    assert [(hit["session"], hit["speaker"], hit["matches"]) for hit in hits] == [(typed.id, "user", 1)]
    assert found("gap the") == []


def test_search_says_what_it_could_not_read(claude, archive):
    claude.session(40, "hay " * 700_000 + "needle " + "hay " * 700_000), claude.session(40, "needle " * 700_000)
    apply()
    assert len(found("needle", code=3)) == 1
    assert "over 4 MiB" in retain("archive", "search", "needle", code=3).out
