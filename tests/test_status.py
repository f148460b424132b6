from datetime import timedelta

from retain.system import units
from schedules import install
from world import APP, P, retain


def test_status_counts_what_the_clients_sweep_takes_first(claude, archive):
    claude.settings(cleanupPeriodDays=10)
    claude.session(8), claude.session(1), claude.write("plans/a.md", days=3)
    install()
    sweep = retain("status", "--json").json["client_sweep"]
    assert (sweep["sessions"], sweep["plans"]) == (2, 1)
    assert sweep["first"].startswith(units.day(units.now() + timedelta(days=2)))
    assert "plans/" in retain("status").out
    claude.settings(cleanupPeriodDays=30)
    assert retain("status", "--json").json["client_sweep"]["sessions"] == 0


def test_status_sets_the_three_kinds_side_by_side(claude):
    claude.session(10), claude.session(40)
    claude.write(f"{P}/memory/a.md", "12345")
    claude.write(f"{P}/mine.txt", "123")
    seen = retain("status", "--json").json
    (project,) = seen["projects"]
    assert (project["path"], project["knowledge"]["bytes"], project["unknown"]["bytes"]) == (APP, 5, 3)
    assert [window["sessions"] for window in seen["windows"]] == [2, 1, 1]
    planned = retain("plan", "--json").json["bytes"]
    assert seen["bytes_by_age"]["over 30 days"] == seen["windows"][2]["freed_bytes"] == planned
    assert "Byproduct by age" in retain("status").out
