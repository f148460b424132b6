"""What a user may count on, worked out from what they did and saw. It shares no code with the product."""

from dataclasses import dataclass, field


@dataclass
class Session:
    owner: str
    states: list[bytes]  # each text that its transcript has had, the newest last
    moved_at: list[float] = field(default_factory=list)
    is_pinned: bool = False
    pruned_at_state: int = -1  # up to this state, the replica need not have it

    @property
    def newest(self):
        return len(self.states) - 1


@dataclass
class Place:
    """An archive, or the replica."""

    holds: dict[str, int] = field(default_factory=dict)  # by session: this state, or a later one
    forgotten: set[str] = field(default_factory=set)
    notes: dict[str, str] = field(default_factory=dict)  # by name
    is_harmed: bool = False
    unread_by: set[str] = field(default_factory=set)  # they cannot know of its damage before their next reading

    def gain(self, id, state):
        if id not in self.forgotten:
            self.holds[id] = max(state, self.holds.get(id, state))

    def forget(self, ids):
        self.forgotten |= set(ids)
        self.holds = {id: state for id, state in self.holds.items() if id not in self.forgotten}


class Model:
    def __init__(self, share_an_archive):
        self.sessions = {}
        self.notes = {"ann": {}, "bo": {}}
        self.replica = Place()
        self.archives = {"ann": Place(), "bo": Place()}
        if share_an_archive:
            self.archives["bo"] = self.archives["ann"]
        self.forgotten_anywhere = set()

    def own(self, user):
        return sorted(id for id, session in self.sessions.items() if session.owner == user)

    def stored(self, user, id, text):
        """This text of the session was copied or moved."""
        states = self.sessions[id].states
        if id not in self.forgotten_anywhere:
            self.archives[user].gain(id, max(n for n, state in enumerate(states) if state == text))

    def pushed(self, user):
        archive = self.archives[user]
        self.replica.forget(archive.forgotten), archive.forget(self.replica.forgotten)
        if archive.is_harmed:
            return
        self.replica.notes |= self.notes[user]
        for id in archive.holds.keys() & self.own(user):
            if archive.holds[id] > self.sessions[id].pruned_at_state:
                self.replica.gain(id, archive.holds[id])

    def recovered(self, user):
        self.archives[user].forget(self.replica.forgotten)
        for id, state in self.replica.holds.items():
            self.archives[user].gain(id, state)

    def forgot(self, user, id):
        """Other places learn of it later, so none is counted on for it."""
        self.forgotten_anywhere.add(id)
        self.archives[user].forget([id])
        for place in (self.replica, *self.archives.values()):
            place.holds.pop(id, None)

    def pruned(self, user, before):
        for id, session in self.sessions.items():
            if any(moment < before for moment in session.moved_at):
                # Where it was lost before, that is no loss any more.
                harmed = [place for place in self.archives.values() if place.is_harmed]
                for place in (self.archives[user], self.replica, *harmed):
                    place.holds.pop(id, None)
                session.pruned_at_state = session.newest

    def lacking(self, place, came_back):
        """The sessions that it should hold, and that did not come back in that state or a later one."""
        return sorted(id for id, n in place.holds.items() if came_back.get(id) not in self.sessions[id].states[n:])
