"""Looking for a key in files, with none of the product's own scan."""

from contextlib import closing

from copies import zstd
from retain.memory.history.repository import History
from world import contents


def holding(value, *folders):
    """The middle of it is sought, in any letter case, as an index would have it."""
    sought, found = value[6:20].lower().encode(), []
    for folder in folders:
        for name, (data, *_) in contents(folder).items():
            found += [name] if sought in _unpacked(name, data).lower() else []
        for repository in folder.rglob("*.git"):
            with closing(History(repository)) as opened:
                texts = (opened.read(id)[1] for id in opened.objects.every_id())
                found += [repository.name] if any(sought in text.lower() for text in texts) else []
    return found


def _unpacked(name, data):
    """A file that has rotted to zeros is no zstd frame any more."""
    return zstd.decompress(data) if name.endswith(".zst") and any(data) else data
