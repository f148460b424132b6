from datetime import timedelta

from retain.base import units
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
    assert "Transcripts and logs by age" in retain("status", "--all").out


def test_the_largest_unknown_folders_are_named(claude):
    claude.write("plugins/cache/temp_git_1/.git/objects/pack/a.pack", "x" * 5000)
    claude.write("plugins/cache/small/a.txt", "x" * 10)
    for number in range(10):
        claude.write(f"clones/{number}/a.txt", "x" * 100)
    claude.write("stray.bin", "x" * 500)
    seen = retain("status", "--json").json
    named = [(folder["path"], folder["bytes"]) for folder in seen["unknown_folders"]]
    assert named[:3] == [("plugins/cache/temp_git_1/", 5000), ("clones/", 1000), ("stray.bin", 500)]
    assert sum(size for _, size in named) == seen["total"]["unknown"]["bytes"]
    assert "plugins/cache/temp_git_1/ 5.0 kB" in " ".join(retain("status").out.split())


def test_two_hundred_projects_take_one_screen_and_all_has_the_rest(claude):
    for number in range(200):
        claude.session(40, cwd=f"/work/p{number}", sidecars=False)
    assert len(retain("status").out.splitlines()) <= 24
    assert retain("status", "--all").out.count("/work/p") == 200
