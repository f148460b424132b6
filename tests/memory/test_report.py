from datetime import timedelta

from notes import line, note
from retain.system import units
from world import retain


def test_the_report_sorts_by_kind_and_marks_a_guess(memory):
    memory.fill(["shop-12", "release", "pool", "tone", "twin-a", "twin-b"])
    memory.write("shop-12.md", note(status="done", type="project"))
    memory.write("release.md", note(body="1. Tag.\n2. Build.\n3. Push.\n"))
    memory.write("pool.md", note(body="src/db/pool.py calls connect() once.\n"))
    memory.write("tone.md", "---\ndescription: x\nmetadata:\n  type: feedback\n---\n")
    for name, end in (("twin-a.md", "quietly"), ("twin-b.md", "silently")):
        memory.write(name, note(body=f"The nightly export drops rows whose currency column is empty, {end}.\n"))
    report = retain("memory", "report", "--json").json
    assert {kind["kind"]: (kind["notes"], kind["guessed"]) for kind in report["kinds"] if kind["kind"] != "other"} == {
        "finished-work": (["shop-12.md"], []),
        "procedure": (["release.md"], ["release.md"]),
        "code-fact": (["pool.md"], ["pool.md"]),
        "rule": (["tone.md"], []),
    }
    assert sum(kind["bytes"] for kind in report["kinds"]) == len(memory.index.encode())
    assert report["duplicates"] == [["twin-a.md", "twin-b.md"]]
    assert "release.md (a guess)" in retain("memory", "report").out


def test_the_report_forecasts_and_sees_a_sawtooth_and_a_stale_description(memory, monkeypatch):
    start = units.now()
    for day, hook in enumerate(["a long hook " * 5] * 4 + ["short"]):
        monkeypatch.setattr(units, "now", lambda day=day: start + timedelta(days=day))
        stems = [f"n{number}" for number in range(100 + 4 * day)]
        memory.fill(stems, "".join(line(stem, hook) for stem in stems))
        retain("memory", "snapshot")
    memory.write("n0.md", note(body="Now it is about something else entirely.\n"))
    memory.write("n1.md", note("described anew", "Now it is about something else entirely.\n"))
    report = retain("memory", "report", "--json").json
    assert (report["days_left"], len(report["sawtooth"]), report["stale_descriptions"]) == (21, 1, ["n0.md"])
    assert "A sawtooth" in retain("memory", "report").out
