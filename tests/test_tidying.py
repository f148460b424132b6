from datetime import timedelta

import pytest

from notes import line, note
from retain.system import units
from world import contents, retain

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


def test_the_report_sorts_by_kind_and_marks_a_guess(memory):
    memory.fill(["shop-12", "release", "pool", "tone", "twin-a", "twin-b"])
    memory.write("shop-12.md", note(status="done", type="project"))
    memory.write("release.md", note(body="1. Tag.\n2. Build.\n3. Push.\n"))
    memory.write("pool.md", note(body="src/db/pool.py calls connect() once.\n"))
    memory.write("tone.md", "---\ndescription: x\nmetadata:\n  type: feedback\n---\n")
    for name, end in (("twin-a.md", "quietly"), ("twin-b.md", "silently")):
        memory.write(name, note(body=f"The nightly export drops rows whose currency column is empty, {end}.\n"))
    report = retain("memory", "report", "--json").json
    assert {kind["kind"]: (kind["notes"], kind["guessed"]) for kind in report["kinds"] if kind["kind"] != "other"} == {
        "finished-work": (["shop-12.md"], []),
        "procedure": (["release.md"], ["release.md"]),
        "code-fact": (["pool.md"], ["pool.md"]),
        "rule": (["tone.md"], []),
    }
    assert sum(kind["bytes"] for kind in report["kinds"]) == len(memory.index.encode())
    assert report["duplicates"] == [["twin-a.md", "twin-b.md"]]
    assert "release.md (a guess)" in retain("memory", "report").out


def test_the_report_forecasts_and_sees_a_sawtooth_and_a_stale_description(memory, monkeypatch):
    start = units.now()
    for day, hook in enumerate(["a long hook " * 5] * 4 + ["short"]):
        monkeypatch.setattr(units, "now", lambda day=day: start + timedelta(days=day))
        stems = [f"n{number}" for number in range(100 + 4 * day)]
        memory.fill(stems, "".join(line(stem, hook) for stem in stems))
        retain("memory", "snapshot")
    memory.write("n0.md", note(body="Now it is about something else entirely.\n"))
    memory.write("n1.md", note("described anew", "Now it is about something else entirely.\n"))
    report = retain("memory", "report", "--json").json
    assert (report["days_left"], len(report["sawtooth"]), report["stale_descriptions"]) == (21, 1, ["n0.md"])
    assert "A sawtooth" in retain("memory", "report").out


def test_5000_notes_pass_the_check_in_two_tiers(memory):
    for number in range(5000):
        fields = {"index": "always"} if number == 4999 else {"type": "feedback" if number % 100 == 0 else "project"}
        memory.write(f"payment-gateway-retry-{number:04}.md", note(f"case {number}", **fields))
    retain("memory", "index", "--tiered", "--yes")
    checked = memory.check("--strict")
    assert (checked["findings"], checked["index"]["headroom_entries"] > 50) == ([], True)
    assert all(f"retry-{number:04}.md" in memory.index for number in [4999, *range(0, 5000, 100)])
    assert "search generated/CATALOG.md" in memory.index


def test_the_check_holds_both_tiers(memory):
    memory.fill(["a"])
    retain("memory", "index", "--tiered", "--yes")
    memory.write("b.md", note())
    memory.index += line("b") + "#\n" * 140
    assert memory.findings() == [("tier-over-budget", "MEMORY.md"), ("not-in-catalog", "b.md")]
    retain("memory", "index", "--yes")
    assert memory.findings() == [("tier-over-budget", "MEMORY.md")]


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
