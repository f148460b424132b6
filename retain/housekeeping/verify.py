"""`retain archive verify`."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from retain.archive import expected, lookup, stocktaking, vanished, verify
from retain.archive.contents import Contents
from retain.archive.copies.stored import Copies, Copy
from retain.archive.expected import DAMAGED, STRAY, Fault
from retain.archive.runs import Archive, Run
from retain.archive.stocktaking import Loss, Stock
from retain.base import fs, state, units
from retain.base.errors import RetainError
from retain.sessions import installed_agents, last_seen
from retain.sessions.agent_folder import AgentFolder


class Verified(NamedTuple):
    faults: list[Fault]
    unreadable: list[str]  # a sentence for each record that cannot be read
    strays: list[Fault]  # files that are not ours, and are no damage
    losses: list[Loss]
    accepted: int  # faults whose loss the user has accepted

    @property
    def is_sound(self) -> bool:
        return not self.faults and not self.unreadable


def check(folder: AgentFolder, found: Contents, stop: threading.Event, advance: Callable[[int], object]) -> Verified:
    """In a whole archive, what should be there and is not is a fault too."""
    began, holders = units.now(), list[Run | Copy]([*found.runs, *found.copies])
    _take_stock(folder, found)
    faults = [fault for run in found.runs for fault in verify.check(run, advance, stop.is_set)]
    faults += verify.check_copies(found.copies, advance, stop.is_set)
    if stop.is_set():
        return Verified(faults, found.problems, [], [], 0)
    stocktaking.note_whole_reading(holders, [fault for fault in faults if fault.kind != STRAY], began)
    _note_damaged_copies(found.copies, faults)
    for archive in found.archives:
        faults += verify.outside_runs(archive)
        faults += [fault for copies in Copies.all_in(archive) for fault in verify.without_record(copies)]
    if found.archives:
        faults += _in_the_history(found)
    return _judged(found, faults, _take_stock(folder, found))


def _judged(found: Contents, faults: list[Fault], stocks: list[Stock]) -> Verified:
    losses = [loss for stock in stocks for loss in stock.losses]
    accepted = {path for stock in stocks for part in stock.record.parts.values() for path in part.accepted}
    given_up = tuple(fs.plain(stock.archive.root / name) for stock in stocks for name in stock.record.given_up)
    without_a_record = given_up + tuple(fs.plain(loss.archive.root / loss.name) for loss in losses if loss.is_gone)
    own = [fault for fault in faults if fault.kind != STRAY and not fault.path.startswith(without_a_record)]
    new = [fault for fault in own if fault.path not in accepted]
    unreadable = [line for line in found.problems if not any(place in line for place in without_a_record)]
    named = {fault.path for fault in new}
    for fault in (fault for loss in losses for fault in loss.faults):
        if fault.path not in named and not any(fault.path in line for line in unreadable):
            new.append(fault)
    strays = [fault for fault in faults if fault.kind == STRAY]
    return Verified(new, unreadable, strays, losses, sum(fault.path in accepted for fault in own) + len(given_up))


def _take_stock(folder: AgentFolder, found: Contents) -> list[Stock]:
    """An archive that is only named on the command line may be anyone's, so nothing is expected of it."""
    known = lookup.reachable(folder)
    roots = {archive.root for archive in found.archives}
    return [stock for stock in stocktaking.take(known, look_inside=False) if stock.archive.root in roots]


def only_in_an_absent(folder: AgentFolder, chosen: Path | None) -> list[Loss]:
    """All that an archive should hold, if the user has named one that is not there."""
    root = fs.real(chosen) if chosen else None
    if not root or Archive(root).exists or root not in lookup.known_roots(folder):
        return []
    return [Loss(Archive(root), name, part, is_gone=True) for name, part in sorted(expected.load(root).parts.items())]


def lost_in_place(folder: AgentFolder) -> dict[Path, list[str]]:
    """By the agent's folder, the sessions that have vanished or shrunk with messages that no copy has."""
    found = {}
    for each in installed_agents.every(folder):
        if last_seen.exists(each.root):
            gone = [one for one in vanished.find_vanished(each, each.survey()) if one.had_messages and not one.copied]
            gutted = [one for one in vanished.gutted(each, last_seen.shrunk_sessions(each.root)) if not one.whole]
            found[each.root] = [*(one.session for one in gone), *(one.session for one in gutted)]
    return {root: sessions for root, sessions in found.items() if sessions}


def accept_in_place(lost: dict[Path, list[str]]) -> None:
    for root, sessions in lost.items():
        with last_seen.editing(root) as known:
            for seen in filter(None, map(known.sessions.get, sessions)):
                seen.shrunk = None
            known.forget([id for id in sessions if id in known.missing and known.missing[id].copied is None])


def accept(losses: list[Loss]) -> None:
    stocktaking.accept(losses)
    absent = {str(loss.archive.root) for loss in losses if not loss.archive.exists}
    if absent:
        with state.editing() as known:
            known.archives = [root for root in known.archives if root not in absent]


def _in_the_history(found: Contents) -> list[Fault]:
    from retain.memory.history import upkeep  # late, since dulwich is slow to load

    faults = []
    for damage in upkeep.damage((archive.root for archive in found.archives), deep=True):
        where = "" if damage.is_own else " on the machine that it belongs to"
        why = f"{units.some(damage.faults, 3)}; `retain memory snapshot --thorough`{where} mends what it can"
        faults.append(Fault(DAMAGED, str(damage.repository), why))
    return faults


def _note_damaged_copies(copies: list[Copy], faults: list[Fault]) -> None:
    """So that `status` does not count them, and the next copy from this machine writes them anew."""
    damaged = {fault.path for fault in faults if fault.kind == DAMAGED}
    if not damaged:
        return
    for copy in copies:
        root = Path(copy.claude_dir)
        is_own = copy.id == Copies.own(copy.archive, root).id
        if is_own and any(fs.plain(copy.folder / entry.stored) in damaged for entry in copy.entries):
            with suppress(OSError, RetainError), last_seen.editing(root) as known:
                known.damaged = sorted({*known.damaged, copy.record.key})
