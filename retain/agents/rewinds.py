"""Which messages of a transcript the user took back, by going back to an earlier point of the conversation."""

from array import array

from retain.agents.messages import USER, Message


class Rewinds:
    """Follows one transcript from its start. A message is known by its place in that transcript, from 1."""

    def __init__(self) -> None:
        self.dropped: set[int] = set()
        self._count = 0
        self._turns: list[int] = []  # where each turn that still stands begins
        # These two grow with each message, so they hold only numbers.
        self._places: dict[int, int] = {}  # of each record's first message, by the hash of the record's id
        self._standing = array("L")

    def note(self, message: Message) -> None:
        self._count += 1
        self._standing.append(self._count)
        if message.id:
            self._places.setdefault(hash(message.id), self._count)
        if message.kind == USER and not message.is_order and not message.joins_turn:
            self._turns.append(self._count)

    def go_back(self, rewind: Message) -> None:
        first = self._first_dropped_by(rewind)
        if first is None:
            return
        while self._standing and self._standing[-1] >= first:
            self.dropped.add(self._standing.pop())
        while self._turns and self._turns[-1] >= first:
            self._turns.pop()

    def _first_dropped_by(self, rewind: Message) -> int | None:
        if rewind.turns > 0 and self._turns:
            return self._turns[-rewind.turns :][0]
        return self._places.get(hash(rewind.text))
