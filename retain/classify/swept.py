"""The files that never move, and that the client's own sweep deletes all the same. They can be copied."""

from retain.classify import floor
from retain.classify.tree import Tree

_SECRET = (f"{floor.PREFIX}settings", f"{floor.PREFIX}credentials")


def may_copy(tree: Tree, path: str, rule: str = "") -> bool:
    """`rule` is the one that keeps the file in place. Settings and credentials are never copied, wherever they lie."""
    rule_of_its_name = tree.floor.rule(path.rpartition("/")[2])
    is_utf8 = path.encode(errors="replace").decode() == path
    return is_utf8 and tree.agent.sweeps_too(path) and rule not in _SECRET and rule_of_its_name not in _SECRET
