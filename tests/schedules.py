"""Commands that several tests of the schedule run."""

from world import WINDOWS, retain

MINE = "MAILTO=me\n0 1 * * * backup # agent-retain is mentioned here\n"


def install(*words, backend="schtasks" if WINDOWS else "cron", **options):
    return retain("schedule", "install", "--backend", backend, "--yes", *words, **options)


def state():
    result = retain("schedule", "status", "--json", code=None)
    assert result.code == (0 if result.json["state"] in ("working", "never-ran") else 1)
    assert retain("status", "--json", code=None).json["schedule"]["state"] == result.json["state"]
    return result.json["state"]
