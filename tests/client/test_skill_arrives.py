import re

from client.harness import Call, Sandbox, needs_client

pytestmark = needs_client


def calls(sandbox):
    """The model takes each command from the skill's text, as it reached the model."""

    def from_the_skill(words):
        return lambda request: Call("Bash", command=re.search(rf"\S+ -P -m retain {words}.*", request.text)[0])

    def show(request):
        session, at = re.search(r"retain show ([0-9a-f-]{36}) --at (\d+)", request.text).groups()
        command = re.search(r"\S+ -P -m retain show SESSION.*", request.text)[0]
        return Call("Bash", command=command.replace("SESSION --at N", f"{session} --at {at}"))

    return [Call("Skill", skill="retain"), from_the_skill("memory recall"), from_the_skill("search"), show]


def test_the_skill_is_offered_and_its_commands_run(tmp_path):
    sandbox = Sandbox(tmp_path)
    assert sandbox.retain("hooks", "install", "--skill", "--yes").returncode == 0
    sandbox.claude("Here are a few words.", script=["The quince is in the pantry."])
    outcome = sandbox.claude("Where was it?", "--allowedTools", "Bash,Skill", script=calls(sandbox))
    assert "Search and read this project's earlier sessions" in outcome.turns[0].text
    assert "quince" not in outcome.turns[1].text
    assert "Exit code" not in outcome.turns[-1].text
    assert "The quince is in the pantry." in outcome.turns[-1].text


def test_the_skill_approves_no_command(tmp_path):
    sandbox = Sandbox(tmp_path)
    sandbox.retain("hooks", "install", "--skill", "--yes")
    skill, _, search, _ = calls(sandbox)
    outcome = sandbox.claude(
        "Where was it?", "--permission-mode", "default", "--allowedTools", "Skill", script=[skill, search]
    )
    assert "requires approval" in outcome.turns[-1].text
    assert not (sandbox.root / "retain-data/search").exists()
