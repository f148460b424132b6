import pytest

from retain.archive.names import StoredNames
from retain.base import names


@pytest.mark.parametrize("name", ["a:b", "a\\b", "a/b", "a?", "a\nb", "notes.", "notes ", "NUL", "com1.md", "con .txt"])
def test_names_that_windows_forbids(name):
    assert names.is_forbidden_on_windows(name)


@pytest.mark.parametrize("name", ["notes.md", ".hidden", "console.md", "com10", "50%.md", "café"])
def test_names_that_windows_allows(name):
    assert not names.is_forbidden_on_windows(name)


def test_each_fold_joins_its_own_spellings():
    assert names.fold_case("CAFE\u0301.md") == names.fold_case("caf\xe9.MD")
    assert names.fold_case("ｍemory") != names.fold_widely("ｍemory") == "memory"
    assert names.fold_case("ı") != names.collision_key("ı") == names.collision_key("i")


@pytest.mark.parametrize(
    ("path", "stored"),
    [
        ("a/b.txt", "a/b.txt"),
        ("a:b/50%", "a%3Ab/50%25"),
        ("end./nul.txt", "end%2E/%6Eul.txt"),
        (".retain-0.tmp", "%2Eretain-0.tmp"),
    ],
)
def test_a_stored_name_is_valid_everywhere(path, stored):
    assert StoredNames("").add(path) == stored
