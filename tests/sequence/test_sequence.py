"""Any order of commands, writes by the client, kills and damage, on two machines with a drive and a replica.

After each step, all that is protected comes back in its newest state, or else `status` says that it cannot.
"""

import hashlib
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from unittest import mock

import fake_schedulers
import local_rclone
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from keys import holding
from retain.agents.claude.paths import slug
from retain.base import units
from retain.base.key_shapes import key_id
from sequence.model import Model, Session
from world import ANYWHERE, DAY, LONG, environment, posix, retain

STEPS = Counter()  # how often each was taken
users = st.sampled_from(["ann", "bo"])
picks = st.integers(0, 50)
UNHARMFUL = [
    ["memory snapshot"],
    ["memory index --yes", "memory index --fit --yes"],
    ["memory retire NOTE --reason obsolete --yes", "memory retire NOTE --undo --yes"],
    ["memory split FILE --yes", "memory split FILE --undo --yes"],
    ["memory restore --yes", "memory rescue --yes"],
    ["memory check --mute dead-link", "memory check --unmute dead-link"],
    ["memory snapshot --accept"],
    ["hooks install --yes", "hooks remove --yes"],
    ["uninstall --yes", "schedule install --backend cron --yes"],
    ["init --compress --yes"],
    ["unpin --restored"],
    ["search said"],
]


def step(**strategies):
    """A rule that is passed over if it was just taken, since Hypothesis likes to repeat itself."""

    def as_a_rule(function):
        @wraps(function)
        def take(self, **arguments):
            if self.is_busy:  # it is part of another
                function(self, **arguments)
                return
            call = function.__name__, arguments
            if call in self.latest:
                return
            self.latest.append(call), STEPS.update([function.__name__.replace("_", " ")])
            self.is_busy = True
            function(self, **arguments)
            self.is_busy = False

        return rule(**strategies)(take)

    return as_a_rule


def one_of(items, pick):
    items = sorted(items)
    return items[pick % len(items)] if items else None


def killed_at(call_number, *words):
    """The command runs in a process of its own, which dies at this one of its syncs, renames and unlinks."""
    if child := os.fork():
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
        return
    calls, code = iter(range(call_number)), 1

    def or_die(real):
        return lambda *arguments, **keys: os._exit(0) if next(calls, None) is None else real(*arguments, **keys)

    try:
        for name in ("fsync", "rename", "replace", "unlink"):
            setattr(os, name, or_die(getattr(os, name)))
        retain(*words, code=None)
        code = 0
    finally:
        os._exit(code)


class TwoMachines(RuleBasedStateMachine):
    def __init__(self, real_rclone=False):
        super().__init__()
        self.top = Path(tempfile.mkdtemp()).resolve()
        self.offset, self.user, self.latest, self.steps_judged = 0.0, "ann", deque(maxlen=3), -1
        self.is_busy = True  # until the set-up has ended
        self.projects = {user: [self.top / f"{user}-app"] for user in ("ann", "bo")}
        self.remote = f"plain:{self.top / 'cloud'}"
        fake_schedulers.write(self.top / "schedulers")
        self.patches = [
            mock.patch.dict(os.environ, PATH=f"{self.top / 'schedulers'}{os.pathsep}{os.environ['PATH']}"),
            mock.patch.object(socket, "gethostname", lambda: self.user),
            mock.patch.object(units, "now", lambda: datetime.fromtimestamp(self.now, UTC)),
        ]
        if not real_rclone:
            (self.top / "schedulers/rclone").touch(0o755)
            self.patches.append(mock.patch.object(subprocess, "run", local_rclone.run))
        for patch in self.patches:
            patch.start()

    def teardown(self):
        for patch in reversed(self.patches):
            patch.stop()
        os.chdir(self.top.parent), shutil.rmtree(self.top)

    # The world, as a user sees it.

    @property
    def now(self):
        return time.time() + self.offset

    def become(self, user):
        self.user, home = user, self.top / user
        os.environ.update(environment(home))
        self.project.mkdir(exist_ok=True), os.chdir(self.project)

    @property
    def project(self):
        return self.projects[self.user][-1]

    @property
    def folder(self):
        return self.top / self.user / ".claude/projects" / slug(self.project)

    @property
    def root(self):
        return self.top / ("drive/archive" if self.user == "ann" or self.shared else "bo/retain-archive")

    @property
    def archive(self):
        return self.model.archives[self.user]

    @property
    def has_archive(self):
        return self.root.exists()

    @property
    def has_unread_damage(self):
        return self.user in self.archive.unread_by

    def in_place(self):
        return {file.stem: file for file in (self.top / self.user / ".claude/projects").glob("*/*.jsonl")}

    def write(self, file, data):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data), os.utime(file, (self.now, self.now))

    def message(self, id):
        self.offset += 1
        at = datetime.fromtimestamp(self.now, UTC).isoformat()
        said = {"role": "user", "content": f"said at {at}"}
        record = {"type": "user", "message": said, "timestamp": at, "cwd": str(self.project), "sessionId": id}
        return json.dumps(record).encode() + b"\n"

    def set_text(self, id, file, text):
        self.write(file, text), self.model.sessions[id].states.append(text)

    def watched(self, command):
        """Whatever leaves the folder while retain runs has been moved."""
        before = {id: file.read_bytes() for id, file in self.in_place().items()}
        result = command()
        for id in before.keys() - self.in_place().keys():
            assert not self.model.sessions[id].is_pinned, f"the pinned {id} has moved"
            self.model.stored(self.user, id, before[id]), self.model.sessions[id].moved_at.append(self.now)
        self.offset += 1
        return result

    def run(self, *words):
        return self.watched(lambda: retain(*words, code=None))

    def all_is_copied(self):
        if not self.has_unread_damage or not self.archive.is_harmed:
            for id, file in self.in_place().items():
                self.model.stored(self.user, id, file.read_bytes())

    def came_back(self):
        names = [word for paths in self.projects.values() for path in paths for word in ("--project", path)]
        retain("archive", "restore", *names, "--to", self.top / "back", "--yes", code=None)
        found = {file.stem: file.read_bytes() for file in self.top.glob("back/projects/*/*.jsonl")}
        shutil.rmtree(self.top / "back", ignore_errors=True)
        return found

    def checks(self):
        return {check["check"]: check for check in retain("status", "--json").json["protection"]}

    @initialize(shared=st.booleans())
    def set_up(self, shared):
        self.shared, self.model = shared, Model(shared)
        (self.top / "drive").mkdir()
        for user in ("bo", "ann"):
            self.become(user)
            self.folder.mkdir(parents=True)
            self.write(Path(os.environ["RCLONE_CONFIG"]), b"[plain]\ntype = local\n")
        wanted = [*ANYWHERE, "--copy-recent", "--allow-unencrypted", "--yes"]
        self.a_session_begins(user="ann"), self.time_passes(days=16)
        self.a_session_begins(user="ann"), self.a_note_is_written(user="ann", pick=0)
        retain("init", "--archive", self.root, "--replica", self.remote, *wanted)
        retain("schedule", "install", "--backend", "cron", "--yes")
        self.the_scheduled_run(), self.become("bo")
        if shared:
            retain("init", "--archive", self.root, "--replica", self.remote, *wanted)
        else:
            retain("recover", "--from", self.remote, *wanted), self.model.recovered("bo")
        self.is_busy = False

    # The client, the clock and the drive.

    @step(user=users)
    def a_session_begins(self, user):
        self.become(user)
        id = f"{len(self.model.sessions) + 1:08x}-0000-4000-8000-00000000abcd"
        self.model.sessions[id] = Session(user, [])
        self.write(self.folder / id / "tool-results/out.txt", f"output of {id}".encode())
        self.set_text(id, self.folder / f"{id}.jsonl", self.message(id))

    @step(user=users, pick=picks, what=st.sampled_from(["append", "append", "rewrite", "sweep"]))
    def the_client_acts(self, user, pick, what):
        self.become(user)
        if id := one_of(self.in_place(), pick):
            file = self.in_place()[id]
            if what == "sweep":
                file.unlink(), shutil.rmtree(file.with_suffix(""), ignore_errors=True)
            else:
                self.set_text(id, file, (file.read_bytes() if what == "append" else b"") + self.message(id))

    @step(user=users, pick=st.integers(0, 2))
    def a_note_is_written(self, user, pick):
        self.become(user)
        name, text = f"{user}-{pick}.md", f"---\ndescription: a habit\n---\n\nNoted at {self.now}.\n"
        self.write(self.folder / "memory" / name, text.encode())
        self.model.notes[user][name] = text
        lines = "".join(f"- [A habit]({each}) — what to know\n" for each in self.model.notes[user])
        self.write(self.folder / "memory/MEMORY.md", lines.encode())

    @step(user=users, pick=picks, days=st.sampled_from([0, 16]))
    def a_note_is_lost_and_restored(self, user, pick, days):
        self.become(user)
        if file := one_of(self.folder.glob(f"memory/{user}-?.md"), pick):
            text = file.read_bytes()
            retain("memory", "snapshot", code=None), file.unlink(), retain("memory", "snapshot", code=None)
            self.offset += days * DAY
            assert self.checks()["memory"]["ok"] is False
            self.run("memory", "restore", "--yes")
            assert file.read_bytes() == text

    @step(days=st.sampled_from([1, 16, 16, 40]))
    def time_passes(self, days):
        self.offset += days * DAY

    @step(user=users, words=st.sampled_from(["apply --yes", "archive push", "undo --yes", "archive verify"]))
    def a_command_runs_while_the_drive_is_away(self, user, words):
        self.become(user)
        is_needed = self.root.is_relative_to(self.top / "drive")
        (self.top / "drive").rename(self.top / "drawer")
        if is_needed:
            assert self.run(*words.split()).code and not self.has_archive
            assert self.checks()["stored"]["ok"] is not True
        (self.top / "drawer").rename(self.top / "drive")

    # The user's commands.

    @step(user=users, window=st.sampled_from(["14d", "0d"]))
    def apply(self, user, window):
        self.become(user)
        done = self.run("apply", "--older-than", window, "--yes")
        assert done.code == 0 or self.archive.is_harmed, done
        self.archive.unread_by.discard(self.user)
        if not done.code:
            self.all_is_copied()

    @step()
    def the_scheduled_run(self):
        self.become("ann")
        done = self.run("schedule", "run", "--json")
        if not done.code and done.json["outcome"] in ("moved", "nothing"):
            self.archive.unread_by.discard(self.user)
            self.all_is_copied(), self.model.pushed("ann")

    @step(user=users, thorough=st.booleans())
    def push(self, user, thorough):
        self.become(user)
        done = self.run("archive", "push", *["--thorough"] * thorough)
        assert done.code == 0 or any(place.is_harmed for place in self.model.archives.values()), done
        if not done.code:
            self.model.pushed(user)

    @step(user=users, pick=picks, window=st.sampled_from(["14d", "14d", "0d"]))
    def a_day_of_work(self, user, pick, window):
        self.the_client_acts(user=user, pick=pick, what="append"), self.a_session_begins(user=user)
        self.apply(user=user, window=window), self.push(user=user, thorough=False)

    @step(user=users, pick=picks)
    def one_works_and_the_other_catches_up(self, user, pick):
        self.a_day_of_work(user=user, pick=pick, window="14d")
        self.recover(user="bo" if user == "ann" else "ann")

    @step(user=users)
    def recover(self, user):
        self.become(user)
        other = "bo" if user == "ann" else "ann"
        before = {id: file.read_bytes() for id, file in self.in_place().items()}
        done = self.run("recover", "--from", self.remote, "--machine", other, "--yes")
        assert before == {id: file.read_bytes() for id, file in self.in_place().items()}
        # A loss that was accepted there is a gap in the replica.
        self.archive.is_harmed |= done.code != 0 and self.model.archives[other].is_harmed
        assert not done.code or self.archive.is_harmed or "--machine" in done.err, done
        if done.code or self.archive.is_harmed:
            return
        self.model.recovered(user)
        notes = list((self.top / user).glob(".claude/projects/*/memory/*.md"))
        for name, text in self.model.replica.notes.items():
            if name.startswith(other):
                assert any(file.name == name and file.read_text() >= text for file in notes), f"{name} did not arrive"

    @step(
        user=users, pick=picks, words=st.sampled_from(["archive restore ID", "resume ID --print", "undo", "undo --all"])
    )
    def bring_back(self, user, pick, words):
        self.become(user)
        if id := one_of(self.model.own(user), pick):
            was_gone = id not in self.in_place()
            self.run(*words.replace("ID", id).split(), "--yes")
            if "ID" in words and was_gone and id in self.archive.holds and not self.archive.is_harmed:
                came_back = {id: self.in_place()[id].read_bytes()} if id in self.in_place() else {}
                assert id not in self.model.lacking(self.archive, came_back)

    @step(user=users, pick=picks)
    def pin_or_unpin(self, user, pick):
        self.become(user)
        if id := one_of(self.in_place(), pick):
            session = self.model.sessions[id]
            done = retain("unpin" if session.is_pinned else "pin", id, code=None)
            if done.code:
                assert id in self.model.forgotten_anywhere, done
                assert "is forgotten" in done.err, done
            else:
                session.is_pinned = not session.is_pinned

    @step(user=users, pick=picks)
    def forget(self, user, pick):
        self.become(user)
        if id := one_of(self.archive.holds, pick):
            done = self.run("archive", "forget", id, "--yes")
            assert done.code == 0 or any(place.is_harmed for place in self.model.archives.values()), done
            self.model.forgot(user, id)
            if done.code:
                self.archive.forgotten.discard(id)
            else:
                self.model.replica.forget([id])

    @step(user=users, pick=picks, killed=st.none() | st.integers(0, 120))
    def a_key_leaks_and_is_purged(self, user, pick, killed):
        self.become(user)
        if not (id := one_of(self.in_place().keys() - self.model.forgotten_anywhere, pick)):
            return
        key, file = "ghp_" + hashlib.sha256(str(self.now).encode()).hexdigest()[:36], self.in_place()[id]
        self.set_text(id, file, file.read_bytes() + self.message(id).replace(b"said", key.encode()))
        self.write(self.folder / "memory/leak.md", f"The key is {key}.\n".encode())
        self.apply(user=user, window="14d"), self.push(user=user, thorough=False)
        purge = ["secrets", "purge", key_id(key), "--session", id, "--yes"]
        if killed is not None:
            killed_at(killed, *purge)
        done = self.run(*purge)
        is_harmed = any(place.is_harmed for place in self.model.archives.values())
        assert done.code == 0 or is_harmed, done
        self.model.forgot(user, id)
        if done.code:
            self.archive.forgotten.discard(id)
        else:
            self.model.replica.forget([id])
            assert not self.holds(key), self.holds(key)
        # The other machine hears of it, and is asked to look too.
        self.become("bo" if user == "ann" else "ann"), self.run("archive", "push")
        self.run("secrets", "purge", "--yes"), self.push(user=self.user, thorough=False)
        assert is_harmed or not holding(key, self.top / "cloud")

    def holds(self, key):
        return holding(key, self.root, self.top / "cloud", Path(os.environ["RETAIN_DATA_DIR"]), self.folder / "memory")

    @step(user=users)
    def prune(self, user):
        self.become(user)
        self.run("archive", "prune", "--older-than", "10d", "--yes")
        self.model.pruned(user, self.now - 10 * DAY)

    @step(user=users)
    def the_project_moves(self, user):
        self.become(user)
        old, new = self.project, self.top / f"{user}-app-{len(self.projects[user])}"
        old.rename(new), self.projects[user].append(new), self.become(user)
        self.run("move", old, new, "--yes")

    @step(user=users, commands=st.sampled_from(UNHARMFUL))
    def other_commands(self, user, commands):
        self.become("ann" if "uninstall" in commands[0] else user)
        note = f"{self.user}-0.md"
        for command in commands:
            self.run(*command.replace("NOTE", note).replace("FILE", str(self.folder / "memory" / note)).split())

    @step(
        user=users,
        call=st.integers(0, 60),
        words=st.sampled_from(["apply --older-than 0d", "undo --all", "archive push"]),
    )
    def a_command_is_killed(self, user, call, words):
        self.become(user)
        self.watched(lambda: killed_at(call, *words.split(), "--yes"))

    # Damage, and what mends it.

    @step(
        user=users,
        pick=picks,
        what=st.sampled_from(["runs/*", "runs/*/manifest.json", "copies/*/*/", "copies/*/*/record.json", "history/*"]),
    )
    def a_part_of_the_archive_is_deleted(self, user, pick, what):
        if self.shared:  # a machine can miss only what it has once seen
            self.become("bo" if user == "ann" else "ann"), self.checks()
        self.become(user), self.checks()
        if place := one_of(self.root.glob(what), pick):
            shutil.rmtree(place) if place.is_dir() else place.unlink()
            self.archive.is_harmed = True

    @step(user=users, pick=picks)
    def a_stored_file_rots(self, user, pick):
        self.become(user)
        if file := one_of(self.root.glob("[rc]*/**/*abcd.jsonl*"), pick):
            status = file.stat()
            file.chmod(0o600), file.write_bytes(bytes(status.st_size))
            os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
            self.archive.is_harmed, self.archive.unread_by = True, {"ann", "bo"}

    @step(user=users, name=st.sampled_from(["state.json", "replica.json", "sessions", "expected", "search"]))
    def our_state_is_lost(self, user, name):
        self.become(user)
        # With the record of what to expect goes the only trace of an earlier loss.
        if name != "expected" or not self.archive.is_harmed:
            place = Path(os.environ["RETAIN_DATA_DIR"], name)
            shutil.rmtree(place) if place.is_dir() else place.unlink(missing_ok=True)

    @step(user=users)
    def each_fix_is_run(self, user):
        self.become(user)
        if self.has_unread_damage:
            retain("archive", "verify", code=None)
        for name in ("stored", "copies", "replica", "history", "stored"):
            tried = {}
            while fix := self.checks()[name]["fix"]:
                assert fix not in tried, f"{fix} does not mend {self.checks()[name]}: {tried[fix]}"
                tried[fix] = self.run_a_fix(fix)

    def run_a_fix(self, fix):
        _, *words = shlex.split(fix)
        done = self.run(*words, *["--yes"] * (words != ["memory", "snapshot"]))
        if "--accept-loss" in words:
            for id in self.model.lacking(self.archive, self.came_back()):
                del self.archive.holds[id]
            self.archive.unread_by.discard(self.user)
        return done

    @invariant()
    def what_is_protected_comes_back_or_status_says_so(self):
        if self.steps_judged == STEPS.total():
            return
        self.steps_judged = STEPS.total()
        stored, came_back = self.checks()["stored"], self.came_back()
        lacking = self.model.lacking(self.archive, came_back)
        if not self.archive.is_harmed:
            assert not lacking, f"{lacking} did not come back"
            assert stored["ok"] or "not read back" in stored["why"], f"a false alarm: {stored}"
        elif lacking and not self.has_unread_damage:
            assert not stored["ok"], f"{lacking} did not come back, and status says: {stored}"
        assert not self.archive.forgotten & came_back.keys(), "a forgotten session is back"
        in_replica = [str(path) for path in self.top.glob("cloud/[rc]*/**/*abcd*") if path.is_file()]
        revived = [path for path in in_replica if any(id in path for id in self.model.replica.forgotten)]
        assert not revived, "a forgotten session is back in the replica"


def run_sequences(count, steps, real_rclone=False, **more):
    chosen = settings(max_examples=count, stateful_step_count=steps, phases=[Phase.generate], **more)
    run_state_machine_as_test(lambda: TwoMachines(real_rclone), settings=chosen)


@posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_any_sequence_of_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    if not LONG:
        monkeypatch.setitem(sys.modules, "kingfisher_sdk", None)  # its rules take seconds to compile
    run_sequences(count=12 if LONG else 4, steps=40)
