"""The commands that change knowledge, each in a scene of its own, and the audit of what a fault leaves of one."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import contextmanager
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from rig import KILLED

from notes import Memory, line, note
from transcripts import Transcript
from world import Claude, contents, environment, retain

SECTIONS = "# Handbook\n\n## Deploy\n\nCarefully.\n\n## Test\n\nOften.\n"
SKILL = "{home}/.claude/skills/handbook/SKILL.md"
COMPLETE, TAKEN_BACK = "It is now complete", "It was taken back"


def lose_notes(memory):
    retain("memory", "snapshot")
    shutil.rmtree(memory.path)


def gut_a_skill(memory):
    retain("memory", "snapshot")
    memory.claude.write("skills/handbook/SKILL.md", "")


def leave_a_note_in_a_transcript(memory):
    result = {"filePath": str(memory / "lost.md"), "content": note()}
    Transcript(memory.claude).output("Written.", result=result)


def overfill_the_index(memory):
    memory.index += "## Log\n" + "".join(f"- Day {number}.\n" for number in range(200))


def add_unlisted_note(memory):
    memory.write("new.md", note("a new one"))


def add_many_notes(memory):
    """So many that their first snapshot goes into a pack."""
    for number in range(25):
        memory.write(f"more-{number}.md", note(body=f"Number {number}.\n"))


class Command(NamedTuple):
    words: str
    undo: str | None  # None where the way back is `restore --at`, which keeps files that are new
    set_up: Callable = lambda memory: None
    first: str | None = None  # a command that runs before it


RETIRE, MERGE = "retire a b --to-skill", "retire a --into b"
SPLIT_NOTE, SPLIT_SKILL = "split {store}/big.md", f"split {SKILL} --into {{home}}/.claude/skills/handbook/parts"
COMMANDS = {
    "index --fit": Command("index --fit", "index --undo", overfill_the_index),
    "index": Command("index", "index --undo", add_unlisted_note),
    "index, many notes": Command("index", None, add_many_notes),
    "index --tiered": Command("index --tiered --lift", None),
    "mending hook": Command("hook", None, add_unlisted_note),
    "restore": Command("restore", "restore --undo", lose_notes),
    "restore --undo": Command("restore --undo", "restore", lose_notes, first="restore"),
    "restore --instructions": Command("restore --instructions", "restore --undo --instructions", gut_a_skill),
    "rescue": Command("rescue", "restore --undo", leave_a_note_in_a_transcript),
    "retire": Command(RETIRE, "retire --undo"),
    "retire --into": Command(MERGE, "retire --undo"),
    "retire --undo": Command("retire --undo", RETIRE, first=RETIRE),
    "split a note": Command(SPLIT_NOTE, f"{SPLIT_NOTE} --undo"),
    "split a note --undo": Command(f"{SPLIT_NOTE} --undo", SPLIT_NOTE, first=SPLIT_NOTE),
    "split a skill": Command(SPLIT_SKILL, f"split {SKILL} --undo"),
    "split a skill --undo": Command(f"split {SKILL} --undo", SPLIT_SKILL, first=SPLIT_SKILL),
}
# What comes after the fault. The last is a write to a file in no store, which a hook has otherwise nothing to do with.
NEXT = ("check", "snapshot", "SessionStart", "UserPromptSubmit", "PostToolUse")


class Scene:
    """A store and a skill. `before` is all that the user has, and `after` is what the command makes of it."""

    def __init__(self, driver, home, name):
        self.driver, self.home, self.command = driver, home, COMMANDS[name]
        self.data = Path(os.environ["RETAIN_DATA_DIR"])
        (home / "app").mkdir()
        self.memory = memory = Memory(Claude(home / ".claude"), home / "app")
        memory.fill(["a", "b", "big", "sub/c"], line("a", "on port 6543") + line("b") + line("big") + line("sub/c"))
        memory.write("big.md", note(body=f"See [a](a.md).\n\n{SECTIONS}"))
        memory.claude.write("skills/handbook/SKILL.md", SECTIONS)
        self.command.set_up(memory)
        # A snapshot's id depends on the time, and the calls that store it depend on its id. So the clock stands still.
        self._now = datetime.now(UTC)
        if self.command.first:
            self.run(self.command.first, code=0)
        self.before = self.files()
        self._saved = tempfile.TemporaryDirectory()
        shutil.copytree(home, Path(self._saved.name, "home"))
        self.steps = {}
        for exchange in (True, False):
            self.steps[exchange] = self.run(exchange=exchange, code=0).steps
            self.after = self.files()
            self.reset()
        assert self.after != self.before

    def reset(self):
        shutil.rmtree(self.home)
        shutil.copytree(Path(self._saved.name, "home"), self.home)

    def files(self):
        """Each file's bytes and each folder, outside retain's own data."""
        found = {name: data for name, (data, _, _) in contents(self.home).items()}
        found |= {path.relative_to(self.home).as_posix(): None for path in self.home.rglob("*") if path.is_dir()}
        # A store that an undo has emptied stays as a folder.
        store = self.memory.path.relative_to(self.home).as_posix()
        return {name: data for name, data in found.items() if not name.startswith(".local") and name != store}

    def changing_steps(self, exchange=True):
        """The numbers of the calls that change something."""
        return [number for number, step in enumerate(self.steps[exchange], 1) if not step.startswith("read ")]

    def first_step(self, pattern, exchange=True):
        """The number of the first call that fits, or one past the last."""
        steps = self.steps[exchange]
        return next((number for number, step in enumerate(steps, 1) if fnmatchcase(step, pattern)), len(steps) + 1)

    def numbers_of(self, pattern, exchange=True):
        """The numbers of the calls that fit, among those that change something."""
        return [n for n in self.changing_steps(exchange) if fnmatchcase(self.steps[exchange][n - 1], pattern)]

    def last_step(self, pattern):
        return self.numbers_of(pattern)[-1]

    def run(self, words=None, fault=None, code=None, **options):
        words = words or self.command.words
        if words == "hook":
            outcome = self.hook("SessionStart", fault, "--mend-index", **options)
        else:
            spelled = [word.format(home=self.home, store=self.memory.path) for word in words.split()]
            asks = spelled[0] not in ("check", "snapshot", "log")
            outcome = self.driver.run(
                ["memory", *spelled, *["--yes"] * asks], fault, folder=self.home / "app", now=self._now, **options
            )
        assert code in (None, outcome.code), outcome
        return outcome

    def hook(self, event, fault=None, *flags, **options):
        project = self.home / "app"
        call = {"cwd": str(project), "prompt": "hello", "tool_input": {"file_path": str(project / "main.py")}}
        return self.driver.run(["hook", event, *flags], fault, call=call, now=self._now, **options)

    def come_next(self, then, **options):
        """What the next command or hook says."""
        if then in ("check", "snapshot"):
            return self.run(then, **options).err
        return json.loads(self.hook(then, **options).out or "{}").get("systemMessage", "")

    @property
    def has_intent(self):
        return any(self.data.glob("changes/*.json"))

    def check_no_byte_is_lost(self):
        """What holds at every instant: each file's old content is still on the disk, or the change has all of it."""
        now = self.files()
        is_all_written = all(now.get(name) == data for name, data in self.after.items())
        held = set(now.values())
        assert is_all_written or all(data in held for data in self.before.values() if data), "a file is lost"

    def check_settled(self, said=""):
        """Returns whether the change was completed."""
        now = self.files()
        assert now in (self.before, self.after), f"half done: {sorted(now.items() ^ self.before.items(), key=str)}"
        assert not list(self.home.rglob(".retain-*")), "a temporary file stays"
        assert not self.has_intent, "the intent stays"
        untrue = TAKEN_BACK if now == self.after else COMPLETE
        assert untrue not in said, f"it says: {said}"
        return now == self.after

    def check_it_goes_on(self, completed):
        """A change that was taken back can be made again, and one that is complete can be undone."""
        if not completed:
            self.run(code=0)
            assert self.files() == self.after, "the second try gives another result"
        if self.command.undo:
            self.run(self.command.undo, code=0)
            assert self.files() == self.before, "the undo does not bring all back"
        else:
            self.run("restore MEMORY.md", code=0)
            index = f"{self.memory.path.relative_to(self.home).as_posix()}/MEMORY.md"
            assert self.files()[index] == self.before[index], "the history lacks the old index"


@contextmanager
def fresh(driver, name):
    """A scene in a home of its own."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve() / "home"
        home.mkdir()
        with mock.patch.dict(os.environ, environment(home)):
            yield Scene(driver, home, name)


def kill(scene, step, then="check", exchange=True, sabotage=""):
    """SIGKILL before one call, then the next command, then the audit. Returns the call."""
    scene.reset()
    outcome = scene.run(fault="SIGKILL", at=step, exchange=exchange, sabotage=sabotage, code=KILLED)
    scene.check_no_byte_is_lost()
    was_under_way = scene.has_intent
    said = scene.come_next(then, exchange=exchange)
    if scene.command.words == "hook" and not was_under_way:
        scene.run("snapshot")  # a snapshot that was killed is cleared by the next one
    completed = scene.check_settled(said)
    assert not was_under_way or (COMPLETE if completed else TAKEN_BACK) in said, f"it does not say which: {said}"
    scene.check_it_goes_on(completed)
    return outcome.steps[-1]


def kill_twice(scene, step, exchange=True):
    """Kill the command, and then the one that settles it before each of its calls. Returns the calls."""

    def first_kill():
        scene.reset()
        scene.run(fault="SIGKILL", at=step, exchange=exchange, code=KILLED)

    first_kill()
    steps = scene.run("check", exchange=exchange).steps
    numbers = [number for number, call in enumerate(steps, 1) if not call.startswith("read ")]
    for number in numbers:
        first_kill()
        scene.run("check", "SIGKILL", at=number, exchange=exchange, code=KILLED)
        scene.check_no_byte_is_lost()
        scene.check_settled(scene.come_next("check", exchange=exchange))
    return [steps[number - 1] for number in numbers]


def fail(scene, step, fault, lasting=False, exchange=True):
    """An error or Ctrl-C at one call. A `lasting` error strikes each later call too, as a disk that has died does."""
    scene.reset()
    outcome = scene.run(fault=fault, at=step, lasting=lasting, exchange=exchange)
    scene.check_no_byte_is_lost()
    said = outcome.out + outcome.err
    if "reads back as it was" in said or "Nothing was written" in said:
        assert scene.files() == scene.before, f"it says: {said}"
    if not lasting and outcome.code != KILLED and not scene.has_intent:
        assert scene.files() in (scene.before, scene.after), "half done"
    said += scene.come_next("snapshot", exchange=exchange)
    completed = scene.check_settled(said)
    assert completed or outcome.code or scene.command.words == "hook", "it exits 0, and nothing has changed"
    scene.check_it_goes_on(completed)
    return outcome.steps[step - 1]


def append_meanwhile(scene, step, path, exchange=True, keeps_it_open=False):
    """A session adds a line to a file just before one call. Returns what the command said."""
    scene.reset()
    added = b"- a line at the last moment\n"
    opened = open(path, "ab", buffering=0) if keeps_it_open else None  # noqa: SIM115
    was_added = []

    def append():
        if opened and not os.fstat(opened.fileno()).st_nlink:
            return  # the file is gone for good, and no program can keep what is written to it now
        if opened or path.parent.exists():
            with opened or open(path, "ab") as file:
                was_added.append(file.write(added))

    outcome = scene.run(fault=append, at=step, exchange=exchange)
    if opened:
        opened.close()
    now = scene.files()
    assert not list(scene.home.rglob(".retain-*")), "a temporary file stays"
    assert not was_added or any(added in data for data in now.values() if data), "the line is lost"
    name = path.relative_to(scene.home).as_posix()

    def of_the_others(files):
        return {other: data for other, data in files.items() if data is not None and not other.startswith(name)}

    assert of_the_others(now) in (of_the_others(scene.before), of_the_others(scene.after)), "half done"
    copies = [other for other in now if other.startswith(f"{name}.conflict.")]
    assert all(Path(copy).name in outcome.out + outcome.err for copy in copies), "a second version is not named"
    return outcome
