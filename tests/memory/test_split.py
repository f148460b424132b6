import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from notes import line, note
from retain.base import fs
from retain.base.errors import PARTIAL
from retain.memory.history.repository import History
from world import Keyboard, configure, contents, posix, retain

FIXTURE = Path(__file__).parents[1] / "fixtures/v1/split"
HEAD = "---\nname: handbook\n# not a heading\ndescription: How we work\n---\n\n# Handbook\n\nSee [tests](#testing).\n\n"
DEPLOY = "## Deploy\n\n```sh\n## not a heading\n```\n\nRead [the wiki][wiki], then [undo](#rollback).[^1]\n\n"
ROLLBACK = "## Rollback\n\n![Flow](img/flow.png)\n\n### By hand\n\nUse port 5432.\n\n"
TESTING = "Testing\n-------\n\nRun it.\n\n[wiki]: https://example.com/wiki\n\n[^1]: Only on a weekday.\n"
TEXT = HEAD + DEPLOY + ROLLBACK + TESTING


@pytest.fixture
def skill(claude):
    return claude.write("skills/handbook/SKILL.md", TEXT)


def split(file, *words, code=0):
    return retain("memory", "split", file, "--yes", *words, code=code)


def files(folder):
    return {name: data for name, (data, _, _) in contents(folder).items()}


def text(file):
    return file.read_bytes().decode()


def rendered(file):
    return MarkdownIt().enable("table").render(text(file))


def grouping(home, toml):
    (home / "groups.toml").write_text(toml, encoding="utf-8")
    return "--groups", home / "groups.toml"


def is_on_record(file):
    return "No split" not in retain("memory", "split", file, "--undo", code=1).err


def test_sections_arrive_verbatim_and_undo_brings_the_original_back(skill):
    answer = split(skill, "--json").json
    assert [Path(s["path"]).name for s in answer["successors"]] == [
        f"skill-{name}.md" for name in ("deploy", "rollback", "testing")
    ]
    for successor, section in zip(answer["successors"], (DEPLOY, ROLLBACK, TESTING), strict=True):
        assert text(Path(successor["path"])).endswith(section)
        assert Path(successor["path"]).stat().st_mode == skill.stat().st_mode
    assert text(skill).startswith(HEAD + "These sections")
    assert "split already" in split(skill, code=1).err
    assert is_on_record(skill)
    split(skill, "--undo")
    assert files(skill.parent) == {"SKILL.md": TEXT.encode()}
    assert "No split" in split(skill, "--undo", code=1).err


def test_it_shows_the_change_and_waits_for_consent(skill):
    assert "skill-rollback.md" in retain("memory", "split", skill, code=1).out
    retain("memory", "split", skill, stdin=Keyboard("n\n"), code=1)
    assert (files(skill.parent), is_on_record(skill)) == ({"SKILL.md": TEXT.encode()}, False)
    assert "3 sections arrived verbatim" in retain("memory", "split", skill, stdin=Keyboard("y\n")).out
    retain("memory", "split", skill, "--undo", code=1)
    split(skill, "--undo", "--level", 2, code=2)


def test_links_keep_working(skill):
    split(skill)
    deploy = rendered(skill.with_name("skill-deploy.md"))
    assert '<a href="https://example.com/wiki">the wiki</a>' in deploy
    assert '<a id="rollback"></a><a href="skill-rollback.md#rollback">' in deploy
    assert "[^1]: Only on a weekday." in deploy
    assert '<a href="skill-rollback.md">Rollback</a><a id="rollback"></a><a id="by-hand"></a>' in rendered(skill)


def test_equal_headings_and_spelled_out_anchors_keep_their_targets(claude):
    body = '## A\n### Use\n[b](#use-1) [c](#old)\n\n<a name="old"></a>\n\n## B\n### Use\n[a](#use)\n'
    split(claude.write("ref.md", body))
    assert '<a id="use-1"></a>[Use](ref-b.md#use), <a id="old"></a>[old](ref-b.md#old)' in text(claude / "ref-a.md")
    assert '<a id="use"></a>[Use](ref-a.md#use).\n\n<a name="old"></a>\n\n## B' in text(claude / "ref-b.md")


def test_into_is_refused_only_if_a_relative_link_would_break(skill, home):
    into = skill.parent / "more/parts"
    assert "img/flow.png" in split(skill, "--into", into, code=1).err
    assert "not a folder" in split(skill, "--into", skill / "x", code=1).err
    split(skill, "--into", into, *grouping(home, 'deploy = "Deploy"'))
    assert "(../../SKILL.md#rollback)" in text(into / "deploy.md")
    assert "(more/parts/deploy.md)" in text(skill)
    split(skill, "--undo")
    assert os.listdir(skill.parent) == ["SKILL.md"]


def test_the_level_can_be_chosen_and_goes_deeper_for_one_huge_section(skill, claude):
    assert "--level 2" in split(skill, "--level", 1, code=1).err
    assert len(split(skill, "--level", 3, "--json").json["successors"]) == 4
    huge = "## Intro\n## Traps\n" + "".join(f"### Trap {n}\n{'word ' * 2000}\n" for n in range(4))
    assert split(claude.write("ref.md", huge), "--json").json["level"] == 3


def test_groups_take_headings_before_wildcards_and_the_rest_stays(skill, home):
    answer = split(skill, "--json", *grouping(home, 'ops = ["*l*"]\nback.md = ["## ROLLBACK"]')).json
    assert [(Path(s["path"]).name, s["sections"]) for s in answer["successors"]] == [
        ("ops.md", ["Deploy"]),
        ("back.md", ["Rollback"]),
    ]
    assert answer["staying"] == ["Testing"]
    assert text(skill).endswith(TESTING)


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ('ops = ["Depoly"]', '`ops` has "Depoly", which matches no section (did you mean "Deploy"?)'),
        ('ops = ["By hand"]', "--level 3"),
        ('a = ["Deploy"]\nb = ["Deploy"]', "`a` has too"),
        ('a = ["*"]\nb = ["D*"]', "`b` gets no section"),
        ('a = ["Deploy"]\nA = ["Testing"]', "`A` names a file"),
        ("ops = 3", "`ops` must be a list"),
        ('aux = ["Deploy"]', "`aux` is not a file name"),
        ('"../x" = ["Deploy"]', "`../x` is not a file name"),
        ('claude = ["Deploy"]', "`claude` is a name that the client loads"),
        ("ops = [", "not valid TOML"),
        ("", "names no successor"),
    ],
)
def test_a_fault_in_the_groups_names_the_file_and_the_key(skill, home, toml, said):
    error = split(skill, *grouping(home, toml), code=1).err
    assert said in error
    assert "groups.toml" in error
    assert files(skill.parent) == {"SKILL.md": TEXT.encode()}


def test_names_are_portable_and_overwrite_nothing(claude):
    claude.write("docs/REF-A.md", "mine")
    file = claude.write("docs/ref.md", f'# a\n# A\n# CON\n# x/y: "z"?\n# ?\n# {"長" * 200}\n')
    names = [Path(s["path"]).stem for s in split(file, "--json").json["successors"]]
    assert names == ["ref-a-2", "ref-a-3", "ref-con", "ref-x-y-z", "ref-section", "ref-" + "長" * 20]
    assert text(claude / "docs/REF-A.md") == "mine"


def test_a_byte_order_mark_and_crlf_carry_over(skill):
    skill.write_bytes(("\ufeff" + TEXT.replace("\n", "\r\n")).encode())
    split(skill)
    for data in files(skill.parent).values():
        assert data.decode().rfind("\ufeff") == 0
        assert data.count(b"\n") == data.count(b"\r\n") == data.count(b"\r")


@pytest.mark.parametrize("folder", [".claude/rules", ".claude/commands/git", "app/.claude/agents"])
def test_successors_never_lie_where_the_client_would_load_them(claude, home, folder):
    file = home / folder / "big.md"
    file.parent.mkdir(parents=True)
    file.write_bytes(b"## A\n$ARGUMENTS\n## B\n")
    assert "--into" in split(file, code=1).err
    split(file, "--into", file.parent / "parts", code=1)
    assert "Warning" in split(file, "--into", home / folder.partition("claude")[0].rstrip(".") / "docs").out
    assert os.listdir(file.parent) == ["big.md"]
    assert re.search("The files are in `(~/)?docs/`", text(file))


@posix
def test_a_linked_rules_folder_is_known_by_either_path(claude, home):
    (home / "dotfiles").mkdir()
    (home / "dotfiles/big.md").write_text(TEXT)
    (claude / "rules").symlink_to(home / "dotfiles")
    for file in (claude / "rules/big.md", home / "dotfiles/big.md"):
        assert "--into" in split(file, code=1).err


@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("MEMORY.md", TEXT.encode(), "retain memory index"),
        ("a.md", b"```\n# a\n# b\n```\n", "too few headings"),
        ("a.md", b"", "too few headings"),
        ("a.md", b"# caf\xe9\n# b\n", "Save it as UTF-8"),
        ("a.md", TEXT.encode("utf-16-le"), "Save it as UTF-8"),
        ("a.py", b"# a\n# b\n", "not named as Markdown"),
        ("a.md", b"# a\n" * 1001, "1,001 successors"),
        ("a.md", b"# a\n# b\n" + b"-\n" * 1_000_000, "a.md has over 1,000,000 lines"),
        ("a.md", b"# a\n# b\n" + b"[x] " * 1_000_001, "a.md has a paragraph of over 4,000,000"),
        ("a.md", b"# a\n# b\n" + b"> # c\nd\n" * 6000, "a.md has too many quotations"),
        ("a.md", b"# a\n[^1]\n" * 900 + b"\n[^1]: " + b"word " * 4000, "copies of its footnotes"),
        ("a.md", b"# a\n# b\n```\n".ljust(16 * fs.MIB, b"x"), "a-b.md would be over 16 MiB"),
    ],
    ids=range(12),
)
def test_bad_input_is_refused(claude, name, data, said):
    assert said in split(claude.write(name, data), code=1).err
    assert (files(claude.root), is_on_record(claude / name)) == ({name: data}, False)


@posix
def test_what_is_no_readable_file_is_refused(claude):
    os.mkfifo(claude / "pipe.md")
    os.truncate(claude.write("huge.md"), 17 * fs.MIB)
    for name, said in {"": "is a folder", "pipe.md": "Not a regular", "huge.md": "Larger", "no.md": "No such"}.items():
        assert said in split(claude / name, code=1).err


@pytest.mark.parametrize("name", ["SKILL.md", "skill-testing.md"])
def test_a_change_during_the_question_stops_the_split(skill, name):
    typing = Keyboard("y\n", lambda: skill.with_name(name).write_bytes(b"theirs"))
    assert "changed meanwhile" in retain("memory", "split", skill, stdin=typing, code=1).err
    assert (files(skill.parent), is_on_record(skill)) == ({"SKILL.md": TEXT.encode(), name: b"theirs"}, False)


@pytest.fixture(params=["skill", "note"])
def either(request, skill, memory):
    memory.fill(["big"])
    memory.write("big.md", TEXT)
    return skill if request.param == "skill" else memory / "big.md"


@pytest.mark.parametrize("fault", ["cut short", "disk full"])
@pytest.mark.parametrize("where", [b"Use port", b"These sections"])
def test_a_bad_write_puts_everything_back(either, memory, monkeypatch, fault, where):
    before, write_all, struck = files(either.parent), fs.write_all, []

    def faulty(file, data):
        if where in data and TEXT.encode() != data and fs.real(file.name).parent == either.parent and not struck:
            struck.append(file)
            if fault == "disk full":
                raise OSError(28, "No space left on device")
            data = data[:-9]
        write_all(file, data)

    monkeypatch.setattr(fs, "write_all", faulty)
    assert ("reading back" if fault == "cut short" else "No space") in split(either, code=1).err
    assert (files(either.parent), is_on_record(either), memory.findings()) == (before, False, [])


def test_undo_keeps_an_edited_successor(either):
    before = files(either.parent)
    edited = Path(split(either, "--json").json["successors"][0]["path"])
    edited.write_bytes(b"new knowledge")
    assert f"{edited.name} was edited" in split(either, "--undo", code=3).out
    assert files(either.parent) == {**before, edited.name: b"new knowledge"}


def test_undo_waits_for_an_edited_router_to_be_renamed(either):
    before = files(either.parent)
    split(either)
    either.write_bytes(b"new knowledge")
    edited = files(either.parent)
    assert "was edited" in split(either, "--undo", code=1).err
    assert files(either.parent) == edited
    either.rename(either.with_name("mine.md"))
    split(either, "--undo")
    assert files(either.parent) == {**before, "mine.md": b"new knowledge"}


def test_splits_are_undone_last_first(skill, home):
    split(skill, *grouping(home, 'ops = ["Deploy"]'))
    once = files(skill.parent)
    split(skill)
    split(skill, "--undo")
    assert files(skill.parent) == once
    split(skill, "--undo")
    assert files(skill.parent) == {"SKILL.md": TEXT.encode()}


@pytest.mark.parametrize("index", [line("big", "the database is on port 5432"), "- [Other](other.md)\n"])
def test_a_note_is_split_between_snapshots_with_no_new_finding(memory, index):
    memory.fill(["other"], index)
    memory.write("big.md", note(body=DEPLOY + ROLLBACK + TESTING, type="reference"))
    before, findings = memory.files(), set(memory.findings())
    assert split(memory / "big.md", "--json").json["store"] == str(memory.path)
    assert set(memory.findings()) <= findings
    assert "type: reference" in text(memory / "big-deploy.md")
    assert "split" in retain("memory", "log").out
    split(memory / "big.md", "--undo")
    assert (memory.files(), set(memory.findings())) == (before, findings)


def test_a_note_stays_in_its_store_and_within_its_rules(memory, home):
    memory.fill(["big"])
    memory.write("big.md", note(body="## A\nWhy: a\nHow to apply: b\n## B\n"))
    memory.write("retired/old.md", TEXT)
    assert "out of a store" in split(memory / "big.md", "--into", home, code=1).err
    assert "must be notes" in split(memory / "big.md", "--into", memory / "generated", code=1).err
    assert "not one of its notes" in split(memory / "retired/old.md", code=1).err
    configure('[memory]\nenable = ["missing-why"]')
    assert "missing-why (big-b.md)" in split(memory / "big.md", code=1).err


@pytest.fixture
def version_1(home):
    shutil.copytree(FIXTURE / "after", home / "docs")
    key = hashlib.sha256(os.fsencode(home / "docs/guide.md")).hexdigest()[:16]
    record = Path(os.environ["RETAIN_DATA_DIR"], "splits", key, "1.json")
    record.parent.mkdir(parents=True)
    return Path(shutil.copy(FIXTURE / "1.json", record))


def test_a_version_1_record_is_undone(home, version_1):
    split(home / "docs/guide.md", "--undo")
    assert os.listdir(home / "docs") == ["guide.md"]
    assert (home / "docs/guide.md").read_bytes() == (FIXTURE / "original.md").read_bytes()
    assert not version_1.parent.exists()


def test_a_later_split_is_undone_before_one_with_a_version_1_record(home, version_1):
    guide = home / "docs/guide.md"
    router = guide.read_bytes()
    guide.write_bytes(TEXT.encode())
    split(guide)
    split(guide, "--undo")
    assert text(guide) == TEXT
    guide.write_bytes(router)
    split(guide, "--undo")
    assert files(guide.parent) == {"guide.md": (FIXTURE / "original.md").read_bytes()}


def test_a_split_that_was_killed_under_a_version_1_record_is_set_right_first(home, version_1):
    guide = Path(shutil.copy(FIXTURE / "original.md", home / "docs/guide.md"))
    assert "stopped midway" in split(guide, code=1).err
    split(guide, "--undo")
    assert os.listdir(home / "docs") == ["guide.md"]
    split(guide)


def split_by_version_1(file, number=1):
    """Splits whatever the file holds into one successor, and leaves a record like the fixture's."""
    original, successor = file.read_bytes(), file.with_name(f"{file.stem}-{number}.md")
    successor.write_bytes(original)
    file.write_bytes(note(body=f"See [part {number}]({successor.name}).\n").encode())
    record = json.loads((FIXTURE / "1.json").read_bytes()) | {
        "file": str(file),
        "router": sha256(file.read_bytes()),
        "successors": {successor.name: sha256(original)},
        "new_folders": [],
        "original_digest": sha256(original),
        "original": original.decode(),
    }
    path = Path(os.environ["RETAIN_DATA_DIR"], "splits", sha256(os.fsencode(file))[:16], f"{number}.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(record))
    return path


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def test_stacked_version_1_splits_come_back_in_order_and_with_no_alarm(either):
    states = []
    for number in (9, 10, 11):
        states.append(files(either.parent))
        record = split_by_version_1(either, number)
    retain("memory", "snapshot")
    for state in reversed(states):
        split(either, "--undo")
        assert files(either.parent) == state
        assert not record.parents[1].exists()
        assert "lost" not in retain("memory", "snapshot").out
    assert not is_on_record(either)


def test_a_version_1_record_goes_under_a_split_that_the_history_has(either):
    before, original = files(either.parent), either.read_bytes()
    record = split_by_version_1(either)
    router, aside = either.read_bytes(), record.rename(record.with_suffix(".aside"))
    either.write_bytes(original + b"\nMore.\n")
    split(either)
    aside.rename(record)
    split(either, "--undo")
    assert either.read_bytes() == original + b"\nMore.\n"
    either.write_bytes(router)
    split(either, "--undo")
    assert files(either.parent) == before


def test_a_version_1_split_that_wrote_nothing_is_undone_once(either):
    before, original = files(either.parent), either.read_bytes()
    split_by_version_1(either)
    either.with_name(f"{either.stem}-1.md").unlink()
    either.write_bytes(original)
    assert "stopped midway" in split(either, code=1).err
    split(either, "--undo")
    assert files(either.parent) == before
    assert not is_on_record(either)


def test_what_was_edited_or_moved_since_a_version_1_split_stays(home, version_1):
    guide, parts = home / "docs/guide.md", home / "docs/parts"
    guide.write_bytes(b"Edited.\n")
    (parts / "guide-deploy.md").write_bytes(b"Edited too.\n")
    (parts / "guide-testing.md").rename(home / "away.md")
    assert "was edited since" in split(guide, "--undo", code=1).err
    assert not version_1.exists()
    guide.unlink()
    (home / "away.md").rename(parts / "guide-testing.md")
    assert split(guide, "--undo", "--json", code=PARTIAL).json["kept"] == [str(parts / "guide-deploy.md")]
    assert files(guide.parent) == {
        "guide.md": (FIXTURE / "original.md").read_bytes(),
        "parts/guide-deploy.md": b"Edited too.\n",
    }


def test_a_damaged_record_is_named_and_kept_while_the_others_move(home, skill, version_1):
    oldest, damaged, newest = (split_by_version_1(skill, number) for number in (1, 2, 3))
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[:50])
    assert str(damaged) in split(home / "docs/guide.md", "--undo").err
    assert (oldest.exists(), damaged.read_bytes(), newest.exists()) == (True, whole[:50], False)
    split(skill, "--undo")
    assert str(damaged) in split(skill, "--undo", code=1).err
    damaged.write_bytes(whole)
    split(skill, "--undo"), split(skill, "--undo")
    assert files(skill.parent) == {"SKILL.md": TEXT.encode()}


@pytest.mark.parametrize("step", ["prepare", "point", "first unlink", "second unlink"])
def test_a_migration_that_is_cut_short_is_completed_once(skill, monkeypatch, step):
    records = [split_by_version_1(skill, number) for number in (1, 2)]
    unlink, last = fs.unlink, records[step == "first unlink"]

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        if "unlink" in step:
            patch.setattr(fs, "unlink", lambda path: stop() if path == last else unlink(path))
        else:
            patch.setattr(History, step, stop)
        split(skill, "--undo", code=None)
    assert records[0].exists()
    split(skill, "--undo"), split(skill, "--undo")
    assert files(skill.parent) == {"SKILL.md": TEXT.encode()}
    assert not is_on_record(skill)


def test_the_history_alone_undoes_a_split(either):
    before = files(either.parent)
    split(either)
    data = Path(os.environ["RETAIN_DATA_DIR"])
    assert [path.name for path in data.iterdir() if path.suffix != ".lock"] == ["history.git"]
    if shutil.which("git"):
        subprocess.run(["git", "--git-dir", data / "history.git", "gc", "-q", "--prune=now"], check=True)
    split(either, "--undo")
    assert files(either.parent) == before


@pytest.mark.parametrize(
    ("old", "new", "said"), [(b'"version": 1', b'"version": 2', "Upgrade"), (b"Ship", b"", "damaged")]
)
def test_a_newer_or_damaged_record_changes_nothing(home, version_1, old, new, said):
    version_1.write_bytes(version_1.read_bytes().replace(old, new))
    assert said in split(home / "docs/guide.md", "--undo", code=1).err
    assert files(home / "docs") == files(FIXTURE / "after")


TITLES = st.text("aAİıé長 ?/|*[]`\u2028", max_size=5)
BLOCKS = st.sampled_from(
    ["text\n", "\n", "```\n## x\n```\n", "> ## x\n", "- a\n", "[a](#a) [r]\n", "\n[r]: x.md\n", "### a\n", "a\fb\n"]
)


@given(
    st.lists(st.tuples(TITLES, st.lists(BLOCKS, max_size=4)), min_size=2, max_size=5),
    st.sampled_from(["", "\ufeff", HEAD]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "no line end", "```\nunclosed"]),
)
def test_any_file_is_split_verbatim_and_comes_back(home, parts, head, newline, tail):
    sections = [f"## {title}\n{''.join(blocks)}".replace("\n", newline) for title, blocks in parts]
    sections[-1] += tail
    file, original = Path(tempfile.mkdtemp(dir=home), "ref.md"), (head + "".join(sections)).encode()
    file.write_bytes(original)
    successors = [Path(s["path"]) for s in split(file, "--level", 2, "--json").json["successors"]]
    assert all(text(path).endswith(section) for path, section in zip(successors, sections, strict=True))
    assert len({path.name.upper() for path in successors}) == len(sections)
    assert rendered(file).count("<tr>") == len(sections) + 1
    split(file, "--undo")
    assert files(file.parent) == {"ref.md": original}
