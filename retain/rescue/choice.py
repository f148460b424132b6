"""Which of the versions that transcripts hold are written, and the index that goes with them."""

from collections.abc import Mapping
from typing import NamedTuple

from retain.agents.claude.loader import Cap
from retain.base.errors import RetainError
from retain.base.printable import printable
from retain.memory.edit import mend
from retain.memory.history import losses, moved_text
from retain.memory.index.parsed import Index
from retain.memory.notes.lookup import find_file
from retain.memory.notes.resolve import Names
from retain.memory.notes.store import INDEX, RETIRED, Edits, Store, decode, encode
from retain.memory.restore import edits as restore_edits
from retain.rescue.replay import Version

Versions = Mapping[str, list[Version]]  # by name, oldest first


class Choice(NamedTuple):
    chosen: dict[str, Version]
    held_back: list[str]  # they were retired, merged or given up
    shorter_now: list[str]  # they are in the store, and once had far more text
    without_text: list[str]  # they are missing, and no transcript has all of one


def of_what_is_missing(store: Store, versions: Versions, removed_on_purpose: set[str]) -> Choice:
    spelled = {name.casefold(): name for name, data in store.files.items() if data.strip()}
    missing = sorted(name for name in versions if name.casefold() not in spelled and name not in store.unread)
    last = {name: found for name in missing if (found := _last_with_text(versions[name]))}
    earlier = {name: moved_text.pairs(losses.wording(name, encode(last[name].text))) for name in last if name != INDEX}
    present = {name: decode(data) for name, data in store.files.items() if store.holds_text(name)}
    merged = moved_text.survivors(earlier, present) if earlier else set()
    held_back = [name for name in last if name in removed_on_purpose | merged or RETIRED + name in store.files]
    return Choice(
        chosen={name: _with_its_doubts(name, last[name], versions) for name in last if name not in held_back},
        held_back=held_back,
        shorter_now=sorted(name for name in versions if name.casefold() in spelled and _fuller(store, name, versions)),
        without_text=[name for name in missing if name not in last and name not in removed_on_purpose],
    )


def by_name(store: Store, versions: Versions, typed: list[str]) -> Choice:
    """A note that is there comes back as it was before it was cut short, or else before it last changed."""
    names, chosen = Names(Store(store.path, dict.fromkeys(versions, b""))), {}
    for text in typed:
        name = find_file(names, text)
        if not name:
            raise RetainError(f"No transcript shows '{printable(text)}'. `retain memory rescue` lists what they show.")
        now = decode(store.files.get(name, b""))
        others = [version for version in versions[name] if _differs(name, version.text, now)]
        version = _fuller(store, name, versions) or _last_with_text(others)
        if not version:
            why = "no other text of it than it has now" if versions[name] else "only a part of it, which is not written"
            raise RetainError(f"Nothing was written. Of {printable(name)}, the transcripts have {why}.")
        chosen[name] = version
    return Choice(chosen, [], [], [])


def edits(store: Store, choice: Choice, versions: Versions, cap: Cap) -> Edits:
    """The notes, and an index that points to each of them in its old words, where a transcript has those."""
    result: Edits = {name: encode(version.text) for name, version in choice.chosen.items()}
    if store.are_instructions or not result:
        return result
    rescued_index = result.pop(INDEX, None)
    with_notes = store.edited(result)
    index = Index(with_notes)
    if rescued_index:
        index = index.with_data(restore_edits.with_all_of_todays_lines(rescued_index, index))
    earlier = (index.with_data(encode(version.text)) for version in reversed(versions.get(INDEX, [])))
    data, _ = mend.bring_back(index, result.keys() - index.indexed, earlier)
    index = index.with_data(data)
    data = mend.add(index, [name for name in index.unreferenced if name in result or not store.index], cap)
    return {**result, store.index_name: data} if data else result


def _with_its_doubts(name: str, version: Version, versions: Versions) -> Version:
    is_listed = [name in index.text for index in versions.get(INDEX, []) if not index.remark or name in index.text]
    if any(is_listed) and not is_listed[-1] and not version.doubt:
        return version._replace(doubt="It had left the index, so it may have been removed on purpose.")
    return version


def _last_with_text(versions: list[Version]) -> Version | None:
    return next((version for version in reversed(versions) if version.text.strip()), None)


def _differs(name: str, text: str, now: str) -> bool:
    """The client's stamps in the front matter do not count."""
    if name == INDEX or not now:
        return text != now
    return losses.wording(name, encode(text)) != losses.wording(name, encode(now))


def _fuller(store: Store, name: str, versions: Versions) -> Version | None:
    """If the present file lacks most of an earlier text, that text from before the first of that day's cuts."""
    if not store.files.get(name):
        return None
    now, found = losses.wording(name, store.files[name]), None
    for version in reversed(versions[name]):
        is_cut_from_it = found and len(version.text) > len(found.text)
        if found and not (is_cut_from_it and versions[name][-1].at - found.at < losses.CUTS_ADD_UP_FOR):
            break
        if found or losses.is_gutted(name, losses.wording(name, encode(version.text)), now):
            found = version
    return found
