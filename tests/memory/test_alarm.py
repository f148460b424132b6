from histories import STEMS, restore, snapshot
from notes import line, note
from world import retain


def test_a_compaction_that_dropped_pointers(memory):
    memory.fill(
        STEMS, "# Index\r\n\r\n## Old\r\n" + "".join(line(s, "in my own words") for s in STEMS).replace("\n", "\r\n")
    )
    before = memory.files()
    snapshot()
    memory.index = "".join(text for text in memory.index.splitlines(True) if "(n1" not in text and "(n0" not in text)
    assert len([rule for rule, _ in memory.findings() if rule == "pointer-lost"]) == 12
    snapshot()
    retain("memory", "check", code=1)
    retain("memory", "index", "--yes")
    assert memory.files() == before


def test_a_pointer_that_moved_to_a_second_index_is_not_lost_but_a_mere_link_is_no_listing(memory):
    memory.fill(["a", "b", "c"])
    snapshot()
    memory.write("a.md", note(body="Some words.\nMore words, and see [[c]].\n"))
    memory.write("more.md", line("b"))
    memory.index = line("a") + "- more.md\n"
    assert memory.findings() == [("pointer-lost", "c.md")]


def test_losses_add_up_across_snapshots_until_they_are_accepted(memory):
    memory.fill(STEMS)
    snapshot()
    for number, stem in enumerate(STEMS[:16]):
        (memory / f"{stem}.md").write_bytes(b"") if number % 2 else (memory / f"{stem}.md").unlink()
        assert retain("memory", "snapshot", "--json").json["stores"][0]["alarm"] is (number == 15)
    snapshot("--accept")
    assert "store-emptied" not in dict(memory.findings())
    assert restore("--json").json["written"] is False


def test_renaming_every_note_is_no_loss(memory):
    memory.fill(STEMS)
    snapshot()
    for stem in STEMS:
        (memory / f"{stem}.md").rename(memory / f"x-{stem}.md")
    assert "store-emptied" not in dict(memory.findings())
