from client.harness import Call, Sandbox, needs_client

from notes import Memory, line, note
from world import Claude

pytestmark = needs_client


def prepared(folder, *options):
    sandbox = Sandbox(folder)
    assert sandbox.retain("hooks", "install", "--yes", *options).returncode == 0
    return sandbox, Memory(Claude(sandbox.claude_dir), sandbox.project)


def test_the_cut_lines_and_the_headroom_reach_the_model(tmp_path):
    sandbox, memory = prepared(tmp_path)
    memory.fill([f"n{number}" for number in range(1, 204)])
    outcome = sandbox.claude("hi", script=[Call("Write", file_path=str(memory / "new.md"), content=note())])
    assert line("n203").strip() in outcome.turns[0].text
    assert "new.md has no pointer" in outcome.turns[1].text
    assert "203 of 200 lines" in outcome.turns[1].text


def test_a_sound_store_adds_nothing(tmp_path):
    sandbox, memory = prepared(tmp_path)
    memory.fill(["a"])
    sent = sandbox.claude("hi").sent
    assert line("a").strip() in sent
    assert "retain: " not in sent


def test_ask_stops_a_write_that_nobody_approves(tmp_path):
    sandbox, memory = prepared(tmp_path, "--ask")
    outcome = sandbox.claude("hi", script=[Call("Write", file_path=str(memory / "new.md"), content=note())])
    assert "This writes new.md" in outcome.turns[1].text
    assert not (memory / "new.md").exists()


def test_an_index_mended_at_session_start_is_the_one_that_loads(tmp_path):
    sandbox, memory = prepared(tmp_path, "--mend-index")
    memory.fill(["a", "b"], line("a"))
    assert line("b").strip() in sandbox.claude("hi").sent
