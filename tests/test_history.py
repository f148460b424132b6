import os
import shutil
import subprocess
from pathlib import Path

import pytest

from notes import line, note
from world import ANYWHERE, posix, retain

STEMS = [f"n{number}" for number in range(30)]


def snapshot(*words):
    return retain("memory", "snapshot", "--json", *words).json["stores"][0]["snapshot"]


def log(*words):
    return retain("memory", "log", "--json", *words).json["snapshots"]


def restore(*words, **options):
    return retain("memory", "restore", "--yes", *words, **options)


def history():
    return Path(os.environ["RETAIN_DATA_DIR"], "history.git")


def test_a_store_that_was_moved_away_and_replaced_by_an_empty_folder(memory, home):
    retain("hooks", "install", "--yes")
    memory.fill(STEMS)
    memory.write("sub/é.md", b"caf\xe9\r\n"), memory.write("diagram.png", b"\x89PNG\0")
    memory.index += "- sub/é.md\n"
    before = memory.files()
    memory.hook("SessionStart")
    memory.path.rename(home / "away")
    assert memory.findings("--all") == [("store-emptied", str(memory.path))]
    memory.path.mkdir()
    assert "retain memory restore" in memory.hook("SessionStart")["systemMessage"]
    assert "retain memory restore" in retain("status").out
    assert "Another store" in memory.told("SessionStart", cwd=str(home))
    restore()
    assert memory.files() == before
    assert ("store-emptied", str(memory.path)) not in memory.findings()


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


def test_a_line_that_vanished_among_eight_sessions(memory):
    retain("hooks", "install", "--yes")
    memory.fill(["a", "b", "c"])
    before = memory.files()
    memory.hook("SessionStart")
    memory.index = line("a") + line("c")
    assert "left the index: b.md" in memory.wrote("MEMORY.md", session_id="s-7")
    vanished, _ = log("--pointer", "b")
    assert (vanished["pointers_lost"], vanished["session"]) == (["b.md"], "s-7")
    assert "-- [B](b.md)" in retain("memory", "diff").out
    restore("MEMORY.md")
    assert memory.files() == before


def test_a_pointer_that_moved_to_a_second_index_is_not_lost_but_a_mere_link_is_no_listing(memory):
    memory.fill(["a", "b", "c"])
    snapshot()
    memory.write("a.md", note(body="Some words.\nMore words, and see [[c]].\n"))
    memory.write("more.md", line("b"))
    memory.index = line("a") + "- more.md\n"
    assert memory.findings() == [("pointer-lost", "c.md")]


def test_the_alarm_outlasts_snapshots_and_restore_keeps_what_was_written_since(memory):
    memory.fill(STEMS)
    before = memory.files()
    snapshot()
    shutil.rmtree(memory.path)
    for count in (1, 40):
        memory.fill([f"new{number}" for number in range(count)])
        snapshot()
        assert memory.findings() == [("store-emptied", str(memory.path))]
    since = memory.files()
    retain("memory", "index", "--yes", code=1)
    retain("memory", "restore", code=1)
    restore()
    assert memory.files() == before | since | {"MEMORY.md": before["MEMORY.md"] + since["MEMORY.md"]}
    assert memory.findings() == []
    restore("--undo")
    assert memory.files() == since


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


def test_a_note_and_its_line_that_both_vanish(memory):
    memory.fill(["a", "b", "c"])
    before = memory.files()
    snapshot()
    (memory / "b.md").unlink()
    memory.index = line("a") + line("c")
    assert memory.findings() == []
    assert log()[0]["removed"] == ["b.md"]
    snapshot()
    for words in ([], ["b"]):
        restore(*words)
        assert memory.files() == before
        restore("--undo")
        assert not (memory / "b.md").exists()


def test_restore_by_snapshot_and_by_time(memory):
    memory.fill(["a", "b"])
    first, original = snapshot(), memory.files()
    memory.write("a.md", note("second")), memory.write("b.md", note("second")), memory.write("c.md", note())
    memory.index = line("c") + line("a", "reworded")
    snapshot()
    memory.write("a.md", note("third"))
    restore("a.md", "--at", "0h")
    assert memory.files()["a.md"] == note("second").encode()
    restore(first)
    assert memory.files() == original | {"c.md": note().encode(), "MEMORY.md": "".join(map(line, "abc")).encode()}
    assert "no snapshot from" in restore("--at", "2001-01-01", code=1).err
    assert "has no 'zzz'" in restore("zzz", code=1).err
    assert [entry["reason"] for entry in log("a")] == ["restore", "restore", "before restore", "snapshot", "snapshot"]


def test_an_unchanged_store_adds_nothing_and_nothing_is_added_to_it(memory):
    memory.fill(["a"])
    before = memory.files()
    assert snapshot()
    assert snapshot() is None
    assert (len(log()), memory.files()) == (1, before)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_accepts_the_history_which_is_exact_and_holds_stores_alone(memory, home, monkeypatch):
    (home / ".gitconfig").write_text("[core]\nautocrlf = true\n[commit]\ngpgsign = true\n")
    memory.fill(STEMS)
    for name in (".gitignore", ".git/config", "a.jsonl", "settings.json"):
        memory.write(name, "*\n")
    memory.write("a-b/crlf.md", "a\r\nb\n"), memory.write("a-b.md", "sorts before the folder")
    memory.claude.session(1), memory.claude.write(".credentials.json")

    def git(*words):
        return subprocess.run(["git", "--git-dir", history(), *words], capture_output=True, check=True).stdout

    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        snapshot()
    git("gc", "-q")
    memory.write("n0.md", "changed")
    snapshot()
    assert git("fsck", "--strict") == b""
    assert len(git("log", "--oneline").splitlines()) == 2
    assert git("show", "HEAD:a-b/crlf.md") == b"a\r\nb\n"
    assert len(git("ls-tree", "-r", "HEAD").splitlines()) == len(STEMS) + 4


def test_init_and_apply_take_snapshots(memory, home):
    memory.fill(["a"])
    retain("init", "--archive", home / "a", *ANYWHERE, "--yes")
    memory.fill(["a", "b"]), memory.claude.session(40)
    retain("apply", "--yes")
    assert [entry["reason"] for entry in log()] == ["before apply", "init"]


def test_the_mirror_outlives_the_disk_and_a_history_begun_anew(memory, archive):
    memory.fill(STEMS)
    before = memory.files()
    retain("schedule", "install", "--backend", "schtasks", "--yes")
    retain("schedule", "run")
    shutil.rmtree(history()), shutil.rmtree(memory.path)
    assert "--from ARCHIVE" in restore(code=1).err
    memory.fill(["new"])
    retain("schedule", "run")
    restore("--from", archive)
    assert memory.files() == before | {
        "new.md": memory.files()["new.md"],
        "MEMORY.md": before["MEMORY.md"] + line("new").encode(),
    }


def test_a_damaged_history_is_named_and_stops_no_other_work(memory, archive):
    memory.fill(["a"])
    snapshot()
    for path in history().glob("objects/??/*"):
        path.chmod(0o600), path.write_bytes(b"junk")
    assert memory.findings() == [("history-unreadable", str(memory.path))]
    assert "is damaged" in retain("memory", "log", code=1).err
    memory.claude.session(40)
    assert "is damaged" in retain("apply", "--yes").out


def test_a_note_written_anew_since_the_loss_keeps_its_new_line(memory):
    memory.fill(list("abcd"))
    snapshot()
    shutil.rmtree(memory.path)
    memory.fill(["b"], line("b", "now on port 9999"))
    restore()
    assert memory.index == line("a") + line("b", "now on port 9999") + line("c") + line("d")


@posix
def test_a_broken_link_is_not_recorded_as_a_loss(memory, home):
    memory.fill(["a"])
    snapshot()
    memory.path.rename(home / "away")
    memory.path.symlink_to(home / "unplugged")
    assert "broken link" in retain("memory", "snapshot", code=1).out
    assert len(log()[1:]) == 1
