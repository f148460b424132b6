"""One tool for Claude Code, Codex and Gemini CLI."""

import shutil

import pytest

from other_agents import CODEX
from retain.agents import registry
from retain.base.config import Config
from retain.sessions import policy as policies
from schedules import install, state
from setups import verdicts
from world import ANYWHERE, configure, read_json, retain

AGENTS = ["claude", "codex", "gemini"]


@pytest.fixture
def ids(claude, codex, gemini):
    return claude.session(40, "osprey", sidecars=False), codex.thread(40, "osprey"), gemini.chat(40, "osprey")[:8]


def windows():
    return [each["older_than"] for each in retain("status", "--json").json["agents"]]


def due():
    return [agent for agent in AGENTS if retain("plan", "--agent", agent, "--older-than", "1d", "--json").paths]


@pytest.mark.parametrize("name", registry.AGENTS)
def test_an_agent_and_its_policy_name_one_folder(name):
    agent = registry.AGENTS[name]
    policy = policies.load(Config(), agent.policy_name)
    assert (policy.client, policy.default_folder()) == (agent, agent.usual_folder())


def test_without_an_agent_a_command_means_claude_code_and_mentions_the_others(ids, archive):
    assert retain("plan", "--json").sessions == {ids[0]}
    for words in (["plan"], ["explain", "x"], ["apply", "--yes"], ["undo", "--yes"]):
        assert "for Codex, add --agent codex; for Gemini CLI, add --agent gemini" in retain(*words).out
    assert "add --agent" not in retain("plan", "--agent", "claude").out


def test_an_empty_folder_is_no_installed_agent(claude, codex):
    assert retain("plan", "--json").json["other_agents"] == []


@pytest.mark.parametrize(
    ("words", "said"),
    [(["--agent", "codx"], "did you mean `codex`"), ([*CODEX, "--policy", "gemini-cli"], "is not for Codex")],
)
def test_a_wrong_agent_is_a_usage_error(claude, words, said):
    assert said in retain("plan", *words, code=2).err


def test_each_agent_has_its_own_window(ids, archive):
    retain("init", "--policy", "gemini-cli", "--older-than", "2d", "--yes")
    assert windows() == ["14d", "14d", "2d"]
    retain("init", "--older-than", "7d", "--yes")
    assert windows() == ["7d", "14d", "2d"]
    retain("init", *CODEX, "--older-than", "60d", "--yes")
    assert windows() == ["7d", "60d", "2d"]


def test_the_top_level_window_still_holds_for_gemini(ids):
    configure('older_than = "90d"')
    assert retain("plan", "--policy", "gemini-cli", "--json").paths == set()


def test_each_agent_has_its_own_rules(claude, codex):
    claude.write("log/a.txt", days=400), codex.write("log/a.txt", days=400)
    configure('[Agents.Codex.rules.logs]\nverdict = "byproduct"\npatterns = ["/log/"]')
    assert (retain("plan", "--json").paths, retain("plan", *CODEX, "--json").paths) == (set(), {"log/a.txt"})


def test_a_misspelled_agent_in_the_configuration_is_named(claude):
    configure('[agents.codec]\nolder_than = "9d"')
    assert "`agents.codec` is no agent" in retain("plan", code=1).err


def test_status_has_a_line_for_each_and_counts_it(ids):
    assert "NO  codex         1 session" in retain("status").out
    listed = retain("status", "--json").json["agents"]
    assert [(each["agent"], each["sessions"]) for each in listed] == [(agent, 1) for agent in AGENTS]


def test_a_user_without_claude_code_is_served(codex, home):
    id = codex.thread(40)
    assert "for Codex, add --agent codex" in retain("plan", code=1).err
    assert retain("status", "--json").json["agent"] == "codex"
    retain("init", "--archive", home / "a", *ANYWHERE, "--yes")
    install()
    retain("schedule", "run")
    assert retain("show", id, "--json").json["where"] == "archive"


def test_search_show_and_restore_cover_all(ids, archive, home):
    for where in ("live", "archive"):
        results = retain("search", "osprey", "--json").json["results"]
        assert sorted((each["agent"], each["where"]) for each in results) == [(agent, where) for agent in AGENTS]
        assert [retain("show", id, "--json").json["resume"][-1].split()[0] for id in ids] == AGENTS
        assert [each["session"] for each in retain("search", *CODEX, "--json").json["results"]] == [ids[1]]
        for agent in AGENTS:
            retain("apply", "--agent", agent, "--yes")
    retain(*retain("show", ids[1], "--json").json["resume"][0].split()[1:], "--yes")
    assert retain("archive", "restore", ids[2], "--yes", "--json").json["into"] == str(home / ".gemini")
    assert retain("show", ids[1], "--json").json["where"] == "live"


def test_pin_finds_the_agent_of_a_session(ids):
    retain("pin", ids[1])
    assert due() == ["claude", "gemini"]
    retain("unpin", ids[1][:8])
    assert due() == AGENTS


def test_one_schedule_names_each_and_moves_for_all(ids, archive):
    install()
    result = retain("schedule", "run", "--json").json
    assert (due(), state(), [each["agent"] for each in result["agents"]]) == ([], "working", AGENTS)
    question = read_json(archive / f"runs/{result['run']}/manifest.json")["approval"]["question"]
    assert "of Claude Code, Codex and Gemini CLI" in question


def test_an_agent_that_is_installed_after_the_approval_waits_for_a_new_one(claude, codex, archive):
    install()
    id = codex.thread(40)
    retain("schedule", "run")
    assert (codex.in_place(), state(), verdicts(*CODEX)["schedule"]) == ({id}, "working", False)
    assert "Codex are now moved too" in install(*CODEX).out
    claude.session(40)
    retain("schedule", "run")
    assert claude.contents() == codex.contents() == {}


def test_a_shorter_window_of_one_agent_needs_approval(ids, codex, archive):
    settings = configure('[agents.codex]\nolder_than = "60d"')
    install()
    settings.write_text(settings.read_text().replace("60d", "20d"))
    retain("schedule", "run")
    assert (due(), state()) == (["codex"], "needs-approval")


def test_an_ignored_agent_is_left_out_at_once(ids, archive):
    install()
    configure("[agents.codex]\nignore = true")
    retain("schedule", "run")
    assert (due(), install("--json").json["agents"]) == (["codex"], ["claude", "gemini"])


def test_a_folder_that_has_gone_stops_no_other(ids, claude, gemini, archive):
    install()
    shutil.rmtree(claude.root)
    assert "There is no folder" in retain("schedule", "run", code=3).out
    assert not list(gemini.root.glob("tmp/*/chats/*"))
    assert state() == "needs-approval"
    assert install("--json").json["agents"] == ["codex", "gemini"]


def test_the_archive_is_in_no_agents_folder(ids, codex):
    assert "is inside" in retain("init", "--archive", codex / "a", *ANYWHERE, "--yes", code=1).err


def test_the_first_agent_can_be_ignored_too(ids, archive):
    install()
    configure("[agents.claude]\nignore = true")
    retain("schedule", "run")
    assert (due(), retain("status", "--json").json["agent"]) == (["claude"], "codex")


def test_init_names_each_agent_whose_window_it_changes(ids, archive):
    assert "1 day, for Claude Code and Gemini CLI" in retain("init", "--older-than", "1d", "--yes").out


@pytest.mark.parametrize("has_claude_code", [True, False])
def test_status_reports_an_agent_whose_whole_folder_has_gone(claude, codex, home, has_claude_code):
    codex.thread(1), codex.write("AGENTS.md", "Be brief.")
    if not has_claude_code:
        claude.root.rmdir()
    retain("init", "--archive", home / "a", *ANYWHERE, "--copy-recent", "--yes")
    shutil.rmtree(codex.root)
    assert "1 session has disappeared" in retain("status").out
    assert verdicts(*CODEX)["memory"] is False
    advice = retain("archive", "restore", "--vanished", "--yes").out
    retain(*advice.rpartition("  retain ")[2].split(), "--yes")
    assert len(codex.in_place()) == 1
