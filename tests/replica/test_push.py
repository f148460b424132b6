"""`retain archive push`, and all else that reaches the replica."""

import os
import shutil
import subprocess

import pytest
from moves import become, configure_remotes, flip_a_bit, needs_rclone, project, rclone, sessions_of

from notes import note
from retain.base import own_folders
from retain.memory.history.repository import blob_id
from world import ANYWHERE, Keyboard, P, apply, contents, message, posix, retain

pytestmark = needs_rclone


@pytest.fixture
def cloud(claude, archive, home, quick_rclone):
    """The folder of a replica that can be looked into."""
    configure_remotes(home / "vault")
    retain("init", "--replica", f"plain:{home / 'cloud'}", "--allow-unencrypted", "--copy-recent", "--yes")
    return home / "cloud"


def push(*words, code=0):
    return retain("archive", "push", "--json", *words, code=code)


def held(folder):
    return {name: data for name, (data, _, _) in contents(folder).items() if name != "retain.lock"}


def checks():
    return {each["check"]: each for each in retain("status", "--json").json["protection"]}


@pytest.mark.real_rclone
def test_it_sends_what_is_new_and_the_verdict_has_its_age(claude, archive, cloud, home, wait):
    project(claude, home / "app", ["a"])
    claude.session(40), (id := claude.session(1)), apply()
    assert push().json["sent_files"] > 8
    assert (push().json["sent_files"], held(cloud)) == (0, held(archive))
    with (claude / P / f"{id}.jsonl").open("ab") as file:
        file.write(message(0))
    retain("apply", "--yes")
    assert (push().json["sent_files"], held(cloud)) == (2, held(archive))
    assert (checks()["replica"]["ok"], checks()["second-disk"]["ok"]) == (True, False)  # it is a folder on this disk
    wait(5)
    assert (checks()["replica"]["ok"], "5 days ago" in checks()["replica"]["why"]) == (False, True)
    shutil.rmtree(cloud), push()
    assert held(cloud) == held(archive)


def test_a_remote_is_vetted(claude, archive, home, monkeypatch):
    configure_remotes(home / "vault", "[bare]\ntype = crypt\nremote = /x\nno_data_encryption = true\n")
    for spec, code, said in [
        (f"plain:{home / 'cloud'}", 1, "--allow-unencrypted"),
        ("bare:", 1, "--allow-unencrypted"),
        ("valut:claude", 1, "vault"),
        ("s3://bucket", 2, "rclone config"),
        (":s3,secret_access_key=hunter2:bucket", 2, "rclone config"),
    ]:
        error = retain("init", "--replica", spec, "--yes", code=code).err
        assert (said in error, "hunter2" in error) == (True, False)
    assert "No replica is set" in push(code=1).err
    assert "off this machine" in retain("init", "--replica", "vault:", "--yes").out
    retain("init", "--no-replica", "--yes")
    assert "replica" not in checks()


@pytest.mark.parametrize("spec", ["vault:", "both:"])
def test_a_remote_that_is_or_may_be_on_this_disk_is_no_second_disk(claude, archive, home, spec):
    (home / "cloud").mkdir(), (home / "more").mkdir()
    configure_remotes(home / "vault", f"[both]\ntype = union\nupstreams = {home / 'cloud'} {home / 'more'}\n")
    retain("init", "--replica", spec, "--allow-unencrypted", "--yes")
    assert (checks()["replica"]["ok"], checks()["second-disk"]["ok"]) == (True, False)
    assert ("unknown" in checks()["replica"]["why"]) == (spec == "both:")


def test_a_missing_rclone_is_named(claude, archive, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "needs rclone" in retain("init", "--replica", "vault:", "--yes", code=1).err


@pytest.mark.parametrize("damaged", ["*.jsonl", "manifest.json", "record.json", "history"])
def test_local_damage_never_spreads(claude, archive, cloud, home, damaged):
    memory = project(claude, home / "app", ["a"])
    claude.session(40), claude.session(1), apply(), push()
    before = held(cloud)
    if damaged == "history":
        memory.write("a.md", note(body="More.")), retain("apply", "--yes")
    pattern = "history/*/objects/*/*" if damaged == "history" else f"**/{damaged}"
    for file in archive.glob(pattern):
        if file.name != "journal.jsonl":
            file.chmod(0o600), flip_a_bit(file, keep_time=False)
    assert "keeps its own" in " ".join(push("--thorough", code=None).json["warnings"])
    assert before.items() <= held(cloud).items()
    assert checks()["replica"]["ok"] is False


def test_a_run_that_is_damaged_before_its_first_push_waits_until_the_loss_is_accepted(claude, archive, cloud):
    claude.session(40), apply(), flip_a_bit(next(archive.glob("runs/**/out.txt")))
    assert (push(code=None).json["ok"], list(cloud.glob("runs/*"))) == (False, [])
    retain("archive", "verify", "--accept-loss", "--yes"), push()
    assert (list(cloud.glob("runs/**/out.txt")), len(list(cloud.glob("runs/*/manifest.json")))) == ([], 1)


def test_a_run_whose_lost_manifest_was_accepted_holds_no_push_back(claude, archive, cloud):
    claude.session(40), apply().unlink(), retain("archive", "verify", "--accept-loss", "--yes")
    assert (push().json["ok"], list(cloud.glob("runs/*"))) == (True, [])


def test_a_local_loss_never_spreads(claude, archive, cloud):
    claude.session(40), (id := claude.session(1, "a long talk " * 99)), apply(), push()
    before = held(cloud)
    shutil.rmtree(archive / "runs"), shutil.rmtree(archive / "copies")
    claude.write(f"{P}/{id}.jsonl", message(0, "short"))
    retain("apply", "--yes"), push()
    assert set(before.values()) <= set(held(cloud).values())
    assert push().json["sent_files"] == 0


@pytest.mark.real_rclone
def test_a_flipped_bit_in_the_replica_is_found_and_mended(claude, archive, cloud):
    claude.session(40), apply(), push()
    flip_a_bit(next(cloud.glob("runs/**/out.txt")))
    assert len(push("--thorough").json["mended"]) == 1
    assert held(archive).items() <= held(cloud).items()


@posix
@pytest.mark.real_rclone
def test_a_remote_that_refuses_loses_nothing_and_is_picked_up_next_time(claude, archive, cloud):
    claude.session(40), apply()
    (cloud / "runs").write_text("in the way")
    assert "did not reach the replica" in " ".join(push(code=None).json["warnings"])
    assert checks()["replica"]["ok"] is False
    (cloud / "runs").unlink(), push()
    assert held(cloud) == held(archive)


@pytest.mark.real_rclone
def test_prune_and_forget_reach_it_after_a_question_that_names_it(claude, archive, cloud, home, wait):
    secret, other = claude.session(1, "key hunter2"), claude.session(1, "a long story")
    retain("apply", "--yes"), push()
    apply("--older-than", "12h"), push()
    assert "replica plain:" in retain("archive", "forget", secret, stdin=Keyboard("n\n"), code=1).err
    remotes = (config := home / ".config/rclone/rclone.conf").read_text()
    config.write_text("")
    assert "still has it" in " ".join(retain("archive", "forget", secret, "--yes", "--json", code=3).json["warnings"])
    assert "pruned or forgot" in checks()["replica"]["why"]
    config.write_text(remotes), push()
    assert not [name for name, data in held(cloud).items() if b"hunter2" in data]
    assert any(other in name for name in held(cloud))
    wait(30)
    assert "replica plain:" in retain("archive", "prune", "--older-than", "1d", stdin=Keyboard("y\n")).err
    assert not [name for name in held(cloud) if other in name or name.startswith("runs")]


def test_the_purge_of_a_secret_reaches_it(claude, archive, cloud, home):
    memory = project(claude, home / "app", ["hunter2"])
    push()
    (memory / "hunter2.md").unlink(), memory.fill(["a"])
    for history in (archive / "history", home / ".local/share/agent-retain/history.git"):
        shutil.rmtree(history)
    push()
    assert len(held(cloud)) > len(held(archive))
    assert "replica plain:" in retain("archive", "push", "--purge-history", stdin=Keyboard("y\n")).err
    assert held(cloud) == held(archive)


def test_a_schedule_sends_only_what_its_approval_names_and_moves_all_the_same(claude, archive, home):
    configure_remotes(home / "vault")
    retain("schedule", "install", "--yes")
    retain("init", "--replica", f"plain:{home / 'cloud'}", "--allow-unencrypted", "--yes")
    claude.session(40)
    assert "does not name the replica" in retain("schedule", "run").out
    assert not list(home.glob("cloud/runs/*"))
    assert "replica plain:" in retain("schedule", "install", "--yes").out
    retain("schedule", "run")
    assert held(home / "cloud") == held(archive)
    os.remove(os.environ["RCLONE_CONFIG"])
    claude.session(40)
    answer = retain("schedule", "run", "--json", code=None).json
    assert (answer["moved_files"], answer["outcome"]) == (4, "partial")


@posix
def test_a_name_too_long_for_crypt_comes_back(claude, archive, home, monkeypatch):
    cwd = "/srv/" + "deep/" * 36 + "app"
    id = claude.session(40, cwd=cwd)
    apply(), configure_remotes(home / "vault")
    retain("init", "--replica", "vault:", "--yes")
    new = become(monkeypatch, home.parent / "bo", "new-laptop")
    configure_remotes(home / "vault")
    retain("recover", "--from", "vault:", *ANYWHERE, "--yes")
    retain("undo", next(new.root.parent.glob("retain-archive/runs/*")), "--yes")
    assert (sessions_of(new, cwd), retain("archive", "verify", "--json").json["ok"]) == ({id}, True)


def test_a_purge_takes_nothing_while_the_mirror_is_damaged(claude, archive, cloud, home):
    id = blob_id(project(claude, home / "app", ["a"]).files()["a.md"]).decode()
    push()
    before = held(cloud)
    next(archive.glob(f"history/*/objects/{id[:2]}/{id[2:]}")).unlink()
    push("--purge-history", "--yes", code=1)
    assert held(cloud) == before


def test_a_prune_leaves_later_work_and_the_users_own_folders(claude, archive, cloud):
    (cloud / "Photos/empty").mkdir(parents=True)
    id = claude.session(40)
    apply()
    claude.write(f"{P}/{id}.jsonl", message(0, "later work"))
    retain("apply", "--yes"), push()
    shutil.rmtree(archive / "copies"), (claude / P / f"{id}.jsonl").unlink()
    assert retain("archive", "prune", "--older-than", "0d", "--yes", "--json").json["pruned"]
    assert (any(b"later work" in data for data in held(cloud).values()), (cloud / "Photos/empty").exists()) == (
        True,
        True,
    )


def test_a_wrong_password_does_not_pass_for_an_empty_replica(claude, archive, home):
    configure_remotes(home / "vault")
    retain("init", "--replica", "vault:claude", "--yes")
    rclone("config", "password", "vault", "password=another")
    before = held(home / "vault")
    assert ("password" in push(code=1).err, held(home / "vault")) == (True, before)
    retain("init", "--replica", "vault:claude", "--yes"), push()


@pytest.mark.parametrize("is_a_first_init", [False, True])
def test_a_session_that_was_forgotten_meanwhile_goes_when_the_replica_is_named_again(
    claude, archive, cloud, is_a_first_init
):
    id = claude.session(1, "key hunter2")
    retain("apply", "--yes"), push()
    retain("init", "--no-replica", "--yes"), retain("archive", "forget", id, "--yes")
    if is_a_first_init:
        shutil.rmtree(own_folders.config_dir()), shutil.rmtree(own_folders.data_dir())
    retain("init", "--archive", archive, *ANYWHERE, "--replica", f"plain:{cloud}/", "--allow-unencrypted", "--yes")
    assert not any(b"hunter2" in data for data in held(cloud).values())


def test_other_damage_does_not_hold_up_a_forget(claude, archive, cloud):
    claude.session(40), (id := claude.session(1, "key hunter2")), apply(), push()
    flip_a_bit(next(archive.glob("runs/**/out.txt")), keep_time=False)
    retain("archive", "forget", id, "--yes", code=3)
    assert not any(b"hunter2" in data for data in held(cloud).values())


@pytest.mark.parametrize("pattern", ["runs/*/journal.jsonl", "history/*/config", "retain-archive.json", "pins/*"])
def test_no_small_file_is_lost_to_junk(claude, archive, cloud, home, pattern):
    project(claude, home / "app", ["a"]), claude.session(40)
    retain("pin", claude.session(1)), apply(), push()
    before = held(cloud)
    file = next(archive.glob(pattern))
    file.write_text("{}".ljust(file.stat().st_size))
    push(code=None)
    assert set(before.values()) <= set(held(cloud).values())


def test_the_archive_cannot_be_its_own_replica(claude, archive, home):
    configure_remotes(home / "vault", f"[other]\ntype = alias\nremote = {home}\n")
    assert "lies inside" in retain("init", "--replica", "other:archive", "--allow-unencrypted", "--yes", code=1).err


def test_a_schedulers_bare_environment_finds_rclone_and_its_remotes(claude, archive, home, monkeypatch):
    monkeypatch.setenv("RCLONE_CONFIG", str(home / "elsewhere/rclone.conf"))
    configure_remotes(home / "vault")
    retain("init", "--replica", "vault:", "--yes")
    claude.session(40), apply()
    monkeypatch.delenv("RCLONE_CONFIG"), monkeypatch.setenv("PATH", "")
    assert push().json["sent_files"] > 4


def test_a_prune_that_spares_a_run_after_all_takes_none_of_it_from_the_replica(claude, archive, cloud):
    id = claude.session(40)
    apply(), push()
    next(archive.glob("runs/**/out.txt")).unlink()
    retain("archive", "prune", "--older-than", "0d", stdin=Keyboard("y\n", lambda: retain("pin", id)), code=None)
    assert list(cloud.glob("runs/**/out.txt"))


def test_a_purge_leaves_a_history_that_only_the_replica_has(claude, archive, cloud, home):
    project(claude, home / "app", ["a"]), push()
    of_another_machine = shutil.copytree(next(cloud.glob("history/*.git")), cloud / "history/0000beef.git")
    before = held(of_another_machine)
    push("--purge-history", "--yes")
    assert held(of_another_machine) == before


def test_a_history_that_was_begun_anew_does_not_replace_the_replicas(claude, archive, cloud, home):
    memory = project(claude, home / "app", ["a"])
    push()
    branches = {file.read_bytes() for file in cloud.glob("history/*/refs/heads/*")}
    memory.write("a.md", note(body="Another text."))
    shutil.rmtree(archive / "history"), shutil.rmtree(own_folders.data_dir() / "history.git")
    push()
    assert branches and branches <= set(held(cloud).values())


def test_a_path_that_onedrive_refuses_is_named_as_the_cause(claude, cloud, monkeypatch):
    run = subprocess.run

    def refuse(words, **options):
        if "copy" not in words or words[words.index("copy") + 1].startswith("plain:"):
            return run(words, **options)
        said = "ERROR : a: Failed to copy: invalidRequest: pathIsTooLong: too many characters\nNOTICE: 2 errors\n"
        return subprocess.CompletedProcess(words, 1, "", said)

    claude.session(40), apply()
    monkeypatch.setattr(subprocess, "run", refuse)
    said = push(code=1).out
    assert "too long for the remote" in said and "base32768" in said and "next push sends" not in said
