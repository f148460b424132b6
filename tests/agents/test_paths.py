from pathlib import Path

import pytest

from retain.agents.claude import paths


@pytest.mark.parametrize(
    ("path", "slug"), [("/a/b_c.d", "-a-b-c-d"), ("C:\\Users\\é", "C--Users--"), ("/😀", "---"), ("/" + "a" * 199,) * 2]
)
def test_slugs(path, slug):
    assert paths.slug(path) == slug.replace("/", "-")


def test_long_paths_get_distinct_slugs():
    one, other = (paths.slug("/" + "a" * 300 + end) for end in "xy")
    assert one[:201] == other[:201] == "-" + "a" * 199 + "-"
    assert one != other


def test_memory_goes_by_the_main_checkout(fs):
    fs.create_file("/repo/.git/worktrees/w/commondir", contents="../..\n")
    fs.create_file("/work/w/.git", contents="gitdir: /repo/.git/worktrees/w\n")
    fs.create_dir("/work/w/src")
    assert paths.main_root(Path("/work/w/src")).name == "repo"
    assert paths.main_root(Path("/work")).name == "work"
