"""What a store has lost since its last snapshot, on top of what it had lost by then."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from dulwich.objects import ObjectID

from retain.base import words
from retain.base.markdown import front_matter
from retain.memory.history.repository import DamagedHistoryError, History, blob_id
from retain.memory.history.snapshots import Files, Meta, Snapshot
from retain.memory.index.parsed import Index
from retain.memory.notes.store import INDEX, RETIRED, Store, decode, is_note

WARN_FOR = timedelta(days=14)
# Losses add up for this long, so that a snapshot after each deletion, or after each cut, cannot hide them.
_DELETIONS_ADD_UP_FOR, CUTS_ADD_UP_FOR = timedelta(days=7), timedelta(days=1)
_TRIMMED, _GUTTED = 0.95, 0.4  # a note with less than this share of its length
_LEAST_CUT = 120  # characters; a line or two is an ordinary edit of however short a note
_LEAST_NEW_PAIRS = 15  # about two sentences
# A line of an index with a link near its start, or one that begins with a note's name.
_ENTRY = re.compile(r".{0,60}?(?:\[\[|\[[^\]]{0,300}+\]\([^)]{0,300}\.md)|\W{0,20}+[\w./-]{1,200}\.md")
EMPTY = blob_id(b"")

Since = dict[str, datetime]  # for each file, when its loss was first seen

Pair = tuple[str, str]

_LEAST_KEPT = 0.3  # of its pairs; a merge that says it all again in other words keeps about this many
_MOST = 0.6  # a note that has this share of its earlier pairs has its text back
_LEAST_PAIRS = 3  # fewer may be found by chance
_AN_HEIRS_SHARE = 0.15


class Losses(NamedTuple):
    gone: Since  # the files that vanished or were emptied
    gutted: Since
    trimmed: Since  # no loss yet
    moved: list[str]  # they have just left, and their text is in another file
    alarm: bool
    dropped: list[str]  # the notes whose pointer left the index

    @property
    def lost(self) -> Since:
        return self.gone | self.gutted


NONE = Losses({}, {}, {}, [], False, [])


class OwnEdits(NamedTuple):
    """The files that one of our own commands is changing. It loses no text, since the user has seen what it does."""

    names: Collection[str] = ()
    are_restored: bool = False


def ids(store: Store, before: Files) -> Files:
    """The store's files as a snapshot would hold them.

    A file that is there and cannot be read is not lost, so it keeps the content that it had `before`.
    """
    found = {name: blob_id(data) for name, data in store.files.items()}
    if not store.unread:
        return found
    unread_folders = tuple(name for name in store.unread if name.endswith("/"))
    unread = {name: id for name, id in before.items() if name in store.unread or name.startswith(unread_folders)}
    return unread | found


def has_text(files: Files, name: str) -> bool:
    return files.get(name, EMPTY) != EMPTY


def assess(history: History, head: Snapshot, index: Index, after: Files, now: datetime, own_edits: OwnEdits) -> Losses:
    """The losses of the store that `index` belongs to."""
    store, before = index.store, history.files(head)
    earlier = recorded(head.meta, now)
    # A file is no loss any more once our own command has restored it, or has removed it on purpose.
    still_gutted = set() if own_edits.are_restored else earlier.gutted.keys() & after.keys()
    answered = set(own_edits.names) - still_gutted
    watched = {name: since for name, since in (earlier.trimmed | earlier.lost).items() if name not in answered}
    changed = {name for name, _ in before.items() ^ after.items()}
    touched = [
        name for name in changed if store.is_watched(name) and has_text(before, name) and name not in own_edits.names
    ]
    watched = dict.fromkeys(touched, now) | watched
    watched |= dict.fromkeys(_lost_again(history, head, store, watched, touched), now)
    lost = _judge(history, head, store, after, watched, changed) if changed and watched else earlier._replace(moved=[])
    gone = {name: since for name, since in lost.gone.items() if name in watched}
    # Once it is raised, the alarm stays until every file is back.
    stays_raised = head.meta.alarm and bool(gone.keys() & earlier.gone.keys())
    recent = [name for name, since in gone.items() if now - since < _DELETIONS_ADD_UP_FOR]
    is_raised_now = bool(gone.keys() - earlier.gone.keys()) and _most_are_gone(store, before, recent)
    gutted = {name: since for name, since in lost.gutted.items() if name in watched}

    dropped = set(head.meta.dropped)
    index_was_edited = before.get(store.index_name) != after.get(store.index_name)
    if not store.agent and index_was_edited and store.index_name not in own_edits.names:
        dropped |= _earlier_index(history, before, store).standing
    if dropped:
        without_entry = dropped - index.standing
        dropped = {name for name in without_entry if name in store.notes or name in gone}
    return lost._replace(gone=gone, gutted=gutted, alarm=stays_raised or is_raised_now, dropped=sorted(dropped))


def recorded(meta: Meta, now: datetime) -> Losses:
    """The losses that a snapshot gives. Without an alarm, each is forgotten after a while."""

    def within(period: timedelta, files: Since) -> Since:
        return {name: since for name, since in files.items() if now - since < period}

    gone = dict(meta.gone) if meta.alarm else within(WARN_FOR, meta.gone)
    gutted, trimmed = within(WARN_FOR, meta.gutted or {}), within(CUTS_ADD_UP_FOR, meta.trimmed or {})
    return Losses(gone, gutted, trimmed, meta.moved or [], meta.alarm, meta.dropped)


def before_the_loss(history: History, head: Snapshot, files: Mapping[str, datetime]) -> dict[str, Snapshot]:
    """For each file, the last snapshot that has it whole."""
    found, waiting = {}, dict(files)
    for snapshot in history.walk(head):
        watched = snapshot.meta.watched
        for name in [name for name, since in waiting.items() if watched.get(name) != since]:
            found[name] = snapshot
            del waiting[name]
        if not waiting:
            break
    return found


def losable_text(name: str, data: bytes, store: Store | None = None) -> str:
    """What a file can lose. An index's entries are left out, since `pointer-lost` watches those."""
    text = decode(data)
    if name == INDEX and not (store and store.agent):
        return "\n".join(line for line in text.splitlines() if not _ENTRY.match(line)).strip()
    return front_matter.body(text).strip()


def is_most_of_it_cut(old: str, new: str) -> bool:
    if not new:
        return bool(old)
    return len(new) < _GUTTED * len(old) and len(old) - len(new) >= _LEAST_CUT


def has_gained_text(old: str, new: str) -> bool:
    return len(word_pairs(new) - word_pairs(old)) >= _LEAST_NEW_PAIRS


def _lost_again(history: History, head: Snapshot, store: Store, watched: Since, touched: list[str]) -> list[str]:
    """The files that gained new text after an earlier cut, and have now lost that. Their loss begins anew."""
    earlier = {name: watched[name] for name in touched if name in head.meta.watched}
    found = []
    for name, whole in before_the_loss(history, head, earlier).items():
        first, last = (_wording_of(history, store, name, history.id_of(each, name)) for each in (whole, head))
        is_cut_now = is_gutted(name, last, losable_text(name, store.files.get(name, b""), store))
        if is_cut_now and has_gained_text(first, last):
            found.append(name)
    return found


def _judge(history: History, head: Snapshot, store: Store, after: Files, watched: Since, changed: set[str]) -> Losses:
    """Which of the watched files are lost now, have moved, or are merely shorter."""
    before, was_gutted = history.files(head), head.meta.gutted or {}
    were_lost = {name for name in (*head.meta.gone, *was_gutted) if watched.get(name) == head.meta.watched[name]}
    under_new_names = {id for name, id in after.items() if name not in before and store.holds_text(name)}
    result = Losses({}, {}, {}, [], False, [])
    suspects: dict[str, str] = {}
    whole = before_the_loss(history, head, watched)
    for name in sorted(watched, key=lambda name: whole[name].id if name in whole else b""):
        id = history.files(whole.get(name)).get(name)
        if not id and name not in were_lost:  # the snapshot from before its first cut is damaged
            id = before.get(name)
        is_whole_again = bool(id) and id == after.get(name)
        is_unreadable = name in after and name not in store.files
        if is_whole_again or (is_unreadable and name not in were_lost):
            continue
        old, new = _wording_of(history, store, name, id), losable_text(name, store.files.get(name, b""), store)
        is_gone = not has_text(after, name)
        was_gutted_already = name in were_lost and name in was_gutted
        if is_gone and id in under_new_names:
            result.moved.append(name)
        elif is_gone or was_gutted_already or is_gutted(name, old, new):
            suspects[name] = old
        elif len(new) < _TRIMMED * len(old):
            result.trimmed[name] = watched[name]
    survivors = _survivors(store, suspects, were_lost - changed, changed)
    for name in sorted(suspects):
        if name not in survivors:
            (result.gutted if has_text(after, name) else result.gone)[name] = watched[name]
        elif not has_text(after, name):
            result.moved.append(name)
    return result


def is_gutted(name: str, old: str, new: str) -> bool:
    """An index that loses only its title has lost nothing."""
    return is_most_of_it_cut(old, new) and (name != INDEX or len(old) >= _LEAST_CUT)


def _wording_of(history: History, store: Store, name: str, id: ObjectID | None) -> str:
    with suppress(DamagedHistoryError):  # then a note that is gone counts as lost, and of another nothing is known
        return losable_text(name, history.blob(id), store)
    return ""


def _survivors(store: Store, suspects: dict[str, str], judged_before: set[str], changed: set[str]) -> set[str]:
    """Reading the whole store takes time. For an old loss it is done only if a changed file may hold its text."""

    def texts(names: Collection[str]) -> dict[str, str]:
        return {name: decode(store.files[name]) for name in names if name in store.files and store.holds_text(name)}

    earlier = {name: word_pairs(text) for name, text in suspects.items()}
    if not earlier:
        return set()
    if earlier.keys() <= judged_before:
        new = {pair for text in texts(changed).values() for pair in word_pairs(text)}
        if not any(may_hold_some(old, new) for old in earlier.values()):
            return set()
    return survivors(earlier, texts(store.files))


def _most_are_gone(store: Store, before: Files, gone: Collection[str]) -> bool:
    """Whether more notes are gone than are left."""
    notes = {name for name in before if is_note(name) and has_text(before, name) and store.is_watched(name)}
    if not notes:
        # The index counts as a note only in a store that has nothing else.
        return any(not name.startswith(RETIRED) for name in gone)
    lost = set(filter(is_note, gone))
    return len(lost) > len(notes - lost)


def _earlier_index(history: History, before: Files, store: Store) -> Index:
    """The index of an earlier snapshot, read among the names of then and of now. No earlier note is read."""
    name = next((name for name in before if name.lower() == INDEX.lower()), INDEX)
    files = {**dict.fromkeys(before, b""), **store.files}
    with suppress(DamagedHistoryError):
        files[store.index_name] = history.blob(before.get(name))
    return Index(Store(store.path, files))


# Whether the text that a note has lost is still in the store, word for word or in much the same words.
#
# Texts are compared by their pairs of neighbouring words, less the very common words. Single words would not do: a
# large store has nearly every word of any of its notes.


def word_pairs(text: str) -> set[Pair]:
    return set(pairwise(word for word in words.split(text) if word not in words.COMMON))


def may_hold_some(old: set[Pair], new: set[Pair]) -> bool:
    return len(old & new) > _AN_HEIRS_SHARE * len(old)


def survivors(earlier: Mapping[str, set[Pair]], present: Mapping[str, str]) -> set[str]:
    """Those of the earlier texts that live on in the present ones. Both are given by their file's name."""
    return {name for name, share in kept_shares(earlier, present).items() if share >= _LEAST_KEPT}


def kept_shares(earlier: Mapping[str, set[Pair]], present: Mapping[str, str]) -> dict[str, float]:
    sought = set[Pair]().union(*earlier.values())
    holders: dict[Pair, set[str]] = defaultdict(set)
    sizes = {}
    for name, text in present.items():
        its_pairs = word_pairs(text)
        sizes[name] = len(its_pairs)
        for pair in its_pairs & sought:
            holders[pair].add(name)
    former = Counter(pair for name, old in earlier.items() for pair in old if name not in holders[pair])
    shares = {}
    for name, old in earlier.items():
        # What two other notes have as well, such as a template's words, says nothing about this one.
        telling = {pair for pair in old if len(holders[pair]) + former[pair] <= 2}
        still_there = {pair for pair in old if name in holders[pair]}
        is_back = len(still_there) > _MOST * len(old) and len(still_there & telling) >= _MOST * len(telling)
        shares[name] = 1 if is_back else _kept_share(telling - still_there, holders, sizes)
    return shares


def _kept_share(telling: set[Pair], holders: Mapping[Pair, set[str]], sizes: Mapping[str, int]) -> float:
    """Notes on one subject share a few pairs by chance. An heir has much of the text, or has little else."""
    counts = Counter(holder for pair in telling for holder in holders[pair])
    heirs = {
        holder
        for holder, count in counts.items()
        if count >= _LEAST_PAIRS and (count >= _AN_HEIRS_SHARE * len(telling) or count >= _LEAST_KEPT * sizes[holder])
    }
    kept = sum(1 for pair in telling if holders[pair] & heirs)
    return kept / len(telling) if kept >= _LEAST_PAIRS else 0
