"""An undo takes its own change back, and keeps what was done since."""

from itertools import permutations

import pytest

from histories import restore, snapshot
from notes import line, note
from world import posix, retain

LINKS = "See [a](a.md) and [b](./b.md).\n"
LATER = "Written later.\n"


def retire(*words, **options):
    return retain("memory", "retire", "--yes", *words, **options)


def edit(memory, name, old, new):
    text = memory.files()[name].decode()
    assert old in text
    memory.write(name, text.replace(old, new))


def append(memory, name):
    memory.write(name, memory.files()[name] + LATER.encode())


@pytest.fixture
def linked(memory):
    memory.fill("abcd", "".join(map(line, "abcd")) + "\nBefore any release, read both [a](a.md) and then [b](b.md).\n")
    for stem in "abcd":
        memory.write(f"{stem}.md", note(body=f"About {stem}.\n{LINKS}"))
    return memory


@pytest.mark.parametrize("order", list(permutations("ab")))
@pytest.mark.parametrize("how", [["--reason", "x"], ["--into", "c"]])
def test_separate_retirements_are_undone_in_any_order_to_the_byte(linked, how, order):
    before = linked.files()
    retire("a", *how), retire("b", *how)
    for name in order:
        assert "Warning" not in retire(name, "--undo").out
        assert "dead-link" not in {rule for rule, _ in linked.findings()}
    assert linked.files() == before


@pytest.mark.parametrize("order", list(permutations("ab")))
@pytest.mark.parametrize("how", [["--reason", "x"], ["--into", "c"]])
def test_they_are_also_undone_around_a_later_edit(linked, how, order):
    retire("a", *how), retire("b", *how)
    edit(linked, "c.md", "description: what to know", "description: newer")
    for name in order:
        assert "Warning" not in retire(name, "--undo").out
    text = (linked / "c.md").read_text()
    assert text.startswith(note("newer", body="About c.\nSee [a]("))
    assert len(text.strip().splitlines()) == len(note(body="one\ntwo\n").splitlines())
    assert "retired/" not in text


def test_a_link_on_a_line_that_was_edited_or_written_since_leads_to_the_note_again(linked):
    retire("a", "--reason", "x")
    edit(linked, "c.md", "See [a]", "Do see [a]")
    edit(linked, "MEMORY.md", "any release", "each release")
    linked.write("e.md", note(body="As in [a](retired/a.md).\n"))
    retire("--undo")
    assert (linked / "c.md").read_text() == note(body=f"About c.\nDo s{LINKS[1:]}")
    assert (linked / "e.md").read_text() == note(body="As in [a](a.md).\n")
    assert linked.index.endswith("\n\nBefore each release, read both [a](a.md) and then [b](b.md).\n")


def test_lines_that_were_put_in_another_order_stay_in_it(linked):
    linked.write("c.md", note(body=f"{LINKS}Stop the database.\nMigrate.\n"))
    retire("a", "--reason", "x")
    edit(linked, "c.md", "Stop the database.\nMigrate.\n", "Migrate.\nStop the database.\n")
    edit(linked, "MEMORY.md", line("c") + line("d"), line("d") + line("c"))
    retire("--undo")
    assert (linked / "c.md").read_text() == note(body=f"{LINKS}Migrate.\nStop the database.\n")
    assert linked.index.startswith("".join(map(line, "abdc")))


def test_the_undo_of_a_restore_keeps_repeated_lines_in_their_places(linked):
    snapshot()
    newer = note(body="Newer.\n```\none\n```\n---\n```\ntwo\n```\n")
    linked.write("c.md", newer)
    restore("c")
    append(linked, "c.md")
    restore("--undo")
    assert (linked / "c.md").read_text() == newer + LATER


def test_where_a_later_edit_replaced_the_very_lines_it_stays_and_is_named(linked):
    snapshot()
    edit(linked, "c.md", "About c.", "Second.")
    restore("c")
    edit(linked, "c.md", "About c.", "Third.")
    (warning,) = restore("--undo", "--json").json["warnings"]
    assert "c.md were edited since" in warning
    assert (linked / "c.md").read_text() == note(body=f"Third.\n{LINKS}")


def test_a_split_is_not_undone_while_its_router_is_retired(linked):
    linked.write("c.md", note(body="## One\n\nFirst.\n\n## Two\n\nSecond.\n"))
    retain("memory", "split", linked / "c.md", "--yes")
    retire("c", "--reason", "x")
    assert "Bring it back first" in retain("memory", "split", linked / "c.md", "--undo", "--yes", code=1).err


@posix
def test_a_note_that_is_a_link_to_another_note_is_no_obstacle(linked):
    (linked / "alias.md").symlink_to("c.md")
    before = linked.files()
    retire("a", "--reason", "x")
    assert "(retired/a.md)" in (linked / "alias.md").read_text()
    retire("--undo")
    assert linked.files() == before
    assert (linked / "alias.md").is_symlink()
