"""The lines that retain writes into an index and a catalog."""

import pytest

from notes import line, note
from retain.memory.edit import note_entries
from retain.memory.edit.line_editor import LineEditor
from retain.memory.index.parsed import CATALOG, Index
from retain.memory.notes import store
from world import posix, retain

STYLES = {
    "links": "- [Plain](first-note.md) — a cue\n",
    "file names": "- first-note.md — a cue\n",
    "stems": "- first-note — a cue\n",
    "wikilinks": "- [[first-note]] — a cue\n",
    "a table": "| Note | When |\n|---|---|\n| `first-note.md` | a cue |\n",
}
ODD_NAMES = ["-dash.md", pytest.param("two\n# Forged.md", marks=posix), pytest.param("two\rlines.md", marks=posix)]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_note_with_an_odd_name_gets_one_line_that_leads_to_it(memory, name, style):
    memory.fill(["first-note"], STYLES[style])
    memory.write(name, note())
    retain("memory", "index", "--yes")
    assert len(memory.index.removeprefix(STYLES[style]).splitlines()) == 1
    assert Index(store.read(memory.path)).standing == {"first-note.md", name}


@pytest.mark.parametrize("flag", ["--rebuild", "--tiered"])
@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_generated_index_leads_to_a_note_with_an_odd_name(memory, name, flag):
    memory.fill(["first-note"])
    memory.write(name, note())
    retain("memory", "index", flag, "--yes")
    _, _, section = memory.index.partition("## Open work and other notes\n")
    assert [text[:2] for text in section.splitlines()] == ["- ", "- "]
    assert Index(store.read(memory.path)).standing == {"first-note.md", name}


@pytest.mark.parametrize("kind", ["project", "feedback"], ids=["in a section that is there", "in a new section"])
def test_a_catalog_that_is_extended_equals_one_that_is_made_anew(memory, kind):
    memory.fill(["b", "d (old)", "f"], line("b", "my own cue"))
    retain("memory", "index", "--tiered", "--yes")
    new_notes = ["a.md", "d.md", "e.md", "e2.md", "z.md"]
    for name in new_notes:
        memory.write(name, note(type=kind))
    index = Index(store.read(memory.path))
    assert (
        note_entries.extended_catalog(index, new_notes)
        == note_entries.generate_catalog(index)
        != index.store.files[CATALOG]
    )


def test_lost_pointers_of_shared_lines_come_back_in_their_order(memory):
    stems = ["note-a", "note-b", "note-c", "note-d", "note-e"]
    memory.fill(stems, "## Work\n\n- note-a.md (first), note-b.md\n- note-c.md, note-d.md\n\n## More\n- note-e.md\n")
    retain("memory", "snapshot")
    memory.index = "## Work\n\n## More\n- note-e.md, note-b.md, note-d.md\n"
    retain("memory", "index", "--yes")
    assert memory.index == "## Work\n\n- note-a.md (first)\n- note-c.md\n## More\n- note-e.md, note-b.md, note-d.md\n"


def test_a_line_can_be_added_after_one_that_was_dropped():
    editor = LineEditor(b"- a\n  more\n- b\n")
    editor.drop(1)
    editor.add(1, "- c")
    assert editor.data() == b"  more\n- c\n- b\n"
