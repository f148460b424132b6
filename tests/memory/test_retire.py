from itertools import permutations

import pytest

from histories import log
from notes import line, note, run_as_printed
from retain.base import units
from retain.base.markdown import front_matter
from world import Keyboard, contents, posix, retain

TICKET = "- [ ] tell support\nWho owns the retry?\nNever replay refunds.\nSee [b](b.md) and [spec](../../spec.md).\n"


def retire(*words, **options):
    return retain("memory", "retire", "--yes", *words, **options)


@pytest.fixture
def store(memory):
    memory.fill(["a", "b", "c", "d-e"], "# M\r\n- [A](a.md) — port 6543\r\n- [B](b.md)\r\nMore: c (rare) · d-e\r\n")
    memory.write("a.md", "\ufeff" + note("the ticket", TICKET).replace("\n", "\r\n"))
    memory.write("b.md", note(body="Details in [the ticket](a.md#end) and [[a]]. `[code](a.md)`\n"))
    return memory


def test_retire_shows_what_is_live_and_keeps_links_resolving(store):
    shown = retain("memory", "retire", "a", "--reason", "done", code=1).out
    for said in ("to-do: - [ ] tell", "question: Who", "rule: Never", "index fact: port 6543", "linked from: b.md"):
        assert said in shown
    retire("a", "--reason", "shipped: 2.3", "--lift-into", "c")
    files = {name: data.decode() for name, data in store.files().items()}
    assert "a.md" not in files
    assert "(a.md)" not in store.index
    assert "- [A](a.md) — port 6543" in files["retired/INDEX.md"]
    assert f'retired: {units.day(units.now())}\r\nretired_reason: "shipped: 2.3"' in files["retired/a.md"]
    assert "[b](../b.md) and [spec](../../../spec.md)" in files["retired/a.md"]
    assert "[the ticket](retired/a.md#end) and [[a]]. `[code](a.md)`" in files["b.md"]
    assert all(text in files["c.md"] for text in ("tell support", "Never replay refunds.", "port 6543"))
    assert store.findings() == []


@pytest.mark.parametrize(
    "words",
    [
        ["a", "--reason", "x"],
        ["a", "b", "c", "d-e", "--reason", "x"],
        ["c", "--reason", "x", "--lift-into", "b"],
        ["a", "c", "--into", "b"],
        ["a", "--to-skill"],
        ["a", "--to-repo", "a.md"],
    ],
)
@pytest.mark.parametrize("tiered", [False, True])
def test_retire_then_undo_is_byte_identical(store, words, tiered):
    if tiered:
        retain("memory", "index", "--tiered", "--yes")
    before, known = store.files(), store.findings()
    retire(*words)
    assert set(store.findings()) <= set(known)
    retire("--undo")
    assert (store.files(), contents(store.project)) == (before, {})
    assert not (store / "retired").exists()
    assert store.findings() == known


def test_one_note_comes_back_alone_and_later_lines_stay(store):
    before = store.files()
    retire("a", "c", "--reason", "x")
    store.write("z.md", note())
    store.index += line("z")
    retire("a", "--undo"), retire("c.md", "--undo")
    assert store.files() == before | {"z.md": note().encode(), "MEMORY.md": before["MEMORY.md"] + line("z").encode()}
    assert "no retirement of a.md" in retire("a", "--undo", code=1).err


def test_a_merge_carries_the_text_and_records_where_from(store):
    retire("a", "--into", "b"), retire("c", "--into", "b")
    merged = (store / "b.md").read_text()
    assert "merged_from: a.md, c.md\n" in merged
    assert all(text in merged for text in ("the ticket", "Never replay refunds.", "port 6543", "All about c."))


def test_a_skill_or_a_file_overwrites_nothing_and_an_edited_one_outlasts_the_undo(store):
    (store.project / "facts.md").write_text("mine")
    assert "never overwritten" in retire("a", "--to-repo", "facts.md", code=1).err
    assert (store / "a.md").exists()
    retire("d-e", "--to-skill")
    skill = store.project / ".claude/skills/d-e/SKILL.md"
    assert skill.read_text() == "---\nname: d-e\ndescription: what to know\n---\n\nAll about d-e.\n"
    skill.write_text("improved")
    assert "was edited since" in retire("--undo").out
    assert skill.read_text() == "improved"


def test_notes_are_taken_only_by_name_and_with_a_reason(store):
    retire("a", code=2), retire("--reason", "x", code=2), retire("a", "--into", "a", code=2)
    for name in ("*.md", "MEMORY.md", "../a"):
        assert "has no note" in retire(name, "--reason", "x", code=1).err


def test_retire_changes_nothing_that_is_not_a_link_or_the_notes_own_entry(memory):
    body = "[^1]: Priya said so\n[Note]: restart the box\nhandlers[name](event)\n"
    prose = "All releases go through Priya and need two approvals (background in [[a]]).\n"
    memory.fill(["a", "b"], line("b") + line("a", "see also [B](b.md)") + "  - only on port 6543\n" + prose)
    memory.write("a.md", note(body=body))
    assert "index fact: only on port 6543" in retire("a", "--reason", "x").out
    assert (memory / "retired/a.md").read_text().endswith(body)
    assert memory.index == line("b") + prose


def test_live_items_as_people_write_them(memory):
    memory.fill(["a"])
    live = [
        "TODO(priya): fix cron",
        "Don’t touch prod",
        "本番では絶対に実行しないこと。",
        "Never run on prod",
        "- call Bo today",
    ]
    memory.write(
        "a.md",
        note(body="\n".join(live[:3]) + "\n### Never run on prod\n## Next steps\n- call Bo\n  today\n- [x] eat\n"),
    )
    assert [item["text"] for item in retire("a", "--reason", "x", "--json").json["live"]] == live


def test_retiring_a_second_index_orphans_nothing(memory):
    memory.fill(["a", "b"], "- [[sub]]\n")
    memory.write("sub.md", line("a") + line("b"))
    retire("sub", "--reason", "x")
    assert memory.findings() == []


def test_undoing_out_of_order_or_after_a_restore(memory):
    memory.fill(["a", "b", "c"])
    before = memory.files()
    retire("a", "b", "--reason", "x")
    retire("a", "--undo"), retire("b", "--undo")
    assert memory.files() == before
    retire("a", "--reason", "x")
    retain("memory", "restore", "a", "--yes")
    retire("a", "--undo")
    assert memory.files() == before


@pytest.mark.parametrize("order", list(permutations("abc")))
@pytest.mark.parametrize("how", [["--reason", "x"], ["--to-skill"], ["--into", "d-e"]])
def test_the_notes_of_one_command_come_back_in_any_order(store, how, order):
    before = store.files()
    retire("a", "b", "c", *how)
    for name in order:
        retire(name, "--undo")
        assert (store / f"{name}.md").exists()
        assert not {"dead-link", "dangling-pointer", "unreferenced-note"} & {rule for rule, _ in store.findings()}
    assert (store.files(), contents(store.project)) == (before, {})


def test_nothing_is_retired_if_one_note_is_edited_during_the_question(store):
    def edit():
        store.write("b.md", "newer")

    before = store.files()
    refused = retain("memory", "retire", "a", "b", "--to-skill", stdin=Keyboard("y\n", edit), code=1)
    assert "b.md changed meanwhile. Nothing was written." in " ".join(refused.err.split())
    assert store.files() == before | {"b.md": b"newer"}
    assert list(store.project.iterdir()) == []


@pytest.mark.parametrize(
    ("how", "header"),
    [(["--reason", "x"], {"successor": "b.md"}), (["--into", "c"], {"successor": "c.md", "earlier_successor": "b.md"})],
)
def test_what_a_note_says_of_its_successor_is_kept(store, how, header):
    store.write("a.md", note(successor="b.md", retired_reason="my own"))
    retire("a", *how)
    fields = front_matter.fields((store / "retired/a.md").read_text())
    assert fields.items() >= (header | {"earlier_retired_reason": "my own"}).items()


@pytest.mark.parametrize(
    "name", ["-dash.md", "it's (b).md", *(pytest.param(odd, marks=posix) for odd in ("$HOME.md", "2\nRetired all.md"))]
)
def test_the_undo_that_is_printed_runs_for_any_name(store, name):
    store.write(name, note())
    retain("memory", "index", "--yes")
    before = store.files()
    said = retire("--reason", "x", "--", name).out
    assert "\nRetired all" not in said
    _, _, command = said.partition("To undo:\n")
    assert run_as_printed(f"{command.strip()} --yes").returncode == 0
    assert store.files() == before


@pytest.mark.parametrize("words", [["retire", "huge", "--reason", "x"], ["retire", "a", "--into", "huge"]])
def test_a_note_that_is_too_large_is_refused_for_that(store, words):
    with (store / "huge.md").open("wb") as file:
        file.truncate(50 * 2**20)
    refusal = " ".join(retain("memory", *words, "--yes", code=1).err.split())
    assert "huge.md" in refusal
    assert "16 MiB" in refusal


@posix
def test_nothing_is_written_through_a_folder_of_the_store_that_leads_out_of_it(store, home):
    (home / "elsewhere").mkdir()
    (store / "retired").symlink_to(home / "elsewhere")
    assert "outside the store" in " ".join(retire("a", "--reason", "x", code=1).err.split())
    assert list((home / "elsewhere").iterdir()) == []
    assert (store / "a.md").exists()


def test_the_history_has_the_files_that_were_written_outside_the_store(store):
    retire("c", "--to-repo", "c.md")
    assert log()[0]["outside"] == [str(store.project / "c.md")]
    retire("--undo")
    assert log()[0]["outside"] == [str(store.project / "c.md")]
