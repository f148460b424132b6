"""The files that never move, and that the client's own sweep deletes all the same. They can be copied."""

from retain.sessions import floor
from retain.sessions.scan import is_utf8
from retain.sessions.tree import Tree

_SECRET = (f"{floor.PREFIX}settings", f"{floor.PREFIX}credentials")


def may_copy(tree: Tree, path: str, rule: str = "") -> bool:
    """`rule` is the one that keeps the file in place. Settings and credentials are never copied, wherever they lie."""
    rule_of_its_name = tree.floor.rule(path.rpartition("/")[2])
    is_secret = rule in _SECRET or rule_of_its_name in _SECRET
    return is_utf8(path) and tree.agent.sweeps_too(path) and not is_secret
