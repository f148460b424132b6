"""The prompts that were typed while the agent worked.

Each has a `queue-operation` as it is typed. Then it comes again as a `user` record, or as an attachment, or with some
clients never. So it counts where it is first seen, and its repeat is dropped.
"""

import msgspec

_MOST_WAITING = 32
_TAKEN_IN_MID_TURN = "remove"  # such a prompt comes again as an attachment at most
_TAKEN_BACK = "popAll"  # into the user's editor, from where it is mostly sent again


class Queue(msgspec.Struct, omit_defaults=True):
    waiting: list[str] = []  # those that have been counted, and may come again
    last_operation: str = ""

    def note(self, operation: str) -> None:
        self.last_operation = operation

    def add(self, text: str) -> bool:
        """Whether a prompt that joins the queue is new."""
        is_sent_again = self.last_operation == _TAKEN_BACK and text in self.waiting
        if not is_sent_again:
            self.waiting = [*self.waiting, text][-_MOST_WAITING:]
        return not is_sent_again

    def is_repeat(self, text: str, *, as_attachment: bool) -> bool:
        if not self.waiting:
            return False
        if self.last_operation == _TAKEN_IN_MID_TURN and not as_attachment:
            self.waiting = []
            return False
        # The client joins the prompts that wait together into one.
        for first in range(len(self.waiting)):
            if not text.startswith(self.waiting[first]):
                continue
            for end in range(first + 1, len(self.waiting) + 1):
                if text == "\n".join(self.waiting[first:end]):
                    del self.waiting[first:end]
                    return True
        return False
