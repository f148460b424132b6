from client.harness import needs_client
from client.test_hooks_arrive import prepared

from notes import line, note

pytestmark = needs_client


def test_the_cue_of_an_unloaded_note_arrives_only_with_a_matching_prompt(tmp_path):
    sandbox, memory = prepared(tmp_path, "--recall")
    memory.fill([f"n{number}" for number in range(300)])
    memory.write("walrus-deploys.md", note("Deploys hang while a migration holds the lock"))
    cue = line("walrus-deploys", "stop the old worker first")
    memory.write("generated/displaced-lines.md", cue)
    sent = sandbox.claude("Why does the deploy hang on the migration?").sent
    assert cue.strip() in sent
    assert str(memory / "walrus-deploys.md") in sent
    assert "stop the old worker" not in sandbox.claude("Write a haiku about autumn.").sent
