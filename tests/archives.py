"""Commands that several tests of the archive run."""

import json
import subprocess
import sys

from world import retain

S = "0a1b2c3d-0000-4000-8000-00000000abcd"


def found(*words, code=0):
    return [hit["session"] for hit in retain("archive", "search", *words, "--json", code=code).json["results"]]


def prune(*words):
    """In a process of its own: the trash library reads the home folder once, on import."""
    command = [sys.executable, "-m", "retain", "archive", "prune", "--older-than", "0h", "--yes", "--json", *words]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
