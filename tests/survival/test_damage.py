"""Damaged and oversized plans, manifests, journals and transcripts, through the command line."""

import json
import os

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from rig import APPLY, KILLED, UNDO, fresh

from retain.archive.manifest import Manifest
from retain.sessions.retention.plan import Plan
from world import P, contents, message, posix, read_json, retain

MIB = 2**20
ODD = [None, True, -1, 0, 2**63 - 1, 2**70, 1.5, [], {}, "", ".", "\0", "a\0b", "x" * 5000, "\ud800", "~nobody"]
ODD += ["../escaped", "../../escaped", "CLAUDE.md", f"{P}/memory/new.md", "loose.txt", "running", "transcript"]
ODD += ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "9999-12-31T23:59:59Z"]
NOISE = st.binary(max_size=8) | st.sampled_from([b"\n", b"\0" * 9, b"[" * 5000, b'{"a":' * 5000, b"9" * 5000, b"\xff"])
SPLICES = st.tuples(st.just("splice"), st.integers(0, 999), st.sampled_from([0, 1, 40, 10**9]), NOISE)
DAMAGE = SPLICES | st.tuples(st.just("set"), st.integers(0, 999), st.sampled_from(ODD))
few = settings(max_examples=10)


def places(value):
    """Each container and key in a JSON value, but for a policy's many patterns."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key]) if key != "rules" else ()


def damaged(data, damage, lines=False):
    """`damage` says where in thousandths, or by the name of a key."""
    kind, where, *rest = damage
    if kind == "splice":
        start = len(data) * where // 1000
        return data[:start] + rest[1] + data[start + rest[0] :]
    values = [json.loads(line) for line in (data.splitlines() if lines else [data])]
    found = list(places(values))
    named = [place for place in found if place[1] == where]
    for container, key in named or [found[len(found) * where // 1000]]:
        container[key] = rest[0]
    return b"".join(json.dumps(value, separators=(",", ":")).encode() + b"\n" for value in values)


def resealed(data, kind):
    """With a digest that matches, where it still parses, so that the damage gets past the first check."""
    try:
        return msgspec.json.encode(msgspec.json.decode(data, type=kind).sealed())
    except (ValueError, msgspec.MsgspecError, RecursionError):
        return data


def survives(scene, words):
    """No traceback, nothing lost, and nothing new but in the archive, our data or a byproduct's place."""

    def outside():
        return {p: f for p, f in contents(scene.home).items() if not p.startswith((".claude/", ".local/", "archive/"))}

    before = outside()
    result = retain(*words, code=None)
    assert result.code in (0, 1, 2, 3, 10)
    assert outside() == before
    new = set(scene.claude.contents()) - set(scene.before)
    assert all(path.startswith(("projects/", "file-history/", "paste-cache/")) for path in new), new
    assert not any("memory" in path for path in new), new
    now, copies = scene.claude.contents(), [data for data, *_ in contents(scene.archive).values()]
    for path, (data, *_) in scene.before.items():
        assert now[path][0] == data if path in now else path in scene.movable and data in copies, path
    return result


@few
@given(DAMAGE)
@example(("set", "archive", "a\0b"))
@example(("set", "policy", "a\0b"))
@example(("set", "projects", ["/a\0b"]))
@example(("set", "cutoff", "0001-01-01T00:00:00+23:59"))
@example(("set", "cutoff", "9999-12-31T23:59:59Z"))
def test_a_damaged_plan(damage):
    with fresh(sessions=1) as scene:
        plan = scene.home / "plan.json"
        retain("plan", "--out", plan)
        plan.write_bytes(resealed(damaged(plan.read_bytes(), damage), Plan))
        # A plan may name any folder as a new archive, and --yes would agree to it.
        is_ours = json.dumps(str(scene.archive), ensure_ascii=False).encode() in plan.read_bytes()
        survives(scene, ["apply", plan, *["--yes"] * is_ours])


@few
@given(DAMAGE, st.booleans())
@example(("set", "started", "0001-01-01T00:00:00+23:59"), False)
@example(("set", "path", "../escaped"), True)
def test_a_damaged_manifest(damage, reseal):
    with fresh(sessions=1) as scene:
        retain(*APPLY)
        path = scene.runs()[0] / "manifest.json"
        data = damaged(path.read_bytes(), damage)
        path.write_bytes(resealed(data, Manifest) if reseal else data)
        survives(scene, ["undo", "--yes"])


def kill_amid_unlinks(driver, scene):
    assert driver.run(APPLY, "SIGKILL", on=f"unlink .claude/{scene.transcript()}").code == KILLED
    return scene.runs()[0] / "journal.jsonl"


@few
@given(damage=DAMAGE, words=st.sampled_from([APPLY, UNDO]))
def test_a_damaged_journal(driver, damage, words):
    with fresh(sessions=1) as scene:
        path = kill_amid_unlinks(driver, scene)
        path.write_bytes(damaged(path.read_bytes(), damage, lines=True))
        survives(scene, words)


@pytest.mark.parametrize("path", ["loose.txt", "../escaped"])
def test_a_journal_cannot_place_a_file_that_no_rule_names(driver, scene, path):
    journal = kill_amid_unlinks(driver, scene)
    journal.write_text(journal.read_text().replace(f'"path":"file-history/{scene.old[0]}/0a1b@v1"', f'"path":"{path}"'))
    assert "does not list" in survives(scene, APPLY).out


@pytest.mark.parametrize("line", [0, 1])
def test_either_line_of_the_journal_is_enough(driver, scene, line):
    journal = kill_amid_unlinks(driver, scene)
    lines = journal.read_bytes().splitlines(keepends=True)
    lines[line] = bytes(20) + lines[line][20:]
    journal.write_bytes(b"".join(lines))
    retain(*APPLY)
    scene.check()
    scene.check_all_comes_back()


@posix
def test_nothing_is_written_through_a_journal_that_is_a_link(scene):
    retain(*APPLY)
    journal = scene.runs()[0] / "journal.jsonl"
    journal.unlink()
    journal.symlink_to(scene.claude / "CLAUDE.md")
    scene.check_all_comes_back()


@few
@given(st.lists(DAMAGE, min_size=1, max_size=3))
@example([("set", "cwd", "a\0b")])
@example([("set", "timestamp", "0001-01-01T00:00:00+23:59")])
def test_a_damaged_transcript(damages):
    with fresh(sessions=0) as scene:
        path = f"{P}/0a1b2c3d-0000-4000-8000-00000000abcd.jsonl"
        tail = b"".join(damaged(message(30, sessionId="s", entrypoint="cli"), each, lines=True) for each in damages)
        scene.claude.write(path, tail, 30)
        scene.movable.add(path)
        scene.before = scene.claude.contents()
        assert survives(scene, ["apply", "--yes"]).code == 0
        scene.check_all_comes_back()


@posix
@pytest.mark.parametrize(
    ("name", "limit", "words"),
    [
        ("plan.json", 256, (*APPLY, "plan.json")),
        ("archive/runs/*/manifest.json", 256, UNDO),
        (".config/agent-retain/config.toml", 1, APPLY),
    ],
)
def test_a_file_past_its_limit_is_refused(scene, home, name, limit, words):
    retain(*APPLY, "--out", "plan.json")
    (path,) = home.glob(name)
    os.truncate(path, limit * MIB + 1)
    assert f"limit of {limit} MiB" in " ".join(retain(*words, code=1).err.split())


def test_a_journal_past_its_limit_is_refused_unread(driver, scene):
    journal = kill_amid_unlinks(driver, scene)
    os.truncate(journal, 512 * MIB + 1)
    outcome = driver.run(UNDO)
    assert outcome.code == 1
    assert "limit of 512 MiB" in " ".join(outcome.err.split())
    assert not [step for step in outcome.steps if step.endswith("journal.jsonl")]
    assert read_json(journal.with_name("manifest.json"))["state"] == "running"


@posix
def test_settings_past_their_limit_are_reported(claude):
    os.truncate(claude.settings(), 16 * MIB + 1)
    assert "limit of 16 MiB" in retain("plan", "--json").out


def test_only_the_tail_of_a_vast_transcript_is_read(driver, claude):
    id = claude.session(1, sidecars=False)
    path = claude / f"{P}/{id}.jsonl"
    os.truncate(path, 64 * 1024 * MIB)
    os.utime(path, (1e9, 1e9))
    outcome = driver.run(["plan", "--json"])
    assert outcome.sessions == {id}  # by its mtime
    assert sum(step.endswith(".jsonl") for step in outcome.steps) < 300  # of 1 MiB, but for the first few


def test_a_message_is_found_behind_millions_of_empty_lines(claude):
    id = claude.session(90, sidecars=False)
    claude.write(f"{P}/{id}.jsonl", message(90) + b"\n" * 32 * MIB)
    assert retain("plan", "--json").sessions == {id}


def test_a_line_too_long_to_parse_is_dated_by_its_fields(claude):
    claude.session(1, "x" * 5 * MIB, mtime=90, sidecars=False)
    old = claude.session(90, "x" * 5 * MIB, mtime=1, sidecars=False)
    assert retain("plan", "--json").sessions == {old}
