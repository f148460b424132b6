import os
import stat
import subprocess
import sys
from contextlib import redirect_stdout
from html.parser import HTMLParser
from unittest import mock

import pytest
from markdown_it import MarkdownIt
from test_first_use import read_all

from retain.cli.app import run
from retain.cli.ui.page import Page, cells
from transcripts import Transcript, hostile_session, run_printed, shown
from world import APP, Keyboard, apply, contents, posix, retain


@pytest.fixture
def session(claude):
    session = Transcript(claude, 40).user("fix the build").agent("Looking.\n\n```python\ndef main(): pass\n```")
    session.bash("make test", "3 tests failed").bash("make test", "all pass")
    session.call("Edit", file_path="/work/app/a.py", old_string="same\nlimit = 1", new_string="same\nlimit = 2").output(
        "ok"
    )
    session.call("Edit", file_path="/work/app/b.py", old_string="x", new_string="y").output("no match", is_error=True)
    return session.call("Read", file_path="/work/app/c.py").output("text").agent("Fixed.")


def test_it_opens_with_the_facts_folds_the_calls_and_ends_with_the_way_to_resume(session):
    opening, _, rest = retain("show", session.id[:8]).out.partition("#1 You")
    assert opening.startswith("fix the build\n")
    assert all(text in opening for text in (APP, "Commands run: 1\n  make test", "Files changed: 1\n  /work/app/a.py"))
    assert "#3 Bash  make test\n#5 Bash  make test\n#7 Edit  /work/app/a.py\n#9 Edit (failed)  /work/app/b.py" in rest
    assert "3 tests failed" not in rest
    assert rest.endswith(f"claude --resume {session.id}\n")
    assert (shown(session)["commands"], shown(session)["files"]) == (["make test"], ["/work/app/a.py"])


def test_all_unfolds_each_call_with_its_output_and_its_diff(session):
    out = retain("show", session.id, "--all").out
    assert "#4 Output\n  3 tests failed" in out
    assert "   same\n  -limit = 1\n  +limit = 2" in out


def test_at_gives_the_part_around_a_message_and_unfolds_only_that(session):
    out = retain("show", session.id, "--at", "4").out
    assert ["3 tests failed" in out, "all pass" in out, "Fixed." in out] == [True, False, False]
    assert [message["n"] for message in shown(session, "--at", "13")["messages"]] == list(range(7, 14))
    assert "has 13 messages" in retain("show", session.id, "--at", "14", code=2).err


def test_brief_bounds_what_a_place_prints(claude):
    session = Transcript(claude).user("long " * 9000).spilled("line\n" * 90_000)
    assert len(retain("show", session.id, "--at", "3", "--brief").out) < 10_000
    assert len(retain("show", session.id, "--at", "3").out) > 450_000


def test_outputs_that_come_in_another_order_stay_with_their_calls(claude):
    session = Transcript(claude)
    slow = session.call("Bash", command="slow").last_call
    session.bash("quick", "quick result").output("slow result", call=slow)
    out = retain("show", session.id, "--all").out
    assert out.index("slow result") < out.index("#2 Bash") < out.index("quick result")


def test_an_archived_session_is_read_where_it_lies(session, claude, archive, home):
    live = shown(session)["messages"]
    apply("--compress")
    before = contents(home)
    assert (shown(session)["messages"], shown(session)["where"]) == (live, "archive")
    assert contents(home) == before
    run_printed(shown(session)["resume"][0], "--yes")
    assert session.file.exists()


def test_a_name_that_fits_no_session_or_two_says_so(claude):
    for end in "12":
        Transcript(claude, id=f"0a1b2c3d-0000-4000-8000-00000000000{end}").user("hello")
    assert "retain search" in retain("show", "ffff", code=1).err
    assert "Give more of the id" in retain("show", "0a1b", code=1).err


@pytest.mark.parametrize(("name", "start"), [("a.html", "<!DOCTYPE"), ("a.md", "# fix the"), ("a.txt", "fix the")])
def test_out_goes_by_its_name_and_overwrites_nothing(session, home, name, start):
    retain("show", session.id, "--out", name)
    written = (home / name).read_text(encoding="utf-8")
    assert written.startswith(start)
    assert "overwrites nothing" in retain("show", session.id, "--out", name, "--format", "md", code=1).err
    assert (home / name).read_text(encoding="utf-8") == written
    assert os.name == "nt" or stat.S_IMODE((home / name).stat().st_mode) == 0o600
    assert "Cannot write" in retain("show", session.id, "--out", f"missing/{name}", code=1).err


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, value in attributes if not (name == "href" and value.startswith("#m"))}

    def handle_data(self, data):
        self.text += data


def test_the_page_folds_calls_shows_diffs_and_highlights_code(session):
    page = retain("show", session.id, "--format", "html").out
    assert '<details class="call" id="m3">' in page
    assert "<del>-limit = 1</del><ins>+limit = 2</ins>" in page
    assert '<span class="k">def</span>' in page


@pytest.mark.parametrize("form", ["html", "md"])
def test_transcript_text_stays_text_in_an_export(claude, form):
    out = retain("show", hostile_session(claude).id, "--all", "--format", form).out
    page = Elements(out if form == "html" else MarkdownIt("js-default", {"html": True}).render(out))
    assert not page.tags & {"script", "img", "iframe", "link", "svg", "base"}
    assert page.attributes <= {"charset", "http-equiv", "content", "name", "class", "id", "open"}
    assert page.text.count("<script>document.title='run'</script>") >= 8
    assert "The end." in page.text


def test_transcript_text_stays_text_in_the_terminal(claude):
    out = retain("show", hostile_session(claude).id, "--all").out
    assert not set(out) & set("\x1b\x07\r\u202e")
    assert "\n#99 You" not in out


@posix
def test_in_a_terminal_it_goes_through_the_pager(session, home):
    reader, terminal = os.openpty()
    variables = os.environ | {"PAGER": f"head -n 1 > {home}/paged"}
    session.user("long " * 100_000)
    with subprocess.Popen(
        [sys.executable, "-m", "retain", "show", session.id],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        env=variables,
    ) as process:
        os.close(terminal)
        assert read_all(reader) == b""
    assert process.returncode == 0
    assert "fix the build" in (home / "paged").read_text()


def test_wide_characters_are_wrapped_to_the_terminals_width(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    page, text = Page(Keyboard("")), "缓存 is a cache, " + "请求" * 50
    page.say(text, indent="  "), page.highlighted("", text, [], indent="  ")
    assert max(map(cells, page.text.splitlines())) == 40
    assert "".join(page.text.split()) == "".join(text.split()) * 2


def test_a_pager_that_is_not_installed_is_passed_over(session, monkeypatch):
    monkeypatch.setenv("PAGER", "no-such-pager"), monkeypatch.setenv("PATH", "")
    with redirect_stdout(Keyboard("")) as terminal, mock.patch("sys.stdin", Keyboard("")):
        run(["show", session.id])
    assert session.id in terminal.getvalue()


def test_the_opening_has_a_limit_and_says_when_it_is_reached(claude, monkeypatch):
    monkeypatch.setattr("retain.search.conversation.MOST_LISTED", 2)
    session = Transcript(claude).bash("a").bash("b").bash("a")
    assert shown(session)["warnings"] == []
    answer = shown(session.bash("c"))
    assert (answer["commands"], len(answer["warnings"])) == (["a", "b"], 1)
