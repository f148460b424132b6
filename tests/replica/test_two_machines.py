"""A machine replaces only its own files, nothing goes back in time, and what is forgotten stays so."""

import os
import shutil
from contextlib import contextmanager

import pytest
from moves import configure_remotes, flip_a_bit, needs_rclone, project, store_of

from copies import add_line, transcript
from notes import line, note
from retain.base import machine, own_folders
from setups import checks
from world import ANYWHERE, Claude, contents, environment, posix, retain

pytestmark = needs_rclone


class Pair:
    """Ann's machine is the usual one. Bo's has the same projects, and an archive of its own."""

    def __init__(self, home, monkeypatch):
        self.cloud, self._home, self._monkeypatch = home / "cloud", home.parent / "bo", monkeypatch
        self.remote = f"plain:{self.cloud}"
        self.bo = Claude(self._home / ".claude")
        self.app = home.parent / "app"

    @contextmanager
    def on_bo(self):
        with self._monkeypatch.context() as patch:
            for name, value in environment(self._home).items():
                patch.setenv(name, value)
            patch.setattr(machine.socket, "gethostname", lambda: "bo")
            if not os.path.exists(os.environ["RCLONE_CONFIG"]):
                configure_remotes(self._home / "vault")
            yield

    def recover(self):
        with self.on_bo():
            return retain("recover", "--from", self.remote, *ANYWHERE, "--allow-unencrypted", "--yes", "--json").json

    @property
    def replica(self):
        return {name: data for name, (data, _, _) in contents(self.cloud).items()}


@pytest.fixture
def pair(claude, archive, home, monkeypatch, quick_rclone):
    configure_remotes(home / "vault")
    pair = Pair(home, monkeypatch)
    os.utime(archive / "retain-archive.json", (10**9, 10**9))  # or both archives may be from the same second
    retain("init", "--replica", pair.remote, "--allow-unencrypted", "--copy-recent", "--yes")
    return pair


def work_is_pushed(*words):
    retain("apply", "--yes", *words), retain("archive", "push")


def test_a_second_recovery_brings_later_work_and_changes_nothing_else(claude, pair):
    memory = project(claude, pair.app, ["a", "b", "c", "d"])
    memory.index = "# Notes\n\n## Habits\n" + memory.index
    going_on = claude.session(1, "first words")
    work_is_pushed(), pair.recover()
    there = pair.bo / memory.path.relative_to(claude.root)
    (there / "b.md").write_text(note(body="Bo's version.")), (there / "c.md").unlink()
    (there / "MEMORY.md").write_text((there / "MEMORY.md").read_text().replace(line("c"), ""))
    memory.write("a.md", note(body="Ann's later version.")), memory.write("e.md", note())
    memory.index += line("e")
    add_line(claude, going_on, "later words"), (later := claude.session(40, "an old one"))
    work_is_pushed(), pair.recover()
    notes = store_of(pair.bo, pair.app)
    assert sorted(notes) == ["MEMORY.md", "a.md", "b.md", "d.md", "e.md"]
    assert (b"Ann's later" in notes["a.md"], b"Bo's" in notes["b.md"]) == (True, True)
    assert notes["MEMORY.md"].decode() == memory.index.replace(line("c"), "")
    with pair.on_bo():
        assert ("later words" in retain("show", going_on).out, "an old one" in retain("show", later).out) == (
            True,
            True,
        )
        assert retain("archive", "verify", "--json").json["ok"]
    before = pair.bo.contents(), contents(pair.bo.root.parent / "retain-archive/copies")
    pair.recover()
    assert (pair.bo.contents(), contents(pair.bo.root.parent / "retain-archive/copies")) == before


def test_a_push_never_takes_another_machines_work_back_or_revives_what_it_forgot(claude, pair):
    going_on, in_a_copy, in_a_run = claude.session(1), claude.session(1, "hunter2"), claude.session(40, "hunter2")
    project(claude, pair.app, ["a"]), claude.session(40)
    work_is_pushed(), pair.recover()
    add_line(claude, going_on, "later words"), work_is_pushed()
    retain("archive", "forget", in_a_copy, "--yes"), retain("archive", "forget", in_a_run, "--yes")
    anns = pair.replica
    with pair.on_bo():
        retain("archive", "push", "--thorough")
        assert retain("search", "hunter2", "--json", code=None).json["results"] == []
        assert retain("archive", "verify", "--json").json["ok"]
    assert anns.items() <= pair.replica.items()
    everywhere = [
        *pair.replica.values(),
        *(data for data, _, _ in contents(pair.bo.root.parent / "retain-archive").values()),
    ]
    assert not any(b"hunter2" in data for data in everywhere)


def test_what_was_pruned_does_not_return_to_the_replica(claude, pair, wait):
    id = claude.session(1)
    work_is_pushed(), pair.recover(), work_is_pushed("--older-than", "1h"), wait(1)
    retain("archive", "prune", "--older-than", "0d", "--yes")
    with pair.on_bo():
        retain("archive", "push", "--thorough")
    assert not [name for name in pair.replica if id in name]


def test_a_forget_ends_though_another_machine_has_pruned_its_run(claude, pair, wait):
    id = claude.session(40)
    work_is_pushed(), pair.recover(), wait(1)
    with pair.on_bo():
        retain("archive", "prune", "--older-than", "0d", "--yes")
    retain("archive", "forget", id, "--yes")
    assert checks()["replica"]["ok"]


def test_a_new_remote_gets_all_of_the_archive_from_any_machine(claude, pair, home):
    project(claude, pair.app, ["a"]), claude.session(1), claude.session(40)
    work_is_pushed(), pair.recover()
    with pair.on_bo():
        retain("init", "--replica", f"plain:{home / 'new'}", "--allow-unencrypted", "--yes")
    assert contents(home / "new").keys() == contents(pair.bo.root.parent / "retain-archive").keys() - {"retain.lock"}


def test_a_new_machine_is_pointed_to_recover_before_it_sends_anything(claude, pair):
    project(claude, pair.app, ["a"]), work_is_pushed()
    before = pair.replica
    with pair.on_bo():
        words = ["--archive", pair.bo.root.parent / "a", *ANYWHERE, "--replica", pair.remote, "--allow-unencrypted"]
        assert "retain recover --from" in retain("init", *words, "--yes", code=1).err
    assert pair.replica == before


def test_an_archive_from_a_backup_does_not_take_the_replica_back(claude, archive, pair, home):
    id = claude.session(1)
    work_is_pushed(), shutil.copytree(archive, home / "backup")
    add_line(claude, id, "later words"), work_is_pushed()
    (claude / transcript(id)).unlink(), shutil.rmtree(archive), shutil.copytree(home / "backup", archive)
    (own_folders.data_dir() / "replica.json").unlink()
    before = pair.replica
    assert "later state" in retain("archive", "push", code=None).out
    assert pair.replica == before
    retain("recover", "--from", pair.remote, "--yes"), retain("archive", "push")
    assert "later words" in retain("show", id).out


def test_a_recovery_offers_only_the_sessions_that_were_in_use(claude, pair):
    claude.session(2, sidecars=False), claude.session(2, sidecars=False), work_is_pushed()
    in_use = claude.session(0, sidecars=False)
    work_is_pushed("--older-than", "1d"), pair.recover()
    with pair.on_bo():
        (copies,) = (each["id"] for each in retain("archive", "list", "--json").json["copies"])
        retain("archive", "restore", "--vanished", "--run", copies, "--yes")
    assert list(pair.bo.contents()) == [transcript(in_use)]


def test_a_recovery_onto_the_same_notes_changes_nothing(claude, pair):
    for each in (claude, pair.bo):
        memory = project(each, pair.app, ["a", "b"])
        memory.index = f"# Notes\n\n## One\n{line('a')}\n## Two\n{line('b')}"
    work_is_pushed()
    before = pair.bo.contents()
    pair.recover()
    assert pair.bo.contents() == before


def test_damage_that_a_recovery_fetches_is_in_the_verdict(claude, pair):
    claude.session(40), work_is_pushed(), flip_a_bit(next(pair.cloud.glob("runs/**/out.txt")))
    with pair.on_bo():
        retain("recover", "--from", pair.remote, *ANYWHERE, "--yes", code=3)
        assert checks()["stored"]["ok"] is False


@posix
def test_an_rclone_that_cannot_be_judged_is_refused_by_name(claude, archive, home, schedulers):
    (schedulers / "rclone").write_text("#!/bin/sh\necho rclone v1.53.3\n"), (schedulers / "rclone").chmod(0o755)
    assert "rclone v1.53.3" in retain("init", "--replica", "vault:", "--yes", code=1).err


def test_a_replica_that_another_machine_has_filled_anew_is_brought_up_to_date(claude, pair):
    forgotten = claude.session(40, "hunter2")
    work_is_pushed(), pair.recover()
    later = claude.session(40)
    work_is_pushed(), retain("archive", "forget", forgotten, "--yes"), shutil.rmtree(pair.cloud)
    with pair.on_bo():
        retain("archive", "push")
    retain("archive", "push")
    assert any(later in name for name in pair.replica)
    assert not any(b"hunter2" in data for data in pair.replica.values())


def test_a_run_that_is_taken_out_of_the_trash_is_pruned_no_more(claude, archive, pair, home, wait):
    id = claude.session(40)
    work_is_pushed(), wait(1), (run := next(archive.glob("runs/*"))), shutil.copytree(run, home / "saved")
    retain("archive", "prune", "--older-than", "0d", "--yes"), (home / "saved").rename(run)
    retain("archive", "push"), pair.recover(), shutil.rmtree(run)
    assert run.name in retain("status").out
    with pair.on_bo():
        assert "hello" in retain("show", id).out
