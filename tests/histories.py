"""Commands that several tests of a store's history run."""

import os
from pathlib import Path

from world import retain

STEMS = [f"n{number}" for number in range(30)]


def snapshot(*words):
    return retain("memory", "snapshot", "--json", *words).json["stores"][0]["snapshot"]


def log(*words):
    return retain("memory", "log", "--json", *words).json["snapshots"]


def restore(*words, **options):
    return retain("memory", "restore", "--yes", *words, **options)


def history():
    return Path(os.environ["RETAIN_DATA_DIR"], "history.git")
